//! How much weight a neighbourhood must hold.

use coterie_kernels::{TILE, lanes_of};

use super::Index;
use crate::data::Weights;

/// The quota in fixed point.
const WHOLE: u64 = 1 << 62;

/// A number of rows, or a total weight. Weights are held as integers, so that a sum does not
/// depend on the order of the rows.
#[derive(Clone, Debug)]
pub struct Quota {
    needed: u64,
    /// The total weight before each position.
    before: Option<Vec<u128>>,
}

impl Quota {
    /// A quota of `amount` for the rows of an index.
    pub fn new(amount: usize, weights: &Weights<'_>, index: &Index<'_>) -> Self {
        let Some(weights) = weights.values() else {
            return Self { needed: amount as u64, before: None };
        };
        let mut before = Vec::with_capacity(weights.len() + 1);
        before.push(0);
        for position in 0..weights.len() {
            let share = (weights[index.row_at(position)] / amount as f64).min(1.0);
            before.push(before[position] + u128::from((share * WHOLE as f64).ceil() as u64));
        }
        // Three thirds make one, though each is a little less than a third.
        Self { needed: WHOLE - (WHOLE >> 42), before: Some(before) }
    }

    /// The rows that are needed, if rows have no weights.
    pub(super) fn rows(&self) -> Option<usize> {
        self.before.is_none().then_some(self.needed as usize)
    }

    /// Whether a total weight is enough.
    #[inline]
    pub fn is_met(&self, total: u64) -> bool {
        total >= self.needed
    }

    /// The weight at a run of positions. It is capped, so that it can be added to any total that
    /// has not met the quota.
    #[inline]
    pub fn of_run(&self, run: std::ops::Range<usize>) -> u64 {
        match &self.before {
            None => run.len() as u64,
            Some(before) => (before[run.end] - before[run.start]).min(WHOLE.into()) as u64,
        }
    }

    /// The weight at one position.
    #[inline]
    pub fn of(&self, position: usize) -> u64 {
        self.of_run(position..position + 1)
    }

    /// The weight at the positions in a mask that starts at `first`, capped likewise.
    #[inline]
    pub fn of_mask(&self, first: usize, mask: u64) -> u64 {
        const { assert!(TILE == u64::BITS as usize) };
        if self.before.is_none() {
            return mask.count_ones().into();
        }
        lanes_of(mask).fold(0, |total, lane| WHOLE.min(total + self.of(first + lane)))
    }
}
