//! Dense linear algebra for fitting: large products in f32, on our tiles.
//!
//! Work is cut into fixed blocks and summed in order, so the bits do not depend on the thread count.

use super::square::Square;
use crate::context::{Context, Work};
use crate::error::Result;
use crate::kernels::operands::{Packed, Pairing, Rows};
use crate::kernels::pair_nanoseconds;
use crate::kernels::product::add_products;
use crate::memory;
use crate::simd::grid::{Grid, Order};
use crate::simd::{LANES, Level, Line, floats};

/// Rows that one task multiplies.
const TASK_ROWS: usize = 96;
/// Rows and columns are taken this many at a time where half of a product can be left out.
const PANEL: usize = 192;

/// A row-major matrix.
pub(super) struct Dense {
    pub values: Vec<f32>,
    pub columns: usize,
}

impl Dense {
    pub fn zeros(rows: usize, columns: usize) -> Result<Self> {
        Ok(Self { values: memory::zeroed(rows.saturating_mul(columns))?, columns })
    }

    pub fn of_grid(grid: Grid, lines: &[Line]) -> Result<Self> {
        let mut dense = Self::zeros(grid.rows, grid.columns)?;
        grid.unpack(lines, &mut dense.values, grid.columns);
        Ok(dense)
    }

    pub fn rows(&self) -> Rows<'_> {
        Rows::dense(&self.values, self.columns)
    }

    pub fn rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, f32> {
        self.values.chunks_exact_mut(self.columns)
    }

    pub fn column_means(&self) -> Result<Vec<f32>> {
        let mut sums = memory::zeroed::<f64>(self.columns)?;
        self.rows()
            .iter()
            .for_each(|row| sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum += f64::from(value)));
        memory::collect(sums.iter().map(|sum| (sum / self.rows().count as f64) as f32))
    }

    pub fn transpose(rows: Rows) -> Result<Self> {
        let mut transposed = Self::zeros(rows.columns, rows.count)?;
        // Sixteen rows at a time fill whole cache lines of the result.
        for first in (0..rows.count).step_by(LANES) {
            let group = rows.slice(first..rows.count.min(first + LANES));
            for (column, target) in transposed.rows_mut().enumerate() {
                target[first..].iter_mut().zip(group.iter()).for_each(|(to, row)| *to = row[column]);
            }
        }
        Ok(transposed)
    }

    /// A Bᵀ, on this thread.
    pub fn product(level: Level, a: Rows, b: &Packed) -> Result<Self> {
        let grid = Grid::new(Order::ColumnsInLanes, a.count, b.strips().count);
        let mut lines = memory::zeroed(grid.lines())?;
        add_products(level, Pairing::row_major(a, b.strips()), &mut lines);
        Self::of_grid(grid, &lines)
    }

    /// A Bᵀ, on all threads.
    pub fn parallel_product(context: &mut Context, a: Rows, b: Rows) -> Result<Self> {
        let (level, packed, mut result) = (context.level(), Packed::new(b)?, Self::zeros(a.count, b.count)?);
        let work = Work {
            items: a.count,
            chunk: TASK_ROWS,
            item_nanoseconds: b.count as f64 * pair_nanoseconds(a.columns),
        };
        context.run(work, &mut result.values[..], |rows, result, _| {
            result.copy_from_slice(&Self::product(level, a.slice(rows), &packed)?.values);
            Ok(())
        })?;
        Ok(result)
    }
}

