//! Boosting: AdaBoost.MH over stumps, Hamming trees, generated filters and layers of units, and bagging.

mod features;
mod file;
mod fit;
mod network;
mod options;
mod predict;
mod recipe;

use serde::{Deserialize, Serialize};

use self::file::Shape;
use self::network::Network;
pub use self::network::{Branch, Node, Term, Unit};
pub use self::options::{
    BoostOptions, Calibration, Contrast, CustomDistances, Distance, Filter, Growth, Image,
};
use self::predict::Program;
use self::recipe::Recipe;
use crate::context::{Context, Progress};
use crate::data::{FitData, MemberInfo};
use crate::error::{Result, ensure};
use crate::metrics::Estimate;
use crate::parameters::Parameters;
use crate::{limits, memory};

const MEANS: &str = "boost.means";

/// What a boosted model is made of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Boosting {
    /// The rounds that it kept; for bagging, the most of any copy.
    pub rounds: usize,
    /// The units in all copies. A tree has one per split.
    pub units: usize,
    /// The layers that hold units.
    pub layers: usize,
    /// The copies whose probabilities are averaged: 1 without bagging.
    pub copies: usize,
    /// The most leaves of each round's tree.
    pub leaves: usize,
    /// The families of the first layer.
    pub filters: Vec<Filter>,
    /// The families of the upper layers.
    pub upper_filters: Vec<Filter>,
    /// How the layers grew.
    pub growth: Growth,
    /// The shape of the picture, if the features are its pixels.
    pub image: Option<Image>,
}

/// One or more networks on the same features, compiled for predict.
pub(crate) struct Boosted {
    networks: Vec<Network>,
    programs: Vec<Program>,
    shape: Shape,
    image: Option<Image>,
    members: Vec<MemberInfo>,
    /// Per feature, what stands in for it when its member is absent.
    means: Vec<f32>,
    prior: Vec<f32>,
    row_nanoseconds: f64,
}

impl Boosted {
    /// Fits checked data.
    pub fn fit(
        context: &mut Context,
        data: &FitData,
        classes: usize,
        options: &BoostOptions,
        progress: Progress,
    ) -> Result<(Self, Boosting, Option<Estimate>)> {
        ensure!(
            data.present.is_none(),
            InvalidArgument,
            "boosting needs every member in every fit row, so it takes no presence mask"
        );
        let members = data.describe(&vec![None; data.members.len()]);
        let features = members.iter().map(|member| member.columns).sum();
        let recipe = Recipe::new(options, data.labels.len(), features, classes)?;
        let fitted = fit::fit(context, data, classes, &recipe, progress)?;
        let boosted = Self::new(fitted.networks, &members, fitted.means, &fitted.prior, options.image)?;
        let boosting = boosted.counted(Boosting {
            rounds: 0,
            units: 0,
            layers: 0,
            copies: 0,
            leaves: recipe.leaves,
            filters: recipe.filters,
            upper_filters: recipe.upper_filters,
            growth: options.growth,
            image: options.image,
        });
        Ok((boosted, boosting, fitted.estimate))
    }

    fn new(
        networks: Vec<Network>,
        members: &[MemberInfo],
        means: Vec<f32>,
        prior: &[f32],
        image: Option<Image>,
    ) -> Result<Self> {
        let shape = Shape { features: means.len(), classes: prior.len(), has_image: image.is_some() };
        let programs =
            networks.iter().map(|network| Program::new(network, shape, prior)).collect::<Result<Vec<_>>>()?;
        let row_nanoseconds =
            20.0 + 0.2 * shape.features as f64 + programs.iter().map(Program::row_nanoseconds).sum::<f64>();
        let members = weigh_members(&networks, members)?;
        Ok(Self {
            networks,
            programs,
            shape,
            image,
            members,
            means,
            prior: memory::copied(prior)?,
            row_nanoseconds,
        })
    }

