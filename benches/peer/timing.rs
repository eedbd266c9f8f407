//! Times jobs in turns, so that noise falls on all alike.

use std::time::{Duration, Instant};

const ROUNDS: usize = 5;
/// A turn repeats its job for about this long.
const TURN: Duration = Duration::from_millis(25);

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn once(job: impl FnOnce()) -> f64 {
    let start = Instant::now();
    job();
    start.elapsed().as_secs_f64()
}

/// The least seconds that a job takes in some tries: what the machine can do when nothing disturbs it.
pub fn best(mut job: impl FnMut()) -> f64 {
    (0..20).map(|_| once(&mut job)).fold(f64::INFINITY, f64::min)
}

/// The median seconds per call of each job, over five turns.
pub fn race<const N: usize>(mut jobs: [&mut dyn FnMut(); N]) -> [f64; N] {
    let repeats = jobs.each_mut().map(|job| {
        let (start, mut calls) = (Instant::now(), 0);
        while start.elapsed() < TURN {
            job();
            calls += 1;
        }
        calls
    });
    let mut times = [const { Vec::new() }; N];
    for _ in 0..ROUNDS {
        for ((job, repeats), times) in jobs.iter_mut().zip(repeats).zip(&mut times) {
            times.push(once(|| (0..repeats).for_each(|_| job())) / f64::from(repeats));
        }
    }
    times.map(median)
}

pub fn readable(seconds: f64) -> String {
    let (value, unit) = [(1.0, "s"), (1e3, "ms"), (1e6, "µs")]
        .into_iter()
        .map(|(per, unit)| (seconds * per, unit))
        .find(|(value, _)| *value >= 1.0)
        .unwrap_or((seconds * 1e9, "ns"));
    format!("{value:.*} {unit}", if value < 10.0 { 2 } else { usize::from(value < 100.0) })
}
