//! How far two clusterings agree: the adjusted Rand index (Hubert and Arabie 1985) and normalised
//! mutual information.
//!
//! The contingency table is never stored: its occupied cells are visited one cluster at a time, so
//! time and memory are linear in the rows, however many clusters there are.

use super::partition::{CHECK_EVERY, groups};
use super::{Noise, Partition};
use crate::{Context, Result};

/// The mean of the two entropies that mutual information is divided by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Average {
    /// The lesser.
    Min,
    /// The root of their product.
    Geometric,
    /// Half their sum.
    Arithmetic,
    /// The greater.
    Max,
}

/// Visits each occupied cell with its rows, and the sizes of its two clusters.
fn each_cell(
    [a, b]: &[Partition; 2],
    context: &Context,
    mut visit: impl FnMut([u32; 3]),
) -> Result<()> {
    let grouped = a.grouped(|row| b.clusters[row], context)?;
    let (mut counts, mut met, mut unchecked) = (vec![0; b.sizes.len()], Vec::new(), 0);
    for group in groups(&grouped, &a.sizes) {
        for &other in group {
            if counts[other as usize] == 0 {
                met.push(other as usize);
            }
            counts[other as usize] += 1;
        }
        for other in met.drain(..) {
            visit([std::mem::take(&mut counts[other]), group.len() as u32, b.sizes[other]]);
        }
        unchecked += group.len();
        if unchecked > CHECK_EVERY {
            unchecked = 0;
            context.check()?;
        }
    }
    Ok(())
}

/// The share of pairs of rows that both labellings treat alike, rescaled so that chance gives 0
/// and equal partitions give 1.
pub fn adjusted_rand(labels: [&[i64]; 2], noise: Noise, context: &Context) -> Result<f64> {
    let both = Partition::pair(labels, noise, context)?;
    let pairs = |size: u32| i128::from(i64::from(size) * (i64::from(size) - 1) / 2);
    let mut together = 0;
    each_cell(&both, context, |[count, ..]| together += pairs(count))?;
    let [a, b] = both.each_ref().map(|one| one.sizes.iter().map(|&size| pairs(size)).sum::<i128>());
    if a == together && b == together {
        return Ok(1.0);
    }
    // Below 2^31 rows, these products are exact.
    let all = pairs(both[0].n_counted() as u32);
    Ok((2 * (together * all - a * b)) as f64 / ((a + b) * all - 2 * a * b) as f64)
}

/// The information that two labellings share, over a mean of their entropies: from 0 to 1.
pub fn normalized_mutual_info(
    labels: [&[i64]; 2],
    average: Average,
    noise: Noise,
    context: &Context,
) -> Result<f64> {
    let both = Partition::pair(labels, noise, context)?;
    if both.iter().all(|one| one.sizes.len() <= 1) {
        return Ok(1.0);
    }
    let len = both[0].n_counted() as f64;
    let term = |cell: [u32; 3]| {
        let [count, a, b] = cell.map(f64::from);
        count * (count * len / (a * b)).ln()
    };
    let mut shared = 0.0;
    each_cell(&both, context, |cell| shared += term(cell))?;
    if shared <= 0.0 {
        return Ok(0.0);
    }
    // Entropy is what a partition shares with itself, so equal ones give exactly 1.
    let [a, b] = both.map(|one| one.sizes.iter().map(|&size| term([size; 3])).sum::<f64>());
    let mean = match average {
        Average::Min => a.min(b),
        Average::Geometric => (a * b).sqrt(),
        Average::Arithmetic => (a + b) / 2.0,
        Average::Max => a.max(b),
    };
    Ok((shared / mean).min(1.0))
}
