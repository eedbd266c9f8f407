//! The public kernels, through C. Errors are the worst of a few rows, against f64, in the contract's units.

use std::ptr::null;

use arcmix::ffi::*;
use arcmix::{Context, Kind, MeanEstimator, PointSet};

use crate::c_api::{C, Points, call};
use crate::data::{Random, Values};
use crate::library::{Density, transposed};
use crate::timing::{race, readable};
use crate::{Bench, COLUMNS, Cell, ROWS, STORED, capped, members};

/// Multiplications per pair after the dot product: for an arc, and for a broad kernel's term.
const ARC: usize = 7;
const TERM: usize = 7;
const CHECKED_ROWS: usize = 8;
/// Smaller buffers may stay in cache, so the memory's peak does not bind them.
const CACHED_BYTES: f64 = 32e6;
/// No term of a kernel this wide is small enough to skip.
const WIDE_BANDWIDTH: f64 = 0.3;

/// Unit vectors, for us and for the peer.
struct Side {
    points: Points,
    values: Vec<f32>,
    rows: usize,
    columns: usize,
}

impl Side {
    fn new(c: &C, member: &Values, rows: usize) -> Self {
        let member = member.select(&(0..member.rows().len()).cycle().take(rows).collect::<Vec<_>>());
        let values = PointSet::embed(&mut Context::new(0).unwrap(), member.kind, &member.matrix())
            .unwrap()
            .values()
            .to_vec();
        Self { points: c.unit_vectors(&values, member.columns), values, rows, columns: member.columns }
    }

    fn row(&self, row: usize) -> impl Iterator<Item = f64> + Clone {
        self.values[row * self.columns..][..self.columns].iter().map(|&value| f64::from(value))
    }

    fn arc(&self, row: usize, other: &Self, point: usize) -> f64 {
        let length = |sign: f64| {
            self.row(row).zip(other.row(point)).map(|(x, y)| (x + sign * y).powi(2)).sum::<f64>().sqrt()
        };
        2.0 * length(-1.0).atan2(length(1.0))
    }
}

/// Stored points and queries from one member.
fn real(columns: usize) -> [Values; 2] {
    let (fit, test) = members(columns);
    [fit, test].map(|mut set| set.members.swap_remove(0))
}

/// Probabilities that are uniform on the simplex.
fn uniform(columns: usize) -> [Values; 2] {
    [1, 2].map(|seed| {
        let mut random = Random::new(seed);
        Values::new(
            Kind::Logits,
            columns,
            (0..STORED * columns).map(|_| (-(1.0 - random.uniform()).ln()).max(1e-9).ln()).collect(),
        )
    })
}

fn grid(
    title: &str,
    data: fn(usize) -> [Values; 2],
    cap: impl Fn(usize, usize) -> usize,
    cell: impl Fn(&C, &Side, &Values) -> Cell,
) {
    Cell::heading(title, "columns");
    let c = C::new(1);
    for columns in COLUMNS {
        let [stored, queries] = data(columns);
        let mut sizes = ROWS.map(|rows| cap(rows, columns)).to_vec();
        sizes.dedup();
        sizes.into_iter().for_each(|rows| cell(&c, &Side::new(&c, &queries, rows), &stored).print(columns));
    }
}

/// Races two jobs that fill `cells` values, of which the first `checked` are compared with `exact`.
fn contest(
    rows: usize,
    cells: usize,
    checked: usize,
    ours: impl Fn(&mut [f32]),
    peer: impl Fn(&mut [f32]),
    exact: impl Fn(usize) -> f64,
) -> Cell {
    let mut results = [vec![0.0; cells], vec![0.0; cells]];
    let [our_result, peer_result] = &mut results;
    let seconds = race([&mut || ours(our_result), &mut || peer(peer_result)]);
    let exact: Vec<f64> = (0..checked.min(cells)).map(exact).collect();
    let error = |result: Vec<f32>| {
        result
            .iter()
            .zip(&exact)
            .map(|(&value, exact)| (f64::from(value) - exact).abs() / exact.abs().max(1.0))
            .fold(0.0, f64::max)
    };
    Cell { rows, seconds, errors: Some(results.map(error)), at_peak: None }
}

