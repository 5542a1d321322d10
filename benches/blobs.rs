//! The data of the criterion benchmarks.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

/// Row-major rows in twenty unit cubes, with every value between 0 and 11.
pub(crate) fn blobs(len: usize, width: usize) -> Vec<f64> {
    let mut rng = SplitMix64::seed_from_u64(0);
    let mut uniform = || rng.next_u64() as f64 / u64::MAX as f64;
    let corners: Vec<f64> = (0..20 * width).map(|_| 10.0 * uniform()).collect();
    corners.iter().cycle().take(len * width).map(|corner| corner + uniform()).collect()
}
