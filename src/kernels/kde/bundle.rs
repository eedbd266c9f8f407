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

/// One spare line, since a group's last vector may reach past the last row.
pub(super) fn work_lines(rows: usize) -> usize {
    rows * lines_for(MOST_POINTS) + 1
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
        let sharpest = request.scales[self.groups.clone()].iter().copied().fold(0.0, f32::max);
        let metric = Metric::for_kernel(request.angles, sharpest, rows.columns);
        arcs::squared_arcs(level, metric, Pairing::row_major(rows, points), distances);

        let pairs = Grid::new(Order::ColumnsInLanes, rows.count, points.count);
        let sums = pairs.with_columns(all_groups.len());
        let distances = floats_mut(distances);
        if let Some(position) = request.own_position {
            for own in position.max(first)..(position + rows.count).min(first + points.count) {
                distances[pairs.index(own - position, own - first)] = f32::INFINITY;
            }
        }
        dispatch!(level, simd => {
            for group in self.groups.clone().filter(|&group| !all_groups[group].is_empty()) {
                let (members, scale) = (&all_groups[group], request.scales[group]);
                for row in 0..rows.count {
                    let squared = &distances[pairs.index(row, members.start - first)..];
                    target[sums.index(row, group)] = log_sum(simd, squared, members.len(), scale);
                }
            }
        });
    }
}

/// ln Σ exp(-scale × d²) over the first `count` values, of which there is at least one.
#[inline(always)]
fn log_sum<S: Simd>(simd: S, squared: &[f32], count: usize, scale: f32) -> f32 {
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
    nearest.mul_add(-scale, ln(splat(simd, sum.reduce_sum())))[0]
}
