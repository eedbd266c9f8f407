//! The linear expert: a logistic correction to the members' log average, from all their centred logs.

use super::{LinearExpert, lbfgs};
use crate::context::{Context, Work};
use crate::ensemble::Fit;
use crate::ensemble::dense::{Dense, Triangle, add_scaled, dot, gram};
use crate::error::Result;
use crate::kernels::operands::{Packed, Pairing, Rows, TwoSided};
use crate::kernels::product::add_products;
use crate::kernels::softmax::softmax_loss;
use crate::memory;
use crate::simd::grid::{Grid, Order, padded};
use crate::simd::*;

/// Past this many coefficients, which grow with the square of the classes, the expert is left out.
pub(super) const MOST_COEFFICIENTS: usize = 100_000;

const FOLDS: usize = 3;
/// Tried in turn, until the out-of-fold loss rises by more than `SLACK`. The slack keeps a tie from stopping it.
const PENALTIES: [f64; 5] = [3000.0, 300.0, 30.0, 3.0, 0.3];
const SLACK: f64 = 1.005;
const LEAST_SCALE: f64 = 0.05;
const BLOCK_ROWS: usize = 512;

/// Rows of one fold, packed for both products of a gradient.
struct Block {
    fold: usize,
    rows: Vec<u32>,
    labels: Vec<i32>,
    /// Rows × classes.
    grid: Grid,
    log_average: Vec<Line>,
    by_row: Packed,
    by_input: Packed,
}

impl Block {
    /// The scores under `coefficients`, which are classes × inputs.
    fn scores(&self, level: Level, coefficients: &[f32]) -> Result<Vec<Line>> {
        let (mut scores, strips) = (memory::copied(&self.log_average)?, self.by_row.strips());
        let rows = Rows::dense(coefficients, strips.columns);
        add_products(level, Pairing { rows, strips, row_step: 1, strip_step: rows.count }, &mut scores);
        Ok(scores)
    }

    /// The summed log loss and the probabilities, among the classes that `unseen` does not mark with -inf.
    fn loss(&self, level: Level, coefficients: &[f32], unseen: &[Line]) -> Result<(f64, Vec<Line>)> {
        let mut scores = self.scores(level, coefficients)?;
        for (line, &mask) in scores.iter_mut().zip(floats(unseen)[..self.grid.columns].iter().cycle()) {
            line.0.iter_mut().for_each(|score| *score += mask);
        }
        Ok((softmax_loss(level, self.grid, &mut scores, &self.labels), scores))
    }

    fn loss_and_gradient(&self, level: Level, coefficients: &[f32], unseen: &[Line]) -> Result<(f64, Dense)> {
        let (loss, mut errors) = self.loss(level, coefficients, unseen)?;
        self.labels
            .iter()
            .enumerate()
            .for_each(|(row, &label)| floats_mut(&mut errors)[self.grid.index(row, label as usize)] -= 1.0);
        let (classes, strips) = (self.grid.columns, self.grid.strips());
        let by_class = memory::collect(
            (0..classes * strips).map(|line| errors[line % strips * classes + line / strips]),
        )?;
        let by_class = Rows::of_grid(Grid::new(Order::ColumnsInLanes, classes, self.grid.rows), &by_class);
        Ok((loss, Dense::product(level, by_class, &self.by_input)?))
    }
}

struct Problem<'a> {
    blocks: Vec<Block>,
    unseen: &'a [Line],
    block_nanoseconds: f64,
}

impl Problem<'_> {
    /// The penalised loss on all folds but one, and its gradient.
    fn objective(
        &self,
        context: &mut Context,
        fold: usize,
        penalty: f64,
        coefficients: &[f32],
    ) -> Result<(f64, Vec<f32>)> {
        let (level, blocks) =
            (context.level(), self.blocks.iter().filter(|block| block.fold != fold).collect::<Vec<_>>());
        let work = Work { items: blocks.len(), chunk: 1, item_nanoseconds: self.block_nanoseconds };
        let parts = context
            .map(work, |block, _| blocks[block.start].loss_and_gradient(level, coefficients, self.unseen))?;
        let mut gradient = memory::collect(coefficients.iter().map(|value| penalty as f32 * value))?;
        parts.iter().for_each(|(_, part)| add_scaled(&mut gradient, 1.0, &part.values));
        Ok((
            parts.iter().map(|(loss, _)| loss).sum::<f64>() + penalty / 2.0 * dot(coefficients, coefficients),
            gradient,
        ))
    }
}

