//! Sums W∘y by bin, for all classes of a plane at once. Nearly all of a fit's time is spent here.

use super::candidate::Candidate;
use super::weights::{Classes, Weights};
use crate::error::Result;
use crate::limits::MAX_BINS;
use crate::memory;
use crate::simd::*;

/// A sum per bin. A byte indexes it with no check, and only the bins in use are ever touched.
pub(super) type Histogram<const W: usize> = [[f32; W]; HISTOGRAM_BINS];
/// The spare bins keep histograms from lying a whole number of pages apart, where one's stores would hold up
/// another's loads.
pub(super) const HISTOGRAM_BINS: usize = MAX_BINS + 8;

/// Rows whose weights stay in the L2 cache while several candidates read them.
const BLOCK_ROWS: usize = 8192;
/// A row is listed by where its weights start in its block, in steps that an address can scale by for free.
const STEP: usize = 2;

/// The weights from the start of a block, long enough that no listed place needs a check.
pub(super) type Window = [f32; STEP * u16::MAX as usize + LANES];

/// Some rows of one bin, which are summed in registers before the histogram is touched.
#[derive(Clone, Copy)]
struct Run<const ROWS: usize> {
    places: [u16; ROWS],
    bin: u8,
}

/// Each bin's rows in the longest runs that they fill.
struct Block(Vec<Run<16>>, Vec<Run<8>>, Vec<Run<4>>, Vec<Run<2>>, Vec<Run<1>>);

/// A candidate's rows by bin. The commonest bin is left out, since it is the total less the others.
pub(super) struct RowLists {
    blocks: Vec<Block>,
    commonest: usize,
}

impl RowLists {
    /// For weights of `width`.
    pub fn new(bins: &[u8], width: usize) -> Result<Self> {
        let counts = memory::collect(bins.chunks(BLOCK_ROWS).map(count_bins))?;
        let rows_in = |bin: usize| counts.iter().map(|counts| counts[bin]).sum::<usize>();
        let commonest = (0..MAX_BINS).max_by_key(|&bin| rows_in(bin)).unwrap_or(0);
        let (mut blocks, mut sorted) = (memory::with_capacity(counts.len())?, [0; BLOCK_ROWS]);
        for (bins, mut counts) in bins.chunks(BLOCK_ROWS).zip(counts) {
            counts[commonest] = 0;
            let (mut ends, mut listed) = ([0; MAX_BINS], 0);
            for (end, count) in ends.iter_mut().zip(counts) {
                (*end, listed) = (listed, listed + count);
            }
            // The commonest bin's rows all land on one slot past the rest, which saves a branch.
            ends[commonest] = listed;
            for (row, &bin) in bins.iter().enumerate() {
                let bin = usize::from(bin);
                sorted[ends[bin]] = (row * (width / STEP)) as u16;
                ends[bin] += usize::from(bin != commonest);
            }
            let rest = &mut memory::collect(
                ends.into_iter().zip(counts).map(|(end, count)| &sorted[end - count..end]),
            )?;
            blocks.push(Block(
                take_runs(rest)?,
                take_runs(rest)?,
                take_runs(rest)?,
                take_runs(rest)?,
                take_runs(rest)?,
            ));
        }
        Ok(Self { blocks, commonest })
    }
}

/// Takes every whole run off each bin's places. The bins take turns, so that no run waits for the last one's store.
fn take_runs<const ROWS: usize>(bins: &mut [&[u16]]) -> Result<Vec<Run<ROWS>>> {
    let mut runs = memory::with_capacity(bins.iter().map(|places| places.len() / ROWS).sum())?;
    let mut open = memory::collect((0..=u8::MAX).zip(bins))?;
    while !open.is_empty() {
        open.retain_mut(|(bin, places)| {
            let Some((run, rest)) = places.split_first_chunk() else { return false };
            runs.push(Run { places: *run, bin: *bin });
            **places = rest;
            true
        });
    }
    Ok(runs)
}

