//! AdaBoost.MH's weights W, kept as W∘y with the classes in lanes.

use rand::RngExt;

use super::Rng;
use super::histogram::Window;
use crate::context::{Context, Work};
use crate::error::Result;
use crate::memory;
use crate::simd::*;

/// A weight shrinks no further than this, so that long fits never meet denormals.
const LEAST_WEIGHT: f32 = 1e-20;
/// Rows that are summed in f32 before the sum moves to f64.
const BLOCK_ROWS: usize = 2048;

/// A vector of one row's weights.
pub(super) trait Classes<S: Simd>: SimdFloat<S, Element = f32> {}
impl<S: Simd, V: SimdFloat<S, Element = f32>> Classes<S> for V {}

/// Calls a kernel `fn<S, V: Classes<S>, const W: usize>(simd, ...)` for weights of width `$width`.
macro_rules! with_width {
    ($simd:expr, $width:expr, $kernel:ident($($argument:expr),*)) => {
        match $width {
            4 => $kernel::<_, fearless_simd::f32x4<_>, 4>($simd, $($argument),*),
            8 => $kernel::<_, fearless_simd::f32x8<_>, 8>($simd, $($argument),*),
            _ => $kernel::<_, Vector<_>, LANES>($simd, $($argument),*),
        }
    };
}
pub(super) use with_width;

/// The classes are cut into planes of `width`. A plane holds that many values per row; the rest are 0.
pub(super) struct Weights {
    pub rows: usize,
    pub classes: usize,
    pub width: usize,
    /// The planes, and then room for a [`Window`] at the last one's end.
    cells: Vec<Line>,
    /// Σ W, which stays near 1.
    pub total: f64,
    /// Σ W∘y per class, padded to whole planes.
    pub sums: Vec<f32>,
}

impl Weights {
    pub fn width_for(classes: usize) -> usize {
        classes.next_power_of_two().clamp(4, LANES)
    }

    pub fn zeros(rows: usize, classes: usize) -> Result<Self> {
        let width = Self::width_for(classes);
        let sums = memory::zeroed(classes.next_multiple_of(width))?;
        let cells = memory::zeroed(lines_for(rows * sums.len() + size_of::<Window>() / size_of::<f32>()))?;
        Ok(Self { rows, classes, width, cells, total: 0.0, sums })
    }

    /// Half of each row's share goes to its own class, and the other half to the rest.
    pub fn restart(&mut self, labels: &[i32], row_weights: &[f32]) {
        let (width, classes) = (self.width, self.classes);
        let total: f64 = row_weights.iter().map(|&weight| f64::from(weight)).sum();
        let floor = |weight: f64| if weight > 0.0 { (weight as f32).max(LEAST_WEIGHT) } else { 0.0 };
        for (index, plane) in floats_mut(&mut self.cells)
            .chunks_mut(self.rows * width)
            .take(classes.div_ceil(width))
            .enumerate()
        {
            let mut sums = [0.0; LANES];
            for ((row, &label), &weight) in plane.chunks_exact_mut(width).zip(labels).zip(row_weights) {
                let half = f64::from(weight) / (2.0 * total);
                let (own, other) = (floor(half), -floor(half / (classes - 1) as f64));
                for ((cell, sum), class) in row.iter_mut().zip(&mut sums).zip(index * width..classes) {
                    *cell = if class == label as usize { own } else { other };
                    *sum += f64::from(*cell);
                }
            }
            self.sums[index * width..][..width].iter_mut().zip(sums).for_each(|(to, sum)| *to = sum as f32);
        }
        self.total = 1.0;
    }

    pub fn plane(&self, plane: usize) -> &[f32] {
        &floats(&self.cells)[plane * self.rows * self.width..][..self.rows * self.width]
    }

    fn planes(&self) -> impl Iterator<Item = &[f32]> {
        (0..self.classes.div_ceil(self.width)).map(|plane| self.plane(plane))
    }

    pub fn window(&self, plane: usize, first_row: usize) -> &Window {
        let rest = &floats(&self.cells)[(plane * self.rows + first_row) * self.width..];
        rest.first_chunk().expect("the cells end with room for a window")
    }

    /// One row's W∘y, padded to whole planes.
    pub fn row(&self, row: usize) -> impl Iterator<Item = f32> {
        self.planes().flat_map(move |plane| &plane[row * self.width..][..self.width]).copied()
    }

    fn work(&self) -> Work {
        Work { items: self.rows, chunk: BLOCK_ROWS, item_nanoseconds: 1.0 }
    }

