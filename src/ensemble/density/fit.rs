//! Fits one member's densities: means and widths class by class, then normalisers over all fit rows.

use std::ops::Range;

use super::{Density, Kernel};
use crate::context::{Context, Work};
use crate::ensemble::reader::Source;
use crate::ensemble::{Fit, Method};
use crate::error::Result;
use crate::geometry::embed::LEAST_COORDINATE;
use crate::geometry::mean::frechet_mean;
use crate::geometry::points::Points;
use crate::kernels::gaussian::{Exponents, MIN_WIDTH};
use crate::kernels::kde::{GroupedKde, KdeWork, LOG_TOLERANCE, Request, Shape, cluster};
use crate::kernels::operands::{Rows, TwoSided};
use crate::kernels::{pair_nanoseconds, rows_per_task};
use crate::memory;
use crate::simd::grid::{Grid, Order};
use crate::simd::{Line, floats, floats_mut};

/// ln 1e-4. Another class may lack this share of a row's own density, which moves its loss by as little.
const LOG_LOSS_TOLERANCE: f32 = -9.2;

/// Roughly how long a KDE's all-pairs pass goes between progress reports.
const REPORT_NANOSECONDS: f64 = 1e9;

/// A member's densities at the fit rows that it is present in. In a KDE each row is left out of its own sum.
pub(in crate::ensemble) struct AtFitRows {
    pub rows: Vec<u32>,
    /// A run of classes for each of `rows`.
    pub log_densities: Vec<f32>,
}

struct Class {
    /// For a KDE, in cluster order.
    rows: Vec<u32>,
    mean: Vec<f64>,
    width: f64,
}

impl Density {
    /// Gives `None` for a member that is absent from every row. `stage` is its part of the progress.
    pub fn fit(
        fit: &mut Fit,
        method: Method,
        member: usize,
        stage: Range<f64>,
    ) -> Result<Option<(Self, AtFitRows)>> {
        fit.progress.report("densities", stage.start)?;
        let (source, points) = (fit.source(member), fit.embed(member)?);
        let classes = fit_classes(fit, method, source, &points)?;
        let sizes: Vec<u32> = classes.iter().map(|class| class.rows.len() as u32).collect();
        let widths: Vec<f64> = classes.iter().map(|class| class.width).collect();
        let mut rows = memory::with_capacity(fit.data.labels.len())?;
        classes.iter().for_each(|class| rows.extend_from_slice(&class.rows));
        if rows.is_empty() {
            return Ok(None);
        }
        let sorted = points.rows().select(&rows)?;
        drop(points);

        let kernel = match method {
            Method::Kde => Kernel::new(method, source, &sorted, &sizes, &widths)?,
            _ => Kernel::new(method, source, &narrowed_means(&classes, source.columns)?, &sizes, &widths)?,
        };
        let mut log_densities = memory::zeroed(rows.len() * classes.len())?;
        let sorted = Rows::dense(&sorted, source.columns);
        match &kernel {
            Kernel::Gaussian { means, exponents } => {
                gaussian_pass(fit.context, sorted, means, exponents, &mut log_densities)?
            }
            Kernel::Kde { points, shapes } => {
                AllPairs { source, sorted, points, shapes, stage }.run(fit, &mut log_densities)?;
            }
        }

        // A row's own term, which is 1, is left out of its KDE sum but not out of the normaliser.
        let own_terms = |size: u32| if method == Method::Kde { f64::from(size) } else { 0.0 };
        let to_all_rows = fit.data.labels.len() as f64 / rows.len() as f64;
        let totals = column_totals(fit.context, &log_densities, classes.len())?;
        let log_normaliser = |(total, &size): (&f64, &u32)| {
            if size > 0 { ((total + own_terms(size)) * to_all_rows).ln() } else { 0.0 }
        };
        let log_normalisers = totals.iter().zip(&sizes).map(log_normaliser).collect();
        let density = Self::new(source, kernel, sizes, widths, log_normalisers)?;
        for row in log_densities.chunks_exact_mut(classes.len()) {
            row.iter_mut().zip(floats(&density.offsets)).for_each(|(value, offset)| *value += offset);
        }
        Ok(Some((density, AtFitRows { rows, log_densities })))
    }
}

