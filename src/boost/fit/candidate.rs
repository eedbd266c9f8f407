//! A filter made ready for the search: its thresholds, and for each row a byte that says between which two.

use super::histogram::RowLists;
use super::table::{Outputs, Table, spread_rows};
use crate::boost::network::{Node, Term};
use crate::context::Scratch;
use crate::error::Result;
use crate::memory;
use crate::simd::*;

/// The rows that a feature's thresholds are chosen from.
const FEATURE_SAMPLE: usize = 2048;
/// Generated filters are many and short-lived, so they get fewer rows and thresholds.
const GENERATED_SAMPLE: usize = 128;
const GENERATED_BINS: usize = 32;

#[derive(Default)]
pub(super) struct Candidate {
    pub terms: Vec<Term>,
    /// Ascending. A row's bin is the number of these that its value is above.
    pub thresholds: Vec<f32>,
    /// Per row, padded to whole lines.
    pub bins: Vec<u8>,
    /// For a candidate that is often searched on every row.
    pub lists: Option<RowLists>,
    /// Its edge in the last search.
    pub merit: f32,
}

impl Candidate {
    /// A stump on one feature, with up to `most_bins` bins.
    pub fn stump(
        level: Level,
        table: &Table,
        feature: usize,
        (labels, classes): (&[i32], usize),
        most_bins: usize,
        mut scratch: Scratch,
    ) -> Result<Self> {
        let terms = memory::copied(&[Term { node: Node::Feature(feature as u32), weight: 1.0 }])?;
        let values = scratch.take::<Line>(lines_for(table.rows))?;
        table.respond(level, &terms, &[], values);
        let mut ranges = memory::filled(classes, (f32::INFINITY, f32::NEG_INFINITY))?;
        for (&value, &label) in floats(values).iter().zip(labels) {
            let (low, high) = &mut ranges[label as usize];
            (*low, *high) =
                (if value < *low { value } else { *low }, if value > *high { value } else { *high });
        }
        ranges.retain(|(low, high)| low <= high);
        ranges.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        // A gap that no class straddles is always a threshold, so data that one stump separates is separated.
        let (mut gaps, mut highest) = (Vec::new(), ranges[0].1);
        for &(low, high) in &ranges[1..] {
            if low > highest && gaps.len() < most_bins / 4 {
                gaps.push(between(highest, low));
            }
            highest = highest.max(high);
        }

        let mut sample = memory::with_capacity(FEATURE_SAMPLE + 2)?;
        sample.extend(spread_rows(table.rows, FEATURE_SAMPLE).map(|row| floats(values)[row]));
        sample.extend([ranges[0].0, highest]);
        let mut thresholds = quantile_thresholds(&mut sample, most_bins)?;
        gaps.retain(|gap| !thresholds.contains(gap));
        if !gaps.is_empty() {
            thresholds = quantile_thresholds(&mut sample, most_bins - gaps.len())?;
            thresholds.extend(gaps);
            thresholds.sort_unstable_by(f32::total_cmp);
            thresholds.dedup();
        }
        let mut candidate = Self { terms, thresholds, ..Self::default() };
        candidate.assign_bins(level, values)?;
        Ok(candidate)
    }

    /// Chooses thresholds and bins for the filter in `self.terms`.
    pub fn prepare(
        &mut self,
        level: Level,
        table: &Table,
        outputs: &[Outputs],
        mut scratch: Scratch,
    ) -> Result<()> {
        let values = scratch.take::<Line>(lines_for(table.rows))?;
        table.respond(level, &self.terms, outputs, values);
        let mut sample = memory::with_capacity(GENERATED_SAMPLE)?;
        match self.terms[..] {
            // A sample could miss the rare corner, which is often the useful one.
            [a, b] if a.node.unit().is_some() && b.node.unit().is_some() => {
                let (a, b) = (a.weight, b.weight);
                sample.extend([a + b, a - b, b - a, -a - b]);
            }
            _ => sample.extend(spread_rows(table.rows, GENERATED_SAMPLE).map(|row| floats(values)[row])),
        }
        // A sum of huge features can overflow.
        sample.retain(|value| value.is_finite());
        self.thresholds = quantile_thresholds(&mut sample, GENERATED_BINS)?;
        self.assign_bins(level, values)
    }

