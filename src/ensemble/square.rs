//! Square matrices in f64, and their Cholesky factorisation.
//!
//! It is not faer's, whose products take a buffer per thread that aborts the host if memory has run out.

use std::ops::{Index, IndexMut};

use crate::error::{Result, error};
use crate::memory;
use crate::simd::{Level, dispatch};

/// Rows that are eliminated together, so that the rows above them are read from cache.
const BLOCK: usize = 32;

/// Row-major.
pub(super) struct Square {
    pub values: Vec<f64>,
    pub size: usize,
}

impl Index<(usize, usize)> for Square {
    type Output = f64;

    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.values[row * self.size + column]
    }
}

impl IndexMut<(usize, usize)> for Square {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut f64 {
        &mut self.values[row * self.size + column]
    }
}

impl Square {
    pub fn zeros(size: usize) -> Result<Self> {
        Ok(Self { values: memory::zeroed(size * size)?, size })
    }

    pub fn row_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.values[row * self.size..][..self.size]
    }

    pub fn times(&self, vector: &[f64]) -> Vec<f64> {
        self.values
            .chunks_exact(self.size)
            .map(|row| row.iter().zip(vector).map(|(a, b)| a * b).sum())
            .collect()
    }

    pub fn transposed_times(&self, vector: &[f64]) -> Vec<f64> {
        (0..self.size)
            .map(|column| (0..self.size).map(|row| self[(row, column)] * vector[row]).sum())
            .collect()
    }

    /// The lower triangle W with Wᵀ W = (A + ridge I)⁻¹, from the lower triangle of this A. Should rounding
    /// leave A short of positive definite, the ridge grows until it is.
    pub fn whitener(&self, level: Level, ridge: f64) -> Result<Self> {
        let size = self.size;
        for attempt in 0..20 {
            let (mut upper, mut inverse) = (Self::zeros(size)?, Self::zeros(size)?);
            for row in 0..size {
                (row..size).for_each(|column| upper[(row, column)] = self[(column, row)]);
                upper[(row, row)] += ridge * 10f64.powi(attempt);
                inverse[(row, row)] = 1.0;
            }
            if dispatch!(level, _simd => factorise(&mut upper, &mut inverse)) {
                return Ok(inverse);
            }
        }
        Err(error!(Internal, "a {size} x {size} matrix has no Cholesky factor"))
    }
}

/// The row operations that turn A into its factor Lᵀ turn the identity into L⁻¹. False if there is no factor.
#[inline(always)]
fn factorise(upper: &mut Square, inverse: &mut Square) -> bool {
    for first in (0..upper.size).step_by(BLOCK) {
        let block = first..upper.size.min(first + BLOCK);
        for above in (0..first).step_by(4) {
            for row in block.clone() {
                eliminate::<4>(upper, inverse, row, above);
            }
        }
        for row in block {
            for above in first..row {
                eliminate::<1>(upper, inverse, row, above);
            }
            let scale = upper[(row, row)].sqrt().recip();
            if !scale.is_finite() {
                return false;
            }
            upper.row_mut(row).iter_mut().chain(inverse.row_mut(row)).for_each(|value| *value *= scale);
        }
    }
    true
}

/// Takes the `N` finished rows from `above` on out of `row`.
#[inline(always)]
fn eliminate<const N: usize>(upper: &mut Square, inverse: &mut Square, row: usize, above: usize) {
    let size = upper.size;
    let factors: [f64; N] = std::array::from_fn(|step| upper[(above + step, row)]);
    for (matrix, columns) in [(upper, row..size), (inverse, 0..above + N)] {
        let (finished, rest) = matrix.values.split_at_mut(row * size);
        let target = &mut rest[columns.clone()];
        let sources: [&[f64]; N] =
            std::array::from_fn(|step| &finished[(above + step) * size + columns.start..][..target.len()]);
        for column in 0..target.len() {
            let mut value = target[column];
            for step in 0..N {
                value -= factors[step] * sources[step][column];
            }
            target[column] = value;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_whitener_solves_the_system() {
        let level = crate::Context::new(1).unwrap().level();
        for size in [1, 5, 32, 33, 100] {
            let mut matrix = Square::zeros(size).unwrap();
            for (cell, value) in matrix.values.iter_mut().enumerate() {
                *value = (-0.1 * (cell / size).abs_diff(cell % size) as f64).exp();
            }
            let wanted: Vec<f64> = (0..size).map(|index| (index as f64).cos()).collect();
            let whitener = matrix.whitener(level, 0.5).unwrap();
            let solution = whitener.transposed_times(&whitener.times(&wanted));
            for ((image, solution), wanted) in matrix.times(&solution).iter().zip(&solution).zip(&wanted) {
                assert!((image + 0.5 * solution - wanted).abs() < 1e-12);
            }
        }
    }

    #[test]
    fn the_ridge_grows_until_there_is_a_factor() {
        let indefinite = Square { values: vec![-0.5], size: 1 };
        let whitener = indefinite.whitener(crate::Context::new(1).unwrap().level(), 0.01).unwrap();
        assert!((whitener[(0, 0)] - 2f64.sqrt()).abs() < 1e-12);
    }
}
