//! Dot products of every pair: A Bᵀ.

use super::operands::Pairing;
use super::tile::{self, Product, Tile, each_register};
use crate::simd::*;

/// Adds the dot product of every pair to `target`. The strips may be narrower than the rows.
pub(crate) fn add_products(level: Level, pairing: Pairing, target: &mut [Line]) {
    struct Products<'a>(Pairing<'a>, &'a mut [Line]);

    impl Tile for Products<'_> {
        #[inline(always)]
        fn run<S: Simd, const R: usize, const V: usize>(
            &mut self,
            simd: S,
            first_row: usize,
            first_strip: usize,
        ) {
            let Pairing { row_step, strip_step, .. } = self.0;
            let tile =
                self.0.operands::<R, V>(first_row, first_strip).sum::<S, Product>(simd);
            let target = &mut self.1[first_row * row_step + first_strip * strip_step..];
            each_register!(R, V, |r, v| {
                let line = &mut target[r * row_step + v * strip_step];
                line.store(line.load(simd) + tile[r][v]);
            });
        }
    }

    let mut tile = Products(pairing, target);
    dispatch!(level, simd => tile::sweep::<_, _, 6>(simd, pairing.rows.count, pairing.strips.strips(), &mut tile));
}