    /// Leaves × classes: the sums of W∘y over each leaf's rows, as shares of Σ W.
    pub fn leaf_sums(&self, context: &mut Context, leaf_of_row: &[u8], leaves: usize) -> Result<Vec<f64>> {
        let (level, width) = (context.level(), self.width);
        let mut sums = memory::zeroed::<f64>(leaves * self.classes)?;
        for (index, plane) in self.planes().enumerate() {
            let blocks = context.map(self.work(), |rows, mut scratch| {
                let (weights, leaf_of_row) =
                    (&plane[rows.start * width..rows.end * width], &leaf_of_row[rows]);
                let (copies, mut sums) =
                    (scratch.take(leaves * COPIES * width)?, memory::zeroed(leaves * width)?);
                dispatch!(level, simd => with_width!(simd, width, sum_leaves(weights, leaf_of_row, copies, &mut sums)));
                Ok(sums)
            })?;
            for block in blocks {
                for (sums, block) in sums.chunks_exact_mut(self.classes).zip(block.chunks_exact(width)) {
                    let cells = sums[index * width..].iter_mut().zip(block);
                    cells.for_each(|(sum, &part)| *sum += f64::from(part) / self.total);
                }
            }
        }
        Ok(sums)
    }

    /// The share of Σ W in the cells that `votes`, which is leaves × classes, are wrong about.
    pub fn share_against(&self, leaf_of_row: &[u8], votes: &[i8]) -> f64 {
        let wrong_in = |row: usize| {
            let votes = &votes[usize::from(leaf_of_row[row]) * self.classes..][..self.classes];
            self.row(row).zip(votes).map(|(cell, &vote)| f64::from(-cell * f32::from(vote)).max(0.0))
        };
        (0..self.rows).flat_map(wrong_in).sum::<f64>() / self.total
    }

    /// Multiplies W by exp(-α v y), where `votes` is leaves × classes. `edge` is that of these votes, from
    /// which the new sum follows, so that the same pass renormalises.
    pub fn update(
        &mut self,
        context: &mut Context,
        leaf_of_row: &[u8],
        votes: &[i8],
        alpha: f64,
        edge: f64,
    ) -> Result<()> {
        let (level, width, work) = (context.level(), self.width, self.work());
        let factors =
            [-alpha, alpha].map(|power| (power.exp() / loss_factor(alpha, edge) / self.total) as f32);
        let mut signs = memory::zeroed::<f32>(votes.len() / self.classes * width)?;
        let mut parts = memory::filled(work.tasks(), [[0.0; LANES]; 2])?;
        self.total = 0.0;
        for (index, plane) in floats_mut(&mut self.cells)
            .chunks_mut(self.rows * width)
            .take(self.classes.div_ceil(width))
            .enumerate()
        {
            for (signs, votes) in signs.chunks_exact_mut(width).zip(votes.chunks_exact(self.classes)) {
                signs.iter_mut().zip(&votes[index * width..]).for_each(|(sign, &vote)| *sign = vote.into());
            }
            let blocks = plane.chunks_mut(BLOCK_ROWS * width);
            let mut blocks = memory::collect(blocks.zip(leaf_of_row.chunks(BLOCK_ROWS)))?;
            context.run(work.by_task(), (&mut blocks[..], &mut parts[..]), |_, (block, part), _| {
                let (weights, leaf_of_row) = &mut block[0];
                dispatch!(level, simd => with_width!(simd, width, reweigh(weights, leaf_of_row, &signs, factors, &mut part[0])));
                Ok(())
            })?;
            self.total += parts.iter().flat_map(|[_, sizes]| sizes).map(|&size| f64::from(size)).sum::<f64>();
            for (lane, sum) in self.sums[index * width..][..width].iter_mut().enumerate() {
                *sum = parts.iter().map(|[sums, _]| f64::from(sums[lane])).sum::<f64>() as f32;
            }
        }
        Ok(())
    }

