//! The maths of each embedding, in three steps over a strip of rows.

use std::f32::consts::LOG2_E;

use super::embed::{Embedding, LEAST_COORDINATE, UNIT_TOLERANCE};
use crate::kernels::softmax::scale_strip;
use crate::simd::grid::Grid;
use crate::simd::math::exp2_above;
use crate::simd::*;

const LEAST_COORDINATE_LOG2: f32 = -34.95;

#[inline(always)]
fn flush<S: Simd>(value: Vector<S>, least: f32) -> Vector<S> {
    value.abs().simd_lt(least).select(splat(value.simd, 0.0), value)
}

impl Embedding {
    /// What lanes past the last column must hold.
    #[inline(always)]
    pub(super) fn padding(self) -> f32 {
        if self == Self::Logits { f32::NEG_INFINITY } else { 0.0 }
    }

    /// What each row is measured against: the probabilities' sum, the largest logit or the largest feature.
    #[inline(always)]
    pub(super) fn survey<S: Simd>(self, simd: S, grid: Grid, strip: &[Line]) -> Vector<S> {
        let (mut sum, mut low) = (splat(simd, 0.0), splat(simd, 0.0));
        let mut high = splat(simd, self.padding());
        for line in strip {
            let value = line.load(simd);
            (sum, low, high) = (sum + value, low.min(value), high.max(value));
        }
        match self {
            Self::Probs => grid.row_sum(low.simd_lt(0.0).select(splat(simd, f32::NAN), sum)),
            Self::Logits => grid.row_max(high),
            // Dividing by the largest entry keeps the norm in range, and gives f and -f the same point.
            Self::Features => {
                let (high, low) = (grid.row_max(high), -grid.row_max(-low));
                let pivot = high.simd_ge(-low).select(high, low);
                pivot.simd_eq(0.0).select(splat(simd, 1.0), pivot)
            }
            Self::Unit => splat(simd, 1.0),
        }
    }

    /// Gives each row its direction, and returns its size: the probabilities' sum, or else the squared length.
    /// That is 0 for a row of zeros, and NaN for one with a value that is not accepted.
    #[inline(always)]
    pub(super) fn transform<S: Simd>(
        self,
        simd: S,
        grid: Grid,
        strip: &mut [Line],
        reference: Vector<S>,
    ) -> Vector<S> {
        let mut squares = splat(simd, 0.0);
        match self {
            Self::Probs => {
                let inverse = reference.recip();
                for line in strip {
                    line.store(
                        (flush(line.load(simd), LEAST_COORDINATE * LEAST_COORDINATE) * inverse).sqrt(),
                    );
                }
                return reference;
            }
            Self::Logits => {
                // The exponential hides a NaN, which the sum of the logs keeps.
                let mut logs = splat(simd, 0.0);
                for line in strip {
                    let log = line.load(simd) - reference;
                    let root = exp2_above(log * (LOG2_E / 2.0), LEAST_COORDINATE_LOG2);
                    (squares, logs) = (root.mul_add(root, squares), logs + log);
                    line.store(root);
                }
                squares = logs.is_nan().select(logs, squares);
            }
            Self::Features | Self::Unit => {
                for line in strip {
                    let scaled = flush(line.load(simd) / reference, LEAST_COORDINATE);
                    squares = scaled.mul_add(scaled, squares);
                    line.store(scaled);
                }
            }
        }
        grid.row_sum(squares)
    }

    /// Makes each row a unit vector, and returns which rows have a point.
    #[inline(always)]
    pub(super) fn normalize<S: Simd>(
        self,
        simd: S,
        strip: &mut [Line],
        size: Vector<S>,
        sum_tolerance: f32,
    ) -> Mask<S> {
        if self == Self::Probs {
            return size.simd_gt(0.0) & (size - 1.0).abs().simd_le(sum_tolerance);
        }
        let (mut length, mut good) = (size.sqrt(), size.simd_gt(0.0));
        if self == Self::Unit {
            good = (length - 1.0).abs().simd_le(UNIT_TOLERANCE);
            // Rescaling a vector that is unit to rounding would only round it again.
            length = (size - 1.0).abs().simd_le(2.0 * f32::EPSILON).select(splat(simd, 1.0), length);
        }
        scale_strip(simd, strip, length.recip());
        good
    }
}
