//! Members that are useless, degenerate, quantised or very wide.

use arcmix::ffi::*;
use arcmix::{Kind, Method};

use super::{accuracy, answer, checked_answers, fitted_accuracy};
use crate::mixtures::centred_features;
use crate::support::c_api::{Answers, C, dense, matrices};
use crate::support::data::{ENSEMBLES, Random, Set, Values};
use crate::support::{METHODS, largest_difference};

fn first_largest(row: &[f32]) -> usize {
    (0..row.len()).fold(0, |best, class| if row[class] > row[best] { class } else { best })
}

/// All of each row on one class, and `rest` on each other.
fn certain(classes: usize, chosen: impl Iterator<Item = usize>, rest: f32) -> Values {
    let row = |chosen| (0..classes).map(move |class| if class == chosen { 1.0 } else { rest });
    Values::new(Kind::Probs, classes, chosen.flat_map(row).collect())
}

/// The members' votes alone, as a tree gives them.
fn hardened(set: &Set, rest: f32) -> Set {
    let harden = |member: &Values| certain(member.columns, member.rows().map(first_largest), rest);
    Set { members: set.members.iter().map(harden).collect(), labels: set.labels.clone() }
}

#[test]
fn negated_or_scaled_feature_rows_give_the_same_model() {
    let (c, mut set) = (C::new(0), Set::synthetic(1, 1, 500, 4));
    set.members.extend([centred_features(&set.labels, 6, 0.9), centred_features(&set.labels, 40, 2.0)]);
    let rescaled = |factors: &[f32]| {
        let (mut set, mut random) = (set.clone(), Random::new(2));
        for member in &mut set.members[1..] {
            for row in member.values.chunks_exact_mut(member.columns) {
                let factor = factors[random.below(factors.len())];
                row.iter_mut().for_each(|value| *value *= factor);
            }
        }
        set.split(300)
    };
    let (fit, test) = set.split(300);
    for method in METHODS {
        let model = c.fit(method, &fit).unwrap();
        let expected = answer(&c, &model, &test).probabilities;
        // Powers of two round nothing, so every bit must be the same.
        let (fit, test) = rescaled(&[1.0, -1.0, 2f32.powi(-80), -(2f32.powi(90))]);
        assert!(c.save(&c.fit(method, &fit).unwrap()) == c.save(&model), "{method:?}");
        assert_eq!(answer(&c, &model, &test).probabilities, expected, "{method:?}");
        let (fit, test) = rescaled(&[1.0, -0.3, 1e-30, -7e29]);
        let difference = largest_difference(&answer(&c, &model, &test).probabilities, &expected);
        assert!(difference <= 1e-4, "{method:?}: {difference}");
        let refitted = answer(&c, &c.fit(method, &fit).unwrap(), &test).probabilities;
        let difference = largest_difference(&refitted, &expected);
        assert!(difference <= 1e-3, "{method:?}, fitted again: {difference}");
    }
}

#[test]
fn members_that_only_give_zeros_and_ones_fit_as_usual() {
    let c = C::new(0);
    for classes in [2, 5] {
        let (fit, test) = hardened(&Set::synthetic(2, 5, 2600, classes), 0.0).split(600);
        let right = |member: &Values| {
            member.rows().zip(&test.labels).filter(|(row, label)| row[**label as usize] == 1.0).count()
        };
        let best = 100.0 * test.members.iter().map(right).max().unwrap() as f64 / test.rows() as f64;
        for method in METHODS {
            checked_answers(&c, method, &fit, &test.select(0..50));
            let ours = fitted_accuracy(&c, method, &fit, &test);
            assert!(ours >= best - 0.5, "{method:?}: {ours}, and the best member has {best}");
        }
    }
}

#[test]
fn denormal_probabilities_give_the_answer_of_zeros() {
    let (c, set) = (C::new(0), Set::synthetic(3, 3, 400, 6));
    for method in METHODS {
        let answers = |rest| {
            let (fit, test) = hardened(&set, rest).split(300);
            answer(&c, &c.fit(method, &fit).unwrap(), &test).probabilities
        };
        let of_zeros = answers(0.0);
        for rest in [1e-45, 1e-39, f32::MIN_POSITIVE] {
            assert!(largest_difference(&answers(rest), &of_zeros) <= 1e-6, "{method:?}, {rest}");
        }
    }
}

const USELESS: [&str; 5] =
    ["uniform", "constant", "always wrong", "a copy of the first", "a copy of the last"];

