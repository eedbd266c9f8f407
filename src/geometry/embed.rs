//! Turns a chunk of a member's rows into unit vectors, and finds the rows that have none.

use super::Kind;
use crate::context::Scratch;
use crate::error::Result;
use crate::matrix::{ElementType, Matrix};
use crate::simd::grid::{Grid, Order, specialize};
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
    #[inline(always)]
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Probs => Self::Probs,
            Kind::Logits => Self::Logits,
            Kind::Features | Kind::Raw => Self::Features,
        }
    }
}

impl Embedding {
    #[inline(always)]
    pub(super) fn is_binary_score(self, matrix: &Matrix) -> bool {
        matrix.columns() == 1 && matches!(self, Self::Probs | Self::Logits)
    }

    /// The rows as dense f32: the matrix's own memory if it is that, or else a copy in `converted`, which needs
    /// room for a column and a line more.
    #[inline(always)]
    fn dense_rows<'a>(self, level: Level, matrix: &Matrix<'a>, converted: &'a mut [f32]) -> &'a [u8] {
        match matrix.dense_bytes(ElementType::F32) {
            Some(bytes) if !self.is_binary_score(matrix) => bytes,
            _ => bytemuck::cast_slice(self.convert(level, matrix, converted)),
        }
    }

    /// Embeds a matrix of one row and at most sixteen columns. Returns whether the row has a point.
    #[inline(always)]
    pub fn embed_row<S: Simd>(
        self,
        simd: S,
        matrix: &Matrix,
        converted: &mut [f32; 2 * LANES + 1],
        point: &mut Line,
    ) -> bool {
        let grid = Grid::new(Order::ColumnsInLanes, 1, (self.point_columns(matrix) - 1) % LANES + 1);
        let (source, strip) = (self.dense_rows(simd.level(), matrix, converted), std::slice::from_mut(point));
        grid.pack(simd, source, self.padding(), &mut [], strip);
        let size = self.transform(simd, grid, strip, self.survey(simd, grid, strip));
        self.normalize(simd, strip, size, sum_tolerance(matrix)).all_true()
    }

    fn takes_zeros_as_absent(self, matrix: &Matrix) -> bool {
        self == Self::Features || (self == Self::Probs && matrix.element_type().quantization().is_some())
    }

    #[inline(always)]
    pub fn point_columns(self, matrix: &Matrix) -> usize {
        if self.is_binary_score(matrix) { 2 } else { matrix.columns() }
    }
}

#[inline]
pub(super) fn sum_tolerance(matrix: &Matrix) -> f32 {
    // Out of line: inlined, it would run on any type's leftover bits, which can be a slow denormal.
    #[inline(never)]
    fn with_rounding(scale: f32, columns: usize) -> f32 {
        UNIT_TOLERANCE + scale / 2.0 * columns as f32
    }
    let quantization = matrix.element_type().quantization();
    quantization.map_or(UNIT_TOLERANCE, |step| with_rounding(step.scale, matrix.columns()))
}

/// Whether a member has a point in a row. Any other row's point is all zeros, or unused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub(crate) struct RowState(u8);

impl RowState {
    pub const PRESENT: Self = Self(0);
    pub const ABSENT: Self = Self(1);
    pub const REJECTED: Self = Self(2);
}

/// The buffers that rows are embedded in.
pub(crate) struct Embedder<'a> {
    pub points: &'a mut [Line],
    converted: &'a mut [f32],
    staging: &'a mut [Line],
}

impl<'a> Embedder<'a> {
    #[inline]
    pub fn take(rows: usize, point_columns: usize, scratch: &mut Scratch<'a>) -> Result<Self> {
        let lines = Grid::new(Order::RowsInLanes, rows, point_columns).capacity();
        Ok(Self {
            points: scratch.take(lines)?,
            converted: scratch.take(rows * (point_columns + 1) + LANES)?,
            staging: scratch.take(point_columns.max(64))?,
        })
    }

    /// Embeds all rows of `matrix` into `self.points`, as `grid`. Rows that `states` has as present become
    /// absent or rejected if they have no point. Returns whether any did.
    #[inline]
    pub fn embed(
        &mut self,
        level: Level,
        embedding: Embedding,
        matrix: &Matrix,
        grid: Grid,
        states: &mut [RowState],
    ) -> bool {
        let source = embedding.dense_rows(level, matrix, self.converted);
        let (points, staging) = (&mut *self.points, &mut *self.staging);
        // A macro, so that each embedding is compiled on its own, with nothing in its loops to choose.
        macro_rules! embed_as {
            ($embedding:expr) => {
                dispatch!(level, simd => specialize!(grid => {
                    grid.pack(simd, source, $embedding.padding(), staging, points);
                    embed_strips(simd, $embedding, matrix, grid, points, staging, states)
                }))
            };
        }
        match embedding {
            Embedding::Probs => embed_as!(Embedding::Probs),
            Embedding::Logits => embed_as!(Embedding::Logits),
            _ => embed_as!(embedding),
        }
    }
}

/// Takes each step for many strips before the next, so that no strip waits on its own reductions.
#[inline(always)]
fn embed_strips<S: Simd>(
    simd: S,
    embedding: Embedding,
    matrix: &Matrix,
    grid: Grid,
    points: &mut [Line],
    notes: &mut [Line],
    states: &mut [RowState],
) -> bool {
    const STRIPS_AT_ONCE: usize = 8;
    let (tolerance, mut has_lost_rows) = (sum_tolerance(matrix), false);
    for first in (0..grid.strips()).step_by(STRIPS_AT_ONCE) {
        let notes = &mut notes[..STRIPS_AT_ONCE.min(grid.strips() - first)];
        for (strip, note) in (first..).zip(notes.iter_mut()) {
            note.store(embedding.survey(simd, grid, grid.strip(points, strip)));
        }
        for (strip, note) in (first..).zip(notes.iter_mut()) {
            if grid.order == Order::RowsInLanes {
                matrix.prefetch_following(strip * LANES);
            }
            note.store(embedding.transform(simd, grid, grid.strip_mut(points, strip), note.load(simd)));
        }
        for (strip, note) in (first..).zip(notes.iter()) {
            let (lines, size) = (grid.strip_mut(points, strip), note.load(simd));
            let good = embedding.normalize(simd, lines, size, tolerance);
            if !good.all_true() {
                let absent =
                    if embedding.takes_zeros_as_absent(matrix) { size.simd_eq(0.0).to_bitmask() } else { 0 };
                has_lost_rows |=
                    drop_rows(lines, good.to_bitmask(), absent, &mut states[grid.rows_of(strip)]);
            }
        }
    }
    has_lost_rows
}

/// Zeroes the lanes of a strip that are not `good`, and marks their rows. Returns whether one was present.
#[inline(never)]
fn drop_rows(strip: &mut [Line], good: u64, absent: u64, states: &mut [RowState]) -> bool {
    let kept: [u32; LANES] = std::array::from_fn(|lane| if good >> lane & 1 == 1 { u32::MAX } else { 0 });
    for line in strip {
        line.0.iter_mut().zip(kept).for_each(|(value, kept)| *value = f32::from_bits(value.to_bits() & kept));
    }
    let mut has_lost_rows = false;
    for (lane, state) in states.iter_mut().enumerate() {
        if *state == RowState::PRESENT && kept[lane] == 0 {
            *state = if absent >> lane & 1 == 1 { RowState::ABSENT } else { RowState::REJECTED };
            has_lost_rows = true;
        }
    }
    has_lost_rows
}
