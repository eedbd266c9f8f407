//! The tests of the Rust API, the C ABI and the command, as one binary, which links once.
//!
//! Those marked `#[ignore]` need the reference data: see `support::data`.

mod auto;
mod boost;
mod cases;
mod kernels;
mod mixtures;
mod reference;
mod support;
