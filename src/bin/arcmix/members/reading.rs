//! Reads the members' rows, all at once or a block at a time.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::{Result, ensure};
use arcmix::{Batch, Matrix, Quantization};

use super::{Members, Slot};
use crate::numpy::{Array, Block};
use crate::terminal::Progress;

/// The input and output that one block of rows may take.
const BLOCK_BYTES: usize = 8 << 20;

/// Some rows of every member, in memory.
#[derive(Default)]
pub struct Loaded {
    blocks: Vec<Block>,
    pub present: Option<Vec<u8>>,
}

impl Members {
    /// Reads `rows` of the members that are `wanted`. The others hold anything.
    pub fn load(
        &self,
        rows: Range<usize>,
        wanted: impl Fn(usize) -> bool,
        loaded: &mut Loaded,
    ) -> Result<()> {
        let slots =
            (0..self.count()).filter(|&member| wanted(member)).filter_map(|member| self.slots[member]);
        let needed: HashSet<_> = slots.map(|slot| (slot.array, slot.member)).collect();
        loaded.blocks.resize_with(self.arrays.len(), Block::default);
        for (index, (array, block)) in self.arrays.iter().zip(&mut loaded.blocks).enumerate() {
            array.read(rows.clone(), |member| needed.contains(&(index, member)), block)?;
        }
        let to_bytes = |values: &[f64], row: &mut [u8]| {
            row.iter_mut().zip(values).try_for_each(|(cell, &value)| {
                ensure!(value == 0.0 || value == 1.0, "the mask holds {value}, not 0 or 1");
                *cell = value as u8;
                Ok(())
            })
        };
        loaded.present =
            self.mask.as_ref().map(|mask| mask.convert_rows(rows, self.count(), to_bytes)).transpose()?;
        Ok(())
    }

    pub fn matrices<'a>(&self, loaded: &'a Loaded) -> Result<Vec<Option<Matrix<'a>>>> {
        let view = |Slot { array, member, scale, zero_point }| {
            let quantization =
                Quantization { scale: scale.unwrap_or(1.0), zero_point: zero_point.unwrap_or(0) };
            let matrix = loaded.blocks[array].matrix(member, quantization);
            matrix.map_err(|error| error.context(self.arrays[array].origin.clone()))
        };
        self.slots.iter().map(|slot| slot.map(view).transpose()).collect()
    }

    /// Passes the rows to `consume` a block at a time, so that memory does not grow with them. Members that
    /// are not `wanted` are not read.
    pub fn stream(
        &self,
        output_row_bytes: usize,
        wanted: impl Fn(usize) -> bool,
        mut consume: impl FnMut(Range<usize>, &Batch) -> Result<()>,
    ) -> Result<()> {
        let input_row_bytes = |array: &Array| {
            array.dimensions().map_or(0, |[members, _, columns]| members * columns * array.element_bytes())
        };
        let row_bytes = self.arrays.iter().map(input_row_bytes).sum::<usize>() + output_row_bytes;
        // Very wide rows still get a block that several threads can share.
        let block_rows = (BLOCK_BYTES / row_bytes).max(384.min(8 * BLOCK_BYTES / row_bytes)).max(1);
        let (mut loaded, progress) = (Loaded::default(), Progress::new());
        for first in (0..self.rows.max(1)).step_by(block_rows) {
            let rows = first..self.rows.min(first + block_rows);
            progress.show("rows", first as f64 / self.rows.max(1) as f64);
            self.load(rows.clone(), &wanted, &mut loaded)?;
            let matrices = self.matrices(&loaded)?;
            let batch = Batch::new(rows.len(), &matrices);
            let consumed =
                consume(rows, &loaded.present.as_deref().map_or(batch, |mask| batch.present(mask)));
            consumed.map_err(|error| {
                error
                    .downcast::<arcmix::Error>()
                    .map_or_else(|other| other, |error| self.locate(error.offset_row(first)))
            })?;
        }
        Ok(())
    }
}
