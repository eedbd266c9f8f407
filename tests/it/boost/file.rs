//! Files with a right checksum and wrong contents.

use arcmix::{Batch, ErrorKind, Growth, Model, Node, Outputs};
use xxhash_rust::xxh3::xxh3_64;

use super::{boost, grown, pictures, recipes};
use crate::support::data::Random;
use crate::support::{assert_mentions, context};

fn data_start(file: &[u8]) -> usize {
    8 + u64::from_le_bytes(*file.first_chunk().unwrap()) as usize
}

/// Loads the file with `bytes` written at `at`, and its checksum made right again.
fn forged(file: &[u8], at: usize, bytes: &[u8]) -> arcmix::Result<Model> {
    let mut file = file[..file.len() - 8].to_vec();
    file[at..][..bytes.len()].copy_from_slice(bytes);
    file.extend(xxh3_64(&file).to_le_bytes());
    Model::from_bytes(&file)
}

#[test]
fn units_that_form_a_cycle_or_point_out_of_range_are_refused() {
    let model = boost(&pictures(1, 300, 3), &grown(30, Growth::Strong, |options| options.layers = Some(3)));
    let (file, units) = (model.to_bytes().unwrap(), model.units(0).unwrap());
    let header: serde_json::Value = serde_json::from_slice(&file[8..data_start(&file)]).unwrap();
    let assert_refused = |array: &str, index: usize, value: usize, part| {
        let start = header[format!("boost.0.{array}")]["data_offsets"][0].as_u64().unwrap() as usize;
        let error =
            forged(&file, data_start(&file) + start + 4 * index, &(value as u32).to_le_bytes()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ModelDamaged);
        assert_mentions(&error.to_string(), &[part]);
    };
    // The last unit reads this one, which is made to read the last, or itself.
    let Node::Unit(middle) = units[29].terms[0].node else { panic!("the top layer reads units") };
    let first_term = units[..middle as usize].iter().map(|unit| unit.terms.len()).sum();
    assert_refused("nodes", first_term, Node::Unit(29).number(24), "cycle");
    assert_refused("nodes", first_term, Node::Unit(middle).number(24), "cycle");
    assert_refused("nodes", first_term, Node::Unit(30).number(24), "out of range");
    assert_refused("nodes", first_term, u32::MAX as usize, "out of range");
    assert_refused("nodes", 0, Node::Integral(3).number(24), "out of range");
    assert_refused("branches", 5, 1 + 2 * 5, "cycle");
    assert_refused("branches", 5, 1 + 2 * 500, "out of range");
    assert_refused("sizes", 5, 1000, "do not add up");
    assert_refused("alphas", 5, f32::MAX.to_bits() as usize, "out of range");
    assert_refused("temperature", 0, 0, "out of range");
}

#[test]
fn any_file_that_loads_predicts() {
    let (set, mut random, mut loaded) = (pictures(2, 40, 3), Random::new(3), 0);
    let (matrices, mut context) = (set.matrices(), context());
    for mut recipe in recipes() {
        recipe.rounds = Some(10);
        let file = boost(&pictures(1, 200, 3), &recipe).to_bytes().unwrap();
        for attempt in 0..1500 {
            // Digits make other valid headers, and small bytes other valid links.
            let (at, byte) = match attempt % 3 {
                0 => (random.below(data_start(&file)), b'0' + random.below(10) as u8),
                kind => (
                    data_start(&file) + random.below(file.len() - 8 - data_start(&file)),
                    random.below([64, 256][kind - 1]) as u8,
                ),
            };
            let Ok(model) = forged(&file, at, &[byte]) else { continue };
            let mut answers = [f32::NAN; 40 * 3];
            match model.predict(
                &mut context,
                &Batch::new(40, &matrices),
                Outputs::new().probabilities(&mut answers),
            ) {
                Ok(()) => assert!(answers.iter().all(|share| (0.0..=1.0).contains(share))),
                Err(error) => assert_eq!(error.kind(), ErrorKind::ShapeMismatch, "{error}"),
            }
            loaded += 1;
        }
    }
    assert!(loaded > 2000, "{loaded}");
}
