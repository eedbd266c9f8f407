//! The free filter: an averaged perceptron over all of a layer's inputs.
//!
//! Given votes v, the edge is largest when the unit's sign follows Σ_l v_l W_il y_il on each row i. That is a
//! weighted two-class problem, so epochs of the perceptron alternate with choosing v again.

use rand::seq::SliceRandom;

use super::Rng;
use super::search::Search;
use super::table::{Outputs, Table};
use crate::boost::network::{Node, Term};
use crate::error::Result;
use crate::memory;
use crate::simd::*;

/// The rows that one perceptron learns from.
pub(super) const ROWS: usize = 1024;
const EPOCHS: usize = 4;

pub(super) fn learn(
    level: Level,
    table: &Table,
    (nodes, outputs): (&[Node], &[Outputs]),
    Search { weights, rows, .. }: Search,
    rng: &mut Rng,
) -> Result<Vec<Term>> {
    // Each row gets a constant after its standardised inputs, for the bias.
    let (lines, classes) = (lines_for(nodes.len() + 1), weights.classes);
    let mut points = memory::zeroed::<Line>(rows.len() * lines)?;
    for (block, rows) in points.chunks_mut(LANES * lines).zip(rows.chunks(LANES)) {
        let cells = floats_mut(block);
        for (column, &node) in nodes.iter().enumerate() {
            let (mean, scale) = (table.mean(node), table.scale(node));
            for (point, &row) in cells.chunks_exact_mut(lines * LANES).zip(rows) {
                point[column] = (table.value(node, row as usize, outputs) - mean) * scale;
            }
        }
        cells
            .chunks_exact_mut(lines * LANES)
            .for_each(|point| point[nodes.len()] = (nodes.len() as f32).sqrt() / 2.0);
    }
    let mut targets = memory::with_capacity(rows.len() * classes)?;
    rows.iter().for_each(|&row| targets.extend(weights.row(row as usize).take(classes)));
    let mut order = memory::collect(points.chunks_exact(lines).zip(targets.chunks_exact(classes)))?;
    order.shuffle(rng);
    // The first votes set one row's class against the rest.
    let Some(&(_, first)) = order.first() else { return Ok(Vec::new()) };
    let mut votes = memory::copied(first)?;

    let (mut current, mut average) = (memory::zeroed::<Line>(lines)?, memory::zeroed::<Line>(lines)?);
    for epoch in 0..EPOCHS {
        let signs = memory::collect(votes.iter().map(|vote| vote.signum()))?;
        votes.fill(0.0);
        dispatch!(level, simd => {
            for (seen, (point, targets)) in order.iter().enumerate() {
                let mut sum = splat(simd, 0.0);
                for (weight, value) in current.iter().zip(*point) {
                    sum = weight.load(simd).mul_add(value.load(simd), sum);
                }
                let (sum, mut target) = (sum.reduce_sum(), 0.0);
                for ((vote, sign), weight) in votes.iter_mut().zip(&signs).zip(*targets) {
                    target += sign * weight;
                    *vote += sum.signum() * weight;
                }
                if sum * target <= 0.0 {
                    // A step counts toward the average for as long as it stands.
                    let share = 1.0 - (epoch * order.len() + seen) as f32 / (EPOCHS * order.len()) as f32;
                    for ((weight, mean), value) in current.iter_mut().zip(&mut average).zip(*point) {
                        weight.store(value.load(simd).mul_add(target, weight.load(simd)));
                        mean.store(value.load(simd).mul_add(target * share, mean.load(simd)));
                    }
                }
            }
        });
    }
    let average = &floats(&average)[..nodes.len()];
    let largest = average.iter().fold(0.0, |largest, weight| weight.abs().max(largest));
    let terms = nodes
        .iter()
        .zip(average)
        .map(|(&node, weight)| Term { node, weight: weight / largest * table.scale(node) });
    memory::collect(terms.filter(|term| term.weight.is_normal()))
}
