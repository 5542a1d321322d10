//! Metrics, and data bound to them.

mod metric;
mod pairwise;
mod precomputed;
mod space;
mod vectors;

pub use metric::{EARTH_RADIUS, Metric, MetricFunction};
pub use pairwise::pairwise;
pub use precomputed::Precomputed;
pub use space::{Block, Space};
pub use vectors::Vectors;
