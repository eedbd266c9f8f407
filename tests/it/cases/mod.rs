//! Inputs that break libraries like this one, each with its right answer, through the C ABI.
//!
//! Each `unsafe` block is a C call whose pointers come from live handles and from slices of the stated sizes.
#![allow(unsafe_code)]

mod classes;
mod geometry;
mod members;
mod mistakes;

use arcmix::Method;
use arcmix::ffi::*;

use crate::reference;
use crate::support::c_api::{Answers, C, Model, Outcome, call, matrices, sized};
use crate::support::data::Set;
use crate::support::{assert_distributions, assert_mentions};

/// A model's answers, checked for what holds whatever the input.
#[track_caller]
fn answer(c: &C, model: &Model, test: &Set) -> Answers {
    let answers = c.answer(model, test.rows(), &matrices(test), false).unwrap();
    let classes = c.describe(model).classes;
    assert_distributions(&answers.probabilities, classes);
    for (row, &label) in answers.probabilities.chunks_exact(classes).zip(&answers.labels) {
        let top = row.iter().copied().fold(0.0, f32::max);
        assert_eq!(row.iter().position(|&share| share == top), Some(label as usize));
    }
    assert!(answers.novelty.iter().all(|novelty| (0.0..=1.0).contains(novelty)));
    answers
}

/// In percent.
fn accuracy(answers: &Answers, labels: &[i32]) -> f64 {
    let right = answers.labels.iter().zip(labels).filter(|(ours, label)| ours == label).count();
    100.0 * right as f64 / labels.len() as f64
}

#[track_caller]
fn fitted_accuracy(c: &C, method: Method, fit: &Set, test: &Set) -> f64 {
    accuracy(&answer(c, &c.fit(method, fit).unwrap(), test), &test.labels)
}

/// Fits and answers, holds a mixture to the f64 reference, and gives the largest log-density of each row.
#[track_caller]
fn checked_answers(c: &C, method: Method, fit: &Set, test: &Set) -> (Answers, Vec<f64>) {
    let model = c.fit(method, fit).unwrap();
    let (answers, info) = (answer(c, &model, test), c.describe(&model));
    assert!(info.estimated_log_loss.is_finite() && info.descent_loss.is_finite(), "{method:?}");
    assert_eq!(answer(c, &c.load(&c.save(&model)).unwrap(), test).probabilities, answers.probabilities);
    if method == Method::Auto {
        return (answers, Vec::new());
    }
    let alpha = |index| {
        let mut member = sized!(arcmix_member_info {});
        call!(c, arcmix_model_member(model.0, index, &mut member)).unwrap();
        member.weight
    };
    let alphas: Vec<f64> = (0..info.members).map(alpha).collect();
    let [mut probabilities, mut logs] = [(); 2].map(|()| vec![f32::NAN; answers.probabilities.len()]);
    c.predict_into(&model, test.rows(), &matrices(test), &mut probabilities, &mut logs).unwrap();
    let (exact, mut largest) = (reference::Mixture::fit(method, fit, |_, _| true), Vec::new());
    for (row, densities) in exact.log_densities(test, false).iter().enumerate() {
        let (mixed, cells) = (reference::mix(densities, &alphas, &exact.prior), row * info.classes..);
        reference::assert_probabilities(
            &answers.probabilities[cells.clone()][..info.classes],
            &mixed,
            (method, row),
        );
        for (&ours, &exact) in logs[cells].iter().zip(&mixed) {
            reference::assert_log_density(ours, exact, (method, row));
        }
        largest.push(mixed.into_iter().fold(f64::MIN, f64::max));
    }
    (answers, largest)
}

#[track_caller]
pub fn assert_fails<T>(outcome: Outcome<T>, status: arcmix_status, parts: &[&str]) {
    let Err((found, message)) = outcome else { panic!("the call succeeded, and should mention {parts:?}") };
    assert_eq!(found, status, "{message}");
    assert_mentions(&message, parts);
}
