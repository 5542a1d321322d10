//! Cheap upper bounds on how far trials lower the cost.
//!
//! Nearly every trial is ruled out here. The few that are not are scored exactly, so nothing in
//! this file, whether order, sketches or batches, has any say in the result.

use coterie_kernels::{
    Lanes, Precision, Sketcher, SwapSums, TILE, Tiles, Workspace, first_lanes, lanes_of,
};

use super::layout::{Layout, Triangle, WINDOW};
use super::state::{State, Trial};
use crate::Result;
use crate::context::{ranges, task_rows};
use crate::distance::{Block, Precomputed, Space};
use crate::neighbors::Sketch;

/// Laying the members out again costs about as much as a wholly stale order adds to this many scans.
const LAYOUT_SCANS: f64 = 24.0;

/// From this many columns, sketches are first tried in bytes.
const WIDE: usize = 64;

/// Sketches are too coarse if they let through more than one in this many trials for nothing.
const TRIALS_PER_FALSE_ALARM: usize = 16;

/// The product of sketches takes candidates this many at a time.
const PROBES: usize = 6;

/// The members' values, in the order of the layout.
enum Values {
    Exact(Block),
    Sketched {
        sketch: Sketch,
        /// Each member's squared distance to its second medoid, at most.
        ceilings: Vec<Lanes<f32>>,
        square_factor: Option<f64>,
    },
}

pub(super) struct Screen {
    layout: Layout,
    values: Values,
    /// The state's version, and whether a medoid may leave, when the layout was last refreshed.
    seen: Option<(usize, bool)>,
    /// The scans since the members were laid out, each counted by how stale the order was.
    debt: f64,
    trials: usize,
    false_alarms: usize,
}

/// One thread's memory.
struct Scratch {
    distances: Tiles<f64>,
    work: Workspace,
}

impl Screen {
    pub(super) fn new(state: &State<'_>) -> Result<Self> {
        let sketcher = match &state.members.space {
            Space::Vectors(vectors)
                if vectors.is_euclidean() || vectors.square_factor().is_some() =>
            {
                let width = vectors.rows().width;
                let precision = if width >= WIDE { Precision::Byte } else { Precision::Float };
                (width <= Sketcher::MAX_WIDTH).then(|| Sketcher::new(vectors.frame(&[]), precision))
            }
            _ => None,
        };
        let layout = Layout::new(state);
        let values = Values::new(state, &layout, sketcher)?;
        Ok(Self { layout, values, seen: None, debt: 0.0, trials: 0, false_alarms: 0 })
    }

    /// Notes that a bound was too loose to rule out a trial.
    pub(super) fn note_false_alarm(&mut self) {
        self.false_alarms += 1;
    }

    /// For each trial, a bound on how far it lowers the cost: by a swap if a medoid `may_leave`,
    /// and otherwise by being added.
    pub(super) fn bounds(
        &mut self,
        state: &State<'_>,
        trials: &[Trial],
        may_leave: bool,
    ) -> Result<Vec<f64>> {
        self.catch_up(state, may_leave)?;
        self.trials += trials.len();
        self.debt += self.layout.staleness * trials.len() as f64;
        let members = state.members;
        let least = task_rows(members.space.cycles().min(2)) / members.len();
        // Rows of a square matrix share no reads, so few at a time stay in the cache best.
        let is_square = matches!(members.space, Space::Precomputed(Precomputed::Dense(_)));
        let most = if is_square && members.len() > WINDOW { PROBES } else { 10 * PROBES };
        let size = trials.len().div_ceil(4).max(least).next_multiple_of(PROBES).min(most);
        let scratch = || Scratch {
            distances: Tiles::new(TILE, size.min(trials.len()) * self.run(state)),
            work: Workspace::new(size),
        };
        let bounds = state.context.map_with(trials.chunks(size), scratch, |scratch, trials| {
            Ok(self.settle(state, trials, &self.scan(state, trials, scratch)?))
        })?;
        Ok(bounds.concat())
    }

    fn catch_up(&mut self, state: &State<'_>, may_leave: bool) -> Result<()> {
        let is_coarse = self.false_alarms > 32 + self.trials / TRIALS_PER_FALSE_ALARM;
        let mut sketcher = match &self.values {
            Values::Sketched { sketch, .. } => Some(&sketch.sketcher),
            Values::Exact(_) => None,
        };
        let refines = is_coarse && sketcher.is_some();
        if refines || self.debt > LAYOUT_SCANS {
            if refines {
                sketcher = sketcher.filter(|sketcher| sketcher.precision() == Precision::Byte);
                (self.trials, self.false_alarms) = (0, 0);
            }
            let sketcher = sketcher.map(|old| if refines { old.finer() } else { old.clone() });
            // The old copy goes first, so that there are never two.
            self.values = Values::Exact(Block::listing(Vec::new()));
            self.layout = Layout::new(state);
            self.values = Values::new(state, &self.layout, sketcher)?;
            (self.seen, self.debt) = (None, 0.0);
        }
        if self.seen.replace((state.version, may_leave)) != Some((state.version, may_leave)) {
            self.layout.refresh(state, may_leave);
            if let Values::Sketched { sketch, ceilings, square_factor } = &mut self.values {
                let unscale = square_factor.map(f64::recip);
                for (ceilings, stakes) in ceilings.iter_mut().zip(&self.layout.stakes) {
                    for (ceiling, second) in ceilings.iter_mut().zip(stakes.second) {
                        *ceiling = sketch.sketcher.bound_above(second * unscale.unwrap_or(second));
                    }
                }
            }
        }
        Ok(())
    }

