//! How a job runs: threads, cancellation, progress and the memory limit.
//!
//! Work is cut into tasks whose size depends on the data alone, and results come back in task
//! order, so no result depends on the number of threads. The calling thread takes tasks too, and
//! between them it reports to the observer: a small job never leaves that thread, and a large one
//! needs no watcher.

mod memory;
mod pool;

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use coterie_kernels::TILE;

use crate::{Error, Result};

/// The time between two reports to the observer.
const REPORT_EVERY: Duration = Duration::from_millis(50);

/// Processor cycles in a task: enough to dwarf the cost of handing it to another thread.
const TASK_CYCLES: usize = 200_000;

/// How far a job has come.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// What is being done.
    pub stage: &'static str,
    /// Steps finished.
    pub done: usize,
    /// Steps in the stage, at most.
    pub total: usize,
}

/// Is told of progress some twenty times a second, on the thread that set it, and may cancel.
pub type Observer<'a> = dyn Fn(Progress) -> ControlFlow<()> + Sync + 'a;

/// The settings and the state of one job.
#[derive(Default)]
pub struct Context<'a> {
    threads: Option<usize>,
    memory_limit: Option<usize>,
    observer: Option<(&'a Observer<'a>, ThreadId)>,
    helpers: OnceLock<Option<pool::Lease>>,
    /// Set while tasks are being shared out; a loop inside a task then stays on its thread.
    sharing: AtomicBool,
    cancelled: AtomicBool,
    stage: Mutex<(&'static str, usize)>,
    done: AtomicUsize,
    last_report: Mutex<Option<Instant>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs a closure when dropped, on a panic too.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        self.0();
    }
}

impl<'a> Context<'a> {
    /// A job on [`Self::default_threads`] threads.
    pub fn new() -> Self {
        Self::default()
    }

    /// `OMP_NUM_THREADS` if it is set, and at most the cores that this process may use.
    pub fn default_threads() -> usize {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let setting = std::env::var("OMP_NUM_THREADS").unwrap_or_default();
        let asked = setting.split(',').next().and_then(|count| count.trim().parse().ok());
        asked.filter(|&count| count > 0).map_or(cores, |count: usize| count.min(cores))
    }

