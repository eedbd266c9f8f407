//! The command, run as a user runs it.

mod eval;
mod files;
mod fit;
#[cfg(target_os = "linux")]
mod interruptions;
#[cfg(target_os = "linux")]
mod limits;
mod names;
mod predict;

use crate::support::command::Folder;
use crate::support::data::Set;

const FIT: &str = "fit --input logits --labels fit_labels.npy";

/// 300 rows to fit on and 300 to test on, of 4 members and 3 classes.
fn sets() -> (Set, Set) {
    Set::synthetic(1, 4, 600, 3).split(300)
}

/// A folder with those sets as `fit.npy` and `test.npy`, and their labels.
fn folder() -> Folder {
    let (folder, (fit, test)) = (Folder::new(), sets());
    folder.save("fit", &fit);
    folder.save("test", &test);
    folder
}

#[test]
fn the_demo_needs_no_file_and_shows_auto_ahead() {
    let printed = Folder::new().run("demo");
    // The members run, the accuracy and the log loss.
    let scores = |name: &str| {
        let line = printed.lines().find_map(|line| line.strip_prefix(&format!("{name}  "))).unwrap();
        let mut numbers =
            line.split_whitespace().map(|word| word.trim_end_matches('%').parse::<f64>().unwrap());
        [(); 3].map(|()| numbers.next().unwrap())
    };
    let [member, average, gaussian, kde, auto, budget] =
        ["mean member", "plain average", "gaussian", "kde", "auto", "auto --max-members 3"].map(scores);
    assert!(member[2] > average[2] && average[2] > auto[2] && auto[1] > average[1], "{printed}");
    assert!(gaussian[1] > 75.0 && kde[1] > 75.0 && budget[0] <= 3.0 && budget[2] < average[2], "{printed}");
    assert!(printed.contains("Fashion-MNIST (Zalando Research") && printed.matches(" ms").count() == 10);
}

#[test]
fn help_version_and_completions_go_to_standard_output() {
    let folder = Folder::new();
    assert_eq!(folder.run("--version"), format!("arcmix {}\n", env!("CARGO_PKG_VERSION")));
    for command in ["demo", "fit", "boost", "predict", "eval", "info"] {
        assert!(folder.run(&format!("{command} --help")).contains("--threads"), "{command}");
    }
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert!(folder.run(&format!("completions {shell}")).contains("max-members"), "{shell}");
    }
}

#[test]
fn a_wrong_command_line_gets_one_line() {
    let folder = folder();
    folder.refuses("fitt", &["fitt", "fit"]);
    folder.refuses("fit fit.npy", &["--labels", "--output"]);
    folder.refuses(&format!("{FIT} -o m --method best fit.npy"), &["best", "auto, gaussian, kde"]);
    folder.refuses(&format!("{FIT} -o m --threads many fit.npy"), &["many", "--threads"]);
    folder.refuses("completions cmd", &["cmd", "bash"]);
}

#[test]
fn the_manual_names_every_flag_of_the_ensemble_commands() {
    let manual = include_str!("../../../docs/command.md");
    for command in ["fit", "predict", "eval", "info"] {
        let help = Folder::new().run(&format!("{command} -h"));
        let flags = help.split_whitespace().filter(|word| word.starts_with("--") && *word != "--help");
        for flag in flags.map(|flag| flag.trim_end_matches(|c: char| !c.is_alphabetic())) {
            assert!(manual.contains(flag), "{command} {flag}");
        }
    }
}
