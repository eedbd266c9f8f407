//! Some rows of an array, in memory.

use std::ops::Range;

use anyhow::{Context, Result, anyhow};
use arcmix::{ElementType, Matrix, Quantization};
use npyz::{DType, Deserialize, Endianness, TypeChar, TypeRead};

use super::{Array, make_room};

/// Cells decoded at a time.
const BLOCK_CELLS: usize = 1 << 16;

/// The same rows of each member of an array. Its memory is reused from one read to the next.
#[derive(Default)]
pub struct Block {
    bytes: Vec<u8>,
    /// The values as f64, if the library cannot read their own type.
    widened: Vec<f64>,
    element: Option<ElementType>,
    shape: [usize; 2],
    /// In elements: to the next member, row and column.
    strides: [usize; 3],
}

impl Block {
    /// A view of one member. Bytes are read as `quantization` says.
    pub fn matrix(&self, member: usize, quantization: Quantization) -> Result<Matrix<'_>> {
        let element = match self.element.context("nothing has been read")? {
            ElementType::I8(_) => ElementType::I8(quantization),
            ElementType::U8(_) => ElementType::U8(quantization),
            float => float,
        };
        let [first, row, column] = self.strides.map(|stride| stride * element.size());
        Ok(Matrix::strided(
            if self.widened.is_empty() { &self.bytes } else { bytemuck::cast_slice(&self.widened) },
            member * first,
            element,
            self.shape,
            [row as isize, column as isize],
        )?)
    }
}

impl Array {
    /// Reads `rows` of every member that is `wanted`, in a type that the library takes.
    pub fn read(&self, rows: Range<usize>, wanted: impl Fn(usize) -> bool, block: &mut Block) -> Result<()> {
        self.read_stored(rows, wanted, block)?;
        let size = self.element_bytes();
        let native = match (self.element.type_char(), size) {
            (TypeChar::Float, 2) => Some(ElementType::F16),
            (TypeChar::Float, 4) => Some(ElementType::F32),
            (TypeChar::Float, 8) => Some(ElementType::F64),
            (TypeChar::Int, 1) => Some(ElementType::I8(Quantization::IDENTITY)),
            (TypeChar::Uint, 1) => Some(ElementType::U8(Quantization::IDENTITY)),
            _ => None,
        };
        if native.is_none() {
            block.widened = self.decode(&block.bytes)?;
        } else if self.element.endianness() == Endianness::Big {
            block.bytes.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
        block.element = Some(native.unwrap_or(ElementType::F64));
        Ok(())
    }

    /// `rows` of an array of one or two axes, row after row.
    fn numbers(&self, rows: Range<usize>) -> Result<Vec<f64>> {
        let mut block = Block::default();
        self.read_stored(rows, |_| true, &mut block)?;
        let (stored, [rows, columns], [_, row, column]) =
            (self.decode(&block.bytes)?, block.shape, block.strides);
        if !self.is_fortran {
            return Ok(stored);
        }
        let mut numbers = Vec::new();
        make_room(&mut numbers, rows * columns)?;
        for (cell, number) in numbers.iter_mut().enumerate() {
            *number = stored[cell / columns * row + cell % columns * column];
        }
        Ok(numbers)
    }

    /// Gives each of `rows` of an array of one or two axes to `convert`, which writes `width` values for it.
    pub fn convert_rows<T: bytemuck::Pod>(
        &self,
        rows: Range<usize>,
        width: usize,
        convert: impl Fn(&[f64], &mut [T]) -> Result<()>,
    ) -> Result<Vec<T>> {
        let ([_, _, columns], mut converted) = (self.dimensions()?, Vec::new());
        make_room(&mut converted, rows.len() * width).with_context(|| self.origin.clone())?;
        let (block_rows, mut targets) = (BLOCK_CELLS.div_ceil(columns), converted.chunks_exact_mut(width));
        for first in rows.clone().step_by(block_rows) {
            let numbers = self.numbers(first..rows.end.min(first + block_rows))?;
            for (row, (values, target)) in (first..).zip(numbers.chunks_exact(columns).zip(&mut targets)) {
                convert(values, target).with_context(|| format!("{}: row {row}", self.origin))?;
            }
        }
        Ok(converted)
    }

    fn read_stored(
        &self,
        rows: Range<usize>,
        wanted: impl Fn(usize) -> bool,
        block: &mut Block,
    ) -> Result<()> {
        let ([members, all_rows, columns], size) = (self.dimensions()?, self.element_bytes());
        // The rows are one run per member in C order, and one per column in Fortran order.
        let (runs, per_row) = if self.is_fortran { (columns, members) } else { (members, columns) };
        let run = rows.len() * per_row;
        block.shape = [rows.len(), columns];
        block.strides = if self.is_fortran { [1, members, run] } else { [run, columns, 1] };
        let mut read = || {
            make_room(&mut block.bytes, runs * run * size)?;
            for (index, bytes) in block.bytes.chunks_mut((run * size).max(1)).enumerate() {
                if self.is_fortran || wanted(index) {
                    let offset = (index * all_rows + rows.start) * per_row * size;
                    self.source.read_at(self.data_start + offset as u64, bytes)?;
                }
            }
            anyhow::Ok(())
        };
        read().with_context(|| format!("{}: cannot read it", self.origin))
    }

    fn decode(&self, bytes: &[u8]) -> Result<Vec<f64>> {
        fn decode_as<T: Deserialize>(
            array: &Array,
            bytes: &[u8],
            widen: fn(T) -> f64,
        ) -> Option<Result<Vec<f64>>> {
            let reader = T::reader(&DType::Plain(array.element.clone())).ok()?;
            let values = bytes.chunks_exact(array.element_bytes());
            let mut numbers = Vec::new();
            Some(make_room(&mut numbers, values.len()).and_then(|()| {
                for (number, value) in numbers.iter_mut().zip(values) {
                    *number = widen(reader.read_one(value)?);
                }
                Ok(numbers)
            }))
        }
        macro_rules! first_that_fits {
            ($($type:ty),+) => { None$(.or_else(|| decode_as(self, bytes, |value: $type| value as f64)))+ };
        }
        first_that_fits!(i8, i16, i32, i64, u8, u16, u32, u64, f32, f64)
            .or_else(|| decode_as(self, bytes, arcmix::f16::to_f64))
            .or_else(|| decode_as::<bool>(self, bytes, f64::from))
            .unwrap_or_else(|| Err(anyhow!("its type {} cannot be read", self.element)))
            .with_context(|| self.origin.clone())
    }
}
