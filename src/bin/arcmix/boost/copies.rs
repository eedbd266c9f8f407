//! `arcmix predict --each-copy`: a bagged model's copies, as members for `arcmix fit`.

use anyhow::{Context as _, Result};
use arcmix::{Context, Model, Outputs};

use crate::members::Members;
use crate::numpy::{ArrayOutput, Output};

/// Writes the probabilities as (copies, rows, classes).
pub fn predict(context: &mut Context, model: &Model, members: &Members, output: Output) -> Result<()> {
    let description = model.description();
    let boosting = description.boosting.as_ref().context("--each-copy needs a model from arcmix boost")?;
    let shape = [boosting.copies, members.rows, description.classes];
    let (mut output, mut block) = (ArrayOutput::<f32>::new(output, &shape)?.into_output(), Vec::new());
    for copy in 0..boosting.copies {
        let copy = model.bagged_copy(copy)?;
        members.stream(
            description.classes * size_of::<f32>(),
            |member| copy.description().members[member].used,
            |rows, batch| {
                block.resize(rows.len() * description.classes, 0.0);
                copy.predict(context, batch, Outputs::new().probabilities(&mut block))?;
                output.write(bytemuck::cast_slice(&block))
            },
        )?;
    }
    output.commit()
}
