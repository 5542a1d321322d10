//! The queries that algorithms ask, and the planner that picks who answers.

use super::grid::Grid;
use super::tiled::{MOST_RANKED, Tiled};
use super::{Collector, Nearest, Quota, QuotaDistance, listed};
use crate::distance::{Precomputed, Space};
use crate::structures::{BitSet, Merge, UnionFind};
use crate::{Context, Result};

/// The structures that an index can be built on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Structure {
    /// Cells so small that rows in one are neighbours. For few columns and one radius.
    Grid,
    /// A KD-tree over tiles. On many columns, sketches filter the pairs of tiles that it leaves.
    Tree,
    /// Every pair of tiles, or every given distance. For any metric.
    Scan,
}

/// Which rows have enough within a radius.
#[derive(Clone, Debug)]
pub struct Crowding {
    /// The positions whose neighbourhood meets the quota.
    pub crowded: BitSet,
    /// The other positions, less some that are known to have no neighbour.
    pub sparse: BitSet,
}

enum Plan<'a> {
    Grid(Grid),
    Tiled(Tiled),
    Listed(Precomputed<'a>),
}

/// Rows arranged for neighbour queries. Queries and answers speak of *positions* in that
/// arrangement, which keeps near rows near in memory; [`Self::row_at`] translates.
pub struct Index<'a> {
    space: Space<'a>,
    plan: Plan<'a>,
}

impl<'a> Index<'a> {
    /// An index for any query.
    pub fn new(space: Space<'a>, context: &Context) -> Result<Self> {
        Self::with_structure(space, Structure::Tree, None, context)
    }

    /// An index for queries among its own rows, all at this reduced radius.
    pub fn for_radius(space: Space<'a>, radius: f64, context: &Context) -> Result<Self> {
        let structure = if Grid::pays(&space, radius) { Structure::Grid } else { Structure::Tree };
        Self::with_structure(space, structure, Some(radius), context)
    }

    /// An index on the given structure or, if that cannot serve, on the next one that can.
    pub fn with_structure(
        space: Space<'a>,
        structure: Structure,
        radius: Option<f64>,
        context: &Context,
    ) -> Result<Self> {
        context.reserve(32 * space.n_rows(), "indexing the rows", "use fewer rows")?;
        let grid = match (&space, structure, radius) {
            (Space::Vectors(vectors), Structure::Grid, Some(radius)) => {
                Grid::new(vectors, radius, context)?
            }
            _ => None,
        };
        let plan = match (grid, &space) {
            (Some(grid), _) => Plan::Grid(grid),
            (_, Space::Precomputed(distances)) => Plan::Listed(distances.clone()),
            _ if structure == Structure::Scan => Plan::Tiled(Tiled::scan(&space, context)?),
            _ => Plan::Tiled(Tiled::tree(&space, radius, None, context)?),
        };
        Ok(Self { space, plan })
    }

    /// The structure in use.
    pub fn structure(&self) -> Structure {
        match &self.plan {
            Plan::Grid(_) => Structure::Grid,
            Plan::Tiled(tiled) if tiled.has_boxes() => Structure::Tree,
            _ => Structure::Scan,
        }
    }

    /// The tree or the scan, if one of them is in use.
    pub(super) fn tiled(&self) -> Option<&Tiled> {
        if let Plan::Tiled(tiled) = &self.plan { Some(tiled) } else { None }
    }

