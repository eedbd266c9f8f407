//! Fits and predicts the methods that combine members: the paper's two mixtures, and `auto`.

mod density;
mod mixture;
pub(crate) mod opinions;
mod options;
pub(crate) mod reader;

use std::sync::Arc;

pub use mixture::{Descent, WeightLoss};
pub use options::{FitOptions, Method};

use self::mixture::Mixture;
use self::opinions::Opinions;
use self::reader::Source;
use crate::context::{Context, Progress};
use crate::data::{FitData, MemberInfo, Predictor};
use crate::error::{Result, error};
use crate::geometry::Kind;
use crate::geometry::points::Points;
use crate::metrics::Estimate;
use crate::parameters::Parameters;

/// What a fit gives.
pub(crate) struct Fitted {
    pub predictor: Box<dyn Predictor>,
    pub opinions: Arc<Opinions>,
    /// Per member; `None` if it is unused.
    pub weights: Vec<Option<f64>>,
    pub estimate: Option<Estimate>,
    pub descent: Option<Descent>,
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
    let opinions = Arc::new(Opinions::fit(&mut fit)?);
    let candidates: Vec<usize> = (0..data.members.len()).collect();
    let fitted = Mixture::fit(&mut fit, &candidates)?;
    Ok(Fitted {
        predictor: Box::new(fitted.mixture),
        opinions,
        weights: fitted.weights,
        estimate: Some(fitted.estimate),
        descent: Some(fitted.descent),
    })
}

/// Reads back what the predictor of [`fit`] stored.
pub(crate) fn restore(
    method: Method,
    members: &[MemberInfo],
    opinions: &Arc<Opinions>,
    parameters: &Parameters,
) -> Result<Box<dyn Predictor>> {
    Ok(Box::new(Mixture::restore(method, members, opinions.classes(), parameters)?))
}
