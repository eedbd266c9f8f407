//! `arcmix demo`: every method on real outputs that are built in.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use arcmix::{Batch, Context, FitData, FitOptions, Kind, Matrix, Member, Method, Model, Outputs};

use crate::labels;
use crate::members::{Loaded, Members};
use crate::numpy::Array;
use crate::terminal::{percent, table};

const BUDGET: usize = 3;

struct Part {
    members: Members,
    loaded: Loaded,
    labels: Vec<i32>,
}

impl Part {
    fn new(logits: &'static [u8], labels: &'static [u8]) -> Result<Self> {
        let members = Members::new(vec![Some(Array::built_in(logits)?)], None)?;
        let mut loaded = Loaded::default();
        members.load(0..members.rows, |_| true, &mut loaded)?;
        Ok(Self { members, loaded, labels: labels::read(&Array::built_in(labels)?)? })
    }
}

fn timed<T>(work: impl FnOnce() -> arcmix::Result<T>) -> Result<(T, Duration)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed()))
}

fn row(
    name: &str,
    members: usize,
    accuracy: f64,
    log_loss: f64,
    fit: Option<Duration>,
    predict: Duration,
) -> [String; 6] {
    let shown = |time: Duration| format!("{:.2} ms", 1e3 * time.as_secs_f64());
    [
        name.into(),
        members.to_string(),
        percent(accuracy),
        format!("{log_loss:.4}"),
        fit.map_or("-".into(), shown),
        shown(predict),
    ]
}

fn predict_time(context: &mut Context, model: &Model, batch: &Batch) -> Result<Duration> {
    let mut probabilities = vec![0.0; batch.rows() * model.description().classes];
    model.reserve(context, batch.rows())?;
    Ok(timed(|| model.predict(context, batch, Outputs::new().probabilities(&mut probabilities)))?.1)
}

/// The time that averaging some members takes. Fitted on one row, `auto` is their plain average.
fn averaging_time(context: &mut Context, matrices: &[Option<Matrix>], labels: &[i32]) -> Result<Duration> {
    let first_row = matrices.iter().flatten().map(|matrix| matrix.slice_rows(0..1));
    let members: Vec<Member> = first_row.map(|matrix| Member::new(Kind::Logits, matrix)).collect();
    let model = Model::fit(context, &FitData::new(&members, &labels[..1]), &FitOptions::default(), None)?;
    predict_time(context, &model, &Batch::new(labels.len(), matrices))
}

pub fn run(context: &mut Context) -> Result<String> {
    let fit = Part::new(include_bytes!("fit_logits.npy"), include_bytes!("fit_labels.npy"))?;
    let test = Part::new(include_bytes!("test_logits.npy"), include_bytes!("test_labels.npy"))?;
    let members = fit.members.matrices(&fit.loaded)?.into_iter().flatten();
    let members: Vec<Member> = members.map(|matrix| Member::new(Kind::Logits, matrix)).collect();
    let (data, matrices) = (FitData::new(&members, &fit.labels), test.members.matrices(&test.loaded)?);
    let batch = Batch::new(test.labels.len(), &matrices);

    let mut rows = Vec::new();
    for (method, budget) in
        [(Method::Gaussian, None), (Method::Kde, None), (Method::Auto, None), (Method::Auto, Some(BUDGET))]
    {
        let mut options = FitOptions::new(method);
        options.max_members = budget;
        let (model, fit_time) = timed(|| Model::fit(context, &data, &options, None))?;
        let predict_time = predict_time(context, &model, &batch)?;
        let evaluation = model.evaluate(context, &batch, &test.labels)?;
        if rows.is_empty() {
            let mean = |of: fn(&arcmix::Scores) -> f64| {
                evaluation.members.iter().flatten().map(of).sum::<f64>() / members.len() as f64
            };
            rows.push(row(
                "mean member",
                1,
                mean(|scores| scores.accuracy),
                mean(|scores| scores.log_loss),
                None,
                averaging_time(context, &matrices[..1], &test.labels)?,
            ));
            let average = evaluation.average.as_ref().context("the demo's members have an average")?;
            let time = averaging_time(context, &matrices, &test.labels)?;
            rows.push(row("plain average", members.len(), average.accuracy, average.log_loss, None, time));
        }
        let name =
            budget.map_or(method.name().into(), |budget| format!("{} --max-members {budget}", method.name()));
        let used = model.description().members.iter().filter(|member| member.used).count();
        rows.push(row(
            &name,
            used,
            evaluation.model.accuracy,
            evaluation.model.log_loss,
            Some(fit_time),
            predict_time,
        ));
    }
    Ok(format!(
        "{} small CNNs on Fashion-MNIST (Zalando Research, MIT licence): fitted on {} rows, scored on {} others.\n\
         Threads: {}. Instruction set: {}.\n\n{}",
        members.len(),
        fit.labels.len(),
        test.labels.len(),
        context.threads(),
        context.instruction_set().name(),
        table(["", "members run", "accuracy", "log loss", "fit", "predict"], rows)
    ))
}
