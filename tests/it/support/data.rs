//! Members and labels: synthetic, the demo's, and the reference sets. The benchmarks use this file too.
#![allow(dead_code, reason = "the tests and the benchmarks each use a part")]

use std::path::{Path, PathBuf};

use arcmix::{Batch, Context, Evaluation, FitData, FitOptions, Kind, Matrix, Member, Model, Outputs};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

pub const ENSEMBLES: [&str; 7] = [
    "fashion_20cnn",
    "cifar10_20cnn",
    "cifar10_6cnn",
    "cifar100_3cnn",
    "civilcomments_9bert",
    "covidx_22cnn",
    "pendigits_5classic",
];

/// A file of the reference data, which lives in `$ARCMIX_DATA` or else in `../shared/data`.
pub fn reference_file(name: &str) -> PathBuf {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data");
    std::env::var_os("ARCMIX_DATA").map_or_else(beside, PathBuf::from).join(name)
}

pub fn demo_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src/bin/arcmix/demo").join(name)
}

/// The shape and values of a `.npy` file in C order.
pub fn read_npy(path: &Path) -> (Vec<usize>, Vec<f32>) {
    let bytes = std::fs::read(path).unwrap_or_else(|cause| panic!("{path:?}: {cause}"));
    let file = npyz::NpyFile::new(&bytes[..]).unwrap();
    let shape = file.shape().iter().map(|&length| length as usize).collect();
    let values = match file.dtype().descr().as_str() {
        "'<f2'" => file.into_vec().unwrap().into_iter().map(arcmix::f16::to_f32).collect(),
        "'<i4'" => file.into_vec().unwrap().into_iter().map(|value: i32| value as f32).collect(),
        "'|u1'" => file.into_vec::<u8>().unwrap().into_iter().map(f32::from).collect(),
        _ => file.into_vec().unwrap(),
    };
    (shape, values)
}

pub fn read_labels(path: &Path) -> Vec<i32> {
    read_npy(path).1.into_iter().map(|label| label as i32).collect()
}

pub fn write_npy<T: npyz::AutoSerialize + Copy>(path: &Path, shape: &[usize], values: &[T]) {
    use npyz::WriterBuilder;
    let shape: Vec<u64> = shape.iter().map(|&length| length as u64).collect();
    let file = std::io::BufWriter::new(std::fs::File::create(path).unwrap());
    let mut writer = npyz::WriteOptions::new().default_dtype().shape(&shape).writer(file).begin_nd().unwrap();
    writer.extend(values.iter().copied()).unwrap();
    writer.finish().unwrap();
}

pub struct Random(Xoshiro256PlusPlus);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn uniform(&mut self) -> f32 {
        self.0.random()
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.0.random_range(0..end)
    }

    pub fn normal(&mut self) -> f32 {
        (-2.0 * (1.0 - self.uniform()).ln()).sqrt() * (std::f32::consts::TAU * self.uniform()).cos()
    }

    pub fn normals(&mut self, count: usize) -> Vec<f32> {
        (0..count).map(|_| self.normal()).collect()
    }

    pub fn permutation(&mut self, count: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..count).collect();
        rand::seq::SliceRandom::shuffle(&mut order[..], &mut self.0);
        order
    }
}

/// One member's outputs.
#[derive(Clone)]
pub struct Values {
    pub kind: Kind,
    pub columns: usize,
    pub values: Vec<f32>,
}

impl Values {
    pub fn new(kind: Kind, columns: usize, values: Vec<f32>) -> Self {
        Self { kind, columns, values }
    }

    pub fn matrix(&self) -> Matrix<'_> {
        Matrix::new(&self.values, self.columns).unwrap()
    }

    pub fn rows(&self) -> std::slice::ChunksExact<'_, f32> {
        self.values.chunks_exact(self.columns)
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let values =
            rows.iter().flat_map(|row| &self.values[row * self.columns..][..self.columns]).copied().collect();
        Self { values, ..*self }
    }

    /// Logits as probabilities.
    pub fn softmax(&self) -> Self {
        let softmax = |row: &[f32]| {
            let top = row.iter().copied().fold(f32::MIN, f32::max);
            let terms: Vec<f64> = row.iter().map(|value| f64::from(value - top).exp()).collect();
            let total: f64 = terms.iter().sum();
            terms.into_iter().map(move |term| (term / total) as f32)
        };
        Self::new(Kind::Probs, self.columns, self.rows().flat_map(softmax).collect())
    }
}

