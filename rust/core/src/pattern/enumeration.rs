//! A depth-first search on all threads that can be paused.
//!
//! Each round takes a fixed number of nodes off one stack. A task searches below each until it has
//! spent a fixed amount of work, and what it leaves goes back on the stack. So memory follows the
//! depth and not the answer, and the order of the results does not depend on the threads.

use std::time::{Duration, Instant};

use super::Biclusters;
use crate::{Context, Result};

const TASKS_IN_ROUND: usize = 64;
const TASK_CYCLES: usize = 1_000_000;
const BATCH_BYTES: usize = 4 << 20;
const BATCH_TIME: Duration = Duration::from_millis(50);
const PROGRESS_STEPS: usize = 10_000;

/// A tree of nodes, some of which are biclusters.
pub trait Search: Send + Sync {
    /// What is needed to search one subtree. Many wait at once, so siblings should share.
    type Node: Send + Sync;
    /// Memory that a thread reuses from node to node. No result may depend on what it held.
    type Scratch: Default;

    /// Reports the node's biclusters and pushes its children. A long visit checks `context`.
    fn visit(
        &self,
        node: Self::Node,
        scratch: &mut Self::Scratch,
        task: &mut Task<Self::Node>,
        context: &Context,
    ) -> Result<()>;
}

/// Where a visit puts what it finds.
pub struct Task<N> {
    /// Each node with the share of the whole search that it is taken to be.
    waiting: Vec<(N, f64)>,
    found: Biclusters,
    cycles: usize,
    finished_share: f64,
}

impl<N> Task<N> {
    /// Adds a child. The last one pushed is visited first.
    #[inline]
    pub fn push(&mut self, node: N) {
        self.waiting.push((node, 0.0));
    }

    /// Adds a result.
    pub fn report(
        &mut self,
        rows: impl IntoIterator<Item = u32>,
        columns: impl IntoIterator<Item = u32>,
    ) {
        self.found.push(rows, columns);
    }

    /// Counts work, in rough processor cycles that depend on the data alone.
    #[inline]
    pub fn spend(&mut self, cycles: usize) {
        self.cycles = self.cycles.saturating_add(cycles);
    }
}

/// Biclusters that are found as they are asked for.
pub trait Stream: Send + Sync {
    /// Some more, or `None` once all have been given. After an error the stream is of no use.
    fn next_batch(&mut self, context: &Context) -> Result<Option<Biclusters>>;

    /// The first `limit` that are found, in canonical order, and whether those are all.
    fn gather(&mut self, limit: usize, context: &Context) -> Result<(Biclusters, bool)> {
        let (mut all, mut reserved) = (Biclusters::default(), 0);
        while all.len() <= limit
            && let Some(batch) = self.next_batch(context)?
        {
            if all.bytes() + batch.bytes() > reserved {
                // Growing and sorting each hold a second copy.
                reserved = 2 * (all.bytes() + batch.bytes());
                let remedy =
                    "ask for larger biclusters or fewer, or take them from iter_biclusters";
                context.reserve(2 * reserved, "holding the biclusters", remedy)?;
            }
            all.append(&batch);
        }
        Ok((all.canonical(limit, context)?, all.len() <= limit))
    }
}

/// A search under way.
pub struct Enumeration<S: Search> {
    search: S,
    waiting: Vec<(S::Node, f64)>,
    finished_share: f64,
}

impl<S: Search> Enumeration<S> {
    /// A search of the trees below `roots`, the last of them first.
    pub fn new(search: S, roots: Vec<S::Node>) -> Self {
        let share = 1.0 / roots.len() as f64;
        let waiting = roots.into_iter().map(|root| (root, share)).collect();
        Self { search, waiting, finished_share: 0.0 }
    }

    fn round(&mut self, batch: &mut Biclusters, context: &Context) -> Result<()> {
        let nodes = self.waiting.split_off(self.waiting.len().saturating_sub(TASKS_IN_ROUND));
        let search = &self.search;
        let tasks = context.map_with(nodes.into_iter(), S::Scratch::default, |scratch, node| {
            let (waiting, found) = (vec![node], Biclusters::default());
            let mut task = Task { waiting, found, cycles: 0, finished_share: 0.0 };
            while task.cycles + 4 * task.found.bytes() < TASK_CYCLES
                && let Some((node, share)) = task.waiting.pop()
            {
                let older = task.waiting.len();
                search.visit(node, scratch, &mut task, context)?;
                task.spend(100);
                let children = &mut task.waiting[older..];
                let each = share / children.len() as f64;
                children.iter_mut().for_each(|child| child.1 = each);
                task.finished_share += if children.is_empty() { share } else { 0.0 };
            }
            Ok(task)
        })?;
        for mut task in tasks {
            batch.append(&task.found);
            self.waiting.append(&mut task.waiting);
            self.finished_share += task.finished_share;
        }
        Ok(())
    }
}

impl<S: Search> Stream for Enumeration<S> {
    fn next_batch(&mut self, context: &Context) -> Result<Option<Biclusters>> {
        let (mut batch, started) = (Biclusters::default(), Instant::now());
        while !self.waiting.is_empty()
            && batch.bytes() < BATCH_BYTES
            && (batch.is_empty() || started.elapsed() < BATCH_TIME)
        {
            context.begin("searching", PROGRESS_STEPS);
            context.advance((self.finished_share * PROGRESS_STEPS as f64) as usize);
            context.check()?;
            self.round(&mut batch, context)?;
        }
        Ok((!batch.is_empty()).then_some(batch))
    }
}
