//! Any file that loads can predict. These have a right checksum, and seeded changes to their contents.

use std::panic::{AssertUnwindSafe, catch_unwind};

use arcmix::Context;
use serde_json::{Value, json};

use super::SPECIMENS;
use crate::support::data::Random;
use crate::support::forgery::{Parts, Tensor, loads_and_works};

const FORGERIES: usize = 1000;

fn pick<T: Clone>(random: &mut Random, choices: &[T]) -> T {
    choices[random.below(choices.len())].clone()
}

fn change_values(random: &mut Random, tensor: &mut Tensor) -> String {
    let value = pick(
        random,
        &[0.0, 1.0, -1.0, 2.0, -2.0, 1e-3, 0.01, 10.0, 999.0, -999.0, 1e4, 1e6, -1e6, 1e-40, 3e38, f64::NAN],
    );
    let bytes = match &tensor.element[..] {
        "F64" => value.to_le_bytes().to_vec(),
        "F32" => (value as f32).to_le_bytes().to_vec(),
        _ => (value as i32).to_le_bytes()[..tensor.element_bytes()].to_vec(),
    };
    let cells = tensor.bytes.len() / bytes.len();
    let (first, count) =
        pick(random, &[(0, cells), (1, cells), (cells / 2, 1), (cells.saturating_sub(1), 1), (0, 1)]);
    tensor
        .bytes
        .chunks_exact_mut(bytes.len())
        .skip(first)
        .take(count)
        .for_each(|cell| cell.copy_from_slice(&bytes));
    format!("{count} values from {first} are {value}")
}

fn change_description(random: &mut Random, value: &mut Value) -> String {
    match value {
        Value::Object(object) if !object.is_empty() && random.below(20) > 0 => {
            let index = random.below(object.len());
            let (key, value) = object.iter_mut().nth(index).unwrap();
            format!("{key}.{}", change_description(random, value))
        }
        Value::Array(items) if !items.is_empty() => {
            let index = random.below(items.len());
            match random.below(10) {
                0 => drop(items.remove(index)),
                1 => items.push(items[index].clone()),
                _ => return format!("{index}.{}", change_description(random, &mut items[index])),
            }
            format!("{} items", items.len())
        }
        other => {
            *other = match other {
                Value::String(_) => json!(pick(
                    random,
                    &["probs", "logits", "features", "raw", "auto", "gaussian", "kde", "boost", "\n"]
                )),
                Value::Bool(flag) => json!(!*flag),
                _ => pick(
                    random,
                    &[
                        json!(0),
                        json!(1),
                        json!(2),
                        json!(4),
                        json!(1e-4),
                        json!(70_000),
                        json!(u64::MAX),
                        json!(null),
                    ],
                ),
            };
            other.to_string()
        }
    }
}

/// Makes one change, and says what it was.
fn change(random: &mut Random, parts: &mut Parts) -> String {
    let name = parts.tensors.keys().nth(random.below(parts.tensors.len())).unwrap().clone();
    let tensor = parts.tensors.get_mut(&name).unwrap();
    match random.below(10) {
        0 | 1 => change_description(random, &mut parts.description),
        2 => format!("no {}", parts.tensors.remove_entry(&name).unwrap().0),
        3 => {
            // Every axis of this length changes with it, so that the tensors still agree.
            let old = pick(random, &tensor.shape);
            let new = pick(random, &[0, 1, 2, 17, old + 1]);
            let lengths = parts.tensors.values_mut().flat_map(|tensor| &mut tensor.shape);
            lengths.filter(|length| **length == old).for_each(|length| *length = new);
            format!("axes of {old} are {new}")
        }
        _ => format!("{name}: {}", change_values(random, tensor)),
    }
}

#[test]
fn any_file_that_loads_predicts() {
    let (mut context, mut random, mut failures) = (Context::new(1).unwrap(), Random::new(1), Vec::new());
    for specimen in &*SPECIMENS {
        let (original, mut loaded) = (Parts::of(&specimen.file).unwrap(), 0);
        assert!(loads_and_works(&mut context, &original.assemble()));
        for forgery in 0..FORGERIES {
            let mut parts = original.clone();
            let changes: Vec<_> = (0..=forgery % 3).map(|_| change(&mut random, &mut parts)).collect();
            match catch_unwind(AssertUnwindSafe(|| loads_and_works(&mut context, &parts.assemble()))) {
                Ok(loads) => loaded += usize::from(loads),
                Err(_) => failures.push(format!("{}: {changes:?}", specimen.name)),
            }
        }
        assert!(loaded > FORGERIES / 20, "{}: {loaded}", specimen.name);
    }
    assert!(failures.is_empty(), "{failures:#?}");
}
