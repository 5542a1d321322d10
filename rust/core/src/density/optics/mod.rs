//! OPTICS (Ankerst, Breunig, Kriegel and Sander 1999).
//!
//! Rows are ordered so that each is the one most easily reached from those before it. The
//! *reachability* of a row from another is their distance, but at least the other's *core
//! distance*, the least radius that holds `min_samples`. Clusters at every density are then
//! valleys in the plot of the reachabilities.
//!
//! The paper leaves ties open; here the lower row comes first. It also needs a radius to be fast.
//! Here the time is about O(n log n) on few columns without one, and memory is linear.

mod xi;

use crate::data::Weights;
use crate::distance::Space;
use crate::error::require;
use crate::neighbors::Index;
use crate::{Context, Result};
pub use xi::{Xi, XiClusters};

/// The parameters of OPTICS.
#[derive(Clone, Copy, Debug)]
pub struct Optics {
    /// The weight that a core's neighbourhood holds, its own included.
    pub min_samples: usize,
    /// The greatest distance that counts, inclusive; it may be infinite.
    pub max_eps: f64,
}

/// What OPTICS found. All but `ordering` are by row, and an undefined distance is infinite.
#[derive(Clone, Debug)]
pub struct OpticsFit {
    /// The rows in the order of the plot.
    pub ordering: Vec<i64>,
    /// The least reachability of each row from an earlier one.
    pub reachability: Vec<f64>,
    /// The least radius at which each row is a core.
    pub core_distances: Vec<f64>,
    /// The earliest row that gives that reachability, or -1.
    pub predecessors: Vec<i64>,
}

impl Optics {
    /// Orders the rows of any space.
    pub fn fit(
        &self,
        space: &Space<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<OpticsFit> {
        let Self { min_samples, max_eps } = *self;
        require!(min_samples > 0, "min_samples", "must be at least 1");
        require!(max_eps >= 0.0, "max_eps", "is {max_eps}; it must be zero or more");
        space.check_for_fitting()?;
        let (len, radius) = (space.n_rows(), space.reduce(max_eps));
        require!(
            max_eps < 1e-100 || radius > 1e-290,
            "max_eps",
            "is {max_eps}, whose power underflows; rescale the data or lower p"
        );
        let weights = Weights::new(weights, len)?;
        let total: f64 = (0..len).map(|row| weights.of(row)).sum();
        require!(
            min_samples as f64 <= total * (1.0 + 1e-12),
            "min_samples",
            "is {min_samples}, but the rows (n_samples={len}) weigh only {total}"
        );
        let index = Index::new(space.clone(), context)?;
        let steps = index.reach_order((min_samples, &weights), radius, context)?;
        drop(index);

        let mut fit = OpticsFit {
            ordering: steps.iter().map(|step| step.row.into()).collect(),
            reachability: vec![f64::INFINITY; len],
            core_distances: vec![f64::INFINITY; len],
            predecessors: vec![-1; len],
        };
        for step in &steps {
            let row = step.row as usize;
            if step.core.is_finite() {
                fit.core_distances[row] = space.expand(step.core.abs());
            }
            if step.reach.is_finite() {
                fit.reachability[row] = space.expand(step.reach);
                fit.predecessors[row] = fit.ordering[step.source as usize];
            }
        }
        Ok(fit)
    }
}
