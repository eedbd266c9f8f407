//! Combines the outputs of several trained classifiers, the *members*, into one better, calibrated
//! prediction, without retraining them.
//!
//! ```
//! use arcmix::{Batch, Context, FitData, FitOptions, Kind, Matrix, Member, Model, Outputs};
//!
//! # fn main() -> arcmix::Result<()> {
//! // Two members' probabilities for four labelled rows. Real fits want hundreds of rows or more.
//! let first = [0.9f32, 0.1, 0.8, 0.2, 0.3, 0.7, 0.2, 0.8];
//! let second = [0.6f32, 0.4, 0.7, 0.3, 0.4, 0.6, 0.1, 0.9];
//! let (first, second) = (Matrix::new(&first, 2)?, Matrix::new(&second, 2)?);
//!
//! let mut context = Context::new(0)?;
//! let members = [Member::new(Kind::Probs, first), Member::new(Kind::Probs, second)];
//! let model = Model::fit(&mut context, &FitData::new(&members, &[0, 0, 1, 1]), &FitOptions::default(), None)?;
//!
//! let mut labels = [0; 4];
//! model.predict(&mut context, &Batch::new(4, &[Some(first), Some(second)]), Outputs::new().labels(&mut labels))?;
//! assert_eq!(labels, [0, 0, 1, 1]);
//! # Ok(())
//! # }
//! ```
//!
//! [`Model`] fits, predicts, evaluates, saves and loads. [`PointSet`] and [`WeightLoss`] offer the kernels
//! on their own. Every call runs on a [`Context`], which owns the threads and the scratch memory.

// Top to bottom: a module imports only from its own group and those below it.
#[doc(hidden)]
pub mod ffi;

mod model;

mod boost;
mod ensemble;

mod calibrate;
mod data;
mod metrics;

mod geometry;

mod kernels;

mod atomic_file;
mod context;
mod error;
pub mod limits;
mod matrix;
mod memory;
mod parameters;
mod simd;

// For the command.
#[doc(hidden)]
pub use atomic_file::AtomicFile;
pub use boost::{
    BoostOptions, Boosting, Branch, Calibration, Contrast, CustomDistances, Distance, Filter, Growth, Image,
    Node, Term, Unit,
};
pub use context::{Context, ParallelFor, ProgressCallback};
pub use data::{Batch, FitData, Member, MemberInfo, Outputs, RowStatus};
pub use ensemble::{Descent, FitOptions, Method, WeightLoss};
pub use error::{Error, ErrorKind, Result};
pub use geometry::{Kind, MeanEstimator, PointSet, Space, exp_map, geodesic, log_map, riemannian_step};
pub use half::{bf16, f16};
pub use matrix::{Element, ElementType, Matrix, Quantization};
pub use metrics::{Estimate, EstimateBasis, Gain, Interval, RELIABILITY_BINS, ReliabilityBin, Scores};
pub use model::{Description, Evaluation, Evaluator, FORMAT_VERSION, Model};
pub use simd::InstructionSet;
