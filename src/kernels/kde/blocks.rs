//! KDE sums over one large group, skipping the blocks of points that cannot matter.
//!
//! No point of a block is nearer to x than the block's bounding box, and an arc is longer than its chord.
//! That bounds each term from above. The sum over x's nearest block bounds the whole sum from below. A block
//! is skipped when the whole group could be that far away and still add less than the tolerance.

use super::sum::{Reference, Sums};
use crate::context::Scratch;
use crate::error::Result;
use crate::kernels::arcs::Angles;
use crate::kernels::operands::{Packed, Rows, Strips};
use crate::kernels::tile::TILE_STRIPS;
use crate::memory;
use crate::simd::grid::{Grid, Order};
use crate::simd::*;

pub(crate) const BLOCK: usize = TILE_STRIPS * LANES;

pub(super) struct Blocks {
    pub points: Packed,
    /// The corners of each block's box, in strips of sixteen blocks. Padding boxes are far from everything.
    lows: Vec<Line>,
    highs: Vec<Line>,
}

#[derive(Clone, Copy)]
pub(super) struct Query<'a> {
    pub rows: Rows<'a>,
    pub angles: Angles,
    pub scale: f32,
    pub tolerance: f32,
    /// Where the first row stands among the points, wrapped below zero if it comes before them.
    pub own_position: Option<usize>,
    /// From one row's cell to the next, in the negligible amounts and in the target.
    pub stride: usize,
}

pub(super) struct BlockWork<'a> {
    partial: &'a mut [Line],
    references: &'a mut [Reference],
    /// Per row and block, a lower bound on the squared arc.
    gaps: &'a mut [Line],
    /// Per row, the gap past which a block is skipped.
    reaches: &'a mut [f32],
    candidates: &'a mut [[u16; 2]],
    listed: &'a mut [u16],
}

impl<'a> BlockWork<'a> {
    pub fn take(rows: usize, points: usize, scratch: &mut Scratch<'a>) -> Result<Self> {
        assert!(rows < usize::from(u16::MAX));
        Ok(Self {
            partial: scratch.take(rows)?,
            references: scratch.take(rows)?,
            gaps: scratch.take(rows * lines_for(points.div_ceil(BLOCK)))?,
            reaches: scratch.take(rows)?,
            candidates: scratch.take(rows + 1)?,
            listed: scratch.take(rows + 1)?,
        })
    }
}

impl Blocks {
    pub fn new(points: Rows) -> Result<Self> {
        const FAR: f32 = 1e3;
        let packed = Packed::new(points)?;
        let boxes = Grid::new(Order::RowsInLanes, points.count.div_ceil(BLOCK), points.columns);
        let (mut lows, mut highs) = (
            memory::filled(boxes.lines(), Line::splat(FAR))?,
            memory::filled(boxes.lines(), Line::splat(FAR))?,
        );
        let (mut low, mut high) = (memory::zeroed(points.columns)?, memory::zeroed(points.columns)?);
        for block in 0..boxes.rows {
            low.fill(f32::INFINITY);
            high.fill(f32::NEG_INFINITY);
            for point in points.slice(block * BLOCK..points.count.min((block + 1) * BLOCK)).iter() {
                for ((low, high), &value) in low.iter_mut().zip(&mut high).zip(point) {
                    *low = if value < *low { value } else { *low };
                    *high = if value > *high { value } else { *high };
                }
            }
            boxes.pack_row(&mut lows, block, &low);
            boxes.pack_row(&mut highs, block, &high);
        }
        Ok(Self { points: packed, lows, highs })
    }

