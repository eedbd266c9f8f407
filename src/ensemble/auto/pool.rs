//! Fits the pool, softmax(Σ a_e z_e + bias), by Newton's method.

use std::ops::Range;

use super::experts::Layout;
use super::tie::Tie;
use crate::context::{Context, Work};
use crate::ensemble::Fit;
use crate::ensemble::dense::{Dense, Triangle, add_scaled, dot, gram};
use crate::ensemble::square::Square;
use crate::error::Result;
use crate::kernels::operands::Rows;
use crate::kernels::softmax::softmax_loss;
use crate::memory;
use crate::simd::grid::{Grid, Order};
use crate::simd::{Level, Line, floats};

/// Divided by the rows, the pull on a weight toward the plain average, in units of its expert's spread.
const WEIGHT_PENALTY: f64 = 500.0;
const BIAS_PENALTY: f64 = 10.0;
const LEAST_SPREAD: f64 = 0.05;
/// With more classes there are too few rows each to learn a bias from, and the Hessian would be large.
const MOST_BIASES: usize = 256;
const MOST_STEPS: usize = 50;
/// It stops once a step gains less than this share of the loss.
const LEAST_GAIN: f64 = 1e-4;
/// Past this, one Newton step overshoots the pool without the row.
const MOST_LEVERAGE: f32 = 0.5;

pub(super) struct Solution {
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
    /// Rows × classes: each row's scores, less `bias`, as if the pool had been fitted without that row.
    pub left_out: Dense,
}

struct Problem<'a> {
    /// A row per fit row and class, with a column per expert.
    experts: &'a Dense,
    labels: &'a [i32],
    classes: usize,
    unseen: &'a [f32],
    /// Per variable, the weights and then any biases: where it is pulled, and the curvature of that pull.
    prior: Vec<f32>,
    penalties: Vec<f64>,
    tie: Tie,
}

struct Point {
    x: Vec<f32>,
    loss: f64,
    probabilities: Dense,
}

