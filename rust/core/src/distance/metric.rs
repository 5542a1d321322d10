//! The ways to measure between two rows.

use std::sync::Arc;

use crate::Result;

/// The mean radius of the Earth in metres (IUGG).
pub const EARTH_RADIUS: f64 = 6_371_008.8;

/// A caller's own dissimilarity. It must be symmetric and not negative.
pub type MetricFunction = Arc<dyn Fn(&[f64], &[f64]) -> Result<f64> + Send + Sync>;

/// A dissimilarity between rows.
#[derive(Clone)]
#[non_exhaustive]
pub enum Metric {
    /// The straight line.
    Euclidean,
    /// The square of the straight line.
    SquaredEuclidean,
    /// The sum of absolute differences.
    Manhattan,
    /// The greatest absolute difference.
    Chebyshev,
    /// `(sum of weight * |difference|^p)^(1/p)`.
    Minkowski {
        /// The order, above zero and up to infinity.
        p: f64,
        /// One weight a column.
        weights: Option<Vec<f64>>,
    },
    /// One minus the cosine of the angle between the rows.
    Cosine,
    /// One minus Pearson's correlation of the rows.
    Correlation,
    /// The angle between places given as latitude and longitude; all in radians.
    Haversine,
    /// Metres over the Earth between places given as latitude and longitude in degrees.
    GreatCircle,
    /// The matrix holds the distances themselves, a row for each query.
    Precomputed,
    /// A function of two rows.
    Function(MetricFunction),
}
