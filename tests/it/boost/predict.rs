//! The compiled model against the units that it was compiled from.

use arcmix::{Batch, Context, Filter, Kind, Model, Outputs, RowStatus};

use super::{blobs, boost, options, pictures, plain, recipes, stumps};
use crate::support::data::{Set, Values};
use crate::support::{assert_mentions, context, every_instruction_set, largest_difference};

#[test]
fn every_recipe_predicts_as_its_units_say_in_any_batch() {
    for classes in [2, 7, 19] {
        let (fit, test) = (pictures(1, 400, classes), pictures(2, 167, classes));
        for recipe in recipes() {
            let model = boost(&fit, &recipe);
            let expected = plain::probabilities(&model, 0, &test);
            for mut context in every_instruction_set() {
                let whole = test.predict(&mut context, &model);
                assert!(largest_difference(&whole, &expected) < 1e-4, "{recipe:?}");
                for rows in [1, 2, 5, 6, 16, 17, 32, 33] {
                    let part = test.select(100..100 + rows).predict(&mut context, &model);
                    assert_eq!(part, whole[100 * classes..][..rows * classes], "{rows} rows of {recipe:?}");
                }
            }
        }
    }
}

#[test]
fn threads_and_a_saved_model_give_the_same_bits() {
    let (fit, test) = (pictures(3, 400, 5), pictures(4, 5000, 5));
    for mut recipe in recipes() {
        recipe.bags = Some(2);
        let model = boost(&fit, &recipe);
        let loaded = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
        assert_eq!(
            (loaded.description(), loaded.units(1).unwrap()),
            (model.description(), model.units(1).unwrap())
        );
        assert_eq!(loaded.to_bytes().unwrap(), model.to_bytes().unwrap());
        assert_eq!(
            test.predict(&mut Context::new(3).unwrap(), &loaded),
            test.predict(&mut Context::new(1).unwrap(), &model)
        );
    }
}

#[test]
fn a_feature_with_hundreds_of_thresholds_folds_into_tables() {
    let set = blobs(5, 3000, 1, 12, 0.5);
    let model = boost(&set, &options(2000, &[Filter::Single], |options| options.bins = Some(256)));
    let mut thresholds: Vec<u32> =
        model.units(0).unwrap().iter().map(|unit| unit.threshold.to_bits()).collect();
    thresholds.sort_unstable();
    thresholds.dedup();
    assert!(thresholds.len() > 100, "{}", thresholds.len());
    // A value on a threshold is not above it.
    let mut test = set.select(0..thresholds.len());
    test.members[0].values = thresholds.into_iter().map(f32::from_bits).collect();
    assert!(
        largest_difference(&test.predict(&mut context(), &model), &plain::probabilities(&model, 0, &test))
            < 1e-4
    );
}

/// The same columns as two members, with a constant one between them.
fn in_three_members(set: &Set) -> Set {
    let part = |columns: std::ops::Range<usize>| {
        let values = set.members[0].rows().flat_map(|row| &row[columns.clone()]).copied().collect();
        Values::new(Kind::Raw, columns.len(), values)
    };
    let constant = Values::new(Kind::Raw, 1, vec![3.0; set.rows()]);
    Set { members: vec![part(0..10), constant, part(10..24)], labels: set.labels.clone() }
}

#[test]
fn members_are_joined_and_absent_ones_take_their_means() {
    let (joined, context) = (pictures(6, 300, 3), &mut context());
    let (mut set, whole) = (in_three_members(&joined), boost(&joined, &stumps(50)));
    let model = boost(&set, &stumps(50));
    assert_eq!(set.predict(context, &model), joined.predict(context, &whole));
    let members = &model.description().members;
    assert_eq!(members.iter().map(|member| member.used).collect::<Vec<_>>(), [true, false, true]);
    assert!((members.iter().map(|member| member.weight).sum::<f64>() - 1.0).abs() < 1e-12);

    let mut filled = set.select(0..2);
    for column in 0..10 {
        filled.members[0].values[10 + column] =
            set.members[0].rows().map(|row| row[column]).sum::<f32>() / 300.0;
    }
    set = set.select(0..4);
    (set.members[0].values[10], set.members[2].values[3 * 14 + 5]) = (f32::NAN, f32::INFINITY);
    let (mut matrices, mask) = (set.matrices(), [1, 1, 1, 0, 1, 1, 0, 1, 0, 1, 1, 1]);
    matrices[1] = None;
    let (batch, mut answers, mut status) =
        (Batch::new(4, &matrices).present(&mask), [0.0; 12], [RowStatus::ANSWERED; 4]);
    model.predict(context, &batch, Outputs::new().probabilities(&mut answers).status(&mut status)).unwrap();
    assert_eq!(status, [RowStatus::ANSWERED, RowStatus::ANSWERED, RowStatus::NO_MEMBERS, RowStatus::INVALID]);
    assert_eq!(answers[..6], filled.predict(context, &model));
    let prior =
        [0, 1, 2].map(|class| joined.labels.iter().filter(|&&label| label == class).count() as f32 / 300.0);
    assert!(largest_difference(&answers[6..], &prior.repeat(2)) < 1e-6);

    let error = model.predict(context, &batch, Outputs::new().probabilities(&mut answers)).unwrap_err();
    assert_mentions(&error.to_string(), &["member 2, row 3, column 5", "inf"]);
    let error = model.predict(context, &batch, Outputs::new().novelty(&mut [0.0; 4])).unwrap_err();
    assert_mentions(&error.to_string(), &["novelty"]);
}

#[test]
fn members_outputs_can_be_features() {
    let (mut fit, test) = Set::synthetic(7, 4, 2000, 4).split(1000);
    fit.members[0].values[1] = f32::NEG_INFINITY;
    let scored = test.evaluate(&mut context(), &boost(&fit, &options(100, &[], |_| ())));
    let mean_member = scored.members.iter().flatten().map(|scores| scores.accuracy).sum::<f64>() / 4.0;
    assert!(scored.model.accuracy > mean_member && scored.average.is_some(), "{scored:?}");
}
