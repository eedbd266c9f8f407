//! Rows embedded once, and the kernels that the library offers on their own.

use std::sync::OnceLock;

use super::embed::{Embedding, RowState};
use super::mean::{MeanEstimator, frechet_mean};
use super::points::Points;
use super::{Kind, Space};
use crate::context::{Context, Work};
use crate::error::{Result, ensure};
use crate::kernels::arcs::{self, Angles};
use crate::kernels::gaussian::{Exponents, MIN_WIDTH};
use crate::kernels::kde::{GroupedKde, KdeWork, LOG_TOLERANCE, Request, Shape, cluster};
use crate::kernels::operands::{Rows, TwoSided};
use crate::kernels::{pair_nanoseconds, rows_per_task};
use crate::matrix::Matrix;
use crate::simd::grid::{Grid, Order};
use crate::simd::{LANES, Line, dispatch};

const MAX_WIDTH: f64 = 1e3;

/// Rows embedded and packed once, for many kernel calls. It is immutable, so threads can share it.
pub struct PointSet {
    space: Space,
    in_orthant: bool,
    points: TwoSided,
    // Made by the first call that needs them.
    padded_rows: OnceLock<Vec<Line>>,
    clustered: OnceLock<GroupedKde>,
}

fn get_or_make<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

#[inline]
fn check_result(result: usize, rows: usize, columns: usize) -> Result<()> {
    let fits = rows.checked_mul(columns) == Some(result);
    ensure!(fits, InvalidArgument, "the result has room for {result} values, not {rows} x {columns}");
    Ok(())
}

fn check_width(name: &str, width: f64) -> Result<()> {
    let in_range = (MIN_WIDTH..=MAX_WIDTH).contains(&width);
    ensure!(in_range, InvalidArgument, "{name} is {width}, outside {MIN_WIDTH} to {MAX_WIDTH}");
    Ok(())
}

impl PointSet {
    /// Embeds a member's rows: probabilities and logits on a sphere, features as lines.
    pub fn embed(context: &mut Context, kind: Kind, matrix: &Matrix) -> Result<Self> {
        ensure!(kind != Kind::Raw, InvalidArgument, "raw values have no embedding; they are for boosting");
        Self::new(context, kind.space(), kind.into(), matrix)
    }

    /// Takes rows that are unit vectors already, within 0.02.
    pub fn from_unit_vectors(context: &mut Context, space: Space, matrix: &Matrix) -> Result<Self> {
        Self::new(context, space, Embedding::Unit, matrix)
    }

    fn new(context: &mut Context, space: Space, embedding: Embedding, matrix: &Matrix) -> Result<Self> {
        let points = Points::embed(context, embedding, matrix, |_| true)?;
        if let Some(row) = points.states.iter().position(|state| *state != RowState::PRESENT) {
            return Err(crate::error::error!(InvalidData, "a row of zeros has no point").in_row(row));
        }
        let in_orthant = points.values.iter().fold(true, |all, value| all & (*value >= 0.0));
        let points = TwoSided::new(points.values, points.columns)?;
        Ok(Self { space, in_orthant, points, padded_rows: OnceLock::new(), clustered: OnceLock::new() })
    }

    /// The number of points.
    pub fn rows(&self) -> usize {
        self.points.rows().count
    }

    /// The width of a point.
    pub fn columns(&self) -> usize {
        self.points.rows().columns
    }

    /// Where the points live.
    pub fn space(&self) -> Space {
        self.space
    }

    /// The unit vectors, row after row.
    pub fn values(&self) -> &[f32] {
        self.points.values()
    }

    #[inline]
    fn angles_to(&self, other: &Self) -> Result<Angles> {
        ensure!(
            (self.space, self.columns()) == (other.space, other.columns()),
            ShapeMismatch,
            "one point set is {:?} with {} columns, and the other {:?} with {}",
            self.space,
            self.columns(),
            other.space,
            other.columns()
        );
        Ok(match self.space {
            _ if self.in_orthant && other.in_orthant => Angles::Orthant,
            Space::Sphere => Angles::Sphere,
            Space::Lines => Angles::Lines,
        })
    }

    /// The given rows, which start at a whole strip, as a grid.
    #[inline]
    fn grid(&self, order: Order, rows: std::ops::Range<usize>) -> Result<(Grid, &[Line])> {
        let lines = match order {
            Order::RowsInLanes => self.points.lines(),
            Order::ColumnsInLanes => get_or_make(&self.padded_rows, || self.points.rows().pack(order))?,
        };
        let grid = Grid::new(order, rows.len(), self.columns());
        Ok((grid, &lines[grid.index(rows.start, 0) / LANES..]))
    }

    #[inline]
    fn work_against(&self, points: usize) -> Work {
        Work::rows(
            self.rows(),
            rows_per_task(self.columns()),
            points as f64 * pair_nanoseconds(self.columns()),
        )
    }

