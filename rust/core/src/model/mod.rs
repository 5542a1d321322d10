//! The loops over rows of the model-based methods, whose decisions are made by the caller.

mod classes;
pub mod concepts;
pub mod gaussian;
pub mod online;
pub mod som;

pub use classes::{ClassModel, ClassRows, Classified};
