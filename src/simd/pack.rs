//! Moves values between row-major memory and the lines of a [`Grid`].
#![allow(unsafe_code)]

use super::grid::{Grid, Order};
use super::*;

const FLOAT: usize = size_of::<f32>();
const QUAD: usize = 4;

impl Grid {
    /// Fills the lines from dense rows of f32, at any alignment. Lanes past the last column get `padding`,
    /// and lanes past the last row 0. For [`Order::RowsInLanes`], `staging` must hold a strip or more.
    #[inline(always)]
    pub fn pack<S: Simd>(
        self,
        simd: S,
        source: &[u8],
        padding: f32,
        staging: &mut [Line],
        lines: &mut [Line],
    ) {
        if self.order == Order::RowsInLanes {
            return pack_strips(simd, source, self.rows, self.columns, staging, lines);
        }
        for row in 0..self.rows {
            let (last, whole) = self.strip_mut(lines, row).split_last_mut().expect("a row has a column");
            let (values, rest) = source[row * self.columns * FLOAT..].split_at(size_of_val(whole));
            for (line, bytes) in whole.iter_mut().zip(values.as_chunks().0) {
                line.store(load_bytes(simd, bytes));
            }
            last.store(load_first(simd, rest, self.columns - whole.len() * LANES, padding));
        }
    }

