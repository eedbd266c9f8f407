//! The growth rules: which layers may propose a unit, and which layers read it.

use std::ops::Range;

use super::layer::Layer;
use crate::boost::options::Growth;
use crate::boost::recipe::Recipe;

/// Soft growth is two layers: the first reads the features, and the second reads those and every unit.
pub(super) struct Schedule<'a> {
    recipe: &'a Recipe<'a>,
    /// The highest layer that has started.
    top: usize,
}

impl<'a> Schedule<'a> {
    pub fn new(recipe: &'a Recipe<'a>) -> Self {
        Self { recipe, top: 0 }
    }

    /// Whether it is time for [`Self::advance`].
    pub fn is_due(&self, round: usize, layers: &[Layer]) -> bool {
        match self.recipe.options.growth {
            Growth::Strong => layers[self.top].size >= self.recipe.layer_size,
            _ => round >= self.recipe.options.warm_up,
        }
    }

    /// Starts the next layer, or ends the warm-up. It returns false if there is nothing left to start.
    pub fn advance(&mut self) -> bool {
        let (last, before) = (self.recipe.layers - 1, self.top);
        self.top = if self.recipe.options.growth == Growth::Strong { last.min(before + 1) } else { last };
        self.top > before
    }

    /// The layers that propose a unit.
    pub fn open_layers(&self, layers: &[Layer]) -> Vec<usize> {
        let lowest = if self.recipe.options.growth == Growth::Strong { self.top } else { 0 };
        let has_room =
            |&layer: &usize| self.recipe.options.replacement || layers[layer].size < self.recipe.layer_size;
        (lowest..=self.top).filter(has_room).collect()
    }

    pub fn readers_of_features(&self) -> Range<usize> {
        let options = self.recipe.options;
        0..if options.degenerate || options.growth == Growth::Soft { self.recipe.layers } else { 1 }
    }

    /// The layers that read a unit of `layer`.
    pub fn readers_of(&self, layer: usize) -> Range<usize> {
        match self.recipe.options.growth {
            Growth::Soft => 1..2,
            _ if self.recipe.options.degenerate => layer + 1..self.recipe.layers,
            _ => layer + 1..self.recipe.layers.min(layer + 2),
        }
    }
}
