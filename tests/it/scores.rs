//! Each method's scores on the reference ensembles, against figures that were computed without arcmix.

use crate::auto::real::fitted;
use crate::support::context;
use crate::support::data::ENSEMBLES;

/// Accuracy in percent, and log loss.
type Score = (f64, f64);

const NEARLY_SEPARABLE: &str = "covidx_22cnn";

/// The definitions of `gaussian` and `kde` in f64, with the weights run to convergence.
#[cfg(feature = "cli")]
const DEFINITIONS: [[Score; 2]; 7] = [
    [(81.30, 0.5458), (82.08, 0.5110)],
    [(70.42, 1.1504), (71.87, 0.8552)],
    [(97.14, 0.1404), (96.64, 0.1532)],
    [(76.42, 2.1840), (78.04, 1.0183)],
    [(92.79, 0.2145), (92.80, 0.2233)],
    [(99.50, 0.0154), (97.50, 0.0756)],
    [(95.00, 0.1756), (94.88, 0.2085)],
];

/// The best accuracy and the best log loss among the six rivals of docs/accuracy.md.
const BEST_RIVALS: [Score; 7] = [
    (86.05, 0.3978),
    (73.75, 0.7426),
    (97.14, 0.1032),
    (79.20, 0.7620),
    (93.10, 0.1662),
    (100.0, 0.0035),
    (96.28, 0.1444),
];

#[cfg(feature = "cli")]
#[test]
#[ignore = "needs the reference data"]
fn the_mixtures_score_as_their_definitions_do_through_the_command() {
    use crate::support::command::Folder;
    use crate::support::data::Set;

    for (name, definitions) in ENSEMBLES.into_iter().zip(DEFINITIONS) {
        let folder = Folder::new();
        let [kind, _] = ["fit", "test"].map(|part| {
            let (values, kind, labels) = Set::reference_files(name, part);
            folder.add(&format!("{part}.npy"), &values);
            folder.add(&format!("{part}_labels.npy"), &labels);
            kind.name()
        });
        for (method, (accuracy, log_loss)) in ["gaussian", "kde"].into_iter().zip(definitions) {
            folder.run(&format!(
                "fit --method {method} --input {kind} --labels fit_labels.npy -o model fit.npy"
            ));
            let scores = &folder.json("eval model --json --labels test_labels.npy test.npy")["model"];
            let ours = (100.0 * scores["accuracy"].as_f64().unwrap(), scores["log_loss"].as_f64().unwrap());
            println!("{name}, {method}: {:.2} / {:.4}", ours.0, ours.1);
            match name {
                NEARLY_SEPARABLE => assert!((ours.0 - accuracy).abs() <= 1.0),
                _ => assert!((ours.0 - accuracy).abs() <= 0.3 && (ours.1 / log_loss - 1.0).abs() <= 0.02),
            }
        }
    }
}

#[test]
#[ignore = "needs the reference data"]
fn auto_matches_or_beats_the_best_rival() {
    let mut ratios = Vec::new();
    for (name, (accuracy, log_loss)) in ENSEMBLES.into_iter().zip(BEST_RIVALS) {
        let (model, test) = fitted(name);
        let found = test.evaluate(&mut context(), model);
        let ours: Score = (100.0 * found.model.accuracy, found.model.log_loss);
        println!("{name}: {:.2} / {:.4}, {:.3} times the best rival", ours.0, ours.1, ours.1 / log_loss);
        if name == NEARLY_SEPARABLE {
            assert!(ours.0 >= accuracy - 1.0 && ours.1 <= found.average.unwrap().log_loss / 2.0);
        } else {
            assert!(ours.0 >= accuracy - 0.3 && ours.1 <= 1.02 * log_loss);
            ratios.push(ours.1 / log_loss);
        }
    }
    let mean = ratios.iter().sum::<f64>() / ratios.len() as f64;
    println!("mean ratio: {mean:.3}");
    assert!(mean <= 0.97);
}