    /// The indexed rows.
    pub fn space(&self) -> &Space<'a> {
        &self.space
    }

    /// The row at a position.
    #[inline]
    pub fn row_at(&self, position: usize) -> usize {
        match &self.plan {
            Plan::Grid(grid) => grid.order()[position] as usize,
            Plan::Tiled(tiled) => tiled.order()[position] as usize,
            Plan::Listed(_) => position,
        }
    }

    /// Counts each row's neighbours, as far as the quota.
    pub fn crowding(&self, radius: f64, quota: &Quota, context: &Context) -> Result<Crowding> {
        context.begin("counting neighbours", self.space.n_rows());
        match &self.plan {
            Plan::Grid(grid) => grid.crowding(radius, quota, context),
            Plan::Tiled(tiled) => tiled.over(&self.space).crowding(radius, quota, context),
            Plan::Listed(distances) => listed::crowding(distances, radius, quota, context),
        }
    }

    /// Merges every two members that are neighbours.
    pub fn link(&self, radius: f64, members: &BitSet, context: &Context) -> Result<UnionFind> {
        let sets = UnionFind::new(self.space.n_rows());
        context.begin("linking neighbours", self.space.n_rows());
        match &self.plan {
            Plan::Grid(grid) => grid.link(radius, members, &sets, context),
            Plan::Tiled(tiled) => tiled.over(&self.space).link(radius, members, &sets, context),
            Plan::Listed(distances) => listed::link(distances, radius, members, &sets, context),
        }?;
        Ok(sets)
    }

    /// Runs a collector over the positions in `among` for each position in `asking`, and returns
    /// what `finish` makes of it, in the order of `asking`.
    pub fn search<C: Collector, R: Send>(
        &self,
        (asking, among): (&BitSet, &BitSet),
        start: impl Fn() -> C + Sync,
        finish: impl Fn(C) -> R + Sync,
        context: &Context,
    ) -> Result<Vec<R>> {
        context.begin("finding neighbours", self.space.n_rows());
        let parts = match &self.plan {
            Plan::Grid(grid) => grid.search((asking, among), start, finish, context),
            Plan::Tiled(tiled) => {
                let own = tiled.over(&self.space);
                own.search(own, (asking, among), start, finish, context)
            }
            Plan::Listed(distances) => {
                listed::search(distances, (asking, among), start, finish, true, context)
            }
        }?;
        Ok(parts.into_iter().flatten().collect())
    }

    /// For each position, the least reduced radius that holds the quota; infinite if none does.
    pub fn core_distances(&self, quota: &Quota, context: &Context) -> Result<Vec<f64>> {
        if let (Some(tiled), Some(k @ 1..=MOST_RANKED)) = (self.tiled(), quota.rows()) {
            context.begin("finding neighbours", self.space.n_rows());
            return tiled.over(&self.space).kth_distances(k, context);
        }
        let all = BitSet::full(self.space.n_rows());
        self.search((&all, &all), || QuotaDistance::new(quota), |found| found.reduced(), context)
    }

    /// An edge from the row at each position in `asking` to its nearest in `among`, if it has one.
    /// Of two equally near, the one lower in its values is taken, and then the lower row.
    pub fn edges_to_nearest(
        &self,
        (asking, among): (&BitSet, &BitSet),
        context: &Context,
    ) -> Result<Vec<Merge>> {
        let prefers = |a, b| {
            let (a, b) = (self.row_at(a), self.row_at(b));
            self.space.compare_rows(a, b).map_or(a < b, |order| order.then(a.cmp(&b)).is_lt())
        };
        let among = self.without_spare_copies(1, among, context)?;
        let start = || Nearest::new(f64::MAX, prefers);
        let nearest = self.search(
            (asking, &among),
            start,
            |found| (found.position, found.radius()),
            context,
        )?;
        let edge = |(from, (to, reduced)): (usize, (Option<usize>, f64))| {
            Some(Merge {
                a: self.row_at(from) as u32,
                b: self.row_at(to?) as u32,
                height: self.space.expand(reduced),
            })
        };
        Ok(asking.iter().zip(nearest).filter_map(edge).collect())
    }

    /// Like [`Self::search`] for each row of another space, in the order of those rows.
    ///
    /// # Panics
    /// If this index was built for one radius.
    pub fn search_from<C: Collector, R: Send + Clone + Default>(
        &self,
        (queries, among): (&Space<'_>, &BitSet),
        start: impl Fn() -> C + Sync,
        finish: impl Fn(C) -> R + Sync,
        context: &Context,
    ) -> Result<Vec<R>> {
        self.space.check_comparable(queries)?;
        let all = BitSet::full(queries.n_rows());
        context.begin("finding neighbours", queries.n_rows());
        match (&self.plan, queries) {
            (_, Space::Precomputed(distances)) => {
                let parts =
                    listed::search(distances, (&all, among), start, finish, false, context)?;
                Ok(parts.into_iter().flatten().collect())
            }
            (Plan::Tiled(tiled), _) => {
                let arranged = tiled.arrange_alike(queries, context)?;
                let targets = tiled.over(&self.space);
                let parts = targets.search(
                    arranged.over(queries),
                    (&all, among),
                    start,
                    finish,
                    context,
                )?;
                let mut answers = vec![R::default(); queries.n_rows()];
                for (&row, answer) in arranged.order().iter().zip(parts.into_iter().flatten()) {
                    answers[row as usize] = answer;
                }
                Ok(answers)
            }
            _ => panic!("an index built for one radius cannot search from other rows"),
        }
    }
}
