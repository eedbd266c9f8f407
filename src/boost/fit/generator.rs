//! Draws filters from their families, which are far too large to list.

use rand::RngExt;

use super::Rng;
use super::inputs::Inputs;
use super::measure::Measure;
use super::shapes::{self, Form, HAAR_PATTERNS};
use super::table::Table;
use crate::boost::network::{Node, Term};
use crate::boost::options::{Contrast, Filter, Image};
use crate::boost::recipe::Recipe;
use crate::error::Result;

/// The most nodes in a disc or an ellipsoid, but for ties. Larger ones cost more and are seldom chosen.
const MOST_NODES: usize = 32;
/// An ellipsoid is cut from this many of its first focus's neighbours.
const ELLIPSOID_REACH: usize = 64;

pub(super) struct Generator<'a, 'b> {
    pub recipe: &'a Recipe<'b>,
    pub table: &'a Table,
    pub measure: &'a Measure<'b>,
    pub inputs: &'a mut Inputs,
    pub rng: &'a mut Rng,
}

impl Generator<'_, '_> {
    /// A filter around the input at `anchor`. Free filters are learned, not drawn, so they have no terms.
    pub fn draw(&mut self, family: Filter, anchor: usize) -> Result<Vec<Term>> {
        let options = self.recipe.options;
        let contrast = match options.contrast {
            Contrast::Mixed => self.rng.random_ratio(if family == Filter::Double { 2 } else { 3 }, 4),
            always_or_never => always_or_never == Contrast::Always,
        };
        let (form, node) = (Form { contrast, gaussian: options.gaussian }, self.inputs.nodes()[anchor]);
        let mut terms = match family {
            Filter::Single => return Ok(vec![Term { node, weight: 1.0 }]),
            Filter::Haar => return Ok(options.image.map_or(Vec::new(), |image| self.haar(image))),
            Filter::Free => Vec::new(),
            Filter::Double => self.double(anchor, contrast)?,
            Filter::Rectangular => self.rectangle(anchor, contrast)?,
            Filter::Circular => self.circle(anchor, form)?,
            Filter::Ellipsoidal => self.ellipse(anchor, form)?,
        };
        // Pixels share a unit of measure. Other features, and pixels beside units, must be given one.
        if options.image.is_none() || terms.iter().any(|term| term.node.unit().is_some()) {
            terms.iter_mut().for_each(|term| term.weight *= self.table.scale(term.node));
        }
        Ok(terms)
    }

    /// From 1 to `most`, with each doubling equally likely.
    fn size(&mut self, most: usize) -> usize {
        (((most + 1) as f32).powf(self.rng.random()) as usize).clamp(1, most.max(1))
    }

    fn haar(&mut self, image: Image) -> Vec<Term> {
        let fits = |pattern: &&[&[f32]]| pattern.len() <= image.height && pattern[0].len() <= image.width;
        let patterns: Vec<_> = HAAR_PATTERNS.into_iter().filter(fits).collect();
        if patterns.is_empty() {
            return vec![Term { node: Node::Feature(0), weight: 1.0 }];
        }
        let pattern = patterns[self.rng.random_range(0..patterns.len())];
        let [(top, cell_height), (left, cell_width)] =
            [(image.height, pattern.len()), (image.width, pattern[0].len())].map(|(pixels, cells)| {
                let cell = self.size(pixels / cells);
                (self.rng.random_range(0..=pixels - cell * cells), cell)
            });
        shapes::haar(pattern, [top, left], [cell_height, cell_width], image.width)
    }

    /// One of the `nearest` other nodes, or the anchor itself if it is alone.
    fn neighbour(&mut self, anchor: usize, nearest: usize) -> Result<Node> {
        let around = self.inputs.around(anchor, self.measure)?;
        Ok(around[self.rng.random_range(1..=nearest.min(around.len() - 1).max(1)) % around.len()].0)
    }

    fn double(&mut self, anchor: usize, contrast: bool) -> Result<Vec<Term>> {
        let (first, count) = (self.inputs.nodes()[anchor], self.inputs.nodes().len());
        let second = match self.recipe.options.near {
            Some(nearest) => self.neighbour(anchor, nearest)?,
            None => self.inputs.nodes()[(anchor + self.rng.random_range(1..count.max(2))) % count],
        };
        let mut terms = vec![Term { node: first, weight: 1.0 }];
        terms.extend(
            (second != first).then_some(Term { node: second, weight: if contrast { -1.0 } else { 1.0 } }),
        );
        Ok(terms)
    }

    fn rectangle(&mut self, anchor: usize, contrast: bool) -> Result<Vec<Term>> {
        let corners = [self.inputs.nodes()[anchor], self.neighbour(anchor, usize::MAX)?];
        let [first, second] = corners.map(|corner| self.measure.coordinates(corner));
        let start = self.rng.random_range(0..first.len());
        let halved =
            (start..first.len()).chain(0..start).find(|&axis| contrast && first[axis] != second[axis]);
        shapes::rectangle(self.inputs.nodes(), self.measure, corners, halved)
    }

    fn circle(&mut self, anchor: usize, form: Form) -> Result<Vec<Term>> {
        // In contrast the ring takes its share of the nodes, and is one to three times the disc.
        let most = MOST_NODES.min(self.inputs.nodes().len()) / if form.contrast { 2 } else { 1 };
        let disc = self.size(most);
        let ring = disc + self.rng.random_range(disc..=3 * disc);
        let around = self.inputs.around(anchor, self.measure)?;
        let radius = around[disc.min(around.len()) - 1].1;
        let past_disc = around.partition_point(|(_, distance)| *distance <= radius);
        let ring = around[ring.max(past_disc + 1).min(around.len()) - 1].1;
        Ok(shapes::circle(around, radius, ring, form))
    }

    fn ellipse(&mut self, anchor: usize, form: Form) -> Result<Vec<Term>> {
        let (second, size) = (self.neighbour(anchor, MOST_NODES)?, self.size(MOST_NODES - 1));
        let mut nodes = Vec::with_capacity(ELLIPSOID_REACH);
        for &(node, distance) in self.inputs.around(anchor, self.measure)?.iter().take(ELLIPSOID_REACH) {
            nodes.push((node, [distance, self.measure.between(node, second)?]));
        }
        let mut sums: Vec<f32> = nodes.iter().map(|(_, [first, second])| first + second).collect();
        let radius = *sums.select_nth_unstable_by(size.min(nodes.len() - 1), f32::total_cmp).1;
        Ok(shapes::ellipse(&nodes, radius, form))
    }
}
