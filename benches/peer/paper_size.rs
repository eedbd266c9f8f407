//! `kde` at the paper's size, 20 members × 50,000 rows × 10 classes: the whole command against the peer's bare sums.

use arcmix::{Context, Kind, Model, PointSet};

use crate::data::{Set, Values, reference_file, write_npy};
use crate::library::PeerModel;
use crate::models::run_command;
use crate::timing::{median, once};
use crate::{Bench, Cell};

/// The peer's time does not depend on the rows' values, so it is timed on every n-th row and multiplied.
const PEER_STRIDE: usize = 10;

fn peer_seconds(bench: &Bench, model: &PeerModel, members: &[&Values], threads: i32) -> f64 {
    let seconds = members.iter().zip(model.densities.iter().cycle()).map(|(member, density)| {
        let rows: Vec<usize> = (0..member.rows().len()).step_by(PEER_STRIDE).collect();
        let points =
            PointSet::embed(&mut Context::new(1).unwrap(), Kind::Logits, &member.select(&rows).matrix())
                .unwrap();
        let mut sums = vec![0.0; rows.len() * 10];
        once(|| unsafe {
            (bench.peer.kde)(
                points.values().as_ptr(),
                rows.len(),
                10,
                density,
                10,
                sums.as_mut_ptr(),
                threads,
            )
        })
    });
    seconds.sum::<f64>() * PEER_STRIDE as f64
}

pub fn run(bench: &Bench) {
    let (train, mut test) = match reference_file("fashion_20cnn").exists() {
        true => (
            Set::reference("fashion_20cnn", "train"),
            ["fit", "test"].map(|part| Set::reference("fashion_20cnn", part)),
        ),
        false => (Set::synthetic(1, 20, 50_000, 10), [2, 3].map(|seed| Set::synthetic(seed, 20, 10_000, 10))),
    };
    let [test, more] = &mut test;
    test.members.iter_mut().zip(&more.members).for_each(|(member, more)| member.values.extend(&more.values));
    let folder = tempfile::tempdir().unwrap();
    for (name, members) in [("train.npy", &train.members), ("test.npy", &test.members)] {
        let values: Vec<arcmix::f16> = members
            .iter()
            .flat_map(|member| &member.values)
            .map(|&value| arcmix::f16::from_f32(value))
            .collect();
        write_npy(&folder.path().join(name), &[20, values.len() / 200, 10], &values);
    }
    write_npy(&folder.path().join("labels.npy"), &[train.rows()], &train.labels);

    Cell::heading(
        "`kde` at the paper's size: the whole command, against the peer's bare sums",
        "job, threads",
    );
    for threads in [1, 2] {
        let time = |words: &str, runs| {
            median(
                (0..runs)
                    .map(|_| once(|| run_command(folder.path(), &format!("{words} --threads {threads}"))))
                    .collect(),
            )
        };
        let fit = time("fit --method kde --input logits --labels labels.npy -o model train.npy", 3);
        let predict = time("predict model -o p.npy test.npy", 5);
        let model = PeerModel::new(&Model::load(folder.path().join("model")).unwrap());
        let used: Vec<&Values> = model.used.iter().map(|&member| &test.members[member]).collect();
        let seconds = [predict, peer_seconds(bench, &model, &used, threads)];
        Cell { rows: 20_000, seconds, ..Cell::default() }
            .print(format!("predict with {} members, {threads}", used.len()));
        let seconds = [fit, peer_seconds(bench, &model, &train.members.iter().collect::<Vec<_>>(), threads)];
        Cell { rows: train.rows(), seconds, ..Cell::default() }.print(format!("fit, {threads}"));
    }
}
