//! Brings a member's rows to dense f32, without losing what their points depend on.

use fearless_simd::f64x8;

use super::embed::Embedding;
use crate::matrix::{ElementType, Matrix};
use crate::simd::math::each;
use crate::simd::*;

const HALF: usize = LANES / 2;

impl Embedding {
    /// A binary classifier's score becomes two columns. `buffer` needs room for a column and a line more.
    #[inline(never)]
    pub(super) fn convert<'a>(self, level: Level, matrix: &Matrix, buffer: &'a mut [f32]) -> &'a [f32] {
        let (rows, columns) = (matrix.rows(), self.point_columns(matrix));
        let (is_f64, is_binary_score) =
            (matrix.element_type() == ElementType::F64, self.is_binary_score(matrix));
        dispatch!(level, simd => {
            if is_f64 && is_binary_score {
                for (row, target) in buffer[..2 * rows].as_chunks_mut().0.iter_mut().enumerate() {
                    *target = self.both_classes(matrix.f64_cell(row, 0));
                }
            } else if is_f64 && matches!(self, Self::Logits | Self::Features) {
                for row in 0..rows {
                    self.narrow_row(simd, matrix, row, &mut buffer[row * columns..]);
                }
            } else {
                let (target, scores) = buffer.split_at_mut(rows * columns);
                matrix.read_rows(if is_binary_score { scores } else { target }, matrix.columns());
                if is_binary_score {
                    for (target, &score) in target.as_chunks_mut().0.iter_mut().zip(&*scores) {
                        *target = self.both_classes(f64::from(score));
                    }
                }
            }
        });
        &buffer[..rows * columns]
    }

    /// The two columns that a binary classifier's score for class 1 stands for.
    #[inline(always)]
    fn both_classes(self, score: f64) -> [f32; 2] {
        match self {
            Self::Probs => [(1.0 - score).max(0.0) as f32, score as f32],
            _ if score > 0.0 && score.is_finite() => [-score as f32, 0.0],
            _ => [0.0, score as f32],
        }
    }

    /// Rounds an f64 row to f32, after removing the offset or scale that f32 might not hold. It writes whole
    /// lines, so the next row must be written after it.
    #[inline(always)]
    fn narrow_row<S: Simd>(self, simd: S, matrix: &Matrix, row: usize, target: &mut [f32]) {
        let lanes = f64x8::load_array(simd, std::array::from_fn(|lane| lane as f64));
        let mut top =
            f64x8::splat(simd, if self == Self::Logits { f64::NEG_INFINITY } else { f64::MIN_POSITIVE });
        for first in (0..matrix.columns()).step_by(HALF) {
            let values = f64x8::load_array(simd, matrix.f64_cells(row, first));
            let sizes = if self == Self::Logits { values } else { values.abs() };
            top = (lanes.simd_lt((matrix.columns() - first) as f64) & sizes.simd_gt(top)).select(sizes, top);
        }
        let top = top.reduce_max();
        for first in (0..matrix.columns()).step_by(LANES) {
            let [low, high] = each!(2, |half| {
                let values = f64x8::load_array(simd, matrix.f64_cells(row, first + half * HALF));
                if self == Self::Logits { values - top } else { values / top }
            });
            simd.narrow_f64x8(low, high).store_slice(&mut target[first..][..LANES]);
        }
    }
}
