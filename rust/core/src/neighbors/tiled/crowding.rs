//! Counting neighbours. A query leaves the walk as soon as it has enough.

use coterie_kernels::{TILE, lanes_of};

use super::Side;
use super::prober::Part;
use super::walker::Walker;
use crate::context::chunks;
use crate::neighbors::{Crowding, Quota};
use crate::structures::BitSet;
use crate::{Context, Result};

impl Side<'_> {
    pub(in crate::neighbors) fn crowding(
        self,
        radius: f64,
        quota: &Quota,
        context: &Context,
    ) -> Result<Crowding> {
        let all = BitSet::full(self.tiled.shape.n_rows);
        let (mut crowded, mut sparse) = (all.clone(), all.clone());
        let size = self.task_tiles();
        context.map_with(
            chunks(crowded.words_mut(), size).zip(sparse.words_mut().chunks_mut(size)),
            || Walker::new(self, self, radius, context),
            |walker, ((first, crowded), sparse)| {
                for (tile, (crowded, sparse)) in (first..).zip(crowded.iter_mut().zip(sparse)) {
                    let (short, accompanied) = self.count(walker, tile, &all, radius, quota)?;
                    *crowded &= !short;
                    *sparse = short & accompanied;
                }
                context.advance(crowded.len() * TILE);
                Ok(())
            },
        )?;
        Ok(Crowding { crowded, sparse })
    }

    /// The rows of a tile that fall short of the quota, and those that met another row.
    fn count(
        self,
        walker: &mut Walker<'_>,
        tile: usize,
        all: &BitSet,
        radius: f64,
        quota: &Quota,
    ) -> Result<(u64, u64)> {
        let (mut short, mut accompanied) = (all.words()[tile], 0);
        let mut totals = [0; TILE];
        walker.start(tile, short);
        while let Some(visit) = walker.next(|_| short) {
            let mut add = |lane: usize, weight| {
                totals[lane] += weight;
                short ^= u64::from(quota.is_met(totals[lane])) << lane;
            };
            if visit.far <= radius {
                let weight = quota.of_run(self.tiled.shape.positions(visit.node));
                lanes_of(visit.lanes).for_each(|lane| add(lane, weight));
                accompanied |= visit.lanes;
            } else if visit.node.level > 0 {
                walker.open(visit);
            } else {
                let target = Part { tile: visit.node.index, lanes: all.words()[visit.node.index] };
                let found = walker.prober.probe(Part { tile, lanes: visit.lanes }, target)?;
                // A row is its own neighbour even under a function that says otherwise.
                let own = if target.tile == tile { visit.lanes } else { 0 };
                for lane in lanes_of(found | own) {
                    let within = walker.prober.hits.within[lane] * (found >> lane & 1);
                    add(lane, quota.of_mask(target.tile * TILE, within | own & 1 << lane));
                    accompanied |= u64::from(within & !(own & 1 << lane) != 0) << lane;
                }
            }
        }
        Ok((short, accompanied))
    }
}
