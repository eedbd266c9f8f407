//! Polynomial approximations on vectors. Each states its error, and a test measures it in f64.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::*;

/// Adding this rounds to an integer, and leaves that integer plus the exponent bias in the low bits.
const ROUNDING: f32 = 12_582_912.0 + 127.0;

/// Evaluates a polynomial whose coefficients come highest first.
#[inline(always)]
pub(crate) fn horner<S: Simd, const N: usize>(x: Vector<S>, coefficients: &[f32; N]) -> Vector<S> {
    let mut value = splat(x.simd, coefficients[0]);
    for index in 1..N {
        value = value.mul_add(x, coefficients[index]);
    }
    value
}

/// Splits t in [-126, 127] into 2^round(t) and t - round(t).
#[inline(always)]
fn split_exponent<S: Simd>(t: Vector<S>) -> (Vector<S>, Vector<S>) {
    let rounded = t + ROUNDING;
    (Vector::from_bits(rounded.to_bits() << 23), t - (rounded - ROUNDING))
}

/// e^x for x up to 88, within 2e-7 + 8e-8 |x| relative. Under e^-80 it is 0, never denormal. NaN stays.
#[inline(always)]
pub(crate) fn exp<S: Simd>(x: Vector<S>) -> Vector<S> {
    const CUT: f32 = -80.0;
    const POWER_OF_TWO: [f32; 6] =
        [0.001_326_472_7, 0.009_671_513, 0.055_507_336, 0.240_222_42, LN_2 - 1.8e-7, 1.0];
    let (whole, fraction) = split_exponent(x * LOG2_E);
    x.simd_le(CUT).select(splat(x.simd, 0.0), horner(fraction, &POWER_OF_TWO) * whole)
}

/// log2 of the factor that [`add_scaled_exp2`] leaves in its terms.
pub(crate) const SCALED_EXP2_OFFSET: f32 = 6.707_25;

/// sum + 2^(t + [`SCALED_EXP2_OFFSET`]) for t in [-126, 110], the term within 3e-6 relative.
///
/// The factor makes the polynomial monic, which trades a multiplication for an addition.
#[inline(always)]
pub(crate) fn add_scaled_exp2<S: Simd>(sum: Vector<S>, t: Vector<S>) -> Vector<S> {
    let (whole, f) = split_exponent(t);
    (f + 5.842_974_7).mul_add(f, 25.103_958).mul_add(f, 72.425_75).mul_add(f, 104.492_01).mul_add(whole, sum)
}

/// ln x for finite x, within 2e-7 × max(1, |ln x|). It is -inf for zero and denormals.
#[inline(always)]
pub(crate) fn ln<S: Simd>(x: Vector<S>) -> Vector<S> {
    const SERIES: [f32; 8] = [
        0.087_348_54,
        -0.143_075_39,
        0.149_179_77,
        -0.165_705_05,
        0.199_620_71,
        -0.250_017_55,
        0.333_339_5,
        -0.499_999_9,
    ];
    let bits = x.to_bits().cast_signed();
    let exponent = (bits - FRAC_1_SQRT_2.to_bits().cast_signed()) >> 23;
    let f = Vector::from_bits((bits - (exponent << 23)).cast_unsigned()) - 1.0;
    let value = exponent.to_float::<Vector<S>>().mul_add(LN_2, horner(f, &SERIES).mul_add(f * f, f));
    x.simd_ge(f32::MIN_POSITIVE).select(value, splat(x.simd, f32::NEG_INFINITY))
}

/// (arc / chord)² as a polynomial in the squared chord, up to a right angle.
pub(crate) const ARC_OVER_CHORD_SQUARED: [f32; 7] =
    [7.052_177e-5, -1.558_451_9e-4, 6.540_766e-4, 0.001_535_37, 0.011_194_274, 0.083_324_28, 1.0];

/// The squared arc length for a squared chord in [0, 2], within 5e-7 relative.
#[inline(always)]
pub(crate) fn squared_arc<S: Simd>(squared_chord: Vector<S>) -> Vector<S> {
    horner(squared_chord, &ARC_OVER_CHORD_SQUARED) * squared_chord
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks `$function` against `$exact` at `$inputs`, on every instruction set.
    macro_rules! assert_error {
        ($inputs:expr, |$x:ident| $function:expr, $exact:expr, $bound:expr) => {
            for set in InstructionSet::available() {
                for input in $inputs {
                    let value = dispatch!(set.best_level().1, simd => {
                        let $x = splat(simd, input);
                        $function.as_slice()[0]
                    });
                    let exact: f64 = $exact(f64::from(input));
                    let bound: f64 = $bound(f64::from(input), exact);
                    assert!((f64::from(value) - exact).abs() <= bound, "{set:?} at {input}: {value}, {exact}");
                }
            }
        };
    }

    fn between(low: f32, high: f32) -> impl Iterator<Item = f32> {
        (0..=200_000).map(move |step| low + (high - low) * (step as f32 / 200_000.0))
    }

    #[test]
    fn exp_keeps_its_bound() {
        let bound = |x: f64, exact: f64| exact * (2e-7 + 8e-8 * x.abs());
        assert_error!(between(-79.9, 88.0).chain(between(-2.0, 0.0)), |x| exp(x), f64::exp, bound);
        assert_error!([-80.0, -90.0, -1e30, f32::NEG_INFINITY], |x| exp(x), |_| 0.0, |_, _| 0.0);
        assert_error!([0.0], |x| exp(x), |_| 1.0, |_, _| 0.0);
    }

    #[test]
    fn scaled_exp2_keeps_its_bound() {
        let exact = |t: f64| (t + f64::from(SCALED_EXP2_OFFSET)).exp2();
        let bound = |_, exact: f64| 3e-6 * exact;
        assert_error!(between(-126.0, 110.0), |t| add_scaled_exp2(t * 0.0, t), exact, bound);
    }

    #[test]
    fn ln_keeps_its_bound() {
        let bound = |_, exact: f64| 2e-7 * exact.abs().max(1.0);
        assert_error!(between(-87.0, 88.0).map(f32::exp).chain(between(0.5, 2.0)), |x| ln(x), f64::ln, bound);
    }

    #[test]
    fn squared_arc_keeps_its_bound() {
        let exact = |q: f64| (2.0 * (q.sqrt() / 2.0).asin()).powi(2);
        let inputs = || between(0.0, 2.000_01).chain(between(0.0, 1e-6));
        assert_error!(inputs(), |q| squared_arc(q), exact, |_, exact: f64| 5e-7 * exact);
    }
}