    /// Tiles that are measured in one call.
    fn run(&self, state: &State<'_>) -> usize {
        let space = &state.members.space;
        let tiles = match (&self.values, space) {
            (Values::Sketched { .. }, _) => 1,
            (_, Space::Precomputed(_)) => WINDOW / TILE,
            _ => (8 / space.cycles()).clamp(1, 2),
        };
        tiles.min(self.layout.stakes.len())
    }

    /// Sums what up to 64 trials would change over all members.
    fn scan(&self, state: &State<'_>, trials: &[Trial], scratch: &mut Scratch) -> Result<SwapSums> {
        let (layout, space) = (&self.layout, &state.members.space);
        let candidates = state.members.listed(trials.iter().map(|trial| trial.place));
        let sight = layout.sight(state, &candidates)?;
        let mut probes = Tiles::new(0, 0);
        if let (Values::Sketched { sketch, .. }, Space::Vectors(vectors)) = (&self.values, space) {
            probes = sketch.sketcher.tiles(TILE);
            sketch.sketcher.pack(&vectors.rows(), &candidates, probes.columns_mut());
        }
        let (mut sums, mut listed) = (SwapSums::new(state.medoids.len()), Vec::new());
        let distances = scratch.distances.columns_mut();
        for tiles in ranges(layout.stakes.len(), self.run(state)) {
            if tiles.start % 256 == 128 {
                state.context.check()?;
            }
            let mut active = layout.reaching(&sight, tiles.clone()) & first_lanes(trials.len());
            match &self.values {
                _ if active == 0 => continue,
                Values::Sketched { sketch, ceilings, square_factor } => {
                    let tile = (sketch.tiles.tile(tiles.start), &ceilings[tiles.start]);
                    let (probes, work) = ((probes.columns(), active), &mut scratch.work);
                    active = sketch.sketcher.floors(tile, probes, *square_factor, work, distances);
                }
                Values::Exact(block) => {
                    listed.clear();
                    listed.extend(lanes_of(active).map(|lane| candidates[lane]));
                    let distances = &mut distances[..listed.len() * tiles.len()];
                    space.measure((space, &listed), (block, tiles.clone()), distances)?;
                    space.expand_all(distances);
                }
            }
            sums.add(&layout.stakes[tiles], active, distances);
        }
        Ok(sums)
    }

    /// Turns sums into bounds that allow for rounding, here and in the exact score.
    fn settle(&self, state: &State<'_>, trials: &[Trial], sums: &SwapSums) -> Vec<f64> {
        let slack = 4.0 * state.rounding();
        let net_loss = |loss: f64, saving: f64| loss * (1.0 - slack) - saving * (1.0 + slack);
        let mut least = [f64::INFINITY; TILE];
        for (&loss, savings) in self.layout.losses.iter().zip(sums.savings()) {
            for (least, &saving) in least.iter_mut().zip(savings) {
                *least = least.min(net_loss(loss, saving));
            }
        }
        let copies_are_alike = Triangle::of(&state.members.space).is_some();
        let bound = |(lane, trial): (usize, &Trial)| {
            if copies_are_alike && state.distance(trial.place as usize) == 0.0 {
                return 0.0;
            }
            let loss = trial.leaving.map_or(least[lane], |label| {
                net_loss(self.layout.losses[label as usize], sums.savings()[label as usize][lane])
            });
            let bound = sums.gain(lane) * (1.0 + slack) - loss.max(0.0);
            // Sums that overflowed rule nothing out.
            if bound.is_nan() { f64::INFINITY } else { bound }
        };
        trials.iter().enumerate().map(bound).collect()
    }
}

impl Values {
    fn new(state: &State<'_>, layout: &Layout, sketcher: Option<Sketcher>) -> Result<Self> {
        let (space, rows) =
            (&state.members.space, state.members.listed(layout.order.iter().copied()));
        let (Some(sketcher), Space::Vectors(vectors)) = (sketcher, space) else {
            return space.gather(rows, state.context).map(Self::Exact);
        };
        Ok(Self::Sketched {
            sketch: Sketch::new(sketcher, &vectors.rows(), &rows, state.context)?,
            ceilings: vec![[0.0; TILE]; layout.stakes.len()],
            square_factor: vectors.square_factor(),
        })
    }
}
