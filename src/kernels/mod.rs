//! Packed, cache-blocked tiles. Each is written once over [`Vector`](crate::simd::Vector) and runs on one
//! thread; callers share the rows out.

pub(crate) mod arcs;
pub(crate) mod gaussian;
pub(crate) mod kde;
pub(crate) mod operands;
pub(crate) mod product;
pub(crate) mod softmax;
pub(crate) mod tile;
pub(crate) mod weight_loss;

/// Roughly what one pair of points costs one core, to decide when threads are worth waking.
pub(crate) fn pair_nanoseconds(columns: usize) -> f64 {
    0.08 + 0.008 * columns as f64
}

/// The most rows in one task: enough to reuse each stored point, few enough to stay in the L2 cache.
pub(crate) fn rows_per_task(columns: usize) -> usize {
    if columns <= 256 { 384 } else { 96 }
}
