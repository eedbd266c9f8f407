//! `kde` at the paper's size, 20 members × 50,000 rows × 10 classes: the whole command against the peer's bare sums.

use arcmix::{Context, Model, PointSet};

use crate::data::{Set, Values, reference_file, write_npy};
use crate::library::PeerModel;
use crate::models::run_command;
use crate::timing::{median, once};
use crate::{Bench, Cell};

/// The peer's time does not depend on the rows' values, so it is timed on this many and scaled.
const PEER_ROWS: usize = 2048;

/// The peer's sums of these members' rows over the model's points, a member to each density in turn.
pub fn peer_seconds(bench: &Bench, model: &PeerModel, members: &[&Values], threads: i32) -> f64 {
    let seconds = members.iter().zip(model.densities.iter().cycle()).map(|(member, density)| {
        let rows: Vec<usize> = (0..PEER_ROWS).collect();
        let points =
            PointSet::embed(&mut Context::new(1).unwrap(), member.kind, &member.select(&rows).matrix())
                .unwrap();
        let (classes, mut sums) = (member.columns, vec![0.0; rows.len() * member.columns]);
        once(|| unsafe {
            (bench.peer.kde)(
                points.values().as_ptr(),
                rows.len(),
                classes,
                density,
                classes,
                sums.as_mut_ptr(),
                threads,
            )
        })
    });
    seconds.sum::<f64>() * members[0].rows().len() as f64 / PEER_ROWS as f64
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
        let command =
            |words: &str| once(|| run_command(folder.path(), &format!("{words} --threads {threads}")));
        let fit = || command("fit --method kde --input logits --labels labels.npy -o model train.npy");
        fit();
        let model = PeerModel::new(&Model::load(folder.path().join("model")).unwrap());
        let (used, all): (Vec<&Values>, Vec<&Values>) = (
            model.used.iter().map(|&member| &test.members[member]).collect(),
            train.members.iter().collect(),
        );
        let turns: Vec<[f64; 4]> = (0..5)
            .map(|_| {
                let peer = |members| peer_seconds(bench, &model, members, threads);
                [command("predict model -o p.npy test.npy"), peer(&used), fit(), peer(&all)]
            })
            .collect();
        let seconds = |jobs: [usize; 2]| jobs.map(|job| median(turns.iter().map(|turn| turn[job]).collect()));
        Cell { rows: 20_000, seconds: seconds([0, 1]), ..Cell::default() }
            .print(format!("predict with {} members, {threads}", used.len()));
        Cell { rows: train.rows(), seconds: seconds([2, 3]), ..Cell::default() }
            .print(format!("fit, {threads}"));
    }
}
