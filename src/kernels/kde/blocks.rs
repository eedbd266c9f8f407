//! KDE sums over one large group, skipping the blocks of points that cannot matter.
//!
//! No point of a block is nearer to x than the block's bounding box, which bounds each term from above. A
//! first round visits the nearest blocks, and so bounds the sum from below. That says how much may be dropped.
//! A second round reaches out until the bounds of all the blocks that are left add up to less.

use std::f32::consts::LOG2_E;

use fearless_simd::u16x32;

use super::shape::Shape;
use super::sum::{POINTS_PER_SETTLING, SumWork, Sums};
use crate::context::Scratch;
use crate::error::Result;
use crate::kernels::arcs::Angles;
use crate::kernels::operands::{Packed, Rows};
use crate::kernels::tile::TILE_STRIPS;
use crate::memory;
use crate::simd::grid::{Grid, Order};
use crate::simd::math::{ROUNDING, each, horner};
use crate::simd::pack::prefetch;
use crate::simd::*;

pub(crate) const BLOCK: usize = TILE_STRIPS * LANES;

/// The skipped blocks seldom add up to more than this many points at the distance of the nearest of them.
const LIKELY_POINTS: usize = 4 * BLOCK;
/// Rows that are listed at a time.
const LIST_STEP: usize = 32;
/// Rows whose gaps are measured together.
const GAP_ROWS: usize = 4;

pub(super) struct Blocks {
    pub points: Packed,
    /// The corners of each block's box, in segments of sixteen blocks. Padding boxes are far from everything.
    lows: Vec<Line>,
    highs: Vec<Line>,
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

/// Apart from the sums, everything here has an entry per wanted row, in the order of `wanted`.
pub(super) struct BlockWork<'a> {
    sums: SumWork<'a>,
    wanted: &'a mut [u16],
    negligible: &'a mut [Line],
    search: Search<'a>,
}

struct Search<'a> {
    /// Per segment, row and block, a lower bound on the squared chord.
    gaps: &'a mut [Line],
    /// The gaps that have been visited, and those that are to be.
    reached: &'a mut [Line],
    reaches: &'a mut [Line],
    /// The logs of the sums so far, and of what may be dropped.
    totals: &'a mut [Line],
    allowed: &'a mut [Line],
    masks: &'a mut [[u16; LIST_STEP]],
    listed: &'a mut [u16],
}

impl<'a> BlockWork<'a> {
    pub fn take(rows: usize, columns: usize, points: usize, scratch: &mut Scratch<'a>) -> Result<Self> {
        assert!(rows < usize::from(u16::MAX));
        Ok(Self {
            sums: SumWork::take(rows, columns, scratch)?,
            wanted: scratch.take(rows + LIST_STEP)?,
            negligible: scratch.take(lines_for(rows + 1))?,
            search: Search {
                gaps: scratch.take(rows * lines_for(points.div_ceil(BLOCK)))?,
                reached: scratch.take(lines_for(rows))?,
                reaches: scratch.take(lines_for(rows))?,
                totals: scratch.take(lines_for(rows + 1))?,
                allowed: scratch.take(lines_for(rows))?,
                masks: scratch.take(rows.div_ceil(LIST_STEP))?,
                listed: scratch.take(rows + LIST_STEP)?,
            },
        })
    }
}

/// Converts between squared chords and the log of what some number of points would add there.
#[derive(Clone, Copy)]
struct Bound {
    log_points: f32,
    /// The kernel's s, less room for the rounding of gaps.
    scale: f32,
}

impl Bound {
    #[inline(always)]
    fn new(points: usize, shape: &Shape) -> Self {
        Self { log_points: (points as f32).ln(), scale: shape.scale * 0.9999 }
    }

