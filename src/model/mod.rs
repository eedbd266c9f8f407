//! One handle over every kind of model.

mod boost;
mod description;
mod evaluate;
mod file;

use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

pub use description::{Description, FORMAT_VERSION};
pub use evaluate::{Evaluation, Evaluator};

use crate::atomic_file::AtomicFile;
use crate::context::{Context, Progress, ProgressCallback};
use crate::data::{Batch, FitData, Outputs, Predictor};
use crate::ensemble::opinions::Opinions;
use crate::ensemble::{self, FitOptions};
use crate::error::{Result, ensure, error};
use crate::parameters::Parameters;
use crate::{limits, memory};

/// A fitted model. It is immutable, so threads can share it, each with its own [`Context`].
pub struct Model {
    description: Description,
    predictor: Box<dyn Predictor>,
    opinions: Arc<Opinions>,
    fingerprint: u64,
}

impl Model {
    /// Fits a model that combines the members. `progress` hears of long fits, and can cancel them.
    pub fn fit(
        context: &mut Context,
        data: &FitData,
        options: &FitOptions,
        progress: Option<&mut ProgressCallback>,
    ) -> Result<Self> {
        let class_counts = data.check()?;
        let description = Description::before_fit(options.method, data, class_counts.len())?;
        let fitted = ensemble::fit(context, data, &class_counts, options, Progress(progress))?;
        let members = data.describe(&fitted.weights);
        let description =
            Description { members, estimate: fitted.estimate, descent: fitted.descent, ..description };
        Self::from_parts(description, fitted.predictor, fitted.opinions)
    }

    fn from_parts(
        description: Description,
        predictor: Box<dyn Predictor>,
        opinions: Arc<Opinions>,
    ) -> Result<Self> {
        let mut model = Self { description, predictor, opinions, fingerprint: 0 };
        model.fingerprint = file::write(&model.description, &model.parameters()?, |_| Ok(()))?;
        Ok(model)
    }

    /// What the model holds.
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// The checksum of the model's file: equal models have equal fingerprints.
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    /// The description as one line of JSON, with the fingerprint, and each member's weight and use as arrays.
    pub fn to_json(&self) -> String {
        let members = &self.description.members;
        let mut json = serde_json::json!(self.description);
        json["fingerprint"] = format!("{:016x}", self.fingerprint).into();
        json["weights"] = members.iter().map(|member| member.weight).collect();
        json["used"] = members.iter().map(|member| member.used).collect();
        json.to_string()
    }

    /// Answers every row of `batch`. A row's answer does not depend on the rows around it, beyond rounding.
    ///
    /// ```
    /// use arcmix::{Batch, Context, Matrix, Model, Outputs, RowStatus};
    /// # use arcmix::{FitData, FitOptions, Kind, Member};
    ///
    /// # fn main() -> arcmix::Result<()> {
    /// let mut context = Context::new(1)?;
    /// # let members = [Member::new(Kind::Probs, Matrix::new(&[0.9f32, 0.1, 0.2, 0.8], 2)?); 2];
    /// # let data = FitData::new(&members, &[0, 1]);
    /// # let file = Model::fit(&mut context, &data, &FitOptions::default(), None)?.to_bytes()?;
    /// let model = Model::from_bytes(&file)?; // Of two members and two classes.
    ///
    /// // The second member timed out, and the first one's last row is bad.
    /// let members = [Some(Matrix::new(&[0.1f32, 0.9, f32::NAN, 0.5], 2)?), None];
    /// let (mut labels, mut statuses) = ([0; 2], [RowStatus::ANSWERED; 2]);
    /// let outputs = Outputs::new().labels(&mut labels).status(&mut statuses);
    /// model.predict(&mut context, &Batch::new(2, &members), outputs)?;
    /// assert_eq!((labels[0], statuses), (1, [RowStatus::ANSWERED, RowStatus::INVALID]));
    /// # Ok(())
    /// # }
    /// ```
    pub fn predict(&self, context: &mut Context, batch: &Batch, outputs: Outputs) -> Result<()> {
        let Description { method, classes, ref members, .. } = self.description;
        batch.check(members)?;
        outputs.check(batch.rows(), members.len(), classes)?;
        ensure!(
            method.is_mixture() || !outputs.wants_densities(),
            InvalidArgument,
            "only gaussian and kde models have log-densities, and this one is {}",
            method.name()
        );
        self.predict_checked(context, batch, outputs)
    }

