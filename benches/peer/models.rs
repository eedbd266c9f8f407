//! Predict and fit. "Peer's error" here is the largest difference from our probabilities.

use std::process::Command;

use arcmix::ffi::*;
use arcmix::{Batch, Context, FitOptions, Kind, Method, Model, Outputs, bf16, f16};

use crate::c_api::{self, C, dense};
use crate::data::{Set, write_npy};
use crate::library::{self, PeerModel};
use crate::timing::{median, once, race, readable};
use crate::{Bench, COLUMNS, Cell, ROWS, STORED, capped, members, repeated};

const METHODS: [Method; 3] = [Method::Gaussian, Method::Kde, Method::Auto];

/// One model, for each of its callers.
struct Subject {
    rust: Model,
    c: c_api::Model,
    peer: PeerModel,
}

impl Subject {
    fn fit(method: Method, set: &Set) -> Self {
        let rust = set.fit(&mut Context::new(0).unwrap(), &FitOptions::new(method));
        Self { c: C::new(1).load(&rust.to_bytes().unwrap()).unwrap(), peer: PeerModel::new(&rust), rust }
    }

    fn classes(&self) -> usize {
        self.rust.description().classes
    }

    fn capped(&self, rows: usize) -> usize {
        let (used, classes) = (self.peer.used.len(), self.classes());
        match self.rust.description().method {
            Method::Gaussian => capped(rows, used * classes * 3, classes),
            Method::Kde => capped(rows, used * STORED, classes),
            _ => capped(rows, 1000, used * classes),
        }
    }

    fn contest(&self, bench: &Bench, members: &[arcmix_matrix], threads: usize) -> Cell {
        let (c, classes, first) = (C::new(threads), self.classes(), members[0]);
        let used: Vec<_> = self.peer.used.iter().map(|&member| members[member].data).collect();
        let are_logits = (self.rust.description().members[0].kind == Kind::Logits).into();
        let (rows, element, scale, threads) = (first.rows, first.element, first.scale, threads as i32);
        let batch = library::Batch {
            members: used.as_ptr(),
            count: used.len(),
            rows,
            classes,
            element,
            are_logits,
            scale,
            threads,
        };
        let (mut ours, mut theirs) = (vec![0.0; rows * classes], vec![0.0; rows * classes]);
        let seconds = race([
            &mut || c.predict_into(&self.c, rows, members, &mut ours, &mut []).unwrap(),
            &mut || unsafe { self.peer.predict(&bench.peer, &batch, &mut theirs) },
        ]);
        let difference = ours
            .iter()
            .zip(&theirs)
            .map(|(ours, theirs)| f64::from((ours - theirs).abs()))
            .fold(0.0, f64::max);
        Cell { rows, seconds, errors: Some([f64::NAN, difference]), at_peak: None }
    }
}

pub fn grid(bench: &Bench, method: Method) {
    Cell::heading(&format!("`{}` predict, fitted on 5,000 rows", method.name()), "classes (used members)");
    for columns in COLUMNS {
        let (fit, test) = members(columns);
        let subject = Subject::fit(method, &fit);
        let mut sizes = ROWS.map(|rows| subject.capped(rows)).to_vec();
        sizes.dedup();
        for rows in sizes {
            subject
                .contest(bench, &c_api::matrices(&repeated(&test, rows)), 1)
                .print(format!("{columns} ({})", subject.peer.used.len()));
        }
    }
}

fn stored_as<T: bytemuck::Pod>(set: &Set, narrow: impl Fn(f32) -> T) -> Vec<Vec<u8>> {
    set.members
        .iter()
        .map(|member| {
            bytemuck::cast_slice(&member.values.iter().map(|&value| narrow(value)).collect::<Vec<_>>())
                .to_vec()
        })
        .collect()
}

pub fn element_types(bench: &Bench) {
    Cell::heading("Predict at 10 classes, by element type", "method, type");
    let (fit, test) = members(10);
    for method in METHODS {
        let subject = Subject::fit(method, &fit);
        let test = repeated(
            &test,
            subject.capped(10_000).min(if method == Method::Kde { 2000 } else { usize::MAX }),
        );
        let types = [
            ("f32", ARCMIX_F32, stored_as(&test, |value| value)),
            ("f64", ARCMIX_F64, stored_as(&test, f64::from)),
            ("f16", ARCMIX_F16, stored_as(&test, f16::from_f32)),
            ("bf16", ARCMIX_BF16, stored_as(&test, bf16::from_f32)),
            ("i8", ARCMIX_I8, stored_as(&test, |value| (value * 4.0) as i8)),
            ("u8", ARCMIX_U8, stored_as(&test, |value| (value * 4.0 + 128.0) as u8)),
        ];
        for (name, element, members) in types {
            let view = |bytes: &Vec<u8>| arcmix_matrix {
                rows: test.rows(),
                scale: 0.25,
                ..dense(bytes, element, 10)
            };
            subject
                .contest(bench, &members.iter().map(view).collect::<Vec<_>>(), 1)
                .print(format!("{}, {name}", method.name()));
        }
    }
}

