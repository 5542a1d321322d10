//! The members in an order that makes scans quick: by medoid, and from each medoid outwards.
//!
//! Rows of one medoid are then summed a vector at a time. Where the triangle inequality holds, a
//! candidate that is far from a medoid passes over whole tiles of its rows. Swaps make the order
//! stale, which costs time but never a wrong sum.

use coterie_kernels::{Lanes, Stakes, TILE, differing, first_lanes, not_above};

use super::state::State;
use crate::Result;
use crate::distance::Space;

/// Widens a reach by more than rounding can bend the triangle inequality.
const REACH_SLACK: f64 = 1.0 + 1e-6;

/// A matrix is read where it lies, so its columns are reordered only within this many.
pub(super) const WINDOW: usize = 16 * TILE;

/// With more medoids, a window has too few rows of each to be worth reordering.
const FEW_MEDOIDS: usize = 8;

/// What obeys the triangle inequality.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Triangle {
    Distances,
    Roots,
}

impl Triangle {
    pub(super) fn of(space: &Space<'_>) -> Option<Self> {
        match space {
            Space::Vectors(vectors) if vectors.square_factor().is_some() => Some(Self::Roots),
            _ => space.obeys_triangle_inequality().then_some(Self::Distances),
        }
    }

    fn side(self, distance: f64) -> f64 {
        if self == Self::Roots { distance.sqrt() } else { distance }
    }

    fn distance(self, side: f64) -> f64 {
        if self == Self::Roots { side * side } else { side }
    }
}

/// The rows of one tile that had the same medoid, their *anchor*, when they were laid out.
struct Segment {
    anchor: u32,
    lanes: (u8, u8),
    /// The side from the anchor to the furthest of them.
    radius: f64,
    /// A candidate that is further than this from the anchor changes nothing for them.
    reach: f64,
}

pub(super) struct Layout {
    /// The place of the member in each lane.
    pub order: Vec<u32>,
    pub stakes: Vec<Stakes>,
    /// For each medoid, how far its leaving would raise the cost.
    pub losses: Vec<f64>,
    /// The share of the members that have changed medoid since they were laid out.
    pub staleness: f64,
    triangle: Option<Triangle>,
    anchors: Vec<u32>,
    /// The label that each lane had, if the order depends on it.
    first_labels: Vec<u32>,
    segments: Vec<Segment>,
    /// Where the segments of each tile start, and where the last ends.
    segment_starts: Vec<usize>,
}

impl Layout {
    /// An order for the present medoids. It needs a [`Self::refresh`].
    pub(super) fn new(state: &State<'_>) -> Self {
        let (members, triangle) = (state.members, Triangle::of(&state.members.space));
        let label =
            |place: u32| state.closest[place as usize / TILE].labels[0][place as usize % TILE];
        let mut order: Vec<u32> = (0..members.len() as u32).collect();
        let is_matrix = matches!(members.space, Space::Precomputed(_));
        let is_ordered = !is_matrix || state.medoids.len() <= FEW_MEDOIDS;
        if is_ordered {
            // The leading bits of the distance are enough for an order that only saves time.
            let greatest =
                (0..members.len()).map(|place| state.distance(place)).fold(0.0, f64::max);
            let spare_bits = (state.medoids.len() as u32).leading_zeros().min(16);
            let steps = if triangle.is_some() { f64::from((1u32 << spare_bits) - 1) } else { 0.0 };
            let key = |&place: &u32| {
                let ring = (state.distance(place as usize) / greatest * steps) as u32;
                u64::from(label(place) << spare_bits | ring) << 32 | u64::from(place)
            };
            for window in order.chunks_mut(if is_matrix { WINDOW } else { usize::MAX }) {
                let mut keys: Vec<u64> = window.iter().map(key).collect();
                keys.sort_unstable();
                window.iter_mut().zip(keys).for_each(|(place, key)| *place = key as u32);
            }
        }
        let (mut segments, mut segment_starts) = (Vec::new(), vec![0]);
        if let Some(triangle) = triangle {
            for tile in order.chunks(TILE) {
                let mut end = 0;
                for run in tile.chunk_by(|&a, &b| label(a) == label(b)) {
                    let distances = run.iter().map(|&place| state.distance(place as usize));
                    let radius = triangle.side(distances.fold(0.0, f64::max));
                    let lanes = (end, end + run.len() as u8);
                    segments.push(Segment { anchor: label(run[0]), lanes, radius, reach: 0.0 });
                    end = lanes.1;
                }
                segment_starts.push(segments.len());
            }
        }
        let mut stakes = vec![Stakes::default(); state.closest.len()];
        for (tile, places) in stakes.iter_mut().zip(order.chunks(TILE)) {
            for (weight, &place) in tile.weights.iter_mut().zip(places) {
                *weight = members.weights[place as usize];
            }
        }
        Self {
            first_labels: order.iter().filter(|_| is_ordered).map(|&place| label(place)).collect(),
            anchors: members.listed(state.medoids.iter().copied()),
            losses: Vec::new(),
            staleness: 0.0,
            order,
            stakes,
            triangle,
            segments,
            segment_starts,
        }
    }

