//! Hard and bad inputs, and options that make no sense.

use arcmix::{
    BoostOptions, Calibration, Contrast, CustomDistances, Distance, ErrorKind, Filter, FitData, Growth,
    Image, Kind, Matrix, Model, limits,
};

use super::{IMAGE, blobs, boost, error_on, options, pictures, raw, recipes, rounds_of, stumps, try_boost};
use crate::support::data::{Random, Set, Values};
use crate::support::{assert_mentions, context, largest_difference};

#[track_caller]
fn assert_refused(set: &Set, options: &BoostOptions, parts: &[&str]) {
    let error = try_boost(&mut context(), set, options).expect_err(parts[0]);
    assert_ne!(error.kind(), ErrorKind::Internal);
    assert_mentions(&error.to_string(), parts);
}

#[test]
fn data_that_one_stump_separates_takes_one_round() {
    // The boundary is at no quantile, and there are far more values than bins.
    let values = Random::new(1).normals(3 * 5000);
    let set = raw(3, values.clone(), values.chunks(3).map(|row| i32::from(row[1] > 1.2345)).collect());
    let sampled = options(100, &[Filter::Single], |options| options.search_rows = Some(50));
    for recipe in [BoostOptions::new(100, &[Filter::Single]), stumps(100), sampled] {
        let model = boost(&set, &recipe);
        assert_eq!((rounds_of(&model), error_on(&set, &model)), (1, 0.0));
        assert!((5.0..12.0).contains(&model.units(0).unwrap()[0].alpha));
    }
    let model = boost(&set, &BoostOptions::default());
    assert!(rounds_of(&model) < 50 && error_on(&set, &model) == 0.0, "{model:?}");
}

/// Most trees are right about all of so few rows, and any one of them alone is a poor model.
#[test]
fn the_default_recipe_outlasts_a_perfect_tree_and_calibrates_few_rows() {
    let (set, test) = (blobs(1, 45, 10, 3, 1.2), blobs(2, 3000, 10, 3, 1.2));
    let one_tree = boost(&set, &options(100, &[Filter::Single], |options| options.leaves = Some(16)));
    assert_eq!((rounds_of(&one_tree), error_on(&set, &one_tree)), (1, 0.0));
    let model = boost(&set, &BoostOptions::default());
    let scores = test.evaluate(&mut context(), &model).model;
    assert!(1.0 - scores.accuracy < 0.6 * error_on(&test, &one_tree), "{scores:?}");
    assert!(scores.calibration_error < 0.08 && model.description().estimate.is_some(), "{scores:?}");
}

#[test]
fn the_prior_follows_the_row_weights() {
    let set = raw(1, vec![7.0; 4], vec![0, 0, 1, 1]);
    let model = boost(&set, &options(5, &[], |options| options.row_weights = Some(&[1.0, 0.0, 1.0, 2.0])));
    assert!(largest_difference(&set.predict(&mut context(), &model), &[0.25, 0.75].repeat(4)) < 1e-5);
}

#[test]
fn sizes_past_the_limits_are_refused_before_any_work() {
    let refusal = |set: &Set, classes, recipe: &BoostOptions| {
        let members = set.fit_members();
        let mut data = FitData::new(&members, &set.labels);
        data.classes = Some(classes);
        let mut never = |_: &str, _| panic!("the fit started");
        let error = Model::boost(&mut context(), &data, recipe, Some(&mut never)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::LimitExceeded, "{error}");
        error.to_string()
    };
    let mut set = pictures(1, 2, 2);
    assert_mentions(&refusal(&set, 2, &stumps(limits::MAX_ROUNDS + 1)), &["1000001 rounds"]);
    assert_mentions(&refusal(&set, limits::MAX_CLASSES + 1, &stumps(1)), &["65537 classes"]);
    assert_mentions(&refusal(&set, 10_000, &stumps(limits::MAX_ROUNDS)), &["1000000 units of 10000 classes"]);
    let wide = Values::new(Kind::Raw, limits::MAX_COLUMNS, vec![0.0; 2 * limits::MAX_COLUMNS]);
    set.members.push(wide);
    assert_mentions(&refusal(&set, 2, &stumps(1)), &["1048600 columns"]);
}

#[test]
fn constant_features_give_no_round_and_the_prior() {
    let set = raw(24, vec![7.0; 24 * 100], (0..100).map(|row| i32::from(row >= 75)).collect());
    for mut recipe in recipes() {
        recipe.calibration = Calibration::Temperature;
        let model = boost(&set, &recipe);
        assert!(rounds_of(&model) == 0 && model.description().estimate.is_none());
        assert!(largest_difference(&set.predict(&mut context(), &model), &[0.75, 0.25].repeat(100)) < 1e-5);
    }
}

#[test]
fn ten_thousand_rounds_keep_finding_an_edge() {
    let set = blobs(2, 200, 6, 3, 1.0);
    for leaves in [2, 4] {
        let model = boost(&set, &options(10_000, &[Filter::Single], |options| options.leaves = Some(leaves)));
        assert_eq!((rounds_of(&model), error_on(&set, &model)), (10_000, 0.0));
        assert!(model.units(0).unwrap().iter().all(|unit| unit.alpha.is_normal()));
        assert!(set.predict(&mut context(), &model).iter().all(|share| (0.0..=1.0).contains(share)));
    }
}

