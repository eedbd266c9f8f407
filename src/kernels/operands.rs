//! The two sides of a tile: rows whose values are broadcast, and strips of points that lie across lanes.

use std::ops::Range;

use super::tile::{Corner, Operands, Registers, TILE_STRIPS, unroll};
use crate::error::Result;
use crate::memory;
use crate::simd::grid::{Grid, Order};
use crate::simd::*;

/// Row-major points.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    values: &'a [f32],
    stride: usize,
    pub columns: usize,
    pub count: usize,
}

impl<'a> Rows<'a> {
    pub fn dense(values: &'a [f32], columns: usize) -> Self {
        Self { values, stride: columns, columns, count: values.len() / columns }
    }

    #[inline(always)]
    pub fn one(values: &'a [f32]) -> Self {
        Self { values, stride: 0, columns: values.len(), count: 1 }
    }

    /// The rows of a grid in [`Order::ColumnsInLanes`].
    #[inline]
    pub fn of_grid(grid: Grid, lines: &'a [Line]) -> Self {
        debug_assert_eq!(grid.order, Order::ColumnsInLanes);
        Self {
            values: floats(lines),
            stride: grid.strip_lines() * LANES,
            columns: grid.columns,
            count: grid.rows,
        }
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> &'a [f32] {
        self.start_of_row(index, self.columns)
    }

    #[inline(always)]
    pub fn start_of_row(&self, index: usize, columns: usize) -> &'a [f32] {
        &self.values[index * self.stride..][..columns]
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = &'a [f32]> + Clone {
        (0..self.count).map(move |index| self.row(index))
    }

    #[inline]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        Self { values: &self.values[rows.start * self.stride..], count: rows.len(), ..*self }
    }

    /// A dense copy of the rows at `indices`.
    pub fn select(&self, indices: &[u32]) -> Result<Vec<f32>> {
        let mut values = memory::with_capacity(indices.len() * self.columns)?;
        indices.iter().for_each(|&index| values.extend_from_slice(self.row(index as usize)));
        Ok(values)
    }

    /// A copy in the given order, padded with zeros.
    pub fn pack(&self, order: Order) -> Result<Vec<Line>> {
        let grid = Grid::new(order, self.count, self.columns);
        let mut lines = memory::zeroed(grid.lines())?;
        if self.stride == self.columns {
            let values = bytemuck::cast_slice(&self.values[..self.count * self.columns]);
            let mut staging = memory::zeroed(lines.len().min(self.columns.max(64)))?;
            dispatch!(Level::baseline(), simd => grid.pack(simd, values, 0.0, &mut staging, &mut lines));
        } else {
            self.iter().enumerate().for_each(|(row, values)| grid.pack_row(&mut lines, row, values));
        }
        Ok(lines)
    }

    /// A copy times `factor`, in `buffer`, which needs room for the padding between rows too.
    #[inline(always)]
    pub fn scaled(&self, factor: f32, buffer: &'a mut [f32]) -> Self {
        let values = &self.values[..self.count * self.stride];
        buffer.iter_mut().zip(values).for_each(|(to, value)| *to = value * factor);
        Self { values: &buffer[..values.len()], ..*self }
    }
}

/// Points in [`Order::RowsInLanes`]: strips of sixteen, one line per column.
#[derive(Clone, Copy)]
pub(crate) struct Strips<'a> {
    lines: &'a [Line],
    pub columns: usize,
    /// Points, not strips.
    pub count: usize,
}

impl<'a> Strips<'a> {
    #[inline]
    pub fn new(lines: &'a [Line], count: usize, columns: usize) -> Self {
        Self { lines, columns, count }
    }

    #[inline(always)]
    pub fn strips(&self) -> usize {
        lines_for(self.count)
    }

    #[inline(always)]
    pub fn strip(&self, index: usize) -> &'a [Line] {
        &self.lines[index * self.columns..][..self.columns]
    }

    /// The points in `points`, which starts at a whole strip.
    #[inline(always)]
    pub fn slice(&self, points: Range<usize>) -> Self {
        debug_assert!(points.start.is_multiple_of(LANES));
        Self { lines: &self.lines[points.start / LANES * self.columns..], count: points.len(), ..*self }
    }

    /// Up to `count` points from `first`, which starts a strip.
    #[inline(always)]
    pub fn at_most(&self, first: usize, count: usize) -> Self {
        self.slice(first..self.count.min(first + count))
    }

    /// Asks for the start of the tile at point `first`, which its first rows would otherwise wait for.
    #[inline(always)]
    pub fn prefetch_tile(&self, first: usize) {
        for line in 0..(TILE_STRIPS * self.columns).min(64) {
            pack::prefetch(self.lines, (first / LANES * self.columns + line) * size_of::<Line>());
        }
    }
}

