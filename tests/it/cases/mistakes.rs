//! Wrong labels, values and shapes. Each gets an error that names the place.

use std::ffi::CString;
use std::ptr::null;

use arcmix::Kind;
use arcmix::ffi::*;
use arcmix::limits::{MAX_CLASSES, MAX_TEXT_BYTES};

use super::{answer, assert_fails};
use crate::mixtures::centred_features;
use crate::support::c_api::{C, Outcome, call, dense, matrices, sized};
use crate::support::data::{Set, Values};
use crate::support::{METHODS, largest_difference};

fn relabelled(set: &Set, change: impl Fn(i32) -> i32) -> Set {
    Set { labels: set.labels.iter().map(|&label| change(label)).collect(), ..set.clone() }
}

/// Equally good members: logits, probabilities and features. The first rows have the labels 0, 1, 2.
fn every_kind(rows: usize) -> Set {
    let mut set = Set::synthetic(1, 2, rows, 3);
    set.members[1] = set.members[1].softmax();
    set.members.push(centred_features(&set.labels, 5, 0.7));
    set
}

#[test]
fn labels_that_do_not_count_from_zero_are_refused() {
    let (c, binary, set) = (C::new(1), Set::synthetic(1, 2, 60, 2), every_kind(60));
    for method in METHODS {
        let signs = relabelled(&binary, |label| 1 - 2 * label);
        assert_fails(c.fit(method, &signs), ARCMIX_ERROR_INVALID_DATA, &["row 1:", "is -1", "from 0"]);
        let from_one = relabelled(&set, |label| label + 1);
        assert_fails(c.fit(method, &from_one), ARCMIX_ERROR_INVALID_DATA, &["row 2:", "is 3", "0 to 2"]);
        // Features alone do not say how many classes there are.
        let features = from_one.only([2]);
        assert_fails(c.fit(method, &features), ARCMIX_ERROR_INVALID_DATA, &["row 2:", "is 3", "from 0"]);
        let negative = relabelled(&features, |label| label - 2);
        assert_fails(c.fit(method, &negative), ARCMIX_ERROR_INVALID_DATA, &["row 0:", "is -1", "from 0"]);
        let short = Set { labels: set.labels[1..].into(), ..set.clone() };
        assert_fails(c.fit(method, &short), ARCMIX_ERROR_SHAPE_MISMATCH, &["59 labels", "60 rows"]);
    }
}

#[test]
fn evaluation_refuses_the_same_labels() {
    let (c, set) = (C::new(1), every_kind(60));
    let (model, members) = (c.fit(METHODS[0], &set).unwrap(), matrices(&set));
    let evaluate = |labels: &[i32]| -> Outcome<()> {
        let batch = sized!(arcmix_batch { rows: 60, members: members.as_ptr(), member_count: 3 });
        let mut scores = std::ptr::null_mut();
        call!(c, arcmix_evaluate(model.0, &batch, labels.as_ptr(), labels.len(), &mut scores))
    };
    let from_one = relabelled(&set, |label| label + 1).labels;
    assert_fails(evaluate(&from_one), ARCMIX_ERROR_INVALID_DATA, &["row 2:", "is 3"]);
    assert_fails(evaluate(&set.labels[1..]), ARCMIX_ERROR_SHAPE_MISMATCH, &["59 labels", "60 rows"]);
}

#[test]
fn logits_passed_as_probabilities_are_refused_with_the_remedy() {
    let (c, set) = (C::new(1), Set::synthetic(2, 2, 60, 2));
    let logs = set.members[1].softmax().values.iter().map(|p| p.ln()).collect();
    let positive = set.members[1].values.iter().map(|logit| logit.abs() + 1.0).collect();
    let wrong = [(2, set.members[1].values.clone()), (2, logs), (2, positive), (1, vec![2.5; 60])];
    for (method, (columns, values)) in
        METHODS.into_iter().flat_map(|method| wrong.clone().map(|w| (method, w)))
    {
        let (mut good, mut bad) = (set.clone(), set.clone());
        good.members[1] = Values::new(Kind::Probs, columns, vec![0.5; 60 * columns]);
        good.members[0] = good.members[1].clone();
        bad.members = vec![good.members[0].clone(), Values::new(Kind::Probs, columns, values)];
        let parts = ["member 1, row 0", "declare them as logits"];
        assert_fails(c.fit(method, &bad), ARCMIX_ERROR_INVALID_DATA, &parts);
        let model = c.fit(method, &good.only([0])).unwrap();
        let parts = ["member 0, row 0", "declare them as logits"];
        assert_fails(c.predict(&model, &bad.only([1]), 2), ARCMIX_ERROR_INVALID_DATA, &parts);
    }
}

#[test]
fn a_cell_that_is_not_finite_is_named_or_flagged() {
    let (c, set) = (C::new(2), every_kind(3000));
    let cases =
        (0..3).flat_map(|member| [f32::NAN, f32::INFINITY, f32::NEG_INFINITY].map(|value| (member, value)));
    for method in METHODS {
        let models = [0, 1, 2].map(|member| c.fit(method, &set.select(0..100).only([member])).unwrap());
        // -inf is a logit: that of a probability of 0.
        for (member, value) in cases.clone().filter(|&case| case != (0, f32::NEG_INFINITY)) {
            let (mut bad, row) = (set.clone(), 2900 + member);
            let columns = bad.members[member].columns;
            bad.members[member].values[row * columns + 2] = value;
            let (place, value) = (format!("row {row}, column 2"), value.to_string());
            let parts = [&format!("member {member}, {place}")[..], &value];
            assert_fails(c.fit(method, &bad), ARCMIX_ERROR_INVALID_DATA, &parts);

            let (model, bad) = (&models[member], bad.only([member]));
            let parts = [&format!("member 0, {place}")[..], &value];
            assert_fails(c.predict(model, &bad, 3), ARCMIX_ERROR_INVALID_DATA, &parts);
            let mut flagged = c.answer(model, 3000, &matrices(&bad), true).unwrap();
            let mut clean = answer(&c, model, &set.only([member])).probabilities;
            assert_eq!(flagged.statuses.remove(row), ARCMIX_ROW_INVALID);
            assert_eq!(flagged.statuses, [ARCMIX_ROW_ANSWERED; 2999]);
            let share =
                |class| set.labels[..100].iter().filter(|&&label| label == class).count() as f32 / 100.0;
            clean[3 * row..][..3].copy_from_slice(&[0, 1, 2].map(share));
            assert!(largest_difference(&flagged.probabilities, &clean) <= 1e-4, "{method:?}");
        }
    }
}

