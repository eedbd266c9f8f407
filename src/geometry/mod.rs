//! Points on spheres and lines: embeddings, maps, means, and the public kernels over them.

mod convert;
pub(crate) mod embed;
pub(crate) mod maps;
pub(crate) mod mean;
mod point_set;
pub(crate) mod points;
mod principal_axis;
mod rejection;
mod steps;

use wide::f64x4;

pub use maps::{exp_map, geodesic, log_map, riemannian_step};
pub use mean::MeanEstimator;
pub use point_set::PointSet;

/// Where points live.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// The unit sphere. The distance is acos(x·y), up to π.
    Sphere,
    /// The lines through the origin, Gr(1, d), where x and -x are one point. The distance is acos|x·y|.
    Lines,
}

/// What a member's outputs are. The caller states it; nothing is guessed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// Class probabilities: none negative, and each row within 0.02 of summing to 1. Quantised rows get
    /// columns × scale / 2 more, and a quantised row of zeros is absent. One column is the probability of class 1.
    #[default]
    Probs,
    /// Logits or log-probabilities: finite, or -inf in part of a row. One column is the logit of class 1.
    Logits,
    /// Feature vectors of any width, whose scale and sign do not matter. A row of zeros is absent.
    Features,
    /// Any finite values, taken as they are. For boosting only.
    Raw,
}

impl Kind {
    /// The name used in model files and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Probs => "probs",
            Self::Logits => "logits",
            Self::Features => "features",
            Self::Raw => "raw",
        }
    }

    /// Whether the member has a column per class.
    pub fn scores_classes(self) -> bool {
        matches!(self, Self::Probs | Self::Logits)
    }

    /// The width of the point made from a row of `columns` values.
    pub(crate) fn point_columns(self, columns: usize) -> usize {
        if self.scores_classes() { columns.max(2) } else { columns }
    }

    pub(crate) fn space(self) -> Space {
        if self.scores_classes() { Space::Sphere } else { Space::Lines }
    }

    pub(crate) fn angles(self) -> crate::kernels::arcs::Angles {
        use crate::kernels::arcs::Angles;
        if self.scores_classes() { Angles::Orthant } else { Angles::Lines }
    }
}

pub(crate) fn dot(x: &[f64], y: &[f64]) -> f64 {
    // Four sums, which do not wait on each other.
    let len = x.len().min(y.len());
    let ((x_quads, x_rest), (y_quads, y_rest)) = (x[..len].as_chunks::<4>(), y[..len].as_chunks::<4>());
    let quads = x_quads.iter().zip(y_quads).map(|(x, y)| f64x4::from_array(*x) * f64x4::from_array(*y));
    let rest: f64 = x_rest.iter().zip(y_rest).map(|(x, y)| x * y).sum();
    quads.fold(f64x4::ZERO, |sum, quad| sum + quad).reduce_add() + rest
}

fn norm(x: &[f64]) -> f64 {
    dot(x, x).sqrt()
}

fn normalize(x: &mut [f64]) {
    let factor = norm(x).recip();
    x.iter_mut().for_each(|value| *value *= factor);
}
