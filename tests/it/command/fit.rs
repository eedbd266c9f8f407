//! `arcmix fit` and `arcmix info`.

use std::fs;

use arcmix::{FitData, FitOptions, Kind, MeanEstimator, Method, Model};
use serde_json::json;

use super::{FIT, folder, sets};
use crate::mixtures::centred_features;
use crate::support::command::Folder;
use crate::support::data::{Set, write_npy};
use crate::support::{METHODS, context};

fn options(method: Method, change: impl FnOnce(&mut FitOptions)) -> FitOptions {
    let mut options = FitOptions::new(method);
    change(&mut options);
    options
}

#[test]
fn each_flag_gives_the_librarys_model() {
    let (folder, (fit, _)) = (folder(), sets());
    let cases = [
        ("", FitOptions::default()),
        ("--threads 1 --seed 5", options(Method::Auto, |options| options.seed = 5)),
        ("--max-members 2", options(Method::Auto, |options| options.max_members = Some(2))),
        ("--method kde --equal-priors", options(Method::Kde, |options| options.equal_priors = true)),
        (
            "--method gaussian --incremental-mean",
            options(Method::Gaussian, |options| options.mean_estimator = MeanEstimator::Incremental),
        ),
        (
            "--method gaussian --fixed-step 0.5 --max-steps 3",
            options(Method::Gaussian, |options| {
                (options.fixed_step, options.max_steps) = (Some(0.5), Some(3))
            }),
        ),
    ];
    for (flags, options) in cases {
        folder.run(&format!("{FIT} -o m {flags} fit.npy"));
        assert!(folder.bytes("m") == fit.fit(&mut context(), &options).to_bytes().unwrap(), "{flags}");
    }
}

#[test]
fn members_of_mixed_kinds_with_a_mask_give_the_librarys_model() {
    let (folder, mut set) = (Folder::new(), Set::synthetic(2, 2, 200, 3));
    set.members[1] = set.members[1].softmax();
    set.members.push(centred_features(&set.labels, 6, 1.0));
    let names = ["a", "b", "c"];
    folder.save_each(&names, &set);
    let mask: Vec<u8> = (0..600).map(|cell| u8::from(cell % 7 != 0)).collect();
    write_npy(&folder.path("mask.npy"), &[200, 3], &mask);
    write_npy(&folder.path("y.npy"), &[200], &set.labels);
    folder.run("fit --labels y.npy -o m --input logits,probs,features --present mask.npy a.npy b.npy c.npy");

    let members: Vec<_> =
        set.fit_members().into_iter().zip(names).map(|(member, name)| member.named(name)).collect();
    let mut data = FitData::new(&members, &set.labels);
    data.present = Some(&mask);
    let model = Model::fit(&mut context(), &data, &FitOptions::default(), None).unwrap();
    assert!(folder.bytes("m") == model.to_bytes().unwrap());

    folder.run("fit --labels y.npy -o m --input features --classes 5 c.npy");
    let info = folder.json("info m --json");
    assert_eq!((&info["classes"], &info["members"][0]["kind"]), (&json!(5), &json!(Kind::Features.name())));
}

#[test]
fn the_summary_and_info_say_what_the_model_holds() {
    let folder = folder();
    for method in METHODS {
        let (name, flags) = (method.name(), "--max-members 2 --class-names cat,dog,fox --metadata run=a=7");
        let summary = folder.run(&format!("{FIT} -o m --method {name} {flags} fit.npy"));
        let (model, info) = (Model::load(folder.path("m")).unwrap(), folder.json("info m --json"));
        let estimate = model.description().estimate.unwrap();
        let basis =
            if method == Method::Gaussian { "on the fit rows, not held out" } else { "Held-out estimate" };
        let line =
            format!("{basis}: accuracy {:.2}%, log loss {:.4}", 100.0 * estimate.accuracy, estimate.log_loss);
        assert!(summary.contains(&line) && summary.starts_with(name), "{summary}");

        let weights: Vec<f64> = serde_json::from_value(info["weights"].clone()).unwrap();
        let used: Vec<bool> = serde_json::from_value(info["used"].clone()).unwrap();
        assert!(weights.len() == 4 && (weights.iter().sum::<f64>() - 1.0).abs() < 1e-6, "{weights:?}");
        assert!(used.iter().zip(&weights).all(|(&used, &weight)| used || weight == 0.0));
        let unused = used.iter().filter(|&&used| !used).count();
        assert!((2..4).contains(&unused), "{used:?}");
        assert_eq!((&info["method"], &info["metadata"]), (&json!(name), &json!({"run": "a=7"})));

        let table = folder.run("info m");
        assert!(
            table.contains(&line) && table.contains("cat, dog, fox") && table.contains("run = a=7"),
            "{table}"
        );
        assert!(table.contains(&format!("{:016x}", model.fingerprint())));
        assert_eq!(table.matches("unused").count(), unused);
    }
}

