//! The register tile under every all-pairs kernel: R broadcast rows against V strips of sixteen points.

use std::ops::Range;

use super::operands::{Rows, Strips};
use crate::simd::*;

/// Strips that a full tile spans.
pub(crate) const TILE_STRIPS: usize = 4;

/// Columns summed before the partial sum is set aside. In one long f32 sum, small terms would vanish.
pub(super) const COLUMN_RUN: usize = 128;

pub(crate) type Registers<S, const R: usize, const V: usize> = [[Vector<S>; V]; R];

/// What one column adds to a pair's sum.
pub(crate) trait Term {
    fn add<S: Simd>(sum: Vector<S>, x: Vector<S>, y: Vector<S>) -> Vector<S>;
}

pub(crate) struct Product;
pub(crate) struct SquaredDifference;
pub(crate) struct SquaredSum;

impl Term for Product {
    #[inline(always)]
    fn add<S: Simd>(sum: Vector<S>, x: Vector<S>, y: Vector<S>) -> Vector<S> {
        x.mul_add(y, sum)
    }
}

impl Term for SquaredDifference {
    #[inline(always)]
    fn add<S: Simd>(sum: Vector<S>, x: Vector<S>, y: Vector<S>) -> Vector<S> {
        (x - y).mul_add(x - y, sum)
    }
}

impl Term for SquaredSum {
    #[inline(always)]
    fn add<S: Simd>(sum: Vector<S>, x: Vector<S>, y: Vector<S>) -> Vector<S> {
        (x + y).mul_add(x + y, sum)
    }
}

