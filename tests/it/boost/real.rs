//! Test errors on USPS and Pendigits.

use arcmix::{BoostOptions, Filter, Growth, Image};

use super::rounds::bagging_errors;
use super::{boost, error_on, options, raw, stumps};
use crate::support::data::{Random, Set, read_labels, read_npy, reference_file};

const DIGIT: Option<Image> = Some(Image { height: 16, width: 16 });

fn load(name: &str) -> [Set; 2] {
    ["train", "test"].map(|part| {
        let (shape, values) = read_npy(&reference_file(&format!("{name}/{part}_x.npy")));
        raw(shape[1], values, read_labels(&reference_file(&format!("{name}/{part}_labels.npy"))))
    })
}

#[track_caller]
fn assert_error(name: &str, [train, test]: &[Set; 2], options: &BoostOptions, most: f64) -> f64 {
    let percent = 100.0 * error_on(test, &boost(train, options));
    println!("{name}: {percent:.2}%");
    assert!(percent <= most, "{name}: {percent:.2}% is above {most}%");
    percent
}

#[test]
#[ignore = "needs the reference data"]
fn the_weak_learners_on_usps() {
    let usps = load("usps");
    assert_error("1000 stumps", &usps, &stumps(1000), 9.7);
    assert_error(
        "5000 Haar units",
        &usps,
        &options(5000, &[Filter::Haar], |options| options.image = DIGIT),
        4.7,
    );
    assert_error(
        "1000 trees",
        &usps,
        &options(1000, &[Filter::Single], |options| options.leaves = Some(8)),
        5.9,
    );
}

#[test]
#[ignore = "needs the reference data"]
fn a_hierarchy_on_usps() {
    assert_error(
        "5 layers of 1000",
        &load("usps"),
        &options(5000, &[], |options| options.growth = Growth::Strong),
        7.0,
    );
}

#[test]
#[ignore = "needs the reference data"]
fn the_default_recipe_needs_no_geometry_and_gains_from_it() {
    let (mut usps, recipe) = (load("usps"), options(5000, &[], |_| ()));
    let with_image =
        assert_error("default, image", &usps, &options(5000, &[], |options| options.image = DIGIT), 4.7);
    let order = Random::new(1).permutation(256);
    for pixels in usps.iter_mut().map(|set| &mut set.members[0]) {
        pixels.values = pixels.rows().flat_map(|row| order.iter().map(|&column| row[column])).collect();
    }
    assert!(with_image < assert_error("default, shuffled", &usps, &recipe, 5.0));
    assert_error("default, Pendigits", &load("pendigits"), &recipe, 2.5);
}

#[test]
#[ignore = "needs the reference data"]
fn bagged_copies_combined_by_auto_beat_the_mean_copy_on_usps() {
    let [train, test] = load("usps");
    let (learned, held_out) = train.split(5800);
    let mut recipe = BoostOptions::new(100, &[]);
    recipe.bags = Some(8);
    let [mean_copy, bagged, combined] = bagging_errors(&boost(&learned, &recipe), &held_out, &test);
    println!("mean copy {mean_copy:.4}, bagged {bagged:.4}, auto {combined:.4}");
    assert!(bagged < mean_copy && combined < mean_copy);
}
