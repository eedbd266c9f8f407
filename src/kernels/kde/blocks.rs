//! KDE sums over one large group, skipping the blocks of points that cannot matter.
//!
//! A first round visits each row's nearest blocks, and so bounds its sum from below. That says how much may be
//! dropped. A second round reaches out until the boxes of all the blocks that are left prove that they add less.

use fearless_simd::u16x32;

use super::boxes::{BLOCK, Bound, Boxes};
use super::shape::Shape;
use super::sum::{POINTS_PER_SETTLING, SumWork, Sums};
use crate::context::Scratch;
use crate::error::Result;
use crate::kernels::operands::{Packed, Rows};
use crate::simd::math::each;
use crate::simd::*;

/// The skipped blocks seldom add up to more than this many points at the distance of the nearest of them.
const LIKELY_POINTS: usize = 4 * BLOCK;
/// About how far the log of a sum stays under the bound from those points at the nearest box.
const LIKELY_SHORTFALL: f32 = 3.0;
const SEGMENTS_PER_SETTLING: usize = POINTS_PER_SETTLING / (LANES * BLOCK);
/// Rows that are listed at a time.
const LIST_STEP: usize = 32;
/// Rows whose gaps are measured together.
const GAP_ROWS: usize = 4;

pub(super) struct Blocks {
    pub points: Packed,
    boxes: Boxes,
}

#[derive(Clone, Copy)]
pub(super) struct Query<'a> {
    pub rows: Rows<'a>,
    pub shape: &'a Shape,
    /// The log of the share of a sum that may be dropped.
    pub log_tolerance: f32,
    /// The log of these blocks' share of what their group may drop.
    pub log_share: f32,
    /// Where the first row stands among the points, wrapped below zero if it comes before them.
    pub own_position: Option<usize>,
    /// From one row's cell to the next, in the negligible amounts and in the target.
    pub stride: usize,
}

impl Query<'_> {
    #[inline(always)]
    fn own_position_from(&self, first_point: usize) -> Option<usize> {
        self.own_position.map(|position| position.wrapping_sub(first_point))
    }

    /// The log of what may be dropped from a sum.
    #[inline(always)]
    fn allowed<S: Simd>(&self, log_sum: Vector<S>, negligible: Vector<S>) -> Vector<S> {
        (log_sum + self.log_tolerance).max(negligible) + self.log_share
    }
}

pub(super) struct BlockWork<'a> {
    sums: SumWork<'a>,
    search: Search<'a>,
}

/// The first `count` of `wanted` are the rows whose sums are not waived. The other buffers are in their order.
struct Search<'a> {
    count: usize,
    wanted: &'a mut [u16],
    /// Logs: of what may be dropped whatever the sum, of the sum so far, and of what may be dropped from that.
    negligible: &'a mut [Line],
    totals: &'a mut [Line],
    allowed: &'a mut [Line],
    /// A line per segment and row.
    gaps: &'a mut [Line],
    least_gaps: &'a mut [Line],
    /// The gaps up to which blocks have been visited, and are to be.
    reached: &'a mut [Line],
    reaches: &'a mut [Line],
    /// The blocks of one segment that each row is to visit, and the rows that visit one of them.
    masks: &'a mut [[u16; LIST_STEP]],
    listed: &'a mut [u16],
}

impl<'a> BlockWork<'a> {
    pub fn take(rows: usize, columns: usize, points: usize, scratch: &mut Scratch<'a>) -> Result<Self> {
        assert!(rows < usize::from(u16::MAX));
        let search = Search {
            count: 0,
            wanted: scratch.take(rows + LIST_STEP)?,
            negligible: scratch.take(lines_for(rows))?,
            totals: scratch.take(lines_for(rows))?,
            allowed: scratch.take(lines_for(rows))?,
            gaps: scratch.take(rows * lines_for(points.div_ceil(BLOCK)))?,
            least_gaps: scratch.take(lines_for(rows))?,
            reached: scratch.take(lines_for(rows))?,
            reaches: scratch.take(lines_for(rows))?,
            masks: scratch.take(rows.div_ceil(LIST_STEP))?,
            listed: scratch.take(rows + LIST_STEP)?,
        };
        Ok(Self { sums: SumWork::take(rows, columns, scratch)?, search })
    }
}

