//! Each member's own class probabilities. A feature member's are those of its one-member `gaussian` model.

use super::density::Density;
use super::reader::{Embedded, Source};
use super::{Fit, Method};
use crate::data::MemberInfo;
use crate::error::Result;
use crate::geometry::Kind;
use crate::kernels::softmax::softmax_strip;
use crate::parameters::Parameters;
use crate::simd::grid::{Grid, padded};
use crate::simd::*;

/// Added to a probability before its log is taken.
pub(super) const LOG_FLOOR: f32 = 1e-6;

const STORED_AS: &str = "opinion";

pub(crate) struct Opinions {
    /// Each class's share of the fit rows.
    pub class_shares: Vec<f32>,
    log_shares: Vec<Line>,
    /// Per member; only a feature member that was present in the fit has one.
    gaussians: Vec<Option<Density>>,
}

impl Opinions {
    fn new(class_shares: Vec<f32>, gaussians: Vec<Option<Density>>) -> Result<Self> {
        Ok(Self {
            log_shares: padded(class_shares.iter().map(|share| share.ln()), 0.0)?,
            class_shares,
            gaussians,
        })
    }

    /// For a model that fits no Gaussian to its feature members.
    pub fn of_scores_only(class_shares: Vec<f32>, members: usize) -> Result<Self> {
        Self::new(class_shares, (0..members).map(|_| None).collect())
    }

    pub(super) fn fit(fit: &mut Fit) -> Result<Self> {
        let members = fit.data.members;
        let gaussians = members.iter().enumerate().map(|(index, member)| {
            let share = index as f64 / members.len() as f64;
            let fitted = if member.kind == Kind::Features {
                Density::fit(fit, Method::Gaussian, index, share..share)?
            } else {
                None
            };
            Ok(fitted.map(|(density, _)| density))
        });
        let gaussians = gaussians.collect::<Result<_>>()?;
        Self::new(fit.data.class_shares(fit.class_counts), gaussians)
    }

    pub fn classes(&self) -> usize {
        self.class_shares.len()
    }

    /// Whether the member has probabilities at all.
    pub fn covers(&self, source: Source) -> bool {
        source.kind.scores_classes() || self.gaussians[source.index].is_some()
    }

    /// Fills `target`, rows × classes in the member's order. Absent rows and padding are 0.
    pub fn probabilities(&self, level: Level, source: Source, member: &Embedded, target: &mut [Line]) {
        let grid = member.grid.with_columns(self.classes());
        let target = &mut target[..grid.lines()];
        if let Some(gaussian) = &self.gaussians[source.index] {
            gaussian.log_densities(level, member.grid, member.points, &gaussian.offsets, None, target);
            dispatch!(level, simd => {
                for strip in target.chunks_exact_mut(grid.strip_lines()) {
                    for (index, line) in strip.iter_mut().enumerate() {
                        line.store(line.load(simd) + grid.per_column(simd, &self.log_shares, index));
                    }
                    softmax_strip(simd, grid, strip);
                }
            });
        } else {
            dispatch!(level, simd => {
                for (line, root) in target.iter_mut().zip(&*member.points) {
                    line.store(root.load(simd) * root.load(simd));
                }
            });
        }
        member.absent_rows().for_each(|row| grid.fill_row(target, row, 0.0));
    }

    pub fn store(&self, parameters: &mut Parameters) -> Result<()> {
        parameters.put("class_shares", &[self.classes()], &self.class_shares)?;
        self.gaussians.iter().flatten().try_for_each(|gaussian| gaussian.store(STORED_AS, parameters))
    }

    pub fn restore(members: &[MemberInfo], classes: usize, parameters: &Parameters) -> Result<Self> {
        let class_shares =
            parameters.get_where("class_shares", &[classes], |share| (0.0..=1.0).contains(&share))?;
        let gaussians = Source::all(members).map(|source| {
            let has_one = source.kind == Kind::Features && Density::is_stored(STORED_AS, source, parameters);
            has_one
                .then(|| Density::restore(Method::Gaussian, STORED_AS, source, classes, parameters))
                .transpose()
        });
        Self::new(class_shares, gaussians.collect::<Result<_>>()?)
    }
}

/// Replaces probabilities with ln(p + [`LOG_FLOOR`]), less each row's mean.
pub(super) fn centred_logs(level: Level, grid: Grid, lines: &mut [Line]) {
    dispatch!(level, simd => {
        for strip in lines[..grid.lines()].chunks_exact_mut(grid.strip_lines()) {
            // Logs are taken relative to the floor, so that zeros, and so padding, add nothing to the mean.
            let mut sum = splat(simd, 0.0);
            for line in strip.iter_mut() {
                let log = math::ln_positive(line.load(simd).mul_add(1.0 / LOG_FLOOR, 1.0));
                sum += log;
                line.store(log);
            }
            let mean = grid.row_sum(sum) * (1.0 / grid.columns as f32);
            for line in strip {
                line.store(line.load(simd) - mean);
            }
        }
    });
}
