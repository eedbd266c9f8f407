//! Algorithm 1: the weights α = w², by Riemannian gradient descent on the unit sphere of w.

use std::collections::VecDeque;

use crate::context::Context;
use crate::data::check_labels;
use crate::ensemble::Fit;
use crate::error::{Result, ensure, error};
use crate::geometry::maps::check_point;
use crate::geometry::{dot, riemannian_step};
use crate::kernels::weight_loss::{DensityTable, LogDensities};
use crate::limits;

/// A smaller weight becomes 0, and its member is unused.
pub(super) const LEAST_ALPHA: f64 = 1e-4;

const DEFAULT_MAX_STEPS: usize = 10_000;
/// A step may be worse than the last, but not than all of this many: Barzilai-Borwein steps need that room.
const MEMORY: usize = 10;
/// The descent has converged when this many steps lowered the loss by less than `LEAST_GAIN` of itself.
const PATIENCE: usize = 40;
const LEAST_GAIN: f64 = 2e-6;
/// The rounding in a loss, as a share of it. Closer losses are told apart by their gradients.
const NOISE: f64 = 3e-7;
/// The longest step, in radians. Longer ones could leap to another valley.
const LONGEST_ARC: f64 = 0.2;

/// How the descent on a mixture's weights went.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Descent {
    /// The least mean acos²(p_y / ‖p‖) that it reached, before weights under 1e-4 became 0.
    pub loss: f64,
    /// The steps taken.
    pub steps: usize,
    /// Whether the loss had stopped falling.
    pub converged: bool,
}

#[derive(Clone)]
struct Position {
    w: Vec<f64>,
    loss: f64,
    gradient: Vec<f64>,
}

impl Position {
    fn at(context: &mut Context, table: &DensityTable, w: Vec<f64>) -> Result<Self> {
        let mut gradient = vec![0.0; w.len()];
        Ok(Self { loss: table.loss_and_gradient(context, &w, &mut gradient)?, w, gradient })
    }

    fn steepness(&self) -> f64 {
        dot(&self.gradient, &self.gradient)
    }

    fn is_better_than(&self, other: &Self) -> bool {
        let is_tied = (self.loss - other.loss).abs() <= NOISE * other.loss;
        if is_tied { self.steepness() < other.steepness() } else { self.loss < other.loss }
    }

    fn after(&self, context: &mut Context, table: &DensityTable, step: f64) -> Result<Self> {
        let mut w = vec![0.0; self.w.len()];
        riemannian_step(&self.w, &self.gradient, step, &mut w)?;
        Self::at(context, table, w)
    }

    /// Halves `step` until the loss falls enough under `ceiling`. `None` if no step does.
    fn search(
        &self,
        context: &mut Context,
        table: &DensityTable,
        step: &mut f64,
        ceiling: f64,
    ) -> Result<Option<Self>> {
        let steepness = self.steepness();
        *step = step.min(LONGEST_ARC / steepness.sqrt());
        while *step * steepness.sqrt() > 1e-9 {
            let next = self.after(context, table, *step)?;
            if next.loss <= ceiling * (1.0 + NOISE) - 1e-4 * *step * steepness {
                return Ok(Some(next));
            }
            *step /= 2.0;
        }
        Ok(None)
    }

    /// The Barzilai-Borwein step: one over the curvature along the move to `next`, if that is positive.
    fn step_from_curvature(&self, next: &Self) -> Option<f64> {
        let change =
            |to: &[f64], from: &[f64]| to.iter().zip(from).map(|(to, from)| to - from).collect::<Vec<_>>();
        let (moved, turned) = (change(&next.w, &self.w), change(&next.gradient, &self.gradient));
        Some(dot(&moved, &moved) / dot(&moved, &turned)).filter(|step| *step > 0.0 && step.is_finite())
    }
}

