//! The one threshold search: the best cut of each candidate, on any set of rows.

use super::candidate::Candidate;
use super::histogram::{HISTOGRAM_BINS, Histogram, TOGETHER, add_all_rows, add_rows};
use super::round_work;
use super::weights::{Classes, Weights, with_width};
use crate::context::Context;
use crate::error::Result;
use crate::limits::MAX_BINS;
use crate::memory;
use crate::simd::*;

const CANDIDATES_PER_FINALIST: usize = 64;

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
        let (mut index, mut best) = (None, Self::NONE);
        for (next, cut) in cuts.iter().enumerate() {
            if cut.gain > best.gain {
                (index, best) = (Some(next), *cut);
            }
        }
        index.map(|index| (index, best))
    }
}

/// For each candidate, plane and threshold, the sum of W∘y over a leaf's rows at or below it.
pub(super) type Sums = Vec<Line>;

/// The gain of each threshold of one candidate.
type Gains = [Line; MAX_BINS / LANES];

/// What the candidates are judged on.
#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pub weights: &'a Weights,
    /// Ascending.
    pub rows: &'a [u32],
    /// Whether `rows` are all rows and `weights.sums` their sums.
    pub is_whole: bool,
}

/// What a tree's search does with [`Sums`].
#[derive(Default)]
pub(super) struct Memory<'a> {
    /// Filled with those of the rows searched.
    pub kept: Option<&'a mut Sums>,
    /// Those of the leaf that the rows were split from. They become those of its other side, which is
    /// searched too, without a pass over its rows.
    pub parent: Option<&'a mut Sums>,
}

impl Search<'_> {
    /// Each candidate's best cut, on these rows and on the rest of the parent's.
    ///
    /// With a parent the sides of a cut vote on their own, as a tree's leaves do. Without one they vote v and -v,
    /// even at a tree's root: free leaves would see no gain there while every class is a minority.
    pub fn run(
        self,
        context: &mut Context,
        candidates: &[&Candidate],
        memory: Memory,
    ) -> Result<[Vec<Cut>; 2]> {
        let (level, width, count) = (context.level(), self.weights.width, candidates.len());
        let planes = self.weights.sums.len() / width;
        let bins = candidates.iter().map(|candidate| candidate.thresholds.len() + 1).max().unwrap_or(0);
        let plane_lines = lines_for(bins) * width;
        let lines = count * planes * plane_lines;
        let Memory { mut kept, parent } = memory;
        if let Some(kept) = kept.as_mut().filter(|kept| kept.len() < lines) {
            **kept = memory::zeroed(lines)?;
        }
        let sums = (kept.map(|sums| &mut sums[..lines]), parent.map(|sums| &mut sums[..lines]));

        let (mut cuts, mut rest_cuts) =
            (memory::filled(count, Cut::NONE)?, memory::filled(count, Cut::NONE)?);
        let chunk = (count / 16).clamp(1, 4 * TOGETHER).next_multiple_of(TOGETHER);
        let item_nanoseconds = planes as f64 * (100.0 + 0.5 * self.rows.len() as f64);
        let outputs = ((&mut cuts[..], &mut rest_cuts[..]), sums);
        let work = round_work(count, chunk, item_nanoseconds);
        context.run(work, outputs, |items, ((cuts, rest_cuts), (mut kept, mut parent)), mut scratch| {
            let candidates = &candidates[items];
            let histograms = scratch.take::<f32>(chunk * HISTOGRAM_BINS * width)?;
            let gains = scratch.take::<[Gains; 2]>(candidates.len())?;
            gains
                .as_flattened_mut()
                .iter_mut()
                .for_each(|gains| gains[..lines_for(bins)].fill(Line::splat(0.0)));
            for plane in 0..planes {
                dispatch!(level, simd => with_width!(simd, width, fill(self, plane, candidates, histograms)));
                let histograms = histograms.chunks_exact_mut(HISTOGRAM_BINS * width);
                dispatch!(level, simd => {
                    for (index, (histogram, gains)) in histograms.zip(&mut *gains).enumerate() {
                        let own = (index * planes + plane) * plane_lines;
                        let own = own..own + lines_for(candidates[index].thresholds.len() + 1) * width;
                        let histogram = &mut histogram[..own.len() * LANES];
                        let kept = kept.as_mut().map(|sums| floats_mut(&mut sums[own.clone()]));
                        let parent = parent.as_mut().map(|sums| floats_mut(&mut sums[own]));
                        with_width!(simd, width, add_gains(histogram, kept, parent, gains));
                    }
                });
            }
            dispatch!(level, simd => {
                for (index, [gains, rest_gains]) in gains.iter().enumerate() {
                    cuts[index] = best_cut(simd, gains, candidates[index].thresholds.len());
                    if parent.is_some() {
                        rest_cuts[index] = best_cut(simd, rest_gains, candidates[index].thresholds.len());
                    }
                }
            });
            Ok(())
        })?;
        Ok([cuts, rest_cuts])
    }

    /// The best cut on these rows, of the few candidates whose `trial` cuts on a sample were best.
    pub fn run_final(
        self,
        context: &mut Context,
        candidates: &[&Candidate],
        trial: &[Cut],
    ) -> Result<Option<(usize, Cut)>> {
        let mut order = memory::collect(0..candidates.len())?;
        order.sort_unstable_by(|&a, &b| trial[b].gain.total_cmp(&trial[a].gain).then(a.cmp(&b)));
        order.truncate(candidates.len().div_ceil(CANDIDATES_PER_FINALIST).next_multiple_of(TOGETHER));
        let finalists = memory::collect(order.iter().map(|&index| candidates[index]))?;
        let [cuts, _] = self.run(context, &finalists, Memory::default())?;
        Ok(Cut::best(&cuts).map(|(place, cut)| (order[place], cut)))
    }
}

