//! The cheapest assignment of rows to given sites, within any limits.

use super::Problem;
use super::limits::{SizeBound, SizeLimits};
use super::polygons::Blocker;
use super::start::Region;
use super::terrain::TASK_ROWS;
use crate::Result;
use crate::constrained::transport;
use crate::context::chunks;

/// A row of no weight counts for this share of the heaviest, so that it prefers a near site.
const TOKEN_WEIGHT: f64 = 1e-15;

/// Sites, and whom they serve.
pub(super) struct Sites {
    pub rows: Vec<usize>,
    /// For each row, its site or -1, and the squared distance.
    pub served: Vec<(i32, f64)>,
    pub cost: f64,
}

/// Some of the room at a site.
#[derive(Clone, Copy)]
struct Sink {
    site: usize,
    /// The only type that it takes.
    kind: Option<u32>,
    least: usize,
    most: usize,
    takes_fillers: bool,
}

/// Rows that compete for the same room, as a transport problem.
struct Market {
    rows: Vec<usize>,
    sinks: Vec<Sink>,
    /// The site of each item that is no row, and takes up room there for free.
    fillers: Vec<usize>,
    prices: Vec<f64>,
}

impl Market {
    fn all(limits: &SizeLimits, rows: Vec<usize>, k: usize) -> Vec<Self> {
        let sink = |site, kind, least, most| Sink { site, kind, least, most, takes_fillers: false };
        let market = |rows, sinks: Vec<Sink>, fillers| Self {
            prices: vec![0.0; sinks.len()],
            rows,
            sinks,
            fillers,
        };
        let plain = |kind, least: &[usize], most: &[usize]| {
            let rows = rows.iter().copied().filter(|&row| limits.has_type(row, kind)).collect();
            market(rows, (0..k).map(|at| sink(at, kind, least[at], most[at])).collect(), Vec::new())
        };
        let (mut sinks, mut fillers) = (Vec::new(), Vec::new());
        match (&limits.least, &limits.most) {
            (SizeBound::Total(least), SizeBound::Total(most)) => {
                return vec![plain(None, least, most)];
            }
            (SizeBound::ByType(least), SizeBound::ByType(most)) => {
                let kinds = (0..).zip(least.iter().zip(most));
                return kinds.map(|(kind, (least, most))| plain(Some(kind), least, most)).collect();
            }
            // Each type fills the room that is kept for it, and all share the rest.
            (SizeBound::ByType(least), SizeBound::Total(most)) => {
                for site in 0..k {
                    let kept = (0..).zip(least).filter(|(_, least)| least[site] > 0);
                    sinks.extend(kept.map(|(kind, n)| sink(site, Some(kind), n[site], n[site])));
                    sinks.push(sink(site, None, 0, most[site] - limits.least.sum(site)));
                }
            }
            // Some room of each type must be full, and fillers can take all of that but the least
            // total. The last sink is for those that are not needed.
            (SizeBound::Total(least), SizeBound::ByType(most)) => {
                for site in 0..k {
                    let mut room = 0;
                    for (kind, most) in (0..).zip(most) {
                        let full = most[site].min(least[site]);
                        sinks.push(Sink {
                            takes_fillers: true,
                            ..sink(site, Some(kind), full, full)
                        });
                        sinks.push(sink(site, Some(kind), 0, most[site] - full));
                        room += full;
                    }
                    fillers.extend(std::iter::repeat_n(site, room - least[site]));
                }
                sinks.push(Sink { takes_fillers: true, ..sink(k, Some(u32::MAX), 0, usize::MAX) });
            }
        }
        vec![market(rows, sinks, fillers)]
    }
}

pub(super) struct Assigner<'a> {
    problem: Problem<'a>,
    limits: Option<&'a SizeLimits>,
    markets: Vec<Market>,
    /// Under limits, the sites of last time, and each row's squared distance to each of them.
    measured: Vec<usize>,
    squares: Vec<f64>,
}

impl<'a> Assigner<'a> {
    pub(super) fn new(
        problem: Problem<'a>,
        limits: Option<&'a SizeLimits>,
        regions: &[Region],
        k: usize,
    ) -> Result<Self> {
        let markets = limits.map_or(Vec::new(), |limits| Market::all(limits, regions.concat(), k));
        let cells =
            |market: &Market| (market.rows.len() + market.fillers.len()) * market.sinks.len();
        let len = limits.map_or(0, |_| problem.places.len() * k);
        let bytes = (len + markets.iter().map(cells).max().unwrap_or(0)) * size_of::<f64>();
        problem.context.reserve(bytes, "keeping to the limits on size", "ask for fewer sites")?;
        Ok(Self {
            problem,
            limits,
            markets,
            measured: vec![usize::MAX; k],
            squares: vec![0.0; len],
        })
    }

