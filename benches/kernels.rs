//! Each kernel's throughput through the Rust API, on one thread: `cargo bench --bench kernels`.
#![allow(missing_docs, reason = "criterion's macros make a public function")]

#[path = "../tests/it/support/data.rs"]
mod data;

use arcmix::{Context, MeanEstimator, PointSet, WeightLoss, riemannian_step};
use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use data::{Random, Set};

const QUERIES: usize = 1000;
const STORED: usize = 2000;
const MEMBERS: usize = 20;

fn kernels(criterion: &mut Criterion) {
    let context = &mut Context::new(1).unwrap();
    for columns in [2, 10, 100, 1000] {
        let (stored, queries) = Set::synthetic(1, 1, STORED + QUERIES, columns).split(STORED);
        let embed = |context: &mut Context, set: &Set| {
            PointSet::embed(context, set.members[0].kind, &set.members[0].matrix()).unwrap()
        };
        let (to, from) = (embed(context, &stored), embed(context, &queries));
        let (mut pairs, mut rows, mut mean) =
            (vec![0.0; QUERIES * STORED], vec![0.0; QUERIES], vec![0.0; columns]);
        let densities = Random::new(1).normals(QUERIES * MEMBERS * columns);
        let loss = WeightLoss::new(context, &densities, &queries.labels, MEMBERS, columns).unwrap();
        let (w, mut gradient, mut next) =
            ([(1.0 / MEMBERS as f64).sqrt(); MEMBERS], [0.0; MEMBERS], [0.0; MEMBERS]);

        let mut time = |name: &str, elements: usize, job: &mut dyn FnMut()| {
            let mut group = criterion.benchmark_group(name);
            group.throughput(Throughput::Elements(elements as u64));
            group.bench_function(BenchmarkId::new("columns", columns), |bencher| bencher.iter(&mut *job));
        };
        time("embed rows", QUERIES, &mut || drop(embed(context, &queries)));
        time("arc length pairs", pairs.len(), &mut || from.arc_lengths(context, &to, &mut pairs).unwrap());
        time("paired arc length rows", QUERIES, &mut || {
            from.paired_arc_lengths(context, &from, &mut rows).unwrap()
        });
        time("gaussian pairs", pairs.len(), &mut || {
            from.gaussian_log_densities(context, &to, &[0.5; STORED], &mut pairs).unwrap()
        });
        time("kde pairs, none skipped", QUERIES * STORED, &mut || {
            from.kde_log_densities(context, &to, 0.3, &mut rows).unwrap()
        });
        time("kde pairs, narrow", QUERIES * STORED, &mut || {
            from.kde_log_densities(context, &to, 0.05, &mut rows).unwrap()
        });
        time("frechet mean rows", QUERIES, &mut || {
            _ = from.frechet_mean(MeanEstimator::Converged, &mut mean).unwrap()
        });
        time("weight step rows", QUERIES, &mut || {
            loss.evaluate(context, &w, &mut gradient).unwrap();
            riemannian_step(&w, &gradient, 0.5, &mut next).unwrap();
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(std::time::Duration::from_millis(300)).measurement_time(std::time::Duration::from_secs(1));
    targets = kernels
}
criterion_main!(benches);