impl Blocks {
    pub fn new(points: Rows) -> Result<Self> {
        let points = Packed::new(points)?;
        Ok(Self { boxes: Boxes::new(points.strips())?, points })
    }

    /// Adds each wanted row's sum to its cell of `target`, in logs.
    pub fn add_log_sums(
        &self,
        level: Level,
        query: Query,
        negligible: &[f32],
        work: &mut BlockWork,
        target: &mut [f32],
    ) {
        let (mut count, search) = (0, &mut work.search);
        for row in 0..query.rows.count {
            let amount = negligible[row * query.stride];
            (search.wanted[count], floats_mut(search.negligible)[count]) = (row as u16, amount);
            floats_mut(search.totals)[count] = target[row * query.stride];
            count += usize::from(amount < f32::INFINITY);
        }
        if count == 0 {
            return;
        }
        search.count = count;
        let points = self.points.strips();
        dispatch!(level, simd => {
            let mut sums = Sums::start(query.rows, &search.wanted[..count], query.shape, &mut work.sums);
            if search.measure_gaps_if_useful(simd, &self.boxes, query) {
                search.reaches[..lines_for(count)].fill(Line::splat(-1.0));
                for is_first_round in [true, false] {
                    search.reach_further(simd, query, is_first_round);
                    if !is_first_round {
                        search.prove_reaches(simd, &self.boxes, query, points.count);
                    }
                    self.visit(simd, query, search, &mut sums);
                }
            } else {
                for first in (0..points.count).step_by(POINTS_PER_SETTLING) {
                    let (wanted, run) = (&search.wanted[..count], points.at_most(first, POINTS_PER_SETTLING));
                    sums.add(simd, wanted, run, query.own_position_from(first));
                    sums.settle(simd, wanted, search.totals);
                }
            }
        });
        for (&row, &total) in search.wanted[..count].iter().zip(floats(search.totals)) {
            target[usize::from(row) * query.stride] = total;
        }
    }

    /// Adds each block to the rows that now reach it and did not before.
    #[inline(always)]
    fn visit<'a, S: Simd>(&'a self, simd: S, query: Query, search: &mut Search, sums: &mut Sums<'a>) {
        let (points, segments, mut has_terms) = (self.points.strips(), self.boxes.segments(), false);
        for segment in 0..segments {
            let mut blocks = search.mark_blocks(simd, segment);
            let first_point = |blocks: u16| (segment * LANES + blocks.trailing_zeros() as usize) * BLOCK;
            has_terms |= blocks != 0;
            while blocks != 0 {
                let (first, listed) = (first_point(blocks), search.list_rows(simd, blocks.trailing_zeros()));
                blocks &= blocks - 1;
                if query.rows.count > 1 {
                    points.prefetch_tile(first_point(blocks));
                }
                sums.add(simd, listed, points.at_most(first, BLOCK), query.own_position_from(first));
            }
            let is_due = segment + 1 == segments || (segment + 1).is_multiple_of(SEGMENTS_PER_SETTLING);
            if is_due && std::mem::take(&mut has_terms) {
                sums.settle(simd, &search.wanted[..search.count], search.totals);
            }
        }
    }
}

