//! Answers rows with compiled networks.

mod compile;
mod one_row;
mod run;
mod tables;

use std::ops::Range;

pub(super) use self::compile::Program;
use self::one_row::RowBuffers;
use self::run::Sides;
use super::Boosted;
use super::features::{all_finite, explain_row, integrate, read_member};
use crate::context::{Scratch, Work};
use crate::data::{Batch, Outputs, Predictor, RowStatus};
use crate::error::{Result, ensure};
use crate::kernels::softmax::softmax_strip;
use crate::parameters::Parameters;
use crate::simd::grid::{Grid, Order};
use crate::simd::*;

/// Rows that go through a program together: two strips, and the bits of one word.
const BLOCK_ROWS: usize = 2 * LANES;

struct Buffers<'a> {
    /// A block's features, row after row.
    values: &'a mut [f32],
    strip: &'a mut [Line],
    staging: &'a mut [Line],
    nodes: &'a mut [Line],
    sides: &'a mut [Sides],
    scores: &'a mut [Line],
    row: RowBuffers<'a>,
}

impl Boosted {
    /// The buffers for one block, and the probabilities and statuses of all `rows`.
    #[inline]
    fn buffers<'a>(
        &self,
        rows: usize,
        mut scratch: Scratch<'a>,
    ) -> Result<(Buffers<'a>, &'a mut [Line], &'a mut [RowStatus])> {
        let (block, features, lines) =
            (rows.min(BLOCK_ROWS), self.shape.features, lines_for(self.shape.classes));
        let most = |count: fn(&Program) -> usize| self.programs.iter().map(count).max().unwrap_or(0);
        let (slots, places) = (most(|program| program.slots), most(|program| program.places));
        let if_units = |len: usize| if slots > 0 { len } else { 0 };
        let buffers = Buffers {
            values: scratch.take(block * features)?,
            strip: scratch.take(if_units(features))?,
            staging: scratch.take(if_units(features))?,
            nodes: scratch.take(if_units(places * lines_for(block)))?,
            sides: scratch.take(slots)?,
            scores: scratch.take(block * lines)?,
            row: RowBuffers::new(slots, &mut scratch)?,
        };
        Ok((buffers, scratch.take(rows * lines)?, scratch.take(rows)?))
    }

    /// Joins the members' columns for some rows. An absent member's take their means from the fit.
    #[inline(always)]
    fn read(&self, batch: &Batch, rows: Range<usize>, values: &mut [f32], statuses: &mut [RowStatus]) {
        let (features, mut first) = (self.shape.features, 0);
        statuses.fill(RowStatus::NO_MEMBERS);
        for (index, member) in self.members.iter().enumerate() {
            let matrix = batch.matrix(index).filter(|_| member.used);
            if let Some(matrix) = matrix {
                read_member(member.kind, &matrix.slice_rows(rows.clone()), &mut values[first..], features);
            }
            let columns = first..first + member.columns;
            for ((row, values), status) in
                rows.clone().zip(values.chunks_exact_mut(features)).zip(&mut *statuses)
            {
                match matrix.is_some() && batch.is_present(row, index) {
                    true => *status = RowStatus::ANSWERED,
                    false => values[columns.clone()].copy_from_slice(&self.means[columns.clone()]),
                }
            }
            first = columns.end;
        }
    }

    /// Puts the features of a block of `N` strips in lanes.
    #[inline(always)]
    fn fill_nodes<S: Simd, const N: usize>(&self, simd: S, buffers: &mut Buffers, rows: usize) {
        let features = self.shape.features;
        let nodes = buffers.nodes.as_chunks_mut::<N>().0;
        if rows == 1 {
            for (node, &value) in nodes.iter_mut().zip(&buffers.values[..features]) {
                node[0].store(splat(simd, value));
            }
        } else {
            for (index, values) in buffers.values[..rows * features].chunks(LANES * features).enumerate() {
                let strip = Grid::new(Order::RowsInLanes, values.len() / features, features);
                strip.pack(simd, bytemuck::cast_slice(values), 0.0, buffers.staging, buffers.strip);
                nodes.iter_mut().zip(&*buffers.strip).for_each(|(node, line)| node[index] = *line);
            }
        }
    }

    /// Adds each program's share of the probabilities of a block of `N` strips.
    #[inline(always)]
    fn answer<S: Simd, const N: usize>(
        &self,
        simd: S,
        buffers: &mut Buffers,
        grid: Grid,
        probabilities: &mut [Line],
    ) {
        let (features, lines) = (self.shape.features, grid.strip_lines());
        if !buffers.sides.is_empty() {
            self.fill_nodes::<S, N>(simd, buffers, grid.rows);
        }
        let (scores, mut has_integrals) = (&mut buffers.scores[..grid.lines()], false);
        for program in &self.programs {
            for (values, scores) in buffers.values.chunks_exact(features).zip(scores.chunks_exact_mut(lines))
            {
                program.tables.score(simd, values, &program.bias, scores);
            }
            if program.slots > 0 {
                if let Some(image) = self.image.filter(|_| program.reads_integrals && !has_integrals) {
                    let (pixels, sums) = buffers.nodes.split_at_mut(features * N);
                    integrate(simd, pixels, sums, image.width, N);
                }
                // A program that reads no integrals spreads its units over them.
                has_integrals = program.reads_integrals;
                if N == 1 && grid.rows == 1 && !program.forks.is_empty() {
                    program.vote_on_one_row(simd, buffers.nodes, &mut buffers.row, scores);
                } else {
                    program.decide::<S, N>(simd, buffers.nodes.as_chunks_mut().0, buffers.sides);
                    program.vote::<S, N>(simd, buffers.sides, grid.columns, scores);
                }
            }
            let share = (self.programs.len() as f32).recip();
            for (scores, probabilities) in
                scores.chunks_exact_mut(lines).zip(probabilities.chunks_exact_mut(lines))
            {
                for line in scores.iter_mut() {
                    line.store(line.load(simd) * program.inverse_temperature);
                }
                grid.pad(simd, scores, f32::NEG_INFINITY);
                softmax_strip(simd, grid, scores);
                for (sum, line) in probabilities.iter_mut().zip(&*scores) {
                    sum.store(line.load(simd).mul_add(share, sum.load(simd)));
                }
            }
        }
    }
}