#[test]
fn extreme_and_tiny_data_give_models_that_load_and_answer() {
    let scaled = |scale: f32| {
        let mut set = pictures(3, 120, 3);
        set.members[0]
            .values
            .iter_mut()
            .for_each(|value| *value = (*value * scale).clamp(f32::MIN, f32::MAX));
        set
    };
    let mut one_column = pictures(4, 120, 3);
    one_column.members[0]
        .values
        .iter_mut()
        .enumerate()
        .filter(|(cell, _)| cell % 24 > 0)
        .for_each(|(_, value)| *value = 0.0);
    for set in [scaled(2e38), scaled(1e-44), one_column, pictures(5, 2, 2), pictures(6, 40, 40)] {
        for mut recipe in recipes() {
            recipe.calibration = Calibration::Temperature;
            let model = Model::from_bytes(&boost(&set, &recipe).to_bytes().unwrap()).unwrap();
            for row in set.predict(&mut context(), &model).chunks(model.description().classes) {
                assert!((row.iter().sum::<f32>() - 1.0).abs() < 1e-5, "{recipe:?}");
            }
        }
    }
}

#[test]
fn a_value_that_is_not_finite_is_named_by_row_and_column() {
    let model = boost(&pictures(7, 100, 3), &stumps(5));
    for (value, name) in [(f32::NAN, "NaN"), (f32::INFINITY, "inf"), (f32::NEG_INFINITY, "-inf")] {
        let mut set = pictures(7, 3000, 3);
        set.members[0].values[2500 * 24 + 17] = value;
        assert_refused(&set, &stumps(5), &["row 2500, column 17", name]);
        let error = model.evaluate(&mut context(), &arcmix::Batch::new(3000, &set.matrices()), &set.labels);
        assert_mentions(&error.unwrap_err().to_string(), &["row 2500, column 17", name]);
    }
}

#[test]
fn shapes_and_weights_are_checked() {
    let (set, cells) = (pictures(8, 20, 2), [-1.0; 24 * 24]);
    let circles = |change: &dyn Fn(&mut BoostOptions)| options(5, &[Filter::Circular], change);
    assert_refused(
        &set,
        &circles(&|options| options.image = Some(Image { height: 5, width: 5 })),
        &["5x5", "24 columns"],
    );
    let mut recipe = circles(&|_| ());
    for (weights, parts) in [
        (&cells[..19], ["19 row weights", "20 rows"]),
        (&cells[..20], ["row 0", "-1"]),
        (&[0.0; 20], ["every row weight", "0"]),
    ] {
        recipe.row_weights = Some(weights);
        assert_refused(&set, &recipe, &parts);
    }
    recipe.row_weights = None;
    for (columns, parts) in [(12, ["48 x 12", "24 columns"]), (24, ["custom distance from feature", "-1"])] {
        recipe.custom_distances = Some(CustomDistances::Matrix(Matrix::new(&cells, columns).unwrap()));
        assert_refused(&set, &recipe, &parts);
    }
    for (values, part) in [(&cells[..23], "23 rows of coordinates"), (&[f32::NAN; 24], "not finite")] {
        recipe.coordinates = Some(Matrix::new(values, 1).unwrap());
        assert_refused(&set, &recipe, &[part]);
    }
    let patient = circles(&|options| options.patience = Some(5));
    assert_refused(&set.select(0..4), &patient, &["early stopping", "4 rows"]);
}

#[test]
fn combinations_that_make_no_sense_are_refused_with_the_reason() {
    use Growth::{Competitive, Soft, Strong};
    type Change = fn(&mut BoostOptions);
    let cases: &[(Change, &str)] = &[
        (|o| o.rounds = Some(0), "rounds is 0"),
        (|o| o.leaves = Some(1), "leaves is 1"),
        (|o| o.bins = Some(257), "past the limit"),
        (|o| o.rate = Some(f64::NAN), "rate is NaN"),
        (|o| o.filters = vec![Filter::Haar], "need the image"),
        (|o| o.filters = vec![Filter::Rectangular], "image or coordinates"),
        (|o| o.upper_filters = vec![Filter::Double], "need growth"),
        (|o| (o.growth, o.image, o.upper_filters) = (Soft, Some(IMAGE), vec![Filter::Haar]), "read pixels"),
        (|o| (o.growth, o.layers) = (Soft, Some(3)), "number of layers"),
        (|o| (o.growth, o.layer_size) = (Soft, Some(3)), "no layers to size"),
        (|o| (o.growth, o.warm_up) = (Strong, 3), "have a warm-up"),
        (|o| (o.growth, o.warm_up) = (Competitive, 10), "leaves no round"),
        (|o| o.degenerate = true, "degenerate"),
        (|o| o.complete = true, "complete"),
        (|o| (o.growth, o.complete, o.upper_filters) = (Strong, true, vec![Filter::Double]), "are free"),
        (|o| (o.growth, o.preprocessing) = (Competitive, true), "preprocessing needs strong"),
        (|o| (o.growth, o.preprocessing, o.patience) = (Strong, true, Some(3)), "early stopping"),
        (|o| (o.growth, o.replacement) = (Strong, true), "fill up"),
        (|o| (o.layer_size, o.replacement, o.leaves) = (Some(3), true, Some(4)), "not trees"),
        (|o| (o.layer_size, o.replacement, o.patience) = (Some(3), true, Some(4)), "replaced"),
        (|o| o.gaussian = true, "Gaussian"),
        (|o| o.contrast = Contrast::Always, "contrast"),
        (|o| o.near = Some(3), "only double"),
        (|o| o.distance = Some(Distance::Vote), "no filter uses"),
        (
            |o| (o.filters, o.distance) = (vec![Filter::Circular], Some(Distance::Coordinate)),
            "coordinate distances",
        ),
        (|o| (o.filters, o.distance) = (vec![Filter::Circular], Some(Distance::Custom)), "custom distance"),
    ];
    for (change, reason) in cases {
        assert_refused(&pictures(9, 100, 2), &options(10, &[Filter::Single], change), &[reason]);
    }
}