pub fn threads(bench: &Bench) {
    let (fit, test) = members(10);
    let subjects = METHODS.map(|method| Subject::fit(method, &fit));
    Cell::heading("Predict at 10 classes, on two threads", "method");
    for (method, subject) in METHODS.iter().zip(&subjects) {
        subject
            .contest(bench, &c_api::matrices(&repeated(&test, subject.capped(100_000))), 2)
            .print(method.name());
    }
    println!(
        "\n## Our predict at 10 classes, by rows and threads\n\n| method | rows | one thread | per row | two threads | speed-up |\n|---|---|---|---|---|---|"
    );
    for (method, subject) in METHODS.iter().zip(&subjects) {
        for rows in [1, 32, 100, 300, 1000, 3000, 10_000, 100_000] {
            let (set, [one, two]) = (repeated(&test, rows), [1, 2].map(C::new));
            let (members, mut results) =
                (c_api::matrices(&set), [vec![0.0; rows * 10], vec![0.0; rows * 10]]);
            let [first, second] = &mut results;
            let predict = |c: &C, result: &mut [f32]| {
                c.predict_into(&subject.c, rows, &members, result, &mut []).unwrap()
            };
            let [one, two] = race([&mut || predict(&one, first), &mut || predict(&two, second)]);
            println!(
                "| {} | {rows} | {} | {} | {} | {:.2} |",
                method.name(),
                readable(one),
                readable(one / rows as f64),
                readable(two),
                one / two
            );
        }
    }
}

pub fn run_command(folder: &std::path::Path, words: &str) {
    let output = Command::new(env!("CARGO_BIN_EXE_arcmix"))
        .current_dir(folder)
        .args(words.split_whitespace())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

pub fn interfaces(_: &Bench) {
    let (fit, test) = members(10);
    let (subjects, folder) = (METHODS.map(|method| Subject::fit(method, &fit)), tempfile::tempdir().unwrap());
    let (c, mut context) = (C::new(1), Context::new(1).unwrap());
    println!(
        "\n## Predict at 10 classes on one thread, by interface\n\n| method | rows | C | Rust | the whole command |\n|---|---|---|---|---|"
    );
    for rows in [1, 1000, 100_000] {
        let set = repeated(&test, rows);
        let values: Vec<f32> = set.members.iter().flat_map(|member| member.values.clone()).collect();
        write_npy(&folder.path().join("x.npy"), &[set.members.len(), rows, 10], &values);
        for (method, subject) in METHODS.iter().zip(&subjects) {
            subject.rust.save(folder.path().join("model")).unwrap();
            let (c_members, matrices, mut first, mut second) =
                (c_api::matrices(&set), set.matrices(), vec![0.0; rows * 10], vec![0.0; rows * 10]);
            let times = race([
                &mut || c.predict_into(&subject.c, rows, &c_members, &mut first, &mut []).unwrap(),
                &mut || {
                    subject
                        .rust
                        .predict(
                            &mut context,
                            &Batch::new(rows, &matrices),
                            Outputs::new().probabilities(&mut second),
                        )
                        .unwrap()
                },
                &mut || run_command(folder.path(), "predict model -o p.npy x.npy --threads 1"),
            ]);
            println!("| {} | {rows} | {} |", method.name(), times.map(readable).join(" | "));
        }
    }

    println!(
        "\n## Latency of one row through C, over 10,000 different rows\n\n| method | used members | median | 99th percentile |\n|---|---|---|---|"
    );
    let rows: Vec<Set> = (0..10_000).map(|row| test.select([row % test.rows()])).collect();
    for (method, subject) in METHODS.iter().zip(&subjects) {
        let latency = |row: &Set| {
            // A fresh copy is in cache, as a member's own output would be.
            let (row, mut result) = (row.clone(), [0.0; 10]);
            let members = c_api::matrices(&row);
            once(|| c.predict_into(&subject.c, 1, &members, &mut result, &mut []).unwrap())
        };
        let mut times: Vec<f64> = rows.iter().map(latency).collect();
        times.sort_by(f64::total_cmp);
        println!(
            "| {} | {} | {} | {} |",
            method.name(),
            subject.peer.used.len(),
            readable(median(times.clone())),
            readable(times[times.len() * 99 / 100])
        );
    }
}

pub fn fits(bench: &Bench) {
    println!("\n## Fits on 5,000 rows through C, on two threads\n");
    println!(
        "| classes | members | gaussian | kde | auto | the peer's bare sums for kde | ratio |\n|---|---|---|---|---|---|---|"
    );
    for columns in COLUMNS {
        let (c, (fit, _)) = (C::new(2), members(columns));
        let times = METHODS
            .map(|method| median((0..3).map(|_| once(|| drop(c.fit(method, &fit).unwrap()))).collect()));
        let (model, all) = (Subject::fit(Method::Kde, &fit).peer, fit.members.iter().collect::<Vec<_>>());
        let peer = median((0..3).map(|_| crate::paper_size::peer_seconds(bench, &model, &all, 2)).collect());
        println!(
            "| {columns} | {} | {} | {} | {:.2} |",
            fit.members.len(),
            times.map(readable).join(" | "),
            readable(peer),
            peer / times[1]
        );
    }
}