fn fit_classes(fit: &mut Fit, method: Method, source: Source, points: &Points) -> Result<Vec<Class>> {
    let by_class = fit.class_counts.iter().map(|&count| memory::with_capacity::<u32>(count));
    let mut by_class = by_class.collect::<Result<Vec<_>>>()?;
    for (row, &label) in fit.data.labels.iter().enumerate().filter(|(row, _)| points.is_present(*row)) {
        by_class[label as usize].push(row as u32);
    }
    let estimator = fit.options.mean_estimator;
    let work = Work {
        items: by_class.len(),
        chunk: 1,
        item_nanoseconds: 20.0 * points.values.len() as f64 / by_class.len() as f64,
    };
    fit.context.map(work, |class, _| {
        let rows = &by_class[class.start];
        if rows.is_empty() {
            return Ok(Class { rows: Vec::new(), mean: memory::zeroed(source.columns)?, width: 1.0 });
        }
        let values = points.rows().select(rows)?;
        let own = Rows::dense(&values, source.columns);
        let mean = frechet_mean(source.kind.space(), own, estimator)?;
        let sigma = mean.deviation.max(MIN_WIDTH);
        if method != Method::Kde {
            return Ok(Class { rows: memory::copied(rows)?, mean: mean.point, width: sigma });
        }
        let bandwidth = (4.0 * sigma.powi(5) / (3.0 * rows.len() as f64)).powf(0.2).max(MIN_WIDTH);
        let rows = memory::collect(cluster::order(own)?.into_iter().map(|index| rows[index as usize]))?;
        Ok(Class { rows, mean: mean.point, width: bandwidth })
    })
}

fn narrowed_means(classes: &[Class], columns: usize) -> Result<Vec<f32>> {
    let mut means = memory::with_capacity(classes.len() * columns)?;
    let values = classes.iter().flat_map(|class| &class.mean).map(|&value| value as f32);
    means.extend(values.map(|value| if value.abs() < LEAST_COORDINATE { 0.0 } else { value }));
    Ok(means)
}

/// Σ exp down each column of dense rows.
fn column_totals(context: &mut Context, log_values: &[f32], columns: usize) -> Result<Vec<f64>> {
    let work =
        Work { items: log_values.len() / columns, chunk: 4096, item_nanoseconds: 2.0 * columns as f64 };
    let parts = context.map(work, |rows, _| {
        let mut totals = memory::zeroed::<f64>(columns)?;
        for row in log_values[rows.start * columns..rows.end * columns].chunks_exact(columns) {
            let terms = totals.iter_mut().zip(row).filter(|(_, log)| **log > -40.0);
            terms.for_each(|(total, log)| *total += f64::from(log.exp()));
        }
        Ok(totals)
    })?;
    memory::collect((0..columns).map(|column| parts.iter().map(|totals| totals[column]).sum()))
}

fn gaussian_pass(
    context: &mut Context,
    rows: Rows,
    means: &TwoSided,
    exponents: &Exponents,
    target: &mut [f32],
) -> Result<()> {
    let (level, classes) = (context.level(), means.rows().count);
    let work =
        Work::rows(rows.count, rows_per_task(rows.columns), classes as f64 * pair_nanoseconds(rows.columns));
    context.run(work, target, |range, target, _| {
        exponents.evaluate_dense(level, rows.slice(range), means.strips(), target);
        Ok(())
    })
}

/// Every fit point's KDE sum for every class.
struct AllPairs<'a> {
    source: Source,
    sorted: Rows<'a>,
    points: &'a GroupedKde,
    shapes: &'a [Shape],
    stage: Range<f64>,
}

