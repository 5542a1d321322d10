//! The neighbour queries, answered cell by cell.

use std::ops::Range;

use coterie_kernels::{TILE, lanes_of};

use super::{Grid, Surroundings};
use crate::context::{chunks, ranges};
use crate::neighbors::{Collector, Crowding, Quota};
use crate::structures::{BitSet, UnionFind};
use crate::{Context, Result};

/// Positions in a task.
const TASK: usize = 64 * TILE;

/// The first member of a cell that has none.
const NOBODY: u32 = u32::MAX;

impl Grid {
    /// The rows of a run of cells, as stretches of up to 64 positions.
    #[inline]
    fn stretches(&self, cells: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
        let Range { start, end } = self.positions(cells);
        (start..end).step_by(TILE).map(move |start| start..end.min(start + TILE))
    }

    /// The cells that hold a task's positions, each with its share of them.
    fn cells_of(&self, task: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        (self.cell_at(task.start)..=self.cell_at(task.end - 1)).map(move |cell| {
            let own = self.positions(cell..cell + 1);
            (cell, own.start.max(task.start)..own.end.min(task.end))
        })
    }

    pub(in crate::neighbors) fn crowding(
        &self,
        radius: f64,
        quota: &Quota,
        context: &Context,
    ) -> Result<Crowding> {
        let len = self.order.len();
        let (mut crowded, mut sparse) = (BitSet::full(len), BitSet::empty(len));
        let words = crowded
            .words_mut()
            .chunks_mut(TASK / TILE)
            .zip(sparse.words_mut().chunks_mut(TASK / TILE));
        context.map(ranges(len, TASK).zip(words), |(task, (crowded, sparse))| {
            let mut around = Surroundings::new(self, &self.offsets, self.cell_at(task.start));
            let mut stretches = Vec::new();
            for (cell, positions) in self.cells_of(task.clone()) {
                if quota.is_met(quota.of_run(self.positions(cell..cell + 1))) {
                    continue;
                }
                // From the middle run on, since the nearest rows fill the quota soonest.
                let (before, after) = around.of(cell).split_at(self.offsets.len() / 2);
                stretches.clear();
                after
                    .iter()
                    .chain(before.iter().rev())
                    .for_each(|run| stretches.extend(self.stretches(run.clone())));
                for position in positions {
                    let (mut total, mut met) = (0, 0);
                    let is_crowded = stretches.iter().any(|stretch| {
                        let within = self.points.within(position, stretch.clone(), radius);
                        total += quota.of_mask(stretch.start, within);
                        met += usize::from(within != 0)
                            + usize::from(within & within.wrapping_sub(1) != 0);
                        quota.is_met(total)
                    });
                    let (word, lane) = ((position - task.start) / TILE, position % TILE);
                    crowded[word] ^= u64::from(!is_crowded) << lane;
                    sparse[word] |= u64::from(!is_crowded && met > 1) << lane;
                }
            }
            context.advance(task.len());
            Ok(())
        })?;
        Ok(Crowding { crowded, sparse })
    }

    pub(in crate::neighbors) fn link(
        &self,
        radius: f64,
        members: &BitSet,
        sets: &UnionFind,
        context: &Context,
    ) -> Result<()> {
        let members_of = |cell: usize| {
            self.stretches(cell..cell + 1).flat_map(|stretch| {
                lanes_of(members.mask_of(stretch.clone())).map(move |lane| stretch.start + lane)
            })
        };
        let mut leaders = vec![NOBODY; self.numbers.len() - 1];
        context.map(chunks(&mut leaders, TASK), |(first, leaders)| {
            for (cell, leader) in (first..).zip(leaders) {
                for member in members_of(cell) {
                    *leader = (*leader).min(member as u32);
                    sets.attach(member as u32, *leader);
                }
            }
            Ok(())
        })?;
        let touch = |a: usize, b: usize| {
            self.stretches(b..b + 1).any(|stretch| {
                let wanted = members.mask_of(stretch.clone());
                members_of(a)
                    .any(|member| self.points.within(member, stretch.clone(), radius) & wanted != 0)
            })
        };
        // Each pair of cells is tried from the later one, when the earlier ones are already linked.
        let earlier = &self.offsets[..=self.offsets.len() / 2];
        context.map(ranges(self.order.len(), TASK), |task| {
            let mut around = Surroundings::new(self, earlier, self.cell_at(task.start));
            for (cell, _) in self.cells_of(task.clone()) {
                if leaders[cell] == NOBODY || (self.starts[cell] as usize) < task.start {
                    continue;
                }
                let mut root = sets.find(leaders[cell]);
                for other in around
                    .of(cell)
                    .iter()
                    .rev()
                    .flat_map(|run| (run.start..run.end.min(cell)).rev())
                {
                    if leaders[other] != NOBODY
                        && sets.find(leaders[other]) != root
                        && touch(cell, other)
                    {
                        sets.union(root, leaders[other]);
                        root = sets.find(root);
                    }
                }
            }
            context.advance(task.len());
            Ok(())
        })?;
        Ok(())
    }

    /// Collectors must start with at most the grid's radius.
    pub(in crate::neighbors) fn search<C: Collector, R: Send>(
        &self,
        (asking, among): (&BitSet, &BitSet),
        start: impl Fn() -> C + Sync,
        finish: impl Fn(C) -> R + Sync,
        context: &Context,
    ) -> Result<Vec<Vec<R>>> {
        context.map(ranges(self.order.len(), TASK), |task| {
            let mut cell = self.cell_at(task.start);
            let mut around = Surroundings::new(self, &self.offsets, cell);
            let mut answers = Vec::new();
            for position in task.clone().filter(|&position| asking.contains(position)) {
                while self.starts[cell + 1] as usize <= position {
                    cell += 1;
                }
                let mut collector = start();
                for stretch in around.of(cell).iter().flat_map(|run| self.stretches(run.clone())) {
                    let within = self.points.within(position, stretch.clone(), collector.radius());
                    for target in lanes_of(within & among.mask_of(stretch.clone()))
                        .map(|lane| stretch.start + lane)
                    {
                        let reduced = self.points.squared(position, target);
                        if reduced <= collector.radius() {
                            collector.offer(target, reduced);
                        }
                    }
                }
                answers.push(finish(collector));
            }
            context.advance(task.len());
            Ok(answers)
        })
    }
}
