//! AdaBoost.MH and its predictions from their definitions, in f64.

use arcmix::{Model, Node, Unit};

use crate::support::data::Set;

/// Rows × classes of W∘y.
pub struct Weights(Vec<Vec<f64>>);

impl Weights {
    pub fn new(labels: &[i32], classes: usize, row_weights: &[f32]) -> Self {
        let total: f64 = row_weights.iter().map(|&weight| f64::from(weight)).sum();
        let row = |(&label, &weight): (&i32, &f32)| {
            let half = f64::from(weight) / total / 2.0;
            (0..classes)
                .map(|class| if class == label as usize { half } else { -half / (classes - 1) as f64 })
                .collect()
        };
        Self(labels.iter().zip(row_weights).map(row).collect())
    }

    /// g_l = Σ_i W_il y_il φ_i.
    pub fn correlations(&self, phi: impl Fn(usize) -> f64) -> Vec<f64> {
        let sum = |class: usize| self.0.iter().enumerate().map(|(row, cells)| cells[class] * phi(row)).sum();
        (0..self.0[0].len()).map(sum).collect()
    }

    /// Adds the votes `h(row, class)`, and gives their edge and α.
    pub fn add(&mut self, rate: f64, h: impl Fn(usize, usize) -> f64) -> (f64, f64) {
        let edge: f64 = (0..self.0[0].len()).map(|class| self.correlations(|row| h(row, class))[class]).sum();
        let alpha = rate * ((1.0 + edge) / (1.0 - edge)).ln() / 2.0;
        for (row, cells) in self.0.iter_mut().enumerate() {
            for (class, cell) in cells.iter_mut().enumerate() {
                *cell *= (-alpha * h(row, class) * cell.signum()).exp();
            }
        }
        let total: f64 = self.0.iter().flatten().map(|cell| cell.abs()).sum();
        self.0.iter_mut().flatten().for_each(|cell| *cell /= total);
        (edge, alpha)
    }

    /// The weight of the cells whose score does not have their sign.
    pub fn error(&self, scores: &[Vec<f64>]) -> f64 {
        let cells = self.0.iter().flatten().zip(scores.iter().flatten());
        cells.filter(|(cell, score)| **cell * **score <= 0.0).map(|(cell, _)| cell.abs()).sum()
    }
}

/// A stump: its feature, or none for the constant, and its threshold.
pub type Stump = (Option<usize>, f64);

/// The constant, and a stump midway between each two neighbouring values of each feature.
pub fn every_stump(set: &Set) -> Vec<Stump> {
    let mut stumps = vec![(None, -1.0)];
    for feature in 0..set.members[0].columns {
        let mut values: Vec<f64> = set.members[0].rows().map(|row| f64::from(row[feature])).collect();
        values.sort_by(f64::total_cmp);
        values.dedup();
        stumps.extend(values.windows(2).map(|pair| (Some(feature), (pair[0] + pair[1]) / 2.0)));
    }
    stumps
}

pub fn stump_output(set: &Set, (feature, threshold): Stump, row: usize) -> f64 {
    let member = &set.members[0];
    let value = feature.map_or(0.0, |feature| member.values[row * member.columns + feature]);
    if f64::from(value) > threshold { 1.0 } else { -1.0 }
}

/// For each unit, the side that a row is on, or `None` if its tree sends the row elsewhere.
///
/// Filters are summed in f32 and in order, as the manual says: a threshold leaves no room for tolerance.
pub fn sides(model: &Model, units: &[Unit], row: &[f32]) -> Vec<Option<bool>> {
    let integral = |pixel: usize| {
        let width = model.description().boosting.as_ref().unwrap().image.unwrap().width;
        row.chunks(width)
            .take(pixel / width + 1)
            .map(|line| line[..=pixel % width].iter().sum::<f32>())
            .sum::<f32>()
    };
    let (mut outputs, mut sides) = (Vec::<bool>::new(), Vec::new());
    for unit in units {
        let value = |node| match node {
            Node::Feature(column) => row[column as usize],
            Node::Integral(pixel) => integral(pixel as usize),
            Node::Unit(input) => [-1.0, 1.0][usize::from(outputs[input as usize])],
        };
        let is_above =
            unit.terms.iter().map(|term| term.weight * value(term.node)).sum::<f32>() > unit.threshold;
        let is_reached = unit.branch.is_none_or(|branch| sides[branch.parent as usize] == Some(branch.above));
        outputs.push(is_above);
        sides.push(is_reached.then_some(is_above));
    }
    sides
}

pub fn vote(unit: &Unit, side: Option<bool>, class: usize) -> f64 {
    side.map_or(0.0, |above| f64::from(unit.votes[usize::from(above) * unit.votes.len() / 2 + class]))
}

/// Rows × classes: Σ α v φ of one copy.
pub fn scores(model: &Model, copy: usize, set: &Set) -> Vec<Vec<f64>> {
    let units = model.units(copy).unwrap();
    let score_row = |row: &[f32]| {
        let sides = sides(model, units, row);
        let score = |class| {
            units
                .iter()
                .zip(&sides)
                .map(|(unit, &side)| f64::from(unit.alpha) * vote(unit, side, class))
                .sum()
        };
        (0..model.description().classes).map(score).collect()
    };
    set.members[0].rows().map(score_row).collect()
}

pub fn probabilities(model: &Model, copy: usize, set: &Set) -> Vec<f32> {
    let temperature = f64::from(model.temperature(copy).unwrap());
    let softmax = |scores: &Vec<f64>| {
        let share =
            |own: &f64| scores.iter().map(|score| ((score - own) / temperature).exp()).sum::<f64>().recip();
        scores.iter().map(|own| share(own) as f32).collect::<Vec<_>>()
    };
    scores(model, copy, set).iter().flat_map(softmax).collect()
}
