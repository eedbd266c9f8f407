//! Polynomial approximations on vectors. Each states its error, and a test measures it in f64.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::*;

/// Adding this rounds to an integer, and leaves that integer plus the exponent bias in the low bits.
pub(crate) const ROUNDING: f32 = 12_582_912.0 + 127.0;

/// An array of `$count` values, each from its index. Long chains of operations run faster a step at a time
/// over several vectors than a vector at a time, since a core looks only so far ahead.
macro_rules! each {
    ($count:expr, |$index:ident| $value:expr) => {{
        let $index = 0;
        let mut values = [$value; $count];
        for $index in 1..$count {
            values[$index] = $value;
        }
        values
    }};
}

pub(crate) use each;

/// Evaluates a polynomial whose coefficients come highest first.
#[inline(always)]
fn horner_each<S: Simd, const V: usize, const N: usize>(
    x: [Vector<S>; V],
    coefficients: &[f32; N],
) -> [Vector<S>; V] {
    let mut values = [splat(x[0].simd, coefficients[0]); V];
    for index in 1..N {
        values = each!(V, |v| values[v].mul_add(x[v], coefficients[index]));
    }
    values
}

#[inline(always)]
pub(crate) fn horner<S: Simd, const N: usize>(x: Vector<S>, coefficients: &[f32; N]) -> Vector<S> {
    horner_each([x], coefficients)[0]
}

/// 2^t for t up to 127, within 2e-7 relative. It is 0 for NaN and from `cut` down, which must be above -126.
#[inline(always)]
pub(crate) fn exp2_above<S: Simd>(t: Vector<S>, cut: f32) -> Vector<S> {
    const SERIES: [f32; 6] =
        [0.001_326_472_7, 0.009_671_513, 0.055_507_336, 0.240_222_42, LN_2 - 1.8e-7, 1.0];
    let (whole, fraction) = split_exponent(t);
    t.simd_gt(cut).select(horner(fraction, &SERIES) * whole, splat(t.simd, 0.0))
}

/// Splits t in [-126, 127] into 2^round(t) and t - round(t).
#[inline(always)]
fn split_exponent<S: Simd>(t: Vector<S>) -> (Vector<S>, Vector<S>) {
    let rounded = t + ROUNDING;
    (Vector::from_bits(rounded.to_bits() << 23), t - (rounded - ROUNDING))
}

/// `sum` + 2^(t + [`SCALED_EXP2_OFFSET`]), the term within 3e-6 relative. Under 2^-115 nothing is added.
#[inline(always)]
pub(crate) fn add_scaled_exp2<S: Simd>(sum: Vector<S>, t: Vector<S>) -> Vector<S> {
    let (whole, fraction) = split_exponent(t);
    t.simd_gt(-115.0).select(scaled_exp2_each([fraction])[0].mul_add(whole, sum), sum)
}

/// e^x for x up to 88, within 2e-7 + 8e-8 |x| relative. Under e^-80, and for NaN, it is 0, never denormal.
#[inline(always)]
pub(crate) fn exp<S: Simd>(x: Vector<S>) -> Vector<S> {
    exp2_above(x * LOG2_E, -80.0 * LOG2_E)
}

/// log2 of the factor that [`scaled_exp2_each`] leaves in its values.
pub(crate) const SCALED_EXP2_OFFSET: f32 = 6.707_25;

/// 2^(f + [`SCALED_EXP2_OFFSET`]) for f in [-1/2, 1/2], within 3e-6 relative.
///
/// The factor makes the polynomial monic, which trades a multiplication for an addition.
#[inline(always)]
pub(crate) fn scaled_exp2_each<S: Simd, const V: usize>(f: [Vector<S>; V]) -> [Vector<S>; V] {
    let mut values = each!(V, |v| f[v] + 5.842_974_7);
    for coefficient in [25.103_958, 72.425_75, 104.492_01] {
        values = each!(V, |v| values[v].mul_add(f[v], coefficient));
    }
    values
}

