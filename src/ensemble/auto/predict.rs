//! Answers a chunk of rows with `auto`.

use super::Auto;
use super::experts::{self, Layout};
use super::panel::Panel;
use crate::context::{Scratch, Work};
use crate::data::{Batch, Outputs, Predictor};
use crate::ensemble::joint::Measurement;
use crate::error::Result;
use crate::kernels::operands::Pairing;
use crate::kernels::product::{add_products, batch_products};
use crate::parameters::Parameters;
use crate::simd::*;

pub(super) const CHUNK_ROWS: usize = 64;

struct Buffers<'a> {
    panel: Panel<'a>,
    logs: &'a mut [Line],
    /// The scores of the linear expert, the kernel expert and the pool.
    scores: [&'a mut [Line]; 3],
    measurement: Option<Measurement<'a>>,
}

impl Auto {
    fn buffers<'a>(&'a self, rows: usize, flags_rows: bool, mut scratch: Scratch<'a>) -> Result<Buffers<'a>> {
        let panel = Panel::take(&self.members, rows, flags_rows, &mut scratch)?;
        let (grid, pool) = (panel.grid, self.pool.as_ref());
        let logs = scratch.take(if pool.is_some_and(|pool| pool.linear.is_some()) {
            panel.logs_grid().capacity()
        } else {
            0
        })?;
        let mut scores = || Ok(&mut scratch.take::<Line>(grid.capacity())?[..grid.lines()]);
        let scores = [scores()?, scores()?, scores()?];
        let kernel = pool.and_then(|pool| pool.kernel.as_ref());
        let measurement =
            kernel.map(|kernel| kernel.joint.measure(grid.order, rows, &mut scratch)).transpose()?;
        Ok(Buffers { panel, logs, scores, measurement })
    }
}

impl Predictor for Auto {
    fn work(&self, rows: usize) -> Work {
        let kernel = self
            .pool
            .as_ref()
            .and_then(|pool| pool.kernel.as_ref())
            .map_or(0.0, |kernel| kernel.joint.row_nanoseconds());
        Work::rows(rows, CHUNK_ROWS, kernel + (self.members.sources.len() * self.members.classes()) as f64)
    }

    fn reserve(&self, rows: usize, scratch: Scratch) -> Result<()> {
        self.buffers(rows, false, scratch).map(drop)
    }

    fn predict(&self, level: Level, batch: &Batch, mut outputs: Outputs, scratch: Scratch) -> Result<()> {
        let Buffers { mut panel, logs, scores: [linear_scores, kernel_scores, scores], mut measurement } =
            self.buffers(batch.rows(), outputs.status.is_some(), scratch)?;
        panel.read(level, batch, self.pool.as_ref().map(|pool| &pool.stand_in), measurement.as_mut())?;
        let (grid, prior) = (panel.grid, &self.members.opinions.class_shares);
        let Some(pool) = &self.pool else {
            outputs.write_answers(grid, panel.average, panel.reader.statuses, prior);
            return Ok(());
        };

        let linear = pool.linear.as_ref().map(|linear| {
            panel.join_logs(level, logs);
            grid.fill_columns(linear_scores, &linear.offsets);
            add_products(level, Pairing::of(panel.logs_grid(), logs, &linear.coefficients), linear_scores);
            &*linear_scores
        });
        let kernel = pool.kernel.as_ref().zip(measurement).map(|(kernel, measurement)| {
            let (landmarks, values) = measurement.finish_as(level, Some(kernel.sharpness));
            batch_products(level, landmarks, values, &kernel.coefficients, kernel_scores);
            &*kernel_scores
        });
        let layout = Layout::new(self.members.scorers().count());
        dispatch!(level, simd => {
            for (line, score) in scores.iter_mut().enumerate() {
                let mut sum = splat(simd, 0.0);
                experts::visit(simd, &panel, layout, [linear, kernel], line, #[inline(always)] |expert, scores| {
                    sum = scores.mul_add(pool.weights[expert], sum);
                });
                score.store(sum);
            }
        });

        pool.trust.replace_counts(&mut panel);
        experts::blend(level, grid, scores, &pool.bias, panel.average, panel.counts);
        outputs.write_answers(grid, scores, panel.reader.statuses, prior);
        Ok(())
    }

    fn store(&self, parameters: &mut Parameters) -> Result<()> {
        Auto::store(self, parameters)
    }
}
