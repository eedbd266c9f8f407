//! Writes a value for every pair straight into the caller's dense rows.

use super::operands::{Rows, Strips};
use super::tile::{self, Corner, Operands, Registers, Tile, each_register};
use crate::simd::pack::prefetch;
use crate::simd::*;

/// How far ahead of its stores a row is fetched. A large result is bound by that wait.
const AHEAD_BYTES: usize = 768;

/// What is written for each pair of a tile.
pub(super) trait Finish: Copy {
    fn values<S: Simd, const R: usize, const V: usize>(
        &self,
        simd: S,
        operands: &Operands<R, V>,
        first_strip: usize,
    ) -> Registers<S, R, V>;
}

pub(super) fn all_pairs<F: Finish>(level: Level, finish: F, rows: Rows, points: Strips, target: &mut [f32]) {
    // Narrow rows are bound by writing, which wants few streams. Wide ones are bound by reading the points.
    let rows_per_pass = if rows.columns <= 32 && points.count > 256 { 4 } else { rows.count.max(1) };
    for first in (0..rows.count).step_by(rows_per_pass) {
        let rows = rows.slice(first..rows.count.min(first + rows_per_pass));
        let (tile, target) = (DenseTile { finish, rows, points }, &mut target[first * points.count..]);
        dispatch!(level, simd => tile::sweep::<_, _, 4>(simd, rows.count, points.strips(), &tile, target));
    }
}

#[derive(Clone, Copy)]
struct DenseTile<'a, F> {
    finish: F,
    rows: Rows<'a>,
    points: Strips<'a>,
}

impl<F: Finish> Tile for DenseTile<'_, F> {
    type Cell = f32;

    #[inline(always)]
    fn run<S: Simd, const R: usize, const V: usize>(&self, simd: S, at: Corner, target: &mut [f32]) {
        let (count, operands) =
            (self.points.count, Operands::<R, V>::new(self.rows, |r| at.row + r, self.points, at.strip));
        let target = &mut target[at.row * count + at.strip * LANES..];
        each_register!(R, V, |r, v| prefetch(
            target,
            (r * count + v * LANES) * size_of::<f32>() + AHEAD_BYTES
        ));
        let tile = self.finish.values(simd, &operands, at.strip);
        let width = count - at.strip * LANES;
        if width >= V * LANES {
            each_register!(R, V, |r, v| tile[r][v]
                .store_slice(&mut target[r * count..][..V * LANES][v * LANES..][..LANES]));
        } else {
            let mut lines = [[Line::splat(0.0); V]; R];
            each_register!(R, V, |r, v| lines[r][v].store(tile[r][v]));
            for (row, lines) in lines.iter().enumerate() {
                target[row * count..][..width].copy_from_slice(&floats(lines)[..width]);
            }
        }
    }
}