/// ln x for finite x, within 2e-7 × max(1, |ln x|). It is -inf for zero and denormals.
#[inline(always)]
pub(crate) fn ln<S: Simd>(x: Vector<S>) -> Vector<S> {
    ln_scaled(x, splat(x.simd, -0.0))
}

/// As [`ln`], of x × 2^`power`, which need not fit in f32.
#[inline(always)]
pub(crate) fn ln_scaled<S: Simd>(x: Vector<S>, power: Vector<S>) -> Vector<S> {
    x.simd_ge(f32::MIN_POSITIVE).select(ln_of_normal(x, power), splat(x.simd, f32::NEG_INFINITY))
}

/// As [`ln`], for x that is known to be at least 2^-126.
#[inline(always)]
pub(crate) fn ln_positive<S: Simd>(x: Vector<S>) -> Vector<S> {
    ln_of_normal(x, splat(x.simd, -0.0))
}

#[inline(always)]
fn ln_of_normal<S: Simd>(x: Vector<S>, power: Vector<S>) -> Vector<S> {
    const SERIES: [f32; 8] = [
        -0.100_345_3,
        0.163_356,
        -0.173_260_05,
        0.198_882_84,
        -0.249_614_65,
        0.333_352_6,
        -0.500_005_84,
        1.0,
    ];
    let bits = x.to_bits().cast_signed();
    let exponent = (bits - FRAC_1_SQRT_2.to_bits().cast_signed()) >> 23;
    let f = Vector::from_bits((bits - (exponent << 23)).cast_unsigned()) - 1.0;
    (exponent.to_float::<Vector<S>>() + power).mul_add(LN_2, horner(f, &SERIES) * f)
}

/// (arc / chord)² as a polynomial in the squared chord, up to a right angle.
pub(crate) const ARC_OVER_CHORD_SQUARED: [f32; 7] =
    [7.052_177e-5, -1.558_451_9e-4, 6.540_766e-4, 0.001_535_37, 0.011_194_274, 0.083_324_28, 1.0];

/// The squared arc length for a squared chord in [0, 2], within 5e-7 relative.
#[inline(always)]
pub(crate) fn squared_arc_each<S: Simd, const V: usize>(squared_chords: [Vector<S>; V]) -> [Vector<S>; V] {
    let stretches = horner_each(squared_chords, &ARC_OVER_CHORD_SQUARED);
    each!(V, |v| stretches[v] * squared_chords[v])
}

/// The arc length for a squared chord in [0, 2], within 1e-6.
#[inline(always)]
pub(crate) fn arc_each<S: Simd, const V: usize>(squared_chords: [Vector<S>; V]) -> [Vector<S>; V] {
    const ARC_OVER_CHORD: [f32; 6] =
        [1.085_246_6e-4, -1.739_498_4e-4, 0.001_110_062_9, 0.004_419_049, 0.041_739_818, 0.999_994_34];
    let (chords, stretches) =
        (each!(V, |v| squared_chords[v].sqrt()), horner_each(squared_chords, &ARC_OVER_CHORD));
    each!(V, |v| stretches[v] * chords[v])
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
        assert_error!(between(-0.5, 0.5), |f| scaled_exp2_each([f])[0], exact, bound);
    }

    #[test]
    fn ln_keeps_its_bound() {
        let bound = |_, exact: f64| 2e-7 * exact.abs().max(1.0);
        assert_error!(between(-87.0, 88.0).map(f32::exp).chain(between(0.5, 2.0)), |x| ln(x), f64::ln, bound);
    }

    #[test]
    fn arcs_keep_their_bounds() {
        let exact = |q: f64| (2.0 * (q.sqrt() / 2.0).asin()).powi(2);
        let inputs = || between(0.0, 2.000_01).chain(between(0.0, 1e-6));
        assert_error!(inputs(), |q| squared_arc_each([q])[0], exact, |_, exact: f64| 5e-7 * exact);
        assert_error!(inputs(), |q| arc_each([q])[0], |q| exact(q).sqrt(), |_, _| 1e-6);
    }
}
