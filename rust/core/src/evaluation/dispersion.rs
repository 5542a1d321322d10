//! Scores from the spread of clusters around their means: Caliński and Harabasz (1974), and Davies
//! and Bouldin (1979). Each takes two passes over the rows, and memory linear in the data.

use coterie_kernels::{Rows, Sums, TILE};

use super::Partition;
use crate::context::{ranges, task_rows};
use crate::data::{Matrix, Weights};
use crate::distance::{Metric, Space, Vectors};
use crate::structures::means;
use crate::{Context, Error, Result};

/// The clusters as their means, and the spread around each.
pub(super) struct Dispersion {
    sums: Sums,
    pub means: Vec<f64>,
    /// For each cluster, the sum of a function of the squared distances to its mean.
    pub spreads: Vec<f64>,
}

impl Dispersion {
    pub(super) fn new(
        rows: &Rows<'_>,
        partition: &Partition,
        term: impl Fn(f64) -> f64 + Sync,
        context: &Context,
    ) -> Result<Self> {
        let (labels, n_clusters) = (partition.clusters.as_slice(), partition.sizes.len());
        let bytes = 48 * n_clusters * (rows.width + 1);
        context.reserve(bytes, "the means of the clusters", "use fewer clusters")?;
        let mut sums = Sums::new(n_clusters, rows.width);
        means::follow(&mut sums, (rows, &Weights::new(None, rows.len)?), (None, labels), context)?;
        let means = means::means(&sums, rows.width);
        let spreads = means::scatter(rows, (labels, &means), |_, squared| term(squared), context)?;
        Ok(Self { sums, means, spreads })
    }
}

fn checked<'s, 'a>(space: &'s Space<'a>, partition: &Partition) -> Result<&'s Vectors<'a>> {
    partition.check_for(space.n_rows())?;
    space.check_for_fitting()?;
    match space {
        Space::Vectors(vectors) if vectors.is_euclidean() => Ok(vectors),
        _ => Err(Error::parameter("metric", "must be euclidean for this score")),
    }
}

/// The variance between clusters over that within them; higher is better. It is 1 if no cluster
/// has any spread.
pub fn calinski_harabasz(
    space: &Space<'_>,
    partition: &Partition,
    context: &Context,
) -> Result<f64> {
    let rows = checked(space, partition)?.rows();
    let clusters = Dispersion::new(&rows, partition, |squared| squared, context)?;
    let within: f64 = clusters.spreads.iter().sum();
    if within == 0.0 {
        return Ok(1.0);
    }
    let (len, count) = (partition.n_counted(), partition.sizes.len());
    let (centre, mut squared) =
        (means::means(&clusters.sums.total(), rows.width), vec![0.0; count]);
    Rows::of(&clusters.means, rows.width).squared_to_own(0, &vec![0; count], &centre, &mut squared);
    let between: f64 = squared
        .iter()
        .zip(&partition.sizes)
        .map(|(squared, &size)| squared * f64::from(size))
        .sum();
    Ok(between * (len - count) as f64 / (within * (count - 1) as f64))
}

/// The mean, over clusters, of the worst ratio of two clusters' radii to the distance between
/// their means; lower is better. Clusters with the same mean are not compared.
pub fn davies_bouldin(space: &Space<'_>, partition: &Partition, context: &Context) -> Result<f64> {
    let rows = checked(space, partition)?.rows();
    let Dispersion { means, spreads, .. } = Dispersion::new(&rows, partition, f64::sqrt, context)?;
    let radii: Vec<f64> = spreads
        .iter()
        .zip(&partition.sizes)
        .map(|(total, &size)| total / f64::from(size))
        .collect();
    let count = radii.len();
    let means =
        Space::new(Matrix::from_vec(means, rows.width, context)?, &Metric::Euclidean, context)?;
    let block = means.gather((0..count as u32).collect(), context)?;
    let tasks = ranges(count, task_rows(count * (2 + means.cycles())) / 8);
    let buffer = || vec![[0.0; TILE]; block.n_tiles()];
    let totals = context.map_with(tasks, buffer, |distances, clusters| {
        let mut total = 0.0;
        for cluster in clusters {
            means.measure((&means, &[cluster as u32]), (&block, 0..block.n_tiles()), distances)?;
            means.expand_all(distances);
            let mut worst = 0.0;
            for (radius, &distance) in radii.iter().zip(distances.as_flattened()) {
                // The ratio seldom rises, and multiplying is quicker than dividing.
                if radii[cluster] + radius > worst * distance && distance > 0.0 {
                    worst = (radii[cluster] + radius) / distance;
                }
            }
            total += worst;
        }
        Ok(total)
    })?;
    Ok(totals.iter().sum::<f64>() / count as f64)
}
