//! The one threshold search: the best cut of each candidate, on any set of rows.

use super::candidate::Candidate;
use super::histogram::{Histogram, TOGETHER, add_all_rows, add_rows};
use super::weights::{Classes, Weights, dispatch_width};
use crate::context::{Context, Work};
use crate::error::Result;
use crate::limits::MAX_BINS;
use crate::memory;
use crate::simd::*;

/// A candidate's best threshold.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    /// The threshold's index.
    pub at: u8,
    /// For a unit, its edge. For a tree's split, how much it adds to the tree's. [`Self::NONE`] has -1.
    pub gain: f32,
}

impl Cut {
    const NONE: Self = Self { at: 0, gain: -1.0 };

    /// The first of the best cuts, with its index, if any candidate has a threshold.
    pub fn best(cuts: &[Self]) -> Option<(usize, Self)> {
        let better =
            |best: (usize, Self), next: (usize, Self)| if next.1.gain > best.1.gain { next } else { best };
        cuts.iter().copied().enumerate().reduce(better).filter(|(_, cut)| cut.gain > Self::NONE.gain)
    }
}

/// What the candidates are judged on.
#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pub weights: &'a Weights,
    /// Ascending.
    pub rows: &'a [u32],
    /// Whether `rows` are all rows and `weights.sums` their sums.
    pub is_whole: bool,
    /// Whether the two sides vote on their own, as a tree's leaves do, and not as v and -v.
    pub has_free_leaves: bool,
}

impl Search<'_> {
    pub fn run(self, context: &mut Context, candidates: &[&Candidate]) -> Result<Vec<Cut>> {
        let (level, width) = (context.level(), self.weights.width);
        let planes = self.weights.sums.len() / width;
        let chunk = (candidates.len() / 16).clamp(1, 4 * TOGETHER).next_multiple_of(TOGETHER);
        let item_nanoseconds = planes as f64 * (100.0 + 0.6 * self.rows.len() as f64);
        let mut cuts = memory::filled(candidates.len(), Cut::NONE)?;
        let work = Work { items: candidates.len(), chunk, item_nanoseconds };
        context.run(work, &mut cuts[..], |items, cuts, mut scratch| {
            let candidates = &candidates[items];
            let histograms = scratch.take::<f32>(chunk * MAX_BINS * width)?;
            let gains = scratch.take::<[f32; MAX_BINS]>(candidates.len())?;
            gains.as_flattened_mut().fill(0.0);
            for (plane, sums) in self.weights.planes().zip(self.weights.sums.chunks_exact(width)) {
                dispatch_width!(level, width, add_gains(self, (plane, sums), candidates, histograms, gains));
            }
            for ((cut, gains), candidate) in cuts.iter_mut().zip(&*gains).zip(candidates) {
                for (at, &gain) in (0..=u8::MAX).zip(&gains[..candidate.thresholds.len()]) {
                    if gain > cut.gain {
                        *cut = Cut { at, gain };
                    }
                }
            }
            Ok(())
        })?;
        Ok(cuts)
    }
}

/// Adds one plane's classes to the gain of every threshold.
#[inline(always)]
fn add_gains<S: Simd, V: Classes<S>, const W: usize>(
    simd: S,
    search: Search,
    (weights, sums): (&[f32], &[f32]),
    candidates: &[&Candidate],
    histograms: &mut [f32],
    gains: &mut [[f32; MAX_BINS]],
) {
    let weights = weights.as_chunks::<W>().0;
    let histograms: &mut [Histogram<W>] = histograms.as_chunks_mut().0.as_chunks_mut().0;
    for (index, histogram) in histograms[..candidates.len().next_multiple_of(TOGETHER)].iter_mut().enumerate()
    {
        histogram[..=candidates[index.min(candidates.len() - 1)].thresholds.len()].fill([0.0; W]);
    }
    if search.is_whole && candidates.iter().all(|candidate| candidate.lists.is_some()) {
        add_all_rows(simd, weights, V::from_slice(simd, sums), candidates, histograms);
    } else {
        add_rows::<S, V, W>(simd, weights, search.rows, candidates, histograms);
    }
    for ((candidate, histogram), gains) in candidates.iter().zip(histograms).zip(gains) {
        let bins = &mut histogram[..=candidate.thresholds.len()];
        let mut total = V::splat(simd, 0.0);
        for bin in bins.iter_mut() {
            total += V::from_slice(simd, bin);
            total.store_slice(bin);
        }
        for (gain, below) in gains.iter_mut().zip(&*bins) {
            let below = V::from_slice(simd, below);
            let edges = (total - below - below).abs();
            // Free leaves give |below| + |above|, which is the larger of these two, in place of |total|.
            let edges = if search.has_free_leaves { (edges - total.abs()).max(0.0) } else { edges };
            *gain += edges.reduce_sum();
        }
    }
}