fn with_useless(set: &Set, which: usize) -> Set {
    let (classes, mut set, mut random) = (set.members[0].columns, set.clone(), Random::new(5));
    let wrong = set.labels.iter().map(|&label| (label as usize + 1 + random.below(classes - 1)) % classes);
    let useless = match which {
        0 => Values::new(Kind::Probs, classes, vec![1.0 / classes as f32; set.rows() * classes]),
        1 => certain(classes, std::iter::repeat_n(1, set.rows()), 0.0),
        2 => certain(classes, wrong, 0.0),
        3 => set.members[0].clone(),
        _ => set.members.last().unwrap().clone(),
    };
    set.members.push(useless);
    set
}

/// The cases that cost more than half a point.
fn costly_useless_members(name: &str, fit: &Set, test: &Set) -> Vec<String> {
    let (c, mut costly) = (C::new(0), Vec::new());
    for method in METHODS {
        let without = fitted_accuracy(&c, method, fit, test);
        for (which, case) in USELESS.iter().enumerate() {
            let with = fitted_accuracy(&c, method, &with_useless(fit, which), &with_useless(test, which));
            if with < without - 0.5 {
                costly.push(format!("{name}, {method:?}, {case}: {with:.2} against {without:.2}"));
            }
        }
    }
    costly
}

#[test]
fn a_useless_member_costs_at_most_half_a_point() {
    let (fit, test) = Set::synthetic(4, 3, 9000, 5).split(1000);
    assert_eq!(costly_useless_members("synthetic", &fit, &test), [""; 0]);
}

#[test]
#[ignore = "needs the reference data"]
fn a_useless_member_costs_at_most_half_a_point_on_real_ensembles() {
    let sets = ENSEMBLES.iter().filter(|name| !name.ends_with("20cnn") && !name.starts_with("cifar100"));
    let costly = sets.flat_map(|name| {
        costly_useless_members(name, &Set::reference(name, "fit"), &Set::reference(name, "test"))
    });
    assert_eq!(costly.collect::<Vec<_>>(), [""; 0]);
}

/// Fits and answers on probabilities as u8 with a scale of 1/256, some of whose rows sum to under 0.94.
fn quantised_answers(c: &C, method: Method, fit: &Set, test: &Set) -> Answers {
    let quantise = |set: &Set| -> Vec<Vec<u8>> {
        let bytes = |member: &Values| member.softmax().values.iter().copied().map(steps).collect();
        set.members.iter().map(bytes).collect()
    };
    let view = |members: &[Vec<u8>]| -> Vec<arcmix_matrix> {
        members
            .iter()
            .map(|bytes| arcmix_matrix { scale: 1.0 / 256.0, ..dense(bytes, ARCMIX_U8, 100) })
            .collect()
    };
    let (fit_bytes, test_bytes) = (quantise(fit), quantise(test));
    let mut rows = fit_bytes.iter().flat_map(|bytes| bytes.chunks_exact(100));
    assert!(rows.any(|row| row.iter().map(|&step| f32::from(step) / 256.0).sum::<f32>() < 0.94));
    let model = c.fit_matrices(method, &vec![Kind::Probs; fit.members.len()], &view(&fit_bytes), &fit.labels);
    c.answer(&model.unwrap(), test.rows(), &view(&test_bytes), false).unwrap()
}

fn steps(probability: f32) -> u8 {
    (probability * 256.0).round() as u8
}

#[test]
fn quantised_probabilities_of_100_classes_count_as_their_renormalised_values() {
    let (c, mut set) = (C::new(0), Set::synthetic(5, 2, 900, 100));
    // In every tenth row one class has 0.93, and the other 99 round to nothing.
    for (row, &label) in set.members[0].values.chunks_exact_mut(100).zip(&set.labels).step_by(10) {
        row.fill(0.0);
        row[label as usize] = 7.2;
    }
    let rounded = |member: &Values| {
        let logs = member.softmax().values.iter().map(|&p| f32::from(steps(p)).ln()).collect();
        Values::new(Kind::Logits, 100, logs).softmax()
    };
    let in_f32 = Set { members: set.members.iter().map(rounded).collect(), labels: set.labels.clone() };
    let ((fit, test), (fit_in_f32, test_in_f32)) = (set.split(700), in_f32.split(700));
    for method in METHODS {
        let expected = answer(&c, &c.fit(method, &fit_in_f32).unwrap(), &test_in_f32);
        let ours = quantised_answers(&c, method, &fit, &test);
        let difference = largest_difference(&ours.probabilities, &expected.probabilities);
        assert!(difference <= 1e-3, "{method:?}: {difference}");
    }
}

