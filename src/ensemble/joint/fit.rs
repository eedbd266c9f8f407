//! Takes the landmarks, and learns how much each member counts.

use super::{Joint, LEAST_SKILL, LEAST_TYPICAL, Part, Side, fourth_root};
use crate::context::{Context, Scratch, Work};
use crate::ensemble::dense::Dense;
use crate::ensemble::opinions::Opinions;
use crate::ensemble::reader::{Reader, Source};
use crate::ensemble::sample::Sample;
use crate::error::Result;
use crate::kernels::operands::{Packed, TwoSided};
use crate::memory;
use crate::simd::grid::{Order, padded};
use crate::simd::*;

impl Joint {
    /// The landmarks are the first `most_landmarks` rows of the sample.
    pub fn fit(
        context: &mut Context,
        sample: &Sample,
        opinions: &Opinions,
        most_landmarks: usize,
    ) -> Result<Self> {
        let (level, landmarks, classes) =
            (context.level(), most_landmarks.min(sample.rows()), opinions.classes());
        let work =
            Work { items: sample.sources.len(), chunk: 1, item_nanoseconds: (landmarks * landmarks) as f64 };
        let measured = context.map(work, |member, scratch| {
            let source = sample.sources[member.start];
            let present: Vec<usize> = (0..landmarks).filter(|&row| sample.is_present(row, source)).collect();
            let mut points = landmark_points(level, sample, opinions, source, landmarks, scratch)?;
            let (typical, skill) = spread(level, source, &points, &present, &sample.labels)?;
            fill_absent(&mut points, &present, &sample.labels);
            Ok((source, typical, skill, points))
        })?;

        let scorers = sample.sources.iter().filter(|source| source.kind.scores_classes()).count();
        let (mut parts, mut centred, mut slot) =
            (Vec::new(), memory::zeroed::<f32>(landmarks * scorers * classes)?, 0);
        for (source, typical, skill, points) in measured {
            let side = if source.kind.scores_classes() {
                let centre = points.column_means()?;
                for (joined, point) in centred.chunks_exact_mut(scorers * classes).zip(points.rows().iter()) {
                    joined[slot * classes..]
                        .iter_mut()
                        .zip(point)
                        .zip(&centre)
                        .for_each(|((to, value), centre)| *to = value - centre);
                }
                slot += 1;
                Side::Scores { slot: slot - 1, centre: padded(centre.into_iter(), 0.0)? }
            } else {
                Side::Lines(TwoSided::new(points.values, source.columns)?)
            };
            parts.push(Part { source, skill, typical, side });
        }
        Self::new(parts, centred, landmarks, classes)
    }
}

fn landmark_points(
    level: Level,
    sample: &Sample,
    opinions: &Opinions,
    source: Source,
    rows: usize,
    mut scratch: Scratch,
) -> Result<Dense> {
    let mut reader = Reader::take(rows, source.columns, false, &mut scratch)?;
    sample.with_batch(0..rows, |batch| {
        let member =
            reader.read(level, batch, source, Order::ColumnsInLanes)?.expect("a sample has its members");
        let grid = member.grid;
        if source.kind.scores_classes() {
            let probabilities = scratch.take::<Line>(grid.lines())?;
            opinions.probabilities(level, source, &member, probabilities);
            let strips = probabilities
                .chunks_exact(grid.strip_lines())
                .zip(member.points.chunks_exact_mut(grid.strip_lines()));
            dispatch!(level, simd => {
                for (probabilities, points) in strips {
                    fourth_root(simd, grid, probabilities, points);
                }
            });
        }
        member
            .absent_rows()
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|row| grid.fill_row(member.points, row, 0.0));
        Dense::of_grid(grid, member.points)
    })
}

/// The member's mean distance between landmarks, and the share of it that sharing a class removes.
fn spread(
    level: Level,
    source: Source,
    points: &Dense,
    present: &[usize],
    labels: &[i32],
) -> Result<(f32, f32)> {
    let dots = Dense::product(level, points.rows(), &Packed::new(points.rows())?)?;
    let distance =
        |dot: f32| f64::from(if source.kind.scores_classes() { 2.0 - 2.0 * dot } else { 1.0 - dot * dot });
    let (mut overall, mut explained, mut with_classmates) = (0.0, 0.0, 0.0f64);
    for &row in present {
        let (dots, mut to_all, mut to_class, mut classmates) = (dots.rows().row(row), 0.0, 0.0, 0.0);
        for &other in present.iter().filter(|&&other| other != row) {
            let (distance, is_classmate) = (distance(dots[other]), f64::from(labels[other] == labels[row]));
            (to_all, to_class, classmates) =
                (to_all + distance, to_class + is_classmate * distance, classmates + is_classmate);
        }
        let to_all = to_all / (present.len() - 1).max(1) as f64;
        overall += to_all / present.len() as f64;
        if classmates > 0.0 {
            (explained, with_classmates) =
                (explained + to_all - to_class / classmates, with_classmates + 1.0);
        }
    }
    let typical = (overall as f32).max(LEAST_TYPICAL);
    Ok((typical, ((explained / with_classmates.max(1.0)) as f32 / typical).max(LEAST_SKILL)))
}

/// A landmark that lacks the member borrows the point of one that has it, from its own class if possible.
fn fill_absent(points: &mut Dense, present: &[usize], labels: &[i32]) {
    for row in (0..points.rows().count).filter(|row| present.binary_search(row).is_err()) {
        // Each starts its search elsewhere, so that they borrow different points.
        let (before, after) = present.split_at(row % present.len().max(1));
        let donor = after.iter().chain(before).find(|&&donor| labels[donor] == labels[row]).or(after.first());
        if let Some(&donor) = donor {
            points
                .values
                .copy_within(donor * points.columns..(donor + 1) * points.columns, row * points.columns);
        }
    }
}
