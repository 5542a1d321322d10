//! Metrics, and data bound to them.

mod metric;
mod pairwise;
mod precomputed;
mod space;
mod table;
mod vectors;

pub use metric::{EARTH_RADIUS, Metric, MetricFunction};
pub use pairwise::{condensed, pairwise, square};
pub use precomputed::Precomputed;
pub use space::{Block, Space};
pub use table::{BLANK_CODE, Column, Kind, Table, UNSEEN_CODE};
pub use vectors::Vectors;
