//! Answers a chunk of rows with a mixture.

use super::Mixture;
use super::densities::LogDensities;
use crate::context::{Scratch, Work};
use crate::data::{Batch, Outputs, Predictor};
use crate::ensemble::Method;
use crate::ensemble::density::Skipping;
use crate::ensemble::reader::Reader;
use crate::error::Result;
use crate::kernels::kde::{KdeWork, LOG_TOLERANCE};
use crate::kernels::rows_per_task;
use crate::kernels::softmax::{RowSums, strip_max};
use crate::parameters::Parameters;
use crate::simd::grid::{Grid, Order};
use crate::simd::math::ln;
use crate::simd::*;

/// Gaussians' terms wait until this many lines of them can be summed at once, which stay in the L1 cache.
const WAITING_LINES: usize = 320;

/// ln 8e-5. A class may lose this share of its score twice: from each member's sum, and from the sums before
/// it. Scores that only fall move a probability by a quarter of that, at most.
const LOG_SHARE: f32 = -9.43;

struct Buffers<'a> {
    grid: Grid,
    reader: Reader<'a>,
    terms: &'a mut [Line],
    sums: RowSums<'a>,
    skipping: Option<Skipping<'a>>,
}

impl Mixture {
    #[inline(always)]
    fn buffers<'a>(&self, rows: usize, flags_rows: bool, scratch: &mut Scratch<'a>) -> Result<Buffers<'a>> {
        let (is_kde, classes) = (self.method == Method::Kde, self.prior.len());
        let order = match classes {
            _ if is_kde => Order::ColumnsInLanes,
            ..=32 => Order::best_for(rows, classes),
            33..=256 => Order::for_products(rows),
            _ => Order::ColumnsInLanes,
        };
        let grid = Grid::new(order, rows, classes);
        Ok(Buffers {
            grid,
            reader: Reader::take(rows, self.widest, flags_rows, scratch)?,
            terms: scratch.take(grid.capacity().max(WAITING_LINES))?,
            sums: RowSums::take(grid, scratch)?,
            skipping: match is_kde {
                true => Some(Skipping {
                    work: KdeWork::take(rows, self.widest, self.largest_class, scratch)?,
                    log_tolerance: LOG_TOLERANCE,
                    negligible: scratch.take(grid.capacity())?,
                }),
                false => None,
            },
        })
    }

    /// Fills `negligible` with the log of how much of one member's α π_j p_ij may be dropped, given the sums
    /// of the members before it.
    ///
    /// The contract allows a class an error that grows with its own score and with the top score, so lower
    /// bounds on both give a safe allowance, which the members share equally.
    fn allow(&self, level: Level, grid: Grid, sums: &RowSums, negligible: &mut [Line]) {
        /// Of the 1e-3 × max(1, |ln p|) that a small probability's log may be off by.
        const SMALL_TOLERANCE: f32 = 5e-4;
        /// ln 1e-17, a hundredth of the least probability that the contract covers.
        const LOG_INVISIBLE: f32 = -39.2;
        let log_class_share = LOG_TOLERANCE - (grid.columns as f32).ln();
        let log_member_share = -(self.components.len() as f32).ln();
        dispatch!(level, simd => {
            for row in 0..grid.rows {
                let cells = grid.strip_mut(negligible, row);
                for (line, cell) in cells.iter_mut().enumerate() {
                    cell.store(sums.log_sum(simd, row, line));
                }
                let top = strip_max(simd, grid, cells);
                for cell in cells {
                    let score = cell.load(simd);
                    let if_small = (score + ln((top - score).clamp(1.0, 100.0) * SMALL_TOLERANCE)).min(top + log_class_share);
                    cell.store(if_small.max(score + LOG_SHARE).max(top + LOG_INVISIBLE) + log_member_share);
                }
            }
        });
    }
}

impl Predictor for Mixture {
    fn work(&self, rows: usize) -> Work {
        // A narrow Gaussian's chunk stays in the L1 cache. Any other must be long enough to reuse its points.
        let most_rows = match self.widest.max(self.prior.len()) {
            widest if self.method == Method::Kde => rows_per_task(widest),
            ..=4 => 512,
            5..=16 => 128,
            17..=256 => 64,
            widest => rows_per_task(widest) / 2,
        };
        Work::rows(rows, most_rows, self.row_nanoseconds)
    }

    fn reserve(&self, rows: usize, mut scratch: Scratch) -> Result<()> {
        scratch.reborrow().take::<Line>(self.components.len())?;
        let grid = self.buffers(rows, false, &mut scratch)?.grid;
        LogDensities::take(self, grid, &mut scratch).map(drop)
    }

    fn predict(&self, level: Level, batch: &Batch, mut outputs: Outputs, mut scratch: Scratch) -> Result<()> {
        if self.predict_one_row(level, batch, &mut outputs, scratch.reborrow())? {
            return Ok(());
        }
        let Buffers { grid, mut reader, terms, mut sums, mut skipping } =
            self.buffers(batch.rows(), outputs.status.is_some(), &mut scratch)?;
        let wants_densities = outputs.wants_densities();
        let mut densities =
            if wants_densities { Some(LogDensities::take(self, grid, &mut scratch)?) } else { None };
        outputs.member_log_densities.iter_mut().for_each(|target| target.fill(f32::NAN));

        let (lines, mut waiting) = (grid.lines(), 0);
        for component in &self.components {
            let Some(member) = reader.read(level, batch, component.density.source, grid.order)? else {
                continue;
            };
            if waiting > 0 && (skipping.is_some() || (waiting + 1) * lines > WAITING_LINES) {
                sums.add(level, terms, std::mem::take(&mut waiting));
            }
            if let Some(Skipping { negligible, log_tolerance, .. }) = &mut skipping {
                *log_tolerance = if wants_densities { LOG_TOLERANCE } else { LOG_SHARE };
                match !sums.is_empty() && !wants_densities {
                    true => self.allow(level, grid, &sums, negligible),
                    false => negligible.fill(Line::splat(f32::NEG_INFINITY)),
                }
                member.absent_rows().for_each(|row| grid.fill_row(negligible, row, f32::INFINITY));
            }
            let own = &mut terms[waiting * lines..][..lines];
            component.density.log_densities(
                level,
                member.grid,
                member.points,
                &component.offsets,
                skipping.as_mut(),
                own,
            );
            member.absent_rows().for_each(|row| grid.fill_row(own, row, f32::NEG_INFINITY));
            if let Some(densities) = &mut densities {
                densities.add(level, component, &member, own, &mut outputs);
            }
            waiting += 1;
        }
        sums.add(level, terms, waiting);
        if let Some((densities, target)) = densities.zip(outputs.log_densities.as_mut()) {
            densities.finish(level, reader.statuses, target);
        }
        outputs.write_answers(grid, sums.into_shares(level), reader.statuses, &self.prior);
        Ok(())
    }

    fn store(&self, parameters: &mut Parameters) -> Result<()> {
        Mixture::store(self, parameters)
    }
}
