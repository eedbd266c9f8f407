//! The C ABI. It translates calls and holds no numerics; cbindgen turns its doc comments into the header.
//!
//! Every function is `unsafe` for one reason, stated at the top of the header: each pointer is NULL or valid
//! for the size given with it. The `SAFETY` comments call that "the ABI's pointer contract".
#![allow(unsafe_code, non_camel_case_types, clippy::missing_safety_doc)]

mod pointers;

// The header follows this order. The blank lines keep rustfmt from sorting it.
mod status;

mod context;
mod matrix;

mod fit;
mod model;
mod predict;

mod describe;
mod evaluate;

mod boost;
mod boost_model;

mod geometry;
mod point_set;
mod weight_loss;

// For the tests and benchmarks that go through the C ABI.
pub use self::{
    context::*, describe::*, evaluate::*, fit::*, geometry::*, matrix::*, model::*, point_set::*, predict::*,
    status::*, weight_loss::*,
};
