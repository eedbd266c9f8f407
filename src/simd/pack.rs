//! Moves values between row-major memory and the lines of a [`Grid`].
#![allow(unsafe_code)]

use fearless_simd::f32x4;

use super::grid::{Grid, Order};
use super::*;

const FLOAT: usize = size_of::<f32>();
const QUAD: usize = 4;

impl Grid {
    /// Fills the lines from dense rows of f32, at any alignment. Lanes past the last column get `padding`,
    /// and lanes past the last row 0.
    #[inline(always)]
    pub fn pack<S: Simd>(self, simd: S, source: &[u8], padding: f32, lines: &mut [Line]) {
        let row_bytes = self.columns * FLOAT;
        for strip in 0..self.strips() {
            let lines = self.strip_mut(lines, strip);
            match self.order {
                Order::ColumnsInLanes => {
                    let (last, whole) = lines.split_last_mut().expect("a row has a column");
                    let (values, rest) = source[strip * row_bytes..].split_at(size_of_val(whole));
                    for (line, bytes) in whole.iter_mut().zip(values.as_chunks().0) {
                        line.store(load_bytes(simd, bytes));
                    }
                    last.store(load_first(simd, rest, self.columns - whole.len() * LANES, padding));
                }
                Order::RowsInLanes => pack_strip(simd, &source[strip * LANES * row_bytes..], lines),
            }
        }
    }

    /// Copies the cells to rows that start `stride` apart in `target`.
    pub fn unpack(self, lines: &[Line], target: &mut [f32], stride: usize) {
        for strip in 0..self.strips() {
            let (lines, rows) = (self.strip(lines, strip), self.rows_of(strip));
            let target = &mut target[rows.start * stride..];
            match self.order {
                Order::ColumnsInLanes => target[..self.columns].copy_from_slice(&floats(lines)[..self.columns]),
                Order::RowsInLanes => unpack_strip(lines, rows.len(), target, stride),
            }
        }
    }
}

#[inline(always)]
fn load_bytes<S: Simd>(simd: S, bytes: &[u8; LANES * FLOAT]) -> Vector<S> {
    Vector::load_array(simd, bytemuck::cast(*bytes))
}

/// The first `count` floats of `source`, at most sixteen, and `padding` in the other lanes.
#[inline(always)]
fn load_first<S: Simd>(simd: S, source: &[u8], count: usize, padding: f32) -> Vector<S> {
    assert!(count <= LANES && count * FLOAT <= source.len());
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_avx512().is_some() {
        use std::arch::x86_64::{_mm512_mask_loadu_ps, _mm512_set1_ps};
        let mask = ((1u32 << count) - 1) as u16;
        // SAFETY: the token shows that the CPU has AVX-512, and only the `count` floats just checked are read.
        let values: [f32; LANES] =
            unsafe { std::mem::transmute(_mm512_mask_loadu_ps(_mm512_set1_ps(padding), mask, source.as_ptr().cast())) };
        return Vector::load_array(simd, values);
    }
    let values = match source.first_chunk() {
        Some(bytes) => load_bytes(simd, bytes),
        None => {
            let mut bytes = [0; LANES * FLOAT];
            bytes[..source.len()].copy_from_slice(source);
            load_bytes(simd, &bytes)
        }
    };
    Line::LANE_NUMBERS.load(simd).simd_lt(count as f32).select(values, splat(simd, padding))
}

/// Transposes up to sixteen dense rows, four columns at a time. The last four may overlap those before.
#[inline(always)]
fn pack_strip<S: Simd>(simd: S, source: &[u8], lines: &mut [Line]) {
    let row_bytes = lines.len() * FLOAT;
    if let ([first, second], [low, high, ..]) = (&mut *lines, source.as_chunks().0) {
        let (even, odd) = load_bytes(simd, low).deinterleave(load_bytes(simd, high));
        first.store(even);
        return second.store(odd);
    }
    if source.len() < (LANES - 1) * row_bytes + row_bytes.max(QUAD * FLOAT) {
        return pack_cells(source, lines);
    }
    for first in (0..lines.len()).step_by(QUAD) {
        let first = first.min(lines.len().saturating_sub(QUAD));
        let mut rows = [splat(simd, 0.0); QUAD];
        for (index, four_rows) in rows.iter_mut().enumerate() {
            let mut quads = [f32x4::splat(simd, 0.0); QUAD];
            for (row, quad) in quads.iter_mut().enumerate() {
                let offset = (index * QUAD + row) * row_bytes + first * FLOAT;
                // SAFETY: the quad ends within its row, or four floats from its start; `source` holds both.
                *quad = f32x4::load_array(simd, unsafe { source.as_ptr().add(offset).cast::<[f32; QUAD]>().read_unaligned() });
            }
            *four_rows = quads[0].combine(quads[1]).combine(quads[2].combine(quads[3]));
        }
        let ((even_low, odd_low), (even_high, odd_high)) = (rows[0].deinterleave(rows[1]), rows[2].deinterleave(rows[3]));
        let ((a, c), (b, d)) = (even_low.deinterleave(even_high), odd_low.deinterleave(odd_high));
        for (index, column) in [a, b, c, d].into_iter().enumerate() {
            if let Some(line) = lines.get_mut(first + index) {
                line.store(column);
            }
        }
    }
}

