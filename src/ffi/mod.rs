//! The C ABI. It translates calls and holds no numerics; cbindgen turns its doc comments into the header.
//!
//! Every function is `unsafe` for one reason, stated at the top of the header: each pointer is NULL or valid
//! for the size given with it. The `SAFETY` comments call that "the ABI's pointer contract".
#![allow(unsafe_code, non_camel_case_types, clippy::missing_safety_doc)]

mod context;
mod describe;
mod evaluate;
mod fit;
mod geometry;
mod matrix;
mod model;
mod point_set;
mod pointers;
mod predict;
mod status;
mod weight_loss;
