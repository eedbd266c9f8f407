//! What an absent member would probably have said.
//!
//! Its centred logs are its usual ones, plus its own slope times how far the members present are from
//! theirs. The plain average would not do: the pool has learnt each member's bias, and would correct for it.

use super::{LARGEST_COEFFICIENT, Members};
use crate::context::Context;
use crate::ensemble::joint::LEAST_SKILL;
use crate::ensemble::opinions::centred_logs;
use crate::ensemble::sample::Sample;
use crate::error::Result;
use crate::kernels::softmax::softmax_strip;
use crate::memory;
use crate::parameters::Parameters;
use crate::simd::grid::{Grid, padded};
use crate::simd::*;

pub(super) struct StandIn {
    /// Per member: its mean centred logs, its slope, and its say among the members present.
    usual: Vec<Vec<Line>>,
    slopes: Vec<f32>,
    skills: Vec<f32>,
}

impl StandIn {
    /// Fits on the first `rows` rows of the sample.
    pub fn fit(
        context: &mut Context,
        members: &Members,
        sample: &Sample,
        rows: usize,
        skills: Vec<f32>,
    ) -> Result<Self> {
        let (grid, mut logs) = sample.logs(context, &members.opinions, rows)?;
        let rows_of =
            |position: usize| (0..rows).filter(move |&row| sample.is_present(row, members.sources[position]));
        let (mut weighted, mut skill_present) =
            (memory::zeroed::<f32>(grid.lines() * LANES)?, memory::zeroed::<f32>(rows)?);
        let mut usual = Vec::new();
        for (position, logs) in logs.iter_mut().enumerate() {
            let (logs, present) = (floats_mut(logs), memory::collect(rows_of(position))?);
            let mean = |class| {
                present.iter().map(|&row| f64::from(logs[grid.index(row, class)])).sum::<f64>()
                    / present.len().max(1) as f64
            };
            let means = padded((0..grid.columns).map(|class| mean(class) as f32), 0.0)?;
            for &row in &present {
                skill_present[row] += skills[position];
                for (cell, mean) in (0..grid.columns).map(|class| grid.index(row, class)).zip(floats(&means))
                {
                    logs[cell] -= mean;
                    weighted[cell] += skills[position] * logs[cell];
                }
            }
            usual.push(means);
        }
        let slope = |(position, (logs, &skill)): (usize, (&Vec<Line>, &f32))| {
            let (mut together, mut alone) = (0.0, 1.0);
            for row in rows_of(position) {
                let others_skill = (skill_present[row] - skill).max(LEAST_SKILL);
                for cell in (0..grid.columns).map(|class| grid.index(row, class)) {
                    let (own, others) =
                        (floats(logs)[cell], (weighted[cell] - skill * floats(logs)[cell]) / others_skill);
                    (together, alone) =
                        (together + f64::from(own * others), alone + f64::from(others * others));
                }
            }
            (together / alone) as f32
        };
        Ok(Self { slopes: logs.iter().zip(&skills).enumerate().map(slope).collect(), usual, skills })
    }

    /// Fills in the rows that members with class scores are absent from. Each has a grid and a row of presence.
    pub fn fill(
        &self,
        level: Level,
        members: &Members,
        grid: Grid,
        probabilities: &mut [Line],
        presence: &[Line],
        spare: [&mut [Line]; 2],
    ) {
        let ([others, logs], presence_of) =
            (spare, |position: usize| &presence[position * lines_for(grid.rows)..]);
        others.fill(Line::splat(0.0));
        dispatch!(level, simd => {
            for (position, probabilities) in probabilities.chunks_exact(grid.lines()).enumerate() {
                logs.copy_from_slice(probabilities);
                centred_logs(level, grid, logs);
                for (strip, (others, logs)) in others.chunks_exact_mut(grid.strip_lines()).zip(logs.chunks_exact(grid.strip_lines())).enumerate() {
                    let say = grid.per_row(simd, presence_of(position), strip) * self.skills[position];
                    for (index, (others, log)) in others.iter_mut().zip(logs).enumerate() {
                        let unusual = log.load(simd) - grid.per_column(simd, &self.usual[position], index);
                        others.store(unusual.mul_add(say, others.load(simd)));
                    }
                }
            }
            for (strip, others) in others.chunks_exact(grid.strip_lines()).enumerate() {
                let mut skill_present = splat(simd, 0.0);
                for (position, &skill) in self.skills.iter().enumerate() {
                    skill_present = grid.per_row(simd, presence_of(position), strip).mul_add(skill, skill_present);
                }
                for position in members.scorers() {
                    let is_absent = grid.per_row(simd, presence_of(position), strip).simd_eq(0.0);
                    if !is_absent.any_true() {
                        continue;
                    }
                    let (guess, slope) = (&mut logs[..grid.strip_lines()], skill_present.max(LEAST_SKILL).recip() * self.slopes[position]);
                    for (index, (guess, others)) in guess.iter_mut().zip(others).enumerate() {
                        guess.store(others.load(simd).mul_add(slope, grid.per_column(simd, &self.usual[position], index)));
                    }
                    grid.pad(simd, guess, f32::NEG_INFINITY);
                    softmax_strip(simd, grid, guess);
                    for (own, guess) in probabilities[position * grid.lines() + strip * grid.strip_lines()..].iter_mut().zip(&*guess) {
                        own.store(is_absent.select(guess.load(simd), own.load(simd)));
                    }
                }
            }
        });
    }

    pub fn store(&self, classes: usize, parameters: &mut Parameters) -> Result<()> {
        let mut usual = memory::with_capacity(self.usual.len() * classes)?;
        self.usual.iter().for_each(|logs| usual.extend_from_slice(&floats(logs)[..classes]));
        parameters.put("stand_in.usual", &[self.usual.len(), classes], &usual)?;
        parameters.put("stand_in.slopes", &[self.slopes.len()], &self.slopes)?;
        parameters.put("stand_in.skills", &[self.skills.len()], &self.skills)
    }

    pub fn restore(members: usize, classes: usize, parameters: &Parameters) -> Result<Self> {
        let get = |name, shape: &[usize], least: f32| {
            parameters.get_where(name, shape, |value| (least..=LARGEST_COEFFICIENT).contains(&value))
        };
        let usual = get("stand_in.usual", &[members, classes], -LARGEST_COEFFICIENT)?;
        Ok(Self {
            usual: usual
                .chunks_exact(classes)
                .map(|logs| padded(logs.iter().copied(), 0.0))
                .collect::<Result<_>>()?,
            slopes: get("stand_in.slopes", &[members], -LARGEST_COEFFICIENT)?,
            skills: get("stand_in.skills", &[members], LEAST_SKILL)?,
        })
    }
}
