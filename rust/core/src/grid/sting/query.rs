//! Region queries: down through the cells that may matter, and then across the leaves that do.

use super::Index;
use super::cell::{Cell, CellTable};
use super::grid::Coordinates;
use super::labels::{Leaves, key_of};
use super::share::{self, Confidence};
use super::summary::Summary;
use crate::context::ranges;
use crate::error::require;
use crate::structures::UnionFind;
use crate::{Context, Result};

/// Limits are eased by this factor, so that rounding does not fail a cell that just meets one.
const EASE: f64 = 1.0 - 1e-9;
/// The automatic density, as a share of that around the median row.
const DENSE_SHARE: f64 = 0.65;

/// A range of an attribute, with both ends.
#[derive(Clone, Copy, Debug)]
pub struct Condition {
    /// Which attribute, counting those columns that are not the position.
    pub attribute: usize,
    /// Its least and its greatest value.
    pub range: (f64, f64),
}

/// Which regions to find.
#[derive(Clone, Debug)]
pub struct Query {
    /// The least rows per unit of area in each leaf. By default 0.65 of the density around the
    /// median row; a region must then also have as many rows to spare as that row's leaf.
    pub density: Option<f64>,
    /// The least area of a region.
    pub min_area: f64,
    /// What a row must satisfy to count towards `share`.
    pub conditions: Vec<Condition>,
    /// The least share of such rows in each leaf.
    pub share: f64,
    /// The level of the intervals for that share.
    pub confidence: f64,
    /// The first level whose cells are tested.
    pub start_level: u32,
    /// Whether to assume no type of distribution, and count the rows of the leaves in doubt.
    pub exact: bool,
    /// Whether leaves join across a corner, and not only across a side.
    pub diagonal: bool,
}

impl Default for Query {
    fn default() -> Self {
        Self {
            density: None,
            min_area: 0.0,
            conditions: Vec::new(),
            share: 0.5,
            confidence: 0.95,
            start_level: 0,
            exact: false,
            diagonal: true,
        }
    }
}

/// The answer to a query. Regions are numbered by their first leaves.
#[derive(Clone, Debug, Default)]
pub struct Regions {
    /// The leaves of all regions, in the order of their coordinates.
    pub leaves: CellTable,
    /// A rising number for each leaf, by which [`label_rows`](super::label_rows) finds it.
    pub leaf_keys: Vec<i64>,
    /// The region of each leaf.
    pub leaf_regions: Vec<i32>,
    /// For each leaf, an interval for the share of its rows that meet the conditions.
    pub leaf_shares: Vec<[f64; 2]>,
    /// The total weight of each region.
    pub counts: Vec<f64>,
    /// For each region, one for each attribute.
    pub summaries: Vec<Summary>,
    /// The density used.
    pub density: f64,
    /// Cells that were tested.
    pub n_visited: usize,
}

struct Relevant<'a> {
    key: i64,
    at: Coordinates,
    cell: &'a Cell,
    share: [f64; 2],
}

impl Index {
    /// Finds the maximal regions whose leaves all satisfy a query.
    pub fn query(&self, query: &Query, context: &Context) -> Result<Regions> {
        self.check(query)?;
        let leaf_area = self.grid.leaf_area();
        let (leaf_count, least_spare) = match query.density {
            Some(density) => (density * leaf_area, f64::MIN),
            // Chance lifts a few leaves at the fringe of a cluster just over any limit.
            None => [DENSE_SHARE, 1.0 - DENSE_SHARE].map(|part| part * self.typical_count()).into(),
        };
        let (mut relevant, n_visited) = self.descend(query, leaf_count * EASE, context)?;
        relevant.sort_unstable_by_key(|leaf| leaf.key);
        let sets = self.join(&relevant, query.diagonal, context)?;
        let mut members: Vec<_> =
            (0..relevant.len() as u32).map(|at| (sets.find(at), at)).collect();
        members.sort_unstable();

        let density = query.density.unwrap_or(leaf_count / leaf_area);
        let mut found = Regions { density, n_visited, ..Regions::default() };
        let mut regions = vec![-1; relevant.len()];
        for members in members.chunk_by(|a, b| a.0 == b.0) {
            let places = members.iter().map(|&(_, at)| at as usize);
            let (count, summaries) = self.rules.pool(places.clone().map(|at| relevant[at].cell));
            let area = members.len() as f64 * leaf_area;
            let spare = count - members.len() as f64 * leaf_count;
            if spare >= least_spare * EASE && area >= query.min_area * EASE {
                places.for_each(|at| regions[at] = found.counts.len() as i32);
                found.counts.push(count);
                found.summaries.extend(summaries);
            }
        }
        let mut cells = Vec::new();
        for (leaf, region) in relevant.iter().zip(regions).filter(|&(_, region)| region >= 0) {
            cells.push((leaf.at, leaf.cell));
            found.leaf_keys.push(leaf.key);
            found.leaf_regions.push(region);
            found.leaf_shares.push(leaf.share);
        }
        Ok(Regions { leaves: CellTable::of(&cells, self.grid.n_axes()), ..found })
    }

