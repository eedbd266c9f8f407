//! The paper's mixtures: p_j ∝ π_j Σ_i α_i p_ij.

mod densities;
mod one_row;
mod predict;
mod weights;

pub use weights::{Descent, WeightLoss};

use super::density::Density;
use super::reader::Source;
use super::{Combiner, Fit, Method};
use crate::data::MemberInfo;
use crate::error::{Result, ensure};
use crate::kernels::weight_loss::LogDensities;
use crate::metrics::{Estimate, EstimateBasis};
use crate::parameters::Parameters;
use crate::simd::Line;

const STORED_AS: &str = "density";

struct Component {
    density: Density,
    alpha: f32,
    /// ln α π_j, and the density's offsets with that added.
    log_weights: Vec<f32>,
    offsets: Vec<Line>,
}

pub(super) struct Mixture {
    method: Method,
    members: usize,
    /// The used members, heaviest first: what they give lets a KDE skip more of the rest.
    components: Vec<Component>,
    prior: Vec<f32>,
    widest: usize,
    largest_class: usize,
    row_nanoseconds: f64,
}

impl Mixture {
    fn new(method: Method, members: usize, prior: Vec<f32>, weighted: Vec<(Density, f64)>) -> Result<Self> {
        let component = |(density, alpha): (Density, f64)| {
            let log_weights =
                crate::memory::collect(prior.iter().map(|&share| (alpha * f64::from(share)).ln() as f32))?;
            Ok(Component {
                offsets: density.offsets_with(log_weights.iter().copied())?,
                density,
                alpha: alpha as f32,
                log_weights,
            })
        };
        let mut components = weighted.into_iter().map(component).collect::<Result<Vec<_>>>()?;
        components.sort_by(|a, b| b.alpha.total_cmp(&a.alpha));
        let densities = || components.iter().map(|component| &component.density);
        Ok(Self {
            method,
            members,
            prior,
            widest: Source::widest(densities().map(|density| density.source)),
            largest_class: densities().map(Density::largest_class).max().unwrap_or(0),
            row_nanoseconds: densities().map(Density::row_nanoseconds).sum(),
            components,
        })
    }

    /// Fits the densities of the chosen members, then their weights.
    pub fn fit(fit: &mut Fit, chosen: &[usize]) -> Result<Combiner> {
        let (method, labels, level) = (fit.options.method, fit.data.labels, fit.context.level());
        let (prior, log_prior) = (fit.prior(), fit.log_prior());
        let mut table = LogDensities::new(labels, chosen.len(), fit.classes())?;
        let mut densities = Vec::new();
        for (slot, &member) in chosen.iter().enumerate() {
            let share = |slot: usize| slot as f64 / chosen.len() as f64;
            let fitted = Density::fit(fit, method, member, share(slot)..share(slot + 1))?;
            let (density, at_rows) = fitted.expect("a chosen member is present in some row");
            for (&row, values) in at_rows.rows.iter().zip(at_rows.log_densities.chunks_exact(prior.len())) {
                table.set_row(
                    row as usize,
                    slot,
                    values.iter().zip(&log_prior).map(|(value, prior)| value + prior),
                );
            }
            densities.push(density);
        }
        let table = table.finish(level);
        let (alphas, descent) = weights::learn(fit, &table)?;
        let basis = if method == Method::Kde { EstimateBasis::HeldOut } else { EstimateBasis::FitRows };
        let estimate = Estimate::new(basis, &table.probabilities(level, &alphas, &prior)?, labels);

        let weighted: Vec<_> = densities.into_iter().zip(alphas).filter(|(_, alpha)| *alpha > 0.0).collect();
        let weights = weighted.iter().map(|(density, alpha)| (density.source.index, *alpha)).collect();
        let predictor = Box::new(Self::new(method, fit.data.members.len(), prior, weighted)?);
        Ok(Combiner { predictor, weights, estimate, descent: Some(descent) })
    }

    pub fn store(&self, parameters: &mut Parameters) -> Result<()> {
        parameters.put("mixture.prior", &[self.prior.len()], &self.prior)?;
        self.components.iter().try_for_each(|component| component.density.store(STORED_AS, parameters))
    }

    pub fn restore(
        method: Method,
        members: &[MemberInfo],
        classes: usize,
        parameters: &Parameters,
    ) -> Result<Self> {
        let prior =
            parameters.get_where("mixture.prior", &[classes], |share: f32| share > 1e-12 && share <= 1.0)?;
        let weighted = Source::used(members).map(|source| {
            let alpha = members[source.index].weight;
            ensure!(
                alpha >= weights::LEAST_ALPHA,
                ModelDamaged,
                "member {} is used, with a weight of {alpha}",
                source.index
            );
            Ok((Density::restore(method, STORED_AS, source, classes, parameters)?, alpha))
        });
        Self::new(method, members.len(), prior, weighted.collect::<Result<_>>()?)
    }
}
