//! The choices that a fit takes.

use crate::error::{Result, ensure};
use crate::geometry::MeanEstimator;

/// How a model combines its members.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Method {
    /// Judges the members jointly, and learns how far to trust each. The most accurate.
    #[default]
    Auto,
    /// The paper's mixture of one Gaussian per member and class. The smallest and fastest model.
    Gaussian,
    /// The paper's mixture of kernel density estimates. The model holds every fit row of its used members.
    Kde,
    /// A boosted classifier, which [`Model::boost`](crate::Model::boost) fits.
    Boost,
}

impl Method {
    /// The name used in model files and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Gaussian => "gaussian",
            Self::Kde => "kde",
            Self::Boost => "boost",
        }
    }

    pub(crate) fn is_mixture(self) -> bool {
        matches!(self, Self::Gaussian | Self::Kde)
    }
}

/// Options for [`Model::fit`](crate::Model::fit). The defaults need no tuning.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FitOptions {
    /// The method.
    pub method: Method,
    /// Use at most this many members, so that the rest need not be run.
    pub max_members: Option<usize>,
    /// Seeds the sampling of rows. The same data and seed give the same model.
    pub seed: u64,
    /// For the mixtures: give every class the same prior, not its share of the fit rows.
    pub equal_priors: bool,
    /// For the mixtures: how each class's mean is found.
    pub mean_estimator: MeanEstimator,
    /// For the mixtures: a fixed step for the descent on the weights, in place of the line search.
    pub fixed_step: Option<f64>,
    /// For the mixtures: the most steps of that descent; 10,000 if unset.
    pub max_steps: Option<usize>,
}

impl FitOptions {
    /// The defaults for one method.
    pub fn new(method: Method) -> Self {
        Self { method, ..Self::default() }
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure!(
            self.method != Method::Boost,
            InvalidArgument,
            "boosting has its own call, with its own options"
        );
        ensure!(
            self.max_members != Some(0),
            InvalidArgument,
            "the member budget is 0; a model needs at least one member"
        );
        let for_mixtures = [
            ("equal priors", self.equal_priors),
            ("the incremental mean", self.mean_estimator != MeanEstimator::Converged),
            ("a fixed step", self.fixed_step.is_some()),
            ("a limit on steps", self.max_steps.is_some()),
        ];
        for (option, is_set) in for_mixtures {
            ensure!(
                !is_set || self.method.is_mixture(),
                InvalidArgument,
                "only gaussian and kde take {option}"
            );
        }
        if let Some(step) = self.fixed_step {
            ensure!(
                step > 0.0 && step.is_finite(),
                InvalidArgument,
                "the fixed step is {step}; it must be positive"
            );
        }
        Ok(())
    }
}
