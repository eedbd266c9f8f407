//! Chooses which members to run.

use super::Fit;
use super::opinions::Opinions;
use super::sample::{Presence, Sample, affordable_rows};
use crate::context::Work;
use crate::error::Result;
use crate::kernels::softmax::softmax_loss;
use crate::memory;
use crate::simd::{Line, floats, floats_mut};

/// Each candidate is judged at its best temperature, so that confidence is not mistaken for skill.
const SHARPNESSES: [f32; 5] = [0.25, 0.5, 1.0, 2.0, 4.0];
const MOST_ROWS: usize = 20_000;

/// The members to fit on, in their own order. Under a budget they are added one at a time, each time the one
/// that gives their log average the least log loss.
pub(super) fn choose(fit: &mut Fit, presence: &Presence, opinions: &Opinions) -> Result<Vec<usize>> {
    let members = presence.members();
    let Some(budget) = fit.options.max_members.filter(|&budget| budget < members.len()) else {
        return Ok(members);
    };
    let most_rows = affordable_rows(members.len() * fit.classes()).min(MOST_ROWS);
    let sample = Sample::draw(fit, presence, &members, most_rows, 0)?;
    let (level, (grid, logs)) = (fit.context.level(), sample.logs(fit.context, opinions, sample.rows())?);

    let mut total = memory::zeroed::<f32>(floats(&logs[0]).len())?;
    let (mut candidates, mut chosen): (Vec<usize>, _) = ((0..members.len()).collect(), Vec::new());
    while chosen.len() < budget {
        fit.progress.report("members", chosen.len() as f64 / budget as f64)?;
        let work = Work { items: candidates.len(), chunk: 1, item_nanoseconds: 5.0 * total.len() as f64 };
        let losses = fit.context.map(work, |candidate, mut scratch| {
            let (scores, logs) =
                (scratch.take::<Line>(grid.lines())?, floats(&logs[candidates[candidate.start]]));
            let loss_at = |sharpness: f32| {
                let factor = sharpness / (chosen.len() + 1) as f32;
                floats_mut(scores)
                    .iter_mut()
                    .zip(&total)
                    .zip(logs)
                    .for_each(|((score, total), log)| *score = (total + log) * factor);
                softmax_loss(level, grid, scores, &sample.labels)
            };
            Ok(SHARPNESSES.map(loss_at).into_iter().fold(f64::INFINITY, f64::min))
        })?;
        let best = candidates
            .remove((0..losses.len()).min_by(|&a, &b| losses[a].total_cmp(&losses[b])).unwrap_or(0));
        total.iter_mut().zip(floats(&logs[best])).for_each(|(total, log)| *total += log);
        chosen.push(members[best]);
    }
    chosen.sort_unstable();
    Ok(chosen)
}
