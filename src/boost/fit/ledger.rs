//! The weights and the held-out scores, which move together whenever votes are added or taken back.

use super::held_out::Tally;
use super::weights::Weights;
use crate::context::Context;
use crate::error::Result;
use crate::memory;

/// The δ in α = ½ ln((1 + γ + δ) / (1 - γ + δ)), which keeps α finite at edge 1.
const SMOOTHING: f64 = 1e-9;
/// Above this edge, sums in f32 cannot tell how much is wrong, or whether anything is.
const NEARLY_PERFECT: f64 = 0.999;

/// Votes on a partition of the rows into leaves.
pub(super) struct Ballot {
    /// Leaves × classes.
    pub votes: Vec<i8>,
    /// Under the present weights. It is 1 only if the votes are right about every row and class.
    pub edge: f64,
    pub alpha: f64,
}

pub(super) struct Ledger {
    pub weights: Weights,
    pub tally: Tally,
    pub rate: f64,
}

impl Ledger {
    /// The best votes and their α. Unless the leaves are free there are two, which vote -v and v.
    pub fn elect(
        &self,
        context: &mut Context,
        leaf_of_row: &[u8],
        leaves: usize,
        are_free: bool,
    ) -> Result<Ballot> {
        let sums = self.weights.leaf_sums(context, leaf_of_row, leaves)?;
        let sign = |sum: f64| if sum > 0.0 { 1 } else { -1 };
        let mut votes = memory::collect(sums.iter().map(|&sum| sign(sum)))?;
        if !are_free {
            let classes = self.weights.classes;
            for class in 0..classes {
                let vote = sign(sums[classes + class] - sums[class]);
                (votes[class], votes[classes + class]) = (-vote, vote);
            }
        }
        let mut edge = edge_of(&votes, &sums);
        if edge > NEARLY_PERFECT {
            let wrong = self.weights.share_against(leaf_of_row, &votes);
            edge = if wrong > 0.0 { 1.0 - (2.0 * wrong).max(f64::EPSILON) } else { 1.0 };
        }
        Ok(Ballot { votes, edge, alpha: self.alpha(edge) })
    }

    /// It is rounded as the model keeps it, since the weights must follow the model.
    pub fn alpha(&self, edge: f64) -> f64 {
        f64::from((self.rate * ((1.0 + edge + SMOOTHING) / (1.0 - edge + SMOOTHING)).ln() / 2.0) as f32)
    }

    /// Votes and an α that are already settled, with their edge now.
    pub fn recount(
        &self,
        context: &mut Context,
        leaf_of_row: &[u8],
        votes: &[i8],
        alpha: f64,
    ) -> Result<Ballot> {
        let sums = self.weights.leaf_sums(context, leaf_of_row, votes.len() / self.weights.classes)?;
        Ok(Ballot { votes: memory::copied(votes)?, edge: edge_of(votes, &sums), alpha })
    }

    /// Adds the votes to the sum. A negative α takes them back.
    pub fn cast(&mut self, context: &mut Context, leaf_of_row: &[u8], ballot: &Ballot) -> Result<()> {
        self.tally.add(leaf_of_row, &ballot.votes, ballot.alpha as f32);
        self.weights.update(context, leaf_of_row, &ballot.votes, ballot.alpha, ballot.edge)
    }

    /// Drops every vote.
    pub fn restart(&mut self, labels: &[i32], row_weights: &[f32]) {
        self.weights.restart(labels, row_weights);
        self.tally.restart();
    }
}

fn edge_of(votes: &[i8], sums: &[f64]) -> f64 {
    votes.iter().zip(sums).map(|(&vote, sum)| f64::from(vote) * sum).sum::<f64>().clamp(-1.0, 1.0)
}
