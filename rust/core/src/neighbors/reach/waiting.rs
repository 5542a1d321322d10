//! The rows that have not been taken, and the best offer to each.

use coterie_kernels::{Bidder, Lanes, Reaches, TILE, lanes_of};

use super::Step;
use crate::neighbors::kd_tree::{Node, Shape};

/// A reach, a row and its position, packed so that the least is the one to take.
type Key = u128;

const NO_OFFER: Key = (f64::INFINITY.to_bits() as Key) << 64;

pub(in crate::neighbors) struct Waiting {
    tiles: Vec<Reaches>,
    /// A tournament: entry `i` is the lesser of `2i` and `2i + 1`, and the second half is the tiles.
    winners: Vec<Key>,
    rows: Vec<u32>,
    /// The positions of the rows, from the lowest row that may still wait.
    by_row: std::vec::IntoIter<u32>,
    shape: Shape,
    /// In each node's slot: no offer above this counts for any of its rows; -1 once all are taken.
    ceilings: Vec<f64>,
    len: usize,
    radius: f64,
}

impl Waiting {
    /// `rows` has the row at each position. Offers beyond the finite `radius` do not count.
    pub(super) fn new(rows: Vec<u32>, radius: f64) -> Self {
        let (len, shape) = (rows.len(), Shape { n_rows: rows.len() });
        let mut tiles = vec![Reaches::NONE; shape.n_tiles()];
        (len..tiles.len() * TILE)
            .for_each(|spare| tiles[spare / TILE].reach[spare % TILE] = f64::NAN);
        let mut positions = vec![0; len];
        rows.iter().zip(0..).for_each(|(&row, position)| positions[row as usize] = position);
        let ceilings = vec![radius; shape.n_slots()];
        let (winners, by_row) = (vec![NO_OFFER; 2 * tiles.len()], positions.into_iter());
        Self { tiles, winners, rows, by_row, shape, ceilings, len, radius }
    }

    pub(super) fn count(&self) -> usize {
        self.len
    }

    pub(in crate::neighbors) fn radius(&self) -> f64 {
        self.radius
    }

    /// The least offer, or infinity.
    #[inline]
    pub(in crate::neighbors) fn least(&self) -> f64 {
        f64::from_bits((self.winners[1] >> 64) as u64)
    }

    pub(super) fn contains(&self, position: usize) -> bool {
        !self.tiles[position / TILE].reach[position % TILE].is_nan()
    }

    /// No greater offer to a row of this node counts. It is negative if none waits.
    #[inline]
    pub(in crate::neighbors) fn ceiling(&self, node: Node) -> f64 {
        self.ceilings[node.slot()]
    }

    /// Makes one offer.
    #[inline]
    pub(super) fn offer(&mut self, position: usize, bidder: Bidder, distance: f64) {
        let (tile, lane) = (&mut self.tiles[position / TILE], position % TILE);
        let offer = distance.max(bidder.floor);
        if (offer, bidder.rank) < (tile.reach[lane], tile.ranks[lane]) && offer <= self.radius {
            (tile.reach[lane], tile.ranks[lane]) = (offer, bidder.rank);
            let held = self.winners[self.tiles.len() + position / TILE];
            self.enter(position / TILE, held.min(self.key(offer, position)));
        }
    }

    /// Makes an offer to each row of a tile.
    pub(in crate::neighbors) fn offer_tile(
        &mut self,
        tile: usize,
        bidder: Bidder,
        distances: &[Lanes<f64>],
    ) {
        if self.tiles[tile].relax(&[bidder], distances, self.radius) {
            self.replay(tile);
        }
    }

    /// Takes the next row, of which there must be one, and returns its position too.
    pub(super) fn take(&mut self) -> (usize, Step) {
        let (reach, mut position) = (self.least(), self.winners[1] as u32 as usize);
        if reach.is_infinite() {
            let waits = |&at: &usize| !self.tiles[at / TILE].reach[at % TILE].is_nan();
            let lowest = self.by_row.by_ref().map(|at| at as usize).find(waits);
            position = lowest.expect("a row is waiting");
        }
        let (leaf, lane) = (Node::leaf(position / TILE), position % TILE);
        self.tiles[leaf.index].reach[lane] = f64::NAN;
        self.replay(leaf.index);
        self.len -= 1;
        let source = self.tiles[leaf.index].ranks[lane] as u32;
        (position, Step { row: self.rows[position], source, reach, core: f64::INFINITY })
    }

    #[inline]
    fn key(&self, reach: f64, position: usize) -> Key {
        Key::from(reach.abs().to_bits()) << 64
            | Key::from(self.rows[position]) << 32
            | position as Key
    }

    /// Finds a tile's winner and its ceiling anew.
    fn replay(&mut self, tile: usize) {
        let (reach, lanes) = self.tiles[tile].least();
        let lanes = lanes_of(if reach.is_finite() { lanes } else { 0 });
        let winner = lanes.map(|lane| self.key(reach, tile * TILE + lane)).min();
        self.enter(tile, winner.unwrap_or(NO_OFFER));

        let (mut node, mut ceiling) =
            (Node::leaf(tile), self.tiles[tile].greatest().min(self.radius));
        while ceiling < self.ceiling(node) {
            self.ceilings[node.slot()] = ceiling;
            let exists = |above: &Node| self.shape.resolve(*above) == Some(*above);
            let levels = node.level + 1..=self.shape.root().level;
            let Some(parent) = levels.map(|level| node.ancestor(level)).find(exists) else { break };
            let [left, right] = self.shape.children(parent);
            (node, ceiling) = (parent, self.ceiling(left).max(self.ceiling(right)));
        }
    }

    #[inline]
    fn enter(&mut self, tile: usize, mut winner: Key) {
        let mut at = self.tiles.len() + tile;
        while at > 0 && self.winners[at] != winner {
            self.winners[at] = winner;
            winner = winner.min(self.winners[at ^ 1]);
            at /= 2;
        }
    }
}
