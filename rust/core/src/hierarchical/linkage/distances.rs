//! Clusters as rows of distances, made only when needed and never written across.
//!
//! A leaf's row is measured when it is first asked about, and a union's row blends those of its
//! parts. Columns are not updated at a merge, which would miss the cache once for each row. Instead
//! a row catches up on the merges that it has missed when it is next read.

use coterie_kernels::{Blend, Lanes, TILE, least, zeroed};

use super::{Method, Store};
use crate::context::task_rows;
use crate::data::Weights;
use crate::distance::{Block, Space};
use crate::{Context, Result};

/// Clusters that are asked about at once.
const BATCH: usize = 64;

/// Rows in a task, at least. They share each run of tiles while it is in the cache.
const TOGETHER: usize = 8;

struct Row<'a> {
    cluster: u32,
    values: &'a mut [Lanes<f64>],
    /// The merges that it has caught up on; `None` until it is measured.
    seen: Option<usize>,
}

/// A row to bring up to date, and that of a cluster which has just merged into it.
struct Job<'a> {
    row: Row<'a>,
    absorbed: Option<(Row<'a>, Blend)>,
}

/// Two clusters that merged; the union has the first one's number.
#[derive(Clone, Copy)]
struct Merged(u32, u32, Blend);

pub(super) struct Distances<'a> {
    source: Source<'a>,
    kept: Vec<Option<Row<'a>>>,
    spare: Vec<&'a mut [Lanes<f64>]>,
    /// The merges whose two rows have been blended.
    n_blended: usize,
    is_leaf: Vec<bool>,
    weights: Vec<f64>,
    /// Leaves in the order in which they will likely be needed, the first one last.
    coming: Vec<u32>,
}

/// All that a task reads.
struct Source<'a> {
    space: &'a Space<'a>,
    block: &'a Block,
    method: Method,
    log: Vec<Merged>,
    lightness: Vec<Lanes<f64>>,
}

/// Room for a row for each union that there can be at once. Only the pages in use are touched.
pub(super) fn allocate(block: &Block, context: &Context) -> Result<Vec<Lanes<f64>>> {
    let len = block.rows().len();
    let count = len.min(len / 2 + 4 * BATCH) * block.n_tiles();
    let remedy =
        "single, Ward, centroid and median linkage of dense rows need no matrix, nor does Birch";
    context.reserve(count.saturating_mul(size_of::<Lanes<f64>>()), "this linkage", remedy)?;
    Ok(zeroed(count))
}

impl<'a> Distances<'a> {
    pub(super) fn new(
        (space, block): (&'a Space<'a>, &'a Block),
        memory: &'a mut [Lanes<f64>],
        weights: &Weights<'_>,
        method: Method,
    ) -> Self {
        let weights = Vec::from_iter(block.rows().iter().map(|&row| weights.of(row as usize)));
        let mut lightness = vec![[1.0; TILE]; block.n_tiles()];
        for (out, &weight) in lightness.as_flattened_mut().iter_mut().zip(&weights) {
            *out = method.lightness(weight);
        }
        Self {
            source: Source { space, block, method, log: Vec::new(), lightness },
            kept: weights.iter().map(|_| None).collect(),
            spare: memory.chunks_mut(block.n_tiles()).rev().collect(),
            n_blended: 0,
            is_leaf: vec![true; weights.len()],
            weights,
            coming: Vec::new(),
        }
    }

    fn take(&mut self, cluster: u32) -> Row<'a> {
        if let Some(row) = self.kept[cluster as usize].take() {
            return row;
        }
        if self.spare.is_empty() {
            // Leaves can be measured again.
            let leaves = self.kept.iter_mut().zip(&self.is_leaf).filter(|(_, is_leaf)| **is_leaf);
            self.spare.extend(leaves.filter_map(|(row, _)| Some(row.take()?.values)));
        }
        let values = self.spare.pop().expect("there is room for every union and one batch");
        Row { cluster, values, seen: None }
    }

    /// Runs the jobs, and returns what is cheapest for each.
    fn run(&self, jobs: &mut [Job<'a>], context: &Context) -> Result<Vec<(u32, f64)>> {
        let cycles = self.weights.len() * (2 + self.source.space.cycles());
        let size = (task_rows(cycles / TILE) / TILE).clamp(TOGETHER, BATCH);
        let parts = context.map(jobs.chunks_mut(size), |jobs| {
            let rows = jobs.iter_mut().flat_map(|job| {
                [Some(&mut job.row), job.absorbed.as_mut().map(|other| &mut other.0)]
            });
            self.source
                .measure(rows.flatten().filter(|row| row.seen.is_none()).collect(), context)?;
            Ok(Vec::from_iter(jobs.iter_mut().map(|job| self.source.finish(job))))
        })?;
        Ok(parts.concat())
    }
}

impl Store for Distances<'_> {
    fn rows(&self) -> &[u32] {
        self.source.block.rows()
    }

    fn batch(&self) -> usize {
        BATCH
    }

