//! The largest inputs that arcmix accepts. Anything past them is refused before any work starts.

use crate::error::{Result, ensure};

/// Members in one model.
pub const MAX_MEMBERS: usize = 4096;
/// Classes in one model.
pub const MAX_CLASSES: usize = 65_536;
/// Columns in one member.
pub const MAX_COLUMNS: usize = 1 << 20;
/// Rows in a fit or in a point set. Predict takes any number.
pub const MAX_FIT_ROWS: usize = 1 << 30;
/// Threads in one context.
pub const MAX_THREADS: usize = 1024;
/// Bytes in a model file.
pub const MAX_MODEL_BYTES: u64 = 16 << 30;
/// Bytes of names and metadata in one model.
pub const MAX_TEXT_BYTES: usize = 4 << 20;
/// Rounds of boosting.
pub const MAX_ROUNDS: usize = 1_000_000;
/// Leaves in one Hamming tree.
pub const MAX_LEAVES: usize = 256;
/// Layers under strong or competitive growth.
pub const MAX_LAYERS: usize = 1024;
/// Bins of one feature in boosting.
pub const MAX_BINS: usize = 256;
/// Generated filters that one layer searches in a round.
pub const MAX_CANDIDATES: usize = 65_536;
/// The nearest nodes that a generated filter can reach.
pub const MAX_NEIGHBOURS: usize = 128;

#[inline]
pub(crate) fn check(count: usize, limit: usize, what: &str) -> Result<()> {
    ensure!(count <= limit, LimitExceeded, "{count} {what} is past the limit of {limit}");
    Ok(())
}
