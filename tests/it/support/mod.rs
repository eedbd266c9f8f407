//! What the tests share.

pub mod c_api;
#[cfg(feature = "cli")]
pub mod command;
pub mod data;
pub mod forgery;

use arcmix::{Context, InstructionSet, Method};

pub const METHODS: [Method; 3] = [Method::Gaussian, Method::Kde, Method::Auto];

/// A one-thread context for each instruction set that this machine has.
pub fn every_instruction_set() -> impl Iterator<Item = Context> {
    InstructionSet::available().map(|set| Context::new(1).unwrap().limited_to(set))
}

pub fn context() -> Context {
    Context::new(0).unwrap()
}

pub fn largest_difference(left: &[f32], right: &[f32]) -> f32 {
    assert_eq!(left.len(), right.len());
    let differences =
        left.iter().zip(right).map(|(left, right)| if left == right { 0.0 } else { (left - right).abs() });
    differences.inspect(|difference| assert!(!difference.is_nan())).fold(0.0, f32::max)
}

/// Checks that each row of `classes` values is a distribution.
#[track_caller]
pub fn assert_distributions(probabilities: &[f32], classes: usize) {
    for (index, row) in probabilities.chunks_exact(classes).enumerate() {
        let sum: f64 = row.iter().map(|&share| f64::from(share)).sum();
        assert!(row.iter().all(|&share| share >= 0.0) && (sum - 1.0).abs() < 1e-4, "row {index} is {row:?}");
    }
}

#[track_caller]
pub fn assert_mentions(message: &str, parts: &[&str]) {
    assert!(!message.contains('\n'), "{message:?} is not one line");
    for part in parts {
        assert!(message.contains(part), "{message:?} does not mention {part:?}");
    }
}
