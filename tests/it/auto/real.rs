//! What `auto` promises on the reference data.

use std::sync::OnceLock;

use arcmix::*;

use crate::support::context;
use crate::support::data::{ENSEMBLES, Set};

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
