//! Turns row-major values into strips of sixteen rows, for any width, with whole-vector shuffles.
//!
//! Dealing the four quarters of a sequence out in turn multiplies each index by 4, modulo the length less
//! one. Doing so twice to 16 rows moves (row, column) from row × columns + column to column × 16 + row.

use super::*;

/// Lines that both buffers need past their last strip, since whole vectors are read and written.
pub(crate) const SLACK_LINES: usize = 4;

/// Transposes each run of `columns` lines in place, through `staging`.
#[inline(always)]
pub(crate) fn rows_into_lanes<S: Simd>(
    simd: S,
    lines: &mut [Line],
    staging: &mut [Line],
    strips: usize,
    columns: usize,
) {
    deal_quarters(simd, lines, staging, strips, columns);
    deal_quarters(simd, staging, lines, strips, columns);
}

#[inline(always)]
fn deal_quarters<S: Simd>(simd: S, source: &[Line], target: &mut [Line], strips: usize, columns: usize) {
    let quarter = columns * LANES / 4;
    let steps = columns.div_ceil(4);
    for strip in 0..strips {
        let source = floats(&source[strip * columns..]);
        let vectors = |index: usize| source[index * quarter..][..steps * LANES].as_chunks::<LANES>().0;
        let (a, b, c, d) = (vectors(0), vectors(1), vectors(2), vectors(3));
        // What spills past this strip is overwritten by the next.
        let target = target[strip * columns..][..steps * 4].as_chunks_mut::<4>().0;
        for ((((target, a), b), c), d) in target.iter_mut().zip(a).zip(b).zip(c).zip(d) {
            let (ac_low, ac_high) =
                Vector::load_array_ref(simd, a).interleave(Vector::load_array_ref(simd, c));
            let (bd_low, bd_high) =
                Vector::load_array_ref(simd, b).interleave(Vector::load_array_ref(simd, d));
            let (first, second) = ac_low.interleave(bd_low);
            let (third, fourth) = ac_high.interleave(bd_high);
            target[0].store(first);
            target[1].store(second);
            target[2].store(third);
            target[3].store(fourth);
        }
    }
}