#[test]
#[ignore = "needs the reference data"]
fn quantised_probabilities_of_cifar100_cost_at_most_half_a_point() {
    let (c, [fit, test]) = (C::new(0), ["fit", "test"].map(|part| Set::reference("cifar100_3cnn", part)));
    for method in METHODS {
        let ours = accuracy(&quantised_answers(&c, method, &fit, &test), &test.labels);
        let in_f32 = fitted_accuracy(&c, method, &fit, &test);
        assert!(ours >= in_f32 - 0.5, "{method:?}: {ours} against {in_f32}");
    }
}

#[test]
fn features_of_2000_columns_have_finite_log_densities() {
    let labels: Vec<i32> = (0..130).map(|row| row % 3).collect();
    let set = Set { members: vec![centred_features(&labels, 2000, 1.0)], labels };
    let (c, (fit, test)) = (C::new(0), set.split(90));
    for method in METHODS {
        let (answers, largest) = checked_answers(&c, method, &fit, &test);
        assert!(largest.iter().all(|log| log.is_finite()));
        assert_eq!(answers.labels, test.labels, "{method:?}");
    }
}

#[test]
fn logits_at_the_ends_of_their_range_are_certainty() {
    let (c, (fit, test)) = (C::new(1), Set::synthetic(6, 2, 220, 3).split(200));
    let votes = hardened(&test, 0.0);
    for method in METHODS {
        let model = c.fit(method, &fit).unwrap();
        let answers = |high: f32, low: f32| {
            let mut set = votes.clone();
            let cells = set.members.iter_mut().flat_map(|member| &mut member.values);
            cells.for_each(|cell| *cell = if *cell == 1.0 { high } else { low });
            answer(&c, &model, &set).probabilities
        };
        assert_eq!(answers(f32::MAX, f32::MIN), answers(0.0, f32::NEG_INFINITY), "{method:?}");
        assert_eq!(answers(-1e30, -2e30), answers(200.0, 0.0), "{method:?}");
    }
}

#[test]
fn rows_with_no_member_get_the_prior_and_a_flag() {
    let (c, mut set) = (C::new(1), Set::synthetic(7, 1, 200, 2));
    set.labels = (0..200).map(|row| i32::from(row % 4 == 0)).collect();
    set.members = vec![centred_features(&set.labels, 4, 0.5)];
    let mut test = set.select(0..3);
    test.members[0].values[4..8].fill(0.0);
    for method in METHODS {
        let model = c.fit(method, &set).unwrap();
        let answers = c.answer(&model, 3, &matrices(&test), true).unwrap();
        assert_eq!(answers.statuses, [ARCMIX_ROW_ANSWERED, ARCMIX_ROW_NO_MEMBERS, ARCMIX_ROW_ANSWERED]);
        assert_eq!(
            (&answers.probabilities[2..4], answers.novelty[1]),
            (&[0.75, 0.25][..], 1.0),
            "{method:?}"
        );
        let down = arcmix_matrix { data: std::ptr::null(), ..matrices(&test)[0] };
        assert_eq!(c.answer(&model, 3, &[down], false).unwrap().probabilities, [0.75, 0.25].repeat(3));
    }
}

#[test]
fn one_column_is_a_binary_members_score_for_class_one() {
    let (c, set) = (C::new(1), Set::synthetic(8, 2, 400, 2));
    let (mut wide, mut narrow) = (set.clone(), set.clone());
    let margins: Vec<f32> = set.members[0].rows().map(|row| row[1] - row[0]).collect();
    let shares: Vec<f32> = set.members[1].softmax().rows().map(|row| row[1]).collect();
    wide.members[1] = Values::new(Kind::Probs, 2, shares.iter().flat_map(|&p| [1.0 - p, p]).collect());
    narrow.members = vec![Values::new(Kind::Logits, 1, margins), Values::new(Kind::Probs, 1, shares)];
    for method in METHODS {
        let [wide, narrow] =
            [&wide, &narrow].map(|set| answer(&c, &c.fit(method, set).unwrap(), set).probabilities);
        assert!(largest_difference(&wide, &narrow) <= 1e-6, "{method:?}");
    }
}
