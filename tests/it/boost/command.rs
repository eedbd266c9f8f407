//! `arcmix boost`, and the other commands on its models.

use std::fs;

use arcmix::{BoostOptions, Filter, Model};

use super::{boost, pictures};
use crate::support::command::Folder;
use crate::support::context;
use crate::support::data::write_npy;

const BOOST: &str = "boost --labels fit_labels.npy fit.npy -o";

fn folder() -> Folder {
    let folder = Folder::new();
    folder.save("fit", &pictures(1, 500, 3));
    folder.save("test", &pictures(2, 300, 3));
    folder
}

#[test]
fn the_command_gives_the_librarys_model() {
    let folder = folder();
    let weights: Vec<f32> = (0..500).map(|row| (row % 3) as f32).collect();
    write_npy(&folder.path("weights.npy"), &[500], &weights);
    let printed = folder.run(&format!(
        "{BOOST} m --rounds 40 --filters double,single --leaves 3 --seed 7 --row-weights weights.npy"
    ));
    assert!(printed.contains("Rounds: 40. Units: 80. Filters: single, double."), "{printed}");
    let mut options = BoostOptions::new(40, &[Filter::Single, Filter::Double]);
    (options.leaves, options.seed, options.row_weights) = (Some(3), 7, Some(&weights[..]));
    let model = boost(&pictures(1, 500, 3), &options);
    assert_eq!(Model::load(folder.path("m")).unwrap().units(0).unwrap(), model.units(0).unwrap());

    folder.run("predict m -o answers.npy test.npy");
    assert_eq!(folder.read("answers.npy"), pictures(2, 300, 3).predict(&mut context(), &model));
    let info = folder.json("info m --json");
    assert_eq!((info["method"].as_str(), info["weights"][0].as_f64()), (Some("boost"), Some(1.0)));
    assert_eq!(info["boosting"]["rounds"], 40);
}

#[test]
fn bagged_copies_go_to_fit_as_members() {
    let folder = folder();
    folder.run(&format!("{BOOST} bagged --rounds 20 --bags 4"));
    folder.run("predict bagged --each-copy -o copies.npy test.npy");
    let last = Model::load(folder.path("bagged")).unwrap().bagged_copy(3).unwrap();
    assert_eq!(folder.read("copies.npy")[3 * 900..], pictures(2, 300, 3).predict(&mut context(), &last));
    folder.run("fit --labels test_labels.npy -o combined copies.npy");
    assert_eq!(folder.json("info combined --json")["used"].as_array().unwrap().len(), 4);
    folder.refuses("predict combined --each-copy -o again.npy copies.npy", &["--each-copy", "boost"]);
    folder.refuses("info combined --plot plot.svg", &["--plot", "boost"]);
}

#[test]
fn plots_show_rounds_filters_and_layers() {
    let folder = folder();
    folder.run(&format!("{BOOST} haar --rounds 120 --filters haar --image 4x6"));
    folder.run(&format!("{BOOST} <b>&layers --rounds 60 --growth competitive"));
    let draw = |words: &str| {
        let printed = folder.run(&format!("{words} --plot plot.svg --json"));
        (
            serde_json::from_str::<serde_json::Value>(&printed).unwrap(),
            fs::read_to_string(folder.path("plot.svg")).unwrap(),
        )
    };
    let (scored, curves) = draw("eval haar --beside <b>&layers --labels test_labels.npy test.npy");
    let legend = format!("haar: {:.2}%", 100.0 - 100.0 * scored["model"]["accuracy"].as_f64().unwrap());
    assert!(curves.contains(&legend) && curves.contains("&lt;b&gt;&amp;layers") && !curves.contains("<b>"));
    assert_eq!(draw("info haar").1.matches("round ").count(), 32);
    assert!(draw("info <b>&layers").1.matches("<circle").count() == 60);
}

#[test]
fn mistakes_get_one_line_and_no_file() {
    let folder = folder();
    folder.refuses(&format!("{BOOST} m --image 16x16"), &["16x16", "24 columns"]);
    folder.refuses(&format!("{BOOST} m --image 24"), &["HEIGHTxWIDTH"]);
    folder.refuses(&format!("{BOOST} m --filters square"), &["square", "haar"]);
    folder.refuses(&format!("{BOOST} m --filters haar"), &["haar", "image"]);
    folder.refuses(&format!("{BOOST} test_labels.npy --row-weights test_labels.npy"), &["named twice"]);
    let mut set = pictures(1, 500, 3);
    set.members[0].values[24 * 321 + 4] = f32::NAN;
    folder.save("fit", &set);
    folder.refuses(&format!("{BOOST} m"), &["fit.npy", "row 321, column 4", "NaN"]);
    assert!(!folder.path("m").exists());
}
