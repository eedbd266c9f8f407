//! The programs in c_examples/.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_3, FRAC_PI_6};
use std::fs;

use crate::workshop::{Workshop, in_repository, output_of, static_library};

/// The numbers on the lines that start with `label`.
fn numbers(printed: &str, label: &str) -> Vec<f64> {
    let lines = printed.lines().filter_map(|line| line.strip_prefix(label));
    lines.flat_map(str::split_whitespace).filter_map(|word| word.parse().ok()).collect()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let is_close = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() <= tolerance);
    assert!(found.len() == expected.len() && is_close, "{found:?} is not {expected:?}");
}

/// In the order of their names, since serve.c reads what fit.c wrote.
#[test]
fn every_example_runs_on_the_static_library() {
    let files = fs::read_dir(in_repository("c_examples")).unwrap().map(|entry| entry.unwrap().path());
    let mut sources: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|ending| ending == "c")).collect();
    sources.sort();
    assert!(sources.len() >= 3);
    let shop = Workshop::new();
    for source in sources {
        let printed = output_of(&mut shop.command(&shop.build(&source, &[&static_library()])));
        assert!(!printed.is_empty() && !printed.contains("nan"), "{source:?} printed {printed:?}");
    }
}

#[test]
fn the_kernels_example_prints_the_closed_forms() {
    let printed = Workshop::new().run(&in_repository("c_examples/kernels.c"));
    let (arcs, third) = ([FRAC_PI_6, FRAC_PI_3, FRAC_PI_2], (1.0f64 / 3.0).sqrt());
    let gaussians = arcs.map(|arc| -2.0 * arc * arc);
    assert_close(&numbers(&printed, "arc lengths:"), &arcs, 1e-5);
    assert_close(&numbers(&printed, "mean and deviation:"), &[third, third, third, third.acos()], 1e-5);
    assert_close(&numbers(&printed, "gaussian log-densities:"), &gaussians, 1e-4);
    assert_close(
        &numbers(&printed, "kde log-density:"),
        &[gaussians.map(f64::exp).iter().sum::<f64>().ln()],
        1e-4,
    );
    assert_close(&numbers(&printed, "a third of the way:"), &[FRAC_PI_6.cos(), 0.5, 0.0], 1e-5);
    assert_close(&numbers(&printed, "weights:"), &[1.0, 0.0], 1e-2);
}

#[test]
fn in_the_boosting_example_combining_beats_the_mean_copy() {
    let printed = Workshop::new().run(&in_repository("c_examples/boost.c"));
    let [boosted, bagged, mean_copy, combined] =
        ["boosted", "bagged", "mean copy", "combined"].map(|label| numbers(&printed, label)[0]);
    assert!(mean_copy > 0.6 && boosted.min(bagged).min(combined) > mean_copy, "{printed}");
}

fn fit_and_serve(shop: &Workshop) -> String {
    shop.run(&in_repository("c_examples/fit.c")) + &shop.run(&in_repository("c_examples/serve.c"))
}

#[test]
fn the_served_model_is_mostly_right_and_survives_bad_rows() {
    let printed = fit_and_serve(&Workshop::new());
    assert!(numbers(&printed, "expected accuracy")[0] > 0.7, "{printed}");
    assert!(printed.matches(" right\n").count() >= 6, "{printed}");
    assert!(printed.ends_with("7 of 8 answered\n"), "{printed}");
}

#[test]
#[cfg(feature = "cli")]
fn the_examples_give_the_probabilities_of_the_command() {
    use npyz::WriterBuilder;

    fn raw_to_npy<T: npyz::AutoSerialize + bytemuck::Pod>(
        shop: &Workshop,
        name: &str,
        shape: impl Fn(u64) -> Vec<u64>,
    ) {
        let values: Vec<T> = bytemuck::pod_collect_to_vec(&fs::read(shop.path(name)).unwrap());
        let file = fs::File::create(shop.path(format!("{name}.npy"))).unwrap();
        let options = npyz::WriteOptions::new().default_dtype().shape(&shape(values.len() as u64));
        let mut writer = options.writer(file).begin_nd().unwrap();
        writer.extend(values).unwrap();
        writer.finish().unwrap();
    }

    let shop = Workshop::new();
    let counts = numbers(&shop.run(&in_repository("tests/c/example_inputs.c")), "members and classes:");
    let (members, classes) = (counts[0] as u64, counts[1] as u64);
    raw_to_npy::<i32>(&shop, "labels", |rows| vec![rows]);
    for name in ["fit", "request"] {
        raw_to_npy::<f32>(&shop, name, |cells| vec![members, cells / members / classes, classes]);
    }
    for arguments in [
        "fit --labels labels.npy -o command.arcmix fit.npy",
        "predict command.arcmix -o answer.npy request.npy",
    ] {
        output_of(shop.command(env!("CARGO_BIN_EXE_arcmix").as_ref()).args(arguments.split(' ')));
    }
    let answer = npyz::NpyFile::new(fs::File::open(shop.path("answer.npy")).unwrap()).unwrap();
    let expected: Vec<f64> = answer.into_vec::<f32>().unwrap().into_iter().map(f64::from).collect();
    // The example prints seven decimals.
    assert_close(&numbers(&fit_and_serve(&shop), "row "), &expected, 1e-7);
}