    pub fn restore(
        boosting: &Boosting,
        members: &[MemberInfo],
        prior: &[f32],
        parameters: &Parameters,
    ) -> Result<Self> {
        let features = members.iter().map(|member| member.columns).sum();
        limits::check(features, limits::MAX_COLUMNS, "columns in all")?;
        limits::check(boosting.copies, limits::MAX_MEMBERS, "copies")?;
        let fits = boosting.image.is_none_or(|image| image.height.checked_mul(image.width) == Some(features));
        ensure!(fits, ModelDamaged, "the model's image does not have its {features} columns");
        let shape = Shape { features, classes: prior.len(), has_image: boosting.image.is_some() };
        let networks = (0..boosting.copies)
            .map(|copy| Network::restore(copy, shape, parameters))
            .collect::<Result<_>>()?;
        let boosted =
            Self::new(networks, members, parameters.get(MEANS, &[features])?, prior, boosting.image)?;
        let uses_agree = boosted.members.iter().zip(members).all(|(found, stated)| found.used == stated.used);
        let agrees = boosting.copies > 0 && uses_agree && boosted.counted(boosting.clone()) == *boosting;
        ensure!(agrees, ModelDamaged, "the model's description does not agree with its units");
        Ok(boosted)
    }

    /// Each class's share of the fit rows' weight.
    pub fn prior(&self) -> &[f32] {
        &self.prior
    }

    /// The members, with their shares of α and whether any unit reads them.
    pub fn members(&self) -> &[MemberInfo] {
        &self.members
    }

    /// `boosting` with this model's own counts.
    pub fn counted(&self, boosting: Boosting) -> Boosting {
        let units = || self.networks.iter().flat_map(|network| &network.units);
        Boosting {
            rounds: self.networks.iter().map(Network::rounds).max().unwrap_or(0),
            units: units().count(),
            layers: units().map(|unit| unit.layer as usize + 1).max().unwrap_or(0),
            copies: self.networks.len(),
            ..boosting
        }
    }

    /// One copy's units and temperature.
    pub fn network(&self, copy: usize) -> Result<(&[Unit], f32)> {
        let copies = self.networks.len();
        ensure!(copy < copies, InvalidArgument, "the copy is {copy}, but the model has {copies}");
        Ok((&self.networks[copy].units, self.networks[copy].temperature))
    }

    /// The first `rounds` rounds of one copy, or of them all.
    pub fn part(&self, copy: Option<usize>, rounds: usize) -> Result<Self> {
        let copies = match copy {
            Some(copy) => self.network(copy).map(|_| copy..copy + 1)?,
            None => 0..self.networks.len(),
        };
        let networks = self.networks[copies]
            .iter()
            .map(|network| network.first_rounds(rounds))
            .collect::<Result<_>>()?;
        Self::new(networks, &self.members, memory::copied(&self.means)?, &self.prior, self.image)
    }
}

/// Shares each α among the members that its unit rests on, term by term. An integral rests on all of them, as
/// does a model that reads nothing.
fn weigh_members(networks: &[Network], members: &[MemberInfo]) -> Result<Vec<MemberInfo>> {
    let ends = memory::collect(members.iter().scan(0, |end, member| {
        *end += member.columns;
        Some(*end)
    }))?;
    let (mut weights, mut common) = (memory::zeroed::<f64>(members.len())?, 0.0);
    for Network { units, .. } in networks {
        let mut credits = memory::collect(units.iter().map(|unit| f64::from(unit.alpha)))?;
        for (index, unit) in units.iter().enumerate().rev() {
            // Even a unit with no credit is computed, so what it reads must count as used.
            let share = (credits[index] / unit.terms.len() as f64).max(1e-100);
            for term in &unit.terms {
                *match term.node {
                    Node::Feature(column) => {
                        &mut weights[ends.partition_point(|&end| end <= column as usize)]
                    }
                    Node::Integral(_) => &mut common,
                    Node::Unit(input) => &mut credits[input as usize],
                } += share;
            }
        }
    }
    let common =
        if weights.iter().all(|&weight| weight == 0.0) { 1.0 } else { common / members.len() as f64 };
    let total: f64 = weights.iter().map(|weight| weight + common).sum();
    let describe = |(member, weight): (&MemberInfo, f64)| MemberInfo {
        weight: (weight + common) / total,
        used: weight + common > 0.0,
        ..member.clone()
    };
    Ok(members.iter().zip(weights).map(describe).collect())
}
