//! Sums W∘y by bin, for all classes of a plane at once. Nearly all of a fit's time is spent here.

use super::candidate::Candidate;
use super::weights::Classes;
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
/// Rows of one bin that are summed in registers before the histogram is touched.
const GROUP: usize = 8;

/// Some rows of one bin, counted from the start of their block.
#[derive(Clone, Copy)]
struct Run<const ROWS: usize> {
    rows: [u16; ROWS],
    bin: u8,
}

/// A candidate's rows by bin. The commonest bin is left out, since it is the total less the others.
pub(super) struct RowLists {
    blocks: Vec<(Vec<Run<GROUP>>, Vec<Run<1>>)>,
    commonest: usize,
}

impl RowLists {
    pub fn new(bins: &[u8]) -> Result<Self> {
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
                sorted[ends[bin]] = row as u16;
                ends[bin] += usize::from(bin != commonest);
            }
            let mut groups = memory::with_capacity(counts.iter().map(|count| count / GROUP).sum())?;
            let mut singles = memory::with_capacity(counts.iter().map(|count| count % GROUP).sum())?;
            for (bin, (end, count)) in (0..=u8::MAX).zip(ends.into_iter().zip(counts)) {
                let (whole, rest) = sorted[end - count..end].as_chunks();
                groups.extend(whole.iter().map(|&rows| Run { rows, bin }));
                singles.extend(rest.iter().map(|&row| Run { rows: [row], bin }));
            }
            blocks.push((groups, singles));
        }
        Ok(Self { blocks, commonest })
    }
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

/// Adds every row, through the lists that all the candidates have. `total` is the sum over the rows.
#[inline(always)]
pub(super) fn add_all_rows<S: Simd, V: Classes<S>, const W: usize>(
    simd: S,
    weights: &[[f32; W]],
    total: V,
    candidates: &[&Candidate],
    histograms: &mut [Histogram<W>],
) {
    for (block, weights) in weights.chunks(BLOCK_ROWS).enumerate() {
        for (candidate, histogram) in candidates.iter().zip(&mut *histograms) {
            let Some(lists) = &candidate.lists else { continue };
            add_runs::<S, V, W, GROUP>(simd, weights, &lists.blocks[block].0, histogram);
            add_runs::<S, V, W, 1>(simd, weights, &lists.blocks[block].1, histogram);
        }
    }
    for (candidate, histogram) in candidates.iter().zip(histograms) {
        let Some(lists) = &candidate.lists else { continue };
        let mut rest = total;
        for bin in &histogram[..=candidate.thresholds.len()] {
            rest -= V::from_slice(simd, bin);
        }
        rest.store_slice(&mut histogram[lists.commonest]);
    }
}

#[inline(always)]
fn add_runs<S: Simd, V: Classes<S>, const W: usize, const ROWS: usize>(
    simd: S,
    weights: &[[f32; W]],
    runs: &[Run<ROWS>],
    histogram: &mut Histogram<W>,
) {
    for run in runs {
        let mut sum = V::from_slice(simd, &weights[usize::from(run.rows[0])]);
        for index in 1..ROWS {
            sum += V::from_slice(simd, &weights[usize::from(run.rows[index])]);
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
