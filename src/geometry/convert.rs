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
                // Whole lines are read, so the last rows, and rows that are not dense, go cell by cell.
                let (cells, lines) = (matrix.dense_bytes(ElementType::F64).unwrap_or_default().as_chunks().0, lines_for(columns));
                let dense_rows = (cells.len() + columns).saturating_sub(lines * LANES) / columns;
                for row in 0..dense_rows {
                    let (cells, target) = (&cells[row * columns..], &mut buffer[row * columns..]);
                    let read = |line: usize| bytemuck::cast::<[[u8; 8]; LANES], _>(cells.as_chunks().0[line]);
                    match lines {
                        1 => self.narrow_row(simd, columns, 1, read, target),
                        _ => self.narrow_row(simd, columns, lines, read, target),
                    }
                }
                for row in dense_rows..rows {
                    let read = |line: usize| std::array::from_fn(|lane| matrix.f64_cell(row, (line * LANES + lane).min(columns - 1)));
                    self.narrow_row(simd, columns, lines, read, &mut buffer[row * columns..]);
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
    fn narrow_row<S: Simd>(
        self,
        simd: S,
        columns: usize,
        lines: usize,
        read: impl Fn(usize) -> [f64; LANES],
        target: &mut [f32],
    ) {
        let lanes = f64x8::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
        let mut top =
            f64x8::splat(simd, if self == Self::Logits { f64::NEG_INFINITY } else { f64::MIN_POSITIVE });
        for line in 0..lines {
            for (half, values) in read(line).as_chunks().0.iter().enumerate() {
                let values = f64x8::load_array_ref(simd, values);
                let sizes = if self == Self::Logits { values } else { values.abs() };
                let is_real = (lanes + (line * LANES + half * HALF) as f64).simd_lt(columns as f64);
                top = is_real.select(top.max(sizes), top);
            }
        }
        let top = top.reduce_max();
        for line in 0..lines {
            let values = read(line);
            let [low, high] = each!(2, |half| {
                let values = f64x8::load_array_ref(simd, &values.as_chunks().0[half]);
                if self == Self::Logits { values - top } else { values / top }
            });
            simd.narrow_f64x8(low, high).store_slice(&mut target[line * LANES..][..LANES]);
        }
    }
}
