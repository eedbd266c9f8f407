//! A context's own threads.

use std::thread::JoinHandle;

use super::ParallelFor;
use crate::error::{Result, error};

pub(super) struct Pool {
    threads: Option<rayon::ThreadPool>,
    handles: Vec<JoinHandle<()>>,
    owner_process: u32,
}

impl Pool {
    /// Starts `helpers` threads. The calling thread works beside them.
    pub fn start(helpers: usize) -> Result<Self> {
        let mut pool = Self { threads: None, handles: Vec::new(), owner_process: std::process::id() };
        // Rayon detaches the threads that it spawns itself, and ours must be gone when the context is.
        let spawn = |thread: rayon::ThreadBuilder| {
            pool.handles.push(std::thread::Builder::new().name("arcmix".into()).spawn(|| thread.run())?);
            Ok(())
        };
        let built = rayon::ThreadPoolBuilder::new().num_threads(helpers).spawn_handler(spawn).build();
        pool.threads = Some(built.map_err(|cause| error!(Io, "could not start {helpers} threads: {cause}"))?);
        Ok(pool)
    }

    /// A child of `fork()` inherits the pool but none of its threads.
    fn is_inherited(&self) -> bool {
        std::process::id() != self.owner_process
    }
}

impl ParallelFor for Pool {
    fn run(&self, count: usize, task: &(dyn Fn() + Sync)) {
        match &self.threads {
            Some(threads) if !self.is_inherited() => threads.in_place_scope(|scope| {
                (1..count).for_each(|_| scope.spawn(|_| task()));
                task();
            }),
            _ => task(),
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let (threads, handles) = (self.threads.take(), std::mem::take(&mut self.handles));
        if self.is_inherited() {
            // Waking or joining threads that do not exist here would hang.
            std::mem::forget((threads, handles));
            return;
        }
        drop(threads);
        for handle in handles {
            // Tasks catch their own panics, so there is nothing to report.
            let _ = handle.join();
        }
    }
}
