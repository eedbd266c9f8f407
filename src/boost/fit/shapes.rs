//! The filters' definitions: from a shape's parameters to its terms. Nothing here is random.

use super::inputs::Neighbour;
use super::measure::Measure;
use crate::boost::network::{Node, Term};
use crate::error::Result;
use crate::memory;

/// How a shape weighs the nodes inside it.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub contrast: bool,
    pub gaussian: bool,
}

impl Form {
    /// The weight at `distance`, where a Gaussian has fallen to e^-2 at the `radius`.
    fn weight(self, distance: f32, radius: f32) -> f32 {
        if self.gaussian && radius > 0.0 { (-2.0 * (distance / radius).powi(2)).exp() } else { 1.0 }
    }
}

/// The Viola-Jones patterns, as the weights of equal cells.
pub(super) const HAAR_PATTERNS: [&[&[f32]]; 5] = [
    &[&[1.0, -1.0]],
    &[&[1.0], &[-1.0]],
    &[&[-1.0, 2.0, -1.0]],
    &[&[-1.0], &[2.0], &[-1.0]],
    &[&[1.0, -1.0], &[-1.0, 1.0]],
];

/// A pattern whose first pixel is at `origin`, with cells of `cell` pixels, both as [row, column]. Its terms
/// are the integrals at the cells' corners.
pub(super) fn haar(
    pattern: &[&[f32]],
    origin: [usize; 2],
    cell: [usize; 2],
    image_width: usize,
) -> Vec<Term> {
    let at =
        |row: usize, column: usize| pattern.get(row).and_then(|cells| cells.get(column)).map_or(0.0, |&w| w);
    let mut terms = Vec::new();
    for row in 0..=pattern.len() {
        for column in 0..=pattern[0].len() {
            let (up, left) = (row.wrapping_sub(1), column.wrapping_sub(1));
            let weight = at(up, left) + at(row, column) - at(up, column) - at(row, left);
            let (rows, columns) = (origin[0] + row * cell[0], origin[1] + column * cell[1]);
            if rows > 0 && columns > 0 {
                terms.push(Term {
                    node: Node::Integral(((rows - 1) * image_width + columns - 1) as u32),
                    weight,
                });
            }
        }
    }
    terms
}

/// The nodes in the box that two span. With `halved`, those past the middle of that axis are negative.
pub(super) fn rectangle(
    nodes: &[Node],
    measure: &Measure,
    corners: [Node; 2],
    halved: Option<usize>,
) -> Result<Vec<Term>> {
    let [first, second] = corners.map(|corner| measure.coordinates(corner));
    let mut terms = Vec::new();
    for &node in nodes {
        let position = measure.coordinates(node);
        if position
            .iter()
            .zip(first.iter().zip(second))
            .all(|(x, (a, b))| (a.min(*b)..=a.max(*b)).contains(x))
        {
            let is_past = halved.is_some_and(|axis| position[axis] > first[axis].midpoint(second[axis]));
            memory::push(&mut terms, Term { node, weight: if is_past { -1.0 } else { 1.0 } })?;
        }
    }
    Ok(balanced(terms))
}

/// The nodes within `radius` of a centre, from its neighbours. In contrast, those from there to `ring` are
/// negative.
pub(super) fn circle(around: &[Neighbour], radius: f32, ring: f32, form: Form) -> Vec<Term> {
    let reach = if form.contrast { ring } else { radius };
    let term = |&(node, distance): &Neighbour| match distance <= radius {
        true => Term { node, weight: form.weight(distance, radius) },
        false => Term { node, weight: -form.weight(distance, ring) },
    };
    balanced(around.iter().take_while(|(_, distance)| *distance <= reach).map(term).collect())
}

/// The nodes whose distances to two foci sum to at most `radius`. In contrast those nearer to the second are
/// negative, and those midway are left out.
pub(super) fn ellipse(nodes: &[(Node, [f32; 2])], radius: f32, form: Form) -> Vec<Term> {
    let term = |&(node, [first, second]): &(Node, [f32; 2])| {
        let sign = if form.contrast && second < first { -1.0 } else { 1.0 };
        let is_inside = first + second <= radius && !(form.contrast && first == second);
        is_inside.then(|| Term { node, weight: sign * form.weight(first + second, radius) })
    };
    balanced(nodes.iter().filter_map(term).collect())
}

/// Scales the negative weights to cancel the positive ones, so that a contrast is 0 where all nodes agree.
fn balanced(mut terms: Vec<Term>) -> Vec<Term> {
    let total = |sign: f32| terms.iter().map(|term| (sign * term.weight).max(0.0)).sum::<f32>();
    let (positive, negative) = (total(1.0), total(-1.0));
    if positive > 0.0 {
        terms.iter_mut().filter(|term| term.weight < 0.0).for_each(|term| term.weight *= positive / negative);
    }
    terms
}
