//! Limits on the rows that a site serves, in all or of each type, and their conflicts.

use super::start::Region;
use crate::data::Weights;
use crate::error::require;
use crate::{Error, Result};

/// The fewest and the most sites that a region can have.
pub(super) type Span = (usize, usize);

/// A count of rows for each site.
#[derive(Clone, Debug)]
pub enum SizeBound {
    /// Of all types together.
    Total(Vec<usize>),
    /// One list for each type.
    ByType(Vec<Vec<usize>>),
}

impl SizeBound {
    /// Each list, with the type that it counts.
    fn lists(&self) -> Vec<(Option<u32>, &[usize])> {
        match self {
            Self::Total(sizes) => vec![(None, sizes.as_slice())],
            Self::ByType(lists) => (0..).map(Some).zip(lists.iter().map(Vec::as_slice)).collect(),
        }
    }

    /// The count for a site, over all types.
    pub(super) fn sum(&self, site: usize) -> usize {
        self.lists().iter().fold(0, |sum, list| sum.saturating_add(list.1[site]))
    }
}

/// How many rows each site must and may serve.
#[derive(Clone, Debug)]
pub struct SizeLimits {
    /// The least.
    pub least: SizeBound,
    /// The most.
    pub most: SizeBound,
    /// The type of each row.
    pub types: Vec<u32>,
    /// The name of each type, for errors.
    pub names: Vec<String>,
}

impl SizeLimits {
    pub(super) fn has_type(&self, row: usize, kind: Option<u32>) -> bool {
        kind.is_none_or(|kind| self.types[row] == kind)
    }

    fn rows(&self, kind: Option<u32>) -> String {
        kind.map_or("rows".into(), |kind| format!("rows of type {}", self.names[kind as usize]))
    }

    fn check_shape(&self, n_rows: usize, k: usize) -> Result<()> {
        let (len, n_types) = (self.types.len(), self.names.len());
        require!(len == n_rows, "customer_type", "has {len} values for {n_rows} rows");
        let are_named = self.types.iter().all(|&kind| (kind as usize) < n_types);
        require!(are_named, "customer_type", "has a type without a name");
        let is_whole = |bound: &SizeBound| {
            bound.lists().iter().all(|list| list.1.len() == k)
                && !matches!(bound, SizeBound::ByType(lists) if lists.len() != n_types)
        };
        require!(is_whole(&self.least), "min_size", "needs a count for each type and site");
        require!(is_whole(&self.most), "max_size", "needs a count for each type and site");
        Ok(())
    }

    fn check_order(&self, k: usize) -> Result<()> {
        for site in 0..k {
            let (least, most) = (self.least.lists(), self.most.lists());
            for (least, most) in least.iter().zip(most).filter(|(a, b)| a.0 == b.0) {
                let (rows, least, most) = (self.rows(least.0), least.1[site], most.1[site]);
                require!(least <= most, "min_size", "is {least} {rows}, above max_size, {most}");
            }
            let (least, most) = (self.least.sum(site), self.most.sum(site));
            require!(
                least <= most,
                "min_size",
                "asks for {least} rows of all types at a site, but max_size allows {most}"
            );
        }
        Ok(())
    }

    /// The sites that each region needs and can fill. If all sites have the same limits, any
    /// choice within these spans can be served.
    pub(super) fn sites_needed(
        &self,
        regions: &[Region],
        (weights, n_rows): (&Weights, usize),
        k: usize,
    ) -> Result<Vec<Span>> {
        self.check_shape(n_rows, k)?;
        self.check_order(k)?;
        let count =
            |region: &Region, kind| region.iter().filter(|&&row| self.has_type(row, kind)).count();
        let total = |kind| regions.iter().map(|region| count(region, kind)).sum::<usize>();
        let sum = |sizes: &[usize]| sizes.iter().fold(0usize, |sum, &n| sum.saturating_add(n));
        for (kind, sizes) in self.least.lists() {
            let (need, total, rows) = (sum(sizes), total(kind), self.rows(kind));
            require!(
                need <= total,
                "min_size",
                "asks for {need} {rows} at the {k} sites, but there are {total} to serve"
            );
        }
        for (kind, sizes) in self.most.lists() {
            let (room, total, rows) = (sum(sizes), total(kind), self.rows(kind));
            require!(
                room >= total,
                "max_size",
                "has room for {room} {rows} at the {k} sites, but there are {total} to serve"
            );
        }
        let mut spans = Vec::new();
        for region in regions {
            let loosest_most = self.most.lists().into_iter().filter_map(|(kind, sizes)| {
                Some(count(region, kind).div_ceil(*sizes.iter().max().filter(|&&n| n > 0)?))
            });
            let loosest_least =
                self.least.lists().into_iter().filter_map(|(kind, sizes)| {
                    count(region, kind).checked_div(*sizes.iter().min()?)
                });
            let candidates = region.iter().filter(|&&row| weights.of(row) > 0.0).count();
            let fewest = loosest_most.fold(1, usize::max);
            let most = loosest_least.fold(candidates, usize::min);
            require!(
                fewest <= most,
                "min_size",
                "and max_size cannot be met for the {} rows that obstacles cut off with row {}: \
                 they need {fewest} or more sites, and can fill {most}",
                region.len(),
                region[0]
            );
            spans.push((fewest, most));
        }
        let (fewest, most) = spans.iter().fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        let parts = regions.len();
        require!(
            fewest <= k,
            "max_size",
            "calls for {fewest} sites in the {parts} regions that obstacles cut off from each \
             other, but n_clusters is {k}"
        );
        require!(
            most >= k,
            "min_size",
            "and the rows of positive weight allow {most} sites in the {parts} region(s) that \
             obstacles leave, but n_clusters is {k}"
        );
        Ok(spans)
    }

    pub(super) fn unmet() -> Error {
        Error::parameter(
            "min_size",
            "and max_size differ from site to site, and no way was found to meet them all; \
             loosen them, or give every site the same",
        )
    }
}