#[test]
fn a_fit_that_fails_says_why_and_keeps_the_old_model() {
    let (folder, (mut set, _)) = (folder(), sets());
    write_npy(
        &folder.path("from_one.npy"),
        &[300],
        &set.labels.iter().map(|label| label + 1).collect::<Vec<_>>(),
    );
    write_npy(&folder.path("short.npy"), &[299], &set.labels[1..]);
    write_npy(&folder.path("twos.npy"), &[300, 4], &[2u8; 1200]);
    folder.save("few", &set.select(0..299));
    folder.save("empty", &set.select([]));
    set.members[2].values[3 * 217 + 1] = f32::NAN;
    folder.save("nan", &set);
    fs::write(folder.path("m"), "old").unwrap();
    let refuses = |rest: &str, parts: &[&str]| folder.refuses(&format!("{FIT} -o m {rest}"), parts);

    refuses("fit.npy nan.npy", &["nan.npy", "member 6, row 217, column 1", "NaN"]);
    refuses("fit.npy few.npy", &["few.npy", "[4, 299, 3]", "[4, 300, 3]"]);
    refuses("fit.npy none", &["`none`"]);
    refuses("fit.npy --input probs", &["--input", "2 values", "4 members"]);
    refuses("fit.npy --max-members 0", &["budget is 0"]);
    refuses("fit.npy --equal-priors", &["only gaussian and kde"]);
    refuses("fit.npy --class-names cat,dog", &["2 class names", "3 classes"]);
    refuses("fit.npy --member-names a,b", &["2 names", "4 members"]);
    refuses("fit.npy --classes 7", &["3 classes", "7"]);
    refuses("fit.npy --metadata run", &["KEY=VALUE"]);
    refuses("fit.npy --metadata a=1 --metadata a=2", &["twice"]);
    refuses("fit.npy --scale 0.5", &["int8"]);
    refuses("fit.npy --present twos.npy", &["twos.npy: row 0", "0 or 1"]);
    refuses("fit.npy --present short.npy", &["short.npy", "[299]", "[300, 4]"]);
    folder.refuses(
        "fit -o m --labels fit_labels.npy fit.npy",
        &["fit.npy", "member 0, row 0", "--input logits"],
    );
    folder
        .refuses("fit -o m --input logits --labels from_one.npy fit.npy", &["from_one.npy", "row 2", "is 3"]);
    folder.refuses("fit -o m --input logits --labels short.npy fit.npy", &["299 labels", "300 rows"]);
    folder.refuses("fit -o m --labels empty_labels.npy empty.npy", &["no rows"]);
    folder.refuses(&format!("{FIT} -o missing/m fit.npy"), &["missing/m", "cannot write"]);
    folder.refuses(&format!("{FIT} -o missing/ fit.npy"), &["missing/", "cannot write"]);
}

#[test]
fn slips_with_file_patterns_lose_nothing() {
    let folder = folder();
    folder.refuses(&format!("{FIT} -o fit.npy test.npy"), &["fit.npy", "NumPy file"]);
    folder.refuses(&format!("{FIT} -o ./fit_labels.npy fit.npy"), &["fit_labels.npy", "destroy"]);
    // With two classes the labels would pass for a perfect member.
    folder.save("binary", &Set::synthetic(3, 2, 50, 2));
    folder.refuses(
        "fit --input logits --labels binary_labels.npy -o m binary.npy ./binary_labels.npy",
        &["binary_labels.npy", "also given as a member"],
    );
}