/// The operands of one tile, all of one length.
#[derive(Clone, Copy)]
pub(crate) struct Operands<'a, const R: usize, const V: usize> {
    pub rows: [&'a [f32]; R],
    pub strips: [&'a [Line]; V],
}

impl<'a, const R: usize, const V: usize> Operands<'a, R, V> {
    #[inline(always)]
    pub fn new(
        rows: Rows<'a>,
        row_at: impl Fn(usize) -> usize,
        strips: Strips<'a>,
        first_strip: usize,
    ) -> Self {
        // One width for both sides lets the compiler drop the bounds checks in the column loop.
        let columns = strips.columns;
        let mut operands = Self { rows: [&[]; R], strips: [&[]; V] };
        for r in 0..R {
            operands.rows[r] = &rows.row(row_at(r))[..columns];
        }
        for v in 0..V {
            operands.strips[v] = strips.strip(first_strip + v);
        }
        operands
    }

    /// Σ over the columns of `T`, for every pair.
    #[inline(always)]
    pub fn sum<S: Simd, T: Term>(&self, simd: S) -> Registers<S, R, V> {
        let columns = self.strips[0].len();
        if columns <= COLUMN_RUN {
            return self.sum_run::<S, T>(simd, 0, columns);
        }
        let mut total = [[Line::splat(0.0); V]; R];
        for first in (0..columns).step_by(COLUMN_RUN) {
            let run = self.sum_run::<S, T>(simd, first, columns.min(first + COLUMN_RUN));
            // Keeps the totals in memory, so that the run has every register.
            let total = std::hint::black_box(&mut total);
            each_register!(R, V, |r, v| total[r][v].store(run[r][v] + total[r][v].load(simd)));
        }
        load(simd, &total)
    }

    #[inline(always)]
    fn sum_run<S: Simd, T: Term>(&self, simd: S, first: usize, end: usize) -> Registers<S, R, V> {
        let mut sums = [[splat(simd, 0.0); V]; R];
        for column in first..end {
            let mut points = [splat(simd, 0.0); V];
            for v in 0..V {
                points[v] = self.strips[v][column].load(simd);
            }
            each_register!(R, V, |r, v| sums[r][v] =
                T::add(sums[r][v], splat(simd, self.rows[r][column]), points[v]));
        }
        sums
    }
}

/// Repeats a statement for every register of a tile. Loops this large are not always unrolled, and a tile
/// that is indexed at run time lives in memory.
macro_rules! each_register {
    ($rows:expr, $strips:expr, |$r:ident, $v:ident| $body:expr) => {
        $crate::kernels::tile::unroll!($rows, [0 1 2 3 4 5], |$r| {
            $crate::kernels::tile::unroll!($strips, [0 1 2 3], |$v| $body);
        })
    };
}

macro_rules! unroll {
    ($count:expr, [$($index:literal)+], |$name:ident| $body:expr) => {{
        $(if const { $index < $count } {
            let $name = const { $index % $count };
            $body;
        })+
    }};
}

pub(crate) use {each_register, unroll};

#[inline(always)]
pub(crate) fn load<S: Simd, const R: usize, const V: usize>(
    simd: S,
    lines: &[[Line; V]; R],
) -> Registers<S, R, V> {
    let mut registers = [[splat(simd, 0.0); V]; R];
    each_register!(R, V, |r, v| registers[r][v] = lines[r][v].load(simd));
    registers
}

/// A kernel's work on one tile.
pub(crate) trait Tile {
    fn run<S: Simd, const R: usize, const V: usize>(&mut self, simd: S, first_row: usize, first_strip: usize);
}

/// Covers `rows` × `strips` with tiles of at most `R` rows. A few strips stay in cache while all rows pass.
#[inline(always)]
pub(crate) fn sweep<S: Simd, T: Tile, const R: usize>(simd: S, rows: usize, strips: usize, tile: &mut T) {
    if (rows, strips) == (1, 1) {
        // One narrow row is little more work than a call.
        return tile.run::<S, 1, 1>(simd, 0, 0);
    }
    let (mut strip, whole) = (0, strips - strips % TILE_STRIPS);
    // Where tiles of one height cover the rows, one call can take all the strips.
    let span = if rows == 1 || rows.is_multiple_of(R) { whole } else { TILE_STRIPS };
    while strip < whole {
        let (mut row, panel) = (0, strip..strip + span);
        if const { S::f32s::LEN == LANES } {
            row = sweep_rows::<S, T, R, TILE_STRIPS>(simd, row..rows, &panel, tile);
            row = sweep_rows::<S, T, 2, TILE_STRIPS>(simd, row..rows, &panel, tile);
        } else {
            // A strip is several registers here, so one at a time fills them.
            row = sweep_rows::<S, T, R, 1>(simd, row..rows, &panel, tile);
        }
        sweep_rows::<S, T, 1, TILE_STRIPS>(simd, row..rows, &panel, tile);
        strip += span;
    }
    if const { S::f32s::LEN == LANES } && strip + 2 <= strips {
        let row = sweep_rows::<S, T, R, 2>(simd, 0..rows, &(strip..strip + 2), tile);
        sweep_rows::<S, T, 1, 2>(simd, row..rows, &(strip..strip + 2), tile);
        strip += 2;
    }
    if strip < strips {
        let row = sweep_rows::<S, T, R, 1>(simd, 0..rows, &(strip..strips), tile);
        sweep_rows::<S, T, 1, 1>(simd, row..rows, &(strip..strips), tile);
    }
}

/// Runs as many whole tiles as fit, and returns the first row left over.
#[inline(always)]
fn sweep_rows<S: Simd, T: Tile, const R: usize, const V: usize>(simd: S, rows: Range<usize>, strips: &Range<usize>, tile: &mut T) -> usize {
    let end = rows.end - (rows.end - rows.start) % R;
    if rows.start < end {
        run_tiles::<S, T, R, V>(simd, rows.start..end, strips.clone(), tile);
    }
    end
}

/// One function per tile shape keeps each one's registers to itself, and compiles much faster.
#[inline(never)]
fn run_tiles<S: Simd, T: Tile, const R: usize, const V: usize>(simd: S, rows: Range<usize>, strips: Range<usize>, tile: &mut T) {
    simd.vectorize(
        #[inline(always)]
        move || {
            let (mut row, mut strip) = (rows.start, strips.start);
            while strip < strips.end {
                tile.run::<S, R, V>(simd, row, strip);
                row += R;
                if row == rows.end {
                    (row, strip) = (rows.start, strip + V);
                }
            }
        },
    );
}