/// Members' outputs with their labels.
#[derive(Clone)]
pub struct Set {
    pub members: Vec<Values>,
    pub labels: Vec<i32>,
}

impl Set {
    /// Logits of members that share some of their mistakes, each noisier than the last.
    pub fn synthetic(seed: u64, members: usize, rows: usize, classes: usize) -> Self {
        let mut random = Random::new(seed);
        let labels: Vec<i32> =
            (0..rows).map(|row| if row < classes { row } else { random.below(classes) } as i32).collect();
        let mut shared = random.normals(rows * classes);
        let margin = 1.5 + (classes as f32).ln() * 0.6;
        labels.iter().enumerate().for_each(|(row, &label)| shared[row * classes + label as usize] += margin);
        let member = |index: usize| {
            let noise = 0.5 + 0.5 * index as f32 / members as f32;
            Values::new(
                Kind::Logits,
                classes,
                shared.iter().map(|value| 2.0 * (value + noise * random.normal())).collect(),
            )
        };
        Self { members: (0..members).map(member).collect(), labels }
    }

    fn stacked(values: &Path, kind: Kind, labels: &Path) -> Self {
        let (shape, values) = read_npy(values);
        let members = values
            .chunks_exact(shape[1] * shape[2])
            .map(|member| Values::new(kind, shape[2], member.to_vec()));
        Self { members: members.collect(), labels: read_labels(labels) }
    }

    /// The "fit" or "test" part of the demo's data.
    pub fn demo(part: &str) -> Self {
        Self::stacked(
            &demo_file(&format!("{part}_logits.npy")),
            Kind::Logits,
            &demo_file(&format!("{part}_labels.npy")),
        )
    }

    /// The values, kind and labels of a part of one of [`ENSEMBLES`].
    pub fn reference_files(name: &str, part: &str) -> (PathBuf, Kind, PathBuf) {
        let file = |ending: &str| reference_file(&format!("{name}/{part}_{ending}.npy"));
        let kind = if file("logits").exists() { Kind::Logits } else { Kind::Probs };
        (file(kind.name()), kind, file("labels"))
    }

    pub fn reference(name: &str, part: &str) -> Self {
        if name == "mnist_3features" {
            let file = |ending: &str| reference_file(&format!("{name}/{part}_{ending}.npy"));
            let members = ["hog7", "hog14", "daisy"].map(|feature| read_npy(&file(feature)));
            let members = members.map(|(shape, values)| Values::new(Kind::Features, shape[1], values));
            return Self { members: members.into(), labels: read_labels(&file("labels")) };
        }
        let (values, kind, labels) = Self::reference_files(name, part);
        Self::stacked(&values, kind, &labels)
    }

    pub fn rows(&self) -> usize {
        self.labels.len()
    }

    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let rows: Vec<usize> = rows.into_iter().collect();
        let labels = rows.iter().map(|&row| self.labels[row]).collect();
        Self { members: self.members.iter().map(|member| member.select(&rows)).collect(), labels }
    }

    pub fn split(&self, fit_rows: usize) -> (Self, Self) {
        (self.select(0..fit_rows), self.select(fit_rows..self.rows()))
    }

    pub fn only(&self, members: impl IntoIterator<Item = usize>) -> Self {
        Self {
            members: members.into_iter().map(|member| self.members[member].clone()).collect(),
            labels: self.labels.clone(),
        }
    }

    pub fn fit_members(&self) -> Vec<Member<'_>> {
        self.members.iter().map(|member| Member::new(member.kind, member.matrix())).collect()
    }

    pub fn matrices(&self) -> Vec<Option<Matrix<'_>>> {
        self.members.iter().map(|member| Some(member.matrix())).collect()
    }

    pub fn fit(&self, context: &mut Context, options: &FitOptions) -> Model {
        Model::fit(context, &FitData::new(&self.fit_members(), &self.labels), options, None).unwrap()
    }

    pub fn predict(&self, context: &mut Context, model: &Model) -> Vec<f32> {
        let mut probabilities = vec![f32::NAN; self.rows() * model.description().classes];
        model
            .predict(
                context,
                &Batch::new(self.rows(), &self.matrices()),
                Outputs::new().probabilities(&mut probabilities),
            )
            .unwrap();
        probabilities
    }

    pub fn evaluate(&self, context: &mut Context, model: &Model) -> Evaluation {
        model.evaluate(context, &Batch::new(self.rows(), &self.matrices()), &self.labels).unwrap()
    }
}