impl Problem<'_> {
    fn work(&self) -> Work {
        let cells = self.classes * self.experts.columns;
        Work { items: self.labels.len(), chunk: (1 << 16) / cells + 1, item_nanoseconds: cells as f64 }
    }

    fn experts_of(&self, rows: Range<usize>) -> Rows<'_> {
        self.experts.rows().slice(rows.start * self.classes..rows.end * self.classes)
    }

    /// One row's scores under the variables `x`.
    fn score(&self, row: usize, x: &[f32], scores: &mut [f32]) {
        let (weights, bias) = x.split_at(self.experts.columns);
        for (class, (score, experts)) in
            scores.iter_mut().zip(self.experts_of(row..row + 1).iter()).enumerate()
        {
            *score = dot(experts, weights) as f32 + bias.get(class).unwrap_or(&0.0);
        }
    }

    fn at(&self, context: &mut Context, x: Vec<f32>) -> Result<Point> {
        let (level, work, mut probabilities) =
            (context.level(), self.work(), Dense::zeros(self.labels.len(), self.classes)?);
        // A task's loss goes in its first row.
        let mut losses = memory::zeroed::<f64>(self.labels.len())?;
        context.run(
            work,
            (&mut probabilities.values[..], &mut losses[..]),
            |rows, (values, losses), _| {
                for (row, scores) in rows.clone().zip(values.chunks_exact_mut(self.classes)) {
                    self.score(row, &x, scores);
                    add_scaled(scores, 1.0, self.unseen);
                }
                let grid = Grid::new(Order::best_for(rows.len(), self.classes), rows.len(), self.classes);
                let mut lines = Rows::dense(values, self.classes).pack(grid.order)?;
                losses[0] = softmax_loss(level, grid, &mut lines, &self.labels[rows]);
                grid.unpack(&lines, values, self.classes);
                Ok(())
            },
        )?;
        let pulls = x
            .iter()
            .zip(&self.prior)
            .zip(&self.penalties)
            .map(|((x, prior), penalty)| penalty / 2.0 * f64::from(x - prior).powi(2));
        Ok(Point { loss: losses.into_iter().chain(pulls).sum::<f64>() + self.tie.at(&x).0, x, probabilities })
    }

    /// Each row's gradient, and the lower triangle of the Hessian of the penalised loss, without the tie.
    fn derivatives(
        &self,
        context: &mut Context,
        point: &Point,
        deviations: &mut Dense,
    ) -> Result<(Dense, Square)> {
        let (experts, variables) = (self.experts.columns, point.x.len());
        let mut gradients = Dense::zeros(self.labels.len(), variables)?;
        context.run(
            self.work(),
            (&mut gradients.values[..], &mut deviations.values[..]),
            |rows, (gradients, deviations), _| {
                let outputs = gradients
                    .chunks_exact_mut(variables)
                    .zip(deviations.chunks_exact_mut(self.classes * experts));
                for (row, (gradient, deviations)) in rows.zip(outputs) {
                    let (scores, p, label) = (
                        self.experts_of(row..row + 1),
                        point.probabilities.rows().row(row),
                        self.labels[row] as usize,
                    );
                    let (mean, on_bias) = gradient.split_at_mut(experts);
                    scores
                        .iter()
                        .zip(p)
                        .filter(|(_, p)| **p > 1e-12)
                        .for_each(|(scores, &p)| add_scaled(mean, p, scores));
                    for ((deviations, scores), p) in
                        deviations.chunks_exact_mut(experts).zip(scores.iter()).zip(p)
                    {
                        let root = if *p > 1e-12 { p.sqrt() } else { 0.0 };
                        deviations
                            .iter_mut()
                            .zip(scores)
                            .zip(&*mean)
                            .for_each(|((to, score), mean)| *to = (score - mean) * root);
                    }
                    add_scaled(mean, -1.0, scores.row(label));
                    on_bias
                        .iter_mut()
                        .zip(p)
                        .enumerate()
                        .for_each(|(class, (to, p))| *to = p - f32::from(class == label));
                }
                Ok(())
            },
        )?;

        let (mut hessian, among_experts) = (Square::zeros(variables)?, gram(context, deviations.rows())?);
        for (expert, row) in among_experts.values.chunks_exact(experts).enumerate() {
            hessian.row_mut(expert)[..experts].copy_from_slice(row);
        }
        if variables > experts {
            let (mut across, products) =
                (Dense::zeros(self.classes, experts)?, gram(context, point.probabilities.rows())?);
            for (deviations, p) in
                deviations.values.chunks_exact(self.classes * experts).zip(point.probabilities.rows().iter())
            {
                across
                    .rows_mut()
                    .zip(deviations.chunks_exact(experts))
                    .zip(p)
                    .for_each(|((sum, row), p)| add_scaled(sum, p.sqrt(), row));
            }
            for (class, across) in across.rows().iter().enumerate() {
                across
                    .iter()
                    .enumerate()
                    .for_each(|(expert, &value)| hessian[(experts + class, expert)] = value.into());
                (0..class).for_each(|other| {
                    hessian[(experts + class, experts + other)] = -products[(class, other)]
                });
                // Σ p (1 - p), since each row of probabilities sums to 1.
                hessian[(experts + class, experts + class)] = (0..self.classes)
                    .filter(|&other| other != class)
                    .map(|other| products[(class.max(other), class.min(other))])
                    .sum();
            }
        }
        (0..variables).for_each(|index| {
            hessian[(index, index)] = hessian[(index, index)] * (1.0 + 1e-6) + self.penalties[index]
        });
        Ok((gradients, hessian))
    }

    /// Each row's scores, less the bias in `x`, one Newton step away from that row.
    fn left_out(
        &self,
        context: &mut Context,
        x: &[f32],
        mut probabilities: Dense,
        gradients: &Dense,
        whitener: &Square,
    ) -> Result<Dense> {
        let (level, inverse) = (context.level(), Triangle::new(whitener)?);
        context.run(self.work(), &mut probabilities.values[..], |rows, values, _| {
            let steps = inverse.solve(level, gradients.rows().slice(rows.clone()))?;
            let mut moves = memory::zeroed(self.classes)?;
            for ((row, step), values) in
                rows.zip(steps.rows().iter()).zip(values.chunks_exact_mut(self.classes))
            {
                self.score(row, step, &mut moves);
                // The Hessian still has this row's own curvature, which holds the step back.
                let mean = dot(values, &moves) as f32;
                let own: f32 = values.iter().zip(&moves).map(|(p, moved)| p * (moved - mean).powi(2)).sum();
                let leverage =
                    (own / (dot(gradients.rows().row(row), step) as f32).max(1e-20)).min(MOST_LEVERAGE);
                self.score(row, &x[..self.experts.columns], values);
                add_scaled(values, 1.0 / (1.0 - leverage), &moves);
            }
            Ok(())
        })?;
        Ok(probabilities)
    }
}

