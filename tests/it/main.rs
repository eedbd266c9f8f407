//! The tests of the Rust API, the C ABI and the command, as one binary, which links once.
//!
//! Those marked `#[ignore]` need the reference data: see `support::data`.

mod auto;
mod boost;
mod cases;
#[cfg(feature = "cli")]
mod command;
mod kernels;
mod mixtures;
mod model_file;
mod properties;
mod reference;
mod scores;
mod support;