    /// Draws at most about `count` rows, in order, with chances in proportion to their weight. A row gets its
    /// weights over its chance in `sample`, so that sums over the rows drawn estimate sums over all.
    pub fn draw(
        &self,
        context: &mut Context,
        count: usize,
        rng: &mut Rng,
        sample: &mut Self,
    ) -> Result<Vec<u32>> {
        let (level, width) = (context.level(), self.width);
        let mut chances = memory::zeroed::<f32>(self.rows)?;
        for plane in self.planes() {
            context.run(self.work(), &mut chances[..], |rows, chances, _| {
                dispatch!(level, simd => with_width!(simd, width, add_row_sizes(&plane[rows.start * width..], chances)));
                Ok(())
            })?;
        }
        // Systematic sampling: a row is drawn when the running sum of chances passes a whole number.
        const ONE: u64 = 1 << 30;
        let scale = (count as f64 / self.total) as f32;
        let (mut rows, mut drawn) = (memory::zeroed::<u32>(self.rows + 1)?, 0);
        let mut running = rng.random_range(0..ONE);
        for (row, chance) in chances.iter_mut().enumerate() {
            *chance = (*chance * scale).min(1.0);
            running = running % ONE + (*chance * ONE as f32) as i32 as u64;
            rows[drawn] = row as u32;
            drawn += (running / ONE) as usize;
        }
        rows.truncate(drawn);
        for (plane, target) in self.planes().zip(floats_mut(&mut sample.cells).chunks_mut(self.rows * width))
        {
            dispatch!(level, simd => with_width!(simd, width, copy_scaled(plane, &rows, &chances, target)));
        }
        sample.total = self.total;
        Ok(rows)
    }
}

/// What the exponential loss is multiplied by when votes with this edge are added with this α.
pub(super) fn loss_factor(alpha: f64, edge: f64) -> f64 {
    ((1.0 + edge) * (-alpha).exp() + (1.0 - edge) * alpha.exp()) / 2.0
}

/// Neighbouring rows add to different copies of a leaf's sum, so that none waits for the last one's store.
const COPIES: usize = 8;

#[inline(always)]
fn sum_leaves<S: Simd, V: Classes<S>, const W: usize>(
    simd: S,
    weights: &[f32],
    leaf_of_row: &[u8],
    copies: &mut [f32],
    sums: &mut [f32],
) {
    copies.fill(0.0);
    let copies = copies.as_chunks_mut::<W>().0.as_chunks_mut::<COPIES>().0;
    for (weights, leaves) in weights.as_chunks::<W>().0.chunks(COPIES).zip(leaf_of_row.chunks(COPIES)) {
        for ((copy, row), &leaf) in (0..COPIES).zip(weights).zip(leaves) {
            let sum = &mut copies[usize::from(leaf)][copy];
            (V::from_slice(simd, sum) + V::from_slice(simd, row)).store_slice(sum);
        }
    }
    for (sum, copies) in sums.as_chunks_mut::<W>().0.iter_mut().zip(copies) {
        for copy in copies {
            (V::from_slice(simd, sum) + V::from_slice(simd, copy)).store_slice(sum);
        }
    }
}

#[inline(always)]
fn reweigh<S: Simd, V: Classes<S>, const W: usize>(
    simd: S,
    weights: &mut [f32],
    leaf_of_row: &[u8],
    signs: &[f32],
    [if_right, if_wrong]: [f32; 2],
    [sums, sizes]: &mut [[f32; LANES]; 2],
) {
    let (signs, if_right, if_wrong) =
        (signs.as_chunks::<W>().0, V::splat(simd, if_right), V::splat(simd, if_wrong));
    let (mut sum, mut size) = (V::splat(simd, 0.0), V::splat(simd, 0.0));
    for (row, &leaf) in weights.as_chunks_mut::<W>().0.iter_mut().zip(leaf_of_row) {
        let old = V::from_slice(simd, row);
        let is_right = (old * V::from_slice(simd, &signs[usize::from(leaf)])).simd_gt(0.0);
        let new = old * is_right.select(if_right, if_wrong);
        let new = new.abs().simd_lt(LEAST_WEIGHT).select(old, new);
        new.store_slice(row);
        (sum, size) = (sum + new, size + new.abs());
    }
    sum.store_slice(&mut sums[..W]);
    size.store_slice(&mut sizes[..W]);
}

#[inline(always)]
fn add_row_sizes<S: Simd, V: Classes<S>, const W: usize>(simd: S, weights: &[f32], sizes: &mut [f32]) {
    for (size, row) in sizes.iter_mut().zip(weights.as_chunks::<W>().0) {
        *size += V::from_slice(simd, row).abs().reduce_sum();
    }
}

#[inline(always)]
fn copy_scaled<S: Simd, V: Classes<S>, const W: usize>(
    simd: S,
    weights: &[f32],
    rows: &[u32],
    chances: &[f32],
    target: &mut [f32],
) {
    let (weights, target) = (weights.as_chunks::<W>().0, target.as_chunks_mut::<W>().0);
    for &row in rows {
        let row = row as usize;
        (V::from_slice(simd, &weights[row]) * chances[row].recip()).store_slice(&mut target[row]);
    }
}
