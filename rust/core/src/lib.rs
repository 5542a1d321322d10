//! Fast, exact clustering on every core.
//!
//! A [`Matrix`](data::Matrix) borrows and checks the data, a [`Space`](distance::Space) binds it
//! to a metric, and a [`Context`] says how to run. Results never depend on the number of threads
//! or on the processor's vector instructions.
//!
//! ```
//! use coterie::Context;
//! use coterie::data::Matrix;
//! use coterie::density::Dbscan;
//! use coterie::distance::{Metric, Space};
//! use coterie::partitioning::KMeans;
//!
//! let values = [0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 9.0, 9.0, 9.0, 8.0, 8.0, 9.0, 5.0, 4.0];
//! let context = Context::new();
//! let space = Space::new(Matrix::from_rows(&values, 2)?, &Metric::Euclidean, &context)?;
//!
//! let dense = Dbscan { eps: Some(1.5), min_samples: 3 }.fit(&space, None, &context)?;
//! assert_eq!(dense.labels, [0, 0, 0, 1, 1, 1, -1]);
//!
//! let means = KMeans::new(3).fit(&space, None, &context)?;
//! assert!((means.inertia - 8.0 / 3.0).abs() < 1e-12);
//! # Ok::<(), coterie::Error>(())
//! ```

#![forbid(unsafe_code)]

pub mod constrained;
mod context;
pub mod data;
pub mod density;
pub mod distance;
mod error;
pub mod evaluation;
pub mod grid;
pub mod hierarchical;
pub mod model;
pub mod neighbors;
pub mod partitioning;
pub mod pattern;
pub mod preprocessing;
mod rng;
pub mod sampling;
pub mod structures;

pub use context::{Context, Observer, Progress};
pub use coterie_kernels::level;
pub use error::{Error, Result};
