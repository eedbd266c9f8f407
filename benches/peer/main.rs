//! arcmix beside the C++ peer, in one run: `cargo bench --bench peer [-- SECTION...]`.
//!
//! It needs g++ and OpenBLAS. It uses the reference data where that is found, and synthetic members otherwise.
//! Every `unsafe` block calls the peer with buffers of the sizes that it is told.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks)]

#[path = "../../tests/it/support/c_api.rs"]
mod c_api;
#[path = "../../tests/it/support/data.rs"]
mod data;
mod kernels;
mod library;
mod models;
mod paper_size;
mod timing;

use std::hint::black_box;

use data::Set;
use library::Peer;
use timing::{best, readable};

const ROWS: [usize; 4] = [1, 32, 1000, 100_000];
const COLUMNS: [usize; 4] = [2, 10, 100, 1000];
const STORED: usize = 5000;

/// The peer, and the machine's limits.
pub struct Bench {
    peer: Peer,
    /// One core's measured peaks, per second.
    multiply_adds: f64,
    bytes_read: f64,
    bytes_written: f64,
}

type Section = fn(&Bench);

/// One cell of the grid.
#[derive(Default)]
pub struct Cell {
    rows: usize,
    /// Ours, then the peer's.
    seconds: [f64; 2],
    errors: Option<[f64; 2]>,
    /// The seconds that our work would take at the core's peak.
    at_peak: Option<f64>,
}

impl Cell {
    fn heading(title: &str, first: &str) {
        println!(
            "\n## {title}\n\n| {first} | rows | arcmix | peer | ratio | share of peak | our error | peer's error |\n|---|---|---|---|---|---|---|---|"
        );
    }

    fn print(&self, first: impl std::fmt::Display) {
        let ([ours, peer], dash) = (self.seconds, || "-".to_owned());
        let share = self.at_peak.map_or_else(dash, |least| format!("{:.0}%", 100.0 * least / ours));
        let errors = self
            .errors
            .map_or("- | -".into(), |[ours, peer]| format!("{ours:.0e} | {peer:.0e}").replace("NaN", "-"));
        println!(
            "| {first} | {} | {} | {} | {:.2} | {share} | {errors} |",
            self.rows,
            readable(ours),
            readable(peer),
            peer / ours
        );
    }
}

/// Members with this many classes: `STORED` fit rows, and test rows.
fn members(columns: usize) -> (Set, Set) {
    let real = [(2, "civilcomments_9bert"), (10, "fashion_20cnn"), (100, "cifar100_3cnn")]
        .into_iter()
        .find(|(width, _)| *width == columns);
    match real.filter(|(_, name)| data::reference_file(name).exists()) {
        Some((_, name)) => (Set::reference(name, "fit").select(0..STORED), Set::reference(name, "test")),
        None => Set::synthetic(1, 3, 2 * STORED, columns).split(STORED),
    }
}

/// The set's rows, over and over.
fn repeated(set: &Set, rows: usize) -> Set {
    set.select((0..set.rows()).cycle().take(rows))
}

/// Caps a cell's rows, so that the peer takes about a quarter of a second over `pairs` pairs a row.
fn capped(rows: usize, pairs: usize, columns: usize) -> usize {
    rows.min((2.5e8 / (pairs as f64 * (0.5 + 0.009 * columns as f64))).max(1000.0) as usize / 1000 * 1000)
}

fn main() {
    let (peer, blas_core) = Peer::build();
    let mut big = vec![1.0f32; 1 << 26];
    let arithmetic = best(|| _ = black_box(unsafe { (peer.multiply_adds)(10_000_000, black_box(0.5)) }));
    let reading = best(|| _ = black_box(unsafe { (peer.read)(big.as_mut_ptr(), big.len()) }));
    let writing = best(|| unsafe { (peer.write)(big.as_mut_ptr(), big.len(), black_box(2.0)) });
    let bytes = 4.0 * big.len() as f64;
    drop(big);
    let bench = Bench {
        peer,
        multiply_adds: 192e7 / arithmetic,
        bytes_read: bytes / reading,
        bytes_written: bytes / writing,
    };
    println!(
        "arcmix on {}, OpenBLAS on {blas_core}, {} data. One core: {:.0} G multiply-adds/s, reads {:.0} GB/s, writes {:.0} GB/s.",
        arcmix::Context::new(1).unwrap().instruction_set().name(),
        if data::reference_file("").exists() { "reference" } else { "synthetic" },
        bench.multiply_adds / 1e9,
        bench.bytes_read / 1e9,
        bench.bytes_written / 1e9,
    );

    let sections: [(&str, Section); 16] = [
        ("arcs", kernels::arcs),
        ("paired-arcs", kernels::paired_arcs),
        ("gaussians", kernels::gaussians),
        ("kde-sum", kernels::kde_sum),
        ("kde-unskipped", kernels::kde_unskipped),
        ("kde-search", kernels::kde_search),
        ("weights", kernels::weights),
        ("gaussian", |bench| models::grid(bench, arcmix::Method::Gaussian)),
        ("kde", |bench| models::grid(bench, arcmix::Method::Kde)),
        ("auto", |bench| models::grid(bench, arcmix::Method::Auto)),
        ("elements", models::element_types),
        ("kernel-threads", kernels::threads),
        ("threads", models::threads),
        ("interfaces", models::interfaces),
        ("fits", models::fits),
        ("paper-size", paper_size::run),
    ];
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    let names = sections.map(|(name, _)| name);
    assert!(wanted.iter().all(|word| names.contains(&word.as_str())), "the sections are {names:?}");
    for (_, section) in
        sections.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        section(&bench);
    }
}
