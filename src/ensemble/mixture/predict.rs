//! Answers a chunk of rows with a mixture.

use super::{Component, Mixture};
use crate::context::{Scratch, Work};
use crate::data::{Batch, Outputs, Predictor, RowStatus};
use crate::ensemble::Method;
use crate::ensemble::reader::Reader;
use crate::error::Result;
use crate::kernels::kde::{DENSITY_TOLERANCE, KdeWork};
use crate::kernels::rows_per_task;
use crate::kernels::softmax::{LogSums, softmax_strip};
use crate::parameters::Parameters;
use crate::simd::grid::{Grid, Order};
use crate::simd::math::ln;
use crate::simd::*;

struct Buffers<'a> {
    reader: Reader<'a>,
    terms: &'a mut [Line],
    largest: &'a mut [Line],
    relative: &'a mut [Line],
    /// Per row, the weight of the members present.
    alphas: &'a mut [Line],
    skipping: Option<(KdeWork<'a>, &'a mut [Line])>,
}

impl Mixture {
    #[inline]
    fn buffers<'a>(&self, rows: usize, flags_rows: bool, mut scratch: Scratch<'a>) -> Result<Buffers<'a>> {
        let lines = Grid::new(Order::RowsInLanes, rows, self.prior.len()).capacity();
        Ok(Buffers {
            reader: Reader::take(rows, self.widest, flags_rows, &mut scratch)?,
            terms: scratch.take(lines)?,
            largest: scratch.take(lines)?,
            relative: scratch.take(lines)?,
            alphas: scratch.take(lines_for(rows))?,
            skipping: match self.method {
                Method::Kde => {
                    Some((KdeWork::take(rows, self.largest_class, &mut scratch)?, scratch.take(lines)?))
                }
                _ => None,
            },
        })
    }

    /// Fills `negligible` with the log of how much of one member's p_ij may be dropped, given `largest`, the
    /// largest α p_ij of the members before it.
    ///
    /// The contract allows a class an error that grows with its own score and with the top score, so lower
    /// bounds on both give a safe allowance, which the members share equally.
    fn allow(
        &self,
        level: Level,
        grid: Grid,
        component: &Component,
        largest: &[Line],
        negligible: &mut [Line],
    ) {
        /// Of the 1e-3 × max(1, |ln p|) that a small probability's log may be off by.
        const SMALL_TOLERANCE: f32 = 3e-4;
        /// ln 1e-17, a hundredth of the least probability that the contract covers.
        const LOG_INVISIBLE: f32 = -39.2;
        let log_tolerance = DENSITY_TOLERANCE.ln();
        let log_class_share = log_tolerance - (grid.columns as f32).ln();
        let log_member_share = -(self.components.len() as f32).ln() - component.log_alpha;
        dispatch!(level, simd => {
            for (largest, negligible) in largest.chunks_exact(grid.strip_lines()).zip(negligible.chunks_exact_mut(grid.strip_lines())) {
                let mut top = splat(simd, f32::NEG_INFINITY);
                for (largest, prior) in largest.iter().zip(&self.log_prior) {
                    top = top.max(largest.load(simd) + prior.load(simd));
                }
                let top = grid.row_max(top);
                for ((negligible, largest), prior) in negligible.iter_mut().zip(largest).zip(&self.log_prior) {
                    let score = largest.load(simd) + prior.load(simd);
                    let if_small = (score + ln((top - score).max(1.0) * SMALL_TOLERANCE)).min(top + log_class_share);
                    let allowed = if_small.max(score + log_tolerance).max(top + LOG_INVISIBLE);
                    negligible.store(allowed - prior.load(simd) + log_member_share);
                }
            }
        });
    }
}

impl Predictor for Mixture {
    fn work(&self, rows: usize) -> Work {
        // A Gaussian's chunk stays in the L1 cache. A KDE's must be long enough to reuse its points.
        let most_rows = if self.method == Method::Kde { rows_per_task(self.widest) } else { 64 };
        Work::rows(rows, most_rows, self.row_nanoseconds)
    }

    fn reserve(&self, rows: usize, scratch: Scratch) -> Result<()> {
        self.buffers(rows, false, scratch).map(drop)
    }

    fn predict(&self, level: Level, batch: &Batch, mut outputs: Outputs, scratch: Scratch) -> Result<()> {
        let (rows, classes) = (batch.rows(), self.prior.len());
        let Buffers { mut reader, terms, largest, relative, alphas, mut skipping } =
            self.buffers(rows, outputs.status.is_some(), scratch)?;
        let order = if skipping.is_some() { Order::ColumnsInLanes } else { Order::best_for(rows, classes) };
        let grid = Grid::new(order, rows, classes);
        let (terms, mut sums) = (
            &mut terms[..grid.lines()],
            LogSums::start(&mut largest[..grid.lines()], &mut relative[..grid.lines()]),
        );
        let wants_densities = outputs.log_densities.is_some() || outputs.member_log_densities.is_some();
        outputs.member_log_densities.iter_mut().for_each(|target| target.fill(f32::NAN));
        alphas.fill(Line::splat(0.0));

        for component in &self.components {
            let source = component.density.source;
            let Some(member) = reader.read(level, batch, source, order)? else { continue };
            if let Some((_, negligible)) = &mut skipping {
                match wants_densities {
                    true => negligible.fill(Line::splat(f32::NEG_INFINITY)),
                    false => self.allow(level, grid, component, sums.largest, negligible),
                }
                member.absent_rows().for_each(|row| grid.fill_row(negligible, row, f32::INFINITY));
            }
            let skipping = skipping.as_mut().map(|(work, negligible)| (work, &mut **negligible));
            component.density.log_densities(level, member.grid, member.points, skipping, terms);
            if let Some(target) = &mut outputs.member_log_densities {
                member.absent_rows().for_each(|row| grid.fill_row(terms, row, f32::NAN));
                grid.unpack(terms, &mut target[source.index * classes..], self.members * classes);
            }
            member.absent_rows().for_each(|row| grid.fill_row(terms, row, f32::NEG_INFINITY));
            sums.add(level, terms, component.log_alpha);
            if outputs.log_densities.is_some() {
                (0..rows)
                    .filter(|&row| member.is_present(row))
                    .for_each(|row| floats_mut(alphas)[row] += component.alpha);
            }
        }

        dispatch!(level, simd => {
            for (strip, lines) in terms.chunks_exact_mut(grid.strip_lines()).enumerate() {
                for (index, line) in lines.iter_mut().enumerate() {
                    line.store(sums.total(simd, strip * grid.strip_lines() + index) + grid.per_column(simd, &self.log_prior, index));
                }
                grid.pad(simd, lines, f32::NEG_INFINITY);
            }
            if let Some(target) = &mut outputs.log_densities {
                grid.unpack(terms, target, classes);
            }
            for strip in terms.chunks_exact_mut(grid.strip_lines()) {
                softmax_strip(simd, grid, strip);
            }
        });
        let densities = outputs.log_densities.iter_mut().flat_map(|target| target.chunks_exact_mut(classes));
        for ((row, status), alpha) in densities.zip(&*reader.statuses).zip(floats(alphas)) {
            let log_alpha = if *status == RowStatus::ANSWERED { alpha.ln() } else { f32::NAN };
            row.iter_mut().for_each(|value| *value -= log_alpha);
        }
        outputs.write_answers(grid, terms, reader.statuses, &self.prior);
        Ok(())
    }

    fn store(&self, parameters: &mut Parameters) -> Result<()> {
        Mixture::store(self, parameters)
    }
}
