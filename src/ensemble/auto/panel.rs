//! Every used member's probabilities for one chunk, and their plain average.

use super::Members;
use super::stand_in::StandIn;
use crate::context::Scratch;
use crate::data::Batch;
use crate::ensemble::joint::Measurement;
use crate::ensemble::opinions::centred_logs;
use crate::ensemble::reader::{Reader, Source};
use crate::error::Result;
use crate::simd::grid::{Grid, Order};
use crate::simd::*;

pub(super) struct Panel<'a> {
    pub members: &'a Members,
    /// Rows × classes.
    pub grid: Grid,
    pub reader: Reader<'a>,
    /// A grid per member.
    probabilities: &'a mut [Line],
    /// Per member, 1 or 0 for each row.
    pub presence: &'a mut [Line],
    /// Per row, the members present.
    pub counts: &'a mut [Line],
    /// Over the members present; zeros where there is none.
    pub average: &'a mut [Line],
    spare: [&'a mut [Line]; 2],
}

impl<'a> Panel<'a> {
    pub fn take<'s: 'a>(
        members: &'a Members,
        rows: usize,
        flags_rows: bool,
        scratch: &mut Scratch<'s>,
    ) -> Result<Self> {
        let (grid, count) =
            (Grid::new(Order::for_products(rows), rows, members.classes()), members.sources.len());
        let reader =
            Reader::take(rows, Source::widest(members.sources.iter().copied()), flags_rows, scratch)?;
        let (presence, counts) = (scratch.take(count * lines_for(rows))?, scratch.take(lines_for(rows))?);
        let mut grids =
            |count: usize| Ok(&mut scratch.take::<Line>(count * grid.capacity())?[..count * grid.lines()]);
        Ok(Self {
            members,
            grid,
            reader,
            presence,
            counts,
            probabilities: grids(count)?,
            average: grids(1)?,
            spare: [grids(1)?, grids(1)?],
        })
    }

    #[inline(always)]
    pub fn probabilities(&self, position: usize) -> &[Line] {
        &self.probabilities[position * self.grid.lines()..][..self.grid.lines()]
    }

    /// Reads the batch. Absent members with class scores get stand-ins, and `measurement` gets every member.
    pub fn read(
        &mut self,
        level: Level,
        batch: &Batch,
        stand_in: Option<&StandIn>,
        mut measurement: Option<&mut Measurement>,
    ) -> Result<()> {
        let (grid, members, mut is_complete) = (self.grid, self.members, true);
        let slots = self
            .probabilities
            .chunks_exact_mut(grid.lines())
            .zip(self.presence.chunks_exact_mut(self.counts.len()));
        for (position, (&source, (probabilities, present))) in members.sources.iter().zip(slots).enumerate() {
            let Some(member) = self.reader.read(level, batch, source, grid.order)? else {
                probabilities.fill(Line::splat(0.0));
                present.fill(Line::splat(0.0));
                is_complete = false;
                continue;
            };
            members.opinions.probabilities(level, source, &member, probabilities);
            member.write_presence(present);
            is_complete &= member.is_complete;
            if let Some(measurement) = measurement.as_mut().filter(|_| !source.kind.scores_classes()) {
                measurement.add_lines(level, position, &member, present);
            }
        }
        self.take_average(level);
        if let Some(stand_in) = stand_in.filter(|_| !is_complete) {
            let [others, spare] = &mut self.spare;
            stand_in.fill(level, members, grid, self.probabilities, self.presence, [others, spare]);
        }
        if let Some(measurement) = measurement {
            members.scorers().for_each(|position| {
                measurement.add_scores(level, position, self.probabilities(position), None)
            });
        }
        Ok(())
    }

    fn take_average(&mut self, level: Level) {
        let grid = self.grid;
        dispatch!(level, simd => {
            for (totals, each) in [(&mut *self.counts, &*self.presence), (&mut *self.average, &*self.probabilities)] {
                totals.fill(Line::splat(0.0));
                for member in each.chunks_exact(totals.len()) {
                    for (total, line) in totals.iter_mut().zip(member) {
                        total.store(total.load(simd) + line.load(simd));
                    }
                }
            }
            for (strip, lines) in self.average.chunks_exact_mut(grid.strip_lines()).enumerate() {
                crate::kernels::softmax::scale_strip(simd, lines, grid.per_row(simd, self.counts, strip).max(1.0).recip());
            }
        });
    }

    /// The grid that [`Self::join_logs`] fills.
    pub fn logs_grid(&self) -> Grid {
        self.grid.with_columns(self.members.scorers().count() * self.grid.columns)
    }

    /// Writes the centred logs of the members with class scores side by side.
    pub fn join_logs(&mut self, level: Level, target: &mut [Line]) {
        let (grid, joined) = (self.grid, self.logs_grid());
        for (slot, position) in self.members.scorers().enumerate() {
            self.spare[0].copy_from_slice(&self.probabilities[position * grid.lines()..][..grid.lines()]);
            centred_logs(level, grid, self.spare[0]);
            grid.copy_into(self.spare[0], joined, target, slot * grid.columns);
        }
    }
}
