//! The kernel expert: Nyström ridge regression of one-hot labels, with closed-form leave-one-out scores.

use super::experts::apply_kernel;
use crate::context::Context;
use crate::ensemble::Fit;
use crate::ensemble::dense::{Dense, Triangle, dot, gram};
use crate::ensemble::square::Square;
use crate::error::Result;
use crate::kernels::operands::Rows;
use crate::memory;
use crate::simd::Level;
use crate::simd::grid::{Grid, Order};

const SHARPNESSES: [f32; 5] = [0.5, 1.0, 2.0, 4.0, 8.0];
/// The sharpness is chosen on this many rows and landmarks.
const TRIAL_ROWS: usize = 4000;
const TRIAL_LANDMARKS: usize = 300;

// These two keep the coefficients small. At a third of them, f32 rounding shows in the fourth decimal of p.
const RIDGE: f64 = 0.1;
const LANDMARK_JITTER: f64 = 0.03;

pub(super) struct Ridge {
    pub sharpness: f32,
    /// Classes × landmarks.
    pub coefficients: Dense,
    /// Rows × classes, each row predicted without itself.
    pub left_out: Dense,
}

/// `distances` is rows × landmarks, and its first rows are the landmarks. Only `scored_rows` get scores.
pub(super) fn fit(fit: &mut Fit, distances: Dense, labels: &[i32], scored_rows: usize) -> Result<Ridge> {
    let (classes, rows) = (fit.classes(), labels.len().min(TRIAL_ROWS));
    let mut best = (f64::INFINITY, SHARPNESSES[0]);
    for (trial, sharpness) in SHARPNESSES.into_iter().enumerate() {
        fit.progress.report("kernel", trial as f64 / (2 * SHARPNESSES.len()) as f64)?;
        let mut few = Dense::zeros(rows, distances.columns.min(TRIAL_LANDMARKS))?;
        few.rows_mut()
            .zip(distances.rows().iter())
            .for_each(|(few, all)| few.copy_from_slice(&all[..few.len()]));
        let scores = regress(fit.context, few, &labels[..rows], classes, sharpness, rows)?.left_out;
        let squared_error = |(scores, &label): (&[f32], &i32)| {
            f64::from(scores.iter().map(|score| score * score).sum::<f32>() - 2.0 * scores[label as usize])
        };
        let error = scores.rows().iter().zip(labels).map(squared_error).sum();
        if error < best.0 {
            best = (error, sharpness);
        }
    }
    fit.progress.report("kernel", 0.5)?;
    regress(fit.context, distances, labels, classes, best.1, scored_rows)
}

fn kernel_of(level: Level, sharpness: f32, distances: Rows) -> Result<Dense> {
    let mut lines = distances.pack(Order::ColumnsInLanes)?;
    apply_kernel(level, sharpness, &mut lines);
    Dense::of_grid(Grid::new(Order::ColumnsInLanes, distances.count, distances.columns), &lines)
}

fn regress(
    context: &mut Context,
    distances: Dense,
    labels: &[i32],
    classes: usize,
    sharpness: f32,
    scored_rows: usize,
) -> Result<Ridge> {
    let (level, landmarks) = (context.level(), distances.columns);
    let among_landmarks = kernel_of(level, sharpness, distances.rows().slice(0..landmarks))?.values;
    let values = memory::collect(among_landmarks.into_iter().map(f64::from))?;
    // Whitening by the landmarks first keeps the Gram matrix within what f32 can sum.
    let to_features = Triangle::new(&Square { values, size: landmarks }.whitener(level, LANDMARK_JITTER)?)?;
    let mut features = distances;
    context.run(to_features.work(labels.len()), &mut features.values[..], |_, values, _| {
        let kernel = kernel_of(level, sharpness, Rows::dense(values, landmarks))?;
        values.copy_from_slice(&to_features.apply(level, kernel.rows())?.values);
        Ok(())
    })?;
    let normal = Triangle::new(&gram(context, features.rows())?.whitener(level, RIDGE)?)?;

    let mut sums = memory::zeroed::<f64>(classes * landmarks)?;
    for (row, &label) in features.rows().iter().zip(labels) {
        sums[label as usize * landmarks..]
            .iter_mut()
            .zip(row)
            .for_each(|(sum, &value)| *sum += f64::from(value));
    }
    let sums = memory::collect(sums.into_iter().map(|sum| sum as f32))?;
    let solution = normal.solve(level, Rows::dense(&sums, landmarks))?;

    let scored = features.rows().slice(0..scored_rows);
    let mut left_out = Dense::parallel_product(context, scored, solution.rows())?;
    context.run(normal.work(scored_rows), &mut left_out.values[..], |rows, scores, _| {
        let whitened = normal.apply(level, scored.slice(rows.clone()))?;
        for ((scores, whitened), &label) in
            scores.chunks_exact_mut(classes).zip(whitened.rows().iter()).zip(&labels[rows])
        {
            let leverage = dot(whitened, whitened).min(0.999) as f32;
            scores[label as usize] -= leverage;
            scores.iter_mut().for_each(|score| *score /= 1.0 - leverage);
        }
        Ok(())
    })?;
    Ok(Ridge { sharpness, coefficients: to_features.apply_transposed(level, solution.rows())?, left_out })
}