impl Predictor for Boosted {
    fn work(&self, rows: usize) -> Work {
        Work::rows(rows, 4 * BLOCK_ROWS, self.row_nanoseconds)
    }

    fn reserve(&self, rows: usize, scratch: Scratch) -> Result<()> {
        self.buffers(rows, scratch).map(drop)
    }

    fn predict(&self, level: Level, batch: &Batch, mut outputs: Outputs, scratch: Scratch) -> Result<()> {
        ensure!(outputs.novelty.is_none(), InvalidArgument, "a boosted model has no novelty");
        let (grid, features) =
            (Grid::new(Order::ColumnsInLanes, batch.rows(), self.shape.classes), self.shape.features);
        let (mut buffers, probabilities, statuses) = self.buffers(grid.rows, scratch)?;
        probabilities.fill(Line::splat(0.0));
        let blocks =
            probabilities.chunks_mut(BLOCK_ROWS * grid.strip_lines()).zip(statuses.chunks_mut(BLOCK_ROWS));
        for ((probabilities, statuses), first) in blocks.zip((0..).step_by(BLOCK_ROWS)) {
            let (rows, block) = (first..first + statuses.len(), Grid { rows: statuses.len(), ..grid });
            let values = &mut buffers.values[..block.rows * features];
            let is_finite = dispatch!(level, _simd => {
                self.read(batch, rows.clone(), values, statuses);
                all_finite(values)
            });
            let suspects = values.chunks_exact(features).zip(statuses).zip(rows).take(if is_finite {
                0
            } else {
                block.rows
            });
            for ((values, status), row) in suspects.filter(|((values, _), _)| !all_finite(values)) {
                if outputs.status.is_none() {
                    return Err(
                        explain_row(values, self.members.iter().map(|member| member.columns)).in_row(row)
                    );
                }
                *status = RowStatus::INVALID;
            }
            dispatch!(level, simd => match block.rows <= LANES {
                true => self.answer::<_, 1>(simd, &mut buffers, block, probabilities),
                false => self.answer::<_, 2>(simd, &mut buffers, block, probabilities),
            });
        }
        outputs.write_answers(grid, probabilities, statuses, &self.prior);
        Ok(())
    }

    fn store(&self, parameters: &mut Parameters) -> Result<()> {
        parameters.put(super::MEANS, &[self.means.len()], &self.means)?;
        self.networks
            .iter()
            .enumerate()
            .try_for_each(|(copy, network)| network.store(copy, self.shape, parameters))
    }
}
