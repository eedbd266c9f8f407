//! A seeded sample of the fit rows, shuffled, so that its first rows are a sample too.

use std::ops::Range;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::Fit;
use super::opinions::{Opinions, centred_logs};
use super::reader::{Reader, Source};
use crate::context::{Context, Work};
use crate::data::Batch;
use crate::error::{Result, ensure};
use crate::matrix::{Matrix, OwnedMatrix};
use crate::memory;
use crate::simd::Line;
use crate::simd::grid::{Grid, Order};

/// Which members have a point in which fit rows.
pub(super) struct Presence {
    /// Rows × members.
    mask: Vec<u8>,
    members: usize,
}

impl Presence {
    /// Reads every member once, which also finds any value that is not accepted.
    pub fn scan(fit: &mut Fit) -> Result<Self> {
        let members = fit.data.members.len();
        let mut mask = memory::zeroed::<u8>(fit.data.labels.len() * members)?;
        for member in 0..members {
            fit.progress.report("checking", member as f64 / members as f64)?;
            let points = fit.embed(member)?;
            mask.chunks_exact_mut(members)
                .enumerate()
                .for_each(|(row, mask)| mask[member] = points.is_present(row).into());
        }
        ensure!(mask.contains(&1), InvalidData, "no member is present in any fit row");
        Ok(Self { mask, members })
    }

    fn row(&self, row: u32) -> &[u8] {
        &self.mask[row as usize * self.members..][..self.members]
    }

    /// The members that are present in some row.
    pub fn members(&self) -> Vec<usize> {
        (0..self.members)
            .filter(|&member| self.mask[member..].iter().step_by(self.members).any(|&cell| cell == 1))
            .collect()
    }
}

pub(super) struct Sample {
    pub sources: Vec<Source>,
    pub labels: Vec<i32>,
    presence: Presence,
    values: Vec<Option<OwnedMatrix>>,
}

impl Sample {
    /// At most `most_rows` rows that have one of `members`. The first `landmarks` are the most complete.
    pub fn draw(
        fit: &Fit,
        presence: &Presence,
        members: &[usize],
        most_rows: usize,
        landmarks: usize,
    ) -> Result<Self> {
        let missing = |row: &u32| members.iter().filter(|&&member| presence.row(*row)[member] == 0).count();
        let mut rows =
            memory::collect((0..fit.data.labels.len() as u32).filter(|row| missing(row) < members.len()))?;
        rows.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(fit.options.seed));
        rows.truncate(most_rows);

        let mut ranked =
            memory::collect(rows.iter().enumerate().map(|(place, row)| (missing(row), place, *row)))?;
        ranked.sort_unstable();
        ranked[landmarks.min(rows.len())..].sort_unstable_by_key(|(_, place, _)| *place);
        rows.iter_mut().zip(ranked).for_each(|(row, (_, _, ranked))| *row = ranked);

        let mut mask = memory::with_capacity(rows.len() * presence.members)?;
        rows.iter().for_each(|&row| mask.extend_from_slice(presence.row(row)));
        let gather = |index| {
            members.contains(&index).then(|| fit.data.members[index].values.gather(&rows)).transpose()
        };
        Ok(Self {
            sources: members.iter().map(|&member| fit.source(member)).collect(),
            labels: memory::collect(rows.iter().map(|&row| fit.data.labels[row as usize]))?,
            presence: Presence { mask, members: presence.members },
            values: (0..presence.members).map(gather).collect::<Result<_>>()?,
        })
    }

    pub fn rows(&self) -> usize {
        self.labels.len()
    }

    pub fn is_present(&self, row: usize, source: Source) -> bool {
        self.presence.row(row as u32)[source.index] == 1
    }

    /// Calls `read` with some of the rows as a batch.
    pub fn with_batch<T>(&self, rows: Range<usize>, read: impl FnOnce(&Batch) -> Result<T>) -> Result<T> {
        self.with_batch_without(None, rows, read)
    }

    /// As [`Self::with_batch`], but any member `absent` is left out.
    pub fn with_batch_without<T>(
        &self,
        absent: Option<usize>,
        rows: Range<usize>,
        read: impl FnOnce(&Batch) -> Result<T>,
    ) -> Result<T> {
        let mut matrices: Vec<Option<Matrix>> =
            self.values.iter().map(|values| values.as_ref().map(OwnedMatrix::view)).collect();
        absent.into_iter().for_each(|member| matrices[member] = None);
        read(&Batch::new(self.rows(), &matrices).present(&self.presence.mask).slice(rows))
    }

    /// Each member's centred logs on the first `rows` rows; zeros where it is absent, since it says nothing.
    pub fn logs(
        &self,
        context: &mut Context,
        opinions: &Opinions,
        rows: usize,
    ) -> Result<(Grid, Vec<Vec<Line>>)> {
        let (level, grid) = (context.level(), Grid::new(Order::RowsInLanes, rows, opinions.classes()));
        let work = Work {
            items: self.sources.len(),
            chunk: 1,
            item_nanoseconds: 2.0 * (rows * grid.columns) as f64,
        };
        let logs = context.map(work, |member, mut scratch| {
            const CHUNK: usize = 64;
            let (source, mut logs) = (self.sources[member.start], memory::zeroed::<Line>(grid.lines())?);
            self.with_batch(0..rows, |batch| {
                for (first, logs) in
                    (0..rows).step_by(CHUNK).zip(logs.chunks_mut(Grid { rows: CHUNK, ..grid }.lines()))
                {
                    let batch = batch.slice(first..rows.min(first + CHUNK));
                    let mut reader =
                        Reader::take(batch.rows(), source.columns, false, &mut scratch.reborrow())?;
                    let member =
                        reader.read(level, &batch, source, grid.order)?.expect("a sample has its members");
                    opinions.probabilities(level, source, &member, logs);
                    centred_logs(level, Grid { rows: batch.rows(), ..grid }, logs);
                }
                Ok(())
            })?;
            Ok(logs)
        })?;
        Ok((grid, logs))
    }
}

/// The rows to use where each takes `cells` values, so that memory is bounded.
pub(super) fn affordable_rows(cells: usize) -> usize {
    (50_000_000 / cells).max(500)
}
