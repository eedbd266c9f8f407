//! Kernel density sums: ln Σ exp(-s d²) over groups of stored points.

pub(crate) mod blocks;
mod bundle;
pub(crate) mod cluster;
mod sum;

use std::ops::Range;

use self::blocks::{BlockWork, Blocks};
use self::bundle::Bundle;
use super::arcs::Angles;
use super::operands::Rows;
use crate::context::Scratch;
use crate::error::Result;
use crate::memory;
use crate::simd::grid::{Grid, Order};
use crate::simd::{Level, Line, floats, floats_mut};

/// The share of a sum that skipping may drop while its log stays within the contract's 1e-4.
pub(crate) const DENSITY_TOLERANCE: f32 = 3e-5;

/// Groups with fewer points gain less from skipping than they lose to bounds and to half-empty strips.
const FEWEST_POINTS_FOR_BLOCKS: usize = 192;

/// The kernel of each sum, and how exact the sum must be.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub angles: Angles,
    /// The s of each group.
    pub scales: &'a [f32],
    /// The share of a sum that may be dropped.
    pub tolerance: f32,
    /// Per row and group, the log of an amount that may be dropped whatever the sum. +inf waives the sum.
    pub negligible: &'a [Line],
    /// Set when the rows are the stored points from this position on, each to be left out of its own sum.
    pub own_position: Option<usize>,
}

enum Part {
    Large { group: usize, blocks: Blocks },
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
    distances: &'a mut [Line],
}

impl<'a> KdeWork<'a> {
    pub fn take(rows: usize, largest_group: usize, scratch: &mut Scratch<'a>) -> Result<Self> {
        Ok(Self {
            blocks: BlockWork::take(rows, largest_group, scratch)?,
            distances: scratch.take(bundle::work_lines(rows))?,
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
        let mut parts = Vec::new();
        let mut group = 0;
        while group < groups.len() {
            let first = groups[group].start;
            let fits = |points: &&Range<usize>| {
                points.len() < FEWEST_POINTS_FOR_BLOCKS && points.end - first <= bundle::MOST_POINTS
            };
            let small = groups[group..].iter().take_while(fits).count();
            parts.push(match small {
                0 => Part::Large { group, blocks: Blocks::new(points.slice(groups[group].clone()))? },
                _ => Part::Small(Bundle::new(points, &groups, group..group + small)?),
            });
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
            let (group, packed) = match part {
                Part::Large { group, blocks } => (*group, &blocks.points),
                Part::Small(bundle) => (bundle.groups.start, &bundle.points),
            };
            packed.unpack(&mut values[self.groups[group].start * self.columns..]);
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
            match part {
                Part::Large { group, blocks } if is_wanted(*group) => {
                    let query = blocks::Query {
                        rows,
                        angles: request.angles,
                        scale: request.scales[*group],
                        tolerance: request.tolerance,
                        own_position: request
                            .own_position
                            .map(|first| first.wrapping_sub(self.groups[*group].start)),
                        stride: grid.index(1, 0),
                    };
                    blocks.log_sums(
                        level,
                        query,
                        &negligible[*group..],
                        &mut work.blocks,
                        &mut target[*group..],
                    );
                }
                Part::Small(bundle) if bundle.groups.clone().any(is_wanted) => {
                    bundle.log_sums(level, &self.groups, rows, request, work.distances, target);
                }
                _ => {}
            }
        }
    }
}
