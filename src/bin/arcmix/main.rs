//! The `arcmix` command. It reads NumPy files, calls the library, and prints or plots what comes back.

mod boost;
mod demo;
mod eval;
mod fit;
mod fit_input;
mod info;
mod labels;
mod members;
mod numpy;
mod plot;
mod predict;
mod terminal;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use arcmix::Context;
use clap::{CommandFactory, Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  arcmix fit --labels labels.npy -o model.arcmix first.npy second.npy third.npy
  arcmix predict model.arcmix -o probabilities.npy first.npy second.npy third.npy";

/// Combines the outputs of trained classifiers into one better prediction, without retraining them.
#[derive(Parser)]
#[command(name = "arcmix", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Threads to work on; 0 for as many as the process may use. Results do not depend on it.
    #[arg(long, global = true, default_value_t = 0, value_name = "N", display_order = 100)]
    threads: usize,
}

#[derive(Subcommand)]
enum Command {
    /// Compare the methods on built-in outputs of 20 Fashion-MNIST networks.
    Demo,
    /// Fit a model that combines members.
    Fit(fit::Arguments),
    /// Boost a classifier on raw features, or on members' outputs.
    Boost(Box<boost::Arguments>),
    /// Write a model's probabilities for new rows.
    Predict(predict::Arguments),
    /// Score a model, each member and their plain average on labelled rows.
    Eval(eval::Arguments),
    /// Describe a model.
    Info(info::Arguments),
    /// Print a completion script for a shell.
    Completions {
        /// The shell.
        shell: clap_complete::Shell,
    },
}

fn run(arguments: Arguments) -> Result<()> {
    let context = || Context::new(arguments.threads);
    let report = match arguments.command {
        Command::Demo => demo::run(&mut context()?)?,
        Command::Fit(arguments) => fit::run(&mut context()?, &arguments)?,
        Command::Boost(arguments) => boost::run(&mut context()?, &arguments)?,
        Command::Predict(arguments) => predict::run(&mut context()?, &arguments)?,
        Command::Eval(arguments) => eval::run(&mut context()?, &arguments)?,
        Command::Info(arguments) => info::run(&arguments)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "arcmix", &mut script);
            String::from_utf8(script)?
        }
    };
    match io::stdout().write_all(report.as_bytes()) {
        // The work is done, and whoever read the report has seen enough of it.
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => anyhow::Context::context(written, "cannot write to standard output"),
    }
}

fn fail(message: &str, code: u8) -> ExitCode {
    terminal::tell(message);
    ExitCode::from(code)
}

fn main() -> ExitCode {
    match Arguments::try_parse() {
        Ok(arguments) => {
            run(arguments).map_or_else(|error| fail(&format!("{error:#}"), 1), |()| ExitCode::SUCCESS)
        }
        Err(usage)
            if usage.use_stderr()
                && usage.kind() != clap::error::ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand =>
        {
            let text = usage.to_string();
            let cause = text.trim_start_matches("error: ").split("\n\nUsage").next().unwrap_or(&text);
            fail(&cause.split_whitespace().collect::<Vec<_>>().join(" "), 2)
        }
        Err(help) => help.exit(),
    }
}
