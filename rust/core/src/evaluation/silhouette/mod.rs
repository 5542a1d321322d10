//! The silhouette (Rousseeuw 1987): how much nearer a row is to its own cluster than to the next.
//!
//! Rows are sorted by cluster and keep three sums each, so memory is linear in the rows whatever
//! the number of clusters. Each pair is measured once. Under squared Euclidean, cosine and
//! correlation distance no pair is measured at all, since the mean squared distance to a cluster
//! is that to its mean plus its variance; that takes O(n k d).

mod pairs;
mod sample;

use coterie_kernels::{TILE, Tally};

use super::Partition;
use super::dispersion::Dispersion;
use super::partition::groups;
use crate::context::{chunks, task_rows};
use crate::distance::{Block, Precomputed, Space, Vectors};
use crate::{Context, Error, Result};
pub use sample::Sample;

/// The silhouette of each row, from -1 to 1: 0 for a row alone in its cluster, and NaN for one
/// that is left out.
pub fn silhouette_samples(
    space: &Space<'_>,
    partition: &Partition,
    context: &Context,
) -> Result<Vec<f64>> {
    check(space, partition)?;
    let (rows, values) = by_cluster(space, partition, context)?;
    let mut by_row = vec![f64::NAN; space.n_rows()];
    rows.iter().zip(values).for_each(|(&row, value)| by_row[row as usize] = value);
    Ok(by_row)
}

/// The mean silhouette of the rows, or its estimate from a sample of each cluster.
pub fn silhouette_score(
    space: &Space<'_>,
    partition: &Partition,
    sample: Option<Sample>,
    context: &Context,
) -> Result<f64> {
    check(space, partition)?;
    let sampled = sample.map(|sample| sample.draw(partition, context)).transpose()?;
    let scored = sampled.as_ref().unwrap_or(partition);
    let (_, values) = by_cluster(space, scored, context)?;
    let totals = groups(&values, &scored.sizes).zip(&partition.sizes).map(|(values, &size)| {
        values.iter().sum::<f64>() * (f64::from(size) / values.len() as f64)
    });
    Ok(totals.sum::<f64>() / partition.n_counted() as f64)
}

fn check(space: &Space<'_>, partition: &Partition) -> Result<()> {
    if matches!(space, Space::Precomputed(Precomputed::Sparse(_))) {
        return Err(Error::Data(
            "a silhouette needs every distance, but a sparse matrix leaves some out; use toarray() \
             if those are zero"
                .into(),
        ));
    }
    space.check_for_fitting()?;
    partition.check_for(space.n_rows())
}

/// The rows that count, cluster by cluster, and their silhouettes.
fn by_cluster(
    space: &Space<'_>,
    partition: &Partition,
    context: &Context,
) -> Result<(Vec<u32>, Vec<f64>)> {
    context.reserve(56 * partition.n_counted(), "a silhouette", "give a sample_size")?;
    let rows = partition.grouped(|row| row as u32, context)?;
    let each_size = (0..).zip(&partition.sizes);
    let clusters: Vec<u32> = each_size
        .flat_map(|(cluster, &size)| std::iter::repeat_n(cluster, size as usize))
        .collect();
    let mut tallies: Vec<Tally> = clusters.chunks(TILE).map(Tally::new).collect();
    match space {
        Space::Vectors(vectors) if vectors.is_squared() => {
            through_means(vectors, partition, &rows, &mut tallies, context)?;
        }
        _ => {
            let block = space.gather(rows.clone(), context)?;
            pairs::tally(space, &block, (&clusters, &partition.sizes), &mut tallies, context)?;
        }
    }
    let silhouette = |(position, &cluster): (usize, &u32)| {
        let (tally, lane) = (&tallies[position / TILE], position % TILE);
        let others = partition.sizes[cluster as usize] - 1;
        let (own, nearest) = (tally.own[lane] / f64::from(others), tally.nearest[lane]);
        // The ratio, unlike the difference, survives a metric that gives infinity.
        match () {
            () if others == 0 || own == nearest => 0.0,
            () if own < nearest => 1.0 - own / nearest,
            () => nearest / own - 1.0,
        }
    };
    Ok((rows, clusters.iter().enumerate().map(silhouette).collect()))
}

fn through_means(
    vectors: &Vectors<'_>,
    partition: &Partition,
    rows: &[u32],
    tallies: &mut [Tally],
    context: &Context,
) -> Result<()> {
    let source = vectors.rows();
    let Dispersion { means, spreads, .. } =
        Dispersion::new(&source, partition, |squared| squared, context)?;
    let columns = Vec::from_iter(0..source.width);
    let cycles = spreads.len() * (1 + source.width / 8);
    context.begin("silhouette", tallies.len());
    context.map(
        chunks(tallies, task_rows(cycles + source.width) / TILE),
        |(first_tile, tallies)| {
            for (tally, rows) in tallies.iter_mut().zip(rows[first_tile * TILE..].chunks(TILE)) {
                let tile = Block::of(&source, rows.to_vec(), &columns, context)?;
                let mut squared = [[0.0; TILE]];
                for (cluster, mean) in means.chunks(source.width).enumerate() {
                    vectors.norm().measure(mean, tile.coordinates().columns(), &mut squared);
                    let size = f64::from(partition.sizes[cluster]);
                    tally.take_means(cluster as u32, size, spreads[cluster] / size, &squared[0]);
                }
                context.advance(1);
            }
            Ok(())
        },
    )?;
    Ok(())
}
