//! The two ways to lay a few rows out in vectors, behind one set of operations.
//!
//! Row-wise maths is written once, as a loop over the lines of a *strip*. A strip is sixteen rows with one
//! line per column, or one row with sixteen columns per line. The first wastes no lane on narrow rows and
//! needs no horizontal sums; the second wastes none on a single row.

use std::ops::Range;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    RowsInLanes,
    /// Row-major, with each row padded to whole lines.
    ColumnsInLanes,
}

impl Order {
    /// The order that processes fewer lanes for this shape.
    #[inline]
    pub fn best_for(rows: usize, columns: usize) -> Self {
        const HORIZONTAL_COST: usize = 24;
        let across = rows.next_multiple_of(LANES) * columns;
        let along = rows * (columns.next_multiple_of(LANES) + HORIZONTAL_COST);
        if across < along { Self::RowsInLanes } else { Self::ColumnsInLanes }
    }

    /// The order for rows that are then multiplied by many points, where an empty lane costs a whole row.
    pub fn for_products(rows: usize) -> Self {
        if 8 * rows > 7 * rows.next_multiple_of(LANES) { Self::RowsInLanes } else { Self::ColumnsInLanes }
    }
}

/// The shape and order of a buffer of lines.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub order: Order,
    pub rows: usize,
    pub columns: usize,
}

impl Grid {
    #[inline(always)]
    pub fn new(order: Order, rows: usize, columns: usize) -> Self {
        Self { order, rows, columns }
    }

    #[inline(always)]
    pub fn with_columns(self, columns: usize) -> Self {
        Self { columns, ..self }
    }

    #[inline(always)]
    pub fn strips(self) -> usize {
        match self.order {
            Order::RowsInLanes => lines_for(self.rows),
            Order::ColumnsInLanes => self.rows,
        }
    }

    #[inline(always)]
    pub fn strip_lines(self) -> usize {
        match self.order {
            Order::RowsInLanes => self.columns,
            Order::ColumnsInLanes => lines_for(self.columns),
        }
    }

    #[inline(always)]
    pub fn lines(self) -> usize {
        self.strips() * self.strip_lines()
    }

    /// The lines of strip `strip`.
    #[inline(always)]
    pub fn strip(self, lines: &[Line], strip: usize) -> &[Line] {
        &lines[strip * self.strip_lines()..][..self.strip_lines()]
    }

    #[inline(always)]
    pub fn strip_mut(self, lines: &mut [Line], strip: usize) -> &mut [Line] {
        &mut lines[strip * self.strip_lines()..][..self.strip_lines()]
    }

    /// Lines enough for either order. It grows with the rows, so one reservation serves all smaller batches.
    #[inline]
    pub fn capacity(self) -> usize {
        (lines_for(self.rows) * self.columns).max(self.rows * lines_for(self.columns))
    }

    #[inline(always)]
    pub fn rows_of(self, strip: usize) -> Range<usize> {
        match self.order {
            Order::RowsInLanes => strip * LANES..self.rows.min((strip + 1) * LANES),
            Order::ColumnsInLanes => strip..strip + 1,
        }
    }

    /// Where a cell is among the buffer's floats.
    #[inline(always)]
    pub fn index(self, row: usize, column: usize) -> usize {
        match self.order {
            Order::RowsInLanes => (row / LANES * self.columns + column) * LANES + row % LANES,
            Order::ColumnsInLanes => row * self.strip_lines() * LANES + column,
        }
    }

    /// Turns lane-wise sums over a strip into each row's sum, in all of that row's lanes.
    #[inline(always)]
    pub fn row_sum<S: Simd>(self, partial: Vector<S>) -> Vector<S> {
        match self.order {
            Order::RowsInLanes => partial,
            Order::ColumnsInLanes => splat(partial.simd, partial.reduce_sum()),
        }
    }

    /// As [`Self::row_sum`], for maxima.
    #[inline(always)]
    pub fn row_max<S: Simd>(self, partial: Vector<S>) -> Vector<S> {
        match self.order {
            Order::RowsInLanes => partial,
            Order::ColumnsInLanes => splat(partial.simd, partial.reduce_max()),
        }
    }

    /// One value per column, arranged to match line `line` of any strip.
    #[inline(always)]
    pub fn per_column<S: Simd>(self, simd: S, values: &[Line], line: usize) -> Vector<S> {
        match self.order {
            Order::RowsInLanes => splat(simd, floats(values)[line]),
            Order::ColumnsInLanes => values[line].load(simd),
        }
    }

    /// One value per row, arranged to match any line of strip `strip`.
    #[inline(always)]
    pub fn per_row<S: Simd>(self, simd: S, values: &[Line], strip: usize) -> Vector<S> {
        match self.order {
            Order::RowsInLanes => values[strip].load(simd),
            Order::ColumnsInLanes => splat(simd, floats(values)[strip]),
        }
    }

    /// The column of each lane in line `line` of any strip.
    #[inline(always)]
    pub fn column_numbers<S: Simd>(self, simd: S, line: usize) -> Vector<S> {
        match self.order {
            Order::RowsInLanes => splat(simd, line as f32),
            Order::ColumnsInLanes => Line::LANE_NUMBERS.load(simd) + (line * LANES) as f32,
        }
    }

