//! Runs a program on a single row, where lanes would be wasted and a mispredicted branch costs more than a unit.

use super::compile::{Program, Step};
use crate::boost::features::add_term;
use crate::context::Scratch;
use crate::error::Result;
use crate::simd::*;

/// A slot of a program in which no unit reads another's output.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Fork {
    /// The step that sums its filter.
    pub step: u32,
    pub threshold: f32,
    /// 0 if every row reaches it, or else 1 + 2 × its parent's slot + the side that leads to it.
    pub gate: u32,
}

pub(super) struct RowBuffers<'a> {
    /// Per step.
    sums: &'a mut [f32],
    /// Per gate, 1 if the row passes it.
    gates: &'a mut [u8],
    /// The slots that the row reaches and is above.
    voters: &'a mut [u32],
}

impl<'a> RowBuffers<'a> {
    #[inline]
    pub fn new(slots: usize, scratch: &mut Scratch<'a>) -> Result<Self> {
        Ok(Self {
            sums: scratch.take(slots)?,
            gates: scratch.take(1 + 2 * slots)?,
            voters: scratch.take(slots)?,
        })
    }
}

impl Program {
    /// Adds the votes on the row in the first lane of `nodes` to its `scores`: the same numbers, in the same
    /// order, as a block would.
    #[inline(always)]
    pub(super) fn vote_on_one_row<S: Simd>(
        &self,
        simd: S,
        nodes: &[Line],
        RowBuffers { sums, gates, voters }: &mut RowBuffers,
        scores: &mut [Line],
    ) {
        for (sum, step) in sums.iter_mut().zip(&self.steps) {
            let Step::Sum(filter) = step else { continue };
            let reads = self.reads[filter.reads.clone()].iter();
            *sum = reads.fold(0.0, |sum, read| add_term(sum, nodes[read.place as usize].0[0], read.weight));
        }
        let mut count = 0;
        gates[0] = 1;
        for (slot, fork) in self.forks.iter().enumerate() {
            let reach = gates[fork.gate as usize];
            let above = reach & u8::from(sums[fork.step as usize] > fork.threshold);
            (gates[1 + 2 * slot], gates[2 + 2 * slot]) = (reach ^ above, above);
            voters[count] = slot as u32;
            count += usize::from(above);
        }
        for (gains, score) in self.gains.chunks_exact(self.slots).zip(scores) {
            let mut sum = splat(simd, 0.0);
            for &slot in &voters[..count] {
                sum += gains[slot as usize].load(simd);
            }
            score.store(score.load(simd) + sum);
        }
    }
}