#[inline(never)]
fn pack_cells(source: &[u8], lines: &mut [Line]) {
    lines.fill(Line::splat(0.0));
    for (lane, row) in source.as_chunks().0.chunks_exact(lines.len()).take(LANES).enumerate() {
        lines.iter_mut().zip(row).for_each(|(line, bytes)| line.0[lane] = f32::from_ne_bytes(*bytes));
    }
}

/// Runs once per answer, not once per member, so the baseline's vectors are enough.
fn unpack_strip(lines: &[Line], rows: usize, target: &mut [f32], stride: usize) {
    if let ([first, second], Some(target), 2, LANES) = (lines, target.first_chunk_mut::<{ 2 * LANES }>(), stride, rows) {
        return *target = std::array::from_fn(|cell| [first, second][cell % 2].0[cell / 2]);
    }
    if rows < LANES || lines.len() < QUAD {
        for lane in 0..rows.min(LANES) {
            target[lane * stride..][..lines.len()].iter_mut().zip(lines).for_each(|(to, line)| *to = line.0[lane]);
        }
        return;
    }
    for first in (0..lines.len()).step_by(QUAD) {
        let first = first.min(lines.len() - QUAD);
        let (columns, target) = (&lines[first..][..QUAD], &mut target[first..]);
        for block in 0..LANES / QUAD {
            let quad = |column: usize| wide::f32x4::from_array(columns[column].0.as_chunks().0[block]);
            for (row, values) in wide::f32x4::transpose([quad(0), quad(1), quad(2), quad(3)]).iter().enumerate() {
                target[(block * QUAD + row) * stride..][..QUAD].copy_from_slice(values.as_array());
            }
        }
    }
}

/// Asks for the cache line `bytes` past the start of `values`, which may lie outside them.
#[inline(always)]
pub(crate) fn prefetch<T>(values: &[T], bytes: usize) {
    let _address = values.as_ptr().cast::<i8>().wrapping_add(bytes);
    // SAFETY: every x86-64 CPU has SSE, and a prefetch of any address neither faults nor changes memory.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_packs_and_unpacks() {
        let shapes = (1..36).flat_map(|columns| [1, 15, 16, 17, 32, 50].map(|rows| (rows, columns)));
        for (set, (rows, columns)) in shapes.flat_map(|shape| InstructionSet::available().map(move |set| (set, shape))) {
            let values: Vec<f32> = (1..=rows * columns).map(|cell| cell as f32).collect();
            let unaligned = [&[0], bytemuck::cast_slice::<f32, u8>(&values)].concat();
            for order in [Order::RowsInLanes, Order::ColumnsInLanes] {
                let grid = Grid::new(order, rows, columns);
                let mut lines = vec![Line::splat(f32::NAN); grid.lines()];
                dispatch!(set.best_level().1, simd => grid.pack(simd, &unaligned[1..], 0.0, &mut lines));
                let mut expected = vec![Line::splat(0.0); grid.lines()];
                values.chunks(columns).enumerate().for_each(|(row, values)| grid.pack_row(&mut expected, row, values));
                assert_eq!(floats(&lines), floats(&expected), "{set:?} {grid:?}");
                for stride in [columns, columns + 1] {
                    let mut back = vec![0.0; rows * stride];
                    grid.unpack(&lines, &mut back, stride);
                    back.retain(|&value| value != 0.0);
                    assert_eq!(back, values, "{grid:?}");
                }
            }
        }
    }
}
