//! Turns a chunk of a member's rows into unit vectors, and finds the rows that have none.

use super::Kind;
use crate::context::Scratch;
use crate::error::Result;
use crate::kernels::softmax::scale_strip;
use crate::matrix::{ElementType, Matrix};
use crate::simd::grid::{Grid, Order};
use crate::simd::math::exp;
use crate::simd::*;

/// Smaller coordinates become 0, so that no squared difference is denormal.
pub(crate) const LEAST_COORDINATE: f32 = 3e-11;

/// How far a unit vector's length, or a row of probabilities' sum, may be from 1.
pub(super) const UNIT_TOLERANCE: f32 = 0.02;

/// How a row becomes a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Embedding {
    Probs,
    Logits,
    Features,
    Unit,
}

impl From<Kind> for Embedding {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Probs => Self::Probs,
            Kind::Logits => Self::Logits,
            Kind::Features | Kind::Raw => Self::Features,
        }
    }
}

impl Embedding {
    pub(super) fn is_binary_score(self, matrix: &Matrix) -> bool {
        matrix.columns() == 1 && matches!(self, Self::Probs | Self::Logits)
    }

    pub fn point_columns(self, matrix: &Matrix) -> usize {
        if self.is_binary_score(matrix) { 2 } else { matrix.columns() }
    }
}

pub(super) fn sum_tolerance(matrix: &Matrix) -> f32 {
    let rounding = matrix.element_type().quantization().map_or(0.0, |step| step.scale / 2.0);
    UNIT_TOLERANCE + rounding * matrix.columns() as f32
}

/// Whether a member has a point in a row. Any other row's point is all zeros, or unused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub(crate) struct RowState(u8);

impl RowState {
    pub const PRESENT: Self = Self(0);
    pub const ABSENT: Self = Self(1);
    pub const REJECTED: Self = Self(2);

    /// Whether every row is present; faster than a search, since it vectorises.
    #[inline]
    pub fn all_present(states: &[Self]) -> bool {
        states.iter().fold(0, |any, state| any | state.0) == 0
    }
}

/// The buffers that rows are embedded in.
pub(crate) struct Embedder<'a> {
    pub points: &'a mut [Line],
    staging: &'a mut [Line],
}

impl<'a> Embedder<'a> {
    #[inline]
    pub fn take(rows: usize, point_columns: usize, scratch: &mut Scratch<'a>) -> Result<Self> {
        let lines = Grid::new(Order::RowsInLanes, rows, point_columns).capacity() + transpose::SLACK_LINES;
        Ok(Self { points: scratch.take(lines)?, staging: scratch.take(lines)? })
    }

    /// Embeds all rows of `matrix` into `self.points`, and returns their grid. Rows that `states` has as
    /// present become absent or rejected if they have no point.
    pub fn embed(
        &mut self,
        level: Level,
        embedding: Embedding,
        matrix: &Matrix,
        order: Order,
        states: &mut [RowState],
    ) -> Grid {
        let grid = Grid::new(order, matrix.rows(), embedding.point_columns(matrix));
        let tolerance = sum_tolerance(matrix);
        let zeros_are_absent = embedding == Embedding::Features
            || (embedding == Embedding::Probs && matrix.element_type().quantization().is_some());
        dispatch!(level, simd => {
            self.read(simd, embedding, matrix, grid);
            for (index, strip) in self.points[..grid.lines()].chunks_exact_mut(grid.strip_lines()).enumerate() {
                grid.pad(simd, strip, if embedding == Embedding::Logits { f32::NEG_INFINITY } else { 0.0 });
                let Verdict { good, zero } = match embedding {
                    Embedding::Probs => embed_probabilities(simd, grid, strip, tolerance),
                    Embedding::Logits => embed_logits(simd, grid, strip),
                    Embedding::Features => embed_features(simd, grid, strip),
                    Embedding::Unit => embed_unit_vectors(simd, grid, strip),
                };
                if good.all_true() {
                    continue;
                }
                for line in strip {
                    line.store(good.select(line.load(simd), splat(simd, 0.0)));
                }
                let (good, absent) = (good.to_bitmask(), if zeros_are_absent { zero.to_bitmask() } else { 0 });
                for (lane, state) in states[grid.rows_of(index)].iter_mut().enumerate() {
                    if *state == RowState::PRESENT && good >> lane & 1 == 0 {
                        *state = if absent >> lane & 1 == 1 { RowState::ABSENT } else { RowState::REJECTED };
                    }
                }
            }
        });
        grid
    }

    #[inline(always)]
    fn read<S: Simd>(&mut self, simd: S, embedding: Embedding, matrix: &Matrix, grid: Grid) {
        let stride = if grid.order == Order::RowsInLanes { grid.columns } else { grid.index(1, 0) };
        let target = floats_mut(self.points);
        if matrix.element_type() == ElementType::F64 {
            for (row, target) in target.chunks_exact_mut(stride).take(grid.rows).enumerate() {
                narrow_row(embedding, matrix, row, target);
            }
        } else if embedding.is_binary_score(matrix) {
            let scores = &mut floats_mut(self.staging)[..grid.rows];
            matrix.read_rows(scores, 1);
            for (target, &score) in target.chunks_exact_mut(stride).zip(&*scores) {
                target[..2].copy_from_slice(&both_classes(embedding, f64::from(score)));
            }
        } else {
            matrix.read_rows(target, stride);
        }
        if grid.order == Order::RowsInLanes {
            // Stale values in the spare lanes would not change a result, but could be slow denormals.
            target[grid.rows * stride..grid.lines() * LANES].fill(0.0);
            transpose::rows_into_lanes(simd, self.points, self.staging, grid.strips(), grid.columns);
        }
    }
}

