//! How unlike the fit rows a row is: the rank of its joint distance to the nearest class mean.

use std::cmp::Reverse;
use std::sync::Arc;

use super::Fit;
use super::joint::{Joint, Measurement};
use super::opinions::Opinions;
use super::reader::{Reader, Source};
use super::sample::{Presence, Sample, affordable_rows};
use crate::context::{Scratch, Work};
use crate::data::{Batch, RowStatus};
use crate::error::{Result, ensure};
use crate::memory;
use crate::parameters::Parameters;
use crate::simd::grid::{Grid, Order};
use crate::simd::*;

const STORED_AS: &str = "novelty";
/// The members are weighed on this many rows.
const WEIGHING_ROWS: usize = 256;
const MOST_ROWS: usize = 8192;
const MOST_QUANTILES: usize = 1025;
/// Distances this close are a tie, and a tie is not nearer.
const TIE: f32 = 1e-4;

pub(super) struct Novelty {
    sources: Vec<Source>,
    opinions: Arc<Opinions>,
    joint: Joint,
    /// Of the fit rows' distances, each row left out of its class's mean.
    quantiles: Vec<f32>,
}

/// The class mean that a fit row is part of.
struct OwnMean {
    landmark: usize,
    /// How many times further away it would be without the row.
    stretch: f32,
}

struct Buffers<'a> {
    reader: Reader<'a>,
    measurement: Measurement<'a>,
    probabilities: &'a mut [Line],
    present: &'a mut [Line],
}

impl Novelty {
    pub fn fit(
        fit: &mut Fit,
        presence: &Presence,
        members: &[usize],
        opinions: &Arc<Opinions>,
    ) -> Result<Self> {
        fit.progress.report("novelty", 0.0)?;
        let columns = members.iter().map(|&member| fit.source(member).columns).sum();
        let sample =
            Sample::draw(fit, presence, members, affordable_rows(columns).min(MOST_ROWS), WEIGHING_ROWS)?;
        // The means grow with the square of the classes, so with thousands only the largest have one.
        let (counts, level) = (fit.class_counts, fit.context.level());
        let mut classes =
            memory::collect((0..counts.len() as i32).filter(|&class| counts[class as usize] > 0))?;
        classes.sort_unstable_by_key(|&class| (Reverse(counts[class as usize]), class));
        classes.truncate(affordable_rows(4 * columns));
        classes.sort_unstable();
        let joint = Joint::of_class_means(fit, &sample, opinions, WEIGHING_ROWS, &classes)?;
        let own_mean = |label: &i32| {
            let rows = counts[*label as usize] as f32;
            Some(OwnMean {
                landmark: classes.binary_search(label).ok()?,
                stretch: (rows / (rows - 1.0)).powi(2),
            })
        };
        let own_means = memory::collect(sample.labels.iter().map(own_mean))?;
        let mut novelty = Self {
            sources: sample.sources.clone(),
            opinions: opinions.clone(),
            joint,
            quantiles: Vec::new(),
        };
        let mut nearest = memory::zeroed::<f32>(sample.rows())?;
        fit.context.run(
            Work::rows(sample.rows(), 64, novelty.joint.row_nanoseconds()),
            &mut nearest[..],
            |rows, nearest, scratch| {
                sample.with_batch(rows.clone(), |batch| {
                    novelty.nearest(level, batch, &own_means[rows], false, nearest, scratch)
                })
            },
        )?;
        nearest.sort_unstable_by(f32::total_cmp);
        let count = nearest.len().min(MOST_QUANTILES);
        novelty.quantiles = (0..count)
            .map(|rank| nearest[rank * (nearest.len() - 1) / (count - 1).max(1)].min(1e9))
            .collect();
        Ok(novelty)
    }