#[test]
fn a_nan_is_found_in_every_floating_point_type() {
    let (c, set) = (C::new(1), every_kind(40));
    for (member, Values { kind, columns, values }) in set.members.into_iter().enumerate() {
        let values: Vec<f32> = values
            .iter()
            .enumerate()
            .map(|(cell, &value)| if cell == 33 * columns + 1 { f32::NAN } else { value })
            .collect();
        let doubles: Vec<f64> = values.iter().map(|&value| value.into()).collect();
        let halves: Vec<_> = values.iter().map(|&value| arcmix::f16::from_f32(value)).collect();
        let brains: Vec<_> = values.iter().map(|&value| arcmix::bf16::from_f32(value)).collect();
        let views = [
            dense(&doubles, ARCMIX_F64, columns),
            dense(&halves, ARCMIX_F16, columns),
            dense(&brains, ARCMIX_BF16, columns),
        ];
        for view in views {
            let fitted = c.fit_matrices(METHODS[member], &[kind], &[view], &set.labels);
            assert_fails(fitted, ARCMIX_ERROR_INVALID_DATA, &["member 0, row 33, column 1", "NaN"]);
        }
    }
}

#[test]
fn shapes_that_disagree_are_both_named() {
    let (c, set) = (C::new(1), every_kind(60));
    let (mut short, mut wide) = (set.clone(), set.clone());
    short.members[1] = set.select(0..59).members[1].clone();
    wide.members[1] = Values::new(Kind::Probs, 4, vec![0.25; 240]);
    for method in METHODS {
        let (model, mismatch) = (c.fit(method, &set).unwrap(), ARCMIX_ERROR_SHAPE_MISMATCH);
        assert_fails(c.fit(method, &short), mismatch, &["member 1", "59 x 3", "60 x 3"]);
        assert_fails(c.fit(method, &wide), mismatch, &["member 1", "60 x 4", "60 x 3"]);
        assert_fails(c.predict(&model, &short, 3), mismatch, &["member 1", "59 x 3", "60 x 3"]);
        assert_fails(c.predict(&model, &wide, 3), mismatch, &["member 1", "60 x 4", "60 x 3"]);
        assert_fails(c.predict(&model, &set.only([0, 1]), 3), mismatch, &["2 members", "fitted on 3"]);
        assert_fails(c.predict(&model, &set.only([0, 1, 2, 2]), 3), mismatch, &["4 members", "fitted on 3"]);
    }
}

#[test]
fn too_many_classes_or_too_much_text_is_refused() {
    let (c, set) = (C::new(1), every_kind(3));
    let wide = Values::new(Kind::Logits, MAX_CLASSES + 1, vec![0.0; 3 * (MAX_CLASSES + 1)]);
    let wide = Set { members: vec![wide], labels: set.labels.clone() };
    let far = relabelled(&set.only([2]), |label| label * 1_000_000_000);
    for method in METHODS {
        assert_fails(c.fit(method, &wide), ARCMIX_ERROR_LIMIT_EXCEEDED, &["65537 classes", "65536"]);
        assert_fails(c.fit(method, &far), ARCMIX_ERROR_INVALID_DATA, &["row 1:", "1000000000", "limit"]);
    }
    let name = CString::new("x".repeat(MAX_TEXT_BYTES)).unwrap();
    let member = arcmix_member {
        values: matrices(&set)[1],
        name: name.as_ptr(),
        kind: ARCMIX_PROBS,
        reserved: [0; 3],
    };
    let data = sized!(arcmix_fit_data {
        members: &member,
        member_count: 1,
        labels: set.labels.as_ptr(),
        label_count: 3
    });
    let fitted = call!(c, arcmix_fit(&data, null(), &mut std::ptr::null_mut()));
    assert_fails(fitted, ARCMIX_ERROR_LIMIT_EXCEEDED, &["names and metadata", "4194304"]);
}

#[test]
fn no_rows_is_an_error_for_a_fit_and_nothing_for_predict() {
    let (c, set) = (C::new(2), every_kind(60));
    let empty = set.select([]);
    let without_data: Vec<_> =
        matrices(&empty).iter().map(|&view| arcmix_matrix { data: null(), ..view }).collect();
    for method in METHODS {
        assert_fails(c.fit(method, &empty), ARCMIX_ERROR_SHAPE_MISMATCH, &["no rows"]);
        let (model, mut untouched) = (c.fit(method, &set).unwrap(), [7.0; 3]);
        c.predict_into(&model, 0, &matrices(&empty), &mut untouched, &mut []).unwrap();
        c.predict_into(&model, 0, &without_data, &mut untouched, &mut []).unwrap();
        assert_eq!(untouched, [7.0; 3]);
        c.answer(&model, 0, &matrices(&empty), true).unwrap();
    }
}
