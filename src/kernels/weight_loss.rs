//! The loss of Algorithm 1, mean acos²(p_y / ‖p‖), and its gradient, in one pass over the densities.

use std::f32::consts::FRAC_PI_2;

use super::softmax::{LOG_ZERO, scale_strip, strip_max};
use crate::context::{Context, Work};
use crate::error::Result;
use crate::memory;
use crate::simd::grid::{Grid, Order, padded, specialize};
use crate::simd::math::{ARC_OVER_CHORD_SQUARED, each, exp, horner};
use crate::simd::pack::prefetch;
use crate::simd::*;

// Densities under e^-46 of their row's largest, and weights under 1e-15, count as 0, so no product is denormal.
const LEAST_LOG_DENSITY: f32 = -46.0;
const LEAST_WEIGHT: f64 = 1e-15;

/// Lines of densities in one task: long enough to amortise it, short enough for f32 sums.
const TASK_LINES: usize = 16_384;
/// Lines of one member in a page, at most. Twenty members' page stays in the L1 cache between its two passes.
const PAGE_LINES: usize = 20;
/// Lines that are mixed at once.
const RUN: usize = 4;

/// Log-densities per row, member and class, while they are gathered.
pub(crate) struct LogDensities(DensityTable);

/// Densities per row, member and class, each row scaled so that its largest is 1.
pub(crate) struct DensityTable {
    /// Rows × classes. It is cut into pages of whole strips, and a page holds each member's lines in turn.
    grid: Grid,
    page_strips: usize,
    members: usize,
    lines: Vec<Line>,
    labels: Vec<Line>,
}

impl LogDensities {
    /// All densities start at 0. The labels must be valid.
    pub fn new(labels: &[i32], members: usize, classes: usize) -> Result<Self> {
        let grid = Grid::new(Order::best_for(labels.len(), classes), labels.len(), classes);
        let page_strips = (PAGE_LINES / grid.strip_lines()).clamp(1, grid.strips().max(1));
        let lines =
            (grid.strips().next_multiple_of(page_strips) * grid.strip_lines()).saturating_mul(members);
        let labels = padded(labels.iter().map(|&label| label as f32), -1.0)?;
        Ok(Self(DensityTable {
            grid,
            page_strips,
            members,
            lines: memory::filled(lines, Line::splat(f32::NEG_INFINITY))?,
            labels,
        }))
    }

    #[inline]
    pub fn set_row(&mut self, row: usize, member: usize, log_densities: impl Iterator<Item = f32>) {
        let grid = self.0.grid;
        let (strip, lane) =
            if grid.order == Order::RowsInLanes { (row / LANES, row % LANES) } else { (row, 0) };
        let cells = floats_mut(self.0.strip_mut(strip, member))[lane..].iter_mut().step_by(grid.index(0, 1));
        cells.zip(log_densities).for_each(|(cell, log_density)| *cell = log_density);
    }

    pub fn finish(self, level: Level) -> DensityTable {
        let (grid, mut table) = (self.0.grid, self.0);
        dispatch!(level, simd => {
            for strip in 0..table.pages() * table.page_strips {
                let mut top = splat(simd, LOG_ZERO);
                for member in 0..table.members {
                    top = top.max(strip_max(simd, grid, table.strip_mut(strip, member)));
                }
                for member in 0..table.members {
                    for line in table.strip_mut(strip, member) {
                        let relative = line.load(simd) - top;
                        line.store(relative.simd_gt(LEAST_LOG_DENSITY).select(exp(relative), splat(simd, 0.0)));
                    }
                }
            }
        });
        table
    }
}

impl DensityTable {
    pub fn members(&self) -> usize {
        self.members
    }

    fn pages(&self) -> usize {
        self.grid.strips().div_ceil(self.page_strips)
    }

    /// The lines of one member in one page.
    #[inline(always)]
    fn page_lines(&self) -> usize {
        self.page_strips * self.grid.strip_lines()
    }

    #[inline(always)]
    fn page(&self, page: usize) -> (&[Line], std::ops::Range<usize>) {
        let (lines, first) = (self.page_lines() * self.members, page * self.page_strips);
        (&self.lines[page * lines..][..lines], first..self.grid.strips().min(first + self.page_strips))
    }

    #[inline(always)]
    fn strip_mut(&mut self, strip: usize, member: usize) -> &mut [Line] {
        let (page, within) = (strip / self.page_strips, strip % self.page_strips);
        self.grid.strip_mut(&mut self.lines, (page * self.members + member) * self.page_strips + within)
    }

