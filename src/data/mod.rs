//! What goes into and comes out of every kind of model, and the checks on it.

mod batch;
mod fit_data;
mod outputs;

pub use batch::Batch;
pub(crate) use fit_data::check_labels;
pub use fit_data::{FitData, Member};
pub use outputs::{Outputs, RowStatus};

use crate::context::{Scratch, Work};
use crate::error::Result;
use crate::geometry::Kind;
use crate::parameters::Parameters;
use crate::simd::Level;

/// What a model knows of one member.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct MemberInfo {
    /// The name given at the fit.
    pub name: Option<String>,
    /// What its outputs are.
    pub kind: Kind,
    /// The width of its outputs.
    pub columns: usize,
    /// Its share of the answer: α for the mixtures. The weights sum to 1.
    pub weight: f64,
    /// Whether predict reads it. An unused member need not be run.
    pub used: bool,
}

/// A fitted method. [`Model`](crate::Model) checks the shapes and shares the rows out among threads.
pub(crate) trait Predictor: std::any::Any + Send + Sync {
    /// How a batch of this many rows is cut into tasks. The chunk must not shrink as the rows grow past it.
    fn work(&self, rows: usize) -> Work;

    /// Takes the scratch memory that [`Self::predict`] needs for a chunk of up to `rows` rows, with every output.
    fn reserve(&self, rows: usize, scratch: Scratch) -> Result<()>;

    /// Answers one chunk, without allocating. Rows in errors count from the start of the chunk.
    fn predict(&self, level: Level, batch: &Batch, outputs: Outputs, scratch: Scratch) -> Result<()>;

    fn store(&self, parameters: &mut Parameters) -> Result<()>;
}