impl Bench {
    fn at_peak(&self, multiply_adds: usize, floats_read: usize, floats_written: usize) -> Option<f64> {
        let moving = |floats: usize, rate: f64| {
            Some(4.0 * floats as f64).filter(|&bytes| bytes > CACHED_BYTES).map_or(0.0, |bytes| bytes / rate)
        };
        Some(
            (multiply_adds as f64 / self.multiply_adds)
                .max(moving(floats_read, self.bytes_read) + moving(floats_written, self.bytes_written)),
        )
    }

    fn arcs(&self, c: &C, queries: &Side, stored: &Values, threads: i32) -> Cell {
        let (stored, &Side { rows, columns, .. }) = (Side::new(c, stored, STORED), queries);
        let by_column = transposed(&stored.values, columns);
        let cell = contest(
            rows,
            rows * STORED,
            CHECKED_ROWS * STORED,
            |result| {
                call!(
                    c,
                    arcmix_arc_lengths(queries.points.0, stored.points.0, result.as_mut_ptr(), result.len())
                )
                .unwrap()
            },
            |result| unsafe {
                (self.peer.arcs)(
                    queries.values.as_ptr(),
                    rows,
                    columns,
                    by_column.as_ptr(),
                    STORED,
                    result.as_mut_ptr(),
                    threads,
                )
            },
            |cell| queries.arc(cell / STORED, &stored, cell % STORED),
        );
        Cell { at_peak: self.at_peak(rows * STORED * (columns + ARC), 0, rows * STORED), ..cell }
    }

    /// Without a bandwidth, the one that `kde` would give these points as one class.
    fn kde(&self, c: &C, queries: &Side, stored: &Values, bandwidth: Option<f64>, threads: i32) -> Cell {
        let set = PointSet::embed(&mut Context::new(1).unwrap(), stored.kind, &stored.matrix()).unwrap();
        let usual = || {
            (4.0 * set
                .frechet_mean(MeanEstimator::Incremental, &mut vec![0.0; set.columns()])
                .unwrap()
                .powi(5)
                / (3.0 * STORED as f64))
                .powf(0.2)
        };
        let (stored, &Side { rows, columns, .. }, width) =
            (Side::new(c, stored, STORED), queries, bandwidth.unwrap_or_else(usual));
        let (by_column, scale) = (transposed(&stored.values, columns), 0.5 / (width * width));
        let (scales, ends) = ([scale as f32], [STORED as u32]);
        let density = Density {
            points: by_column.as_ptr(),
            scales: scales.as_ptr(),
            offsets: null(),
            ends: ends.as_ptr(),
        };
        let cell = contest(
            rows,
            rows,
            CHECKED_ROWS,
            |result| {
                call!(
                    c,
                    arcmix_kde_log_densities(
                        queries.points.0,
                        stored.points.0,
                        width,
                        result.as_mut_ptr(),
                        rows
                    )
                )
                .unwrap()
            },
            |result| unsafe {
                (self.peer.kde)(
                    queries.values.as_ptr(),
                    rows,
                    columns,
                    &density,
                    1,
                    result.as_mut_ptr(),
                    threads,
                )
            },
            |row| {
                (0..STORED)
                    .map(|point| (-scale * queries.arc(row, &stored, point).powi(2)).exp())
                    .sum::<f64>()
                    .ln()
            },
        );
        Cell { at_peak: bandwidth.and(self.at_peak(rows * STORED * (columns + TERM), 0, 0)), ..cell }
    }