/// The two columns that a binary classifier's score for class 1 stands for.
#[inline(always)]
fn both_classes(embedding: Embedding, score: f64) -> [f32; 2] {
    match embedding {
        Embedding::Probs => [(1.0 - score).max(0.0) as f32, score as f32],
        _ if score > 0.0 && score.is_finite() => [-score as f32, 0.0],
        _ => [0.0, score as f32],
    }
}

/// Rounds an f64 row to f32, after removing the offset or scale that f32 might not hold.
#[inline(always)]
fn narrow_row(embedding: Embedding, matrix: &Matrix, row: usize, target: &mut [f32]) {
    let mut values = matrix.f64_row(row);
    if embedding.is_binary_score(matrix) {
        return target[..2].copy_from_slice(&both_classes(embedding, values.next().unwrap_or(f64::NAN)));
    }
    let larger = |top: f64, value: f64| if value > top { value } else { top };
    let cells = target.iter_mut().zip(values.clone());
    match embedding {
        Embedding::Logits => {
            let top = values.fold(f64::NEG_INFINITY, larger);
            cells.for_each(|(to, value)| *to = (value - top) as f32);
        }
        Embedding::Features => {
            let top = values.map(f64::abs).fold(f64::MIN_POSITIVE, larger);
            cells.for_each(|(to, value)| *to = (value / top) as f32);
        }
        Embedding::Probs | Embedding::Unit => cells.for_each(|(to, value)| *to = value as f32),
    }
}

/// Which rows of a strip have a point, and which are all zeros. A NaN or a stray infinity makes a row's
/// sum NaN, which is neither.
struct Verdict<S: Simd> {
    good: Mask<S>,
    zero: Mask<S>,
}

#[inline(always)]
fn flush<S: Simd>(value: Vector<S>, least: f32) -> Vector<S> {
    value.abs().simd_lt(least).select(splat(value.simd, 0.0), value)
}

#[inline(always)]
fn embed_probabilities<S: Simd>(simd: S, grid: Grid, strip: &mut [Line], tolerance: f32) -> Verdict<S> {
    let (mut sum, mut least) = (splat(simd, 0.0), splat(simd, 0.0));
    for line in strip.iter() {
        sum += line.load(simd);
        least = least.min(line.load(simd));
    }
    let (sum, none_negative) = (grid.row_sum(sum), grid.row_max(-least).simd_le(0.0));
    let inverse = sum.recip();
    for line in strip {
        line.store((flush(line.load(simd), LEAST_COORDINATE * LEAST_COORDINATE) * inverse).sqrt());
    }
    Verdict {
        good: none_negative & sum.simd_gt(0.0) & (sum - 1.0).abs().simd_le(tolerance),
        zero: none_negative & sum.simd_eq(0.0),
    }
}

#[inline(always)]
fn embed_logits<S: Simd>(simd: S, grid: Grid, strip: &mut [Line]) -> Verdict<S> {
    let mut top = splat(simd, f32::NEG_INFINITY);
    for line in strip.iter() {
        top = top.max(line.load(simd));
    }
    let (top, mut squares) = (grid.row_max(top), splat(simd, 0.0));
    for line in strip.iter_mut() {
        let root = flush(exp((line.load(simd) - top) * 0.5), LEAST_COORDINATE);
        squares = root.mul_add(root, squares);
        line.store(root);
    }
    normalize(simd, strip, grid.row_sum(squares))
}

#[inline(always)]
fn embed_features<S: Simd>(simd: S, grid: Grid, strip: &mut [Line]) -> Verdict<S> {
    let (mut high, mut low) = (splat(simd, 0.0), splat(simd, 0.0));
    for line in strip.iter() {
        (high, low) = (high.max(line.load(simd)), low.min(line.load(simd)));
    }
    // Dividing by the largest entry keeps the norm in range, and gives f and -f the same point.
    let (high, low) = (grid.row_max(high), -grid.row_max(-low));
    let pivot = high.simd_ge(-low).select(high, low);
    let pivot = pivot.simd_eq(0.0).select(splat(simd, 1.0), pivot);
    let mut squares = splat(simd, 0.0);
    for line in strip.iter_mut() {
        let scaled = flush(line.load(simd) / pivot, LEAST_COORDINATE);
        squares = scaled.mul_add(scaled, squares);
        line.store(scaled);
    }
    normalize(simd, strip, grid.row_sum(squares))
}

#[inline(always)]
fn embed_unit_vectors<S: Simd>(simd: S, grid: Grid, strip: &mut [Line]) -> Verdict<S> {
    let mut squares = splat(simd, 0.0);
    for line in strip.iter_mut() {
        let value = flush(line.load(simd), LEAST_COORDINATE);
        squares = value.mul_add(value, squares);
        line.store(value);
    }
    let squares = grid.row_sum(squares);
    // Rescaling a vector that is unit to rounding would only round it again.
    let exact = (squares - 1.0).abs().simd_le(2.0 * f32::EPSILON);
    let verdict = normalize(simd, strip, exact.select(splat(simd, 1.0), squares));
    Verdict { good: (squares.sqrt() - 1.0).abs().simd_le(UNIT_TOLERANCE), ..verdict }
}

#[inline(always)]
fn normalize<S: Simd>(simd: S, strip: &mut [Line], squares: Vector<S>) -> Verdict<S> {
    scale_strip(simd, strip, squares.sqrt().recip());
    Verdict { good: squares.simd_gt(0.0), zero: squares.simd_eq(0.0) }
}