    /// The squared chord at which the points add e^`allowed`, or a little more.
    #[inline(always)]
    fn reach<S: Simd>(self, allowed: Vector<S>) -> Vector<S> {
        // No squared arc reaches 16. The chord's series alternates, so its first three terms lie above it.
        let arc = ((-allowed + self.log_points) / self.scale).min(16.0).max(-1.0);
        horner(arc, &[1.0 / 360.0, -1.0 / 12.0, 1.0]) * arc
    }

    /// The log of the most that the points can add at this squared chord. The arc's series has no negative term.
    #[inline(always)]
    fn most<S: Simd>(self, gap: Vector<S>) -> Vector<S> {
        horner(gap, &[self.scale / -90.0, self.scale / -12.0, -self.scale, self.log_points])
    }
}

impl Blocks {
    pub fn new(points: Rows) -> Result<Self> {
        const FAR: f32 = 1e3;
        let packed = Packed::new(points)?;
        let (strips, columns) = (packed.strips(), points.columns);
        let boxes = Grid::new(Order::RowsInLanes, points.count.div_ceil(BLOCK), columns);
        let corners = || memory::filled(boxes.lines(), Line::splat(FAR));
        let (mut lows, mut highs) = (corners()?, corners()?);
        dispatch!(Level::baseline(), simd => {
            for block in 0..boxes.rows {
                let own = strips.slice(block * BLOCK..points.count.min((block + 1) * BLOCK));
                for (column, &first) in points.row(block * BLOCK).iter().enumerate() {
                    let (mut low, mut high) = (splat(simd, first), splat(simd, first));
                    for strip in 0..own.strips() {
                        let is_real = Line::LANE_NUMBERS.load(simd).simd_lt((own.count - strip * LANES) as f32);
                        let values = is_real.select(own.strip(strip)[column].load(simd), low);
                        (low, high) = (low.min(values), high.max(values));
                    }
                    floats_mut(&mut lows)[boxes.index(block, column)] = low.reduce_min();
                    floats_mut(&mut highs)[boxes.index(block, column)] = high.reduce_max();
                }
            }
        });
        Ok(Self { points: packed, lows, highs })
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
            (work.wanted[count], floats_mut(work.negligible)[count]) = (row as u16, amount);
            floats_mut(search.totals)[count] = target[row * query.stride];
            count += usize::from(amount < f32::INFINITY);
        }
        if count == 0 {
            return;
        }
        let (points, wanted, negligible) =
            (self.points.strips(), &work.wanted[..count], &work.negligible[..lines_for(count)]);
        let (likely, certain) =
            (Bound::new(LIKELY_POINTS, query.shape), Bound::new(points.count, query.shape));
        dispatch!(level, simd => {
            let mut sums = Sums::start(query.rows, wanted, query.shape, &mut work.sums);
            if self.measure_gaps_if_useful(simd, query, likely, wanted, floats(negligible), search) {
                search.reached[..negligible.len()].fill(Line::splat(-1.0));
                for is_first_round in [true, false] {
                    for (line, negligible) in negligible.iter().enumerate() {
                        let mut log_sum = search.totals[line].load(simd);
                        if is_first_round {
                            log_sum = log_sum.max(likely.most(search.reaches[line].load(simd)));
                        }
                        let allowed = (log_sum + query.log_tolerance).max(negligible.load(simd)) + query.log_share;
                        search.allowed[line].store(allowed);
                        search.reaches[line].store(likely.reach(allowed).max(search.reached[line].load(simd)));
                    }
                    if !is_first_round {
                        self.prove_reaches(simd, Bound::new(BLOCK, query.shape), certain, count, search);
                    }
                    self.visit(simd, query, work.wanted, count, search, &mut sums);
                    std::mem::swap(&mut search.reached, &mut search.reaches);
                }
            } else {
                for first in (0..points.count).step_by(POINTS_PER_SETTLING) {
                    let own_position = query.own_position.map(|position| position.wrapping_sub(first));
                    sums.add(simd, wanted, points.slice(first..points.count.min(first + POINTS_PER_SETTLING)), own_position);
                    sums.settle(simd, wanted, search.totals);
                }
            }
        });
        for (&row, &total) in wanted.iter().zip(floats(search.totals)) {
            target[usize::from(row) * query.stride] = total;
        }
    }

    /// Fills in the gaps, with each row's least in `reaches`, unless a few rows show that hardly any block
    /// will be skipped. That guess costs only time if it is wrong.
    #[inline(always)]
    fn measure_gaps_if_useful<S: Simd>(
        &self,
        simd: S,
        query: Query,
        bound: Bound,
        wanted: &[u16],
        negligible: &[f32],
        search: &mut Search,
    ) -> bool {
        let (blocks, count) = (self.points.strips().count.div_ceil(BLOCK), wanted.len());
        let (mut probed, mut visited) = (0, 0);
        // The probes are the rows left over from whole runs, and the first run.
        let spare = count % GAP_ROWS;
        let probes = count.min(spare + GAP_ROWS);
        for index in 0..spare {
            self.measure_gaps::<S, 1>(simd, query, wanted, index, search);
        }
        for first in (spare..=count).step_by(GAP_ROWS) {
            for index in 0..if first == probes { probes } else { 0 } {
                let likely_sum = bound.most(splat(simd, floats(search.reaches)[index])) - 3.0;
                let reach = bound.reach((likely_sum + query.log_tolerance).max(negligible[index]));
                for segment in 0..lines_for(blocks) {
                    visited += search.gaps[segment * count + index]
                        .load(simd)
                        .simd_le(reach)
                        .to_bitmask()
                        .count_ones() as usize;
                }
                probed += blocks;
            }
            if 16 * visited > 15 * probed {
                return false;
            }
            if first < count {
                self.measure_gaps::<S, GAP_ROWS>(simd, query, wanted, first, search);
            }
        }
        true
    }

    /// Writes lower bounds on the squared chord from R of the wanted rows to any point of each block.
    #[inline(always)]
    fn measure_gaps<S: Simd, const R: usize>(
        &self,
        simd: S,
        query: Query,
        wanted: &[u16],
        first: usize,
        search: &mut Search,
    ) {
        let (columns, mut least) = (query.rows.columns, [splat(simd, f32::INFINITY); R]);
        let rows = each!(R, |r| query.rows.row(wanted[first + r].into()));
        for segment in 0..lines_for(self.points.strips().count.div_ceil(BLOCK)) {
            let (lows, highs) =
                (&self.lows[segment * columns..][..columns], &self.highs[segment * columns..][..columns]);
            let mut gaps = squared_gaps(simd, rows, 1.0, lows, highs);
            if query.shape.metric.angles == Angles::Lines {
                let opposite = squared_gaps(simd, rows, -1.0, lows, highs);
                gaps = each!(R, |r| gaps[r].min(opposite[r]));
            }
            search.gaps[segment * wanted.len() + first..][..R]
                .iter_mut()
                .zip(gaps)
                .for_each(|(line, gap)| line.store(gap));
            least = each!(R, |r| least[r].min(gaps[r]));
        }
        floats_mut(search.reaches)[first..][..R].copy_from_slice(&each!(R, |r| least[r].reduce_min()));
    }

    /// Adds up the bounds of the blocks past each row's reach. If they come to more than is allowed, the reach
    /// moves out to where all the points together would not.
    #[inline(always)]
    fn prove_reaches<S: Simd>(&self, simd: S, block: Bound, all: Bound, count: usize, search: &mut Search) {
        let segments = lines_for(self.points.strips().count.div_ceil(BLOCK));
        let rows = floats_mut(search.reaches)[..count].iter_mut().zip(floats(search.allowed));
        for (index, (reach, &allowed)) in rows.enumerate() {
            // Each share of the allowance is rounded up to a power of two, of at least 2^-20.
            let mut shares = splat(simd, 0.0);
            for segment in 0..segments {
                let gaps = search.gaps[segment * count + index].load(simd);
                let power = (block.most(gaps) - allowed).mul_add(LOG2_E, 0.5).max(-20.0).min(20.0);
                shares = gaps
                    .simd_gt(*reach)
                    .select(shares + Vector::from_bits((power + ROUNDING).to_bits() << 23), shares);
            }
            if shares.reduce_sum() > 1.0 {
                *reach = all.reach(splat(simd, allowed))[0].max(*reach);
            }
        }
    }

    /// Adds each block to the first `count` of the `wanted` rows that now reach it and did not before.
    #[inline(always)]
    fn visit<'a, S: Simd>(
        &'a self,
        simd: S,
        query: Query,
        wanted: &[u16],
        count: usize,
        search: &mut Search,
        sums: &mut Sums<'a>,
    ) {
        let points = self.points.strips();
        let segments = lines_for(points.count.div_ceil(BLOCK));
        let (reached, reaches) = (&floats(search.reached)[..count], &floats(search.reaches)[..count]);
        let masks = &mut search.masks[..count.div_ceil(LIST_STEP)];
        masks[masks.len() - 1] = [0; LIST_STEP];
        let (list, mut has_terms) = (&mut *search.listed, false);
        for segment in 0..segments {
            let gaps = search.gaps[segment * count..][..count].iter().zip(reached.iter().zip(reaches));
            for (mask, (gaps, (&reached, &reach))) in masks.as_flattened_mut().iter_mut().zip(gaps) {
                *mask =
                    (gaps.load(simd).simd_gt(reached) & gaps.load(simd).simd_le(reach)).to_bitmask() as u16;
            }
            let mut blocks = masks.as_flattened().iter().fold(0, |blocks, mask| blocks | mask);
            has_terms |= blocks != 0;
            while blocks != 0 {
                let (lane, mut listed) = (blocks.trailing_zeros(), 0);
                blocks &= blocks - 1;
                // A block's first tile would otherwise wait for it.
                let next = segment * LANES + blocks.trailing_zeros() as usize;
                for line in 0..if count > 1 { (TILE_STRIPS * points.columns).min(64) } else { 0 } {
                    prefetch(
                        points.strip(0),
                        (next * TILE_STRIPS * points.columns + line) * size_of::<Line>(),
                    );
                }
                for (masks, rows) in masks.iter().zip(wanted.as_chunks().0) {
                    let is_listed = (u16x32::load_array_ref(simd, masks) & (1 << lane)).simd_ne(0);
                    u16x32::load_array_ref(simd, rows)
                        .compress(is_listed)
                        .store_slice(&mut list[listed..][..LIST_STEP]);
                    listed += is_listed.to_bitmask().count_ones() as usize;
                }
                let first = (segment * LANES + lane as usize) * BLOCK;
                let own_position = query.own_position.map(|position| position.wrapping_sub(first));
                sums.add(
                    simd,
                    &list[..listed],
                    points.slice(first..points.count.min(first + BLOCK)),
                    own_position,
                );
            }
            let is_due = segment + 1 == segments
                || (segment + 1).is_multiple_of(POINTS_PER_SETTLING / (LANES * BLOCK));
            if is_due && std::mem::take(&mut has_terms) {
                sums.settle(simd, &wanted[..count], search.totals);
            }
        }
    }
}

/// The squared distance from `sign` × each row to each of sixteen boxes.
#[inline(always)]
fn squared_gaps<S: Simd, const R: usize>(
    simd: S,
    rows: [&[f32]; R],
    sign: f32,
    lows: &[Line],
    highs: &[Line],
) -> [Vector<S>; R] {
    let mut sums = [splat(simd, 0.0); R];
    for (column, (low, high)) in lows.iter().zip(highs).enumerate() {
        sums = each!(R, |r| {
            let value = splat(simd, rows[r][column] * sign);
            let outside = value - value.max(low.load(simd)).min(high.load(simd));
            outside.mul_add(outside, sums[r])
        });
    }
    sums
}
