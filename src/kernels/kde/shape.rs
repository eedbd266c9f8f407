//! How a KDE's terms, 2^t with t = -s d² log2(e), are worked out for one bandwidth.

use std::f64::consts::{LN_2, LOG2_E};

use crate::kernels::arcs::{Angles, Metric};
use crate::kernels::gaussian::scale_of;
use crate::simd::math::{ARC_OVER_CHORD_SQUARED, ROUNDING, SCALED_EXP2_OFFSET};

/// acos² w for w in [0, 1] is a cubic with these coefficients, highest first, plus `RESIDUE` / (w + `POLE`).
/// The error is 3e-7 at w = 1, and grows to 1.3e-6 at w = 0.
const CUBIC: [f64; 4] =
    [-0.019_150_555_035_280_5, 0.207_416_989_202_933_5, -1.883_171_038_020_513_7, 0.466_635_265_909_217_1];
const RESIDUE: f64 = 3.181_216_793_002_145;
const POLE: f64 = 1.59;

/// A broad kernel's largest term is about 2^this. Its smallest is then still above the denormals.
const BROAD_TOP: f64 = 79.0;

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub(super) metric: Metric,
    /// The s in exp(-s d²).
    pub(super) scale: f32,
    pub(super) exponent: Exponent,
    /// The natural log of a sum, less that of the value that the tile reaches with its power of two.
    pub(super) log_offset: f32,
}

#[derive(Clone, Copy)]
pub(super) enum Exponent {
    Broad(Broad),
    /// t / q as a polynomial in q, the squared chord or else the squared arc.
    Narrow([f32; 7]),
}

/// A kernel whose terms all fit in f32 at once. With v = `gain` × x·y, t is v³ + `square` v² + `linear` v +
/// `residue` / (v + `pole`), plus a constant. That takes half the multiplications of the general form.
#[derive(Clone, Copy)]
pub(super) struct Broad {
    pub gain: f32,
    pub square: f32,
    pub linear: f32,
    pub residue: f32,
    pub pole: f32,
    /// Rounds t to a whole number, and adds the constant and [`BROAD_TOP`] to it.
    pub rounding: f32,
}

impl Broad {
    pub const POWER: f32 = -BROAD_TOP as f32;
}

impl Shape {
    pub fn new(angles: Angles, bandwidth: f64, columns: usize) -> Self {
        let scale = scale_of(bandwidth);
        let (metric, slope) = (Metric::for_kernel(angles, scale, columns), -f64::from(scale) * LOG2_E);
        let (exponent, spare_bits) = match angles {
            Angles::Orthant if metric.by_dot_product => {
                let [cubic, square, linear, constant] = CUBIC.map(|coefficient| coefficient * slope);
                let gain = f64::from(cubic.cbrt() as f32);
                let broad = Broad {
                    gain: gain as f32,
                    square: (square / (gain * gain)) as f32,
                    linear: (linear / gain) as f32,
                    residue: (RESIDUE * slope * gain) as f32,
                    pole: (POLE * gain) as f32,
                    rounding: ROUNDING + (constant.round() + BROAD_TOP) as f32,
                };
                (Exponent::Broad(broad), constant - constant.round())
            }
            Angles::Orthant => {
                (Exponent::Narrow(ARC_OVER_CHORD_SQUARED.map(|term| (f64::from(term) * slope) as f32)), 0.0)
            }
            _ => (Exponent::Narrow([0.0, 0.0, 0.0, 0.0, 0.0, 0.0, slope as f32]), 0.0),
        };
        Self {
            metric,
            scale,
            exponent,
            log_offset: ((spare_bits - f64::from(SCALED_EXP2_OFFSET)) * LN_2) as f32,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_broad_form_keeps_its_bound() {
        for w in (0..=100_000).map(|step| f64::from(step) / 100_000.0) {
            let value =
                CUBIC.iter().fold(0.0, |value, coefficient| value * w + coefficient) + RESIDUE / (w + POLE);
            assert!((value - w.acos().powi(2)).abs() <= 3.1e-7 + 1e-6 * (1.0 - w), "{value} at {w}");
        }
    }
}