/// The whitener of the Hessian in the free variables, with zeros for the fixed ones.
fn free_whitener(level: Level, untied: &Square, tie: &Tie, fixed: &[usize]) -> Result<Square> {
    let mut hessian = Square { values: memory::copied(&untied.values)?, ..*untied };
    tie.add_curvature(&mut hessian);
    for &index in fixed {
        hessian.row_mut(index).fill(0.0);
        (0..hessian.size).for_each(|row| hessian[(row, index)] = 0.0);
        hessian[(index, index)] = 1.0;
    }
    let mut whitener = hessian.whitener(level, 1e-9)?;
    fixed.iter().for_each(|&index| whitener[(index, index)] = 0.0);
    Ok(whitener)
}

/// `experts` has a row per fit row and class, and is centred over each fit row's classes.
pub(super) fn fit(
    fit: &mut Fit,
    layout: Layout,
    experts: &Dense,
    labels: &[i32],
    unseen: &[Line],
) -> Result<Solution> {
    let (level, classes, count) = (fit.context.level(), fit.classes(), experts.columns);
    let mut squares = vec![0.0f64; count];
    experts.rows().iter().for_each(|row| {
        squares.iter_mut().zip(row).for_each(|(sum, value)| *sum += f64::from(value * value))
    });
    let spreads: Vec<f64> =
        squares.iter().map(|sum| (sum / experts.rows().count as f64).sqrt().max(LEAST_SPREAD)).collect();
    let ridge = 2.0 * WEIGHT_PENALTY / labels.len() as f64;
    let mut penalties: Vec<f64> = spreads.iter().map(|spread| ridge * spread * spread).collect();
    penalties.resize(count + if classes <= MOST_BIASES { classes } else { 0 }, 2.0 * BIAS_PENALTY);
    let mut prior = vec![0.0; penalties.len()];
    prior[if layout.has_average() { Layout::AVERAGE } else { layout.kernel().start + 1 }] = 1.0;
    let (unseen, tie) = (&floats(unseen)[..classes], Tie::new(layout, &spreads));
    let mut problem = Problem { experts, labels, classes, unseen, prior, penalties, tie };
    let mut is_tied = layout.scorers < 2;

    let mut deviations = Dense::zeros(experts.rows().count, count)?;
    let (mut here, mut fixed, mut steps) = (problem.at(fit.context, problem.prior.clone())?, Vec::new(), 0);
    let (gradients, inverse) = loop {
        fit.progress.report("pool", steps as f64 / (steps + 4) as f64)?;
        let (gradients, hessian) = problem.derivatives(fit.context, &here, &mut deviations)?;
        let inverse = free_whitener(level, &hessian, &problem.tie, &fixed)?;
        let means = gradients.column_means()?;
        let pull = |index: usize| problem.penalties[index] * f64::from(here.x[index] - problem.prior[index]);
        let mut gradient = problem.tie.at(&here.x).1;
        for (index, (slope, mean)) in gradient.iter_mut().zip(means).enumerate() {
            *slope += f64::from(mean) * labels.len() as f64 + pull(index);
        }
        let step = inverse.transposed_times(&inverse.times(&gradient));

        let before = here.loss;
        for length in (0..20).map(|halvings| 0.5f64.powi(halvings)) {
            let next = problem.at(
                fit.context,
                here.x.iter().zip(step.iter()).map(|(x, step)| x - (length * step) as f32).collect(),
            )?;
            if next.loss < here.loss {
                here = next;
                break;
            }
        }
        steps += 1;
        if before - here.loss > LEAST_GAIN * here.loss && steps < MOST_STEPS {
            continue;
        }
        if !is_tied {
            is_tied = true;
            problem.tie.choose_strength(&here.x, ridge, |tie| free_whitener(level, &hessian, tie, &fixed))?;
            let penalty = problem.tie.at(&here.x).0;
            here.loss += penalty;
            if penalty > 0.0 {
                continue;
            }
        }
        // A left-out score carries a trace of its own label with the wrong sign, which a negative weight
        // would learn. So the learned experts may not go negative: the worst is dropped, and the fit goes on.
        let effect = |expert: &usize| f64::from(here.x[*expert]) * spreads[*expert];
        let worst = (layout.linear()..count).min_by(|a, b| effect(a).total_cmp(&effect(b)));
        let Some(worst) = worst.filter(|worst| effect(worst) < 0.0) else { break (gradients, inverse) };
        fixed.push(worst);
        here.x[worst] = 0.0;
        here = problem.at(fit.context, here.x)?;
    };

    let left_out = problem.left_out(fit.context, &here.x, here.probabilities, &gradients, &inverse)?;
    let mut bias = here.x.split_off(count);
    bias.resize(classes, 0.0);
    Ok(Solution { weights: here.x, bias, left_out })
}
