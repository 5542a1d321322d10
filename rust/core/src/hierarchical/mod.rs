//! Methods that build a tree of clusters.

pub mod birch;
pub mod dendrogram;
mod diana;
mod linkage;

pub use diana::diana;
pub use linkage::{Agglomeration, AgglomerationFit, Method};
