//! Turns members' values into the nodes that filters read, in the same way for fit and predict.

use std::ops::{Add, Mul};

use crate::error::{Error, error};
use crate::geometry::Kind;
use crate::matrix::Matrix;
use crate::simd::*;

/// Logits may be -inf, which no sum could use. A probability this small is 0 in any format.
const LEAST_LOGIT: f32 = -1e3;

/// Converts a member's rows into `target`, where rows start `stride` apart.
#[inline(always)]
pub(super) fn read_member(kind: Kind, matrix: &Matrix, target: &mut [f32], stride: usize) {
    matrix.read_rows(target, stride);
    if kind == Kind::Logits {
        for row in target.chunks_mut(stride).take(matrix.rows()) {
            for value in &mut row[..matrix.columns()] {
                *value = if *value < LEAST_LOGIT { LEAST_LOGIT } else { *value };
            }
        }
    }
}

#[inline(always)]
pub(super) fn all_finite(values: &[f32]) -> bool {
    values.iter().fold(0, |largest, value| largest.max(value.to_bits() << 1)) < f32::INFINITY.to_bits() << 1
}

/// The error for one row of joined values that are not [`all_finite`].
#[cold]
pub(super) fn explain_row(values: &[f32], widths: impl Iterator<Item = usize>) -> Error {
    let mut column = values.iter().position(|value| !value.is_finite()).unwrap_or(0);
    let value = values[column];
    let hint = if value.is_nan() { "" } else { " in single precision" };
    let error = error!(InvalidData, "the value is {value}, not a finite number{hint}");
    for (member, width) in widths.enumerate() {
        if column < width {
            return error.in_member(member).in_column(column);
        }
        column -= width;
    }
    error
}

/// Fills `sums` with the integral image of `pixels`. In both, each pixel has `run` consecutive lines.
#[inline(always)]
pub(super) fn integrate<S: Simd>(simd: S, pixels: &[Line], sums: &mut [Line], width: usize, run: usize) {
    let row_lines = width * run;
    for (pixels, sums) in pixels.chunks_exact(row_lines).zip(sums.chunks_exact_mut(row_lines)) {
        sums[..run].copy_from_slice(&pixels[..run]);
        for line in run..row_lines {
            let sum = sums[line - run].load(simd) + pixels[line].load(simd);
            sums[line].store(sum);
        }
    }
    for line in row_lines..pixels.len() {
        let sum = sums[line - row_lines].load(simd) + sums[line].load(simd);
        sums[line].store(sum);
    }
}

/// Adds one term to a filter's sum. It is never fused, so that a row falls on the same side of a threshold
/// in the fit, in any batch and on every instruction set.
#[inline(always)]
pub(super) fn add_term<V: Add<Output = V> + Mul<f32, Output = V>>(sum: V, values: V, weight: f32) -> V {
    sum + values * weight
}

/// A unit's outputs for sixteen rows, from the low bits of `bits`.
#[inline(always)]
pub(super) fn signs<S: Simd>(simd: S, bits: u64) -> Vector<S> {
    Mask::from_bitmask(simd, bits).select(splat(simd, 1.0), splat(simd, -1.0))
}
