//! What `auto` promises on the reference data. The figures that they print are in docs/accuracy.md.

use std::sync::OnceLock;

use arcmix::*;

use super::{METHODS, auroc, evaluate_with, log_loss_ratio, novelty, with_budget};
use crate::support::data::{ENSEMBLES, Random, Set};
use crate::support::{context, largest_difference};

const FEATURES: &str = "mnist_3features";

/// A reference set's default model, fitted once for all tests, and its test rows.
pub fn fitted(name: &str) -> &'static (Model, Set) {
    static FITTED: [OnceLock<(Model, Set)>; 8] = [const { OnceLock::new() }; 8];
    FITTED[ENSEMBLES.iter().position(|&known| known == name).unwrap_or(ENSEMBLES.len())].get_or_init(|| {
        (
            Set::reference(name, "fit").fit(&mut context(), &FitOptions::default()),
            Set::reference(name, "test"),
        )
    })
}

/// Prints every figure before it checks any.
#[track_caller]
fn assert_at_most(bound: f64, what: &str, figure: impl Fn(&str) -> f64) {
    let figures = ENSEMBLES.map(|name| (name, figure(name)));
    println!("{what}: {figures:.3?}");
    assert!(figures.iter().all(|(_, figure)| *figure <= bound), "{what}: past {bound}");
}

#[test]
#[ignore = "needs the reference data"]
fn few_fit_rows_do_no_worse_than_the_average() {
    for rows in [150, 40] {
        assert_at_most(1.01, &format!("log loss over the average's, {rows} fit rows"), |name| {
            let (context, fit, test) = (&mut context(), Set::reference(name, "fit"), &fitted(name).1);
            let ratio = |seed: u64| {
                let few = fit.select(Random::new(seed).permutation(fit.rows()).into_iter().take(rows));
                let model = few.fit(context, &FitOptions::default());
                log_loss_ratio(&test.evaluate(context, &model))
            };
            (0..5).map(ratio).sum::<f64>() / 5.0
        });
    }
}

/// The worst ratio to the average of the members present, over the cases `0..members`.
fn worst_with(name: &str, is_present: impl Fn(usize, usize, usize) -> bool) -> f64 {
    let (context, (model, test)) = (&mut context(), fitted(name));
    let members = test.members.len();
    let ratio = |case| {
        log_loss_ratio(&evaluate_with(context, model, test, |member| is_present(case, member, members)))
    };
    (0..members).map(ratio).fold(0.0, f64::max)
}

#[test]
#[ignore = "needs the reference data"]
fn with_any_one_member_absent_it_beats_the_average_of_the_others() {
    assert_at_most(1.0, "one absent", |name| worst_with(name, |case, member, _| member != case));
}

#[test]
#[ignore = "needs the reference data"]
fn with_one_or_two_members_present_it_keeps_up_with_their_average() {
    assert_at_most(1.02, "one present", |name| worst_with(name, |case, member, _| member == case));
    assert_at_most(1.02, "two present", |name| {
        worst_with(name, |case, member, members| member == case || member == (case + 1) % members)
    });
}

#[test]
#[ignore = "needs the reference data"]
fn a_few_members_beat_the_average_of_all_twenty() {
    for (name, budget) in [("fashion_20cnn", 3), ("cifar10_20cnn", 6)] {
        let (context, test) = (&mut context(), &fitted(name).1);
        let model = Set::reference(name, "fit").fit(context, &with_budget(Method::Auto, budget));
        let is_used = |member: usize| model.description().members[member].used;
        assert!((0..20).filter(|&member| is_used(member)).count() <= budget);
        let ours = evaluate_with(context, &model, test, is_used).model;
        let all = test.evaluate(context, &model).average.unwrap();
        println!(
            "{name}, {budget} members: {:.4} / {:.4}; all: {:.4}",
            ours.accuracy, ours.log_loss, all.accuracy
        );
        assert!(ours.accuracy > all.accuracy);
    }
}

#[test]
#[ignore = "needs the reference data"]
fn hog_and_daisy_features_score_well_at_any_scale_and_sign() {
    let (context, fit, test) = (&mut context(), Set::reference(FEATURES, "fit"), &fitted(FEATURES).1);
    let [scaled_fit, scaled_test] = [&fit, test].map(|set| {
        let (mut set, mut random) = (set.clone(), Random::new(1));
        for row in set.members.iter_mut().flat_map(|member| member.values.chunks_mut(member.columns)) {
            let factor = random.normal().signum() * (5.0 * random.normal()).exp();
            row.iter_mut().for_each(|value| *value *= factor);
        }
        set
    });
    for method in METHODS {
        let [model, scaled] = [&fit, &scaled_fit].map(|fit| fit.fit(context, &FitOptions::new(method)));
        let Scores { accuracy, log_loss, .. } = test.evaluate(context, &model).model;
        let change =
            largest_difference(&test.predict(context, &model), &scaled_test.predict(context, &scaled));
        println!("{method:?}: {accuracy:.4} / {log_loss:.4}; scaling changes p by {change:e}");
        assert!(change <= 1e-4 && (method != Method::Auto || accuracy >= 0.955));
    }
}

#[test]
#[ignore = "needs the reference data"]
fn novelty_finds_a_class_that_the_fit_never_saw() {
    for (name, least) in [("fashion_20cnn", 0.75), ("cifar10_6cnn", 0.9), ("pendigits_5classic", 0.9)] {
        let (context, fit, test) = (&mut context(), Set::reference(name, "fit"), &fitted(name).1);
        let without = |class: i32| {
            let others = fit.select((0..fit.rows()).filter(|&row| fit.labels[row] != class));
            let model = others.fit(context, &FitOptions::default());
            auroc(&novelty(context, &model, test), |row| test.labels[row] == class)
        };
        let mean = (0..10).map(without).sum::<f64>() / 10.0;
        println!("{name}: mean AUROC {mean:.3}");
        assert!(mean >= least);
    }
}