    #[inline(always)]
    fn block(&self, block: usize) -> Strips<'_> {
        let points = self.points.strips();
        points.slice(block * BLOCK..points.count.min((block + 1) * BLOCK))
    }

    pub fn log_sums(
        &self,
        level: Level,
        query: Query,
        negligible: &[f32],
        work: &mut BlockWork,
        target: &mut [f32],
    ) {
        let (rows, points) = (query.rows, self.points.strips().count);
        let segments = lines_for(points.div_ceil(BLOCK));
        let gaps = &mut work.gaps[..rows.count * segments];
        let mut sums = Sums::start(rows, query.angles, query.scale, work.partial, work.references);
        let (log_points, log_tolerance) = ((points as f32).ln(), query.tolerance.ln());
        // The gap at which all the points together add e^allowed, with room for its own rounding.
        let reach = |allowed: f32| (log_points - allowed) * (1.0001 / query.scale);

        dispatch!(level, simd => {
            self.measure_gaps(simd, query, gaps);
            for (row, gaps) in gaps.chunks_exact_mut(segments).enumerate() {
                let own = query.own_position.map(|first| first.wrapping_add(row)).filter(|&own| own < points);
                let (nearest, gap) = own.map_or(nearest_block(simd, gaps), |own| (own / BLOCK, 0.0));
                if gap < reach(negligible[row * query.stride]) {
                    sums.add(simd, &[row as u16], self.block(nearest), own.map(|own| own % BLOCK));
                    floats_mut(gaps)[nearest] = f32::INFINITY;
                }
            }
            for row in 0..rows.count {
                let allowed = (sums.log_sum(simd, row)[0] + log_tolerance).max(negligible[row * query.stride]);
                // No squared arc reaches 16, and padding and visited blocks lie past it.
                work.reaches[row] = reach(allowed).min(16.0);
            }
            for segment in 0..segments {
                let mut candidates = 0;
                for row in 0..rows.count {
                    let wanted = gaps[row * segments + segment].load(simd).simd_lt(work.reaches[row]).to_bitmask() as u16;
                    work.candidates[candidates] = [row as u16, wanted];
                    candidates += usize::from(wanted != 0);
                }
                let candidates = &work.candidates[..candidates];
                let mut blocks = candidates.iter().fold(0, |all, [_, wanted]| all | wanted);
                while blocks != 0 {
                    let lane = blocks.trailing_zeros();
                    blocks &= blocks - 1;
                    let mut listed = 0;
                    for &[row, wanted] in candidates {
                        work.listed[listed] = row;
                        listed += usize::from(wanted >> lane & 1);
                    }
                    sums.add(simd, &work.listed[..listed], self.block(segment * LANES + lane as usize), None);
                }
            }
            for row in 0..rows.count {
                target[row * query.stride] = sums.log_sum(simd, row)[0];
            }
        });
    }

    /// Fills `gaps`, rows × blocks, with lower bounds on the squared arc to any point of each block.
    #[inline(always)]
    fn measure_gaps<S: Simd>(&self, simd: S, query: Query, gaps: &mut [Line]) {
        let columns = query.rows.columns;
        let segments = self.lows.len() / columns;
        for (segment, (lows, highs)) in
            self.lows.chunks_exact(columns).zip(self.highs.chunks_exact(columns)).enumerate()
        {
            for row in 0..query.rows.count {
                let point = query.rows.row(row);
                let mut chord = squared_gap(simd, point, 1.0, lows, highs);
                if query.angles == Angles::Lines {
                    chord = chord.min(squared_gap(simd, point, -1.0, lows, highs));
                }
                // The series of the squared arc has no negative term, so its start is a lower bound.
                gaps[row * segments + segment]
                    .store(math::horner(chord, &[1.0 / 90.0, 1.0 / 12.0, 1.0]) * chord);
            }
        }
    }
}

/// The squared distance from `sign` × `point` to each of sixteen boxes.
#[inline(always)]
fn squared_gap<S: Simd>(simd: S, point: &[f32], sign: f32, lows: &[Line], highs: &[Line]) -> Vector<S> {
    let mut sum = splat(simd, 0.0);
    for ((&value, low), high) in point.iter().zip(lows).zip(highs) {
        let value = splat(simd, value * sign);
        let outside = value - value.max(low.load(simd)).min(high.load(simd));
        sum = outside.mul_add(outside, sum);
    }
    sum
}

#[inline(always)]
fn nearest_block<S: Simd>(simd: S, gaps: &[Line]) -> (usize, f32) {
    let (mut least, mut segment_of_least) = (gaps[0].load(simd), splat(simd, 0.0));
    for (segment, gaps) in gaps.iter().enumerate().skip(1) {
        segment_of_least =
            gaps.load(simd).simd_lt(least).select(splat(simd, segment as f32), segment_of_least);
        least = least.min(gaps.load(simd));
    }
    let gap = least.reduce_min();
    let lane = least.simd_eq(gap).to_bitmask().trailing_zeros() as usize % LANES;
    (segment_of_least[lane] as usize * LANES + lane, gap)
}
