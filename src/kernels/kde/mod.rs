//! Kernel density sums: ln Σ exp(-s d²) over groups of stored points.

mod blocks;
mod boxes;
mod bundle;
pub(crate) mod cluster;
mod shape;
mod sum;

use std::ops::Range;

use self::blocks::{BlockWork, Blocks};
use self::bundle::{Bundle, BundleWork};
pub(crate) use self::shape::Shape;
use super::operands::Rows;
use crate::context::Scratch;
use crate::error::Result;
use crate::memory;
use crate::simd::grid::{Grid, Order};
use crate::simd::{Level, Line, floats, floats_mut};

/// The log of 3e-5, the share of a sum that skipping may drop while its log stays within the contract's 1e-4.
pub(crate) const LOG_TOLERANCE: f32 = -10.42;

/// Groups with fewer points gain less from skipping than they lose to bounds and to half-empty strips.
const FEWEST_POINTS_FOR_BLOCKS: usize = 192;
/// Larger groups are summed in parts. That bounds the scratch memory.
const MOST_POINTS_FOR_BLOCKS: usize = 1 << 17;

/// The kernel of each sum, and how exact the sum must be.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    /// One per group.
    pub shapes: &'a [Shape],
    /// The log of the share of a sum that may be dropped.
    pub log_tolerance: f32,
    /// Per row and group, the log of an amount that may be dropped whatever the sum. +inf waives the sum.
    pub negligible: &'a [Line],
    /// Set when the rows are the stored points from this position on, each to be left out of its own sum.
    pub own_position: Option<usize>,
}

enum Part {
    Large { group: usize, first: usize, log_share: f32, blocks: Blocks },
    Small(Bundle),
}

/// Consecutive groups of points.
pub(crate) struct GroupedKde {
    columns: usize,
    groups: Vec<Range<usize>>,
    parts: Vec<Part>,
}

pub(crate) struct KdeWork<'a> {
    blocks: BlockWork<'a>,
    bundles: BundleWork<'a>,
}

impl<'a> KdeWork<'a> {
    pub fn take(
        rows: usize,
        columns: usize,
        largest_group: usize,
        scratch: &mut Scratch<'a>,
    ) -> Result<Self> {
        Ok(Self {
            blocks: BlockWork::take(rows, columns, largest_group.min(MOST_POINTS_FOR_BLOCKS), scratch)?,
            bundles: BundleWork::take(rows, scratch)?,
        })
    }
}

impl GroupedKde {
    /// Any order within a group gives the right sums; that of [`cluster::order`] makes them fast.
    pub fn new(points: Rows, sizes: &[u32]) -> Result<Self> {
        let mut end = 0;
        let groups = memory::collect(sizes.iter().map(|&size| {
            end += size as usize;
            end - size as usize..end
        }))?;
        let (mut parts, mut group) = (Vec::new(), 0);
        while let Some(own) = groups.get(group) {
            let fits = |points: &&Range<usize>| {
                points.len() < FEWEST_POINTS_FOR_BLOCKS && points.end - own.start <= bundle::MOST_POINTS
            };
            let small = groups[group..].iter().take_while(fits).count();
            if small > 0 {
                memory::push(&mut parts, Part::Small(Bundle::new(points, &groups, group..group + small)?))?;
            }
            for first in own.clone().step_by(MOST_POINTS_FOR_BLOCKS).filter(|_| small == 0) {
                let points = points.slice(first..own.end.min(first + MOST_POINTS_FOR_BLOCKS));
                let log_share = (points.count as f32 / own.len() as f32).ln();
                memory::push(
                    &mut parts,
                    Part::Large { group, first, log_share, blocks: Blocks::new(points)? },
                )?;
            }
            group += small.max(1);
        }
        Ok(Self { columns: points.columns, groups, parts })
    }

    pub fn points(&self) -> usize {
        self.groups.last().map_or(0, |points| points.end)
    }

    pub fn groups(&self) -> &[Range<usize>] {
        &self.groups
    }

    /// The stored points as dense rows, in the order given.
    pub fn unpack(&self) -> Result<Vec<f32>> {
        let mut values = memory::zeroed(self.points() * self.columns)?;
        for part in &self.parts {
            let (first, packed) = match part {
                Part::Large { first, blocks, .. } => (*first, &blocks.points),
                Part::Small(bundle) => (self.groups[bundle.groups.start].start, &bundle.points),
            };
            packed.unpack(&mut values[first * self.columns..]);
        }
        Ok(values)
    }

    /// Fills `target`, a row-major grid of rows × groups, with -inf for a sum that is empty or waived.
    pub fn log_sums(
        &self,
        level: Level,
        rows: Rows,
        request: Request,
        work: &mut KdeWork,
        target: &mut [Line],
    ) {
        let grid = Grid::new(Order::ColumnsInLanes, rows.count, self.groups.len());
        target[..grid.lines()].fill(Line::splat(f32::NEG_INFINITY));
        let (negligible, target) = (floats(request.negligible), floats_mut(target));
        let is_wanted = |group| (0..rows.count).any(|row| negligible[grid.index(row, group)] < f32::INFINITY);
        for part in &self.parts {
            match *part {
                Part::Large { group, first, log_share, ref blocks } => {
                    let own_position = request.own_position.map(|position| position.wrapping_sub(first));
                    let query = blocks::Query {
                        rows,
                        shape: &request.shapes[group],
                        log_tolerance: request.log_tolerance,
                        log_share,
                        own_position,
                        stride: grid.index(1, 0),
                    };
                    blocks.add_log_sums(
                        level,
                        query,
                        &negligible[group..],
                        &mut work.blocks,
                        &mut target[group..],
                    );
                }
                Part::Small(ref bundle) if bundle.groups.clone().any(is_wanted) => {
                    bundle.log_sums(level, &self.groups, rows, request, &mut work.bundles, target);
                }
                Part::Small(_) => {}
            }
        }
    }
}
