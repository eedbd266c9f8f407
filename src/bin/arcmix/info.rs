//! `arcmix info`, and the summary that ends a fit.

use std::path::PathBuf;

use anyhow::Result;
use arcmix::{Description, EstimateBasis, Model};

use crate::numpy::Output;
use crate::terminal::{percent, printable, table};
use crate::{boost, plot};

#[derive(clap::Args)]
pub struct Arguments {
    /// The model file.
    model: PathBuf,
    /// Print JSON.
    #[arg(long)]
    json: bool,
    /// Also draw a boosted model's strongest filters on its image grid, or else its layers.
    #[arg(long, value_name = "FILE.svg", value_parser = plot::path())]
    plot: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<String> {
    let model = Model::load(&arguments.model)?;
    if let Some(path) = &arguments.plot {
        let mut picture = Output::create(path, [&arguments.model])?;
        picture.write(boost::picture::plot(&model)?.as_bytes())?;
        picture.commit()?;
    }
    if arguments.json {
        return Ok(model.to_json() + "\n");
    }
    let description = model.description();
    let mut lines = vec![format!(
        "Format version {}, fingerprint {:016x}.",
        description.format_version,
        model.fingerprint()
    )];
    if !description.class_names.is_empty() {
        lines.push(format!("Classes: {}", description.class_names.join(", ")));
    }
    lines.extend(description.metadata.iter().map(|(key, value)| format!("{key} = {value}")));
    let members = description.members.iter().enumerate().map(|(index, member)| {
        let weight = if member.used { format!("{:.4}", member.weight) } else { "unused".into() };
        [member_label(description, index), member.kind.name().into(), member.columns.to_string(), weight]
    });
    let details: String = lines.iter().map(|line| printable(line) + "\n").collect();
    Ok(format!("{}{details}\n{}", summary(description), table(["", "kind", "columns", "weight"], members)))
}

pub fn member_label(model: &Description, index: usize) -> String {
    model.members[index]
        .name
        .as_ref()
        .map_or_else(|| format!("member {index}"), |name| format!("{index}: {}", printable(name)))
}

pub fn summary(model: &Description) -> String {
    let used: Vec<String> = (0..model.members.len())
        .filter(|&index| model.members[index].used)
        .map(|index| index.to_string())
        .collect();
    let usage = match model.members.len() {
        1 => "its one member".to_owned(),
        all if all == used.len() => format!("all {all} members"),
        all => format!("{} of {all} members ({})", used.len(), used.join(", ")),
    };
    let mut text = format!(
        "{} model of {} classes from {} rows, using {usage}.\n",
        model.method.name(),
        model.classes,
        model.fit_rows
    );
    text.extend(model.boosting.as_ref().map(boost::summary));
    if let Some(descent) = model.descent {
        let ending = if descent.converged { "converged" } else { "not converged" };
        text += &format!("Weights: loss {:.6} after {} steps, {ending}.\n", descent.loss, descent.steps);
    }
    if let Some(estimate) = model.estimate {
        let basis = if estimate.basis == EstimateBasis::HeldOut {
            "Held-out estimate"
        } else {
            "Score on the fit rows, not held out"
        };
        text += &format!(
            "{basis}: accuracy {}, log loss {:.4}.\n",
            percent(estimate.accuracy),
            estimate.log_loss
        );
    }
    text
}