/// Fills a histogram of one plane for each candidate.
#[inline(always)]
fn fill<S: Simd, V: Classes<S>, const W: usize>(
    simd: S,
    search: Search,
    plane: usize,
    candidates: &[&Candidate],
    histograms: &mut [f32],
) {
    let histograms: &mut [Histogram<W>] = histograms.as_chunks_mut().0.as_chunks_mut().0;
    for (index, histogram) in histograms[..candidates.len().next_multiple_of(TOGETHER)].iter_mut().enumerate()
    {
        let bins = candidates[index.min(candidates.len() - 1)].thresholds.len() + 1;
        histogram[..bins.next_multiple_of(LANES)].fill([0.0; W]);
    }
    if search.is_whole && candidates.iter().all(|candidate| candidate.lists.is_some()) {
        add_all_rows::<S, V, W>(simd, (search.weights, plane), candidates, histograms);
    } else {
        add_rows::<S, V, W>(
            simd,
            search.weights.plane(plane).as_chunks().0,
            search.rows,
            candidates,
            histograms,
        );
    }
}

/// Adds one plane's classes to the gains of one candidate's thresholds, on these rows and the parent's rest.
#[inline(always)]
fn add_gains<S: Simd, V: Classes<S>, const W: usize>(
    simd: S,
    histogram: &mut [f32],
    kept: Option<&mut [f32]>,
    parent: Option<&mut [f32]>,
    [gains, rest_gains]: &mut [Gains; 2],
) {
    let mut total = V::splat(simd, 0.0);
    for bin in histogram.as_chunks_mut::<W>().0 {
        total += V::from_slice(simd, bin);
        total.store_slice(bin);
    }
    if let Some(kept) = kept {
        kept.copy_from_slice(histogram);
    }
    scan::<S, V, W>(simd, histogram, parent.is_some(), gains);
    if let Some(parent) = parent {
        parent.iter_mut().zip(&*histogram).for_each(|(sum, part)| *sum -= part);
        scan::<S, V, W>(simd, parent, true, rest_gains);
    }
}

#[inline(always)]
fn scan<S: Simd, V: Classes<S>, const W: usize>(
    simd: S,
    sums: &[f32],
    has_free_leaves: bool,
    gains: &mut Gains,
) {
    let sums = sums.as_chunks::<W>().0;
    let total = V::from_slice(simd, &sums[sums.len() - 1]);
    // Free leaves have the edge |below| + |above|, which is the larger of |above - below| and |total|.
    let before = if has_free_leaves { total.abs() } else { V::splat(simd, 0.0) };
    for (sums, gains) in sums.as_chunks::<W>().0.iter().zip(floats_mut(gains).as_chunks_mut::<W>().0) {
        let mut edges = [total; W];
        for index in 0..W {
            let below = V::from_slice(simd, &sums[index]);
            edges[index] = ((total - below - below).abs() - before).max(0.0);
        }
        // Adding neighbouring lanes, pair of vectors by pair, leaves each threshold's sum in a lane of its own.
        add_pairs(&mut edges, W / 2);
        add_pairs(&mut edges, W / 4);
        add_pairs(&mut edges, W / 8);
        add_pairs(&mut edges, W / 16);
        (V::from_slice(simd, gains) + edges[0]).store_slice(gains);
    }
}

#[inline(always)]
fn add_pairs<S: Simd, V: Classes<S>>(vectors: &mut [V], pairs: usize) {
    for pair in 0..pairs {
        let (even, odd) = vectors[2 * pair].deinterleave(vectors[2 * pair + 1]);
        vectors[pair] = even + odd;
    }
}

#[inline(always)]
fn best_cut<S: Simd>(simd: S, gains: &Gains, thresholds: usize) -> Cut {
    let (mut best, mut best_at) = (splat(simd, Cut::NONE.gain), splat(simd, 0.0));
    let mut at = Line::LANE_NUMBERS.load(simd);
    for line in &gains[..lines_for(thresholds)] {
        let is_better = line.load(simd).simd_gt(best) & at.simd_lt(thresholds as f32);
        (best, best_at) = (is_better.select(line.load(simd), best), is_better.select(at, best_at));
        at += LANES as f32;
    }
    let gain = best.reduce_max();
    Cut { at: best.simd_eq(gain).select(best_at, at).reduce_min() as u8, gain }
}
