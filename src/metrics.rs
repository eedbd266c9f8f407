//! Scores probabilities against labels.

use serde::{Deserialize, Serialize};

/// Equal-width bins of confidence, for the calibration error and the reliability diagram.
pub const RELIABILITY_BINS: usize = 15;

/// Probabilities are clipped here before their log is taken.
const LEAST_PROBABILITY: f64 = 1e-15;

/// The rows whose largest probability fell in one bin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct ReliabilityBin {
    /// How many there are. The other fields are 0 when there are none.
    pub rows: u64,
    /// Their mean largest probability.
    pub confidence: f64,
    /// The share of them that were right.
    pub accuracy: f64,
}

/// How well one set of probabilities did.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Scores {
    /// The rows scored.
    pub rows: u64,
    /// The share of rows whose first largest probability is the label's, from 0 to 1.
    pub accuracy: f64,
    /// The mean of -ln p of the label, with p clipped at 1e-15.
    pub log_loss: f64,
    /// The mean squared distance to the one-hot label, from 0 to 2.
    pub brier: f64,
    /// The mean gap between confidence and accuracy over the reliability bins, weighted by their rows.
    pub calibration_error: f64,
    /// The bins, from the least confident up.
    pub reliability: [ReliabilityBin; RELIABILITY_BINS],
}

/// A mean with its 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Interval {
    /// The mean.
    pub mean: f64,
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

/// What a model gains over the plain average, from their differences row by row. Positive is better.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Gain {
    /// The model's accuracy less the average's.
    pub accuracy: Interval,
    /// The average's log loss less the model's.
    pub log_loss: Interval,
}

/// Which predictions an [`Estimate`] scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EstimateBasis {
    /// Each row was left out of, or in another fold than, what predicted it.
    HeldOut,
    /// The rows that the model was fitted on, so new rows may do worse.
    FitRows,
}

/// What a fit expects of its model, from the fit's own scores.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Estimate {
    /// Which predictions were scored.
    pub basis: EstimateBasis,
    /// From 0 to 1.
    pub accuracy: f64,
    /// As in [`Scores`].
    pub log_loss: f64,
}

impl Estimate {
    /// Scores dense rows of probabilities, of which there is at least one.
    pub(crate) fn new(basis: EstimateBasis, probabilities: &[f32], labels: &[i32]) -> Self {
        let mut tally = Tally::default();
        for (row, &label) in probabilities.chunks_exact(probabilities.len() / labels.len()).zip(labels) {
            tally.add(row, label as usize);
        }
        let rows = labels.len() as f64;
        Self { basis, accuracy: tally.right() / rows, log_loss: tally.log_loss / rows }
    }
}

/// The position and value of the first largest value.
#[inline]
pub(crate) fn first_largest(values: impl Iterator<Item = f32>) -> (usize, f32) {
    values.enumerate().fold((0, f32::NEG_INFINITY), |best, next| if next.1 > best.1 { next } else { best })
}

/// One row's result.
#[derive(Clone, Copy)]
pub(crate) struct Outcome {
    right: f64,
    log_loss: f64,
}

/// Sums over rows, from which [`Scores`] follow.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    log_loss: f64,
    brier: f64,
    /// Here the bins hold sums, not means.
    bins: [ReliabilityBin; RELIABILITY_BINS],
}

impl Tally {
    pub fn add(&mut self, probabilities: &[f32], label: usize) -> Outcome {
        let (chosen, confidence) = first_largest(probabilities.iter().copied());
        let of_label = f64::from(probabilities[label]);
        let outcome =
            Outcome { right: f64::from(chosen == label), log_loss: -of_label.max(LEAST_PROBABILITY).ln() };
        self.log_loss += outcome.log_loss;
        self.brier += probabilities.iter().map(|&p| f64::from(p).powi(2)).sum::<f64>() + 1.0 - 2.0 * of_label;
        let bin = (f64::from(confidence) * RELIABILITY_BINS as f64) as usize;
        let sums = ReliabilityBin { rows: 1, confidence: confidence.into(), accuracy: outcome.right };
        self.add_to_bin(bin.min(RELIABILITY_BINS - 1), &sums);
        outcome
    }

    fn add_to_bin(&mut self, bin: usize, sums: &ReliabilityBin) {
        self.bins[bin].rows += sums.rows;
        self.bins[bin].confidence += sums.confidence;
        self.bins[bin].accuracy += sums.accuracy;
    }

    pub fn merge(&mut self, other: &Self) {
        self.log_loss += other.log_loss;
        self.brier += other.brier;
        other.bins.iter().enumerate().for_each(|(bin, sums)| self.add_to_bin(bin, sums));
    }

    fn right(&self) -> f64 {
        self.bins.iter().map(|bin| bin.accuracy).sum()
    }

    /// `None` when no row was added.
    pub fn scores(&self) -> Option<Scores> {
        let rows = self.bins.iter().map(|bin| bin.rows).sum();
        let mean = |sum: f64, rows: u64| sum / rows.max(1) as f64;
        (rows > 0).then(|| Scores {
            rows,
            accuracy: mean(self.right(), rows),
            log_loss: mean(self.log_loss, rows),
            brier: mean(self.brier, rows),
            calibration_error: mean(
                self.bins.iter().map(|bin| (bin.confidence - bin.accuracy).abs()).sum(),
                rows,
            ),
            reliability: self.bins.map(|ReliabilityBin { rows, confidence, accuracy }| ReliabilityBin {
                rows,
                confidence: mean(confidence, rows),
                accuracy: mean(accuracy, rows),
            }),
        })
    }
}

/// Sums of the row-by-row differences between two predictors, from which a [`Gain`] follows.
#[derive(Clone, Debug, Default)]
pub(crate) struct GainTally {
    rows: f64,
    /// For accuracy and for log loss, the sum of the differences and of their squares.
    moments: [[f64; 2]; 2],
}

impl GainTally {
    pub fn add(&mut self, model: Outcome, baseline: Outcome) {
        let differences = [model.right - baseline.right, baseline.log_loss - model.log_loss];
        self.merge(&Self {
            rows: 1.0,
            moments: differences.map(|difference| [difference, difference * difference]),
        });
    }

    pub fn merge(&mut self, other: &Self) {
        self.rows += other.rows;
        self.moments
            .as_flattened_mut()
            .iter_mut()
            .zip(other.moments.as_flattened())
            .for_each(|(sum, more)| *sum += more);
    }

    /// Paired t intervals. `None` with fewer than two rows.
    pub fn gain(&self) -> Option<Gain> {
        let quantile = t_quantile((self.rows >= 2.0).then_some(self.rows - 1.0)?);
        let [accuracy, log_loss] = self.moments.map(|[sum, squares]| {
            let mean = sum / self.rows;
            let variance = (squares - sum * mean).max(0.0) / (self.rows - 1.0);
            let margin = quantile * (variance / self.rows).sqrt();
            Interval { mean, low: mean - margin, high: mean + margin }
        });
        Some(Gain { accuracy, log_loss })
    }
}

/// The 97.5% quantile of Student's t, within 5e-4. Past the table it is a series in 1 / `degrees`.
fn t_quantile(degrees: f64) -> f64 {
    const FIRST: [f64; 4] = [12.706_205, 4.302_653, 3.182_446, 2.776_445];
    const SERIES: [f64; 5] = [1.589_534, 2.555_850, 2.822_499, 2.372_271, 1.959_964];
    let series = || SERIES.iter().fold(0.0, |sum, term| sum / degrees + term);
    FIRST.get(degrees as usize - 1).copied().unwrap_or_else(series)
}