/// The lower triangle of Aᵀ A.
pub(super) fn gram(context: &mut Context, a: Rows) -> Result<Square> {
    const SLAB_ROWS: usize = 1024;
    let (level, size) = (context.level(), a.columns);
    let (mut total, grid) = (Square::zeros(size)?, Grid::new(Order::ColumnsInLanes, size, size));
    // Each task returns a whole matrix, so only a few run between sums.
    let wave = SLAB_ROWS * ((1 << 23) / (size * size)).clamp(2, 64);
    for first in (0..a.count).step_by(wave) {
        let a = a.slice(first..a.count.min(first + wave));
        let parts = context.map(
            Work { items: a.count, chunk: SLAB_ROWS, item_nanoseconds: size as f64 * pair_nanoseconds(size) },
            |rows, _| {
                let (columns, mut lines) =
                    (Dense::transpose(a.slice(rows))?, memory::zeroed::<Line>(grid.lines())?);
                let packed = Packed::new(columns.rows())?;
                for top in (0..size).step_by(PANEL) {
                    let bottom = size.min(top + PANEL);
                    let pairing = Pairing::row_major(
                        columns.rows().slice(top..bottom),
                        packed.strips().slice(0..bottom),
                    );
                    add_products(
                        level,
                        Pairing { row_step: grid.strip_lines(), ..pairing },
                        &mut lines[top * grid.strip_lines()..],
                    );
                }
                Ok(lines)
            },
        )?;
        for (part, row) in parts.iter().flat_map(|part| (0..size).map(move |row| (part, row))) {
            let values = &floats(part)[grid.index(row, 0)..][..=row];
            total.row_mut(row).iter_mut().zip(values).for_each(|(total, &value)| *total += f64::from(value));
        }
    }
    Ok(total)
}

/// A lower triangle W in f32, packed so that products skip its zeros.
pub(super) struct Triangle {
    /// Runs of [`PANEL`] rows, each cut off at the diagonal.
    panels: Vec<Packed>,
    transposed: Packed,
    size: usize,
}

impl Triangle {
    pub fn new(lower: &Square) -> Result<Self> {
        let size = lower.size;
        let narrow = |value: f64| if value.abs() < 1e-12 { 0.0 } else { value as f32 };
        let cells = |rows: std::ops::Range<usize>, columns: usize| {
            memory::collect(
                (0..rows.len() * columns)
                    .map(|cell| narrow(lower[(rows.start + cell / columns, cell % columns)])),
            )
        };
        let panel = |top: usize| {
            let bottom = size.min(top + PANEL);
            Packed::new(Rows::dense(&cells(top..bottom, bottom)?, bottom))
        };
        let transposed =
            memory::collect((0..size * size).map(|cell| narrow(lower[(cell % size, cell / size)])))?;
        let panels = (0..size).step_by(PANEL).map(panel).collect::<Result<_>>()?;
        Ok(Self { panels, transposed: Packed::new(Rows::dense(&transposed, size))?, size })
    }

    /// Each row x becomes W x.
    pub fn apply(&self, level: Level, rows: Rows) -> Result<Dense> {
        let grid = Grid::new(Order::ColumnsInLanes, rows.count, self.size);
        let mut lines = memory::zeroed::<Line>(grid.lines())?;
        for (index, panel) in self.panels.iter().enumerate() {
            let pairing =
                Pairing { row_step: grid.strip_lines(), ..Pairing::row_major(rows, panel.strips()) };
            add_products(level, pairing, &mut lines[index * PANEL / LANES..]);
        }
        Dense::of_grid(grid, &lines)
    }

    /// Each row x becomes Wᵀ x.
    pub fn apply_transposed(&self, level: Level, rows: Rows) -> Result<Dense> {
        Dense::product(level, rows, &self.transposed)
    }

    /// Each row x becomes Wᵀ W x, which solves the system that W whitens.
    pub fn solve(&self, level: Level, rows: Rows) -> Result<Dense> {
        self.apply_transposed(level, self.apply(level, rows)?.rows())
    }

    pub fn work(&self, rows: usize) -> Work {
        Work {
            items: rows,
            chunk: TASK_ROWS,
            item_nanoseconds: self.size as f64 * pair_nanoseconds(self.size / 2),
        }
    }
}

/// x·y. Short runs are summed in f32, and those in f64.
#[inline]
pub(super) fn dot(x: &[f32], y: &[f32]) -> f64 {
    let mut total = 0.0;
    for (x, y) in x.chunks(256).zip(y[..x.len()].chunks(256)) {
        let ((x_runs, x_rest), (y_runs, y_rest)) = (x.as_chunks::<8>(), y.as_chunks::<8>());
        let mut sums = [0.0f32; 8];
        for (x, y) in x_runs.iter().zip(y_runs) {
            (0..8).for_each(|lane| sums[lane] += x[lane] * y[lane]);
        }
        let rest: f32 = x_rest.iter().zip(y_rest).map(|(x, y)| x * y).sum();
        total += f64::from(sums.iter().sum::<f32>() + rest);
    }
    total
}

pub(super) fn add_scaled(sum: &mut [f32], factor: f32, values: &[f32]) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}
