//! The default method, and the member budget and novelty that all three methods share.

mod behaviour;
mod contracts;
mod every_method;
pub mod real;
mod reference;

use arcmix::*;

use crate::support::context;
use crate::support::data::Set;

const METHODS: [Method; 3] = [Method::Auto, Method::Gaussian, Method::Kde];

fn mask(set: &Set, is_present: impl Fn(usize, usize) -> bool) -> Vec<u8> {
    let members = set.members.len();
    (0..set.rows() * members).map(|cell| is_present(cell / members, cell % members).into()).collect()
}

fn fit_where(set: &Set, options: &FitOptions, is_present: impl Fn(usize, usize) -> bool) -> Model {
    let (members, mask) = (set.fit_members(), mask(set, is_present));
    let mut data = FitData::new(&members, &set.labels);
    data.present = Some(&mask);
    Model::fit(&mut context(), &data, options, None).unwrap()
}

fn novelty(context: &mut Context, model: &Model, set: &Set) -> Vec<f32> {
    let (mut novelty, matrices) = (vec![f32::NAN; set.rows()], set.matrices());
    model.predict(context, &Batch::new(set.rows(), &matrices), Outputs::new().novelty(&mut novelty)).unwrap();
    novelty
}

fn with_budget(method: Method, members: usize) -> FitOptions {
    let mut options = FitOptions::new(method);
    options.max_members = Some(members);
    options
}

/// Scores the model with only some members given.
fn evaluate_with(
    context: &mut Context,
    model: &Model,
    set: &Set,
    is_given: impl Fn(usize) -> bool,
) -> Evaluation {
    let given = |(member, matrix): (usize, Option<_>)| matrix.filter(|_| is_given(member));
    let matrices: Vec<_> = set.matrices().into_iter().enumerate().map(given).collect();
    model.evaluate(context, &Batch::new(set.rows(), &matrices), &set.labels).unwrap()
}

/// The model's log loss over that of the plain average of the members given.
fn log_loss_ratio(evaluation: &Evaluation) -> f64 {
    evaluation.model.log_loss / evaluation.average.as_ref().unwrap().log_loss
}

/// The chance that a novel row scores above another row. A tie counts half.
fn auroc(scores: &[f32], is_novel: impl Fn(usize) -> bool) -> f64 {
    let of = |novel: bool| -> Vec<f32> {
        (0..scores.len()).filter(|&row| is_novel(row) == novel).map(|row| scores[row]).collect()
    };
    let (novel, mut others) = (of(true), of(false));
    others.sort_by(f32::total_cmp);
    let beaten = |&score: &f32| {
        others.partition_point(|&other| other < score) + others.partition_point(|&other| other <= score)
    };
    novel.iter().map(beaten).sum::<usize>() as f64 / (2 * novel.len() * others.len()) as f64
}
