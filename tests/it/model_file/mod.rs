//! The model file: whole, damaged, forged, and as earlier releases wrote it.

mod damaged;
mod forged;
mod released;

use std::fs;
use std::sync::LazyLock;

use arcmix::{BoostOptions, Filter, FitData, FitOptions, Growth, Image, Kind, Method, Model};

use crate::mixtures::centred_features;
use crate::support::context;
use crate::support::data::{Set, Values};
use crate::support::forgery::Parts;

const FIT_ROWS: usize = 150;

/// A small model, and rows that it was not fitted on.
struct Specimen {
    name: &'static str,
    model: Model,
    file: Vec<u8>,
    test: Set,
}

impl Specimen {
    fn new(name: &'static str, set: &Set, fit: impl FnOnce(&FitData) -> arcmix::Result<Model>) -> Self {
        let (rows, test) = set.split(FIT_ROWS);
        let mut members = rows.fit_members();
        members[0].name = Some("first");
        let mut data = FitData::new(&members, &rows.labels);
        data.class_names = ["cat", "dog", "fox"].map(String::from).into();
        data.metadata.insert("purpose".into(), "a \"test\"".into());
        let model = fit(&data).unwrap();
        Self { name, file: model.to_bytes().unwrap(), model, test }
    }

    fn ensemble(name: &'static str, set: &Set, method: Method) -> Self {
        Self::new(name, set, |data| Model::fit(&mut context(), data, &FitOptions::new(method), None))
    }

    fn boosted(name: &'static str, set: &Set, change: impl FnOnce(&mut BoostOptions)) -> Self {
        let mut options = BoostOptions::new(12, &[Filter::Single]);
        change(&mut options);
        Self::new(name, set, |data| Model::boost(&mut context(), data, &options, None))
    }
}

/// A model of each kind.
static SPECIMENS: LazyLock<Vec<Specimen>> = LazyLock::new(|| {
    let mut scores = Set::synthetic(1, 3, FIT_ROWS + 12, 3);
    // Members that rate each class as the next one give every part of `auto` something to learn.
    scores.members[2].values.chunks_exact_mut(3).for_each(|row| row.rotate_left(1));
    scores.members[1].values.chunks_exact_mut(3).for_each(|row| row.rotate_left(1));
    scores.members[0].values.iter_mut().step_by(3).for_each(|logit| *logit = 0.0);
    scores.members[1] = scores.members[1].softmax();
    let mut mixed = scores.only([0, 1]);
    mixed.members.push(centred_features(&mixed.labels, 5, 0.7));
    let pixels = Values { kind: Kind::Raw, ..centred_features(&scores.labels, 12, 0.7) };
    let pixels = Set { members: vec![pixels], labels: scores.labels.clone() };
    vec![
        Specimen::ensemble("gaussian", &scores, Method::Gaussian),
        Specimen::ensemble("kde", &scores, Method::Kde),
        Specimen::ensemble("auto", &scores, Method::Auto),
        Specimen::ensemble("gaussian_features", &mixed, Method::Gaussian),
        Specimen::ensemble("kde_features", &mixed, Method::Kde),
        Specimen::ensemble("auto_features", &mixed, Method::Auto),
        Specimen::boosted("boosted", &pixels, |_| ()),
        Specimen::boosted("haar_trees", &pixels, |options| {
            (options.filters, options.leaves) = (vec![Filter::Haar], Some(3));
            options.image = Some(Image { height: 3, width: 4 });
        }),
        Specimen::boosted("hierarchical", &pixels, |options| {
            (options.growth, options.layers) = (Growth::Strong, Some(3))
        }),
        Specimen::boosted("bagged", &mixed, |options| options.bags = Some(2)),
    ]
});

#[test]
fn a_saved_model_loads_with_the_same_bytes_and_answers() {
    let (folder, mut context) = (tempfile::tempdir().unwrap(), context());
    let path = folder.path().join("model");
    for Specimen { name, model, file, test } in &*SPECIMENS {
        model.save(&path).unwrap();
        let loaded = Model::load(&path).unwrap();
        assert!(fs::read(&path).unwrap() == *file && loaded.to_bytes().unwrap() == *file, "{name}");
        assert_eq!((loaded.description(), loaded.fingerprint()), (model.description(), model.fingerprint()));
        assert_eq!(file[file.len() - 8..], model.fingerprint().to_le_bytes());
        assert_eq!(test.predict(&mut context, &loaded), test.predict(&mut context, model), "{name}");
        safetensors::SafeTensors::deserialize(file).unwrap();
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_gaussian_model_does_not_grow_with_its_fit_rows() {
    let mut set = Set::synthetic(1, 1, 3000, 3);
    set.members.push(centred_features(&set.labels, 5, 0.7));
    let [few, many] = [30, 3000].map(|rows| {
        let model = set.select(0..rows).fit(&mut context(), &FitOptions::new(Method::Gaussian));
        let mut tensors = Parts::of(&model.to_bytes().unwrap()).unwrap().tensors;
        // These are distances, one for each rank.
        tensors.remove("novelty.quantiles");
        tensors.into_iter().map(|(name, tensor)| (name, tensor.shape)).collect::<Vec<_>>()
    });
    assert_eq!(few, many);
}

#[test]
fn the_manual_names_every_tensor_and_key() {
    let manual = include_str!("../../../docs/file-format.md");
    for specimen in &*SPECIMENS {
        let Parts { description, tensors } = Parts::of(&specimen.file).unwrap();
        let objects = [
            &description,
            &description["members"][0],
            &description["estimate"],
            &description["descent"],
            &description["boosting"],
        ];
        let keys =
            objects.into_iter().filter_map(|object| object.as_object()).flat_map(|object| object.keys());
        for name in tensors.keys().chain(keys) {
            let parts: Vec<_> =
                name.split('.').map(|part| if part.parse::<usize>().is_ok() { "N" } else { part }).collect();
            assert!(manual.contains(&format!("`{}`", parts.join("."))), "{name}");
        }
    }
}
