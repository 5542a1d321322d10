//! Clusters as rows of distances, made only when needed and never written across.
//!
//! A leaf's row is made when it is first asked about: it is measured against the other leaves, and
//! reads its distance to each union from that one's row. A union's row blends those of its parts.
//! Columns are not updated at a merge, which would miss the cache once for each row. Instead a row
//! catches up on the merges that it has missed when it is next read. Now and then all rows catch up
//! and drop the columns that have gone, and the clusters are numbered afresh.

use std::collections::BTreeSet;

use coterie_kernels::{Blend, Lanes, TILE, least, prefetch, zeroed};

use super::{Method, Store};
use crate::context::{ranges, task_rows};
use crate::data::Weights;
use crate::distance::{Block, Space};
use crate::{Context, Result};

/// Clusters that are asked about at once.
const BATCH: usize = 32;

/// Rows that are made at once when it is known which come next. A given matrix is read across its
/// rows, and with this many each page of it is visited for several.
const AHEAD: usize = 128;

/// Rows in a task, at least. They share each run of tiles while it is in the cache.
const TOGETHER: usize = 8;

/// Rows are compacted once one column in this many has gone.
const COMPACT_AT_ONE_IN: usize = 4;

struct Row<'a> {
    cluster: u32,
    values: &'a mut [Lanes<f64>],
    /// The merges that it has caught up on; `None` until it is made.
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

/// The clusters that are single leaves, laid out for being measured against.
struct Leaves {
    block: Block,
    numbers: Vec<u32>,
    /// Those in the block that have merged since it was laid out.
    merged: Vec<u32>,
}

pub(super) struct Distances<'a> {
    space: &'a Space<'a>,
    /// The row of each leaf, and its cluster's column while it has one, by the schedule's numbers.
    rows: Vec<u32>,
    columns: Vec<u32>,
    /// From here on clusters go by their columns. These are the schedule's number and a row of each.
    names: Vec<u32>,
    column_rows: Vec<u32>,
    method: Method,
    log: Vec<Merged>,
    weights: Vec<f64>,
    lightness: Vec<Lanes<f64>>,
    kept: Vec<Option<Row<'a>>>,
    spare: Vec<&'a mut [Lanes<f64>]>,
    /// The merges whose two rows have been blended. The next three fields know of no others.
    n_blended: usize,
    is_leaf: Vec<bool>,
    leaves: Leaves,
    unions: Vec<u32>,
    /// The names of leaves in the order in which they will likely be needed, the first one last.
    coming: Vec<u32>,
}

/// Room for a row for each union that there can be at once. Only the pages in use are touched.
pub(super) fn allocate(len: usize, context: &Context) -> Result<Vec<Lanes<f64>>> {
    let count = len.min(len / 2 + 8 * BATCH) * len.div_ceil(TILE);
    let remedy =
        "single, Ward, centroid and median linkage of dense rows need no matrix, nor does Birch";
    context.reserve(count.saturating_mul(size_of::<Lanes<f64>>()), "this linkage", remedy)?;
    Ok(zeroed(count))
}

fn lightness_of(weights: &[f64], method: Method) -> Vec<Lanes<f64>> {
    let mut tiles = vec![[1.0; TILE]; weights.len().div_ceil(TILE)];
    tiles
        .as_flattened_mut()
        .iter_mut()
        .zip(weights)
        .for_each(|(out, &weight)| *out = method.lightness(weight));
    tiles
}

impl Leaves {
    fn new(space: &Space<'_>, rows: &[u32], numbers: Vec<u32>, context: &Context) -> Result<Self> {
        let block =
            space.gather(numbers.iter().map(|&leaf| rows[leaf as usize]).collect(), context)?;
        Ok(Self { block, numbers, merged: Vec::new() })
    }
}

impl<'a> Job<'a> {
    fn rows(&mut self) -> impl Iterator<Item = &mut Row<'a>> {
        std::iter::once(&mut self.row).chain(self.absorbed.as_mut().map(|other| &mut other.0))
    }
}

