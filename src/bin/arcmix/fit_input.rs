//! What every command that fits a model takes, and how it ends.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use arcmix::limits::MAX_FIT_ROWS;
use arcmix::{FitData, Kind, Member, Model, ProgressCallback};

use crate::members::{self, Loaded, Members};
use crate::numpy::{self, Output};
use crate::terminal::Progress;
use crate::{info, labels};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Input {
    /// Class probabilities; one column is that of class 1
    Probs,
    /// Logits or log-probabilities; one column is the logit of class 1
    Logits,
    /// Feature vectors of any width, whose scale and sign do not matter
    Features,
    /// Any finite values as they are, for boosting
    Raw,
}

impl From<Input> for Kind {
    fn from(input: Input) -> Self {
        match input {
            Input::Probs => Self::Probs,
            Input::Logits => Self::Logits,
            Input::Features => Self::Features,
            Input::Raw => Self::Raw,
        }
    }
}

#[derive(clap::Args)]
#[group(id = "fit_input")]
pub struct Arguments {
    /// A class per row, counted from 0, or one-hot rows.
    #[arg(long, value_name = "Y.npy")]
    labels: PathBuf,
    /// The model file to write.
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// What the members hold: one kind for all, or one each separated by commas [default: probs; raw for boost]
    #[arg(long, value_delimiter = ',', value_name = "KINDS")]
    input: Vec<Input>,
    /// The number of classes, when no member has a column per class [default: the largest label plus one]
    #[arg(long, value_name = "N")]
    classes: Option<usize>,
    /// A name per class, separated by commas.
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    class_names: Vec<String>,
    /// A name per member, separated by commas [default: those of the files or .npz entries]
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    member_names: Vec<String>,
    /// Text for the model to keep. May be repeated.
    #[arg(long, value_name = "KEY=VALUE")]
    metadata: Vec<String>,
    #[command(flatten)]
    members: members::Arguments,
}

impl Arguments {
    /// Refuses a model file that would replace one of a command's own further inputs.
    pub fn check_output<'a>(&self, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
        Output::check_distinct(&self.output, inputs)
    }

    fn check(&self, files: &Members) -> Result<()> {
        let (count, rows, names) = (files.count(), files.rows, self.member_names.len());
        ensure!(files.are_all_given(), "a fit needs every member, so none can be `none`");
        members::check_list("--input", &self.input, count)?;
        ensure!([0, count].contains(&names), "--member-names has {names} names for {count} members");
        ensure!(rows <= MAX_FIT_ROWS, "{rows} rows is past the limit of {MAX_FIT_ROWS}");
        // Both are slips that a pattern such as *.npy makes easy.
        let labels = self.labels.canonicalize()?;
        ensure!(
            !self.members.paths().any(|path| path.canonicalize().is_ok_and(|path| path == labels)),
            "{}: the labels are also given as a member; leave them out of the members",
            self.labels.display()
        );
        ensure!(
            !(self.output.is_file() && numpy::open(&self.output).is_ok()),
            "{}: it is a NumPy file, which the model would destroy; name the model file after -o",
            self.output.display()
        );
        Ok(())
    }

    fn metadata(&self) -> Result<BTreeMap<String, String>> {
        let mut metadata = BTreeMap::new();
        for entry in &self.metadata {
            let (key, value) =
                entry.split_once('=').with_context(|| format!("--metadata {entry} is not KEY=VALUE"))?;
            ensure!(
                metadata.insert(key.into(), value.into()).is_none(),
                "--metadata gives the key {key} twice"
            );
        }
        Ok(metadata)
    }

    /// Reads the files, runs `fit` on them, saves its model, and returns a summary.
    pub fn fit_and_save(
        &self,
        default_kind: Kind,
        fit: impl FnOnce(&FitData, &mut ProgressCallback) -> arcmix::Result<Model>,
    ) -> Result<String> {
        let (files, label_file) = (self.members.open()?, numpy::open_one(&self.labels)?);
        files.check_labels(&label_file)?;
        let kind_of = |member| members::value_for(&self.input, member).map_or(default_kind, Kind::from);
        self.check(&files)?;
        files.check_kinds(kind_of)?;
        let metadata = self.metadata()?;
        let mut output = Output::create(&self.output, self.members.paths().chain([&self.labels]))?;

        let (labels, mut loaded) = (labels::read(&label_file)?, Loaded::default());
        files.check_none_is(&labels)?;
        files.load(0..files.rows, |_| true, &mut loaded)?;
        let members = files.matrices(&loaded)?.into_iter().flatten().enumerate().map(|(index, matrix)| {
            let mut member = Member::new(kind_of(index), matrix);
            member.name = self.member_names.get(index).map(String::as_str).or(files.name(index));
            member
        });
        let members: Vec<Member> = members.collect();
        let mut data = FitData::new(&members, &labels);
        (data.present, data.classes) = (loaded.present.as_deref(), self.classes);
        (data.class_names, data.metadata) = (self.class_names.clone(), metadata);

        let (start, progress) = (Instant::now(), Progress::new());
        let fitted = fit(&data, &mut |stage, fraction| {
            progress.show(stage, fraction);
            true
        });
        drop(progress);
        let model = fitted.map_err(|error| match (error.member(), error.row()) {
            (None, Some(_)) => anyhow!("{}: {error}", label_file.origin),
            _ => files.locate(error),
        })?;
        let seconds = start.elapsed().as_secs_f64();
        let bytes = model.to_bytes()?;
        output.write(&bytes)?;
        output.commit()?;
        let saved = format!("Fitted in {seconds:.2} s; wrote {} bytes to {:?}.\n", bytes.len(), self.output);
        // A summary after the model's own bytes would spoil them.
        Ok(if self.output == Path::new("/dev/stdout") {
            String::new()
        } else {
            info::summary(model.description()) + &saved
        })
    }
}
