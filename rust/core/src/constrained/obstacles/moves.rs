//! Better sites for the present clusters.

use super::Problem;
use super::assignment::{Assigner, Sites};
use super::polygons::Blocker;
use super::terrain::TASK_ROWS;
use crate::Result;

/// A cluster tries as many rows as its site as take this many distances, and at least `FEW_TRIES`.
const DISTANCES: usize = 4096;
const FEW_TRIES: usize = 2;

/// A cost must fall by more than rounding could make it.
const SURELY_LESS: f64 = 1.0 - 1e-12;

impl Problem<'_> {
    /// The row with the greatest share of the cost, if any has one.
    pub(super) fn worst_served(&self, sites: &Sites) -> Option<usize> {
        let served = sites.served.iter().enumerate().filter(|(_, served)| served.0 >= 0);
        let shares = served.map(|(row, served)| (row, self.weights.of(row) * served.1));
        shares.filter(|it| it.1 > 0.0).max_by(|a, b| a.1.total_cmp(&b.1)).map(|it| it.0)
    }

    /// For each site, itself or a row of its cluster that serves the cluster better.
    pub(super) fn moved(&self, sites: &Sites) -> Result<Vec<usize>> {
        let mut clusters = vec![Vec::new(); sites.rows.len()];
        for (row, &(label, _)) in sites.served.iter().enumerate() {
            if label >= 0 && self.weights.of(row) > 0.0 {
                clusters[label as usize].push(row);
            }
        }
        self.context.map(sites.rows.iter().zip(&clusters), |(&site, members)| {
            if members.is_empty() { Ok(site) } else { self.better(site, members, &sites.rows) }
        })
    }

    /// With all paths from the site pulled straight, the best place would be the mean of their
    /// ends. The rows next to that are scored, unless their straight distances rule them out.
    fn better(&self, site: usize, members: &[usize], taken: &[usize]) -> Result<usize> {
        let Self { places, weights, context } = *self;
        let source = places.source(site);
        let parts = context.map(members.chunks(4 * TASK_ROWS), |part| {
            let (mut pull, mut blocker) = (vec![0.0; places.width], Blocker::default());
            let cost = |&row: &usize| {
                let weight = weights.of(row);
                weight * places.unbend((row, weight), &source, (&mut pull, &mut blocker))
            };
            Ok((part.iter().map(cost).sum::<f64>(), pull))
        })?;
        let mut best = (site, parts.iter().map(|part| part.0).sum::<f64>());
        let total: f64 = members.iter().map(|&row| weights.of(row)).sum();
        let pull = |axis: usize| parts.iter().map(|part| part.1[axis]).sum::<f64>() / total;
        let pull = Vec::from_iter((0..places.width).map(pull));
        let miss = |row: usize| {
            let offsets = places.at(row).iter().zip(source.at).map(|(to, from)| to - from);
            offsets.zip(&pull).map(|(offset, pull)| (offset - pull) * (offset - pull)).sum::<f64>()
        };
        let mut candidates = Vec::from_iter(members.iter().map(|&row| (miss(row).to_bits(), row)));
        candidates.sort_unstable();
        candidates.dedup_by(|a, b| a.0 == b.0 && places.at(a.1) == places.at(b.1));
        let rows = candidates.into_iter().map(|(_, row)| row).filter(|row| !taken.contains(row));
        for row in rows.take(FEW_TRIES.max(DISTANCES / members.len())) {
            let source = places.source(row);
            let straight =
                |&member: &usize| weights.of(member) * places.straight(member, source.at);
            if members.iter().map(straight).sum::<f64>() >= best.1 * SURELY_LESS {
                continue;
            }
            let parts = context.map(members.chunks(4 * TASK_ROWS), |part| {
                let mut blocker = Blocker::default();
                let cost = |&at: &usize| weights.of(at) * places.squared(at, &source, &mut blocker);
                Ok(part.iter().map(cost).sum::<f64>())
            })?;
            let cost = parts.iter().sum();
            best = if cost < best.1 * SURELY_LESS { (row, cost) } else { best };
        }
        Ok(best.0)
    }

    /// Swaps a site for any row, and assigns all rows anew, until no swap lowers the cost.
    pub(super) fn swap_all(&self, assigner: &mut Assigner, mut sites: Sites) -> Result<Sites> {
        let len = self.places.len();
        let (swaps, mut in_vain) = (len * sites.rows.len(), 0);
        for swap in (0..swaps).cycle() {
            let (label, row) = (swap / len, swap % len);
            in_vain += 1;
            if in_vain > swaps {
                break;
            }
            if self.weights.of(row) == 0.0 || sites.served[row].0 < 0 || sites.rows.contains(&row) {
                continue;
            }
            self.context.check()?;
            let mut rows = sites.rows.clone();
            rows[label] = row;
            let goal = sites.cost * SURELY_LESS;
            if assigner.free_cost(&rows)? < goal
                && let Some(next) = assigner.assign(rows)?.filter(|next| next.cost < goal)
            {
                (sites, in_vain) = (next, 0);
            }
        }
        Ok(sites)
    }
}
