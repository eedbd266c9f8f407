//! `auto` against the reference, and its repeatability.

use arcmix::*;

use super::reference::Stored;
use super::{METHODS, fit_where, mask, with_budget};
use crate::mixtures::{centred_features, mixed_members};
use crate::reference::{assert_probabilities, embed};
use crate::support::data::{ENSEMBLES, Set};
use crate::support::{context, every_instruction_set};

/// Holds every output to the contract, in one batch and in short ones, on every instruction set.
fn check_contracts(model: &Model, test: &Set, is_present: impl Fn(usize, usize) -> bool) -> Stored {
    let (stored, classes) = (Stored::of(model), model.description().classes);
    let points: Vec<_> = test.members.iter().map(embed).collect();
    let exact = |row: usize| {
        let point = |member: usize| is_present(row, member).then(|| points[member][row].clone());
        let points: Vec<_> = (0..points.len()).map(point).collect();
        (stored.probabilities(&points).iter().map(|p| p.ln()).collect(), stored.novelty(&points))
    };
    let exact: Vec<(Vec<f64>, _)> = (0..test.rows()).map(exact).collect();
    let loaded = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
    for mut context in every_instruction_set() {
        let short = (1..=33).map(|rows| (rows * 2..rows * 3, &loaded));
        for (rows, model) in short.chain([(0..test.rows(), model)]) {
            let part = test.select(rows.clone());
            let (matrices, mask) = (part.matrices(), mask(&part, |row, at| is_present(rows.start + row, at)));
            let batch = Batch::new(rows.len(), &matrices);
            let batch = if mask.contains(&0) { batch.present(&mask) } else { batch };
            let [mut answers, mut novelty] = [classes, 1].map(|each| vec![f32::NAN; rows.len() * each]);
            let mut labels = vec![-1; rows.len()];
            let outputs =
                Outputs::new().probabilities(&mut answers).labels(&mut labels).novelty(&mut novelty);
            model.predict(&mut context, &batch, outputs).unwrap();
            for (index, (ours, (logs, novelties))) in
                answers.chunks(classes).zip(&exact[rows.clone()]).enumerate()
            {
                let what = (context.instruction_set(), &rows, index);
                assert_probabilities(ours, logs, what);
                let top = ours.iter().copied().fold(0.0, f32::max);
                assert_eq!(Some(labels[index] as usize), ours.iter().position(|&p| p == top));
                assert!(novelties.contains(&novelty[index]), "{what:?}: {} {novelties:?}", novelty[index]);
            }
        }
    }
    stored
}

fn fit_and_check(fit: &Set, test: &Set, is_present: impl Fn(usize, usize) -> bool + Copy) -> Stored {
    check_contracts(&fit_where(fit, &FitOptions::default(), is_present), test, is_present)
}

fn with_gaps(row: usize, member: usize) -> bool {
    row % 13 != 5 && (row.is_multiple_of(3) || (row * 7 + member * member * (row / 3)) % 5 > 1)
}

#[test]
fn contracts_hold_on_real_logits() {
    let (model, test) =
        (Set::demo("fit").fit(&mut context(), &FitOptions::default()), Set::demo("test").select(0..150));
    check_contracts(&model, &test, |_, _| true);
    check_contracts(&model, &test, with_gaps);
    check_contracts(&model, &test, |row, member| member <= row % 20);
}

#[test]
fn contracts_hold_on_mixed_members_with_few_and_many_classes() {
    for (fit_rows, classes) in [(1100, 2), (500, 3), (300, 17), (400, 70)] {
        let (fit, test) = mixed_members(fit_rows + 100, classes).split(fit_rows);
        fit_and_check(&fit, &test, |_, _| true);
        fit_and_check(&fit, &test, with_gaps);
    }
}

#[test]
fn contracts_hold_on_features_alone_and_on_one_member() {
    let mut set = mixed_members(500, 4);
    set.members.push(centred_features(&set.labels, 300, 4.0));
    for members in [3..6, 0..1, 4..5, 0..2] {
        let (fit, test) = set.only(members).split(400);
        fit_and_check(&fit, &test, |_, _| true);
        fit_and_check(&fit, &test, with_gaps);
    }
}

#[test]
fn contracts_hold_with_few_rows_unseen_classes_and_a_budget() {
    let (fit, test) = mixed_members(500, 5).split(400);
    assert!(!fit_and_check(&fit.select(0..7), &test, |_, _| true).has("pool.trust"));
    fit_and_check(&fit.select(0..25), &test, |_, _| true);
    fit_and_check(&fit.select((0..400).filter(|&row| fit.labels[row] != 2)), &test, with_gaps);
    check_contracts(&fit.fit(&mut context(), &with_budget(Method::Auto, 3)), &test, with_gaps);
}

#[test]
#[ignore = "needs the reference data"]
fn contracts_hold_on_every_reference_set() {
    for name in ENSEMBLES.into_iter().chain(["mnist_3features"]) {
        let (model, test) = super::real::fitted(name);
        let stored =
            check_contracts(model, &test.select(0..200), |row, member| row < 150 || with_gaps(row, member));
        assert!(name != "fashion_20cnn" || stored.has("kernel.sharpness") && stored.has("linear.offsets"));
    }
}

#[test]
fn models_and_answers_are_the_same_bits_at_any_thread_count() {
    let (fit, test) = mixed_members(5000, 6).split(2500);
    for method in METHODS {
        let [alone, others @ ..] = [1, 2, 5].map(|threads| {
            let context = &mut Context::new(threads).unwrap();
            let model = fit.fit(context, &with_budget(method, 4));
            (test.predict(context, &model), super::novelty(context, &model, &test), model.to_bytes().unwrap())
        });
        assert!(others.iter().all(|other| *other == alone), "{method:?}");
    }
}