    fn buffers<'a>(
        &'a self,
        rows: usize,
        flags_rows: bool,
        mut scratch: Scratch<'a>,
    ) -> Result<(Order, Buffers<'a>)> {
        let order = Order::for_products(rows);
        let buffers = Buffers {
            reader: Reader::take(
                rows,
                Source::widest(self.sources.iter().copied()),
                flags_rows,
                &mut scratch,
            )?,
            measurement: self.joint.measure(order, rows, &mut scratch)?,
            probabilities: scratch.take(Grid::new(order, rows, self.opinions.classes()).capacity())?,
            present: scratch.take(lines_for(rows))?,
        };
        Ok((order, buffers))
    }

    pub fn reserve(&self, rows: usize, scratch: Scratch) -> Result<()> {
        self.buffers(rows, false, scratch).map(drop)
    }

    /// Each row's distance to the nearest landmark; +inf if the row is not answered. Only fit rows have
    /// `own_means`.
    fn nearest(
        &self,
        level: Level,
        batch: &Batch,
        own_means: &[Option<OwnMean>],
        flags_rows: bool,
        target: &mut [f32],
        scratch: Scratch,
    ) -> Result<()> {
        let (order, Buffers { mut reader, mut measurement, probabilities, present }) =
            self.buffers(batch.rows(), flags_rows, scratch)?;
        for (position, &source) in self.sources.iter().enumerate() {
            let Some(member) = reader.read(level, batch, source, order)? else { continue };
            member.write_presence(present);
            if source.kind.scores_classes() {
                self.opinions.probabilities(level, source, &member, probabilities);
                measurement.add_scores(
                    level,
                    position,
                    probabilities,
                    (!member.is_complete).then_some(present),
                );
            } else {
                measurement.add_lines(level, position, &member, present);
            }
        }
        let (grid, distances) = measurement.finish(level);
        for (row, own) in own_means.iter().enumerate() {
            if let Some(OwnMean { landmark, stretch }) = *own {
                let distance = &mut floats_mut(distances)[grid.index(row, landmark)];
                *distance = if stretch.is_finite() { *distance * stretch } else { stretch };
            }
        }
        dispatch!(level, simd => {
            for (strip, lines) in distances.chunks_exact_mut(grid.strip_lines()).enumerate() {
                grid.pad(simd, lines, f32::INFINITY);
                let mut least = splat(simd, f32::INFINITY);
                for line in &*lines {
                    least = least.min(line.load(simd));
                }
                let (least, rows) = (-grid.row_max(-least), grid.rows_of(strip));
                target[rows.clone()].copy_from_slice(&least.as_slice()[..rows.len()]);
            }
        });
        let unanswered =
            target.iter_mut().zip(&*reader.statuses).filter(|(_, status)| **status != RowStatus::ANSWERED);
        unanswered.for_each(|(distance, _)| *distance = f32::INFINITY);
        Ok(())
    }

    pub fn predict(
        &self,
        level: Level,
        batch: &Batch,
        flags_rows: bool,
        target: &mut [f32],
        scratch: Scratch,
    ) -> Result<()> {
        self.nearest(level, batch, &[], flags_rows, target, scratch)?;
        for value in target {
            *value = self.quantiles.partition_point(|&quantile| quantile < *value - TIE) as f32
                / self.quantiles.len() as f32;
        }
        Ok(())
    }

    pub fn store(&self, parameters: &mut Parameters) -> Result<()> {
        parameters.put("novelty.quantiles", &[self.quantiles.len()], &self.quantiles)?;
        self.joint.store(STORED_AS, parameters)
    }

    pub fn restore(sources: Vec<Source>, opinions: &Arc<Opinions>, parameters: &Parameters) -> Result<Self> {
        let quantiles: Vec<f32> =
            parameters.get("novelty.quantiles", &[parameters.rows("novelty.quantiles")?])?;
        ensure!(
            !quantiles.is_empty() && quantiles.is_sorted(),
            ModelDamaged,
            "the model's novelty quantiles are not in order"
        );
        let joint = Joint::restore(STORED_AS, &sources, opinions.classes(), parameters)?;
        Ok(Self { sources, opinions: opinions.clone(), joint, quantiles })
    }
}