fn count_bins(bins: &[u8]) -> [usize; MAX_BINS] {
    // Four tallies, so that a run of one bin does not wait on one counter.
    let mut tallies = [[0u16; MAX_BINS]; 4];
    bins.iter().enumerate().for_each(|(row, &bin)| tallies[row % 4][usize::from(bin)] += 1);
    std::array::from_fn(|bin| tallies.iter().map(|tally| usize::from(tally[bin])).sum())
}

#[inline(always)]
fn add_to<S: Simd, V: Classes<S>, const W: usize>(simd: S, cell: &mut [f32; W], more: V) {
    (V::from_slice(simd, cell) + more).store_slice(cell);
}

/// Adds every row, through the lists that all the candidates have.
#[inline(always)]
pub(super) fn add_all_rows<S: Simd, V: Classes<S>, const W: usize>(
    simd: S,
    (weights, plane): (&Weights, usize),
    candidates: &[&Candidate],
    histograms: &mut [Histogram<W>],
) {
    for block in 0..weights.rows.div_ceil(BLOCK_ROWS) {
        let window = weights.window(plane, block * BLOCK_ROWS);
        for (candidate, histogram) in candidates.iter().zip(&mut *histograms) {
            let Some(lists) = &candidate.lists else { continue };
            let Block(sixteens, eights, fours, twos, ones) = &lists.blocks[block];
            add_runs::<S, V, W, 16>(simd, window, sixteens, histogram);
            add_runs::<S, V, W, 8>(simd, window, eights, histogram);
            add_runs::<S, V, W, 4>(simd, window, fours, histogram);
            add_runs::<S, V, W, 2>(simd, window, twos, histogram);
            add_runs::<S, V, W, 1>(simd, window, ones, histogram);
        }
    }
    for (candidate, histogram) in candidates.iter().zip(histograms) {
        let Some(lists) = &candidate.lists else { continue };
        let mut rest = V::from_slice(simd, &weights.sums[plane * W..][..W]);
        for bin in &histogram[..=candidate.thresholds.len()] {
            rest -= V::from_slice(simd, bin);
        }
        rest.store_slice(&mut histogram[lists.commonest]);
    }
}

#[inline(always)]
fn add_runs<S: Simd, V: Classes<S>, const W: usize, const ROWS: usize>(
    simd: S,
    window: &Window,
    runs: &[Run<ROWS>],
    histogram: &mut Histogram<W>,
) {
    for run in runs {
        let mut sum = V::from_slice(simd, &window[STEP * usize::from(run.places[0])..][..W]);
        for index in 1..ROWS {
            sum += V::from_slice(simd, &window[STEP * usize::from(run.places[index])..][..W]);
        }
        add_to(simd, &mut histogram[usize::from(run.bin)], sum);
    }
}

/// Candidates that share one pass over the rows, which hides the wait for each one's last store.
pub(super) const TOGETHER: usize = 8;

/// Adds the given rows. There must be histograms for a whole number of passes.
#[inline(always)]
pub(super) fn add_rows<S: Simd, V: Classes<S>, const W: usize>(
    simd: S,
    weights: &[[f32; W]],
    rows: &[u32],
    candidates: &[&Candidate],
    histograms: &mut [Histogram<W>],
) {
    for (candidates, histograms) in candidates.chunks(TOGETHER).zip(histograms.as_chunks_mut::<TOGETHER>().0)
    {
        let mut bins: [&[u8]; TOGETHER] = [&[]; TOGETHER];
        for index in 0..TOGETHER {
            bins[index] = &candidates[index.min(candidates.len() - 1)].bins[..weights.len()];
        }
        for &row in rows {
            let weight = V::from_slice(simd, &weights[row as usize]);
            for index in 0..TOGETHER {
                add_to(simd, &mut histograms[index][usize::from(bins[index][row as usize])], weight);
            }
        }
    }
}
