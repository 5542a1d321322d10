//! Deleting rows and columns until a block's score is within the limit.

use super::TIE;
use super::block::Block;
use crate::{Context, Result};

/// Fewer columns than this are deleted only one at a time.
const MANY_COLUMNS: usize = 100;

pub(super) struct Deletion {
    pub limit: f64,
    pub alpha: f64,
    /// The fewest rows, and columns.
    pub least: [usize; 2],
}

#[derive(Clone, Copy)]
enum Worst {
    Lane(usize),
    Slice(usize),
}

impl Deletion {
    /// Shrinks a measured block. False if it reached the least size with its score still too high.
    pub(super) fn shrink(&self, block: &mut Block, context: &Context) -> Result<bool> {
        while self.delete_many(block, true, context)? | self.delete_many(block, false, context)? {}
        let mut measured = block.score();
        while block.score() > self.limit {
            match self.worst(block, block, block.lanes.len(), &block.residues.of_slices) {
                Some(Worst::Lane(_)) => {
                    self.delete_lanes(block, context)?;
                    block.square(context)?;
                    // Updated effects serve until the end is near, or their rounding could show.
                    if block.score() > (self.limit * (1.0 + TIE)).max(measured / 16.0) {
                        continue;
                    }
                }
                Some(Worst::Slice(at)) => block.remove_slices(&[at]),
                None => return Ok(false),
            }
            block.measure(context)?;
            measured = block.score();
        }
        Ok(true)
    }

    /// Deletes all rows, or columns, that score over `alpha` times the block, if enough would stay.
    fn delete_many(&self, block: &mut Block, of_rows: bool, context: &Context) -> Result<bool> {
        let (residues, of_lanes) = (&block.residues, of_rows == block.rows_are_lanes);
        let squares = if of_lanes { &residues.of_lanes } else { &residues.of_slices };
        if block.score() <= self.limit || !of_rows && squares.len() < MANY_COLUMNS {
            return Ok(false);
        }
        let bar = self.alpha * (1.0 + TIE) * residues.total() / squares.len() as f64;
        let places: Vec<_> = (0..squares.len()).filter(|&at| squares[at] > bar).collect();
        if places.is_empty() || squares.len() - places.len() < self.least[usize::from(!of_rows)] {
            return Ok(false);
        }
        if of_lanes {
            block.remove_lanes(&places);
        } else {
            block.remove_slices(&places);
        }
        block.measure(context).map(|()| true)
    }

    /// What to delete next: a lane of `part`, or a slice, when `block` has `len` lanes left.
    /// A tie goes to a row, and then to the first in the matrix.
    fn worst(&self, block: &Block, part: &Block, len: usize, of_slices: &[f64]) -> Option<Worst> {
        let side = usize::from(!block.rows_are_lanes);
        let (of_lanes, width) = (&part.residues.of_lanes, of_slices.len());
        let lane = (len > self.least[side]).then(|| greatest(of_lanes, &part.lanes));
        let slice = (width > self.least[1 - side]).then(|| greatest(of_slices, &block.slices));
        let (Some(lane), Some(slice)) = (lane, slice) else {
            return lane.map(Worst::Lane).or(slice.map(Worst::Slice));
        };
        let favour = if block.rows_are_lanes { 1.0 + TIE } else { 1.0 - TIE };
        let is_lane = favour * of_lanes[lane] / width as f64 >= of_slices[slice] / len as f64;
        Some(if is_lane { Worst::Lane(lane) } else { Worst::Slice(slice) })
    }

    /// Deletes the worst lane, and goes on for as long as the next step can be told without
    /// measuring the whole block.
    ///
    /// A deletion moves the residues of every lane by one short vector. So only the few worst lanes
    /// are measured again, until the others may have caught up by the triangle inequality.
    fn delete_lanes(&self, block: &mut Block, context: &Context) -> Result<()> {
        let (mut places, best_of_rest) = contenders(&block.residues.of_lanes);
        let (mut part, mut of_slices) = (block.part(&places), block.residues.of_slices.clone());
        let (mut len, mut deleted, mut residues) = (block.lanes.len(), Vec::new(), Vec::new());
        // Subtraction loses digits once most of a sum is gone.
        let (trusted, mut reach) = (block.residues.total() / 16.0, 0.0);
        while let Some(Worst::Lane(at)) = self.worst(block, &part, len, &of_slices)
            && (deleted.is_empty() || part.residues.of_lanes[at] * (1.0 - 4.0 * TIE) > reach)
        {
            residues.clear();
            residues.extend(part.lane(at));
            part.remove_lanes(&[at]);
            deleted.push(places.swap_remove(at));
            len -= 1;
            let (share, mut total, mut drift) = (1.0 / len as f64, 0.0, 0.0);
            for (slice, residue) in residues.iter().enumerate() {
                part.residues.effects[slice] -= residue * share;
                of_slices[slice] -= residue * residue * (1.0 + share);
                total += of_slices[slice];
                let moved = part.residues.effects[slice] - block.residues.effects[slice];
                drift += moved * moved;
            }
            let allowed = self.limit * (1.0 + TIE) * (len * of_slices.len()) as f64;
            if places.is_empty() || total <= allowed.max(trusted) {
                break;
            }
            let farthest = best_of_rest.sqrt() + drift.sqrt();
            reach = farthest * farthest;
            if deleted.len() % 16 == 0 {
                context.check()?;
            }
            part.square(context)?;
        }
        deleted.sort_unstable();
        block.remove_lanes(&deleted);
        block.residues.effects = part.residues.effects;
        context.check()
    }
}

/// The place of the greatest, and of those that tie, the one with the least name.
fn greatest(squares: &[f64], names: &[u32]) -> usize {
    let most = squares.iter().fold(0.0, |most, &own| if own > most { own } else { most });
    let tied = (0..squares.len()).filter(|&at| squares[at] >= most * (1.0 - TIE));
    tied.min_by_key(|&at| names[at]).unwrap_or(0)
}

/// The places of the greatest few and of all that tie with them, and the greatest of the rest.
fn contenders(squares: &[f64]) -> (Vec<usize>, f64) {
    let rank = squares.len().saturating_sub(16 + 2 * squares.len().isqrt());
    let bar = *squares.to_vec().select_nth_unstable_by(rank, f64::total_cmp).1 * (1.0 - 8.0 * TIE);
    let rest =
        squares.iter().fold(0.0, |most, &own| if own < bar && own > most { own } else { most });
    ((0..squares.len()).filter(|&at| squares[at] >= bar).collect(), rest)
}