    /// Only the probabilities, rows × classes, in a new vector.
    pub fn probabilities(&self, context: &mut Context, batch: &Batch) -> Result<Vec<f32>> {
        let mut probabilities = memory::zeroed(batch.rows().saturating_mul(self.description.classes))?;
        self.predict(context, batch, Outputs::new().probabilities(&mut probabilities))?;
        Ok(probabilities)
    }

    fn predict_checked(&self, context: &mut Context, batch: &Batch, outputs: Outputs) -> Result<()> {
        let level = context.level();
        context.run(self.predictor.work(batch.rows()), outputs.into_buffers(), |rows, buffers, scratch| {
            let first_row = rows.start;
            let answered =
                self.predictor.predict(level, &batch.slice(rows), Outputs::from_buffers(buffers), scratch);
            answered.map_err(|error| error.offset_row(first_row))
        })
    }

    /// Grows the context's scratch memory, so that predicting up to `max_rows` rows with this model allocates
    /// nothing and takes no lock. Only a context's own thread pool still does both, to wake its threads.
    pub fn reserve(&self, context: &mut Context, max_rows: usize) -> Result<()> {
        let rows = max_rows.min(self.predictor.work(usize::MAX / 2).chunk);
        context.scratches().try_for_each(|scratch| self.predictor.reserve(rows, scratch))
    }

    fn parameters(&self) -> Result<Parameters<'static>> {
        let mut parameters = Parameters::default();
        self.opinions.store(&mut parameters)?;
        self.predictor.store(&mut parameters)?;
        Ok(parameters)
    }

    /// The bytes of the model's file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        file::write(&self.description, &self.parameters()?, |part| {
            bytes.try_reserve(part.len()).map_err(|cause| error!(OutOfMemory, "{cause}"))?;
            bytes.extend_from_slice(part);
            Ok(())
        })?;
        Ok(bytes)
    }

    /// Reads the bytes of a model file. The model does not borrow them.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (description, parameters, fingerprint) = file::read(bytes)?;
        let opinions = Arc::new(Opinions::restore(&description.members, description.classes, &parameters)?);
        let predictor = match description.method {
            ensemble::Method::Boost => boost::restore(&description, &opinions, &parameters)?,
            method => ensemble::restore(method, &description.members, &opinions, &parameters)?,
        };
        Ok(Self { description, predictor, opinions, fingerprint })
    }

    /// Writes a temporary file, syncs it and renames it to `path`. A failure leaves an old file as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let failed = |cause| error!(Io, "cannot write {:?}: {cause}", path.as_ref());
        let mut target = AtomicFile::create(path.as_ref()).map_err(failed)?;
        file::write(&self.description, &self.parameters()?, |part| target.write_all(part).map_err(failed))?;
        target.commit().map_err(failed)
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let failed = |cause| error!(Io, "cannot read {path:?}: {cause}");
        let mut source = std::fs::File::open(path).map_err(failed)?;
        let size = source.metadata().map_err(failed)?.len();
        let mut read = || {
            file::check_size(size)?;
            // The start alone shows a file of another kind, however large or endless.
            let mut bytes = Vec::new();
            (&mut source).take(file::OPENING_BYTES as u64).read_to_end(&mut bytes).map_err(failed)?;
            file::check_opening(&bytes)?;
            memory::reserve(&mut bytes, size as usize)?;
            (&mut source).take(limits::MAX_MODEL_BYTES).read_to_end(&mut bytes).map_err(failed)?;
            Self::from_bytes(&bytes)
        };
        read().map_err(|error| {
            if error.kind() == crate::ErrorKind::Io { error } else { error.about(format_args!("{path:?}")) }
        })
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.description.fmt(f)
    }
}
