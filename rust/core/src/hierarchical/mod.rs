//! Methods that build a tree of clusters.

pub mod birch;
mod chameleon;
mod cure;
pub mod dendrogram;
mod diana;
mod linkage;

pub use chameleon::{Chameleon, ChameleonFit, Criterion};
pub use cure::{Cure, CureFit};
pub use diana::diana;
pub use linkage::{Agglomeration, AgglomerationFit, Method};