impl Search<'_> {
    /// Fills in the gaps, unless the first few rows show that hardly any block would be skipped. That guess
    /// costs only time if it is wrong.
    #[inline(always)]
    fn measure_gaps_if_useful<S: Simd>(&mut self, simd: S, boxes: &Boxes, query: Query) -> bool {
        let spare = self.count % GAP_ROWS;
        for index in 0..spare {
            self.measure_gaps::<S, 1>(simd, boxes, query, index);
        }
        let mut runs = (spare..self.count).step_by(GAP_ROWS);
        if let Some(first) = runs.next() {
            self.measure_gaps::<S, GAP_ROWS>(simd, boxes, query, first);
        }
        let (probes, likely, mut visits) =
            (self.count.min(spare + GAP_ROWS), Bound::new(LIKELY_POINTS, query.shape), 0);
        let log_sums = likely.most(self.least_gaps[0].load(simd)) - LIKELY_SHORTFALL;
        let reaches = likely.reach(query.allowed(log_sums, self.negligible[0].load(simd)));
        for segment in 0..boxes.segments() {
            for (gaps, &reach) in self.gaps[segment * self.count..][..probes].iter().zip(reaches.as_slice()) {
                visits += gaps.load(simd).simd_le(reach).to_bitmask().count_ones() as usize;
            }
        }
        if 16 * visits > 15 * probes * boxes.count() {
            return false;
        }
        for first in runs {
            self.measure_gaps::<S, GAP_ROWS>(simd, boxes, query, first);
        }
        true
    }

    #[inline(always)]
    fn measure_gaps<S: Simd, const R: usize>(&mut self, simd: S, boxes: &Boxes, query: Query, first: usize) {
        let rows = each!(R, |r| query.rows.row(self.wanted[first + r].into()));
        let least = boxes.measure(simd, query.shape.metric.angles, rows, &mut self.gaps[first..], self.count);
        floats_mut(self.least_gaps)[first..][..R].copy_from_slice(&least);
    }

    /// Sets each row's reach to what will likely do. Before the first round, its sum can only be guessed.
    #[inline(always)]
    fn reach_further<S: Simd>(&mut self, simd: S, query: Query, is_first_round: bool) {
        let likely = Bound::new(LIKELY_POINTS, query.shape);
        std::mem::swap(&mut self.reached, &mut self.reaches);
        for line in 0..lines_for(self.count) {
            let mut log_sums = self.totals[line].load(simd);
            if is_first_round {
                log_sums = log_sums.max(likely.most(self.least_gaps[line].load(simd)));
            }
            let allowed = query.allowed(log_sums, self.negligible[line].load(simd));
            self.allowed[line].store(allowed);
            self.reaches[line].store(likely.reach(allowed).max(self.reached[line].load(simd)));
        }
    }

    /// Adds up the bounds of the blocks past each row's reach. If they come to more than is allowed, the reach
    /// moves out to where all the `points` together would not.
    #[inline(always)]
    fn prove_reaches<S: Simd>(&mut self, simd: S, boxes: &Boxes, query: Query, points: usize) {
        let (block, all) = (Bound::new(BLOCK, query.shape), Bound::new(points, query.shape));
        let rows = floats_mut(self.reaches)[..self.count].iter_mut().zip(floats(self.allowed));
        for (index, (reach, &allowed)) in rows.enumerate() {
            let mut shares = splat(simd, 0.0);
            for segment in 0..boxes.segments() {
                let gaps = self.gaps[segment * self.count + index].load(simd);
                shares = gaps.simd_gt(*reach).select(shares + block.share(gaps, allowed), shares);
            }
            if shares.reduce_sum() > 1.0 {
                *reach = all.reach(splat(simd, allowed))[0].max(*reach);
            }
        }
    }

    /// Fills the masks for one segment, and returns the blocks that any row is to visit.
    #[inline(always)]
    fn mark_blocks<S: Simd>(&mut self, simd: S, segment: usize) -> u16 {
        let masks = &mut self.masks[..self.count.div_ceil(LIST_STEP)];
        masks[masks.len() - 1] = [0; LIST_STEP];
        let ranges = floats(self.reached).iter().zip(floats(self.reaches));
        let rows = self.gaps[segment * self.count..][..self.count].iter().zip(ranges);
        for (mask, (gaps, (&reached, &reach))) in masks.as_flattened_mut().iter_mut().zip(rows) {
            let gaps = gaps.load(simd);
            *mask = (gaps.simd_gt(reached) & gaps.simd_le(reach)).to_bitmask() as u16;
        }
        masks.as_flattened().iter().fold(0, |blocks, mask| blocks | mask)
    }

    /// The rows that are to visit one block of the marked segment.
    #[inline(always)]
    fn list_rows<S: Simd>(&mut self, simd: S, block: u32) -> &[u16] {
        let (listed, mut end) = (&mut *self.listed, 0);
        for (masks, rows) in
            self.masks[..self.count.div_ceil(LIST_STEP)].iter().zip(self.wanted.as_chunks().0)
        {
            let is_listed = (u16x32::load_array_ref(simd, masks) & (1 << block)).simd_ne(0);
            u16x32::load_array_ref(simd, rows)
                .compress(is_listed)
                .store_slice(&mut listed[end..][..LIST_STEP]);
            end += is_listed.to_bitmask().count_ones() as usize;
        }
        &listed[..end]
    }
}
