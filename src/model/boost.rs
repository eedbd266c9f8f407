//! Boosted models behind the one handle.

use std::any::Any;
use std::sync::Arc;

use super::{Description, Model};
use crate::boost::{BoostOptions, Boosted, Boosting, Unit};
use crate::context::{Context, Progress, ProgressCallback};
use crate::data::{FitData, Predictor};
use crate::ensemble::Method;
use crate::ensemble::opinions::Opinions;
use crate::error::{Result, error};
use crate::memory;
use crate::parameters::Parameters;

impl Model {
    /// Boosts a classifier on the members' joined columns, which are taken as they are. `progress` hears of
    /// every round, and can cancel the fit.
    ///
    /// ```
    /// use arcmix::{Batch, BoostOptions, Context, FitData, Kind, Matrix, Member, Model, Outputs};
    ///
    /// # fn main() -> arcmix::Result<()> {
    /// // Four rows of two features.
    /// let features = [0.1f32, 5.0, 0.2, 3.0, 0.8, 4.0, 0.9, 6.0];
    /// let members = [Member::new(Kind::Raw, Matrix::new(&features, 2)?)];
    /// let (mut context, data) = (Context::new(0)?, FitData::new(&members, &[0, 0, 1, 1]));
    /// let model = Model::boost(&mut context, &data, &BoostOptions::default(), None)?;
    ///
    /// let (new_rows, mut labels) = ([Some(Matrix::new(&[0.95f32, 5.0, 0.0, 4.0], 2)?)], [0; 2]);
    /// model.predict(&mut context, &Batch::new(2, &new_rows), Outputs::new().labels(&mut labels))?;
    /// assert_eq!(labels, [1, 0]);
    /// # Ok(())
    /// # }
    /// ```
    pub fn boost(
        context: &mut Context,
        data: &FitData,
        options: &BoostOptions,
        progress: Option<&mut ProgressCallback>,
    ) -> Result<Self> {
        let classes = data.check()?.len();
        let description = Description::before_fit(Method::Boost, data, classes)?;
        let (boosted, boosting, estimate) =
            Boosted::fit(context, data, classes, options, Progress(progress))?;
        let opinions =
            Arc::new(Opinions::of_scores_only(memory::copied(boosted.prior())?, data.members.len())?);
        Self::from_boosted(Description { estimate, ..description }, boosted, boosting, opinions)
    }

    fn from_boosted(
        description: Description,
        boosted: Boosted,
        boosting: Boosting,
        opinions: Arc<Opinions>,
    ) -> Result<Self> {
        let (members, boosting) = (boosted.members().to_vec(), Some(boosted.counted(boosting)));
        Self::from_parts(Description { members, boosting, ..description }, Box::new(boosted), opinions)
    }

    pub(crate) fn boosted(&self) -> Result<(&Boosted, &Boosting)> {
        let predictor: &dyn Any = &*self.predictor;
        let method = self.description.method.name();
        (predictor.downcast_ref().zip(self.description.boosting.as_ref())).ok_or_else(|| {
            error!(InvalidArgument, "only a boosted model has rounds and units, and this one is {method}")
        })
    }

    /// The units of one copy of a boosted model, in the order of their rounds. Without bagging, `copy` is 0.
    pub fn units(&self, copy: usize) -> Result<&[Unit]> {
        Ok(self.boosted()?.0.network(copy)?.0)
    }

    /// What one copy's sums of votes are divided by, before the softmax that makes them probabilities.
    pub fn temperature(&self, copy: usize) -> Result<f32> {
        Ok(self.boosted()?.0.network(copy)?.1)
    }

    /// One copy of a bagged model, as a model of its own. Its probabilities can be a member of [`Self::fit`].
    pub fn bagged_copy(&self, copy: usize) -> Result<Self> {
        self.boosted_part(Some(copy), usize::MAX)
    }

    /// A boosted model with only its first `rounds` rounds. It keeps the temperature of the whole.
    pub fn first_rounds(&self, rounds: usize) -> Result<Self> {
        self.boosted_part(None, rounds)
    }

    fn boosted_part(&self, copy: Option<usize>, rounds: usize) -> Result<Self> {
        let (boosted, boosting) = self.boosted()?;
        let description = Description { estimate: None, ..self.description.clone() };
        Self::from_boosted(description, boosted.part(copy, rounds)?, boosting.clone(), self.opinions.clone())
    }
}

/// Reads back what a boosted model stored.
pub(super) fn restore(
    description: &Description,
    opinions: &Opinions,
    parameters: &Parameters,
) -> Result<Box<dyn Predictor>> {
    let boosting = description.boosting.as_ref();
    let boosting =
        boosting.ok_or_else(|| error!(ModelDamaged, "the boosted model does not describe its rounds"))?;
    Ok(Box::new(Boosted::restore(boosting, &description.members, &opinions.class_shares, parameters)?))
}
