//! Threads and scratch memory. There is no global state: everything lives in a [`Context`].

mod pool;
mod progress;
mod scratch;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub(crate) use progress::Progress;
pub use progress::ProgressCallback;
pub(crate) use scratch::Scratch;
use scratch::ScratchBuffers;

use crate::error::{Error, Result, error};
use crate::matrix::split::{Dealer, Divisible};
use crate::simd::{InstructionSet, Level};
use crate::{limits, memory};

/// Work that takes one core less than this stays on the calling thread: waking another costs about as much.
const PARALLEL_NANOSECONDS: f64 = 150_000.0;

/// About the least work that a thread takes at a time.
const HAND_NANOSECONDS: f64 = 20_000.0;

/// The host's own threads.
pub trait ParallelFor: Send {
    /// Calls `task` `count` times, in parallel where it can, and returns when all calls have returned.
    fn run(&self, count: usize, task: &(dyn Fn() + Sync));
}

/// A loop to share among threads.
#[derive(Clone, Copy)]
pub(crate) struct Work {
    pub items: usize,
    /// Items in one task. It must not depend on the thread count, or results would.
    pub chunk: usize,
    /// Roughly what one item takes on one core.
    pub item_nanoseconds: f64,
}

impl Work {
    /// Rows in tasks of at most `most_rows`. A few tasks are made even, and a multiple of four, so that threads
    /// finish together.
    #[inline]
    pub fn rows(rows: usize, most_rows: usize, item_nanoseconds: f64) -> Self {
        let mut work = Self { items: rows, chunk: most_rows, item_nanoseconds };
        if work.is_worth_sharing() && rows < 32 * most_rows {
            let tasks = work.tasks().next_multiple_of(4);
            let step = if most_rows <= 64 { most_rows } else { 48 };
            work.chunk = rows.div_ceil(tasks).next_multiple_of(step).min(most_rows);
        }
        work
    }

    pub fn tasks(self) -> usize {
        self.items.div_ceil(self.chunk)
    }

    /// The same loop with whole tasks as its items, for tasks that each give one result.
    pub fn by_task(self) -> Self {
        Self { items: self.tasks(), chunk: 1, item_nanoseconds: self.item_nanoseconds * self.chunk as f64 }
    }

    /// The items of a task.
    pub fn items_of(self, task: usize) -> Range<usize> {
        task * self.chunk..self.items.min((task + 1) * self.chunk)
    }

    fn is_worth_sharing(self) -> bool {
        self.items as f64 * self.item_nanoseconds >= PARALLEL_NANOSECONDS
    }
}

#[derive(Default)]
#[repr(align(128))]
struct Worker {
    buffers: ScratchBuffers,
    /// The first item of the task that failed, and why.
    failure: Option<(usize, Error)>,
}

/// The threads and scratch memory that calls run on. Use one per calling thread, and keep it.
///
/// Results are the same bits at any thread count.
pub struct Context {
    instruction_set: InstructionSet,
    level: Level,
    workers: Vec<Worker>,
    helpers: Option<Box<dyn ParallelFor>>,
}

impl Context {
    /// A context that works on `threads` threads, the caller's included. With 1 it starts none; with 0 it
    /// uses as many as the process may, by its CPU affinity and its container's quota.
    pub fn new(threads: usize) -> Result<Self> {
        let mut context = Self::without_helpers(threads)?;
        if context.threads() > 1 {
            context.helpers = Some(Box::new(pool::Pool::start(context.threads() - 1)?));
        }
        Ok(context)
    }

    /// A context that starts no thread, and gives `host` up to `threads` tasks at a time (0 as in [`Self::new`]).
    pub fn on_host(threads: usize, host: impl ParallelFor + 'static) -> Result<Self> {
        Ok(Self { helpers: Some(Box::new(host)), ..Self::without_helpers(threads)? })
    }

    fn without_helpers(threads: usize) -> Result<Self> {
        limits::check(threads, limits::MAX_THREADS, "threads")?;
        let threads = match threads {
            0 => std::thread::available_parallelism().map_or(1, usize::from).min(limits::MAX_THREADS),
            count => count,
        };
        let (instruction_set, level) = InstructionSet::environment_cap()?.best_level();
        let workers = memory::collect((0..threads).map(|_| Worker::default()))?;
        Ok(Self { instruction_set, level, workers, helpers: None })
    }