impl<'a> Distances<'a> {
    pub(super) fn new(
        (space, rows): (&'a Space<'a>, Vec<u32>),
        memory: &'a mut [Lanes<f64>],
        weights: &Weights<'_>,
        method: Method,
        context: &Context,
    ) -> Result<Self> {
        let weights = Vec::from_iter(rows.iter().map(|&row| weights.of(row as usize)));
        let lightness = lightness_of(&weights, method);
        Ok(Self {
            kept: rows.iter().map(|_| None).collect(),
            spare: memory.chunks_mut(lightness.len()).rev().collect(),
            is_leaf: vec![true; rows.len()],
            leaves: Leaves::new(space, &rows, (0..rows.len() as u32).collect(), context)?,
            rows: rows.clone(),
            columns: (0..rows.len() as u32).collect(),
            names: (0..rows.len() as u32).collect(),
            space,
            column_rows: rows,
            method,
            log: Vec::new(),
            weights,
            lightness,
            n_blended: 0,
            unions: Vec::new(),
            coming: Vec::new(),
        })
    }

    fn take(&mut self, cluster: u32) -> Row<'a> {
        if let Some(row) = self.kept[cluster as usize].take() {
            return row;
        }
        if self.spare.is_empty() {
            // A leaf's row can be made again.
            let leaves = self.kept.iter_mut().zip(&self.is_leaf).filter(|(_, is_leaf)| **is_leaf);
            self.spare.extend(leaves.filter_map(|(row, _)| Some(row.take()?.values)));
        }
        let values = self.spare.pop().expect("there is room for every union and one batch");
        Row { cluster, values, seen: None }
    }

    /// The jobs for the latest merges and for these clusters.
    fn plan(&mut self, clusters: &[u32]) -> Vec<Job<'a>> {
        let mut jobs = Vec::new();
        for at in self.n_blended..self.log.len() {
            let Merged(kept, gone, blend) = self.log[at];
            jobs.push(Job { row: self.take(kept), absorbed: Some((self.take(gone), blend)) });
        }
        let n_unions = jobs.len();
        for &cluster in clusters {
            if jobs[..n_unions].iter().all(|job| job.row.cluster != cluster) {
                jobs.push(Job { row: self.take(cluster), absorbed: None });
            }
        }
        let mut taken =
            BTreeSet::from_iter(jobs.iter_mut().flat_map(Job::rows).map(|row| row.cluster));
        // One leaf would keep one thread busy, so those that will be needed next go with it.
        let has_new = jobs.iter_mut().flat_map(Job::rows).any(|row| row.seen.is_none());
        while has_new
            && jobs.len() < AHEAD.min(self.column_rows.len() / 8)
            && !self.spare.is_empty()
        {
            let Some(leaf) = self.coming.pop().map(|name| self.columns[name as usize]) else {
                break;
            };
            if self.is_leaf.get(leaf as usize) == Some(&true)
                && self.kept[leaf as usize].is_none()
                && taken.insert(leaf)
            {
                jobs.push(Job { row: self.take(leaf), absorbed: None });
            }
        }
        jobs
    }

    /// Rows in a task, when there are `count` and each takes this many cycles a column. A few long
    /// rows are still shared out, as chains often leave only a few.
    fn task_size(&self, count: usize, cycles: usize) -> usize {
        let worthwhile = task_rows(self.column_rows.len() * cycles / 8) / TILE;
        worthwhile.max(TOGETHER.min(count.div_ceil(2))).max(count.div_ceil(4))
    }

    /// Makes the rows that the jobs lack, as they were when rows were last blended.
    fn make_rows(&self, jobs: &mut [Job<'a>], context: &Context) -> Result<()> {
        let (mut new, old): (Vec<_>, Vec<_>) =
            jobs.iter_mut().flat_map(Job::rows).partition(|row| row.seen.is_none());
        new.sort_unstable_by_key(|row| row.cluster);
        let size = self.task_size(new.len(), 2 + self.space.cycles());
        context.map(new.chunks_mut(size), |rows| {
            self.measure_leaves(rows, context)?;
            let kept = self.unions.iter().filter_map(|&union| self.kept[union as usize].as_ref());
            let taken =
                old.iter().map(|row| &**row).filter(|row| !self.is_leaf[row.cluster as usize]);
            kept.chain(taken).for_each(|union| {
                for row in &mut *rows {
                    row.values.as_flattened_mut()[union.cluster as usize] =
                        union.values.as_flattened()[row.cluster as usize];
                }
            });
            rows.iter_mut().for_each(|row| row.seen = Some(self.n_blended));
            Ok(())
        })?;
        Ok(())
    }

    /// Fills the rows of some leaves with their costs to all leaves, and with infinity elsewhere.
    fn measure_leaves(&self, rows: &mut [&mut Row<'a>], context: &Context) -> Result<()> {
        let (space, Leaves { block, numbers, merged }) = (self.space, &self.leaves);
        let run = match space {
            Space::Precomputed(_) => (64 / rows.len()).max(4),
            _ => (64 / rows.len() / space.cycles()).max(space.tiles_together()),
        };
        let listed = Vec::from_iter(rows.iter().map(|row| self.column_rows[row.cluster as usize]));
        let mut buffer = vec![[0.0; TILE]; rows.len() * run.min(block.n_tiles())];
        rows.iter_mut().for_each(|row| {
            row.values[..self.lightness.len()].as_flattened_mut().fill(f64::INFINITY)
        });
        for tiles in ranges(block.n_tiles(), run) {
            if space.cycles() > 64 {
                context.check()?;
            }
            let out = &mut buffer[..rows.len() * tiles.len()];
            space.measure((space, &listed), (block, tiles.clone()), out)?;
            space.expand_all(out);
            for (row, distances) in rows.iter_mut().zip(out.chunks(tiles.len())) {
                let values = row.values.as_flattened_mut();
                for (&leaf, &distance) in
                    numbers[tiles.start * TILE..].iter().zip(distances.as_flattened())
                {
                    values[leaf as usize] = self.method.cost(distance);
                }
            }
        }
        for row in rows {
            merged
                .iter()
                .for_each(|&leaf| row.values.as_flattened_mut()[leaf as usize] = f64::INFINITY);
        }
        Ok(())
    }

    fn catch_up(&self, row: &mut Row<'_>) {
        let values = row.values[..self.lightness.len()].as_flattened_mut();
        let missed = &self.log[row.seen.replace(self.log.len()).unwrap_or(0)..];
        if missed.len() > values.len() / 64 {
            prefetch(values);
        }
        for Merged(kept, gone, blend) in missed {
            let absorbed = std::mem::replace(&mut values[*gone as usize], f64::INFINITY);
            values[*kept as usize] = blend.of(values[*kept as usize], absorbed);
        }
        values[row.cluster as usize] = f64::INFINITY;
    }

    fn finish(&self, Job { row, absorbed }: &mut Job<'_>) -> (u32, f64) {
        self.catch_up(row);
        if let Some((other, blend)) = absorbed {
            self.catch_up(other);
            blend.rows(
                row.values[..self.lightness.len()].as_flattened_mut(),
                other.values.as_flattened(),
            );
        }
        let own = self.lightness.as_flattened()[row.cluster as usize];
        let (divisors, mut cost) = ((own, self.lightness.as_slice()), f64::INFINITY);
        let nearest = least(
            &row.values[..self.lightness.len()],
            (self.method == Method::Ward).then_some(divisors),
            &mut cost,
        );
        (self.names[nearest.unwrap_or(0)], cost)
    }

    /// Notes which clusters are leaves and which unions, now that all merges are blended.
    fn take_stock(&mut self, context: &Context) -> Result<()> {
        for &Merged(kept, gone, _) in &self.log[self.n_blended..] {
            if self.is_leaf[kept as usize] {
                self.unions.push(kept);
            }
            for part in [kept, gone] {
                self.leaves
                    .merged
                    .extend(std::mem::take(&mut self.is_leaf[part as usize]).then_some(part));
            }
        }
        self.n_blended = self.log.len();
        if self.log.len() > TILE.max(self.column_rows.len() / COMPACT_AT_ONE_IN) {
            self.compact(context)
        } else {
            Ok(())
        }
    }

    fn compact(&mut self, context: &Context) -> Result<()> {
        let is_left = |&at: &usize| self.is_leaf[at] || self.kept[at].is_some();
        let left = Vec::from_iter((0..self.column_rows.len()).filter(is_left));
        let mut rows = Vec::from_iter(left.iter().map(|&at| self.kept[at].take()));
        let mut stored = Vec::from_iter(
            (0..).zip(&mut rows).filter_map(|(column, row)| Some((column, row.as_mut()?))),
        );
        context.map(stored.chunks_mut(self.task_size(4 * TOGETHER, 1)), |stored| {
            for (column, row) in stored {
                self.catch_up(row);
                let values = row.values.as_flattened_mut();
                left.iter().enumerate().for_each(|(to, &from)| values[to] = values[from]);
                values[left.len()..left.len().next_multiple_of(TILE)].fill(f64::INFINITY);
                (row.cluster, row.seen) = (*column, Some(0));
            }
            Ok(())
        })?;
        fn pick<T: Copy>(values: &[T], places: &[usize]) -> Vec<T> {
            places.iter().map(|&at| values[at]).collect()
        }
        (self.names, self.column_rows) = (pick(&self.names, &left), pick(&self.column_rows, &left));
        (self.weights, self.is_leaf) = (pick(&self.weights, &left), pick(&self.is_leaf, &left));
        (self.kept, self.lightness, self.n_blended) =
            (rows, lightness_of(&self.weights, self.method), 0);
        self.log.clear();
        self.columns.fill(u32::MAX);
        (0..).zip(&self.names).for_each(|(column, &name)| self.columns[name as usize] = column);
        let (leaves, unions) =
            (0..left.len() as u32).partition(|&column| self.is_leaf[column as usize]);
        (self.leaves, self.unions) =
            (Leaves::new(self.space, &self.column_rows, leaves, context)?, unions);
        Ok(())
    }
}

impl Store for Distances<'_> {
    fn rows(&self) -> &[u32] {
        &self.rows
    }

    fn batch(&self) -> usize {
        BATCH
    }

    fn cheapest(&mut self, clusters: &[u32], context: &Context) -> Result<Vec<(u32, f64)>> {
        let clusters = Vec::from_iter(clusters.iter().map(|&name| self.columns[name as usize]));
        let mut jobs = self.plan(&clusters);
        // The jobs after these only make rows ahead of their turn.
        let n_due = jobs
            .iter()
            .take_while(|job| job.absorbed.is_some() || clusters.contains(&job.row.cluster))
            .count();
        self.make_rows(&mut jobs, context)?;
        let tasks = jobs[..n_due].chunks_mut(self.task_size(n_due, 2));
        let found = context
            .map(tasks, |jobs| Ok(Vec::from_iter(jobs.iter_mut().map(|job| self.finish(job)))))?
            .concat();
        let answer =
            |cluster: &u32| Some(found[jobs.iter().position(|job| job.row.cluster == *cluster)?]);
        let answers = clusters.iter().filter_map(answer).collect();
        for Job { row, absorbed } in jobs {
            self.spare.extend(absorbed.map(|other| other.0.values));
            let cluster = row.cluster as usize;
            self.kept[cluster] = Some(row);
        }
        self.take_stock(context).map(|()| answers)
    }

    /// Each leaf looks only at those after it, which a given matrix holds side by side.
    fn survey(&mut self, context: &Context) -> Result<Vec<(u32, f64)>> {
        let (space, block, len) = (self.space, &self.leaves.block, self.column_rows.len());
        let scratch = || vec![[0.0; TILE]; block.n_tiles()];
        let parts = context.map_with(
            ranges(len, self.task_size(4 * TOGETHER, space.cycles())),
            scratch,
            |buffer, leaves| {
                let nearest = leaves.map(|leaf| {
                    let (tiles, mut reduced) = (leaf / TILE..block.n_tiles(), f64::INFINITY);
                    // The tile on the diagonal goes alone, as only the others lie along the row.
                    for part in [tiles.start..tiles.start + 1, tiles.start + 1..tiles.end]
                        .into_iter()
                        .filter(|part| !part.is_empty())
                    {
                        space.measure(
                            (space, &self.column_rows[leaf..=leaf]),
                            (block, part.clone()),
                            &mut buffer[part],
                        )?;
                    }
                    buffer.as_flattened_mut()[tiles.start * TILE..=leaf].fill(f64::INFINITY);
                    buffer.as_flattened_mut()[len..].fill(f64::INFINITY);
                    let place = least(&buffer[tiles.clone()], None, &mut reduced).unwrap_or(0);
                    Ok((
                        (tiles.start * TILE + place) as u32,
                        self.method.cost(space.expand(reduced)),
                    ))
                });
                nearest.collect::<Result<Vec<_>>>()
            },
        )?;
        let (found, mut leaves) = (parts.concat(), Vec::from_iter(0..len as u32));
        leaves.sort_by(|&a, &b| found[b as usize].1.total_cmp(&found[a as usize].1));
        self.coming = leaves.into_iter().flat_map(|leaf| [found[leaf as usize].0, leaf]).collect();
        Ok(found)
    }

    fn merge(&mut self, (a, b): (u32, u32), cost: f64) -> u32 {
        let [kept, gone] = [a.min(b), a.max(b)].map(|name| self.columns[name as usize] as usize);
        let blend = self.method.blend((self.weights[kept], self.weights[gone]), cost);
        self.log.push(Merged(kept as u32, gone as u32, blend));
        self.weights[kept] += self.weights[gone];
        self.lightness.as_flattened_mut()[kept] = self.method.lightness(self.weights[kept]);
        a.min(b)
    }
}