/// Points that own their strips.
pub(crate) struct Packed {
    lines: Vec<Line>,
    grid: Grid,
}

impl Packed {
    pub fn new(rows: Rows) -> Result<Self> {
        let grid = Grid::new(Order::RowsInLanes, rows.count, rows.columns);
        Ok(Self { lines: rows.pack(grid.order)?, grid })
    }

    #[inline]
    pub fn strips(&self) -> Strips<'_> {
        Strips::new(&self.lines, self.grid.rows, self.grid.columns)
    }

    /// Writes the points back as dense rows.
    pub fn unpack(&self, target: &mut [f32]) {
        self.grid.unpack(&self.lines, target, self.grid.columns);
    }
}

/// Points kept both ways, so that a batch of any size finds the side that it needs.
pub(crate) struct TwoSided {
    values: Vec<f32>,
    packed: Packed,
}

impl TwoSided {
    pub fn new(values: Vec<f32>, columns: usize) -> Result<Self> {
        Ok(Self { packed: Packed::new(Rows::dense(&values, columns))?, values })
    }

    pub fn lines(&self) -> &[Line] {
        &self.packed.lines
    }

    pub fn values(&self) -> &[f32] {
        &self.values
    }

    #[inline]
    pub fn rows(&self) -> Rows<'_> {
        let Grid { rows, columns, .. } = self.packed.grid;
        Rows { values: &self.values, stride: columns, columns, count: rows }
    }

    #[inline]
    pub fn strips(&self) -> Strips<'_> {
        self.packed.strips()
    }
}

/// Which operand of a tile a batch is, and where the results go: `row_step` lines on for the next broadcast
/// row, and `strip_step` for the next strip. One of the two is 1.
#[derive(Clone, Copy)]
pub(crate) struct Pairing<'a> {
    pub rows: Rows<'a>,
    pub strips: Strips<'a>,
    pub row_step: usize,
    pub strip_step: usize,
}

impl<'a> Pairing<'a> {
    #[inline(always)]
    pub fn operands<const R: usize, const V: usize>(&self, at: Corner) -> Operands<'a, R, V> {
        Operands::new(self.rows, |r| at.row + r, self.strips, at.strip)
    }

    /// Puts a tile's results in their places.
    #[inline(always)]
    pub fn store<S: Simd, const R: usize, const V: usize>(
        &self,
        tile: Registers<S, R, V>,
        at: Corner,
        target: &mut [Line],
    ) {
        let target = &mut target[at.row * self.row_step + at.strip * self.strip_step..];
        if self.row_step == 1 {
            unroll!(V, [0 1 2 3], |v| {
                let lines = &mut target[v * self.strip_step..][..R];
                unroll!(R, [0 1 2 3 4 5], |r| lines[r].store(tile[r][v]));
            });
        } else {
            unroll!(R, [0 1 2 3 4 5], |r| {
                let lines = &mut target[r * self.row_step..][..V];
                unroll!(V, [0 1 2 3], |v| lines[v].store(tile[r][v]));
            });
        }
    }

    /// Results as a grid of `rows` × points in [`Order::ColumnsInLanes`].
    #[inline]
    pub fn row_major(rows: Rows<'a>, strips: Strips<'a>) -> Self {
        Self { rows, strips, row_step: strips.strips(), strip_step: 1 }
    }

    /// Results as a grid of batch rows × stored points, in the batch's own order.
    #[inline]
    pub fn of(grid: Grid, batch: &'a [Line], stored: &'a TwoSided) -> Self {
        match grid.order {
            Order::ColumnsInLanes => Self::row_major(Rows::of_grid(grid, batch), stored.strips()),
            Order::RowsInLanes => {
                let rows = stored.rows();
                Self {
                    rows,
                    strips: Strips::new(batch, grid.rows, grid.columns),
                    row_step: 1,
                    strip_step: rows.count,
                }
            }
        }
    }
}
