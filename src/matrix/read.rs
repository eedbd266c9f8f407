//! Reads a matrix of any element type and layout as floats.

use half::{bf16, f16};

use super::{Element, ElementType, Matrix, Quantization};
use crate::simd::pack::prefetch;
use crate::simd::{LANES, Line};

/// Widens half precision with operations that vectorise, and that ignore the host's denormal mode.
#[inline(always)]
fn widen_half(half: f16) -> f32 {
    const REBIAS: u32 = (127 - 15) << 23;
    const SMALLEST_NORMAL: u32 = 0x0400 << 13;
    const INFINITY: u32 = 0x7c00 << 13;
    let bits = u32::from(half.to_bits());
    let shifted = (bits & 0x7fff) << 13;
    let magnitude = if shifted < SMALLEST_NORMAL {
        let leading_one = REBIAS + SMALLEST_NORMAL;
        (f32::from_bits(shifted + leading_one) - f32::from_bits(leading_one)).to_bits()
    } else if shifted < INFINITY {
        shifted + REBIAS
    } else {
        shifted + 2 * REBIAS
    };
    f32::from_bits(magnitude | (bits & 0x8000) << 16)
}

#[inline(always)]
fn dequantize(stored: i32, Quantization { scale, zero_point }: Quantization) -> f32 {
    (stored - zero_point) as f32 * scale
}

impl<'a> Matrix<'a> {
    /// The matrix's own bytes, if they are rows of this type without a gap.
    #[inline(always)]
    pub(crate) fn dense_bytes(&self, element: ElementType) -> Option<&'a [u8]> {
        let is_dense = self.element == element && self.rows > 0 && self.is_one_run(element.size());
        // SAFETY: the cells follow each other without a gap, and each is readable for `'a`.
        is_dense.then(|| unsafe {
            std::slice::from_raw_parts(self.first, self.rows * self.columns * element.size())
        })
    }

    #[inline(always)]
    fn is_one_run(&self, size: usize) -> bool {
        (self.strides[1] == size as isize || self.columns == 1)
            && (self.strides[0] == (size * self.columns) as isize || self.rows == 1)
    }

    /// One cell, exactly. For error messages and the rare rows that need f64.
    pub(crate) fn value(&self, row: usize, column: usize) -> f64 {
        if self.element == ElementType::F64 {
            return self.f64_cell(row, column);
        }
        assert!(column < self.columns);
        let row = self.slice_rows(row..row + 1);
        let cell =
            Self { first: row.first.wrapping_offset(column as isize * self.strides[1]), columns: 1, ..row };
        let mut value = [0.0];
        cell.read_rows(&mut value, 1);
        f64::from(value[0])
    }

    /// One cell of an f64 matrix, without rounding.
    #[inline(always)]
    pub(crate) fn f64_cell(&self, row: usize, column: usize) -> f64 {
        assert!(row < self.rows && column < self.columns && matches!(self.element, ElementType::F64));
        // SAFETY: the cell and its type were just checked.
        unsafe { self.cell(row, column) }
    }

    /// Asks for the sixteen rows from `first` in the next chunk of as many rows. Short runs of several members
    /// in turn are more than a core follows on its own.
    #[inline(always)]
    pub(crate) fn prefetch_following(&self, first: usize) {
        const LINE_BYTES: usize = size_of::<Line>();
        let stride = self.strides[0] as usize;
        if self.rows >= 3 * LANES && stride <= 1024 {
            for line in 0..(LANES * stride).div_ceil(LINE_BYTES) {
                prefetch(self.first, (self.rows + first) * stride + line * LINE_BYTES);
            }
        }
    }

    /// Converts every row into `target`, where rows start `stride` apart.
    ///
    /// It is inlined so that the conversion vectorises for the caller's instruction set.
    #[inline(always)]
    pub(crate) fn read_rows(&self, target: &mut [f32], stride: usize) {
        match self.element {
            ElementType::F32 => self.convert(target, stride, |value: f32| value),
            ElementType::F64 => self.convert(target, stride, |value: f64| value as f32),
            ElementType::F16 => self.convert(target, stride, widen_half),
            ElementType::Bf16 => {
                self.convert(target, stride, |value: bf16| f32::from_bits(u32::from(value.to_bits()) << 16))
            }
            ElementType::I8(scale) => {
                self.convert(target, stride, |value: i8| dequantize(value.into(), scale))
            }
            ElementType::U8(scale) => {
                self.convert(target, stride, |value: u8| dequantize(value.into(), scale))
            }
        }
    }

    #[inline(always)]
    fn convert<T: Element>(&self, target: &mut [f32], stride: usize, widen: impl Fn(T) -> f32) {
        assert_eq!(size_of::<T>(), self.element.size());
        let size = size_of::<T>() as isize;
        let dense_rows = self.strides[1] == size || self.columns == 1;
        let one_run = stride == self.columns && self.is_one_run(size_of::<T>());
        let (runs, run_length) =
            if one_run { (1, self.rows * self.columns) } else { (self.rows, self.columns) };
        for run in 0..runs {
            let target = &mut target[run * stride..][..run_length];
            if dense_rows {
                let first = self.first.wrapping_offset(run as isize * self.strides[0]).cast::<T>();
                for (index, value) in target.iter_mut().enumerate() {
                    // SAFETY: a run is one dense row, or all rows when they follow each other without a gap.
                    *value = widen(unsafe { first.add(index).read_unaligned() });
                }
            } else {
                for (column, value) in target.iter_mut().enumerate() {
                    // SAFETY: here a run is one row, and `target` is as long as it.
                    *value = widen(unsafe { self.cell(run, column) });
                }
            }
        }
    }

    /// # Safety
    /// The cell must be within the matrix, and `T` must have the size of its elements.
    #[inline(always)]
    unsafe fn cell<T: Element>(&self, row: usize, column: usize) -> T {
        let offset = row as isize * self.strides[0] + column as isize * self.strides[1];
        // SAFETY: the constructors checked that no cell's offset overflows, and every cell is readable.
        unsafe { self.first.offset(offset).cast::<T>().read_unaligned() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_widens_exactly() {
        for half in (0..=u16::MAX).map(f16::from_bits) {
            let (ours, exact) = (widen_half(half), half.to_f32());
            assert!(ours.to_bits() == exact.to_bits() || (ours.is_nan() && exact.is_nan()), "{exact}");
        }
    }
}
