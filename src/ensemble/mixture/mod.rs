//! The paper's mixtures: p_j ∝ π_j Σ_i α_i p_ij.

mod predict;
mod weights;

pub use weights::{Descent, WeightLoss};

use super::density::Density;
use super::reader::Source;
use super::{Fit, Method};
use crate::data::MemberInfo;
use crate::error::{Result, ensure};
use crate::kernels::weight_loss::LogDensities;
use crate::metrics::{Estimate, EstimateBasis};
use crate::parameters::Parameters;
use crate::simd::Line;
use crate::simd::grid::padded;

const STORED_AS: &str = "density";

struct Component {
    density: Density,
    alpha: f32,
    log_alpha: f32,
}

pub(super) struct Mixture {
    method: Method,
    members: usize,
    /// The used members, heaviest first: what they give lets a KDE skip more of the rest.
    components: Vec<Component>,
    prior: Vec<f32>,
    log_prior: Vec<Line>,
    widest: usize,
    largest_class: usize,
    row_nanoseconds: f64,
}

pub(super) struct FittedMixture {
    pub mixture: Mixture,
    pub weights: Vec<Option<f64>>,
    pub descent: Descent,
    pub estimate: Estimate,
}

impl Mixture {
    fn new(method: Method, members: usize, prior: Vec<f32>, weighted: Vec<(Density, f64)>) -> Result<Self> {
        let component = |(density, alpha): (Density, f64)| Component {
            density,
            alpha: alpha as f32,
            log_alpha: alpha.ln() as f32,
        };
        let mut components: Vec<Component> = weighted.into_iter().map(component).collect();
        components.sort_by(|a, b| b.alpha.total_cmp(&a.alpha));
        let densities = || components.iter().map(|component| &component.density);
        Ok(Self {
            method,
            members,
            log_prior: padded(prior.iter().map(|share| share.ln()), 0.0)?,
            prior,
            widest: Source::widest(densities().map(|density| density.source)),
            largest_class: densities().map(Density::largest_class).max().unwrap_or(0),
            row_nanoseconds: densities().map(Density::row_nanoseconds).sum(),
            components,
        })
    }

    /// Fits the densities of `candidates`, then their weights.
    pub fn fit(fit: &mut Fit, candidates: &[usize]) -> Result<FittedMixture> {
        let (method, labels, level) = (fit.options.method, fit.data.labels, fit.context.level());
        if let Some(class) = fit.class_counts.iter().position(|&count| count == 0) {
            let name = fit.data.class_names.get(class).map_or(String::new(), |name| format!(" ({name:?})"));
            return Err(crate::error::error!(
                InvalidData,
                "class {class}{name} has no fit row, which {} needs; auto does not",
                method.name()
            ));
        }
        let log_prior = fit.log_prior();
        let mut table = LogDensities::new(labels, candidates.len(), fit.classes())?;
        let mut densities = Vec::new();
        for (slot, &member) in candidates.iter().enumerate() {
            let share = |slot: usize| slot as f64 / candidates.len() as f64;
            let fitted = Density::fit(fit, method, member, share(slot)..share(slot + 1))?;
            densities.push(fitted.map(|(density, at_rows)| {
                for (&row, values) in
                    at_rows.rows.iter().zip(at_rows.log_densities.chunks_exact(log_prior.len()))
                {
                    table.set_row(
                        row as usize,
                        slot,
                        values.iter().zip(&log_prior).map(|(value, prior)| value + prior),
                    );
                }
                density
            }));
        }
        let has_rows: Vec<bool> = densities.iter().map(Option::is_some).collect();
        ensure!(has_rows.contains(&true), InvalidData, "no member is present in any fit row");

        let table = table.finish(level);
        let (alphas, descent) = weights::learn(fit, &table, &has_rows)?;
        let basis = if method == Method::Kde { EstimateBasis::HeldOut } else { EstimateBasis::FitRows };
        let prior = fit.prior();
        let estimate = Estimate::new(basis, &table.probabilities(level, &alphas, &prior)?, labels);

        let weighted = densities.into_iter().zip(alphas).filter(|(_, alpha)| *alpha > 0.0);
        let weighted: Vec<_> = weighted.filter_map(|(density, alpha)| Some((density?, alpha))).collect();
        let mut weights = vec![None; fit.data.members.len()];
        weighted.iter().for_each(|(density, alpha)| weights[density.source.index] = Some(*alpha));
        Ok(FittedMixture {
            mixture: Self::new(method, weights.len(), prior, weighted)?,
            weights,
            descent,
            estimate,
        })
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
