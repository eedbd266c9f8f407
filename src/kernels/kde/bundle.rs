//! KDE sums over small groups, which share their strips so that no lane is wasted.

use std::ops::Range;

use super::{Request, Shape};
use crate::context::Scratch;
use crate::error::Result;
use crate::kernels::arcs::{self, Metric};
use crate::kernels::operands::{Packed, Pairing, Rows};
use crate::simd::grid::{Grid, Order};
use crate::simd::math::{exp, ln};
use crate::simd::*;

pub(super) const MOST_POINTS: usize = 384;
/// Rows whose distances are held at once.
const MOST_ROWS: usize = 96;
/// Longer than any squared arc, so that a group with no point left has terms of 0.
const FAR: f32 = 100.0;

pub(super) struct BundleWork<'a> {
    distances: &'a mut [Line],
    /// Sixteen rows' distances with the rows in lanes, and room to turn them.
    turned: [&'a mut [Line]; 2],
}

impl<'a> BundleWork<'a> {
    pub fn take(rows: usize, scratch: &mut Scratch<'a>) -> Result<Self> {
        // One spare line, since a group's last vector may reach past the last row.
        let distances = scratch.take(rows.min(MOST_ROWS) * lines_for(MOST_POINTS) + 1)?;
        Ok(Self { distances, turned: [scratch.take(MOST_POINTS)?, scratch.take(MOST_POINTS)?] })
    }
}

pub(super) struct Bundle {
    pub groups: Range<usize>,
    pub points: Packed,
}

impl Bundle {
    pub fn new(points: Rows, all_groups: &[Range<usize>], groups: Range<usize>) -> Result<Self> {
        let points = points.slice(all_groups[groups.start].start..all_groups[groups.end - 1].end);
        Ok(Self { groups, points: Packed::new(points)? })
    }

    pub fn log_sums(
        &self,
        level: Level,
        all_groups: &[Range<usize>],
        rows: Rows,
        request: Request,
        work: &mut BundleWork,
        target: &mut [f32],
    ) {
        let (points, first) = (self.points.strips(), all_groups[self.groups.start].start);
        let (groups, shapes) = (&all_groups[self.groups.clone()], &request.shapes[self.groups.clone()]);
        let metric = Metric {
            by_dot_product: shapes.iter().all(|shape| shape.metric.by_dot_product),
            ..shapes[0].metric
        };
        let sums = Grid::new(Order::ColumnsInLanes, rows.count, all_groups.len());
        for first_row in (0..rows.count).step_by(MOST_ROWS).filter(|_| points.count > 0) {
            let rows = rows.slice(first_row..rows.count.min(first_row + MOST_ROWS));
            arcs::squared_arcs(level, metric, Pairing::row_major(rows, points), work.distances);
            let (pairs, distances) =
                (Grid::new(sums.order, rows.count, points.count), floats_mut(work.distances));
            if let Some(position) = request.own_position.map(|position| position + first_row) {
                for own in position.max(first)..(position + rows.count).min(first + points.count) {
                    distances[pairs.index(own - position, own - first)] = f32::INFINITY;
                }
            }
            let (whole_rows, [turned, staging]) = (rows.count - rows.count % LANES, &mut work.turned);
            let target = &mut target[sums.index(first_row, self.groups.start)..];
            dispatch!(level, simd => {
                for row in (0..whole_rows).step_by(LANES) {
                    let strip = Grid::new(Order::RowsInLanes, LANES, pairs.index(1, 0));
                    strip.pack(simd, bytemuck::cast_slice(&distances[pairs.index(row, 0)..]), 0.0, staging, turned);
                    for (group, (members, shape)) in groups.iter().zip(shapes).enumerate() {
                        let logs = across_rows(simd, &turned[members.start - first..members.end - first], shape);
                        for (lane, &log) in logs.as_slice().iter().enumerate() {
                            target[sums.index(row + lane, group)] = log;
                        }
                    }
                }
                for row in whole_rows..rows.count {
                    let runs = groups.chunks(LANES).zip(shapes.chunks(LANES));
                    for ((groups, shapes), target) in runs.zip(target[sums.index(row, 0)..].chunks_mut(LANES)) {
                        let (mut tops, mut relative) = (Line::splat(0.0), Line::splat(0.0));
                        for (lane, members) in groups.iter().enumerate().filter(|(_, members)| !members.is_empty()) {
                            let squared = &distances[pairs.index(row, members.start - first)..];
                            (tops.0[lane], relative.0[lane]) = along_row(simd, squared, members.len(), &shapes[lane]);
                        }
                        let logs = tops.load(simd) + ln(relative.load(simd));
                        target[..groups.len()].copy_from_slice(&logs.as_slice()[..groups.len()]);
                    }
                }
            });
        }
    }
}

/// ln Σ exp(-s d²) down the lines of squared distances, lane by lane.
#[inline(always)]
fn across_rows<S: Simd>(simd: S, squared: &[Line], shape: &Shape) -> Vector<S> {
    let (mut nearest, mut sum) = (splat(simd, FAR), splat(simd, 0.0));
    for line in squared {
        nearest = nearest.min(line.load(simd));
    }
    for line in squared {
        sum += exp((nearest - line.load(simd)) * shape.scale);
    }
    nearest.mul_add(-shape.scale, ln(sum))
}

/// The largest -s d² of the first `count` squared distances, at least one, and Σ exp relative to it.
#[inline(always)]
fn along_row<S: Simd>(simd: S, squared: &[f32], count: usize, shape: &Shape) -> (f32, f32) {
    let (whole, last) = squared[..count.next_multiple_of(LANES)].split_at((count - 1) / LANES * LANES);
    let real = Line::LANE_NUMBERS.load(simd).simd_lt((count - whole.len()) as f32);
    let last = real.select(Vector::from_slice(simd, last), splat(simd, f32::INFINITY));
    let whole = whole.as_chunks::<LANES>().0;

    let mut nearest = last.min(FAR);
    for values in whole {
        nearest = nearest.min(Vector::load_array_ref(simd, values));
    }
    let nearest = splat(simd, nearest.reduce_min());
    let mut sum = exp((nearest - last) * shape.scale);
    for values in whole {
        sum += exp((nearest - Vector::load_array_ref(simd, values)) * shape.scale);
    }
    (nearest[0] * -shape.scale, sum.reduce_sum())
}
