//! Finding near rows without measuring every pair.
//!
//! Algorithms ask an [`Index`] for a query, and its planner picks the structure. A radius is
//! inclusive and reduced (see [`Space::reduce`](crate::distance::Space::reduce)), and a row is its
//! own neighbour. An [`Assigner`] does the same for nearest centres.

mod centres;
mod centroids;
mod collectors;
mod earliest;
mod field;
mod grid;
mod index;
mod k_nearest;
mod kd_tree;
mod listed;
mod moving;
mod quota;
mod reach;
mod sketch;
mod spanning;
mod table_tree;
mod tiled;

pub(crate) use centres::unassigned;
pub use centres::{Assigner, Assignment};
pub(crate) use centroids::Centroids;
pub use collectors::{Collector, Nearest, QuotaDistance};
pub use earliest::Segment;
pub(crate) use earliest::{Link, offer_given};
pub(crate) use field::{Field, Sensor};
pub use index::{Crowding, Index, Structure};
pub use k_nearest::{KNearest, Neighbor};
pub(crate) use moving::{MovingTree, Probe};
pub use quota::Quota;
pub(crate) use sketch::Sketch;
pub(crate) use spanning::grow_tree;
pub use spanning::spanning_tree;
pub(crate) use spanning::spanning_tree_among;
