//! A set of medoids, with the exact worth of changing it.

use coterie_kernels::{Closest, Lanes, TILE, first_lanes, lanes_of};

use super::members::Members;
use super::{Run, assign};
use crate::{Context, Result};

/// A member that could become a medoid.
#[derive(Clone, Copy, Debug)]
pub(super) struct Trial {
    pub place: u32,
    /// The label of the medoid that it would replace; by default, the one that is missed least.
    pub leaving: Option<u32>,
}

impl From<u32> for Trial {
    fn from(place: u32) -> Self {
        Self { place, leaving: None }
    }
}

/// What a swap does to the cost.
#[derive(Clone, Copy, Debug)]
pub(super) struct Change {
    /// The fall over the rows that come nearer to a medoid.
    pub gain: f64,
    /// The rise over those that lose theirs.
    pub loss: f64,
    pub leaving: u32,
}

/// Medoids, and the two nearest of them for each member.
pub(super) struct State<'a> {
    pub members: &'a Members<'a>,
    pub context: &'a Context<'a>,
    /// The place of the medoid with each label.
    pub medoids: Vec<u32>,
    pub is_medoid: Vec<bool>,
    pub closest: Vec<Closest>,
    pub cost: f64,
    /// Changes so far.
    pub version: usize,
    /// The member that was measured last, and its distances.
    measured: (Option<u32>, Vec<Lanes<f64>>),
}

impl<'a> State<'a> {
    /// Starts from one or more different places.
    pub(super) fn new(
        members: &'a Members<'a>,
        medoids: Vec<u32>,
        context: &'a Context<'a>,
    ) -> Result<Self> {
        let listed = members.listed(medoids.iter().copied());
        let closest = assign::closest(&members.space, members.block.rows(), &listed, context)?;
        let mut is_medoid = vec![false; members.len()];
        medoids.iter().for_each(|&place| is_medoid[place as usize] = true);
        let measured = (None, vec![[0.0; TILE]; closest.len()]);
        let mut state =
            Self { members, context, medoids, is_medoid, closest, cost: 0.0, version: 0, measured };
        state.add_up().map(|()| state)
    }

    /// A member's distance to its nearest medoid.
    #[inline]
    pub(super) fn distance(&self, place: usize) -> f64 {
        self.closest[place / TILE].distances[0][place % TILE]
    }

    /// The most by which rounding changes a sum over the members, as a share of it.
    pub(super) fn rounding(&self) -> f64 {
        (self.members.len() + 4096) as f64 * f64::EPSILON
    }

    /// Whether a swap lowers the cost by more than rounding could, so that no search can cycle.
    pub(super) fn helps(&self, change: &Change) -> bool {
        change.loss < change.gain * (1.0 - self.rounding())
    }

    /// Scores a trial against every medoid in one scan, summing in the order of the rows.
    pub(super) fn change(&mut self, trial: Trial) -> Result<Change> {
        self.measure(trial.place)?;
        let (mut gain, mut losses) = (0.0, vec![0.0; self.medoids.len()]);
        let tiles = self.closest.iter().zip(&self.measured.1);
        for ((tile, distances), weights) in tiles.zip(self.members.weights.chunks(TILE)) {
            let [first, second] = &tile.distances;
            for (lane, weight) in weights.iter().enumerate() {
                let distance =
                    if distances[lane] < second[lane] { distances[lane] } else { second[lane] };
                let rise = (distance - first[lane]) * weight;
                let loss = if rise > 0.0 { rise } else { 0.0 };
                gain += if rise < 0.0 { -rise } else { 0.0 };
                losses[tile.labels[0][lane] as usize] += loss;
            }
        }
        let missed_least = || {
            let key =
                |&label: &u32| (losses[label as usize].to_bits(), self.medoids[label as usize]);
            (0..losses.len() as u32).min_by_key(key).unwrap_or_default()
        };
        let leaving = trial.leaving.unwrap_or_else(missed_least);
        Ok(Change { gain, loss: losses[leaving as usize], leaving })
    }

    /// Makes one more member a medoid.
    pub(super) fn add(&mut self, place: u32) -> Result<()> {
        self.medoids.push(place);
        self.admit(self.medoids.len() as u32 - 1)?;
        self.add_up()
    }

    /// Puts a member in the stead of the medoid with the label `leaving`.
    pub(super) fn swap(&mut self, leaving: u32, place: u32) -> Result<()> {
        let members = self.members;
        let mut bereft = Vec::new();
        for (start, tile) in (0..).step_by(TILE).zip(&self.closest) {
            let lanes = tile.relying_on(leaving) & first_lanes(members.len() - start);
            bereft.extend(lanes_of(lanes).map(|lane| (start + lane) as u32));
        }
        let old = std::mem::replace(&mut self.medoids[leaving as usize], place);
        self.is_medoid[old as usize] = false;
        self.admit(leaving)?;
        let rows = members.listed(bereft.iter().copied());
        let medoids = members.listed(self.medoids.iter().copied());
        let found = assign::closest(&members.space, &rows, &medoids, self.context)?;
        for (places, found) in bereft.chunks(TILE).zip(&found) {
            for (from, &place) in places.iter().enumerate() {
                let (tile, to) = (&mut self.closest[place as usize / TILE], place as usize % TILE);
                for rank in 0..2 {
                    tile.distances[rank][to] = found.distances[rank][from];
                    tile.labels[rank][to] = found.labels[rank][from];
                }
            }
        }
        self.add_up()
    }

    /// The medoids as rows of the data.
    pub(super) fn run(&self, n_iter: usize) -> Run {
        let medoids = self.medoids.iter().map(|&place| self.members.rows[place as usize]).collect();
        Run { medoids, cost: self.cost, n_iter }
    }

    fn measure(&mut self, place: u32) -> Result<()> {
        if self.measured.0.replace(place) != Some(place) {
            self.context.check()?;
            self.members.measure(place, &mut self.measured.1, self.context)?;
        }
        Ok(())
    }

    fn admit(&mut self, label: u32) -> Result<()> {
        let place = self.medoids[label as usize];
        self.measure(place)?;
        Closest::offer(&mut self.closest, label, &self.measured.1);
        self.is_medoid[place as usize] = true;
        self.version += 1;
        Ok(())
    }

    fn add_up(&mut self) -> Result<()> {
        let mut sums = [0.0; TILE];
        for (tile, weights) in self.closest.iter().zip(self.members.weights.chunks(TILE)) {
            for ((sum, distance), weight) in sums.iter_mut().zip(&tile.distances[0]).zip(weights) {
                *sum += distance * weight;
            }
        }
        self.cost = assign::finite(sums.iter().sum())?;
        Ok(())
    }
}
