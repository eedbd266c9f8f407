//! What a boosted model holds, and its parts as models of their own.

use super::boost::{FILTERS, GROWTHS, arcmix_filters, arcmix_growth};
use super::context::{arcmix_context, call};
use super::describe::entry;
use super::model::arcmix_model;
use super::pointers::{buffer, code, create, growable, object, write_struct};
use super::status::arcmix_status;
use crate::boost::{Filter, Node};

/// What a boosted model is made of. Set `struct_size`, and `arcmix_boost_describe` fills in the rest.
#[repr(C)]
pub struct arcmix_boost_info {
    /// `sizeof(arcmix_boost_info)`.
    pub struct_size: usize,
    /// The copies whose probabilities are averaged: 1 without bagging.
    pub copies: usize,
    /// The rounds of the copy asked for.
    pub rounds: usize,
    /// Its units. A tree has one per split.
    pub units: usize,
    /// The families of the first layer.
    pub filters: arcmix_filters,
    /// The families of the upper layers.
    pub upper_filters: arcmix_filters,
    /// How the layers grew.
    pub growth: arcmix_growth,
    /// What the copy's sums of votes are divided by, before the softmax.
    pub temperature: f32,
    /// The layers that hold units, in any copy.
    pub layers: usize,
    /// The most leaves of each round's tree.
    pub leaves: usize,
    /// The picture's rows, or 0 if there is none.
    pub image_height: usize,
    /// The pixels in each of them.
    pub image_width: usize,
}

/// What a filter's term reads.
pub type arcmix_node = i32;

/// A column of the members' joined columns.
pub const ARCMIX_NODE_FEATURE: arcmix_node = 0;
/// The sum of the image's pixels that are neither below nor to the right of this one.
pub const ARCMIX_NODE_INTEGRAL: arcmix_node = 1;
/// An earlier unit's output, -1 or +1.
pub const ARCMIX_NODE_UNIT: arcmix_node = 2;

/// One term of a filter.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub struct arcmix_term {
    /// What is read.
    pub node: arcmix_node,
    /// Which column, pixel or unit.
    pub index: u32,
    /// What it is multiplied by.
    pub weight: f32,
}

/// A threshold on a filter, whose output is +1 above it and -1 elsewhere. Set `struct_size`, and
/// `arcmix_boost_unit` fills in the rest.
#[repr(C)]
pub struct arcmix_unit {
    /// `sizeof(arcmix_unit)`.
    pub struct_size: usize,
    /// The threshold.
    pub threshold: f32,
    /// The weight of its votes. It is 0 for a unit that only supplies other units.
    pub alpha: f32,
    /// The round that added it, from 0.
    pub round: u32,
    /// Its layer, from 0.
    pub layer: u32,
    /// For a tree's inner split, the unit that sends rows to it.
    pub parent: u32,
    /// The output of `parent` on those rows, -1 or +1; 0 for a unit that votes on every row.
    pub parent_output: i32,
    /// A vote per class for output -1, and then one per class for +1. Each is -1 or +1, or 0 on a side that a
    /// tree splits further. The model owns them.
    pub votes: *const i8,
    /// The terms of its filter. With none the filter is 0, and the unit is a constant.
    pub term_count: usize,
}

growable!(arcmix_boost_info, arcmix_unit);

/// Describes one copy of a boosted model. Without bagging, `copy` is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_boost_describe(
    context: *mut arcmix_context,
    model: *const arcmix_model,
    copy: usize,
    info: *mut arcmix_boost_info,
) -> arcmix_status {
    let bits = |filters: &[Filter]| {
        FILTERS.iter().filter(|(_, one)| filters.contains(one)).map(|(bit, _)| bit).sum()
    };
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |_| {
            let model = &object("model", model)?.inner;
            let (boosting, units) = (model.boosted()?.1, model.units(copy)?);
            let filled = arcmix_boost_info {
                struct_size: 0,
                copies: boosting.copies,
                rounds: units.last().map_or(0, |unit| unit.round as usize + 1),
                units: units.len(),
                filters: bits(&boosting.filters),
                upper_filters: bits(&boosting.upper_filters),
                growth: code(boosting.growth, GROWTHS),
                temperature: model.temperature(copy)?,
                layers: boosting.layers,
                leaves: boosting.leaves,
                image_height: boosting.image.map_or(0, |image| image.height),
                image_width: boosting.image.map_or(0, |image| image.width),
            };
            write_struct("info", info, &filled)
        })
    }
}

/// Describes the unit at `index` of one copy. Unless `terms` is NULL, it also writes the unit's filter there,
/// where there is room for `capacity` terms.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_boost_unit(
    context: *mut arcmix_context,
    model: *const arcmix_model,
    copy: usize,
    index: usize,
    terms: *mut arcmix_term,
    capacity: usize,
    unit: *mut arcmix_unit,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |_| {
            let found = entry(object("model", model)?.inner.units(copy)?, index, "units")?;
            let wanted = if terms.is_null() { 0 } else { found.terms.len() };
            for (to, term) in buffer("terms", terms, capacity, wanted)?.iter_mut().zip(&found.terms) {
                let (node, index) = match term.node {
                    Node::Feature(column) => (ARCMIX_NODE_FEATURE, column),
                    Node::Integral(pixel) => (ARCMIX_NODE_INTEGRAL, pixel),
                    Node::Unit(unit) => (ARCMIX_NODE_UNIT, unit),
                };
                *to = arcmix_term { node, index, weight: term.weight };
            }
            let filled = arcmix_unit {
                struct_size: 0,
                threshold: found.threshold,
                alpha: found.alpha,
                round: found.round,
                layer: found.layer,
                parent: found.branch.map_or(0, |branch| branch.parent),
                parent_output: found.branch.map_or(0, |branch| if branch.above { 1 } else { -1 }),
                votes: found.votes.as_ptr(),
                term_count: found.terms.len(),
            };
            write_struct("unit", unit, &filled)
        })
    }
}

/// Gives one copy of a bagged model as a model of its own, whose probabilities can be a member of
/// `arcmix_fit`. Free it with `arcmix_model_free`. On failure `*part` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_boost_bagged_copy(
    context: *mut arcmix_context,
    model: *const arcmix_model,
    copy: usize,
    part: *mut *mut arcmix_model,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |_| {
            create("part", part, || object("model", model)?.inner.bagged_copy(copy).map(arcmix_model::new))
        })
    }
}

/// Gives a boosted model with only the first `rounds` rounds of `model`, and its temperature. Evaluating
/// several gives error against rounds. Free it with `arcmix_model_free`. On failure `*part` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_boost_first_rounds(
    context: *mut arcmix_context,
    model: *const arcmix_model,
    rounds: usize,
    part: *mut *mut arcmix_model,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |_| {
            create("part", part, || object("model", model)?.inner.first_rounds(rounds).map(arcmix_model::new))
        })
    }
}
