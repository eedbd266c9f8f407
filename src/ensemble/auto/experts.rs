//! The scores that the pool weighs, and how the pool's answer is blended with the plain average.

use std::ops::Range;

use super::panel::Panel;
use crate::ensemble::joint::kernel_value;
use crate::ensemble::opinions::LOG_FLOOR;
use crate::kernels::softmax::softmax_strip;
use crate::simd::grid::Grid;
use crate::simd::math::ln_positive as ln;
use crate::simd::*;

/// The floor of a member's second log, which keeps what very small probabilities say.
const DEEP_LOG_FLOOR: f32 = 1e-12;
/// The floor of the log of the kernel's scores, which can be zero or negative.
const KERNEL_LOG_FLOOR: f32 = 0.1;
const VIEWS_PER_MEMBER: usize = 3;

/// Where each expert stands among the pool's weights.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub scorers: usize,
}

impl Layout {
    pub const AVERAGE: usize = 0;

    pub fn new(scorers: usize) -> Self {
        Self { scorers }
    }

    /// Three views of one member. With weights of either sign, they learn its own calibration curve.
    pub fn member(self, slot: usize) -> Range<usize> {
        1 + VIEWS_PER_MEMBER * slot..1 + VIEWS_PER_MEMBER * (slot + 1)
    }

    pub fn has_average(self) -> bool {
        self.scorers > 0
    }

    pub fn linear(self) -> usize {
        self.member(self.scorers).start
    }

    /// The kernel's scores, and their log.
    pub fn kernel(self) -> Range<usize> {
        self.linear() + 1..self.linear() + 3
    }

    pub fn count(self) -> usize {
        self.kernel().end
    }
}

/// Gives `sink` each expert's position and its scores for line `line` of the panel's grid. The scores of a
/// row matter only up to a constant. An expert that the model lacks is not visited.
#[inline(always)]
pub(super) fn visit<S: Simd>(
    simd: S,
    panel: &Panel,
    layout: Layout,
    [linear, kernel]: [Option<&[Line]>; 2],
    line: usize,
    mut sink: impl FnMut(usize, Vector<S>),
) {
    let mut sum = splat(simd, 0.0);
    for (slot, position) in panel.members.scorers().enumerate() {
        let (p, first) = (panel.probabilities(position)[line].load(simd), layout.member(slot).start);
        sink(first, ln(p + LOG_FLOOR));
        sink(first + 1, ln(p + DEEP_LOG_FLOOR));
        sink(first + 2, p.sqrt());
        sum += p;
    }
    if layout.has_average() {
        sink(Layout::AVERAGE, ln(sum.mul_add(1.0 / layout.scorers as f32, LOG_FLOOR)));
    }
    if let Some(scores) = linear {
        sink(layout.linear(), scores[line].load(simd));
    }
    if let Some(scores) = kernel {
        sink(layout.kernel().start, scores[line].load(simd));
        sink(layout.kernel().start + 1, ln(scores[line].load(simd).max(0.0) + KERNEL_LOG_FLOOR));
    }
}

/// Turns joint distances into kernel values, in place.
pub(super) fn apply_kernel(level: Level, sharpness: f32, distances: &mut [Line]) {
    dispatch!(level, simd => {
        for line in distances {
            line.store(kernel_value(line.load(simd), sharpness));
        }
    });
}

/// Replaces the pool's scores with the answer: `trust` of each row from the pool, the rest from the average.
/// A class whose bias is -inf keeps the average's probability.
pub(super) fn blend(
    level: Level,
    grid: Grid,
    scores: &mut [Line],
    bias: &[Line],
    average: &[Line],
    trust: &[Line],
) {
    dispatch!(level, simd => {
        let strips = scores.chunks_exact_mut(grid.strip_lines()).zip(average.chunks_exact(grid.strip_lines()));
        for (strip, (scores, average)) in strips.enumerate() {
            let mut seen_share = splat(simd, 0.0);
            for (index, (score, average)) in scores.iter_mut().zip(average).enumerate() {
                let bias = grid.per_column(simd, bias, index);
                score.store(score.load(simd) + bias);
                seen_share += bias.is_finite().select(average.load(simd), splat(simd, 0.0));
            }
            softmax_strip(simd, grid, scores);
            let (seen_share, trust) = (grid.row_sum(seen_share), grid.per_row(simd, trust, strip));
            for (index, (score, average)) in scores.iter_mut().zip(average).enumerate() {
                let average = average.load(simd);
                let pooled = grid.per_column(simd, bias, index).is_finite().select(score.load(simd) * seen_share, average);
                score.store(pooled.mul_add(trust, (splat(simd, 1.0) - trust) * average));
            }
        }
    });
}
