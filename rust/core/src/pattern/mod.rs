//! Groups of rows that agree on some columns only. They may overlap, and a row may be in none.

mod biclusters;
mod cheng_church;
mod coherent;
mod enumeration;
mod maple;
pub mod opsm;
mod phenotypes;
mod values;

pub use biclusters::{Biclusters, Lists};
pub use cheng_church::{ChengChurch, ChengChurchFit};
pub use coherent::{CoherentGeneClusters, Walk};
pub use enumeration::{Enumeration, Search, Stream, Task};
pub use maple::{MaPle, Pattern};
pub use phenotypes::{PhenotypeMiner, PhenotypeSearch, Phenotypes};
pub use values::Values;
