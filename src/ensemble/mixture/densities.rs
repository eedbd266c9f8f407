//! The log-densities that predict gives on request. They stay in logs, however far apart the classes lie.

use super::{Component, Mixture};
use crate::context::Scratch;
use crate::data::{Outputs, RowStatus};
use crate::ensemble::reader::Embedded;
use crate::error::Result;
use crate::kernels::softmax::LOG_ZERO;
use crate::simd::grid::Grid;
use crate::simd::math::{exp, ln};
use crate::simd::*;

pub(super) struct LogDensities<'a> {
    mixture: &'a Mixture,
    grid: Grid,
    /// Per cell, the largest term so far and the sum relative to it.
    largest: &'a mut [Line],
    relative: &'a mut [Line],
    /// Per row, the weight of the members present.
    alphas: &'a mut [f32],
}

impl<'a> LogDensities<'a> {
    pub fn take<'s: 'a>(mixture: &'a Mixture, grid: Grid, scratch: &mut Scratch<'s>) -> Result<Self> {
        let mut filled = |value: f32| {
            let lines = &mut scratch.take::<Line>(grid.capacity())?[..grid.lines()];
            lines.fill(Line::splat(value));
            Ok(lines)
        };
        let (largest, relative, alphas) = (filled(LOG_ZERO)?, filled(0.0)?, scratch.take(grid.rows)?);
        alphas.fill(0.0);
        Ok(Self { mixture, grid, largest, relative, alphas })
    }

    /// Takes one member's ln α π_j p_ij, which are -inf where it is absent.
    pub fn add(
        &mut self,
        level: Level,
        component: &Component,
        member: &Embedded,
        terms: &[Line],
        outputs: &mut Outputs,
    ) {
        let (classes, stride) = (self.grid.columns, self.mixture.members * self.grid.columns);
        if let Some(target) = &mut outputs.member_log_densities {
            let target = &mut target[component.density.source.index * classes..];
            self.grid.unpack(terms, target, stride);
            for (row, cells) in target.chunks_mut(stride).enumerate() {
                let absence = if member.is_present(row) { 0.0 } else { f32::NAN };
                cells.iter_mut().zip(&component.log_weights).for_each(|(cell, log)| *cell += absence - log);
            }
        }
        let present = self.alphas.iter_mut().enumerate().filter(|(row, _)| member.is_present(*row));
        present.for_each(|(_, alpha)| *alpha += component.alpha);
        dispatch!(level, simd => {
            for ((largest, relative), term) in self.largest.iter_mut().zip(self.relative.iter_mut()).zip(terms) {
                let (top, sum, term) = (largest.load(simd), relative.load(simd), term.load(simd));
                let new_top = top.max(term);
                let ratio = exp(top.min(term) - new_top);
                relative.store(term.simd_gt(top).select(sum.mul_add(ratio, 1.0), sum + ratio));
                largest.store(new_top);
            }
        });
    }

    pub fn finish(self, level: Level, statuses: &[RowStatus], target: &mut [f32]) {
        dispatch!(level, simd => {
            for (largest, relative) in self.largest.iter_mut().zip(&*self.relative) {
                largest.store(largest.load(simd) + ln(relative.load(simd)));
            }
        });
        self.grid.unpack(self.largest, target, self.grid.columns);
        for ((row, status), alpha) in
            target.chunks_exact_mut(self.grid.columns).zip(statuses).zip(&*self.alphas)
        {
            let log_alpha = if *status == RowStatus::ANSWERED { alpha.ln() } else { f32::NAN };
            row.iter_mut().for_each(|value| *value -= log_alpha);
        }
    }
}