/// Cuts the rows into folds that share each class evenly, and those into blocks.
fn blocks(context: &mut Context, inputs: Rows, log_average: Rows, labels: &[i32]) -> Result<Vec<Block>> {
    let mut by_class = memory::collect(0..labels.len() as u32)?;
    by_class.sort_unstable_by_key(|&row| (labels[row as usize], row));
    let folds = (0..FOLDS)
        .map(|fold| memory::collect(by_class.iter().skip(fold).step_by(FOLDS).copied()))
        .collect::<Result<Vec<_>>>()?;
    let pieces: Vec<_> = folds
        .iter()
        .enumerate()
        .flat_map(|(fold, rows)| rows.chunks(BLOCK_ROWS).map(move |rows| (fold, rows)))
        .collect();
    context.map(
        Work { items: pieces.len(), chunk: 1, item_nanoseconds: (BLOCK_ROWS * inputs.columns) as f64 },
        |piece, _| {
            let (fold, rows) = pieces[piece.start];
            let (own_inputs, own_average) = (inputs.select(rows)?, log_average.select(rows)?);
            let own_inputs = Rows::dense(&own_inputs, inputs.columns);
            Ok(Block {
                fold,
                rows: rows.to_vec(),
                labels: rows.iter().map(|&row| labels[row as usize]).collect(),
                grid: Grid::new(Order::RowsInLanes, rows.len(), log_average.columns),
                log_average: Rows::dense(&own_average, log_average.columns).pack(Order::RowsInLanes)?,
                by_row: Packed::new(own_inputs)?,
                by_input: Packed::new(Dense::transpose(own_inputs)?.rows())?,
            })
        },
    )
}

/// Takes the joined logs of every row. Returns the expert, and each row's scores from the other folds.
pub(super) fn fit(
    fit: &mut Fit,
    mut logs: Dense,
    labels: &[i32],
    unseen: &[Line],
) -> Result<(LinearExpert, Dense)> {
    let (level, classes, inputs) = (fit.context.level(), fit.classes(), logs.columns);
    let share = classes as f32 / inputs as f32;
    let mut log_average = Dense::zeros(labels.len(), classes)?;
    for (average, logs) in log_average.rows_mut().zip(logs.rows().iter()) {
        logs.chunks_exact(classes).for_each(|member| add_scaled(average, share, member));
    }
    let means = logs.column_means()?;
    logs.rows_mut().for_each(|row| add_scaled(row, -1.0, &means));
    let scale = (dot(&logs.values, &logs.values) / logs.values.len() as f64).sqrt().max(LEAST_SCALE) as f32;
    logs.values.iter_mut().for_each(|value| *value /= scale);

    let blocks = blocks(fit.context, logs.rows(), log_average.rows(), labels)?;
    let problem =
        Problem { blocks, unseen, block_nanoseconds: 0.03 * (BLOCK_ROWS * inputs * classes) as f64 };
    let zeros = || (0..FOLDS).map(|_| memory::zeroed::<f32>(classes * inputs)).collect::<Result<Vec<_>>>();
    let mut folds = zeros()?;
    // The mean of p (1 - p) at the start stands for the softmax's curvature.
    let mut variance = 0.0f64;
    for block in &problem.blocks {
        let probabilities = Dense::of_grid(block.grid, &block.loss(level, &folds[0], unseen)?.1)?.values;
        variance +=
            (block.grid.rows as f64 - dot(&probabilities, &probabilities)) / log_average.values.len() as f64;
    }
    let mut curvature = gram(fit.context, logs.rows())?;
    curvature.values.iter_mut().for_each(|value| *value *= variance.max(1e-3));
    drop(logs);

    let mut best = (f64::INFINITY, zeros()?);
    for (round, penalty) in PENALTIES.into_iter().enumerate() {
        let inverse = Triangle::new(&curvature.whitener(level, penalty)?)?;
        for (fold, coefficients) in folds.iter_mut().enumerate() {
            fit.progress
                .report("logistic", (round * FOLDS + fold) as f64 / (PENALTIES.len() * FOLDS) as f64)?;
            let precondition =
                |gradient: &[f32]| Ok(inverse.solve(level, Rows::dense(gradient, inputs))?.values);
            lbfgs::minimise(
                coefficients,
                |at| problem.objective(fit.context, fold, penalty, at),
                precondition,
            )?;
        }
        let losses = problem.blocks.iter().map(|block| Ok(block.loss(level, &folds[block.fold], unseen)?.0));
        let loss = losses.sum::<Result<f64>>()?;
        if loss > best.0 * SLACK {
            break;
        }
        best.0 = loss;
        best.1.iter_mut().zip(&folds).for_each(|(best, fold)| best.copy_from_slice(fold));
    }

    let mut out_of_fold = log_average;
    for block in &problem.blocks {
        let scores = Dense::of_grid(block.grid, &block.scores(level, &best.1[block.fold])?)?;
        for (&row, scores) in block.rows.iter().zip(scores.rows().iter()) {
            out_of_fold.values[row as usize * classes..][..classes].copy_from_slice(scores);
        }
    }
    // The stored expert takes the logs as they are, so the scaling, the centring and the log average fold into it.
    let mut coefficients = Dense::zeros(classes, inputs)?;
    best.1.iter().for_each(|fold| add_scaled(&mut coefficients.values, 1.0 / (FOLDS as f32 * scale), fold));
    let offsets = padded(coefficients.rows().iter().map(|row| -dot(row, &means) as f32), 0.0)?;
    for (class, row) in coefficients.rows_mut().enumerate() {
        row.iter_mut().skip(class).step_by(classes).for_each(|own| *own += share);
    }
    Ok((LinearExpert { coefficients: TwoSided::new(coefficients.values, inputs)?, offsets }, out_of_fold))
}