    /// The loss at α = w², and its gradient with respect to w.
    pub fn loss_and_gradient(&self, context: &mut Context, w: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let (level, lines) = (context.level(), self.page_lines() * self.members);
        let work = Work {
            items: self.pages(),
            chunk: TASK_LINES.div_ceil(lines).min(128),
            item_nanoseconds: 0.7 * lines as f64,
        };
        let mut partial = memory::filled(work.tasks() * (self.members + 1), 0.0f32)?;
        context.run(work.by_task(), &mut partial[..], |task, partial, mut scratch| {
            let (alphas, mixture) = (scratch.take(self.members)?, scratch.take(self.page_lines())?);
            let (sums, grid) = (scratch.take::<Line>(self.members)?, self.grid);
            dispatch!(level, simd => {
                alphas.iter_mut().zip(w).for_each(|(to, w)| *to = if w * w < LEAST_WEIGHT { 0.0 } else { (w * w) as f32 });
                sums.fill(Line::splat(0.0));
                let mut loss = splat(simd, 0.0);
                for page in work.items_of(task.start) {
                    let (densities, strips) = self.page(page);
                    let next = &mut Ahead::after(densities);
                    mix(simd, densities, alphas, next, mixture);
                    specialize!(grid => for (index, strip) in strips.enumerate() {
                        loss += differentiate(simd, grid, grid.per_row(simd, &self.labels, strip), grid.strip_mut(mixture, index));
                    });
                    add_gradient(simd, densities, mixture, next, sums);
                }
                for (partial, sum) in partial.iter_mut().zip(sums.iter()) {
                    *partial = sum.load(simd).reduce_sum();
                }
                partial[self.members] = loss.reduce_sum();
            });
            Ok(())
        })?;
        gradient.fill(0.0);
        let mut loss = 0.0;
        for task in partial.chunks_exact(self.members + 1) {
            gradient.iter_mut().zip(task).for_each(|(sum, &part)| *sum += f64::from(part));
            loss += f64::from(task[self.members]);
        }
        let per_row = 1.0 / self.grid.rows as f64;
        gradient.iter_mut().zip(w).for_each(|(sum, w)| *sum *= 2.0 * w * per_row);
        // With one row to a strip, all sixteen lanes hold that row's loss.
        Ok(loss * if self.grid.order == Order::ColumnsInLanes { per_row / LANES as f64 } else { per_row })
    }

    /// The mixture's probabilities at `alphas`, as dense rows. A row with no density gets the prior.
    pub fn probabilities(&self, level: Level, alphas: &[f64], prior: &[f32]) -> Result<Vec<f32>> {
        let (grid, alphas): (_, Vec<f32>) = (self.grid, alphas.iter().map(|&alpha| alpha as f32).collect());
        let mut probabilities = memory::zeroed(grid.rows * grid.columns)?;
        let mut mixture = memory::zeroed::<Line>(self.page_lines())?;
        dispatch!(level, simd => {
            for page in 0..self.pages() {
                let (densities, strips) = self.page(page);
                mix(simd, densities, &alphas, &mut Ahead::after(densities), &mut mixture);
                for (index, rows) in strips.map(|strip| grid.rows_of(strip)).enumerate() {
                    let (mixed, mut total) = (grid.strip_mut(&mut mixture, index), splat(simd, 0.0));
                    for line in mixed.iter() {
                        total += line.load(simd);
                    }
                    scale_strip(simd, mixed, grid.row_sum(total).max(f32::MIN_POSITIVE).recip());
                    Grid { rows: rows.len(), ..grid }.unpack(mixed, &mut probabilities[rows.start * grid.columns..], grid.columns);
                }
            }
        });
        let unanswered =
            probabilities.chunks_exact_mut(prior.len()).filter(|row| row.iter().all(|&p| p == 0.0));
        unanswered.for_each(|row| row.copy_from_slice(prior));
        Ok(probabilities)
    }
}

/// Asks for the next page a few lines at a time, in order, so that memory is busy through both passes.
struct Ahead(*const Line);

impl Ahead {
    #[inline(always)]
    fn after(page: &[Line]) -> Self {
        Self(page.as_ptr_range().end)
    }

    #[inline(always)]
    fn fetch(&mut self, lines: usize) {
        (0..lines).for_each(|line| prefetch(self.0, line * size_of::<Line>()));
        self.0 = self.0.wrapping_add(lines);
    }
}

/// Writes Σ α_i p_i for a page.
#[inline(always)]
fn mix<S: Simd>(simd: S, page: &[Line], alphas: &[f32], next: &mut Ahead, mixture: &mut [Line]) {
    let (length, (runs, rest)) = (mixture.len(), mixture.as_chunks_mut::<RUN>());
    for (index, run) in runs.iter_mut().enumerate() {
        mix_run(simd, &page[index * RUN..], length, alphas, next, run);
    }
    for (index, line) in rest.iter_mut().enumerate() {
        mix_run(simd, &page[runs.len() * RUN + index..], length, alphas, next, std::array::from_mut(line));
    }
}

