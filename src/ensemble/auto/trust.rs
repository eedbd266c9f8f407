//! The pool's share of the answer. The plain average of the members present has the rest.
//!
//! The pool was fitted with its members there. Without a useless one it is as good as ever, and without the
//! one that it leans on it is confidently wrong, so the fit rehearses the loss of each.

use super::panel::Panel;
use super::{Auto, Members};
use crate::data::{Outputs, Predictor};
use crate::ensemble::Fit;
use crate::ensemble::dense::{Dense, dot};
use crate::ensemble::sample::Sample;
use crate::error::Result;
use crate::memory;
use crate::parameters::Parameters;
use crate::simd::{floats, floats_mut, lines_for};

/// What is assumed before the fit counts as this many fit rows.
const PRIOR_ROWS: f32 = 20.0;
/// Under this many rows, luck alone can beat the average, so the average gets the larger share.
const EVEN_ROWS: f32 = 50.0;
/// The rows that are rehearsed without one member, and without each in turn.
const MOST_ROWS_EACH: usize = 1000;
const MOST_ROWS: usize = 20_000;
/// With so many members that each gets fewer rows, no one of them matters much.
const FEWEST_ROWS_EACH: usize = 100;

pub(super) struct Trust {
    /// With every member present.
    pub full: f32,
    /// Per member, the part of that which is kept when it is absent.
    kept: Vec<f32>,
}

impl Trust {
    /// Keeps all of it when any one member is absent, until [`rehearse`] says otherwise.
    pub fn new(rows: usize, members: &Members) -> Self {
        let rows = rows as f32;
        let for_luck = if members.has_given_average() { EVEN_ROWS * EVEN_ROWS / rows } else { 0.0 };
        Self { full: rows / (rows + PRIOR_ROWS.max(for_luck)), kept: vec![1.0; members.sources.len()] }
    }

    /// Scales it by the chance that the held-out `answers` it gave beat the average, and revises them. Where
    /// averaging is already right, all that the pool has learnt is noise.
    pub fn temper(&mut self, answers: &mut Dense, average: &Dense, labels: &[i32]) {
        let log = |row: &[f32], label: i32| f64::from(row[label as usize].max(1e-15)).ln();
        let rows = answers.rows().iter().zip(average.rows().iter()).zip(labels);
        let gain: f64 =
            rows.map(|((answer, average), &label)| log(answer, label) - log(average, label)).sum();
        let weight = (1.0 / (1.0 + (-gain).exp())) as f32;
        self.full *= weight;
        let cells = answers.values.iter_mut().zip(&average.values);
        cells.for_each(|(answer, average)| *answer = weight * *answer + (1.0 - weight) * average);
    }

    /// Replaces the panel's count of members in each row with the pool's share.
    pub fn replace_counts(&self, panel: &mut Panel) {
        let (members, rows) = (self.kept.len() as f32, panel.grid.rows);
        for (row, count) in floats_mut(panel.counts)[..rows].iter_mut().enumerate() {
            if *count == members {
                *count = self.full;
                continue;
            }
            // Only one absence is rehearsed, so further ones cost more: with two members left, everything.
            let further = match *count {
                present if present == members - 1.0 => 1.0,
                present if present > 2.0 => ((present - 1.0) / (members - 2.0)).powi(2),
                _ => 0.0,
            };
            let presence = panel.presence.chunks_exact(lines_for(rows)).map(|member| floats(member)[row]);
            let kept = self.kept.iter().zip(presence).map(|(kept, present)| kept.max(present));
            *count = self.full * further * kept.product::<f32>();
        }
    }

    pub fn store(&self, parameters: &mut Parameters) -> Result<()> {
        parameters.put("pool.trust", &[1], &[self.full])?;
        parameters.put("pool.trust_kept", &[self.kept.len()], &self.kept)
    }

    pub fn restore(members: usize, parameters: &Parameters) -> Result<Self> {
        let get = |name, length| parameters.get_where(name, &[length], |share| (0.0..=1.0).contains(&share));
        Ok(Self { full: get("pool.trust", 1)?[0], kept: get("pool.trust_kept", members)? })
    }
}

/// Learns what `auto`'s pool keeps without each member. `held_out` has its answers for the sample's first rows.
pub(super) fn rehearse(fit: &mut Fit, auto: &mut Auto, sample: &Sample, held_out: &Dense) -> Result<()> {
    let members = sample.sources.len();
    let assumed = (members.saturating_sub(2) as f32 / (members - 1).max(1) as f32).powi(2);
    let (mut kept, affordable) = (vec![assumed; members], (MOST_ROWS / members).min(MOST_ROWS_EACH));
    if members > 1 && affordable >= FEWEST_ROWS_EACH {
        // The last rows are the least likely to be landmarks.
        let rows = held_out.rows().count.saturating_sub(affordable)..held_out.rows().count;
        let answers = |fit: &mut Fit, model: &Auto, absent: Option<usize>| -> Result<Dense> {
            let (level, mut answers) = (fit.context.level(), Dense::zeros(rows.len(), held_out.columns)?);
            sample.with_batch_without(absent, rows.clone(), |batch| {
                fit.context.run(model.work(rows.len()), &mut answers.values[..], |rows, answers, scratch| {
                    model.predict(level, &batch.slice(rows), Outputs::new().probabilities(answers), scratch)
                })
            })?;
            Ok(answers)
        };
        // The model has seen these rows. What that adds to each answer is taken out again below.
        let mut unlearn = answers(fit, auto, None)?;
        let pairs = unlearn.values.iter_mut().zip(&held_out.values[rows.start * held_out.columns..]);
        pairs.for_each(|(seen, held_out)| *seen = (held_out + 1e-12) / (*seen + 1e-12));

        let plain = Auto { members: auto.members.clone(), pool: None };
        for (position, (&source, kept)) in sample.sources.iter().zip(&mut kept).enumerate() {
            fit.progress.report("absent members", position as f64 / members as f64)?;
            let (pooled, average) =
                (answers(fit, auto, Some(source.index))?, answers(fit, &plain, Some(source.index))?);
            let share_of_label = |row: usize| {
                let (at, label) = (row - rows.start, sample.labels[row] as usize);
                let (pooled, unlearn) = (pooled.rows().row(at), unlearn.rows().row(at));
                let pooled = pooled[label] * unlearn[label] / dot(pooled, unlearn) as f32;
                [pooled, average.rows().row(at)[label]]
            };
            let present = rows.clone().filter(|&row| sample.is_present(row, source));
            *kept = mixing_weight(&memory::collect(present.map(share_of_label))?, assumed);
        }
    }
    auto.pool.iter_mut().for_each(|pool| pool.trust.kept.clone_from(&kept));
    Ok(())
}

/// The most probable weight on the first of two forecasts, given what each gave every row's label.
fn mixing_weight(forecasts: &[[f32; 2]], assumed: f32) -> f32 {
    // The log-posterior is concave, so its slope is bisected.
    let (mut low, mut high) = (0.0, 1.0);
    for _ in 0..16 {
        let weight: f32 = (low + high) / 2.0;
        let of_row =
            |[first, second]: &[f32; 2]| (first - second) / (second + weight * (first - second) + 1e-15);
        let of_prior = PRIOR_ROWS * (assumed / weight - (1.0 - assumed) / (1.0 - weight));
        match forecasts.iter().map(of_row).sum::<f32>() + of_prior > 0.0 {
            true => low = weight,
            false => high = weight,
        }
    }
    low
}