    fn weights(&self, c: &C, rows: usize, members: usize, classes: usize, threads: i32) -> Cell {
        let mut random = Random::new(3);
        let labels: Vec<i32> = (0..rows).map(|_| random.below(classes) as i32).collect();
        let logs: Vec<f32> = (0..rows * members * classes).map(|_| -8.0 * random.uniform()).collect();
        let (loss, w) =
            (c.weight_loss(&logs, &labels, members, classes), vec![(1.0 / members as f64).sqrt(); members]);
        // The peer's tiles stay in the L1 or L2 cache between its two products.
        let tile_rows =
            (8192 / (members * classes)).clamp(1, 256).next_multiple_of(if classes < 32 { 16 } else { 1 });
        let mut tiled = Vec::with_capacity(logs.len());
        for tile in logs.chunks(tile_rows * members * classes) {
            let count = tile.len() / (members * classes);
            let place = |cell: usize| {
                if classes < 32 && count >= 16 {
                    (cell % count, cell / count)
                } else {
                    (cell / classes, cell % classes)
                }
            };
            let cells =
                (0..members).flat_map(|member| (0..count * classes).map(move |cell| (member, place(cell))));
            tiled.extend(
                cells.map(|(member, (row, class))| tile[(row * members + member) * classes + class].exp()),
            );
        }
        let ([mut gradient, mut ours, mut theirs], mut values) =
            ([0; 3].map(|_| vec![0.0; members]), [0.0; 2]);
        let [our_value, peer_value] = &mut values;
        let seconds = race([
            &mut || {
                call!(
                    c,
                    arcmix_weight_loss_evaluate(
                        loss.0,
                        w.as_ptr(),
                        members,
                        our_value,
                        gradient.as_mut_ptr()
                    )
                )
                .unwrap();
                call!(
                    c,
                    arcmix_riemannian_step(w.as_ptr(), gradient.as_ptr(), 0.5, members, ours.as_mut_ptr())
                )
                .unwrap();
            },
            &mut || unsafe {
                *peer_value = (self.peer.weight_step)(
                    tiled.as_ptr(),
                    labels.as_ptr(),
                    rows,
                    members,
                    classes,
                    tile_rows,
                    w.as_ptr(),
                    0.5,
                    theirs.as_mut_ptr(),
                    threads,
                );
            },
        ]);
        assert!(
            ours.iter().zip(&theirs).all(|(ours, theirs)| (ours - theirs).abs() < 1e-3),
            "the steps disagree"
        );
        let angle = |(row, &label): (&[f32], &i32)| {
            let mixed: Vec<f64> = (0..classes)
                .map(|class| row[class..].iter().step_by(classes).map(|&log| f64::from(log).exp()).sum())
                .collect();
            (mixed[label as usize] / mixed.iter().map(|p| p * p).sum::<f64>().sqrt()).acos()
        };
        let exact = logs.chunks(members * classes).zip(&labels).map(|row| angle(row).powi(2)).sum::<f64>()
            / rows as f64;
        Cell {
            rows,
            seconds,
            errors: Some(values.map(|value| (value - exact).abs())),
            at_peak: self.at_peak(2 * logs.len(), logs.len(), 0),
        }
    }
}

/// Also keeps the all-pairs result under 200 MB.
fn cap_pairs(rows: usize, columns: usize) -> usize {
    capped(rows, STORED, columns).min(10_000)
}

pub fn arcs(bench: &Bench) {
    grid("All-pairs arc lengths to 5,000 points", real, cap_pairs, |c, queries, stored| {
        bench.arcs(c, queries, stored, 1)
    });
}

pub fn paired_arcs(bench: &Bench) {
    grid(
        "Row-by-row arc lengths",
        real,
        |rows, columns| rows.min(20_000_000 / columns),
        |c, from, stored| {
            let (to, &Side { rows, columns, .. }) = (Side::new(c, stored, from.rows), from);
            let cell = contest(
                rows,
                rows,
                1000,
                |result| {
                    call!(c, arcmix_paired_arc_lengths(from.points.0, to.points.0, result.as_mut_ptr(), rows))
                        .unwrap()
                },
                |result| unsafe {
                    (bench.peer.paired_arcs)(
                        from.values.as_ptr(),
                        to.values.as_ptr(),
                        rows,
                        columns,
                        result.as_mut_ptr(),
                        1,
                    )
                },
                |row| from.arc(row, &to, row),
            );
            Cell { at_peak: bench.at_peak(rows * (columns + ARC), 2 * rows * columns, 0), ..cell }
        },
    );
}

pub fn gaussians(bench: &Bench) {
    grid("Gaussian log-densities of 5,000 means", real, cap_pairs, |c, queries, stored| {
        let (means, &Side { rows, columns, .. }) = (Side::new(c, stored, STORED), queries);
        let (by_column, sigmas, scales) =
            (transposed(&means.values, columns), vec![0.5; STORED], vec![2.0; STORED]);
        let cell = contest(
            rows,
            rows * STORED,
            CHECKED_ROWS * STORED,
            |result| {
                call!(
                    c,
                    arcmix_gaussian_log_densities(
                        queries.points.0,
                        means.points.0,
                        sigmas.as_ptr(),
                        STORED,
                        result.as_mut_ptr(),
                        result.len()
                    )
                )
                .unwrap()
            },
            |result| unsafe {
                (bench.peer.gaussians)(
                    queries.values.as_ptr(),
                    rows,
                    columns,
                    by_column.as_ptr(),
                    STORED,
                    scales.as_ptr(),
                    result.as_mut_ptr(),
                    1,
                )
            },
            |cell| -2.0 * queries.arc(cell / STORED, &means, cell % STORED).powi(2),
        );
        Cell { at_peak: bench.at_peak(rows * STORED * (columns + ARC), 0, rows * STORED), ..cell }
    });
}

