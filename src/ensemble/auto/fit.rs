//! Fits `auto`. The pool sees each learned expert only through scores that left the row out.

use std::sync::Arc;

use super::experts::{self, Layout};
use super::panel::Panel;
use super::predict::CHUNK_ROWS;
use super::stand_in::StandIn;
use super::trust::{self, Trust};
use super::{Auto, KernelExpert, Members, Pool, bias_of, logistic, pool, ridge};
use crate::context::{Context, Work};
use crate::ensemble::dense::{Dense, add_scaled, dot};
use crate::ensemble::joint::Joint;
use crate::ensemble::opinions::Opinions;
use crate::ensemble::sample::{Presence, Sample, affordable_rows};
use crate::ensemble::{Combiner, Fit};
use crate::error::Result;
use crate::kernels::operands::TwoSided;
use crate::memory;
use crate::metrics::{Estimate, EstimateBasis};
use crate::simd::grid::{Grid, Order};
use crate::simd::*;

const LANDMARKS: usize = 1000;
/// Far past where 1000 landmarks stop gaining from rows. It bounds the fit's memory at about 1 GB for them.
const MOST_ROWS: usize = 250_000;
const FEWEST_ROWS: usize = 10;

/// The sample, with what is needed to read it as predict would.
struct Rehearsal<'a> {
    members: &'a Members,
    sample: &'a Sample,
    stand_in: Option<&'a StandIn>,
}

impl Rehearsal<'_> {
    /// Every row's distances to the landmarks, and its joined logs if they are wanted.
    fn inputs(
        &self,
        context: &mut Context,
        joint: &Joint,
        wants_logs: bool,
    ) -> Result<(Dense, Option<Dense>)> {
        let (level, rows, inputs) =
            (context.level(), self.sample.rows(), self.members.scorers().count() * self.members.classes());
        let (mut distances, mut logs) = (
            Dense::zeros(rows, joint.landmarks)?,
            wants_logs.then(|| Dense::zeros(rows, inputs)).transpose()?,
        );
        let outputs = (&mut distances.values[..], logs.as_mut().map(|logs| &mut logs.values[..]));
        context.run(
            Work::rows(rows, CHUNK_ROWS, joint.row_nanoseconds()),
            outputs,
            |rows, (distances, logs), mut scratch| {
                let mut panel = Panel::take(self.members, rows.len(), false, &mut scratch)?;
                let mut measurement = joint.measure(panel.grid.order, rows.len(), &mut scratch)?;
                self.sample.with_batch(rows, |batch| {
                    panel.read(level, batch, self.stand_in, Some(&mut measurement))
                })?;
                let (grid, lines) = measurement.finish(level);
                grid.unpack(lines, distances, grid.columns);
                if let Some(logs) = logs {
                    let lines = scratch.take(panel.logs_grid().lines())?;
                    panel.join_logs(level, lines);
                    panel.logs_grid().unpack(lines, logs, inputs);
                }
                Ok(())
            },
        )?;
        Ok((distances, logs))
    }

    /// For the first `rows` rows: the experts, as the pool takes them, and the plain average.
    fn experts(
        &self,
        context: &mut Context,
        rows: usize,
        learned: [Option<&Dense>; 2],
    ) -> Result<(Dense, Dense)> {
        let (level, classes, layout) =
            (context.level(), self.members.classes(), Layout::new(self.members.scorers().count()));
        let (mut table, mut average) =
            (Dense::zeros(rows * classes, layout.count())?, Dense::zeros(rows, classes)?);
        let work = Work::rows(rows, CHUNK_ROWS, (3 * classes * layout.count()) as f64);
        context.run(work, (&mut table.values[..], &mut average.values[..]), |rows, (table, average), mut scratch| {
            let mut panel = Panel::take(self.members, rows.len(), false, &mut scratch)?;
            self.sample.with_batch(rows.clone(), |batch| panel.read(level, batch, self.stand_in, None))?;
            let grid = panel.grid;
            grid.unpack(panel.average, average, classes);
            let [linear, kernel] = learned.map(|scores| scores.map(|scores| scores.rows().slice(rows.clone()).pack(grid.order)).transpose());
            let (linear, kernel) = (linear?, kernel?);

            let lines = scratch.take::<Line>(grid.lines() * layout.count())?;
            lines.fill(Line::splat(0.0));
            dispatch!(level, simd => {
                for (line, target) in lines.chunks_exact_mut(layout.count()).enumerate() {
                    let learned = [linear.as_deref(), kernel.as_deref()];
                    experts::visit(simd, &panel, layout, learned, line, #[inline(always)] |expert, scores| target[expert].store(scores));
                }
            });
            for (row, table) in table.chunks_exact_mut(classes * layout.count()).enumerate() {
                let mut mean = vec![0.0; layout.count()];
                for (class, experts) in table.chunks_exact_mut(layout.count()).enumerate() {
                    let cell = grid.index(row, class);
                    experts.iter_mut().zip(&lines[cell / LANES * layout.count()..]).for_each(|(to, line)| *to = line.0[cell % LANES]);
                    add_scaled(&mut mean, 1.0 / classes as f32, experts);
                }
                table.chunks_exact_mut(layout.count()).for_each(|experts| add_scaled(experts, -1.0, &mean));
            }
            Ok(())
        })?;
        Ok((table, average))
    }
}

