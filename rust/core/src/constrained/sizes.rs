//! Limits on the rows in each cluster.

use super::transport;
use crate::error::require;
use crate::{Context, Error, Result};

/// The least and the greatest number of rows of each cluster.
#[derive(Clone, Debug)]
pub(super) struct Sizes {
    pub least: Vec<usize>,
    pub most: Vec<usize>,
}

impl Sizes {
    /// Checks limits against the rows. Each side has one number, one for each cluster, or none.
    /// No cluster may hold fewer than `floor` rows.
    pub(super) fn new(
        (min_size, max_size): (&[usize], &[usize]),
        (n_rows, k): (usize, usize),
        floor: usize,
    ) -> Result<Self> {
        let spread = |name, given: &[usize], default| match given {
            [] => Ok(vec![default; k]),
            [all] => Ok(vec![*all; k]),
            _ if given.len() == k => Ok(given.to_vec()),
            _ => {
                Err(Error::parameter(name, format!("has {} values for {k} clusters", given.len())))
            }
        };
        let (mut least, most) =
            (spread("min_size", min_size, 0)?, spread("max_size", max_size, n_rows)?);
        let total = |counts: &[usize]| counts.iter().map(|&count| count as u128).sum::<u128>();
        let raised = least.iter().any(|&least| least < floor);
        least.iter_mut().for_each(|least| *least = floor.max(*least));
        for (cluster, (least, most)) in least.iter().zip(&most).enumerate() {
            require!(
                *most >= floor || max_size.is_empty(),
                "max_size",
                "is {most} for cluster {cluster}, but no cluster may be empty"
            );
            require!(
                least <= most || max_size.is_empty(),
                "min_size",
                "is {least} for cluster {cluster}, more than its max_size of {most}"
            );
        }
        let (need, room) = (total(&least), total(&most));
        require!(
            need <= n_rows as u128,
            "min_size",
            "asks for {need} rows in {k} clusters{}, but there are {n_rows} rows; lower min_size or n_clusters",
            if raised { ", none of which may be empty" } else { "" }
        );
        require!(
            room >= n_rows as u128,
            "max_size",
            "leaves room for {room} rows in {k} clusters, but there are {n_rows} rows; raise max_size or n_clusters"
        );
        Ok(Self { least, most: most.into_iter().map(|most| most.min(n_rows)).collect() })
    }

    /// The limits on further items of `size` rows, in clusters that already hold `loads` rows.
    pub(super) fn left_by(&self, loads: &[usize], size: usize) -> Self {
        let left = |limits: &[usize], round_up: usize| {
            let rows = limits.iter().zip(loads).map(|(limit, &load)| limit.saturating_sub(load));
            rows.map(|rows| (rows + round_up) / size).collect()
        };
        Self { least: left(&self.least, size - 1), most: left(&self.most, 0) }
    }

    /// The rows that clusters with these loads still need.
    pub(super) fn shortfall(&self, loads: &[usize]) -> usize {
        self.least.iter().zip(loads).map(|(least, &load)| least.saturating_sub(load)).sum()
    }

    /// The cheapest labels within the limits, which the caller knows can be met.
    pub(super) fn assign(
        &self,
        costs: &[f64],
        prices: &mut [f64],
        context: &Context,
    ) -> Result<Vec<u32>> {
        transport::assign(costs, (&self.least, &self.most), prices, context)?
            .map_err(|_| Error::Data("squared distances overflow; rescale the data".into()))
    }

    /// The limits in words, for an error.
    pub(super) fn describe(&self) -> String {
        let show = |limits: &[usize]| match limits {
            [first, rest @ ..] if rest.iter().all(|other| other == first) => first.to_string(),
            _ => format!("[{}]", listed(limits.iter(), ", ")),
        };
        format!("min_size={} and max_size={}", show(&self.least), show(&self.most))
    }
}

/// Values for an error: all, or else the first ones and the last.
pub(super) fn listed(values: impl Iterator<Item = impl ToString>, separator: &str) -> String {
    const SHOWN: usize = 24;
    let mut words = Vec::from_iter(values.map(|value| value.to_string()));
    if words.len() > SHOWN + 2 {
        let skipped = SHOWN..words.len() - 1;
        words.splice(skipped.clone(), [format!("({} more)", skipped.len())]);
    }
    words.join(separator)
}
