//! A context's own threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::ParallelFor;
use crate::error::{Result, error};

/// Rayon's threads, joined on drop. Rayon detaches those that it spawns itself.
struct Threads {
    rayon: Option<rayon::ThreadPool>,
    handles: Vec<JoinHandle<()>>,
}

impl Threads {
    fn start(count: usize) -> Result<Self> {
        let mut threads = Self { rayon: None, handles: Vec::new() };
        let spawn = |thread: rayon::ThreadBuilder| {
            threads.handles.push(std::thread::Builder::new().name("arcmix".into()).spawn(|| thread.run())?);
            Ok(())
        };
        let built = rayon::ThreadPoolBuilder::new().num_threads(count).spawn_handler(spawn).build();
        threads.rayon = Some(built.map_err(|cause| error!(Io, "could not start {count} threads: {cause}"))?);
        Ok(threads)
    }

    fn rayon(&self) -> &rayon::ThreadPool {
        self.rayon.as_ref().expect("only `drop` takes the pool")
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.rayon = None;
        for handle in self.handles.drain(..) {
            // Tasks catch their own panics, so there is nothing to report.
            let _ = handle.join();
        }
    }
}

pub(super) struct Pool {
    threads: Option<Threads>,
    owner_process: u32,
}

impl Pool {
    /// Starts `helpers` threads. The calling thread works beside them.
    pub fn start(helpers: usize) -> Result<Self> {
        Ok(Self { threads: Some(Threads::start(helpers)?), owner_process: std::process::id() })
    }

    /// A child of `fork()` inherits the pool but none of its threads.
    fn is_inherited(&self) -> bool {
        std::process::id() != self.owner_process
    }
}

/// Polls for about as long as a few wake-ups take. Boosting runs thousands of loops of some tens of microseconds
/// each, and threads that slept between them would spend longer waking than working.
fn stay_awake_until(is_done: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_done() && start.elapsed() < Duration::from_micros(150) {
        std::thread::yield_now();
    }
}

impl ParallelFor for Pool {
    fn run(&self, count: usize, task: &(dyn Fn() + Sync)) {
        match &self.threads {
            Some(threads) if !self.is_inherited() => {
                let running = AtomicUsize::new(count - 1);
                let help = || {
                    task();
                    running.fetch_sub(1, Ordering::Relaxed);
                    rayon::spawn(|| stay_awake_until(|| rayon::yield_now() != Some(rayon::Yield::Idle)));
                };
                threads.rayon().in_place_scope(|scope| {
                    (1..count).for_each(|_| scope.spawn(|_| help()));
                    task();
                    stay_awake_until(|| running.load(Ordering::Relaxed) == 0);
                });
            }
            _ => task(),
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let threads = self.threads.take();
        if self.is_inherited() {
            // Waking or joining threads that do not exist here would hang.
            std::mem::forget(threads);
            return;
        }
        drop(threads);
        // Rayon's queues (crossbeam-epoch) list each finished thread behind a tagged pointer, which Valgrind
        // reports as possibly lost. A new thread unlinks them when it first looks for work.
        if let Ok(sweeper) = Threads::start(1) {
            sweeper.rayon().install(|| ());
        }
    }
}
