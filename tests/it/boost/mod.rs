//! Boosting: the booster against a plain reference, hierarchies, hard inputs, the file and real data.

#[cfg(feature = "cli")]
mod command;
mod file;
mod hierarchy;
mod inputs;
mod plain;
mod predict;
mod real;
mod rounds;

use arcmix::{BoostOptions, Calibration, Context, Filter, FitData, Growth, Image, Kind, Model};

use crate::support::context;
use crate::support::data::{Random, Set, Values};

const IMAGE: Image = Image { height: 4, width: 6 };

fn raw(columns: usize, values: Vec<f32>, labels: Vec<i32>) -> Set {
    Set { members: vec![Values::new(Kind::Raw, columns, values)], labels }
}

/// Noisy copies of one random pattern per class. The patterns are the same for every seed.
fn blobs(seed: u64, rows: usize, columns: usize, classes: usize, noise: f32) -> Set {
    let (centres, mut random) = (Random::new(0).normals(classes * columns), Random::new(seed));
    let labels: Vec<i32> =
        (0..rows).map(|row| if row < classes { row } else { random.below(classes) } as i32).collect();
    let cells = labels.iter().flat_map(|&label| &centres[label as usize * columns..][..columns]);
    raw(columns, cells.map(|centre| centre + noise * random.normal()).collect(), labels)
}

fn pictures(seed: u64, rows: usize, classes: usize) -> Set {
    blobs(seed, rows, IMAGE.height * IMAGE.width, classes, 2.5)
}

/// Options without a side fit, changed by `change`.
fn options<'a>(
    rounds: usize,
    filters: &[Filter],
    change: impl FnOnce(&mut BoostOptions<'a>),
) -> BoostOptions<'a> {
    let mut options = BoostOptions::new(rounds, filters);
    options.calibration = Calibration::None;
    change(&mut options);
    options
}

fn stumps(rounds: usize) -> BoostOptions<'static> {
    options(rounds, &[Filter::Single], |_| ())
}

fn grown<'a>(rounds: usize, growth: Growth, change: impl FnOnce(&mut BoostOptions<'a>)) -> BoostOptions<'a> {
    options(rounds, &[], |options| {
        (options.growth, options.candidates) = (growth, Some(32));
        change(options);
    })
}

/// Every kind of unit that predict compiles, for [`pictures`].
fn recipes() -> Vec<BoostOptions<'static>> {
    let on_image = |filters: &[Filter]| options(40, filters, |options| options.image = Some(IMAGE));
    vec![
        stumps(300),
        options(20, &[Filter::Single], |options| options.leaves = Some(6)),
        options(20, &[], |options| options.search_rows = Some(200)),
        options(20, &[], |options| options.image = Some(IMAGE)),
        on_image(&[Filter::Haar]),
        on_image(&[Filter::Rectangular]),
        on_image(&[Filter::Free]),
        grown(60, Growth::Strong, |options| options.degenerate = true),
        grown(30, Growth::Strong, |options| options.complete = true),
        grown(60, Growth::Strong, |options| options.preprocessing = true),
        grown(60, Growth::Competitive, |options| {
            options.upper_filters = vec![Filter::Single, Filter::Circular]
        }),
        grown(20, Growth::Competitive, |options| options.leaves = Some(3)),
        grown(60, Growth::Soft, |options| {
            (options.filters, options.image) = (vec![Filter::Haar], Some(IMAGE))
        }),
    ]
}

fn try_boost(context: &mut Context, set: &Set, options: &BoostOptions) -> arcmix::Result<Model> {
    Model::boost(context, &FitData::new(&set.fit_members(), &set.labels), options, None)
}

#[track_caller]
fn boost(set: &Set, options: &BoostOptions) -> Model {
    try_boost(&mut context(), set, options).unwrap()
}

fn error_on(set: &Set, model: &Model) -> f64 {
    1.0 - set.evaluate(&mut context(), model).model.accuracy
}

fn rounds_of(model: &Model) -> usize {
    model.description().boosting.as_ref().unwrap().rounds
}