impl AllPairs<'_> {
    /// Each row's own class comes first. Those sums say how little of the others matters.
    fn run(&self, fit: &mut Fit, log_sums: &mut [f32]) -> Result<()> {
        let groups = self.points.groups();
        let class_of = |position| groups.partition_point(|group| group.end <= position);
        let middle = self.stage.start.midpoint(self.stage.end);
        log_sums.fill(f32::NEG_INFINITY);
        self.pass(fit, self.stage.start..middle, log_sums, |position, _, negligible| {
            negligible.fill(f32::INFINITY);
            negligible[class_of(position)] = f32::NEG_INFINITY;
        })?;

        // A class's own rows give most of its normaliser. `log_scales` turns a sum into about π_j p_ij.
        let own_total = |(class, group): (usize, &Range<usize>)| {
            group
                .clone()
                .map(|position| 1.0 + f64::from(log_sums[position * groups.len() + class].exp()))
                .sum::<f64>()
        };
        let log_totals: Vec<f32> =
            groups.iter().enumerate().map(|group| own_total(group).max(1.0).ln() as f32).collect();
        let log_scales: Vec<f32> =
            fit.log_prior().iter().zip(&log_totals).map(|(prior, total)| prior - total).collect();
        let (log_tolerance, log_rows) =
            (LOG_TOLERANCE - std::f32::consts::LN_2, (self.sorted.count as f32).ln());
        self.pass(fit, middle..self.stage.end, log_sums, |position, so_far, negligible| {
            let own = class_of(position);
            for (class, negligible) in negligible.iter_mut().enumerate() {
                let for_the_loss = LOG_LOSS_TOLERANCE + so_far[own] + log_scales[own] - log_scales[class];
                *negligible = for_the_loss.min(log_tolerance + log_totals[class] - log_rows);
            }
            negligible[own] = f32::INFINITY;
        })
    }

    /// Fills in the sums that `allow` does not waive. It gets a row's position and its sums so far.
    fn pass(
        &self,
        fit: &mut Fit,
        stage: Range<f64>,
        log_sums: &mut [f32],
        allow: impl Fn(usize, &[f32], &mut [f32]) + Sync,
    ) -> Result<()> {
        let (level, classes, count) = (fit.context.level(), self.shapes.len(), self.sorted.count);
        let (chunk, item_nanoseconds) =
            (rows_per_task(self.source.columns), count as f64 * pair_nanoseconds(self.source.columns));
        let slab = ((REPORT_NANOSECONDS / item_nanoseconds) as usize)
            .max(chunk * fit.context.threads())
            .next_multiple_of(chunk);
        for (first, log_sums) in (0..count).step_by(slab).zip(log_sums.chunks_mut(slab * classes)) {
            fit.progress
                .report("densities", stage.start + (stage.end - stage.start) * first as f64 / count as f64)?;
            let work = Work { items: log_sums.len() / classes, chunk, item_nanoseconds };
            fit.context.run(work, log_sums, |rows, log_sums, mut scratch| {
                let positions = first + rows.start..first + rows.end;
                let grid = Grid::new(Order::ColumnsInLanes, rows.len(), classes);
                let (negligible, sums) =
                    (scratch.take::<Line>(grid.lines())?, scratch.take::<Line>(grid.lines())?);
                for (row, so_far) in log_sums.chunks_exact(classes).enumerate() {
                    allow(
                        positions.start + row,
                        so_far,
                        &mut floats_mut(negligible)[grid.index(row, 0)..][..classes],
                    );
                }
                let request = Request {
                    shapes: self.shapes,
                    log_tolerance: LOG_TOLERANCE,
                    negligible,
                    own_position: Some(positions.start),
                };
                let mut work = KdeWork::take(rows.len(), self.source.columns, count, &mut scratch)?;
                self.points.log_sums(level, self.sorted.slice(positions), request, &mut work, sums);
                for (row, log_sums) in log_sums.chunks_exact_mut(classes).enumerate() {
                    let found = &floats(sums)[grid.index(row, 0)..];
                    log_sums.iter_mut().zip(found).for_each(|(sum, found)| *sum = sum.max(*found));
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
