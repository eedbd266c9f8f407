//! Fits and predicts the methods that combine members: the paper's two mixtures, and `auto`.

mod auto;
mod budget;
mod dense;
mod density;
mod joint;
mod mixture;
mod novelty;
pub(crate) mod opinions;
mod options;
pub(crate) mod reader;
mod sample;
mod square;

use std::sync::Arc;

pub use mixture::{Descent, WeightLoss};
pub use options::{FitOptions, Method};

use self::auto::Auto;
use self::mixture::Mixture;
use self::novelty::Novelty;
use self::opinions::Opinions;
use self::reader::Source;
use self::sample::Presence;
use crate::context::{Context, Progress, Scratch, Work};
use crate::data::{Batch, FitData, MemberInfo, Outputs, Predictor};
use crate::error::{Result, ensure, error};
use crate::geometry::Kind;
use crate::geometry::points::Points;
use crate::metrics::Estimate;
use crate::parameters::Parameters;
use crate::simd::Level;

/// What a fit gives.
pub(crate) struct Fitted {
    pub predictor: Box<dyn Predictor>,
    pub opinions: Arc<Opinions>,
    /// Per member; `None` if it is unused.
    pub weights: Vec<Option<f64>>,
    pub estimate: Option<Estimate>,
    pub descent: Option<Descent>,
}

/// What one method's fit gives.
struct Combiner {
    predictor: Box<dyn Predictor>,
    /// The used members, in order, each with its weight.
    weights: Vec<(usize, f64)>,
    estimate: Estimate,
    descent: Option<Descent>,
}

/// The state that every stage of a fit shares.
struct Fit<'a, 'b> {
    context: &'a mut Context,
    data: &'a FitData<'a>,
    options: &'a FitOptions,
    class_counts: &'a [usize],
    progress: Progress<'a, 'b>,
}

impl Fit<'_, '_> {
    fn classes(&self) -> usize {
        self.class_counts.len()
    }

    fn source(&self, index: usize) -> Source {
        Source::new(index, self.data.members[index].kind, self.data.members[index].values.columns())
    }

    fn embed(&mut self, member: usize) -> Result<Points> {
        let (data, source) = (self.data, &self.data.members[member]);
        Points::embed(self.context, source.kind.into(), &source.values, |row| data.is_present(row, member))
            .map_err(|error| error.in_member(member))
    }

    fn prior(&self) -> Vec<f32> {
        match self.options.equal_priors {
            true => vec![1.0 / self.classes() as f32; self.classes()],
            false => self.data.class_shares(self.class_counts),
        }
    }

    fn log_prior(&self) -> Vec<f32> {
        self.prior().iter().map(|share| share.ln()).collect()
    }
}

/// Fits checked data, which has `class_counts` rows in each class.
pub(crate) fn fit<'a>(
    context: &'a mut Context,
    data: &'a FitData<'a>,
    class_counts: &'a [usize],
    options: &'a FitOptions,
    progress: Progress<'a, '_>,
) -> Result<Fitted> {
    options.check()?;
    if let Some(member) = data.members.iter().position(|member| member.kind == Kind::Raw) {
        return Err(error!(
            InvalidArgument,
            "raw values are for boosting; to combine them, declare them as features"
        )
        .in_member(member));
    }
    let mut fit = Fit { context, data, options, class_counts, progress };
    if let Some(class) =
        class_counts.iter().position(|&count| count == 0).filter(|_| options.method.is_mixture())
    {
        let name = data.class_names.get(class).map_or(String::new(), |name| format!(" ({name:?})"));
        return Err(error!(
            InvalidData,
            "class {class}{name} has no fit row, which {} needs; auto does not",
            options.method.name()
        ));
    }
    let presence = Presence::scan(&mut fit)?;
    let opinions = Arc::new(Opinions::fit(&mut fit)?);
    let chosen = budget::choose(&mut fit, &presence, &opinions)?;
    let Combiner { predictor: combiner, weights: used_weights, estimate, descent } =
        match options.method.is_mixture() {
            true => Mixture::fit(&mut fit, &chosen)?,
            false => Auto::fit(&mut fit, &presence, &chosen, &opinions)?,
        };
    let used: Vec<usize> = used_weights.iter().map(|(member, _)| *member).collect();
    let novelty = Novelty::fit(&mut fit, &presence, &used, &opinions)?;
    let mut weights = vec![None; data.members.len()];
    used_weights.into_iter().for_each(|(member, weight)| weights[member] = Some(weight));
    Ok(Fitted {
        predictor: Box::new(Ensemble { combiner, novelty }),
        opinions,
        weights,
        estimate: Some(estimate),
        descent,
    })
}

/// Reads back what the predictor of [`fit`] stored.
pub(crate) fn restore(
    method: Method,
    members: &[MemberInfo],
    opinions: &Arc<Opinions>,
    parameters: &Parameters,
) -> Result<Box<dyn Predictor>> {
    ensure!(
        members.iter().all(|member| member.kind != Kind::Raw),
        ModelDamaged,
        "only a boosted model has raw members"
    );
    let sources: Vec<Source> = Source::used(members).collect();
    let combiner: Box<dyn Predictor> = match method.is_mixture() {
        true => Box::new(Mixture::restore(method, members, opinions.classes(), parameters)?),
        false => Box::new(Auto::restore(sources.clone(), opinions, parameters)?),
    };
    Ok(Box::new(Ensemble { combiner, novelty: Novelty::restore(sources, opinions, parameters)? }))
}

/// Any of the methods, with the novelty that they share.
struct Ensemble {
    combiner: Box<dyn Predictor>,
    novelty: Novelty,
}

impl Predictor for Ensemble {
    fn work(&self, rows: usize) -> Work {
        self.combiner.work(rows)
    }

    fn reserve(&self, rows: usize, mut scratch: Scratch) -> Result<()> {
        self.novelty.reserve(rows, scratch.reborrow())?;
        self.combiner.reserve(rows, scratch)
    }

    fn predict(&self, level: Level, batch: &Batch, mut outputs: Outputs, mut scratch: Scratch) -> Result<()> {
        if let Some(target) = outputs.novelty.take() {
            self.novelty.predict(level, batch, outputs.status.is_some(), target, scratch.reborrow())?;
        }
        self.combiner.predict(level, batch, outputs, scratch)
    }

    fn store(&self, parameters: &mut Parameters) -> Result<()> {
        self.novelty.store(parameters)?;
        self.combiner.store(parameters)
    }
}