    /// The arc length from every point here to every point of `other`: a row of `result` per point here.
    pub fn arc_lengths(&self, context: &mut Context, other: &Self, result: &mut [f32]) -> Result<()> {
        let (level, angles) = (context.level(), self.angles_to(other)?);
        check_result(result.len(), self.rows(), other.rows())?;
        context.run(self.work_against(other.rows()), result, |rows, result, _| {
            arcs::arcs(level, angles, self.points.rows().slice(rows), other.points.strips(), result);
            Ok(())
        })
    }

    /// The arc length from each point here to the point in the same row of `other`.
    pub fn paired_arc_lengths(&self, context: &mut Context, other: &Self, result: &mut [f32]) -> Result<()> {
        let (level, angles) = (context.level(), self.angles_to(other)?);
        ensure!(
            self.rows() == other.rows(),
            ShapeMismatch,
            "one point set has {} rows, and the other {}",
            self.rows(),
            other.rows()
        );
        check_result(result.len(), self.rows(), 1)?;
        let order = Order::best_for(self.rows(), self.columns());
        let work = Work::rows(
            self.rows(),
            if self.columns() <= 32 { 4096 } else { 256 },
            0.15 * self.columns() as f64,
        );
        context.run(work, result, |rows, result, _| {
            let ((grid, left), (_, right)) = (self.grid(order, rows.clone())?, other.grid(order, rows)?);
            arcs::paired_arcs(level, angles, grid, left, right, result);
            Ok(())
        })
    }

    /// -d² / 2σ² from every point here to every one of `means`, each with its own σ from 0.001 to 1000: a
    /// row of `result` per point here. The densities are not normalised.
    pub fn gaussian_log_densities(
        &self,
        context: &mut Context,
        means: &Self,
        sigmas: &[f64],
        result: &mut [f32],
    ) -> Result<()> {
        let (level, angles, count) = (context.level(), self.angles_to(means)?, means.rows());
        ensure!(sigmas.len() == count, ShapeMismatch, "there are {} sigmas for {count} means", sigmas.len());
        let is_allowed = |all, sigma: &f64| all & (*sigma >= MIN_WIDTH) & (*sigma <= MAX_WIDTH);
        if !dispatch!(level, _simd => sigmas.iter().fold(true, is_allowed)) {
            sigmas.iter().try_for_each(|&sigma| check_width("a sigma", sigma))?;
        }
        check_result(result.len(), self.rows(), count)?;
        if result.is_empty() {
            return Ok(());
        }
        let exponents = Exponents::new(level, angles, self.columns(), sigmas)?;
        context.run(self.work_against(count), result, |rows, result, _| {
            exponents.evaluate_dense(level, self.points.rows().slice(rows), means.points.strips(), result);
            Ok(())
        })
    }

    /// ln Σ exp(-d² / 2b²) over all of `points`, for each point here, with a bandwidth b from 0.001 to 1000.
    /// The densities are not normalised, and are -inf when `points` is empty.
    pub fn kde_log_densities(
        &self,
        context: &mut Context,
        points: &Self,
        bandwidth: f64,
        result: &mut [f32],
    ) -> Result<()> {
        let (level, angles) = (context.level(), self.angles_to(points)?);
        check_width("the bandwidth", bandwidth)?;
        check_result(result.len(), self.rows(), 1)?;
        let kde = get_or_make(&points.clustered, || {
            let sorted = points.points.rows().select(&cluster::order(points.points.rows())?)?;
            GroupedKde::new(Rows::dense(&sorted, points.columns()), &[points.rows() as u32])
        })?;
        let shapes = &[Shape::new(angles, bandwidth, self.columns())];
        context.run(self.work_against(points.rows()), result, |rows, result, mut scratch| {
            let grid = Grid::new(Order::ColumnsInLanes, rows.len(), 1);
            let (negligible, sums) = (scratch.take(grid.lines())?, scratch.take(grid.lines())?);
            negligible.fill(Line::splat(f32::NEG_INFINITY));
            let request = Request { shapes, log_tolerance: LOG_TOLERANCE, negligible, own_position: None };
            kde.log_sums(
                level,
                self.points.rows().slice(rows),
                request,
                &mut KdeWork::take(grid.rows, self.columns(), points.rows(), &mut scratch)?,
                sums,
            );
            result.iter_mut().zip(sums).for_each(|(result, sum)| *result = sum.0[0]);
            Ok(())
        })
    }

    /// Writes the point with the least mean squared distance to these, and returns the root of that mean.
    ///
    /// Lines can have several such points; this one is reached from the top eigenvector of Σ x xᵀ.
    pub fn frechet_mean(&self, estimator: MeanEstimator, result: &mut [f64]) -> Result<f64> {
        check_result(result.len(), 1, self.columns())?;
        let mean = frechet_mean(self.space, self.points.rows(), estimator)?;
        result.copy_from_slice(&mean.point);
        Ok(mean.deviation)
    }
}

impl std::fmt::Debug for PointSet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "PointSet({} x {}, {:?})", self.rows(), self.columns(), self.space)
    }
}
