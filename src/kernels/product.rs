//! Dot products of every pair: A Bᵀ.

use super::operands::{Pairing, TwoSided};
use super::tile::{self, Corner, Product, Tile, each_register};
use crate::simd::grid::{Grid, Order};
use crate::simd::*;

#[derive(Clone, Copy)]
struct Products<'a> {
    pairing: Pairing<'a>,
    adds: bool,
}

impl Tile for Products<'_> {
    type Cell = Line;

    #[inline(always)]
    fn run<S: Simd, const R: usize, const V: usize>(&self, simd: S, at: Corner, target: &mut [Line]) {
        let mut tile = self.pairing.operands::<R, V>(at).sum::<S, Product>(simd);
        if self.adds {
            let Pairing { row_step, strip_step, .. } = self.pairing;
            let before = &target[at.row * row_step + at.strip * strip_step..];
            each_register!(R, V, |r, v| tile[r][v] += before[r * row_step + v * strip_step].load(simd));
        }
        self.pairing.store(tile, at, target);
    }
}

/// Writes the dot product of every pair, or `adds` it to `target`. The strips may be narrower than the rows.
pub(crate) fn products(level: Level, pairing: Pairing, adds: bool, target: &mut [Line]) {
    let tile = Products { pairing, adds };
    dispatch!(level, simd => tile::sweep::<_, _, 6>(simd, pairing.rows.count, pairing.strips.strips(), &tile, target));
}

pub(crate) fn add_products(level: Level, pairing: Pairing, target: &mut [Line]) {
    products(level, pairing, true, target);
}

/// Writes the products of a batch with stored rows, as a grid in the batch's order.
pub(crate) fn batch_products(
    level: Level,
    grid: Grid,
    batch: &[Line],
    stored: &TwoSided,
    target: &mut [Line],
) {
    let (rows, whole) = (stored.rows(), grid.columns / LANES);
    if grid.order == Order::RowsInLanes || rows.count > LANES / 2 {
        return products(level, Pairing::of(grid, batch, stored), false, target);
    }
    // So few stored rows would leave most lanes empty, so the lanes run along the rows instead.
    dispatch!(level, simd => {
        for (row, target) in target[..grid.rows].iter_mut().enumerate() {
            let lines = grid.strip(batch, row);
            *target = Line::splat(0.0);
            for (sum, stored) in target.0.iter_mut().zip(rows.iter()) {
                let (runs, rest) = stored.as_chunks::<LANES>();
                let mut lanes = splat(simd, 0.0);
                for (line, run) in lines.iter().zip(runs) {
                    lanes += line.load(simd) * Vector::load_array_ref(simd, run);
                }
                *sum = floats(&lines[whole..]).iter().zip(rest).fold(lanes.reduce_sum(), |sum, (x, y)| sum + x * y);
            }
        }
    });
}
