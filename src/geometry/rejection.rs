//! Says why a row has no point.

use super::embed::{Embedding, UNIT_TOLERANCE, sum_tolerance};
use crate::error::{Error, error};
use crate::matrix::Matrix;

const DECLARE_LOGITS: &str = "if these are logits, declare them as logits";

impl Embedding {
    /// The error for a row that this embedding rejected.
    #[cold]
    pub(crate) fn explain_rejection(self, matrix: &Matrix, row: usize) -> Error {
        let cells = || (0..matrix.columns()).map(|column| (column, matrix.value(row, column)));
        let is_allowed =
            |value: f64| value.is_finite() || (self == Self::Logits && value == f64::NEG_INFINITY);
        if let Some((column, value)) = cells().find(|(_, value)| !is_allowed(*value)) {
            let hint = if self == Self::Probs && value == f64::NEG_INFINITY {
                format!("; {DECLARE_LOGITS}")
            } else {
                String::new()
            };
            return error!(InvalidData, "the value is {value}, not a finite number{hint}")
                .in_row(row)
                .in_column(column);
        }
        let negative = cells().find(|(_, value)| *value < 0.0);
        let sum: f64 = cells().map(|(_, value)| value).sum();
        let error = match (self, negative) {
            (Self::Probs, Some((column, value))) => {
                error!(InvalidData, "the probability {} is negative; {DECLARE_LOGITS}", value as f32)
                    .in_column(column)
            }
            (Self::Probs, None) if self.is_binary_score(matrix) => {
                error!(InvalidData, "the probability {} is above 1; {DECLARE_LOGITS}", sum as f32)
                    .in_column(0)
            }
            (Self::Probs, None) => {
                let tolerance = sum_tolerance(matrix);
                error!(
                    InvalidData,
                    "the probabilities sum to {}, not to 1 within {tolerance}; {DECLARE_LOGITS}", sum as f32
                )
            }
            (Self::Logits, _) => error!(InvalidData, "every logit is -inf"),
            (Self::Features, _) => error!(InvalidData, "a row of zeros has no line"),
            (Self::Unit, _) => {
                let length = cells().map(|(_, value)| value * value).sum::<f64>().sqrt();
                error!(InvalidData, "the vector has length {}, not 1 within {UNIT_TOLERANCE}", length as f32)
            }
        };
        error.in_row(row)
    }
}