    /// Copies the cells to rows that start `stride` apart in `target`.
    pub fn unpack(self, lines: &[Line], target: &mut [f32], stride: usize) {
        for strip in 0..self.strips() {
            let (lines, rows) = (self.strip(lines, strip), self.rows_of(strip));
            let target = &mut target[rows.start * stride..];
            if self.order == Order::RowsInLanes && stride <= 256 {
                // The next chunk's answers follow these.
                (0..stride).for_each(|line| prefetch(target, (self.rows * stride + line * LANES) * FLOAT));
            }
            match self.order {
                Order::ColumnsInLanes => {
                    target[..self.columns].copy_from_slice(&floats(lines)[..self.columns])
                }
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
        let values: [f32; LANES] = unsafe {
            std::mem::transmute(_mm512_mask_loadu_ps(_mm512_set1_ps(padding), mask, source.as_ptr().cast()))
        };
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

/// Dealing the four quarters of a sequence out in turn multiplies each index by 4, modulo the length less
/// one. Doing so twice to 16 rows moves (row, column) from row × columns + column to column × 16 + row.
#[inline(always)]
fn pack_strips<S: Simd>(
    simd: S,
    source: &[u8],
    rows: usize,
    columns: usize,
    staging: &mut [Line],
    lines: &mut [Line],
) {
    let (mut source, mut lines, mut left) = (source, lines, rows / LANES * columns);
    while left > 0 {
        // A few strips at a time give the first pass's stores time to land before they are read askew.
        let count = if left <= staging.len() { left } else { staging.len() - staging.len() % columns };
        let (from, to) = (source.split_off(..count * size_of::<Line>()), lines.split_off_mut(..count));
        let (from, to) = from.zip(to).expect("both sides hold the rows");
        match columns {
            1 => pack_narrow::<1>(from, to),
            2 => {
                for ([low, high], [first, second]) in
                    from.as_chunks().0.as_chunks().0.iter().zip(to.as_chunks_mut().0)
                {
                    let (even, odd) = load_bytes(simd, low).deinterleave(load_bytes(simd, high));
                    first.store(even);
                    second.store(odd);
                }
            }
            3 => pack_narrow::<3>(from, to),
            _ => {
                deal_quarters(simd, from, columns, &mut staging[..count]);
                deal_quarters(simd, bytemuck::cast_slice(&staging[..count]), columns, to);
            }
        }
        left -= count;
    }
    if !rows.is_multiple_of(LANES) {
        pack_cells(&source[..rows % LANES * columns * FLOAT], &mut lines[..columns]);
    }
}

/// Takes four lines a step. A strip's last step may overlap the one before.
#[inline(always)]
fn deal_quarters<S: Simd>(simd: S, source: &[u8], columns: usize, target: &mut [Line]) {
    assert!(columns >= QUAD && source.len() == size_of_val(target));
    let (quarter, mut strip) = (columns * size_of::<Line>() / QUAD, 0);
    while columns <= target.len() - strip {
        for step in 0..columns.div_ceil(QUAD) {
            let line = (step * QUAD).min(columns - QUAD);
            let first = strip * size_of::<Line>() + line * size_of::<Line>() / QUAD;
            // SAFETY: `line` + 4 <= `columns`, so the four lines lie in this strip of `target`, and each
            // vector that is read ends within its own quarter of the same strip of `source`.
            let ([a, b, c, d], target) = unsafe {
                let read = |index: usize| &*source.as_ptr().add(first + index * quarter).cast();
                (
                    [read(0), read(1), read(2), read(3)],
                    target.get_unchecked_mut(strip + line..strip + line + QUAD),
                )
            };
            let (ac_low, ac_high) = load_bytes(simd, a).interleave(load_bytes(simd, c));
            let (bd_low, bd_high) = load_bytes(simd, b).interleave(load_bytes(simd, d));
            let ((first, second), (third, fourth)) = (ac_low.interleave(bd_low), ac_high.interleave(bd_high));
            target
                .iter_mut()
                .zip([first, second, third, fourth])
                .for_each(|(line, values)| line.store(values));
        }
        strip += columns;
    }
}

#[inline(always)]
fn pack_narrow<const COLUMNS: usize>(source: &[u8], lines: &mut [Line]) {
    let strips = source.as_chunks::<FLOAT>().0.as_chunks::<COLUMNS>().0.as_chunks::<LANES>().0;
    for (rows, lines) in strips.iter().zip(lines.as_chunks_mut::<COLUMNS>().0) {
        *lines = std::array::from_fn(|column| {
            Line(std::array::from_fn(|row| f32::from_ne_bytes(rows[row][column])))
        });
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
    if let ([first, second], Some(target), 2, LANES) =
        (lines, target.first_chunk_mut::<{ 2 * LANES }>(), stride, rows)
    {
        return *target = std::array::from_fn(|cell| [first, second][cell % 2].0[cell / 2]);
    }
    if rows < LANES || lines.len() < QUAD {
        for lane in 0..rows.min(LANES) {
            target[lane * stride..][..lines.len()]
                .iter_mut()
                .zip(lines)
                .for_each(|(to, line)| *to = line.0[lane]);
        }
        return;
    }
    for first in (0..lines.len()).step_by(QUAD) {
        let first = first.min(lines.len() - QUAD);
        let (columns, target) = (&lines[first..][..QUAD], &mut target[first..]);
        for block in 0..LANES / QUAD {
            let quad = |column: usize| wide::f32x4::from_array(columns[column].0.as_chunks().0[block]);
            for (row, values) in
                wide::f32x4::transpose([quad(0), quad(1), quad(2), quad(3)]).iter().enumerate()
            {
                target[(block * QUAD + row) * stride..][..QUAD].copy_from_slice(values.as_array());
            }
        }
    }
}

/// Asks for the cache line `bytes` past `start`, wherever that is.
#[inline(always)]
pub(crate) fn prefetch<T: ?Sized>(start: *const T, bytes: usize) {
    let _address = start.cast::<i8>().wrapping_add(bytes);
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
        for (set, (rows, columns)) in
            shapes.flat_map(|shape| InstructionSet::available().map(move |set| (set, shape)))
        {
            let values: Vec<f32> = (1..=rows * columns).map(|cell| cell as f32).collect();
            let unaligned = [&[0], bytemuck::cast_slice::<f32, u8>(&values)].concat();
            for order in [Order::RowsInLanes, Order::ColumnsInLanes] {
                let grid = Grid::new(order, rows, columns);
                let mut lines = vec![Line::splat(f32::NAN); grid.lines()];
                dispatch!(set.best_level().1, simd => grid.pack(simd, &unaligned[1..], 0.0, &mut vec![Line::splat(0.0); 2 * columns + 1], &mut lines));
                let mut expected = vec![Line::splat(0.0); grid.lines()];
                values
                    .chunks(columns)
                    .enumerate()
                    .for_each(|(row, values)| grid.pack_row(&mut expected, row, values));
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
