//! The nodes that a layer may read, and which of them are near each other.

use super::measure::Measure;
use crate::boost::network::Node;
use crate::error::Result;
use crate::limits::MAX_NEIGHBOURS;
use crate::memory;

/// A node with its distance from another.
pub(super) type Neighbour = (Node, f32);

#[derive(Default)]
pub(super) struct Inputs {
    /// Ascending.
    nodes: Vec<Node>,
    /// Per node, its nearest nodes, and how many nodes there were when they were found.
    neighbourhoods: Vec<(Vec<Neighbour>, usize)>,
}

impl Inputs {
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Adds a node that comes after all the others.
    pub fn push(&mut self, node: Node) -> Result<()> {
        memory::push(&mut self.neighbourhoods, (Vec::new(), 0))?;
        memory::push(&mut self.nodes, node)
    }

    pub fn remove(&mut self, node: Node) {
        let Ok(index) = self.nodes.binary_search(&node) else { return };
        self.nodes.remove(index);
        self.neighbourhoods.remove(index);
        self.neighbourhoods.iter_mut().for_each(|(nearest, _)| nearest.retain(|(other, _)| *other != node));
    }

    /// The node at `index`, and then those nearest to it. They are looked for again only once the inputs
    /// have grown by a quarter, since that takes a pass over them all.
    pub fn around(&mut self, index: usize, measure: &Measure) -> Result<&[Neighbour]> {
        let (centre, (nearest, known)) = (self.nodes[index], &mut self.neighbourhoods[index]);
        if self.nodes.len() * 4 > *known * 5 {
            let mut all = memory::with_capacity(self.nodes.len())?;
            for &node in &self.nodes {
                all.push((node, measure.between(centre, node)?));
            }
            let order = |a: &Neighbour, b: &Neighbour| {
                a.1.total_cmp(&b.1).then_with(|| (a.0 != centre, a.0).cmp(&(b.0 != centre, b.0)))
            };
            if all.len() > MAX_NEIGHBOURS + 1 {
                all.select_nth_unstable_by(MAX_NEIGHBOURS, order);
                all.truncate(MAX_NEIGHBOURS + 1);
            }
            all.sort_unstable_by(order);
            (*nearest, *known) = (memory::copied(&all)?, self.nodes.len());
        }
        Ok(nearest)
    }
}
