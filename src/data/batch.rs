//! The rows to predict.

use std::ops::Range;

use super::MemberInfo;
use crate::error::{Result, ensure, error};
use crate::matrix::Matrix;

/// Members' outputs for some rows, in the order of the fit.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    members: &'a [Option<Matrix<'a>>],
    present: Option<&'a [u8]>,
    first_row: usize,
    rows: usize,
}

impl<'a> Batch<'a> {
    /// `None` stands for a member that is unused, or absent from every row.
    pub fn new(rows: usize, members: &'a [Option<Matrix<'a>>]) -> Self {
        Self { members, present: None, first_row: 0, rows }
    }

    /// Adds a mask of rows × members, where 0 means absent. An absent cell may hold anything.
    #[must_use]
    pub fn present(self, mask: &'a [u8]) -> Self {
        Self { present: Some(mask), ..self }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn slice(&self, rows: Range<usize>) -> Self {
        Self { first_row: self.first_row + rows.start, rows: rows.len(), ..*self }
    }

    #[inline]
    pub(crate) fn matrix(&self, member: usize) -> Option<Matrix<'a>> {
        self.members[member]
            .as_ref()
            .map(|matrix| matrix.slice_rows(self.first_row..self.first_row + self.rows))
    }

    pub(crate) fn has_mask(&self) -> bool {
        self.present.is_some()
    }

    /// Whether the mask, if there is one, has the member in this row.
    #[inline]
    pub(crate) fn is_present(&self, row: usize, member: usize) -> bool {
        self.present.is_none_or(|mask| mask[(self.first_row + row) * self.members.len() + member] != 0)
    }

    pub(crate) fn check(&self, expected: &[MemberInfo]) -> Result<()> {
        let (given, fitted) = (self.members.len(), expected.len());
        ensure!(
            given == fitted,
            ShapeMismatch,
            "{given} members were given, but the model was fitted on {fitted}"
        );
        for (member, (matrix, info)) in self.members.iter().zip(expected).enumerate() {
            if let Some(matrix) =
                matrix.filter(|matrix| (matrix.rows(), matrix.columns()) != (self.rows, info.columns))
            {
                let (rows, columns) = (matrix.rows(), matrix.columns());
                let cause = if columns == info.columns { "as the batch has" } else { "the width at the fit" };
                let error = error!(
                    ShapeMismatch,
                    "its shape is {rows} x {columns}, not {} x {}, {cause}", self.rows, info.columns
                );
                return Err(error.in_member(member));
            }
        }
        check_mask(self.present, self.rows, given)
    }
}

pub(super) fn check_mask(mask: Option<&[u8]>, rows: usize, members: usize) -> Result<()> {
    let Some(cells) = mask.map(<[u8]>::len) else { return Ok(()) };
    let fits = rows.checked_mul(members) == Some(cells);
    ensure!(fits, ShapeMismatch, "the presence mask has {cells} cells, not {rows} rows x {members} members");
    Ok(())
}
