//! Runs a program's units on a block of rows. Filters have the rows in lanes, and outputs are bits.

use super::compile::{Bits, Program, Step};
use crate::boost::features::{add_term, signs};
use crate::simd::*;

/// With fewer rows than this, votes are added a row at a time with the classes in lanes.
const FEW_ROWS: usize = 6;

/// The rows at or below a unit's threshold, and those above it.
pub(super) type Sides = [Bits; 2];

impl Program {
    /// Fills each slot's `sides` for a block of `N` strips, whose features and integrals are in `nodes`.
    #[inline(always)]
    pub fn decide<S: Simd, const N: usize>(&self, simd: S, nodes: &mut [[Line; N]], sides: &mut [Sides]) {
        for step in &self.steps {
            match *step {
                Step::Sum(ref filter) => {
                    let mut sums = [splat(simd, 0.0); N];
                    for read in &self.reads[filter.reads.clone()] {
                        let node = &nodes[read.place as usize];
                        for strip in 0..N {
                            sums[strip] = add_term(sums[strip], node[strip].load(simd), read.weight);
                        }
                    }
                    for &(threshold, slot) in &self.tests[filter.tests.clone()] {
                        let mut above = 0;
                        for strip in 0..N {
                            above |= (sums[strip].simd_gt(threshold).to_bitmask() as Bits) << (strip * LANES);
                        }
                        sides[slot as usize] = [!above, above];
                    }
                }
                Step::Logic { slot, inputs, truth } => {
                    let (a, b) = (sides[inputs[0] as usize], sides[inputs[1] as usize]);
                    let given = |a: usize| b[0] & truth[a][0] | b[1] & truth[a][1];
                    let above = a[0] & given(0) | a[1] & given(1);
                    sides[slot as usize] = [!above, above];
                }
                Step::Spread { slot, place } => {
                    for strip in 0..N {
                        let above = sides[slot as usize][1] >> (strip * LANES);
                        nodes[place as usize][strip].store(signs(simd, above.into()));
                    }
                }
            }
        }
        for &(slot, parent, above) in &self.branches {
            let (reach, [below, above]) = (sides[parent as usize][usize::from(above)], sides[slot as usize]);
            sides[slot as usize] = [below & reach, above & reach];
        }
    }

    /// Adds the units' votes to the block's `scores`, which has whole lines per row. Both ways add the same
    /// numbers in the same order, so a row's scores do not depend on its batch.
    #[inline(always)]
    pub fn vote<S: Simd, const N: usize>(
        &self,
        simd: S,
        sides: &[Sides],
        classes: usize,
        scores: &mut [Line],
    ) {
        /// Classes whose sums stay in registers through one pass over the slots.
        const TOGETHER: usize = 4;
        let lines = lines_for(classes);
        for (plane, gains) in self.gains.chunks_exact(self.slots).enumerate() {
            if scores.len() < FEW_ROWS * lines {
                for (row, scores) in scores.chunks_exact_mut(lines).enumerate() {
                    let mut sum = splat(simd, 0.0);
                    for (gain, sides) in gains.iter().zip(sides) {
                        sum += gain.load(simd) * (sides[1] >> row & 1) as f32;
                    }
                    let sum = scores[plane].load(simd) + sum;
                    scores[plane].store(sum);
                }
                continue;
            }
            for group in 0..(classes - plane * LANES).min(LANES).div_ceil(TOGETHER) {
                let mut sums = [[splat(simd, 0.0); TOGETHER]; N];
                for (gain, sides) in gains.iter().zip(sides) {
                    let gain = &gain.0.as_chunks::<TOGETHER>().0[group];
                    for strip in 0..N {
                        let above = Mask::from_bitmask(simd, (sides[1] >> (strip * LANES)).into());
                        let above = above.select(splat(simd, 1.0), splat(simd, 0.0));
                        for class in 0..TOGETHER {
                            sums[strip][class] = above.mul_add(gain[class], sums[strip][class]);
                        }
                    }
                }
                let mut spilled = [[Line::splat(0.0); TOGETHER]; N];
                for strip in 0..N {
                    for class in 0..TOGETHER {
                        spilled[strip][class].store(sums[strip][class]);
                    }
                }
                for (row, scores) in scores.chunks_exact_mut(lines).enumerate() {
                    for class in 0..TOGETHER {
                        scores[plane].0[group * TOGETHER + class] +=
                            spilled[row / LANES][class].0[row % LANES];
                    }
                }
            }
        }
    }
}
