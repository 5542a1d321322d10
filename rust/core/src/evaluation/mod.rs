//! Scores of a clustering: against the data, or against another clustering.

mod agreement;
mod dbcv;
mod dispersion;
mod partition;
mod silhouette;

pub use agreement::{Average, adjusted_rand, normalized_mutual_info};
pub use dbcv::dbcv;
pub use dispersion::{calinski_harabasz, davies_bouldin};
pub use partition::{Noise, Partition};
pub use silhouette::{Sample, silhouette_samples, silhouette_score};
