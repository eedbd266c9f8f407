//! Packed, cache-blocked tiles. Each is written once over [`Vector`](crate::simd::Vector) and runs on one
//! thread; callers share the rows out.

pub(crate) mod arcs;
mod dense;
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

/// The most rows in one task: enough to reuse each stored point, few enough to keep scratch memory small.
pub(crate) fn rows_per_task(columns: usize) -> usize {
    match columns {
        ..=32 => 768,
        33..=4096 => 384,
        _ => 48,
    }
}
