//! `arcmix fit`.

use anyhow::Result;
use arcmix::{Context, FitOptions, Kind, MeanEstimator, Method, Model};

use crate::fit_input;

#[derive(Clone, Copy, clap::ValueEnum)]
enum MethodName {
    /// Judges the members jointly; the most accurate. The model holds up to 1,000 fit rows
    Auto,
    /// The paper's mixture of Gaussians; the smallest and fastest
    Gaussian,
    /// The paper's mixture of kernel density estimates. The model holds every fit row
    Kde,
}

#[derive(clap::Args)]
#[group(id = "fit")]
pub struct Arguments {
    #[command(flatten)]
    input: fit_input::Arguments,
    /// How to combine the members.
    #[arg(long, default_value = "auto")]
    method: MethodName,
    /// Use at most this many members, so that the rest need not be run.
    #[arg(long, value_name = "K")]
    max_members: Option<usize>,
    /// Seeds the sampling of rows.
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// Give every class the same prior, not its share of the fit rows.
    #[arg(long, help_heading = MIXTURES)]
    equal_priors: bool,
    /// Find class means with the paper's one-pass estimator.
    #[arg(long, help_heading = MIXTURES)]
    incremental_mean: bool,
    /// Descend on the weights with this fixed step, not a line search.
    #[arg(long, value_name = "STEP", help_heading = MIXTURES)]
    fixed_step: Option<f64>,
    /// The most steps of that descent [default: 10000]
    #[arg(long, value_name = "N", help_heading = MIXTURES)]
    max_steps: Option<usize>,
}

const MIXTURES: &str = "For gaussian and kde";

pub fn run(context: &mut Context, arguments: &Arguments) -> Result<String> {
    let mut options = FitOptions::new(match arguments.method {
        MethodName::Auto => Method::Auto,
        MethodName::Gaussian => Method::Gaussian,
        MethodName::Kde => Method::Kde,
    });
    options.max_members = arguments.max_members;
    options.seed = arguments.seed;
    options.equal_priors = arguments.equal_priors;
    options.mean_estimator =
        if arguments.incremental_mean { MeanEstimator::Incremental } else { MeanEstimator::Converged };
    options.fixed_step = arguments.fixed_step;
    options.max_steps = arguments.max_steps;
    arguments
        .input
        .fit_and_save(Kind::Probs, |data, progress| Model::fit(context, data, &options, Some(progress)))
}
