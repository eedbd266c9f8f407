//! `arcmix predict`.

use std::path::PathBuf;

use anyhow::Result;
use arcmix::{Context, Model, Outputs, RowStatus};

use crate::numpy::{ArrayOutput, Output};
use crate::{members, terminal};

#[derive(clap::Args)]
#[group(id = "predict")]
pub struct Arguments {
    /// The model file.
    model: PathBuf,
    /// Write probabilities: float32, (rows, classes).
    #[arg(short, long, value_name = "PROBS.npy")]
    output: PathBuf,
    /// Also write the predicted classes: int32, (rows,).
    #[arg(long, value_name = "FILE.npy")]
    predicted_labels: Option<PathBuf>,
    /// Also write novelty, from 0 to 1 for a row unlike any fit row: float32, (rows,).
    #[arg(long, value_name = "FILE.npy")]
    novelty: Option<PathBuf>,
    /// Also write a mixture's log-densities before they are normalised: float32, (rows, classes).
    #[arg(long, value_name = "FILE.npy")]
    log_densities: Option<PathBuf>,
    /// Also write each member's log-densities in a mixture: float32, (rows, members, classes).
    #[arg(long, value_name = "FILE.npy")]
    member_log_densities: Option<PathBuf>,
    /// Flag bad rows here instead of failing: uint8, (rows,); 0 answered, 1 no member present, 2 invalid.
    #[arg(long, value_name = "FILE.npy")]
    status: Option<PathBuf>,
    /// Write each bagged copy's probabilities, as members for fit: float32, (copies, rows, classes).
    #[arg(long, conflicts_with_all = ["predicted_labels", "novelty", "log_densities", "member_log_densities", "status"])]
    each_copy: bool,
    #[command(flatten)]
    members: members::Arguments,
}

pub fn run(context: &mut Context, arguments: &Arguments) -> Result<String> {
    let model = Model::load(&arguments.model)?;
    let (description, mut members) = (model.description(), arguments.members.open()?);
    members.match_to(description)?;

    let (rows, classes) = (members.rows, description.classes);
    let mut named: Vec<PathBuf> = arguments.members.paths().chain([&arguments.model]).cloned().collect();
    if arguments.each_copy {
        crate::boost::copies::predict(context, &model, &members, Output::create(&arguments.output, &named)?)?;
        return Ok(String::new());
    }
    let mut create = |path: Option<&PathBuf>| {
        let output = path.map(|path| Output::create(path, &named)).transpose();
        named.extend(path.cloned());
        output
    };
    let mut floats = |path, shape: &[usize]| {
        create(path)?.map(|output| ArrayOutput::<f32>::new(output, shape)).transpose()
    };
    let mut floats = [
        floats(Some(&arguments.output), &[rows, classes])?,
        floats(arguments.novelty.as_ref(), &[rows])?,
        floats(arguments.log_densities.as_ref(), &[rows, classes])?,
        floats(arguments.member_log_densities.as_ref(), &[rows, members.count(), classes])?,
    ];
    let mut labels = create(arguments.predicted_labels.as_ref())?
        .map(|output| ArrayOutput::<i32>::new(output, &[rows]))
        .transpose()?;
    let mut status = create(arguments.status.as_ref())?
        .map(|output| ArrayOutput::<u8>::new(output, &[rows]))
        .transpose()?;

    let row_bytes = floats.iter().flatten().map(ArrayOutput::row_bytes).sum();
    let (mut statuses, mut unanswered) = (Vec::new(), 0);
    members.stream(
        row_bytes,
        |member| description.members[member].used,
        |rows, batch| {
            statuses.resize(rows.len(), RowStatus::ANSWERED);
            let mut outputs = Outputs::new().status(&mut statuses);
            let [probabilities, novelty, log_densities, member_log_densities] = floats
                .each_mut()
                .map(|array| array.as_mut().map(|array| array.block(rows.len())).transpose());
            (outputs.probabilities, outputs.novelty) = (probabilities?, novelty?);
            (outputs.log_densities, outputs.member_log_densities) = (log_densities?, member_log_densities?);
            outputs.labels = labels.as_mut().map(|array| array.block(rows.len())).transpose()?;
            model.predict(context, batch, outputs)?;
            if let Some(status) = &mut status {
                status.block(rows.len())?.copy_from_slice(bytemuck::cast_slice(&statuses));
                status.write_block()?;
            } else if statuses.contains(&RowStatus::INVALID) {
                // Without statuses to write, the library fails and says what is wrong with the row.
                model.predict(context, batch, Outputs::new().labels(&mut vec![0; rows.len()]))?;
            } else {
                unanswered += statuses.iter().filter(|&&status| status == RowStatus::NO_MEMBERS).count();
            }
            floats.iter_mut().flatten().try_for_each(ArrayOutput::write_block)?;
            labels.iter_mut().try_for_each(ArrayOutput::write_block)
        },
    )?;

    let outputs = floats.into_iter().flatten().map(ArrayOutput::into_output);
    Output::commit_all(
        outputs
            .chain(labels.map(ArrayOutput::into_output))
            .chain(status.map(ArrayOutput::into_output))
            .collect(),
    )?;
    if unanswered > 0 {
        terminal::tell(&format!(
            "{unanswered} of {rows} rows have no used member, and got the class prior; --status shows which"
        ));
    }
    Ok(String::new())
}
