//! KDE sums over small groups, which share their strips so that no lane is wasted.

use std::ops::Range;

use super::Request;
use crate::error::Result;
use crate::kernels::arcs::{self, Metric};
use crate::kernels::operands::{Packed, Pairing, Rows};
use crate::simd::grid::{Grid, Order};
use crate::simd::math::{exp, ln};
use crate::simd::*;

pub(super) const MOST_POINTS: usize = 384;
/// Rows whose distances are held at once.
const MOST_ROWS: usize = 96;

/// One spare line, since a group's last vector may reach past the last row.
pub(super) fn work_lines(rows: usize) -> usize {
    rows.min(MOST_ROWS) * lines_for(MOST_POINTS) + 1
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
        distances: &mut [Line],
        target: &mut [f32],
    ) {
        let (points, first) = (self.points.strips(), all_groups[self.groups.start].start);
        let shapes = &request.shapes[self.groups.clone()];
        let by_dot_product = shapes.iter().all(|shape| shape.metric.by_dot_product);
        let metric = Metric { by_dot_product, ..shapes[0].metric };
        let sums = Grid::new(Order::ColumnsInLanes, rows.count, all_groups.len());
        for first_row in (0..rows.count).step_by(MOST_ROWS) {
            let rows = rows.slice(first_row..rows.count.min(first_row + MOST_ROWS));
            arcs::squared_arcs(level, metric, Pairing::row_major(rows, points), distances);
            let (pairs, distances) = (Grid::new(sums.order, rows.count, points.count), floats_mut(distances));
            if let Some(position) = request.own_position.map(|position| position + first_row) {
                for own in position.max(first)..(position + rows.count).min(first + points.count) {
                    distances[pairs.index(own - position, own - first)] = f32::INFINITY;
                }
            }
            dispatch!(level, simd => {
                for row in 0..rows.count {
                    let (squared, target) = (&distances[pairs.index(row, 0)..], &mut target[sums.index(first_row + row, self.groups.start)..]);
                    let groups = all_groups[self.groups.clone()].chunks(LANES).zip(shapes.chunks(LANES));
                    for ((groups, shapes), target) in groups.zip(target.chunks_mut(LANES)) {
                        let (mut tops, mut relative) = (Line::splat(0.0), Line::splat(0.0));
                        for (lane, (members, shape)) in groups.iter().zip(shapes).enumerate().filter(|(_, (members, _))| !members.is_empty()) {
                            (tops.0[lane], relative.0[lane]) = relative_sum(simd, &squared[members.start - first..], members.len(), shape.scale);
                        }
                        let logs = tops.load(simd) + ln(relative.load(simd));
                        target[..groups.len()].copy_from_slice(&logs.as_slice()[..groups.len()]);
                    }
                }
            });
        }
    }
}

/// The largest -scale × d² of the first `count` values, of which there is at least one, and Σ exp relative to it.
#[inline(always)]
fn relative_sum<S: Simd>(simd: S, squared: &[f32], count: usize, scale: f32) -> (f32, f32) {
    let (whole, last) = squared[..count.next_multiple_of(LANES)].split_at((count - 1) / LANES * LANES);
    let real = Line::LANE_NUMBERS.load(simd).simd_lt((count - whole.len()) as f32);
    let last = real.select(Vector::from_slice(simd, last), splat(simd, f32::INFINITY));
    let whole = whole.as_chunks::<LANES>().0;

    let mut nearest = last.min(100.0);
    for values in whole {
        nearest = nearest.min(Vector::load_array_ref(simd, values));
    }
    let nearest = splat(simd, nearest.reduce_min());
    let mut sum = exp((nearest - last) * scale);
    for values in whole {
        sum += exp((nearest - Vector::load_array_ref(simd, values)) * scale);
    }
    (nearest[0] * -scale, sum.reduce_sum())
}
