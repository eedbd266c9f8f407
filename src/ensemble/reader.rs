//! Reads a chunk's members one after another, and keeps track of which rows can be answered.

use crate::context::Scratch;
use crate::data::{Batch, MemberInfo, RowStatus};
use crate::error::Result;
use crate::geometry::Kind;
use crate::geometry::embed::{Embedder, Embedding, RowState};
use crate::simd::grid::{Grid, Order};
use crate::simd::{Level, Line};

/// Where a member stands in a batch, and what its points are.
#[derive(Clone, Copy)]
pub(crate) struct Source {
    pub index: usize,
    pub kind: Kind,
    /// The width of its points.
    pub columns: usize,
}

impl Source {
    pub fn new(index: usize, kind: Kind, input_columns: usize) -> Self {
        Self { index, kind, columns: kind.point_columns(input_columns) }
    }

    pub fn all(members: &[MemberInfo]) -> impl Iterator<Item = Self> {
        members.iter().enumerate().map(|(index, info)| Self::new(index, info.kind, info.columns))
    }

    pub fn used(members: &[MemberInfo]) -> impl Iterator<Item = Self> {
        Self::all(members).filter(|source| members[source.index].used)
    }

    pub fn widest(sources: impl Iterator<Item = Self>) -> usize {
        sources.map(|source| source.columns).max().unwrap_or(0)
    }
}

/// One member's points for a chunk.
pub(crate) struct Embedded<'a> {
    pub grid: Grid,
    pub points: &'a mut [Line],
    states: &'a [RowState],
    pub is_complete: bool,
}

impl Embedded<'_> {
    pub fn is_present(&self, row: usize) -> bool {
        self.states[row] == RowState::PRESENT
    }

    /// Writes 1 or 0 for each row.
    pub fn write_presence(&self, present: &mut [Line]) {
        present.fill(Line::splat(1.0));
        self.absent_rows().for_each(|row| crate::simd::floats_mut(present)[row] = 0.0);
    }

    pub fn absent_rows(&self) -> impl Iterator<Item = usize> {
        (0..if self.is_complete { 0 } else { self.states.len() }).filter(|&row| !self.is_present(row))
    }
}

pub(crate) struct Reader<'a> {
    embedder: Embedder<'a>,
    states: &'a mut [RowState],
    /// As of the members read so far.
    pub statuses: &'a mut [RowStatus],
    /// Whether a bad row is flagged rather than an error.
    flags_rows: bool,
    has_complete_member: bool,
    /// Whether `states` is known to have every row present.
    all_present: bool,
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn take(rows: usize, widest: usize, flags_rows: bool, scratch: &mut Scratch<'a>) -> Result<Self> {
        let (embedder, states, statuses) =
            (Embedder::take(rows, widest, scratch)?, scratch.take(rows)?, scratch.take(rows)?);
        statuses.fill(RowStatus::NO_MEMBERS);
        Ok(Self { embedder, states, statuses, flags_rows, has_complete_member: false, all_present: false })
    }

    /// Embeds one member, or gives `None` if the batch leaves it out.
    #[inline(always)]
    pub fn read(
        &mut self,
        level: Level,
        batch: &Batch,
        source: Source,
        order: Order,
    ) -> Result<Option<Embedded<'_>>> {
        let Some(matrix) = batch.matrix(source.index) else { return Ok(None) };
        if !std::mem::replace(&mut self.all_present, true) {
            self.states.fill(RowState::PRESENT);
        }
        if batch.has_mask() {
            for row in (0..self.states.len()).filter(|&row| !batch.is_present(row, source.index)) {
                (self.states[row], self.all_present) = (RowState::ABSENT, false);
            }
        }
        let (embedding, grid) =
            (Embedding::from(source.kind), Grid::new(order, matrix.rows(), source.columns));
        self.all_present &= !self.embedder.embed(level, embedding, &matrix, grid, self.states);
        let is_complete = self.all_present;
        if is_complete && !self.has_complete_member {
            self.statuses.iter_mut().for_each(|status| {
                *status = if *status == RowStatus::INVALID { *status } else { RowStatus::ANSWERED }
            });
            self.has_complete_member = true;
        } else if !is_complete {
            for (row, (status, state)) in self.statuses.iter_mut().zip(&*self.states).enumerate() {
                *status = match (*state, *status) {
                    (RowState::REJECTED, _) if !self.flags_rows => {
                        return Err(embedding.explain_rejection(&matrix, row).in_member(source.index));
                    }
                    (RowState::REJECTED, _) => RowStatus::INVALID,
                    (RowState::PRESENT, RowStatus::NO_MEMBERS) => RowStatus::ANSWERED,
                    (_, unchanged) => unchanged,
                };
            }
        }
        Ok(Some(Embedded {
            grid,
            points: &mut self.embedder.points[..grid.lines()],
            states: self.states,
            is_complete,
        }))
    }
}