    /// Lowers the instruction set to at most `cap`, as the `ARCMIX_SIMD` environment variable does.
    #[must_use]
    pub fn limited_to(mut self, cap: InstructionSet) -> Self {
        (self.instruction_set, self.level) = cap.min(self.instruction_set).best_level();
        self
    }

    /// The most threads that a call works on.
    pub fn threads(&self) -> usize {
        self.workers.len()
    }

    /// The instruction set that the kernels run on.
    pub fn instruction_set(&self) -> InstructionSet {
        self.instruction_set
    }

    pub(crate) fn level(&self) -> Level {
        self.level
    }

    /// Each thread's scratch memory, to grow it ahead of use.
    pub(crate) fn scratches(&mut self) -> impl Iterator<Item = Scratch<'_>> {
        self.workers.iter_mut().map(|worker| worker.buffers.scratch())
    }

    /// Runs `task` on every chunk of items, with that chunk's part of `outputs`. Of several failures, the
    /// one with the earliest items is returned.
    pub(crate) fn run<D: Divisible>(
        &mut self,
        work: Work,
        outputs: D,
        task: impl Fn(Range<usize>, D, Scratch<'_>) -> Result<()> + Sync,
    ) -> Result<()> {
        if (1..=work.chunk).contains(&work.items) {
            return task(0..work.items, outputs, self.workers[0].buffers.scratch());
        }
        // Short tasks are dealt several at a time, so that threads seldom meet and each reads memory in order.
        let per_hand =
            ((HAND_NANOSECONDS / (work.item_nanoseconds * work.chunk as f64)) as usize).clamp(1, 64);
        let hands = Dealer::new(outputs, work.items, work.chunk.saturating_mul(per_hand));
        self.drain(work, &|worker| {
            while let Some((hand, part)) = hands.deal() {
                let chunks = Dealer::new(part, hand.len(), work.chunk);
                let outcome = catch_panic(|| {
                    while let Some((items, part)) = chunks.deal() {
                        task(
                            hand.start + items.start..hand.start + items.end,
                            part,
                            worker.buffers.scratch(),
                        )?;
                    }
                    Ok(())
                });
                if let Err(error) = outcome {
                    worker.failure = Some((hand.start, error));
                    hands.stop();
                }
            }
        })
    }

    fn drain(&mut self, work: Work, drain: &(dyn Fn(&mut Worker) + Sync)) -> Result<()> {
        let count = self.workers.len().min(work.tasks());
        if let Some(helpers) = self.helpers.as_ref().filter(|_| count > 1 && work.is_worth_sharing()) {
            let workers = Dealer::new(&mut self.workers[..count], count, 1);
            helpers.run(count, &|| {
                if let Some((_, [worker])) = workers.deal() {
                    drain(worker);
                }
            });
        }
        // This also finishes whatever a host declined to run.
        drain(&mut self.workers[0]);
        let failures = self.workers.iter_mut().filter_map(|worker| worker.failure.take());
        failures.min_by_key(|(first, _)| *first).map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Runs `task` on every chunk of items, and returns the results in order.
    pub(crate) fn map<T: Send>(
        &mut self,
        work: Work,
        task: impl Fn(Range<usize>, Scratch<'_>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let mut results = memory::collect((0..work.tasks()).map(|_| None))?;
        self.run(work.by_task(), &mut results[..], |index, result, scratch| {
            result[0] = Some(task(work.items_of(index.start), scratch)?);
            Ok(())
        })?;
        memory::collect(results.into_iter().map(|result| result.expect("every task ran")))
    }
}

impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Context({} threads, {})", self.threads(), self.instruction_set.name())
    }
}

/// The one panic boundary: a bug becomes an error before it can unwind into the host.
pub(crate) fn catch_panic<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Err(error!(Internal, "a bug in arcmix: {}", text.unwrap_or("it panicked")))
    })
}
