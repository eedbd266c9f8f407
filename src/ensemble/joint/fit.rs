//! Takes the landmarks, and learns how much each member counts.

use super::{Joint, LEAST_SKILL, LEAST_TYPICAL, Part, Side, fourth_root};
use crate::context::{Context, Scratch, Work};
use crate::ensemble::Fit;
use crate::ensemble::dense::Dense;
use crate::ensemble::opinions::Opinions;
use crate::ensemble::reader::{Reader, Source};
use crate::ensemble::sample::Sample;
use crate::error::Result;
use crate::geometry::mean::frechet_mean;
use crate::geometry::{MeanEstimator, Space};
use crate::kernels::operands::{Packed, Rows, TwoSided};
use crate::memory;
use crate::simd::grid::{Order, padded};
use crate::simd::*;

/// One member's part of the landmarks.
struct Measured {
    source: Source,
    typical: f32,
    skill: f32,
    /// A row per landmark.
    points: Dense,
}

impl Joint {
    /// The landmarks are the first `most_landmarks` rows of the sample.
    pub fn of_rows(
        context: &mut Context,
        sample: &Sample,
        opinions: &Opinions,
        most_landmarks: usize,
    ) -> Result<Self> {
        Self::join(measure(context, sample, opinions, most_landmarks)?, opinions.classes())
    }

    /// The landmarks are the means of `classes` over all their fit rows, so that no row is kept. The members
    /// are weighed on the first `most_rows` rows of the sample.
    pub(in crate::ensemble) fn of_class_means(
        fit: &mut Fit,
        sample: &Sample,
        opinions: &Opinions,
        most_rows: usize,
        classes: &[i32],
    ) -> Result<Self> {
        let mut measured = measure(fit.context, sample, opinions, most_rows)?;
        for member in &mut measured {
            member.points = class_means(fit, member.source, classes)?;
        }
        Self::join(measured, opinions.classes())
    }

    fn join(measured: Vec<Measured>, classes: usize) -> Result<Self> {
        let landmarks = measured[0].points.rows().count;
        let scorers = measured.iter().filter(|member| member.source.kind.scores_classes()).count();
        let (mut parts, mut centred, mut slot) =
            (Vec::new(), memory::zeroed::<f32>(landmarks * scorers * classes)?, 0);
        for Measured { source, typical, skill, points } in measured {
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

fn measure(
    context: &mut Context,
    sample: &Sample,
    opinions: &Opinions,
    most_rows: usize,
) -> Result<Vec<Measured>> {
    let (level, rows) = (context.level(), most_rows.min(sample.rows()));
    let work = Work { items: sample.sources.len(), chunk: 1, item_nanoseconds: (rows * rows) as f64 };
    context.map(work, |member, scratch| {
        let source = sample.sources[member.start];
        let present: Vec<usize> = (0..rows).filter(|&row| sample.is_present(row, source)).collect();
        let mut points = landmark_points(level, sample, opinions, source, rows, scratch)?;
        let (typical, skill) = spread(level, source, &points, &present, &sample.labels)?;
        fill_absent(&mut points, &present, &sample.labels);
        Ok(Measured { source, typical, skill, points })
    })
}

/// `classes` is sorted.
fn class_means(fit: &mut Fit, source: Source, classes: &[i32]) -> Result<Dense> {
    let points = fit.embed(source.index)?;
    let by_class = classes.iter().map(|&class| memory::with_capacity(fit.class_counts[class as usize]));
    let mut by_class = by_class.collect::<Result<Vec<Vec<u32>>>>()?;
    for (row, label) in fit.data.labels.iter().enumerate().filter(|(row, _)| points.is_present(*row)) {
        if let Ok(place) = classes.binary_search(label) {
            by_class[place].push(row as u32);
        }
    }
    let present: Vec<usize> = (0..classes.len()).filter(|&place| !by_class[place].is_empty()).collect();
    let mut means = Dense::zeros(classes.len(), source.columns)?;
    let work = Work {
        items: classes.len(),
        chunk: 1,
        item_nanoseconds: (points.values.len() / classes.len()) as f64,
    };
    fit.context.run(work, &mut means.values[..], |places, means, _| {
        for (rows, target) in by_class[places].iter().zip(means.chunks_exact_mut(source.columns)) {
            if !rows.is_empty() {
                let own = points.rows().select(rows)?;
                let mean = joint_mean(source, Rows::dense(&own, source.columns))?;
                target.iter_mut().zip(mean).for_each(|(to, value)| *to = value as f32);
            }
        }
        Ok(())
    })?;
    fill_absent(&mut means, &present, classes);
    Ok(means)
}

/// The mean line, or the mean joint point of rows of √p.
fn joint_mean(source: Source, points: Rows) -> Result<Vec<f64>> {
    if !source.kind.scores_classes() {
        return Ok(frechet_mean(Space::Lines, points, MeanEstimator::Converged)?.point);
    }
    let mut mean = memory::zeroed::<f64>(points.columns)?;
    for roots in points.iter() {
        let share = 1.0 / (roots.iter().sum::<f32>().sqrt() * points.count as f32);
        mean.iter_mut().zip(roots).for_each(|(mean, root)| *mean += f64::from(root.sqrt() * share));
    }
    Ok(mean)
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
    // Distances are symmetric, so each row adds to the sums of all the others, which vectorises.
    let [mut to_all, mut to_class, mut classmates] = [(); 3].map(|()| vec![0.0f32; dots.columns]);
    let has_scores = source.kind.scores_classes();
    for &row in present {
        let before = [to_all[row], to_class[row], classmates[row]];
        let sums = to_all.iter_mut().zip(&mut to_class).zip(&mut classmates);
        for (((to_all, to_class), classmates), (&dot, &label)) in
            sums.zip(dots.rows().row(row).iter().zip(labels))
        {
            let distance = if has_scores { 2.0 - 2.0 * dot } else { 1.0 - dot * dot };
            let is_classmate = f32::from(label == labels[row]);
            *to_all += distance;
            *to_class += is_classmate * distance;
            *classmates += is_classmate;
        }
        [to_all[row], to_class[row], classmates[row]] = before;
    }
    let (mut overall, mut explained, mut with_classmates) = (0.0, 0.0, 0.0f64);
    for &row in present {
        let to_all = f64::from(to_all[row]) / (present.len() - 1).max(1) as f64;
        overall += to_all / present.len() as f64;
        if classmates[row] > 0.0 {
            explained += to_all - f64::from(to_class[row] / classmates[row]);
            with_classmates += 1.0;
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