#[inline(always)]
fn mix_run<S: Simd, const N: usize>(
    simd: S,
    page: &[Line],
    stride: usize,
    alphas: &[f32],
    next: &mut Ahead,
    mixture: &mut [Line; N],
) {
    let mut sums = [splat(simd, 0.0); N];
    for (member, &alpha) in alphas.iter().enumerate() {
        let lines = &page[member * stride..][..N];
        next.fetch(N.div_ceil(2));
        sums = each!(N, |line| lines[line].load(simd).mul_add(alpha, sums[line]));
    }
    mixture.iter_mut().zip(sums).for_each(|(line, sum)| line.store(sum));
}

/// Replaces a strip of the mixture with ∂loss/∂p, and returns each row's loss.
#[inline(always)]
fn differentiate<S: Simd>(simd: S, grid: Grid, label: Vector<S>, mixture: &mut [Line]) -> Vector<S> {
    // Each row is scaled so that its largest entry is 1, which keeps its squares in range.
    let (zero, top) = (splat(simd, 0.0), strip_max(simd, grid, mixture));
    let factor = top.simd_gt(0.0).select(top.recip(), zero);
    let (mut right, mut wrong_squared) = (zero, zero);
    for (index, mixed) in mixture.iter_mut().enumerate() {
        let (is_label, p) = (grid.column_numbers(simd, index).simd_eq(label), mixed.load(simd) * factor);
        let wrong = (p.simd_gt(1e-16) & !is_label).select(p, zero);
        (right, wrong_squared) = (is_label.select(p, right), wrong.mul_add(wrong, wrong_squared));
        mixed.store(wrong);
    }
    let (right, wrong_squared) = (grid.row_sum(right), grid.row_sum(wrong_squared));
    let right = right.simd_gt(1e-16).select(right, zero);

    // With θ the row's angle, these forms of its chord and of θ / sin θ have no cancellation near 0.
    let inverse_norm = right.mul_add(right, wrong_squared).max(1.0).sqrt().recip();
    let (cosine, sine_squared) = (right * inverse_norm, wrong_squared * inverse_norm * inverse_norm);
    let chord_over_sine_squared = splat(simd, 2.0) / (cosine + 1.0);
    let chord_squared = sine_squared * chord_over_sine_squared;
    let stretch = horner(chord_squared, &ARC_OVER_CHORD_SQUARED);

    let pull = (stretch * chord_over_sine_squared).sqrt() * inverse_norm * factor * 2.0;
    let (on_right, on_wrong) = (-(pull * sine_squared), pull * cosine * inverse_norm);
    for (index, mixed) in mixture.iter_mut().enumerate() {
        let slope =
            grid.column_numbers(simd, index).simd_eq(label).select(on_right, on_wrong * mixed.load(simd));
        mixed.store(slope.abs().simd_gt(1e-17).select(slope, zero));
    }
    let unanswered = label.simd_ge(0.0).select(splat(simd, FRAC_PI_2 * FRAC_PI_2), zero);
    factor.simd_gt(0.0).select(stretch * chord_squared, unanswered)
}

/// Adds a page's ∂loss/∂α to `sums`.
#[inline(always)]
fn add_gradient<S: Simd>(simd: S, page: &[Line], slopes: &[Line], next: &mut Ahead, sums: &mut [Line]) {
    let (runs, rest) = sums.as_chunks_mut::<RUN>();
    for (index, run) in runs.iter_mut().enumerate() {
        add_members(simd, page, index * RUN, slopes, next, run);
    }
    for (index, sum) in rest.iter_mut().enumerate() {
        add_members(simd, page, runs.len() * RUN + index, slopes, next, std::array::from_mut(sum));
    }
}

#[inline(always)]
fn add_members<S: Simd, const N: usize>(
    simd: S,
    page: &[Line],
    first: usize,
    slopes: &[Line],
    next: &mut Ahead,
    sums: &mut [Line; N],
) {
    let members = each!(N, |member| &page[(first + member) * slopes.len()..][..slopes.len()]);
    let mut parts = [splat(simd, 0.0); N];
    for (line, slope) in slopes.iter().enumerate() {
        next.fetch(N.div_ceil(2));
        parts = each!(N, |member| members[member][line].load(simd).mul_add(slope.load(simd), parts[member]));
    }
    sums.iter_mut().zip(parts).for_each(|(sum, part)| sum.store(sum.load(simd) + part));
}