pub fn kde_sum(bench: &Bench) {
    let cap = |rows, columns| capped(rows, STORED, columns);
    grid("KDE sum over 5,000 points of one member", real, cap, |c, queries, stored| {
        bench.kde(c, queries, stored, None, 1)
    });
}

pub fn kde_unskipped(bench: &Bench) {
    let cap = |rows, columns| capped(rows, STORED, columns);
    let title = "KDE sum over 5,000 uniform points with a bandwidth of 0.3, so that nothing is skipped";
    grid(title, uniform, cap, |c, queries, stored| bench.kde(c, queries, stored, Some(WIDE_BANDWIDTH), 1));
}

/// All these bandwidths take the same tile. At the widest no block can be skipped, so it is the plain sum.
pub fn kde_search(_: &Bench) {
    println!("\n## The cost of looking for blocks to skip, on uniform points at 10 columns\n");
    println!("| bandwidth | rows | time | plain sum | ratio |\n|---|---|---|---|---|");
    let (c, [stored, queries]) = (C::new(1), uniform(10));
    let stored = Side::new(&c, &stored, STORED);
    for (bandwidth, rows) in
        [0.3, 0.2, 0.1].into_iter().flat_map(|bandwidth| [(bandwidth, 32), (bandwidth, 4000)])
    {
        let queries = Side::new(&c, &queries, rows);
        let job = |bandwidth: f64| {
            let (c, from, to, mut sums) = (&c, queries.points.0, stored.points.0, vec![0.0; rows]);
            move || call!(c, arcmix_kde_log_densities(from, to, bandwidth, sums.as_mut_ptr(), rows)).unwrap()
        };
        let [looking, plain] = race([&mut job(bandwidth), &mut job(10.0)]);
        println!(
            "| {bandwidth} | {rows} | {} | {} | {:.2} |",
            readable(looking),
            readable(plain),
            looking / plain
        );
    }
}

pub fn weights(bench: &Bench) {
    Cell::heading("Weight loss, gradient and step, for 20 members (5 at 1000 columns)", "columns");
    for classes in COLUMNS {
        let members = if classes < 1000 { 20 } else { 5 };
        let sizes =
            [1, 32, 1000, 10_000, 100_000].into_iter().filter(|rows| classes == 10 || ROWS.contains(rows));
        sizes.for_each(|rows| {
            bench
                .weights(&C::new(1), rows.min(20_000_000 / (members * classes)), members, classes, 1)
                .print(classes)
        });
    }
}

pub fn threads(bench: &Bench) {
    Cell::heading("Kernels at 10 columns, on one thread and on two", "kernel, threads");
    let (real, uniform) = (real(10), uniform(10));
    type Job<'a> = &'a dyn Fn(&C, i32) -> Cell;
    let jobs: [(&str, Job); 4] = [
        ("arc lengths", &|c, threads| bench.arcs(c, &Side::new(c, &real[1], 10_000), &real[0], threads)),
        ("KDE sum", &|c, threads| bench.kde(c, &Side::new(c, &real[1], 50_000), &real[0], None, threads)),
        ("KDE sum, nothing skipped", &|c, threads| {
            bench.kde(c, &Side::new(c, &uniform[1], 50_000), &uniform[0], Some(WIDE_BANDWIDTH), threads)
        }),
        ("weights", &|c, threads| bench.weights(c, 100_000, 20, 10, threads)),
    ];
    for (name, job) in jobs {
        let [one, two] =
            [1, 2].map(|threads| Cell { at_peak: None, ..job(&C::new(threads), threads as i32) });
        one.print(format!("{name}, 1"));
        two.print(format!(
            "{name}, 2 ({:.2} times our {})",
            one.seconds[0] / two.seconds[0],
            readable(one.seconds[0])
        ));
    }
}
