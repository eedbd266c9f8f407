//! Pulls the members' weights in the pool toward each other.
//!
//! Fifty runs of one recipe should share their weights, and a mixed bag should not. The strength of the pull
//! is the one under which the labels are most probable, in Laplace's approximation.

use super::experts::Layout;
use crate::ensemble::square::Square;
use crate::error::Result;

const STRENGTHS: [f64; 6] = [0.0, 4.0, 32.0, 256.0, 2048.0, 16_384.0];
/// The nats that each further strength must gain. The approximation favours a tie where few rows are wrong.
const DOUBT: f64 = 1.5;

/// The penalty: strength / 2 × the squared deviations of weight × spread from its mean over the members.
pub(super) struct Tie {
    /// For each view, every member's expert and its spread.
    views: Vec<Vec<(usize, f64)>>,
    strength: f64,
}

impl Tie {
    /// It starts with no strength.
    pub fn new(layout: Layout, spreads: &[f64]) -> Self {
        let experts = |view| (0..layout.scorers).map(move |slot| layout.member(slot).start + view);
        let of_view = |view| experts(view).map(|expert| (expert, spreads[expert])).collect();
        Self { views: (0..layout.member(0).len()).map(of_view).collect(), strength: 0.0 }
    }

    /// The penalty and its gradient.
    pub fn at(&self, x: &[f32]) -> (f64, Vec<f64>) {
        let (mut penalty, mut gradient) = (0.0, vec![0.0; x.len()]);
        for view in &self.views {
            let effect = |&(expert, spread): &(usize, f64)| f64::from(x[expert]) * spread;
            let mean = view.iter().map(effect).sum::<f64>() / view.len() as f64;
            for member @ &(expert, spread) in view {
                penalty += self.strength / 2.0 * (effect(member) - mean).powi(2);
                gradient[expert] = self.strength * (effect(member) - mean) * spread;
            }
        }
        (penalty, gradient)
    }

    pub fn add_curvature(&self, hessian: &mut Square) {
        for view in &self.views {
            for (&(row, left), &(column, right)) in view.iter().flat_map(|a| view.iter().map(move |b| (a, b)))
            {
                let centring = f64::from(row == column) - 1.0 / view.len() as f64;
                hessian[(row, column)] += self.strength * left * right * centring;
            }
        }
    }

    /// Chooses the strength at `x`, the best weights without a tie. `ridge` is the pull that each weight has
    /// already, and `whitener` factors the inverse of the Hessian there with this tie's curvature added.
    pub fn choose_strength(
        &mut self,
        x: &[f32],
        ridge: f64,
        whitener: impl Fn(&Self) -> Result<Square>,
    ) -> Result<()> {
        let deviations: usize = self.views.iter().map(|view| view.len().saturating_sub(1)).sum();
        let mut best = (f64::INFINITY, 0.0);
        for (rank, strength) in STRENGTHS.into_iter().enumerate() {
            self.strength = strength;
            let ((penalty, gradient), whitener) = (self.at(x), whitener(self)?);
            let diagonal = whitener.values.iter().step_by(whitener.size + 1).filter(|value| **value > 0.0);
            let surprise = penalty
                - whitener.times(&gradient).iter().map(|value| value * value).sum::<f64>() / 2.0
                - diagonal.map(|value| value.ln()).sum::<f64>()
                - deviations as f64 / 2.0 * (ridge + strength).ln()
                + rank as f64 * DOUBT;
            if surprise < best.0 {
                best = (surprise, strength);
            }
        }
        self.strength = best.1;
        Ok(())
    }
}