    /// Uses this many threads, the caller's included.
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads: Some(threads.clamp(1, 1024)), ..self }
    }

    /// Refuses work that needs more than this many bytes.
    pub fn with_memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Reports to `observer` while jobs started from this thread run.
    pub fn with_observer(self, observer: &'a Observer<'a>) -> Self {
        Self { observer: Some((observer, thread::current().id())), ..self }
    }

    /// Fails unless `bytes` more can be allocated.
    pub fn reserve(&self, bytes: usize, work: &'static str, remedy: &'static str) -> Result<()> {
        if self.memory_limit.is_some_and(|limit| bytes > limit) || !memory::can_allocate(bytes) {
            return Err(Error::Memory { work, bytes, remedy });
        }
        Ok(())
    }

    /// Starts a stage of `total` steps.
    pub fn begin(&self, stage: &'static str, total: usize) {
        *lock(&self.stage) = (stage, total);
        self.done.store(0, Relaxed);
    }

    /// Counts finished steps.
    pub fn advance(&self, steps: usize) {
        self.done.fetch_add(steps, Relaxed);
    }

    /// Counts one finished step of a loop that may never share out tasks, and checks now and then.
    pub fn step(&self) -> Result<()> {
        if self.done.fetch_add(1, Relaxed) % 16 == 15 { self.check() } else { Ok(()) }
    }

    /// Fails if the job has been cancelled. A long task calls this now and then.
    pub fn check(&self) -> Result<()> {
        if let Some((observer, _)) = self.observer.filter(|(_, id)| *id == thread::current().id()) {
            let waited = lock(&self.last_report).get_or_insert_with(Instant::now).elapsed();
            if waited >= REPORT_EVERY && !self.cancelled.load(Relaxed) {
                let (stage, total) = *lock(&self.stage);
                let progress = Progress { stage, done: self.done.load(Relaxed).min(total), total };
                self.cancelled.store(observer(progress).is_break(), Relaxed);
                *lock(&self.last_report) = Some(Instant::now());
            }
        }
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Runs a task for each item, and returns their results, or the first error, in item order.
    pub fn map<T: Send, R: Send>(
        &self,
        items: impl ExactSizeIterator<Item = T> + Send,
        task: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.map_with(items, || (), |(), item| task(item))
    }

    /// Like [`Self::map`], with scratch memory for each thread.
    pub fn map_with<T: Send, S, R: Send>(
        &self,
        items: impl ExactSizeIterator<Item = T> + Send,
        scratch: impl Fn() -> S + Sync,
        task: impl Fn(&mut S, T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let count = items.len();
        let run = |scratch: &mut S, item| self.check().and_then(|()| task(scratch, item));
        let Some(helpers) = self.claim_helpers(count) else {
            let mut scratch = scratch();
            if count == 1 {
                // Reading the clock would be a noticeable share of a tiny job.
                return items.map(|item| task(&mut scratch, item)).collect();
            }
            return items.map(|item| run(&mut scratch, item)).collect();
        };
        let queue = Mutex::new(items.enumerate());
        let results = Mutex::new(Vec::with_capacity(count));
        let first_failure = AtomicUsize::new(usize::MAX);
        // Batches shrink as the queue does: long ones keep each thread in its own pages of
        // memory, and short ones let all finish together.
        let batches_left = 4 * (helpers.current_num_threads() + 1);
        self.share(helpers, count, &|| {
            let (mut mine, mut batch, mut own_scratch) = (Vec::new(), Vec::new(), None);
            while first_failure.load(Relaxed) == usize::MAX {
                let mut queue = lock(&queue);
                let size = queue.len().div_ceil(batches_left);
                batch.extend(queue.by_ref().take(size));
                drop(queue);
                if batch.is_empty() {
                    break;
                }
                for (index, item) in
                    batch.drain(..).take_while(|task| task.0 < first_failure.load(Relaxed))
                {
                    let result = run(own_scratch.get_or_insert_with(&scratch), item);
                    if result.is_err() {
                        first_failure.fetch_min(index, Relaxed);
                    }
                    mine.push((index, result));
                }
            }
            lock(&results).append(&mut mine);
        });
        let mut results = std::mem::take(&mut *lock(&results));
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    fn claim_helpers(&self, tasks: usize) -> Option<&rayon::ThreadPool> {
        if tasks < 2 {
            return None;
        }
        let lease = || pool::Lease::new(self.threads.unwrap_or_else(Self::default_threads) - 1);
        let helpers = self.helpers.get_or_init(lease).as_ref()?.pool()?;
        (!self.sharing.swap(true, Relaxed)).then_some(helpers)
    }

    /// Runs `work` on this thread and on helpers at once.
    fn share(&self, helpers: &rayon::ThreadPool, tasks: usize, work: &(dyn Fn() + Sync)) {
        let _release = Finally(|| self.sharing.store(false, Relaxed));
        let count = helpers.current_num_threads().min(tasks - 1);
        let working = AtomicUsize::new(count);
        helpers.in_place_scope(|scope| {
            for _ in 0..count {
                scope.spawn(|_| {
                    let _leave = Finally(|| _ = working.fetch_sub(1, Relaxed));
                    work();
                });
            }
            work();
            // The scope would wait too, but asleep: slow to wake, and deaf to the observer.
            let since = Instant::now();
            while working.load(Relaxed) > 0 {
                if since.elapsed() < Duration::from_millis(1) {
                    thread::yield_now();
                } else {
                    _ = self.check();
                    thread::sleep(Duration::from_micros(100));
                }
            }
        });
    }
}

/// Rows in a task, in whole tiles, when a row takes about this many processor cycles.
pub(crate) fn task_rows(cycles_per_row: usize) -> usize {
    (TASK_CYCLES / cycles_per_row.max(4)).max(1).next_multiple_of(TILE)
}

/// Cuts `0..len` into ranges of `size`.
pub(crate) fn ranges(len: usize, size: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    (0..len).step_by(size).map(move |start| start..len.min(start + size))
}

/// Cuts `values` into chunks of `size`, each with the index at which it starts.
pub(crate) fn chunks<T>(
    values: &mut [T],
    size: usize,
) -> impl ExactSizeIterator<Item = (usize, &mut [T])> {
    values.chunks_mut(size).enumerate().map(move |(index, chunk)| (index * size, chunk))
}