    /// Sets the lanes past the last column, if this order has any.
    #[inline(always)]
    pub fn pad<S: Simd>(self, simd: S, strip: &mut [Line], value: f32) {
        if let (Order::ColumnsInLanes, [.., last]) = (self.order, strip) {
            let real = self.column_numbers(simd, self.strip_lines() - 1).simd_lt(self.columns as f32);
            last.store(real.select(last.load(simd), splat(simd, value)));
        }
    }

    /// Sets one column of a strip, from a value per row.
    #[inline(always)]
    pub fn set_column<S: Simd>(self, lines: &mut [Line], strip: usize, column: usize, values: Vector<S>) {
        match self.order {
            Order::RowsInLanes => lines[strip * self.columns + column].store(values),
            Order::ColumnsInLanes => floats_mut(lines)[self.index(strip, column)] = values[0],
        }
    }

    /// Gives every row the same value per column.
    pub fn fill_columns(self, lines: &mut [Line], values: &[Line]) {
        for strip in lines.chunks_exact_mut(self.strip_lines()) {
            match self.order {
                Order::RowsInLanes => {
                    strip.iter_mut().zip(floats(values)).for_each(|(line, &value)| *line = Line::splat(value))
                }
                Order::ColumnsInLanes => strip.copy_from_slice(values),
            }
        }
    }

    /// Copies the cells into a wider grid of the same rows and order, from its column `first_column` on.
    pub fn copy_into(self, lines: &[Line], wider: Self, target: &mut [Line], first_column: usize) {
        let per_column = self.index(0, 1);
        for (strip, target) in lines
            .chunks_exact(self.strip_lines())
            .zip(target[..wider.lines()].chunks_exact_mut(wider.strip_lines()))
        {
            floats_mut(target)[first_column * per_column..][..self.columns * per_column]
                .copy_from_slice(&floats(strip)[..self.columns * per_column]);
        }
    }

    pub fn fill_row(self, lines: &mut [Line], row: usize, value: f32) {
        for column in 0..self.columns {
            floats_mut(lines)[self.index(row, column)] = value;
        }
    }

    /// Writes the first column that holds each row's largest value.
    pub fn first_largest(self, lines: &[Line], columns: &mut [i32]) {
        for strip in 0..self.strips() {
            let (lines, columns) = (self.strip(lines, strip), &mut columns[self.rows_of(strip)]);
            if self.order == Order::ColumnsInLanes {
                let values = &floats(lines)[..self.columns];
                let larger = |top: usize, (column, &value): (usize, &f32)| {
                    if value > values[top] { column } else { top }
                };
                columns[0] = values.iter().enumerate().fold(0, larger) as i32;
                continue;
            }
            let (mut top, mut first) = (lines[0].0, [0; LANES]);
            for (column, line) in (0..).zip(lines) {
                first =
                    std::array::from_fn(|lane| if line.0[lane] > top[lane] { column } else { first[lane] });
                top = std::array::from_fn(
                    |lane| if line.0[lane] > top[lane] { line.0[lane] } else { top[lane] },
                );
            }
            columns.copy_from_slice(&first[..columns.len()]);
        }
    }

    /// Copies one row into its cells.
    #[inline]
    pub fn pack_row(self, lines: &mut [Line], row: usize, values: &[f32]) {
        match self.order {
            Order::RowsInLanes => {
                let strip = &mut lines[row / LANES * self.columns..][..self.columns];
                strip.iter_mut().zip(values).for_each(|(line, value)| line.0[row % LANES] = *value);
            }
            Order::ColumnsInLanes => {
                floats_mut(lines)[self.index(row, 0)..][..values.len()].copy_from_slice(values)
            }
        }
    }
}

/// Compiles `$body` once for each shape of strip, so that its loops have no test of the order, and the
/// shortest are no loops at all.
macro_rules! specialize {
    ($grid:ident => $body:expr) => {{
        use $crate::simd::grid::{Grid, Order};
        match ($grid.order, $grid.columns) {
            (Order::RowsInLanes, 2) => {
                let $grid = Grid::new(Order::RowsInLanes, $grid.rows, 2);
                $body
            }
            (Order::RowsInLanes, columns) => {
                let $grid = Grid::new(Order::RowsInLanes, $grid.rows, columns);
                $body
            }
            (Order::ColumnsInLanes, columns @ 1..=16) => {
                let $grid = Grid::new(Order::ColumnsInLanes, $grid.rows, (columns - 1) % 16 + 1);
                $body
            }
            (Order::ColumnsInLanes, columns) => {
                let $grid = Grid::new(Order::ColumnsInLanes, $grid.rows, columns);
                $body
            }
        }
    }};
}

pub(crate) use specialize;

/// Packs one value per row or column for [`Grid::per_row`] or [`Grid::per_column`].
pub(crate) fn padded(values: impl ExactSizeIterator<Item = f32>, padding: f32) -> Result<Vec<Line>> {
    let mut lines = crate::memory::filled(lines_for(values.len()), Line::splat(padding))?;
    floats_mut(&mut lines).iter_mut().zip(values).for_each(|(to, value)| *to = value);
    Ok(lines)
}
