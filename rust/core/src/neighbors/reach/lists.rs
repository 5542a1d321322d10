//! Offers where boxes cannot prune: first to a list of nearest rows, and then to all that wait.
//!
//! The lists let sources sleep, so that many can be measured in one pass, on all threads.

use coterie_kernels::{Bidder, Reaches, TILE};

use super::{Offers, Sleepers, Source, Waiting};
use crate::context::{ranges, task_rows};
use crate::distance::{Block, Precomputed, Space};
use crate::neighbors::{Index, Neighbor};
use crate::structures::BitSet;
use crate::{Context, Result};

/// The rows in a list beyond those that make a core, and the most in all.
const SPARE: usize = 8;
const LONGEST: usize = 128;

/// Sources that are woken together.
const BATCH: usize = 32;

/// The nearest rows of each position. A sparse matrix of distances is its own list.
pub(super) struct Lists {
    nearest: Vec<Vec<Neighbor>>,
    len: usize,
}

impl Lists {
    pub(super) fn new(index: &Index<'_>, min_samples: usize, context: &Context) -> Result<Self> {
        if let Space::Precomputed(Precomputed::Sparse(_)) = index.space() {
            return Ok(Self { nearest: Vec::new(), len: 0 });
        }
        let n_rows = index.space().n_rows();
        let len = if min_samples <= LONGEST - SPARE { min_samples + SPARE } else { 1 };
        let bytes = n_rows * (len + 3) * size_of::<Neighbor>();
        context.reserve(bytes, "lists of nearest rows", "use fewer rows or lower min_samples")?;
        let all = BitSet::full(n_rows);
        Ok(Self { nearest: index.k_nearest(len, (&all, &all), <[_]>::to_vec, context)?, len })
    }

    /// Each position's reduced distance to its `k`-th nearest, if the lists go so far.
    pub(super) fn distances_to(&self, k: usize) -> Option<Vec<f64>> {
        let distance =
            |list: &Vec<Neighbor>| list.get(k - 1).map_or(f64::INFINITY, |at| at.reduced);
        (k <= self.len).then(|| self.nearest.iter().map(distance).collect())
    }

    pub(super) fn offers<'a>(
        self,
        index: &'a Index<'a>,
        cores: &'a [f64],
        context: &'a Context<'a>,
    ) -> impl Offers {
        let positions = Vec::from_iter(0..cores.len());
        ListOffers { lists: self, index, cores, context, positions, block: None }
    }
}

struct ListOffers<'a> {
    lists: Lists,
    index: &'a Index<'a>,
    cores: &'a [f64],
    context: &'a Context<'a>,
    /// The rows that were waiting when `block` was laid out.
    positions: Vec<usize>,
    block: Option<Block>,
}

impl Offers for ListOffers<'_> {
    fn begin(&mut self, source: Source, waiting: &mut Waiting, rest: &mut Sleepers) -> Result<()> {
        let (position, bidder) = (source.position as usize, source.bidder(self.cores));
        if let Space::Precomputed(Precomputed::Sparse(graph)) = self.index.space() {
            graph.row(position).for_each(|(to, distance)| waiting.offer(to, bidder, distance));
            return Ok(());
        }
        let list = &self.lists.nearest[position];
        list.iter().for_each(|near| waiting.offer(near.position as usize, bidder, near.reduced));
        if let Some(last) = list.get(self.lists.len - 1).filter(|at| at.reduced <= waiting.radius())
        {
            rest.push(source, last.reduced.max(bidder.floor));
        }
        Ok(())
    }

    fn wake(&mut self, source: Source, waiting: &mut Waiting, rest: &mut Sleepers) -> Result<()> {
        let (index, space, radius) = (self.index, self.index.space(), waiting.radius());
        self.context.check()?;
        // Taken rows are dropped from the block once they are a quarter of it.
        let block = match self.block.take().filter(|old| 4 * waiting.count() > 3 * old.rows().len())
        {
            Some(block) => block,
            None => {
                self.positions.retain(|&position| waiting.contains(position));
                let rows = self.positions.iter().map(|&position| index.row_at(position) as u32);
                space.gather(rows.collect(), self.context)?
            }
        };
        let batch = std::iter::once(source).chain(std::iter::from_fn(|| rest.pop())).take(BATCH);
        let (rows, bidders): (Vec<u32>, Vec<Bidder>) = batch
            .map(|source| {
                (index.row_at(source.position as usize) as u32, source.bidder(self.cores))
            })
            .unzip();
        let together = space.tiles_together();
        let size = (task_rows(rows.len() * space.cycles()) / TILE).next_multiple_of(together);
        let tasks = ranges(block.n_tiles(), size);
        let scratch = || [1, together].map(|tiles| vec![[0.0; TILE]; rows.len() * tiles]);
        let parts = self.context.map_with(tasks, scratch, |[one, run], tiles| {
            let mut part = vec![Reaches::NONE; tiles.len()];
            for (first, part) in tiles.step_by(together).zip(part.chunks_mut(together)) {
                let len = part.len();
                space.measure((space, &rows), (&block, first..first + len), run)?;
                if let [best] = part {
                    best.relax(&bidders, &run[..rows.len()], radius);
                    continue;
                }
                for (at, best) in part.iter_mut().enumerate() {
                    one.iter_mut().zip(run.chunks(len)).for_each(|(out, all)| *out = all[at]);
                    best.relax(&bidders, one, radius);
                }
            }
            Ok(part)
        })?;
        for (best, positions) in parts.iter().flatten().zip(self.positions.chunks(TILE)) {
            for ((&position, &reach), &rank) in positions.iter().zip(&best.reach).zip(&best.ranks) {
                waiting.offer(position, Bidder { floor: 0.0, rank }, reach);
            }
        }
        self.block = Some(block);
        Ok(())
    }
}