    fn check(&self, query: &Query) -> Result<()> {
        let Query { min_area, share, confidence, start_level, .. } = *query;
        let (density, depth) = (query.density.unwrap_or(0.0), self.grid.depth());
        let is_size = |value: f64| (0.0..f64::INFINITY).contains(&value);
        require!(is_size(density), "density", "is {density}; it must be finite and not negative");
        require!(
            is_size(min_area),
            "min_area",
            "is {min_area}; it must be finite and not negative"
        );
        require!(share > 0.0 && share <= 1.0, "share", "is {share}; it must be above 0, up to 1");
        require!(
            confidence > 0.0 && confidence < 1.0,
            "confidence",
            "is {confidence}; it must lie between 0 and 1"
        );
        require!(start_level <= depth, "start_level", "is past the leaves, at level {depth}");
        if query.exact && !query.conditions.is_empty() {
            self.require_rows("exact=True")?;
        }
        for &Condition { attribute, range } in &query.conditions {
            require!(attribute < self.rules.attributes.len(), "where", "names no attribute");
            require!(range.0 <= range.1, "where", "has the range {range:?}, which holds no value");
        }
        Ok(())
    }

    /// The relevant leaves, and how many cells were tested. A cell at any level is held against
    /// the count of one leaf, since that is all it needs to contain.
    fn descend(
        &self,
        query: &Query,
        leaf_count: f64,
        context: &Context,
    ) -> Result<(Vec<Relevant<'_>>, usize)> {
        let confidence = (!query.exact).then(|| Confidence::new(query.confidence));
        let (mut relevant, mut waiting, mut n_visited) = (Vec::new(), Vec::new(), 0);
        self.for_each_at(query.start_level, |at, cell| waiting.push((at, cell)));
        while let Some((at, cell)) = waiting.pop() {
            n_visited += 1;
            if n_visited % 1024 == 0 {
                context.check()?;
            }
            if cell.count < leaf_count {
                continue;
            }
            let mut share = joint_share(cell, &query.conditions, confidence);
            if !cell.slots().is_empty() {
                if share[1] > 0.0 && share[1] * cell.count >= leaf_count * query.share {
                    waiting.extend(cell.children(at));
                }
                continue;
            }
            let least = query.share * EASE;
            if query.exact && share[1] >= least && share[0] < 1.0 {
                share = [self.counted_share(cell, &query.conditions); 2];
            }
            if share[1] >= least {
                relevant.push(Relevant { key: key_of(&self.grid, at), at, cell, share });
            }
        }
        Ok((relevant, n_visited))
    }

    fn counted_share(&self, leaf: &Cell, conditions: &[Condition]) -> f64 {
        let meets = |values: &[f64]| {
            conditions.iter().all(|&Condition { attribute, range: (low, high) }| {
                (low..=high).contains(&values[self.rules.attributes[attribute].0])
            })
        };
        let meeting = leaf.rows(self.width()).filter(|row| meets(row.0));
        // In rising order, like every sum in a leaf, so that the order of its rows plays no part.
        let mut weights: Vec<_> = meeting.map(|row| row.1).collect();
        weights.sort_unstable_by(f64::total_cmp);
        weights.iter().sum::<f64>() / leaf.count
    }

    fn join(
        &self,
        leaves: &[Relevant<'_>],
        diagonal: bool,
        context: &Context,
    ) -> Result<UnionFind> {
        let keys: Vec<_> = leaves.iter().map(|leaf| leaf.key).collect();
        let (list, sets) =
            (Leaves::new(&self.grid, &keys, keys.len())?, UnionFind::new(keys.len()));
        context.map(ranges(keys.len(), 1 << 12), |span| {
            for at in span {
                list.for_each_around(keys[at], |other, step| {
                    if other < at && (diagonal || step.iter().map(|s| s.abs()).sum::<i8>() == 1) {
                        sets.union(at as u32, other as u32);
                    }
                });
            }
            Ok(())
        })?;
        Ok(sets)
    }
}

/// Fréchet's bounds on the share that meets every condition: attributes may depend on each other.
fn joint_share(cell: &Cell, conditions: &[Condition], confidence: Option<Confidence>) -> [f64; 2] {
    conditions.iter().fold([1.0f64; 2], |joint, &Condition { attribute, range }| {
        let own = share::interval(&cell.summaries[attribute], cell.count, range, confidence);
        [(own[0] - (1.0 - joint[0])).max(0.0), joint[1].min(own[1])]
    })
}