    fn cheapest(&mut self, clusters: &[u32], context: &Context) -> Result<Vec<(u32, f64)>> {
        let mut jobs = Vec::new();
        while let Some(&Merged(kept, gone, blend)) = self.source.log.get(self.n_blended) {
            jobs.push(Job { row: self.take(kept), absorbed: Some((self.take(gone), blend)) });
            self.n_blended += 1;
        }
        let n_unions = jobs.len();
        for &cluster in clusters {
            if jobs[..n_unions].iter().all(|job| job.row.cluster != cluster) {
                jobs.push(Job { row: self.take(cluster), absorbed: None });
            }
        }
        let is_new = |job: &Job<'_>| {
            job.row.seen.is_none()
                || job.absorbed.as_ref().is_some_and(|other| other.0.seen.is_none())
        };
        // One leaf would keep one thread busy, so those that will be needed next go with it.
        let wanted = if jobs.iter().any(is_new) { BATCH / 2 } else { 0 };
        while jobs.len() < wanted && !self.spare.is_empty() {
            let Some(leaf) = self.coming.pop() else { break };
            let is_taken = jobs.iter().any(|job| job.row.cluster == leaf);
            if self.is_leaf[leaf as usize] && self.kept[leaf as usize].is_none() && !is_taken {
                jobs.push(Job { row: self.take(leaf), absorbed: None });
            }
        }
        let found = self.run(&mut jobs, context)?;
        let answer =
            |cluster: &u32| Some(found[jobs.iter().position(|job| job.row.cluster == *cluster)?]);
        let answers = clusters.iter().filter_map(answer).collect();
        for Job { row, absorbed } in jobs {
            self.spare.extend(absorbed.map(|other| other.0.values));
            let cluster = row.cluster as usize;
            self.kept[cluster] = Some(row);
        }
        Ok(answers)
    }

    fn survey(&mut self, context: &Context) -> Result<Vec<(u32, f64)>> {
        let (mut found, leaves) = (Vec::new(), Vec::from_iter(0..self.weights.len() as u32));
        for batch in leaves.chunks(BATCH) {
            let mut jobs = Vec::from_iter(
                batch.iter().map(|&leaf| Job { row: self.take(leaf), absorbed: None }),
            );
            found.extend(self.run(&mut jobs, context)?);
            self.spare.extend(jobs.into_iter().map(|job| job.row.values));
        }
        self.coming = leaves;
        self.coming.sort_by(|&a, &b| found[b as usize].1.total_cmp(&found[a as usize].1));
        Ok(found)
    }

    fn merge(&mut self, (a, b): (u32, u32), cost: f64) -> u32 {
        let (kept, gone, method) = (a.min(b) as usize, a.max(b) as usize, self.source.method);
        let blend = method.blend((self.weights[kept], self.weights[gone]), cost);
        self.source.log.push(Merged(kept as u32, gone as u32, blend));
        self.weights[kept] += self.weights[gone];
        self.source.lightness.as_flattened_mut()[kept] = method.lightness(self.weights[kept]);
        (self.is_leaf[kept], self.is_leaf[gone]) = (false, false);
        kept as u32
    }
}

impl Source<'_> {
    /// Fills the rows of some leaves with their distances to all leaves.
    fn measure(&self, mut rows: Vec<&mut Row<'_>>, context: &Context) -> Result<()> {
        let Self { space, block, .. } = *self;
        let run =
            if matches!(space, Space::Precomputed(_)) { 64 } else { (16 / space.cycles()).max(1) };
        for first in (0..if rows.is_empty() { 0 } else { block.n_tiles() }).step_by(run) {
            if space.cycles() > 64 {
                context.check()?;
            }
            let tiles = first..block.n_tiles().min(first + run);
            for row in &mut rows {
                let (listed, out) =
                    ([block.rows()[row.cluster as usize]], &mut row.values[tiles.clone()]);
                space.measure((space, &listed), (block, tiles.clone()), out)?;
                space.expand_all(out);
                if self.method.has_centres() {
                    out.as_flattened_mut().iter_mut().for_each(|distance| *distance *= *distance);
                }
            }
        }
        for row in rows {
            row.values.as_flattened_mut()[block.rows().len()..].fill(f64::INFINITY);
            row.seen = Some(0);
        }
        Ok(())
    }

    fn catch_up(&self, row: &mut Row<'_>) {
        let values = row.values.as_flattened_mut();
        for Merged(kept, gone, blend) in &self.log[row.seen.replace(self.log.len()).unwrap_or(0)..]
        {
            let absorbed = std::mem::replace(&mut values[*gone as usize], f64::INFINITY);
            values[*kept as usize] = blend.of(values[*kept as usize], absorbed);
        }
        values[row.cluster as usize] = f64::INFINITY;
    }

    fn finish(&self, Job { row, absorbed }: &mut Job<'_>) -> (u32, f64) {
        self.catch_up(row);
        if let Some((other, blend)) = absorbed {
            self.catch_up(other);
            blend.rows(row.values.as_flattened_mut(), other.values.as_flattened());
        }
        let own = self.lightness.as_flattened()[row.cluster as usize];
        let (divisors, mut cost) = ((own, self.lightness.as_slice()), f64::INFINITY);
        let nearest =
            least(row.values, (self.method == Method::Ward).then_some(divisors), &mut cost);
        (nearest.unwrap_or(0) as u32, cost)
    }
}