    /// Catches up with the medoids. Unless one `may_leave`, second medoids play no part.
    pub(super) fn refresh(&mut self, state: &State<'_>, may_leave: bool) {
        self.losses = vec![0.0; state.medoids.len()];
        let ceiling = if may_leave { 2.0 * state.cost } else { 0.0 };
        for (tile, places) in self.stakes.iter_mut().zip(self.order.chunks(TILE)) {
            for (lane, &place) in places.iter().enumerate() {
                let (from, at) = (&state.closest[place as usize / TILE], place as usize % TILE);
                (tile.first[lane], tile.second[lane]) =
                    (from.distances[0][at], from.distances[1][at]);
                tile.labels[lane] = from.labels[0][at];
            }
            // No swap that helps costs one row more than all rows cost now. The cap keeps the
            // sums finite, and their digits, when the second medoid is far or missing.
            for lane in 0..places.len() {
                let cap = tile.first[lane] + ceiling / tile.weights[lane];
                tile.second[lane] = if cap < tile.second[lane] { cap } else { tile.second[lane] };
            }
            tile.owner = tile.labels[places.len() / 2];
            tile.strays = differing(&tile.labels, &[tile.owner; TILE]) & first_lanes(places.len());
            let loss = |lane: usize| (tile.second[lane] - tile.first[lane]) * tile.weights[lane];
            if tile.strays == 0 {
                self.losses[tile.owner as usize] += (0..TILE).map(loss).sum::<f64>();
            } else {
                (0..places.len())
                    .for_each(|lane| self.losses[tile.labels[lane] as usize] += loss(lane));
            }
        }
        let moved = self.stakes.iter().zip(self.first_labels.chunks(TILE));
        let moved =
            moved.map(|(tile, first)| differing(&tile.labels[..first.len()], first).count_ones());
        self.staleness = f64::from(moved.sum::<u32>()) / self.order.len() as f64;
        let Some(triangle) = self.triangle else { return };
        for (tile, span) in self.stakes.iter().zip(self.segment_starts.windows(2)) {
            for segment in &mut self.segments[span[0]..span[1]] {
                let seconds = &tile.second[segment.lanes.0.into()..segment.lanes.1.into()];
                // The bits of numbers that are not negative are in their order, and compare faster.
                let second = seconds.iter().map(|second| second.abs().to_bits()).max();
                let side =
                    segment.radius + triangle.side(f64::from_bits(second.unwrap_or_default()));
                segment.reach = triangle.distance(side * REACH_SLACK);
            }
        }
    }

    /// The distance from each anchor to up to 64 candidates, if that can rule anything out.
    pub(super) fn sight(&self, state: &State<'_>, candidates: &[u32]) -> Result<Vec<Lanes<f64>>> {
        if self.triangle.is_none() || self.anchors.len() == 1 {
            return Ok(Vec::new());
        }
        let space = &state.members.space;
        let mut distances = vec![[0.0; TILE]; self.anchors.len()];
        let block = space.gather(candidates.to_vec(), state.context)?;
        space.measure((space, &self.anchors), (&block, 0..1), &mut distances)?;
        space.expand_all(&mut distances);
        Ok(distances)
    }

    /// The candidates of a [`Self::sight`] that may matter to a run of tiles.
    pub(super) fn reaching(&self, sight: &[Lanes<f64>], tiles: std::ops::Range<usize>) -> u64 {
        if sight.is_empty() {
            return u64::MAX;
        }
        let segments =
            &self.segments[self.segment_starts[tiles.start]..self.segment_starts[tiles.end]];
        segments.iter().fold(0, |mask, segment| {
            mask | not_above(&sight[segment.anchor as usize], segment.reach)
        })
    }
}
