//! The vector code under `coterie`.
//!
//! Kernels work on [`Tiles`]: 64 rows stored column by column, so that a vector lane is a row, no
//! kernel sums across a register, and a set of rows is one `u64`.
//!
//! *Exact* kernels compute in `f64`, in a fixed order and with the same roundings, so they give
//! the same bits at every [vector level](level). A [`Sketcher`] works in `f32` or 8-bit integers
//! with a proven error bound, and leaves whatever it cannot decide to an exact kernel.

mod blend;
mod buffer;
mod classes;
pub mod concepts;
mod earliest;
pub mod features;
mod few;
pub mod gaussian;
pub mod genes;
mod influence;
pub mod intervals;
pub mod level;
mod linkage;
pub mod mixed;
mod norm;
pub mod orders;
mod panels;
mod posterior;
mod power;
mod prototypes;
mod ranks;
mod reaches;
pub mod residues;
mod rows;
pub mod scaling;
mod sketch;
mod sparse;
mod split;
mod strips;
mod sums;
mod swaps;
mod symmetry;
mod tally;
mod tiles;
mod units;

pub use blend::blend;
pub use buffer::{as_atomics, prefetch, zeroed};
pub use bytemuck::{Pod, Zeroable};
pub use classes::{ClassSums, ClassTile, Classes};
pub use earliest::later_than;
pub use few::{cheapest_among, span_few};
pub use influence::{InversePowers, Pull};
pub use linkage::{
    Blend, Frontier, Splintering, foreign, gaps_to_boxes, least, min_plus, moments,
    total_and_farthest,
};
pub use norm::{Bounds, Hits, Norm, nearest_in_tile, not_above};
pub use panels::Panels;
pub use posterior::{likeliest, posterior};
pub use prototypes::{MixedTiles, Prototypes};
pub use ranks::least_in_each_lane;
pub use reaches::{Bidder, Reaches};
pub use rows::{Floats, Layout, RowMap, Rows, squared_between};
pub use sketch::{Centres, Frame, Precision, Sketcher, Workspace};
pub use sparse::{CentreTable, Csr, Entries, SparseBand, SparseScratch};
pub use split::{split_rows, tile_box};
pub use strips::Strips;
pub use sums::Sums;
pub use swaps::{Closest, Stakes, SwapSums};
pub use tally::{Stretch, Tally};
pub use tiles::{Lanes, TILE, Tiles, differing, first_lanes, lanes_of};
pub use units::{Score, Units};
