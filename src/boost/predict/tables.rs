//! Stumps folded into a table per feature, so that their cost hardly grows with the rounds.

use crate::error::Result;
use crate::memory;
use crate::simd::*;

/// A stump, and what it adds to each class's score above its threshold.
pub(super) struct Stump<'a> {
    pub feature: u32,
    pub threshold: f32,
    pub steps: &'a [f64],
}

/// Up to sixteen thresholds of one feature.
#[derive(Clone, Copy)]
struct Lookup {
    feature: u32,
    /// The entry for a value above none of the thresholds. Those for one, two and so on follow it.
    first_entry: u32,
}

pub(super) struct Tables {
    lookups: Vec<Lookup>,
    /// Per lookup, ascending and padded with infinity.
    thresholds: Vec<Line>,
    /// The entries, for each line of classes.
    planes: Vec<Vec<Line>>,
}

impl Tables {
    pub fn new(stumps: &mut [Stump], classes: usize) -> Result<Self> {
        stumps.sort_unstable_by(|a, b| a.feature.cmp(&b.feature).then(a.threshold.total_cmp(&b.threshold)));
        let planes = memory::filled(lines_for(classes), Vec::new())?;
        let mut tables = Self { lookups: Vec::new(), thresholds: Vec::new(), planes };
        let mut sums = memory::zeroed::<f64>(classes)?;
        for stumps in stumps.chunk_by(|a, b| a.feature == b.feature) {
            let alike = memory::collect(stumps.chunk_by(|a, b| a.threshold == b.threshold))?;
            for alike in alike.chunks(LANES) {
                let lookup =
                    Lookup { feature: stumps[0].feature, first_entry: tables.planes[0].len() as u32 };
                let mut thresholds = Line::splat(f32::INFINITY);
                sums.fill(0.0);
                tables.push_entry(&sums)?;
                for (threshold, stumps) in thresholds.0.iter_mut().zip(alike) {
                    *threshold = stumps[0].threshold;
                    for stump in *stumps {
                        sums.iter_mut().zip(stump.steps).for_each(|(sum, step)| *sum += step);
                    }
                    tables.push_entry(&sums)?;
                }
                memory::push(&mut tables.lookups, lookup)?;
                memory::push(&mut tables.thresholds, thresholds)?;
            }
        }
        Ok(tables)
    }

    fn push_entry(&mut self, sums: &[f64]) -> Result<()> {
        self.planes
            .iter_mut()
            .zip(sums.chunks(LANES))
            .try_for_each(|(plane, sums)| memory::push(plane, narrowed(sums)))
    }

    pub fn nanoseconds(&self) -> f64 {
        (self.lookups.len() * self.planes.len()) as f64
    }

    /// Sets one row's `scores` to `bias` plus what its `values` look up.
    #[inline(always)]
    pub fn score<S: Simd>(&self, simd: S, values: &[f32], bias: &[Line], scores: &mut [Line]) {
        for ((entries, bias), score) in self.planes.iter().zip(bias).zip(scores) {
            let mut sum = bias.load(simd);
            for (lookup, thresholds) in self.lookups.iter().zip(&self.thresholds) {
                let passed = thresholds.load(simd).simd_lt(values[lookup.feature as usize]).to_bitmask();
                sum += entries[(lookup.first_entry + (passed + 1).trailing_zeros()) as usize].load(simd);
            }
            score.store(sum);
        }
    }
}

/// Up to sixteen values as a line.
pub(super) fn narrowed(values: &[f64]) -> Line {
    Line(std::array::from_fn(|lane| values.get(lane).map_or(0.0, |&value| value as f32)))
}
