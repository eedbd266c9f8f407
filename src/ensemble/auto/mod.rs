//! The default method. It pools *experts* log-linearly: the members' average, three views of each member, a
//! logistic correction on all members' logs, and a kernel ridge regression on the joint distance.

mod experts;
mod fit;
mod lbfgs;
mod logistic;
mod panel;
mod pool;
mod predict;
mod ridge;
mod stand_in;
mod tie;
mod trust;

use std::sync::Arc;

use self::stand_in::StandIn;
use self::trust::Trust;
use super::joint::Joint;
use super::opinions::Opinions;
use super::reader::Source;
use crate::error::{Result, ensure};
use crate::kernels::operands::TwoSided;
use crate::parameters::Parameters;
use crate::simd::grid::padded;
use crate::simd::{Line, floats};

/// No fit comes near it, and it keeps any stored model's scores finite.
const LARGEST_COEFFICIENT: f32 = 1e6;

struct KernelExpert {
    joint: Joint,
    /// The kernel is exp(-sharpness × joint distance).
    sharpness: f32,
    /// Classes × landmarks.
    coefficients: TwoSided,
}

struct LinearExpert {
    /// Classes × the joined logs of the members with class scores.
    coefficients: TwoSided,
    offsets: Vec<Line>,
}

struct Pool {
    stand_in: StandIn,
    /// An expert whose weight is 0 is not kept.
    kernel: Option<KernelExpert>,
    linear: Option<LinearExpert>,
    /// In the order of [`experts::visit`].
    weights: Vec<f32>,
    /// -inf for a class with no fit row, which keeps the average's probability.
    bias: Vec<Line>,
    trust: Trust,
}

/// The used members, and their probabilities.
#[derive(Clone)]
struct Members {
    sources: Vec<Source>,
    opinions: Arc<Opinions>,
}

impl Members {
    fn classes(&self) -> usize {
        self.opinions.classes()
    }

    /// Whether their plain average owes nothing to the fit rows. A feature member's probabilities do.
    fn has_given_average(&self) -> bool {
        self.scorers().count() == self.sources.len()
    }

    /// The positions of those with class scores.
    fn scorers(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.sources.len()).filter(|&position| self.sources[position].kind.scores_classes())
    }
}

pub(super) struct Auto {
    members: Members,
    /// Without enough rows to learn from, the answer is the plain average.
    pool: Option<Pool>,
}

fn bias_of(bias: &[f32], is_seen: impl Fn(usize) -> bool) -> Result<Vec<Line>> {
    padded(
        bias.iter().enumerate().map(|(class, &bias)| if is_seen(class) { bias } else { f32::NEG_INFINITY }),
        f32::NEG_INFINITY,
    )
}

impl Auto {
    fn store(&self, parameters: &mut Parameters) -> Result<()> {
        let Some(pool) = &self.pool else { return Ok(()) };
        let classes = self.members.classes();
        let bias = &floats(&pool.bias)[..classes];
        parameters.put("pool.weights", &[pool.weights.len()], &pool.weights)?;
        parameters.put(
            "pool.bias",
            &[classes],
            &bias.iter().map(|&bias| if bias.is_finite() { bias } else { 0.0 }).collect::<Vec<_>>(),
        )?;
        parameters.put(
            "pool.seen",
            &[classes],
            &bias.iter().map(|bias| u32::from(bias.is_finite())).collect::<Vec<_>>(),
        )?;
        pool.trust.store(parameters)?;
        pool.stand_in.store(classes, parameters)?;
        if let Some(KernelExpert { joint, sharpness, coefficients }) = &pool.kernel {
            joint.store("kernel", parameters)?;
            parameters.put("kernel.sharpness", &[1], &[*sharpness])?;
            parameters.put("kernel.coefficients", &[classes, joint.landmarks], coefficients.values())?;
        }
        if let Some(LinearExpert { coefficients, offsets }) = &pool.linear {
            parameters.put(
                "linear.coefficients",
                &[classes, coefficients.rows().columns],
                coefficients.values(),
            )?;
            parameters.put("linear.offsets", &[classes], &floats(offsets)[..classes])?;
        }
        Ok(())
    }

    pub fn restore(sources: Vec<Source>, opinions: &Arc<Opinions>, parameters: &Parameters) -> Result<Self> {
        let members = Members { sources, opinions: opinions.clone() };
        ensure!(
            members.sources.iter().all(|&source| opinions.covers(source)),
            ModelDamaged,
            "a used member has no probabilities"
        );
        let (classes, scorers) = (members.classes(), members.scorers().count());
        let get = |name: &str, shape: &[usize]| {
            parameters.get_where(name, shape, |value: f32| value.abs() <= LARGEST_COEFFICIENT)
        };
        let matrix = |name: &str, columns: usize| TwoSided::new(get(name, &[classes, columns])?, columns);
        let kernel = || {
            let joint = Joint::restore("kernel", &members.sources, classes, parameters)?;
            let sharpness =
                parameters.get_where("kernel.sharpness", &[1], |value: f32| (0.0..=1e3).contains(&value))?[0];
            Ok(KernelExpert {
                coefficients: matrix("kernel.coefficients", joint.landmarks)?,
                joint,
                sharpness,
            })
        };
        let linear = || {
            ensure!(
                scorers > 0,
                ModelDamaged,
                "the model has a linear expert, but no member with class scores"
            );
            let offsets = padded(get("linear.offsets", &[classes])?.into_iter(), 0.0)?;
            Ok(LinearExpert { coefficients: matrix("linear.coefficients", scorers * classes)?, offsets })
        };
        let pool = || {
            let seen: Vec<u32> = parameters.get("pool.seen", &[classes])?;
            Ok(Pool {
                stand_in: StandIn::restore(members.sources.len(), classes, parameters)?,
                kernel: parameters.contains("kernel.sharpness").then(kernel).transpose()?,
                linear: parameters.contains("linear.offsets").then(linear).transpose()?,
                weights: get("pool.weights", &[experts::Layout::new(scorers).count()])?,
                bias: bias_of(&get("pool.bias", &[classes])?, |class| seen[class] != 0)?,
                trust: Trust::restore(members.sources.len(), parameters)?,
            })
        };
        Ok(Self { pool: parameters.contains("pool.trust").then(pool).transpose()?, members })
    }
}
