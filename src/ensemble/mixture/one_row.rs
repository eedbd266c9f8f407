//! Answers one narrow row of `gaussian` in a single pass, where setting up a chunk would cost more than the maths.

use super::Mixture;
use crate::context::Scratch;
use crate::data::{Batch, Outputs, RowStatus};
use crate::ensemble::Method;
use crate::error::Result;
use crate::geometry::embed::Embedding;
use crate::kernels::softmax::{add_terms, share_out, top_of};
use crate::simd::grid::{Grid, Order};
use crate::simd::*;

impl Mixture {
    /// Returns whether it answered. It leaves anything unusual, such as a bad value, to the general path.
    #[inline(always)]
    pub(super) fn predict_one_row(
        &self,
        level: Level,
        batch: &Batch,
        outputs: &mut Outputs,
        mut scratch: Scratch,
    ) -> Result<bool> {
        let classes = self.prior.len();
        if batch.rows() > 1
            || self.method != Method::Gaussian
            || self.widest.max(classes) > LANES
            || outputs.wants_densities()
        {
            return Ok(false);
        }
        let (lines, mut shares) = (scratch.take::<Line>(self.components.len())?, [Line::splat(0.0)]);
        let grid = Grid::new(Order::ColumnsInLanes, 1, classes);
        // Each step runs over all members, whose long chains of operations then overlap.
        let is_answered = dispatch!(level, simd => 'row: {
            let mut converted = [0.0; 2 * LANES + 1];
            for (component, line) in self.components.iter().zip(lines.iter_mut()) {
                let source = component.density.source;
                let matrix = batch.matrix(source.index).filter(|_| batch.is_present(0, source.index));
                let Some(matrix) = matrix else { break 'row false };
                if !Embedding::from(source.kind).embed_row(simd, &matrix, &mut converted, line) {
                    break 'row false;
                }
            }
            for (component, line) in self.components.iter().zip(lines.iter_mut()) {
                component.density.log_densities_of_row(simd, &component.offsets, line);
            }
            let grid = Grid::new(Order::ColumnsInLanes, 1, LANES);
            let terms = lines.iter().map(std::slice::from_ref);
            add_terms(simd, terms.clone(), top_of(simd, grid, terms), &mut shares);
            share_out(simd, grid, &mut shares);
            true
        });
        if is_answered {
            outputs.write_answers(grid, &mut shares, &[RowStatus::ANSWERED], &self.prior);
        }
        Ok(is_answered)
    }
}