    fn assign_bins(&mut self, level: Level, values: &[Line]) -> Result<()> {
        const TOGETHER: usize = 4;
        if self.bins.is_empty() {
            self.bins = memory::zeroed(values.len() * LANES)?;
        }
        dispatch!(level, simd => {
            for (values, bins) in values.chunks(TOGETHER).zip(self.bins.chunks_mut(TOGETHER * LANES)) {
                let mut rows = [splat(simd, 0.0); TOGETHER];
                for index in 0..TOGETHER {
                    rows[index] = values[index.min(values.len() - 1)].load(simd);
                }
                let mut counts = [fearless_simd::u32x16::splat(simd, 0); TOGETHER];
                for &threshold in &self.thresholds {
                    for index in 0..TOGETHER {
                        counts[index] = rows[index].simd_gt(threshold).select(counts[index] + 1, counts[index]);
                    }
                }
                let bytes = counts[0].narrow(counts[1]).narrow(counts[2].narrow(counts[3]));
                match bins.first_chunk_mut() {
                    Some(whole) => bytes.store_array(whole),
                    None => bins.copy_from_slice(&bytes.as_slice()[..bins.len()]),
                }
            }
        });
        Ok(())
    }

    /// The output on every row of the unit with the threshold at `cut`.
    pub fn outputs(&self, cut: u8) -> Result<Outputs> {
        let bits =
            |bins: &[u8; LANES]| (0..LANES).fold(0, |bits, lane| bits | u16::from(bins[lane] > cut) << lane);
        memory::collect(self.bins.as_chunks().0.iter().map(bits))
    }
}

/// A threshold that `high` is above and `low` is not.
fn between(low: f32, high: f32) -> f32 {
    let middle = low.midpoint(high);
    if middle < high { middle } else { low }
}

/// Thresholds between all distinct values if they fit in `most_bins`, and otherwise ones that share the
/// sample out evenly. A value that is common enough gets a bin to itself.
fn quantile_thresholds(sample: &mut [f32], most_bins: usize) -> Result<Vec<f32>> {
    // The bits of floats sort faster than the floats, once the negative ones are flipped.
    let keys: &mut [i32] = bytemuck::cast_slice_mut(sample);
    let flip = |keys: &mut [i32]| keys.iter_mut().for_each(|key| *key ^= (*key >> 31) & i32::MAX);
    flip(keys);
    keys.sort_unstable();
    flip(keys);

    let runs = || sample.chunk_by(|a, b| a == b);
    let is_common = |run: &[f32]| run.len() * most_bins >= 2 * sample.len();
    let mut runs_left = runs().count();
    let mut common_left = runs().filter(|run| is_common(run)).count();
    let mut rare_left: usize = runs().filter(|run| !is_common(run)).map(<[f32]>::len).sum();
    let (mut thresholds, mut in_bin) = (memory::with_capacity(most_bins)?, 0);
    for (run, next) in runs().zip(runs().skip(1)) {
        runs_left -= 1;
        match is_common(run) {
            true => common_left -= 1,
            false => in_bin += run.len(),
        }
        let bins_left = most_bins - thresholds.len();
        let is_full = in_bin * bins_left.saturating_sub(common_left) >= rare_left;
        if bins_left > 1 && (runs_left < bins_left || is_full || is_common(run) || is_common(next)) {
            thresholds.push(between(run[0], next[0]));
            rare_left -= std::mem::take(&mut in_bin);
        }
    }
    Ok(thresholds)
}
