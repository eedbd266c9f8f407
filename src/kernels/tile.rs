//! The register tile under every all-pairs kernel: R broadcast rows against V strips of sixteen points.

use super::operands::{Rows, Strips};
use crate::simd::math::each;
use crate::simd::*;

/// Strips that a full tile spans.
pub(crate) const TILE_STRIPS: usize = 4;

/// Columns summed before the partial sum is set aside. In one long f32 sum, small terms would vanish.
pub(super) const COLUMN_RUN: usize = 128;

pub(crate) type Registers<S, const R: usize, const V: usize> = [[Vector<S>; V]; R];

/// What one column adds to a pair's sum.
pub(crate) trait Term {
    /// The two values whose product it is.
    fn factors<S: Simd>(x: Vector<S>, y: Vector<S>) -> [Vector<S>; 2];

    #[inline(always)]
    fn of<S: Simd>(x: Vector<S>, y: Vector<S>) -> Vector<S> {
        let [left, right] = Self::factors(x, y);
        left * right
    }

    #[inline(always)]
    fn add<S: Simd>(sum: Vector<S>, x: Vector<S>, y: Vector<S>) -> Vector<S> {
        let [left, right] = Self::factors(x, y);
        left.mul_add(right, sum)
    }
}

macro_rules! terms {
    ($($name:ident: |$x:ident, $y:ident| $factors:expr),+) => {$(
        pub(crate) struct $name;

        impl Term for $name {
            #[inline(always)]
            fn factors<S: Simd>($x: Vector<S>, $y: Vector<S>) -> [Vector<S>; 2] {
                $factors
            }
        }
    )+};
}

terms!(Product: |x, y| [x, y], SquaredDifference: |x, y| [x - y; 2], SquaredSum: |x, y| [x + y; 2]);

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
        let strips = each!(V, |v| strips.strip(first_strip + v));
        Self { rows: each!(R, |r| rows.start_of_row(row_at(r), columns)), strips }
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
        if const { R * V == 1 } {
            // One sum would wait on itself at every column.
            let (row, strip) = (&self.rows[0][first..end], &self.strips[0][first..end]);
            let ((row_runs, row_rest), (strip_runs, strip_rest)) =
                (row.as_chunks::<4>(), strip.as_chunks::<4>());
            let mut chains = [sums[0][0]; 4];
            for (values, lines) in row_runs.iter().zip(strip_runs) {
                chains = each!(4, |chain| T::add(
                    chains[chain],
                    splat(simd, values[chain]),
                    lines[chain].load(simd)
                ));
            }
            for (&value, line) in row_rest.iter().zip(strip_rest) {
                sums[0][0] = T::add(sums[0][0], splat(simd, value), line.load(simd));
            }
            sums[0][0] += (chains[0] + chains[1]) + (chains[2] + chains[3]);
            return sums;
        }
        let points = each!(V, |v| self.strips[v][first].load(simd));
        each_register!(R, V, |r, v| sums[r][v] = T::of(splat(simd, self.rows[r][first]), points[v]));
        for column in first + 1..end {
            let points = each!(V, |v| self.strips[v][column].load(simd));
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

/// A tile's first row and first strip.
#[derive(Clone, Copy, Default)]
pub(crate) struct Corner {
    pub row: usize,
    pub strip: usize,
}

/// A kernel's work on one tile. It is copied, so that the compiler knows that writing results cannot change it.
pub(crate) trait Tile: Copy {
    type Cell;
    /// Whether a row's strips are summed, which makes a wide tile cheaper than a tall one.
    const SUMS_STRIPS: bool = false;

    fn run<S: Simd, const R: usize, const V: usize>(&self, simd: S, at: Corner, target: &mut [Self::Cell]);
}

/// Covers `rows` × `strips` with tiles of at most `R` rows. A few strips stay in cache while all rows pass.
#[inline(always)]
pub(crate) fn sweep<S: Simd, T: Tile, const R: usize>(
    simd: S,
    rows: usize,
    strips: usize,
    tile: &T,
    target: &mut [T::Cell],
) {
    // Runs as many whole tiles of one shape as fit, from `$row` on.
    macro_rules! cover {
        ($height:expr, $width:expr, $row:ident, $strips:expr) => {
            let height = $height;
            let end = rows - (rows - $row) % height;
            if $row < end {
                run_tiles::<S, T, { $height }, { $width }>(simd, [$row, end], $strips, tile, target);
            }
            $row = end;
        };
    }
    let is_one_register = const { S::f32s::LEN == LANES };
    let (mut strip, whole) = (0, strips - strips % TILE_STRIPS);
    // Where tiles of one height cover the rows, one call can take all the strips.
    let span = if rows == 1 || rows.is_multiple_of(R) { whole } else { TILE_STRIPS };
    while strip < strips {
        let (mut row, left) = (0, strips - strip);
        let width = if left >= TILE_STRIPS {
            span
        } else if is_one_register {
            left
        } else {
            1
        };
        let panel = [strip, strip + width];
        if const { S::f32s::LEN < LANES } {
            // A strip is several registers here, so one or two at a time fill them.
            if const { T::SUMS_STRIPS && R <= 4 && S::f32s::LEN == LANES / 2 } && left >= TILE_STRIPS {
                cover!(2, 2, row, panel);
            } else {
                cover!(R, 1, row, panel);
            }
        } else if left >= TILE_STRIPS {
            cover!(R, TILE_STRIPS, row, panel);
            if const { R > 4 } {
                cover!(4, TILE_STRIPS, row, panel);
            }
            cover!(2, TILE_STRIPS, row, panel);
        } else if left == 3 {
            cover!(R, 3, row, panel);
        } else if left == 2 {
            cover!(R, 2, row, panel);
            cover!(2, 2, row, panel);
        } else {
            cover!(R, 1, row, panel);
        }
        if left >= TILE_STRIPS {
            cover!(1, TILE_STRIPS, row, panel);
        } else {
            cover!(1, 1, row, panel);
        }
        debug_assert_eq!(row, rows);
        strip += width;
    }
}

/// One function per tile shape keeps each one's registers to itself, and compiles much faster.
#[inline(never)]
fn run_tiles<S: Simd, T: Tile, const R: usize, const V: usize>(
    simd: S,
    rows: [usize; 2],
    strips: [usize; 2],
    tile: &T,
    target: &mut [T::Cell],
) {
    simd.vectorize(
        #[inline(always)]
        move || {
            let (tile, mut strip) = (*tile, strips[0]);
            while strip < strips[1] {
                let mut row = rows[0];
                while row < rows[1] {
                    tile.run::<S, R, V>(simd, Corner { row, strip }, target);
                    row += R;
                }
                strip += V;
            }
        },
    );
}
