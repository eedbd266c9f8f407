//! Scores a model on labelled rows, beside each member and their plain average.

use serde::Serialize;

use super::Model;
use crate::context::{Context, Scratch, Work};
use crate::data::{Batch, Outputs, check_labels};
use crate::ensemble::reader::{Reader, Source};
use crate::error::{Result, error};
use crate::memory;
use crate::metrics::{Gain, GainTally, Scores, Tally};
use crate::simd::grid::{Grid, Order};
use crate::simd::{Level, Line, floats};

/// Probabilities held at once, so that memory does not grow with the rows.
const SLAB_CELLS: usize = 1 << 20;

/// How a model did, and whether it was worth more than averaging.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The model, on every row.
    pub model: Scores,
    /// The plain average of the probabilities of the members given, used or not, on the rows that have any.
    pub average: Option<Scores>,
    /// The model's gain over that average, on the same rows.
    pub gain: Option<Gain>,
    /// Each member, on the rows that it is present in. `None` for one that is raw or never present.
    pub members: Vec<Option<Scores>>,
}

#[derive(Clone, Debug)]
struct Tallies {
    model: Tally,
    average: Tally,
    gain: GainTally,
    members: Vec<Tally>,
}

impl Tallies {
    fn new(members: usize) -> Result<Self> {
        let members = memory::filled(members, Tally::default())?;
        Ok(Self { model: Tally::default(), average: Tally::default(), gain: GainTally::default(), members })
    }

    fn merge(&mut self, other: &Self) {
        self.model.merge(&other.model);
        self.average.merge(&other.average);
        self.gain.merge(&other.gain);
        self.members.iter_mut().zip(&other.members).for_each(|(tally, other)| tally.merge(other));
    }
}

/// Builds an [`Evaluation`] from any number of batches.
#[derive(Debug)]
pub struct Evaluator<'a> {
    model: &'a Model,
    tallies: Tallies,
}

impl Model {
    /// Scores one batch. An [`Evaluator`] takes several.
    pub fn evaluate(&self, context: &mut Context, batch: &Batch, labels: &[i32]) -> Result<Evaluation> {
        let mut evaluator = Evaluator::new(self)?;
        evaluator.add(context, batch, labels)?;
        evaluator.finish()
    }
}

impl<'a> Evaluator<'a> {
    /// Starts with no rows.
    pub fn new(model: &'a Model) -> Result<Self> {
        Ok(Self { model, tallies: Tallies::new(model.description.members.len())? })
    }

    /// Scores more rows. After an error, none of them count.
    pub fn add(&mut self, context: &mut Context, batch: &Batch, labels: &[i32]) -> Result<()> {
        let (members, classes) = (&self.model.description.members, self.model.description.classes);
        batch.check(members)?;
        check_labels(labels, batch.rows(), classes)?;
        let (level, slab) = (context.level(), SLAB_CELLS / classes);
        let mut tallies = self.tallies.clone();
        let mut answers = memory::zeroed(slab.min(labels.len()) * classes)?;
        for (first, labels) in (0..batch.rows()).step_by(slab).zip(labels.chunks(slab)) {
            let (batch, answers) =
                (batch.slice(first..first + labels.len()), &mut answers[..labels.len() * classes]);
            let predicted =
                self.model.predict_checked(context, &batch, Outputs::new().probabilities(answers));
            let work = Work::rows(labels.len(), 256, (members.len() * (20 + 2 * classes)) as f64);
            let parts = predicted.and_then(|()| {
                context.map(work, |rows, scratch| {
                    let answers = &answers[rows.start * classes..rows.end * classes];
                    let scored = self.score(
                        level,
                        &batch.slice(rows.clone()),
                        &labels[rows.clone()],
                        answers,
                        scratch,
                    );
                    scored.map_err(|error| error.offset_row(rows.start))
                })
            });
            parts.map_err(|error| error.offset_row(first))?.iter().for_each(|part| tallies.merge(part));
        }
        self.tallies = tallies;
        Ok(())
    }

    fn score(
        &self,
        level: Level,
        batch: &Batch,
        labels: &[i32],
        answers: &[f32],
        mut scratch: Scratch,
    ) -> Result<Tallies> {
        let (members, opinions) = (&self.model.description.members, &self.model.opinions);
        let grid = Grid::new(Order::ColumnsInLanes, labels.len(), opinions.classes());
        let sources = || Source::all(members).filter(|source| opinions.covers(*source));
        let mut reader = Reader::take(grid.rows, Source::widest(sources()), false, &mut scratch)?;
        let opinion = scratch.take::<Line>(grid.lines())?;
        let (mut sums, mut counts) =
            (memory::zeroed::<f32>(answers.len())?, memory::zeroed::<f32>(grid.rows)?);
        let mut tallies = Tallies::new(members.len())?;
        for source in sources() {
            let Some(member) = reader.read(level, batch, source, grid.order)? else { continue };
            opinions.probabilities(level, source, &member, opinion);
            for (row, sums) in
                sums.chunks_exact_mut(grid.columns).enumerate().filter(|(row, _)| member.is_present(*row))
            {
                let probabilities = &floats(opinion)[grid.index(row, 0)..][..grid.columns];
                tallies.members[source.index].add(probabilities, labels[row] as usize);
                sums.iter_mut().zip(probabilities).for_each(|(sum, probability)| *sum += probability);
                counts[row] += 1.0;
            }
        }
        for (row, (answer, sums)) in
            answers.chunks_exact(grid.columns).zip(sums.chunks_exact_mut(grid.columns)).enumerate()
        {
            let outcome = tallies.model.add(answer, labels[row] as usize);
            if counts[row] > 0.0 {
                sums.iter_mut().for_each(|sum| *sum /= counts[row]);
                tallies.gain.add(outcome, tallies.average.add(sums, labels[row] as usize));
            }
        }
        Ok(tallies)
    }

    /// The scores of all rows so far, of which there must be at least one.
    pub fn finish(&self) -> Result<Evaluation> {
        let Tallies { model, average, gain, members } = &self.tallies;
        Ok(Evaluation {
            model: model.scores().ok_or_else(|| error!(ShapeMismatch, "there are no rows to evaluate"))?,
            average: average.scores(),
            gain: gain.gain(),
            members: members.iter().map(Tally::scores).collect(),
        })
    }
}