impl Auto {
    pub fn fit(
        fit: &mut Fit,
        presence: &Presence,
        chosen: &[usize],
        opinions: &Arc<Opinions>,
    ) -> Result<Combiner> {
        let sample = Sample::draw(fit, presence, chosen, MOST_ROWS, LANDMARKS)?;
        let members = Members { sources: sample.sources.clone(), opinions: opinions.clone() };
        let (classes, layout) = (fit.classes(), Layout::new(members.scorers().count()));
        let pool_rows = affordable_rows(classes * layout.count().max(chosen.len())).min(sample.rows());
        let mut is_seen = vec![false; classes];
        sample.labels.iter().for_each(|&label| is_seen[label as usize] = true);

        let (pool, shares, answers) =
            if sample.rows() >= FEWEST_ROWS && is_seen.iter().filter(|seen| **seen).count() >= 2 {
                let (pool, shares, answers) = learn(fit, &members, &sample, pool_rows, &is_seen)?;
                (Some(pool), shares, answers)
            } else {
                let (_, average) = Rehearsal { members: &members, sample: &sample, stand_in: None }.experts(
                    fit.context,
                    pool_rows,
                    [None; 2],
                )?;
                (None, vec![1.0; chosen.len()], average)
            };
        let is_held_out = pool.is_some() || members.has_given_average();
        let basis = if is_held_out { EstimateBasis::HeldOut } else { EstimateBasis::FitRows };
        let mut auto = Self { members, pool };
        if auto.pool.is_some() {
            trust::rehearse(fit, &mut auto, &sample, &answers)?;
        }
        let total: f64 = shares.iter().sum();
        Ok(Combiner {
            predictor: Box::new(auto),
            weights: chosen.iter().zip(shares).map(|(&member, share)| (member, share / total)).collect(),
            estimate: Estimate::new(basis, &answers.values, &sample.labels[..pool_rows]),
            descent: None,
        })
    }
}

/// The pool, how much each member moves its answer, and its held-out answers for the first `pool_rows` rows.
fn learn(
    fit: &mut Fit,
    members: &Members,
    sample: &Sample,
    pool_rows: usize,
    is_seen: &[bool],
) -> Result<(Pool, Vec<f64>, Dense)> {
    let (level, classes, scorers) = (fit.context.level(), fit.classes(), members.scorers().count());
    fit.progress.report("landmarks", 0.0)?;
    let joint = Joint::of_rows(fit.context, sample, &members.opinions, LANDMARKS)?;
    let stand_in = StandIn::fit(fit.context, members, sample, pool_rows, joint.skills())?;
    let rehearsal = Rehearsal { members, sample, stand_in: Some(&stand_in) };
    fit.progress.report("landmarks", 0.3)?;
    let has_linear = (1..=logistic::MOST_COEFFICIENTS).contains(&(scorers * classes * classes));
    let (distances, logs) = rehearsal.inputs(fit.context, &joint, has_linear)?;

    let (layout, unseen) = (Layout::new(scorers), bias_of(&vec![0.0; classes], |class| is_seen[class])?);
    let ridge = ridge::fit(fit, distances, &sample.labels, pool_rows)?;
    let (linear, out_of_fold) =
        logs.map(|logs| logistic::fit(fit, logs, &sample.labels, &unseen)).transpose()?.unzip();
    let (table, average) =
        rehearsal.experts(fit.context, pool_rows, [out_of_fold.as_ref(), Some(&ridge.left_out)])?;
    let pool::Solution { weights, bias, left_out } =
        pool::fit(fit, layout, &table, &sample.labels[..pool_rows], &unseen)?;

    let (bias, mut trust) = (bias_of(&bias, |class| is_seen[class])?, Trust::new(sample.rows(), members));
    let grid = Grid::new(Order::ColumnsInLanes, pool_rows, classes);
    let (mut answers, trusts) =
        (left_out.rows().pack(grid.order)?, memory::filled(lines_for(pool_rows), Line::splat(trust.full))?);
    experts::blend(level, grid, &mut answers, &bias, &average.rows().pack(grid.order)?, &trusts);

    let mut answers = Dense::of_grid(grid, &answers)?;
    if members.has_given_average() {
        trust.temper(&mut answers, &average, &sample.labels);
    }

    let shares = member_shares(members, &table, &weights, &joint.skills())?;
    let coefficients = TwoSided::new(ridge.coefficients.values, joint.landmarks)?;
    let kernel = Some(KernelExpert { joint, sharpness: ridge.sharpness, coefficients });
    let kernel = kernel.filter(|_| weights[layout.kernel()].iter().any(|&weight| weight > 0.0));
    let linear = linear.filter(|_| weights[layout.linear()] > 0.0);
    Ok((Pool { stand_in, kernel, linear, weights, bias, trust }, shares, answers))
}

/// How far each member moves the pool's scores: through its own experts, and by its skill through the shared ones.
fn member_shares(members: &Members, table: &Dense, weights: &[f32], skills: &[f32]) -> Result<Vec<f64>> {
    let (classes, layout) = (members.classes(), Layout::new(members.scorers().count()));
    let rows = (table.rows().count / classes) as f64;
    let spread = |experts: std::ops::Range<usize>| -> Result<f64> {
        let mut moments = memory::zeroed::<[f64; 2]>(classes)?;
        for (scores, class) in table.rows().iter().zip((0..classes).cycle()) {
            let score = dot(&scores[experts.clone()], &weights[experts.clone()]);
            moments[class] = [moments[class][0] + score / rows, moments[class][1] + score * score / rows];
        }
        Ok(moments.iter().map(|[mean, square]| (square - mean * mean).max(0.0).sqrt()).sum())
    };
    let shared =
        spread(Layout::AVERAGE..Layout::AVERAGE + 1)? + spread(layout.linear()..layout.count())? + 1e-9;
    let total_skill: f32 = skills.iter().sum();
    let mut shares: Vec<f64> = skills.iter().map(|skill| f64::from(skill / total_skill) * shared).collect();
    for (slot, position) in members.scorers().enumerate() {
        shares[position] += spread(layout.member(slot))?;
    }
    Ok(shares)
}