/// Starts from equal weights, and returns α.
pub(super) fn learn(fit: &mut Fit, table: &DensityTable) -> Result<(Vec<f64>, Descent)> {
    let mut here =
        Position::at(fit.context, table, vec![(1.0 / table.members() as f64).sqrt(); table.members()])?;
    let (mut best, mut recent) = (here.clone(), VecDeque::from([here.loss]));
    let (mut step, mut steps, mut last_gain) = (1.0, 0, (0, here.loss));
    let converged = loop {
        if here.steepness() < 1e-15 * here.loss * here.loss + 1e-20 || steps >= last_gain.0 + PATIENCE {
            // A fixed step that is too long also stops gaining, but away from its best.
            break fit.options.fixed_step.is_none() || here.loss <= best.loss * (1.0 + LEAST_GAIN) + 1e-9;
        }
        if steps == fit.options.max_steps.unwrap_or(DEFAULT_MAX_STEPS) {
            break false;
        }
        fit.progress.report("weights", steps as f64 / (steps + 2 * PATIENCE) as f64)?;
        let next = match fit.options.fixed_step {
            Some(fixed) => Some(here.after(fit.context, table, fixed)?),
            None => here.search(fit.context, table, &mut step, recent.iter().copied().fold(0.0, f64::max))?,
        };
        let Some(next) = next else { break true };
        step = here.step_from_curvature(&next).unwrap_or(2.0 * step);
        (here, steps) = (next, steps + 1);
        recent.push_front(here.loss);
        recent.truncate(MEMORY);
        if here.is_better_than(&best) {
            best = here.clone();
        }
        if here.loss < last_gain.1 * (1.0 - LEAST_GAIN) - 1e-9 {
            last_gain = (steps, here.loss);
        }
    };
    let kept: Vec<f64> = best.w.iter().map(|w| if w * w < LEAST_ALPHA { 0.0 } else { w * w }).collect();
    let total: f64 = kept.iter().sum();
    Ok((kept.iter().map(|alpha| alpha / total).collect(), Descent { loss: best.loss, steps, converged }))
}

/// The loss that a mixture's weights minimise, packed once for many evaluations.
///
/// It is the mean over the rows of acos²(p_y / ‖p‖), where p_j = Σ_i w_i² p_ij and y is the row's label.
pub struct WeightLoss(DensityTable);

impl WeightLoss {
    /// Takes ln p_ij as rows × members × classes, with any class prior added in, and -inf for a density of 0.
    ///
    /// A density under e^-46 of its row's largest counts as 0. A row with no density adds π²/4.
    pub fn new(
        context: &mut Context,
        log_densities: &[f32],
        labels: &[i32],
        members: usize,
        classes: usize,
    ) -> Result<Self> {
        limits::check(members, limits::MAX_MEMBERS, "members")?;
        limits::check(classes, limits::MAX_CLASSES, "classes")?;
        let (rows, cells) = (labels.len(), log_densities.len());
        let fits = cells > 0 && rows.checked_mul(members * classes) == Some(cells);
        ensure!(
            fits,
            ShapeMismatch,
            "there are {cells} log-densities for {rows} labels x {members} members x {classes} classes"
        );
        check_labels(labels, rows, classes)?;
        let mut table = LogDensities::new(labels, members, classes)?;
        for (index, values) in log_densities.chunks_exact(classes).enumerate() {
            let (row, member) = (index / members, index % members);
            if let Some(class) = values.iter().position(|value| value.is_nan() || *value == f32::INFINITY) {
                return Err(error!(InvalidData, "the log-density is {}", values[class])
                    .in_member(member)
                    .in_row(row)
                    .in_column(class));
            }
            table.set_row(row, member, values.iter().copied());
        }
        Ok(Self(table.finish(context.level())))
    }

    /// The number of members.
    pub fn members(&self) -> usize {
        self.0.members()
    }

    /// Returns the loss at the unit vector `w`, and writes its gradient with respect to `w`.
    pub fn evaluate(&self, context: &mut Context, w: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let (given, members) = (gradient.len(), self.members());
        ensure!(given == members, ShapeMismatch, "the gradient has {given} values for {members} members");
        check_point("w", w, members)?;
        self.0.loss_and_gradient(context, w, gradient)
    }
}

impl std::fmt::Debug for WeightLoss {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "WeightLoss({} members)", self.members())
    }
}
