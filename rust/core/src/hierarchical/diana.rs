//! DIANA (Kaufman and Rousseeuw 1990): clusters are split until each is one row.
//!
//! The row that is furthest from the others on average starts a splinter group, and the row that
//! gains most follows it, while any gains. A split's height is the cluster's diameter.
//!
//! No matrix is kept. Each row carries its sum of distances, and its furthest row, down the tree,
//! so a split of s rows measures s distances for each row that leaves: O(n²) in all when the
//! splinter groups are the smaller sides. Memory is linear.

use coterie_kernels::{Lanes, Splintering, TILE, total_and_farthest};

use crate::context::{chunks, task_rows};
use crate::distance::{Block, Space};
use crate::structures::{Linkage, Merge, sorted_by_height};
use crate::{Context, Result};

/// Sums are made afresh once they have shrunk this many times, and so lost that share of digits.
const MOST_SHRINKING: f64 = 1024.0;

/// Rows that are measured against each run of tiles while it is in the cache.
const TOGETHER: usize = 8;

#[derive(Clone, Copy)]
struct Member {
    row: u32,
    /// The sum of its distances to the cluster.
    total: f64,
    /// Its furthest row when it last looked, which may since have left, and the distance.
    farthest: (u32, f64),
}

/// Rows in rising order.
struct Cluster {
    members: Vec<Member>,
    /// The greatest sum when they were last made afresh.
    fresh_total: f64,
}

/// Builds the whole tree.
pub fn diana(space: &Space<'_>, context: &Context) -> Result<Linkage> {
    space.check_for_fitting()?;
    if let Space::Precomputed(distances) = space {
        distances.check_symmetric(context)?;
    }
    let len = space.n_rows();
    context.reserve(200 * len, "DIANA", "use fewer rows")?;
    context.begin("splitting", len);
    let member = |row| Member { row, total: 0.0, farthest: (row, 0.0) };
    let whole =
        Cluster { members: (0..len as u32).map(member).collect(), fresh_total: f64::INFINITY };
    let (mut clusters, mut splits) = (vec![whole], Vec::with_capacity(len));
    while !clusters.is_empty() {
        // A large cluster uses all threads itself; small ones are split side by side.
        let is_large =
            |cluster: &Cluster| cluster.members.len() > 2 * task_rows(2 + space.cycles());
        let batch = match clusters.iter().position(is_large) {
            Some(at) => vec![clusters.swap_remove(at)],
            None => std::mem::take(&mut clusters),
        };
        let size =
            if batch.iter().any(|cluster| cluster.members.len() > 4 * TILE) { 1 } else { 64 };
        let mut batch = batch;
        for part in context.map(batch.chunks_mut(size), |batch| {
            batch
                .iter_mut()
                .map(|cluster| cluster.split(space, context))
                .collect::<Result<Vec<_>>>()
        })? {
            for (merges, sides) in part {
                context.advance(merges.len());
                splits.extend(merges);
                clusters.extend(sides.into_iter().filter(|side| side.members.len() > 1));
            }
        }
        context.check()?;
    }
    splits.reverse();
    Ok(Linkage::from_merges(len, &sorted_by_height(&splits, context)?))
}

