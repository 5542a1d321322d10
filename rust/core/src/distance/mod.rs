//! Metrics, and data bound to them.

mod condensed;
mod form;
mod metric;
mod pairwise;
mod points;
mod precomputed;
mod run;
mod space;
mod sparse;
mod table;
mod vectors;

pub use condensed::Condensed;
pub use metric::{EARTH_RADIUS, Metric, MetricFunction};
pub use pairwise::{condensed, pairwise, square};
pub(crate) use points::centre_table;
pub use points::{Points, ToCentres};
pub use precomputed::Precomputed;
pub use space::{Block, Space};
pub use sparse::SparseVectors;
pub use table::{BLANK_CODE, Column, Kind, Table, UNSEEN_CODE};
pub use vectors::Vectors;
