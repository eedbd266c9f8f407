//! Copies chosen rows of a matrix, in their stored type.

use super::{ElementType, Matrix};
use crate::error::Result;
use crate::memory;

/// Dense rows that own their bytes.
pub(crate) struct OwnedMatrix {
    bytes: Vec<u8>,
    element: ElementType,
    shape: [usize; 2],
}

impl OwnedMatrix {
    pub fn view(&self) -> Matrix<'_> {
        let size = self.element.size() as isize;
        let strides = [self.shape[1] as isize * size, size];
        Matrix::strided(&self.bytes, 0, self.element, self.shape, strides)
            .expect("the rows came from a valid matrix")
    }
}

impl Matrix<'_> {
    pub(crate) fn gather(&self, rows: &[u32]) -> Result<OwnedMatrix> {
        let size = self.element.size();
        let run = if self.strides[1] == size as isize { self.columns } else { 1 };
        let mut bytes = memory::with_capacity(rows.len() * self.columns * size)?;
        for row in rows.iter().map(|&row| self.slice_rows(row as usize..row as usize + 1)) {
            for column in (0..self.columns).step_by(run) {
                // SAFETY: `slice_rows` checked the row, and a run is one cell or one row of adjacent cells.
                let cells = unsafe {
                    std::slice::from_raw_parts(
                        row.first.offset(column as isize * self.strides[1]),
                        run * size,
                    )
                };
                bytes.extend_from_slice(cells);
            }
        }
        Ok(OwnedMatrix { bytes, element: self.element, shape: [rows.len(), self.columns] })
    }
}
