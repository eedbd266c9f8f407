//! The default method, and the member budget and novelty that all three methods share.

mod contracts;
mod real;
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