    /// `None` if the limits cannot be met. Without limits, the sites are put in rising order.
    pub(super) fn assign(&mut self, mut rows: Vec<usize>) -> Result<Option<Sites>> {
        let served = match self.limits {
            Some(limits) => self.within(limits, &rows)?,
            None => {
                rows.sort_unstable();
                Some(self.nearest(&rows)?)
            }
        };
        Ok(served.map(|served| {
            let reached = served.iter().enumerate().filter(|(_, served)| served.0 >= 0);
            let cost = reached.map(|(row, served)| self.problem.weights.of(row) * served.1).sum();
            Sites { rows, served, cost }
        }))
    }

    /// The sites in an order that gives the greater limits to those that more rows are nearest to.
    pub(super) fn ranked(&self, rows: Vec<usize>) -> Result<Vec<usize>> {
        let Some(limits) = self.limits else { return Ok(rows) };
        let mut sizes = Vec::from_iter(rows.iter().map(|&row| (0, row)));
        for (label, _) in self.nearest(&rows)?.into_iter().filter(|served| served.0 >= 0) {
            sizes[label as usize].0 += 1;
        }
        sizes.sort_unstable();
        let mut labels = Vec::from_iter(0..rows.len());
        labels.sort_by_key(|&site| (limits.most.sum(site), limits.least.sum(site)));
        let mut ranked = rows;
        labels.into_iter().zip(sizes).for_each(|(label, (_, row))| ranked[label] = row);
        Ok(ranked)
    }

    /// What these sites would cost without the limits, which is no more than with them.
    pub(super) fn free_cost(&mut self, rows: &[usize]) -> Result<f64> {
        self.measure(rows)?;
        let cost = |&row: &usize| {
            let squares = self.squares[row * rows.len()..][..rows.len()].iter().copied();
            self.problem.weights.of(row) * squares.fold(f64::INFINITY, f64::min)
        };
        Ok(self.markets.iter().flat_map(|market| &market.rows).map(cost).sum())
    }

    fn nearest(&self, rows: &[usize]) -> Result<Vec<(i32, f64)>> {
        let Problem { places, context, .. } = self.problem;
        places.nearest(&Vec::from_iter(rows.iter().map(|&row| places.source(row))), context)
    }

    /// Measures from the sites that have moved.
    fn measure(&mut self, rows: &[usize]) -> Result<()> {
        let (Problem { places, context, .. }, k) = (self.problem, rows.len());
        let moved = (0..k).filter(|&site| self.measured[site] != rows[site]);
        let sources = Vec::from_iter(moved.map(|site| (site, places.source(rows[site]))));
        context.map(chunks(&mut self.squares, TASK_ROWS * k), |(start, squares)| {
            for (site, source) in &sources {
                let mut blocker = Blocker::default();
                for (row, squares) in (start / k..).zip(squares.chunks_mut(k)) {
                    squares[*site] = places.squared(row, source, &mut blocker);
                }
            }
            Ok(())
        })?;
        self.measured = rows.to_vec();
        Ok(())
    }

    fn within(&mut self, limits: &SizeLimits, rows: &[usize]) -> Result<Option<Vec<(i32, f64)>>> {
        self.measure(rows)?;
        let (Problem { places, weights, context }, k) = (self.problem, rows.len());
        let mut served = vec![(-1, f64::INFINITY); places.len()];
        for Market { rows, sinks, fillers, prices } in &mut self.markets {
            let mut costs = Vec::with_capacity((rows.len() + fillers.len()) * sinks.len());
            for &row in &*rows {
                let share = weights.of(row) / weights.greatest();
                let share = if share > 0.0 { share } else { TOKEN_WEIGHT };
                costs.extend(sinks.iter().map(|sink| match limits.has_type(row, sink.kind) {
                    true => share * self.squares[row * k + sink.site],
                    false => f64::INFINITY,
                }));
            }
            for &site in &*fillers {
                let takes = |sink: &Sink| sink.takes_fillers && [site, k].contains(&sink.site);
                costs
                    .extend(sinks.iter().map(|sink| if takes(sink) { 0.0 } else { f64::INFINITY }));
            }
            let (least, most): (Vec<_>, Vec<_>) =
                sinks.iter().map(|it| (it.least, it.most)).unzip();
            let Ok(chosen) = transport::assign(&costs, (&least, &most), prices, context)? else {
                return Ok(None);
            };
            for (&row, sink) in rows.iter().zip(chosen) {
                let site = sinks[sink as usize].site;
                served[row] = (site as i32, self.squares[row * k + site]);
            }
        }
        Ok(Some(served))
    }
}
