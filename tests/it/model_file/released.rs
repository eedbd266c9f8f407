//! Models as releases wrote them, with their answers. Every later release must open them and agree.
//!
//! With `ARCMIX_UPDATE` set, the test first writes those of the current format that are missing.

use std::fs;
use std::path::{Path, PathBuf};

use arcmix::{Batch, Context, FORMAT_VERSION, Matrix, Method, Model, Outputs};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{SPECIMENS, Specimen};
use crate::support::{context, every_instruction_set, largest_difference};

/// The file beside each model.
#[derive(Serialize, Deserialize)]
struct Record {
    info: Value,
    /// Each member's outputs, row after row.
    members: Vec<Vec<f32>>,
    present: Vec<u8>,
    probabilities: Vec<f32>,
    /// Empty for a boosted model.
    novelty: Vec<f32>,
}

fn folder(format: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/data/models/format-{format}"))
}

/// The probabilities and the novelty.
fn answer(context: &mut Context, model: &Model, members: &[Vec<f32>], present: &[u8]) -> [Vec<f32>; 2] {
    let rows = present.len() / members.len();
    let matrices: Vec<_> =
        members.iter().map(|values| Some(Matrix::new(values, values.len() / rows).unwrap())).collect();
    let (batch, mut novelty) = (Batch::new(rows, &matrices).present(present), Vec::new());
    if model.description().method != Method::Boost {
        novelty.resize(rows, f32::NAN);
        model.predict(context, &batch, Outputs::new().novelty(&mut novelty)).unwrap();
    }
    [model.probabilities(context, &batch).unwrap(), novelty]
}

fn write(Specimen { model, test, .. }: &Specimen, path: &Path) {
    let members: Vec<_> = test.members.iter().map(|member| member.values.clone()).collect();
    // Each of the first rows lacks one member.
    let present: Vec<_> = (0..test.rows())
        .flat_map(|row| (0..members.len()).map(move |member| u8::from(row != member)))
        .collect();
    let [probabilities, novelty] = answer(&mut context(), model, &members, &present);
    let info = serde_json::from_str(&model.to_json()).unwrap();
    let record = serde_json::to_string(&Record { info, members, present, probabilities, novelty }).unwrap();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path.with_extension("json"), record + "\n").unwrap();
    model.save(path).unwrap();
}

fn check(path: &Path) {
    let model = Model::load(path).unwrap();
    let record: Record = serde_json::from_slice(&fs::read(path.with_extension("json")).unwrap()).unwrap();
    let info: Value = serde_json::from_str(&model.to_json()).unwrap();
    record
        .info
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(&info[key], value, "{path:?}: {key}"));
    for mut context in every_instruction_set() {
        let [probabilities, novelty] = answer(&mut context, &model, &record.members, &record.present);
        assert!(largest_difference(&probabilities, &record.probabilities) <= 1e-4, "{path:?}, {context:?}");
        // Novelty is a rank, which rounding can move by one fit row.
        let one_rank = 1.01 / model.description().fit_rows as f32;
        assert!(largest_difference(&novelty, &record.novelty) <= one_rank, "{path:?}, {context:?}");
    }
}

#[test]
fn released_models_open_and_give_their_answers() {
    for specimen in &*SPECIMENS {
        let path = folder(FORMAT_VERSION).join(specimen.name).with_extension("arcmix");
        if !path.exists() {
            assert!(
                std::env::var_os("ARCMIX_UPDATE").is_some(),
                "{path:?} is missing; ARCMIX_UPDATE=1 writes it"
            );
            write(specimen, &path);
        }
    }
    let files = (1..=FORMAT_VERSION).flat_map(|format| fs::read_dir(folder(format)).unwrap());
    let paths = files.map(|file| file.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|ending| ending == "arcmix"))
        .for_each(|path| check(&path));
}