/// The distances from a row to a run of tiles, with zeros for itself and in the spare lanes.
fn measure(
    (space, block): (&Space<'_>, &Block),
    place: usize,
    first_tile: usize,
    out: &mut [Lanes<f64>],
) -> Result<()> {
    let tiles = first_tile..first_tile + out.len();
    space.measure((space, &block.rows()[place..=place]), (block, tiles.clone()), out)?;
    space.expand_all(out);
    let out = out.as_flattened_mut();
    out[block.rows_of(tiles).len()..].fill(0.0);
    if let Some(own) = place.checked_sub(first_tile * TILE).and_then(|at| out.get_mut(at)) {
        *own = 0.0;
    }
    Ok(())
}

/// Measures from each of these members, at its place in the block, to the whole cluster.
fn survey(
    source: (&Space<'_>, &Block),
    asked: &mut [(usize, &mut Member)],
    context: &Context,
) -> Result<()> {
    let (space, block) = source;
    let run = (16 / space.cycles()).clamp(1, block.n_tiles());
    let size = (task_rows(block.n_tiles() * (2 + space.cycles())) / TILE).max(TOGETHER);
    context.map_with(
        asked.chunks_mut(size),
        || vec![[0.0; TILE]; run],
        |buffer, asked| {
            asked
                .iter_mut()
                .for_each(|(_, member)| (member.total, member.farthest) = (0.0, (member.row, 0.0)));
            for first in (0..block.n_tiles()).step_by(run) {
                let out = &mut buffer[..run.min(block.n_tiles() - first)];
                for (place, member) in &mut *asked {
                    measure(source, *place, first, out)?;
                    let (total, (at, distance)) = total_and_farthest(out);
                    member.total += total;
                    if distance > member.farthest.1 {
                        member.farthest = (block.rows()[first * TILE + at], distance);
                    }
                }
            }
            Ok(())
        },
    )?;
    Ok(())
}

impl Cluster {
    fn greatest(&self, key: impl Fn(&Member) -> f64) -> (usize, f64) {
        let keys = self.members.iter().map(key).enumerate();
        keys.fold((0, f64::NEG_INFINITY), |best, next| if next.1 > best.1 { next } else { best })
    }

    /// A distance to a row that has left is an upper bound, so only the greatest are measured again.
    fn diameter(&mut self, source: (&Space<'_>, &Block), context: &Context) -> Result<f64> {
        if self.greatest(|member| member.total).1 * MOST_SHRINKING < self.fresh_total {
            survey(source, &mut Vec::from_iter(self.members.iter_mut().enumerate()), context)?;
            self.fresh_total = self.greatest(|member| member.total).1;
        }
        let is_here = |member: &Member| source.1.rows().binary_search(&member.farthest.0).is_ok();
        let mut count = 1;
        loop {
            let (place, diameter) = self.greatest(|member| member.farthest.1);
            if is_here(&self.members[place]) {
                return if diameter.is_finite() {
                    Ok(diameter)
                } else {
                    Err(Space::infinitely_far())
                };
            }
            let mut asked = Vec::from_iter(self.members.iter_mut().enumerate());
            count = (2 * count).min(asked.len());
            asked.select_nth_unstable_by(count - 1, |a, b| {
                b.1.farthest.1.total_cmp(&a.1.farthest.1).then(a.0.cmp(&b.0))
            });
            survey(source, &mut asked[..count], context)?;
        }
    }

    /// The split and its two sides, or all the splits if the rows are copies.
    fn split(&mut self, space: &Space<'_>, context: &Context) -> Result<(Vec<Merge>, Vec<Self>)> {
        let (len, first) = (self.members.len(), self.members[0].row);
        let block =
            space.gather(self.members.iter().map(|member| member.row).collect(), context)?;
        let height = self.diameter((space, &block), context)?;
        if height == 0.0 || len == 2 {
            let others = self.members[1..].iter().rev();
            return Ok((
                others.map(|member| Merge { a: first, b: member.row, height }).collect(),
                Vec::new(),
            ));
        }
        let gone = Splintering { to_rest: [f64::NEG_INFINITY; TILE], to_splinter: [0.0; TILE] };
        let (mut tiles, mut distances) =
            (vec![gone; block.n_tiles()], vec![[0.0; TILE]; block.n_tiles()]);
        for (at, member) in self.members.iter().enumerate() {
            tiles[at / TILE].to_rest[at % TILE] = member.total;
        }
        let size = task_rows(2 + space.cycles()) / TILE;
        let mut leaving = self.greatest(|member| member.total).0;
        for n_left in 1..len {
            tiles[leaving / TILE].to_rest[leaving % TILE] = f64::NEG_INFINITY;
            let counts = ((len - n_left - 1) as f64, n_left as f64);
            let tasks = chunks(&mut tiles, size).zip(distances.chunks_mut(size));
            let found = context.map(tasks, |((first, tiles), distances)| {
                measure((space, &block), leaving, first, distances)?;
                Ok(Splintering::follow(tiles, distances, counts)
                    .map(|(at, loss)| (first * TILE + at, loss)))
            })?;
            if n_left % 16 == 0 {
                context.check()?;
            }
            let Some((next, _)) = found.into_iter().flatten().min_by(|a, b| a.1.total_cmp(&b.1))
            else {
                break;
            };
            leaving = next;
        }
        let mut sides =
            [(); 2].map(|()| Self { members: Vec::new(), fresh_total: self.fresh_total });
        for (at, member) in std::mem::take(&mut self.members).into_iter().enumerate() {
            let (tile, lane) = (&tiles[at / TILE], at % TILE);
            let has_left = tile.to_rest[lane] == f64::NEG_INFINITY;
            let total = if has_left { tile.to_splinter[lane] } else { tile.to_rest[lane] };
            sides[usize::from(has_left)].members.push(Member { total, ..member });
        }
        Ok((
            vec![Merge { a: sides[0].members[0].row, b: sides[1].members[0].row, height }],
            sides.into(),
        ))
    }
}
