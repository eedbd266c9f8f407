//! `arcmix eval`.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use arcmix::{Context, Description, Evaluation, Evaluator, Gain, Model, Scores};

use crate::boost::curve;
use crate::numpy::{self, Output};
use crate::terminal::{percent, table};
use crate::{info, labels, members, plot};

#[derive(clap::Args)]
#[group(id = "eval")]
pub struct Arguments {
    /// The model file.
    model: PathBuf,
    /// A class per row, counted from 0, or one-hot rows.
    #[arg(long, value_name = "Y.npy")]
    labels: PathBuf,
    /// Print JSON, not a table.
    #[arg(long)]
    json: bool,
    /// Also draw the comparison and a reliability diagram; for a boosted model, error against rounds.
    #[arg(long, value_name = "FILE.svg", value_parser = plot::path())]
    plot: Option<PathBuf>,
    /// Another boosted model to draw in the same plot. May be repeated.
    #[arg(long, value_name = "MODEL", requires = "plot")]
    beside: Vec<PathBuf>,
    #[command(flatten)]
    members: members::Arguments,
}

pub fn run(context: &mut Context, arguments: &Arguments) -> Result<String> {
    let model = Model::load(&arguments.model)?;
    let (mut members, label_file) = (arguments.members.open()?, numpy::open_one(&arguments.labels)?);
    members.match_to(model.description())?;
    members.check_labels(&label_file)?;
    let inputs =
        arguments.members.paths().chain([&arguments.model, &arguments.labels]).chain(&arguments.beside);
    let picture = arguments.plot.as_ref().map(|path| Output::create(path, inputs)).transpose()?;

    let (labels, mut evaluator) = (labels::read(&label_file)?, Evaluator::new(&model)?);
    members.stream(
        0,
        |_| true,
        |rows, batch| {
            evaluator.add(context, batch, &labels[rows.clone()]).map_err(|error| match error.member() {
                None => anyhow!("{}: {}", label_file.origin, error.offset_row(rows.start)),
                Some(_) => error.into(),
            })
        },
    )?;
    let evaluation = evaluator.finish()?;
    if let Some(mut picture) = picture {
        let svg = match model.description().boosting.is_some() || !arguments.beside.is_empty() {
            true => curve::plot(
                context,
                [&arguments.model].into_iter().chain(&arguments.beside),
                &members,
                &labels,
            )?,
            false => plot::evaluation(model.description(), &evaluation)?,
        };
        picture.write(svg.as_bytes())?;
        picture.commit()?;
    }
    Ok(if arguments.json {
        format!("{}\n", json(model.description(), &evaluation))
    } else {
        report(model.description(), &evaluation)
    })
}

fn json(model: &Description, evaluation: &Evaluation) -> serde_json::Value {
    let mut json = serde_json::json!(evaluation);
    json["method"] = model.method.name().into();
    json["member_names"] = model.members.iter().map(|member| member.name.clone()).collect();
    json
}

fn report(model: &Description, evaluation: &Evaluation) -> String {
    let row = |name: String, scores: &Scores| {
        let [log_loss, brier, calibration] =
            [scores.log_loss, scores.brier, scores.calibration_error].map(|value| format!("{value:.4}"));
        [name, scores.rows.to_string(), percent(scores.accuracy), log_loss, brier, calibration]
    };
    let members = evaluation.members.iter().enumerate();
    let members =
        members.filter_map(|(index, scores)| Some(row(info::member_label(model, index), scores.as_ref()?)));
    let average = evaluation.average.iter().map(|scores| row(plot::average_label(evaluation), scores));
    let rows =
        members.chain(average).chain([row(format!("model ({})", model.method.name()), &evaluation.model)]);
    table(["", "rows", "accuracy", "log loss", "Brier", "calibration error"], rows)
        + &evaluation.gain.map_or(String::new(), verdict)
}

fn verdict(Gain { accuracy, log_loss, .. }: Gain) -> String {
    let conclusion = match (log_loss.low > 0.0, log_loss.high < 0.0) {
        (true, _) => "the model beats the plain average",
        (_, true) => "the plain average beats the model",
        _ => "these rows cannot tell the model from the plain average",
    };
    let [points, low, high] = [accuracy.mean, accuracy.low, accuracy.high].map(|share| 100.0 * share);
    format!(
        "\nGain over the plain average, with paired 95% intervals:\n  accuracy  {points:+.2} points ({low:+.2} to {high:+.2})\n  \
         log loss  {:+.4} ({:+.4} to {:+.4})\nBy log loss, {conclusion}.\n",
        log_loss.mean, log_loss.low, log_loss.high
    )
}
