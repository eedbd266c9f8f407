//! Orders points so that each block of them fills a small box.

use super::boxes::BLOCK;
use crate::error::Result;
use crate::kernels::operands::Rows;
use crate::memory;

/// Points that decide which axis a set is cut along.
const AXIS_SAMPLE: usize = 512;

/// The indices of `points`, in the leaf order of a k-d tree whose leaves are whole blocks.
pub(crate) fn order(points: Rows) -> Result<Vec<u32>> {
    let mut keyed = memory::collect((0..points.count as u32).map(|index| (0.0f32, index)))?;
    let mut moments = memory::zeroed(2 * points.columns)?;
    let mut pending = vec![&mut keyed[..]];
    while let Some(set) = pending.pop() {
        if set.len() > BLOCK {
            let axis = widest_axis(points, set, &mut moments);
            set.iter_mut().for_each(|(key, index)| *key = points.row(*index as usize)[axis] + 3.0);
            // Coordinates plus 3 lie in [2, 4], where floats sort as their bits do.
            set.sort_unstable_by_key(|(key, _)| key.to_bits());
            let (low, high) = set.split_at_mut(best_cut(set));
            pending.extend([low, high]);
        }
    }
    memory::collect(keyed.into_iter().map(|(_, index)| index))
}

fn widest_axis(points: Rows, set: &[(f32, u32)], moments: &mut [f32]) -> usize {
    moments.fill(0.0);
    let (sums, squares) = moments.split_at_mut(points.columns);
    let origin = points.row(set[0].1 as usize);
    let sample = set.iter().step_by(set.len().div_ceil(AXIS_SAMPLE));
    let count = sample.len() as f32;
    for (_, index) in sample {
        let offsets = points.row(*index as usize).iter().zip(origin).map(|(value, origin)| value - origin);
        for ((sum, square), offset) in sums.iter_mut().zip(squares.iter_mut()).zip(offsets) {
            *sum += offset;
            *square += offset * offset;
        }
    }
    let spread = |axis: &usize| squares[*axis] - sums[*axis] * sums[*axis] / count;
    (0..points.columns).max_by(|a, b| spread(a).total_cmp(&spread(b))).unwrap_or(0)
}

/// The block boundary that removes the most variance, which peels outliers off into blocks of their own.
/// Each side keeps a sixteenth of the blocks, so the tree stays shallow.
fn best_cut(sorted: &[(f32, u32)]) -> usize {
    let total = |keys: &[(f32, u32)]| keys.iter().map(|(key, _)| f64::from(*key)).sum::<f64>();
    let (count, blocks) = (sorted.len() as f64, sorted.len().div_ceil(BLOCK));
    let mean = total(sorted) / count;
    let (mut below, mut best) = (0.0, (0.0, blocks / 2));
    for (cut, block) in (1..blocks).zip(sorted.chunks(BLOCK)) {
        below += total(block) - mean * BLOCK as f64;
        let size = (cut * BLOCK) as f64;
        let gain = below * below / (size * (count - size));
        if gain > best.0 && cut.min(blocks - cut) >= blocks / 16 {
            best = (gain, cut);
        }
    }
    best.1 * BLOCK
}
