//! Threshold nearest-neighbour clustering, after Dunham (2003): each row in turn joins the cluster
//! of its nearest earlier row if that is within a threshold, and otherwise starts a cluster.
//!
//! A row's nearest earlier row does not depend on any label, so all are found at once, through an
//! index, and one pass hands down the labels. That takes about O(n log n) on few columns and
//! O(n²) at worst, in linear memory.

use coterie_kernels::zeroed;

use crate::context::{chunks, task_rows};
use crate::data::MAX_ROWS;
use crate::distance::Space;
use crate::error::require;
use crate::neighbors::{Link, Segment, offer_given};
use crate::{Context, Error, Result};

/// The parameters of nearest-neighbour clustering.
#[derive(Clone, Copy, Debug)]
pub struct NearestNeighborClustering {
    /// The greatest distance at which a row joins an earlier one; inclusive.
    pub threshold: f64,
}

/// The rows that have been clustered so far.
#[derive(Clone, Copy, Default)]
pub struct Seen<'a> {
    /// The rows, in order; none if distances are precomputed.
    pub segments: &'a [&'a Segment<'a>],
    /// The cluster of each.
    pub labels: &'a [i32],
    /// Clusters among them.
    pub n_clusters: usize,
}

/// What became of a batch of rows.
#[derive(Clone, Debug)]
pub struct NearestNeighborFit {
    /// The cluster of each row; clusters are numbered as they start.
    pub labels: Vec<i32>,
    /// The row that each joined, counting from the first ever seen, or -1 if it started a cluster.
    pub neighbors: Vec<i32>,
    /// The distance to that row, or infinity.
    pub distances: Vec<f64>,
    /// Clusters so far.
    pub n_clusters: usize,
}

impl NearestNeighborClustering {
    /// Clusters rows that follow those `seen`, which for a first batch is the default.
    /// Precomputed distances have a column for each row seen, and then one for each of these.
    pub fn fit(
        &self,
        space: &Space<'_>,
        seen: Seen<'_>,
        context: &Context,
    ) -> Result<NearestNeighborFit> {
        let (before, len) = (seen.labels.len(), space.n_rows());
        if before + len > MAX_ROWS {
            return Err(Error::Data(format!("a model holds at most {MAX_ROWS} rows")));
        }
        if before == 0 || !matches!(space, Space::Precomputed(_)) {
            space.check_for_fitting()?;
        }
        let (neighbors, distances) = self.link(space, seen, true, context)?;
        let (mut labels, mut n_clusters) = (Vec::with_capacity(len), seen.n_clusters);
        for &neighbor in &neighbors {
            labels.push(match usize::try_from(neighbor) {
                Ok(row) if row < before => seen.labels[row],
                Ok(row) => labels[row - before],
                Err(_) => {
                    n_clusters += 1;
                    n_clusters as i32 - 1
                }
            });
        }
        Ok(NearestNeighborFit { labels, neighbors, distances, n_clusters })
    }

    /// The cluster of each row's nearest seen row within the threshold, or -1.
    pub fn predict(
        &self,
        space: &Space<'_>,
        seen: Seen<'_>,
        context: &Context,
    ) -> Result<Vec<i32>> {
        let (neighbors, _) = self.link(space, seen, false, context)?;
        Ok(neighbors
            .iter()
            .map(|&row| usize::try_from(row).map_or(-1, |row| seen.labels[row]))
            .collect())
    }

    /// Each row's nearest within the threshold, and its distance, among the rows seen and, if
    /// `joins`, the earlier ones of its own batch.
    fn link(
        &self,
        space: &Space<'_>,
        seen: Seen<'_>,
        joins: bool,
        context: &Context,
    ) -> Result<(Vec<i32>, Vec<f64>)> {
        let Self { threshold } = *self;
        require!(threshold >= 0.0, "threshold", "is {threshold}; it cannot be negative or NaN");
        let (before, len) = (seen.labels.len(), space.n_rows());
        context.reserve(72 * len, "linking the rows", "pass the rows in batches")?;
        // Reducing rounds, so the search goes a little further and the distance itself decides.
        let radius = space.reduce(threshold);
        let mut links = vec![Link { row: Link::NONE, reduced: radius * (1.0 + 1e-11) }; len];
        context.begin("finding neighbours", len * (seen.segments.len() + usize::from(joins)));
        if let Space::Precomputed(distances) = space {
            let (found, wanted) = (space.n_targets(), if joins { before + len } else { before });
            require!(
                found == wanted,
                "X",
                "has {found} columns of distances, but needs {wanted}: one for each row so far, in order"
            );
            offer_given(
                distances,
                |row| if joins { before + row } else { before },
                &mut links,
                context,
            )?;
        } else {
            let indexed: usize = seen.segments.iter().map(|segment| segment.n_rows()).sum();
            require!(indexed == before, "labels", "has {before} values for {indexed} fitted rows");
            seen.segments.iter().try_fold(0, |start, segment| {
                segment
                    .offer(start, Some(space), &mut links, context)
                    .map(|()| start + segment.n_rows())
            })?;
            if joins {
                Segment::new(space.clone(), threshold, context)?
                    .offer(before, None, &mut links, context)?;
            }
        }
        let (mut neighbors, mut distances) = (zeroed(len), zeroed(len));
        let size = task_rows(16);
        context.map(
            chunks(&mut neighbors, size).zip(distances.chunks_mut(size)),
            |((start, neighbors), distances)| {
                for ((link, neighbor), out) in links[start..].iter().zip(neighbors).zip(distances) {
                    let distance = space.expand(link.reduced);
                    let is_near =
                        link.row != Link::NONE && (link.reduced <= radius || distance <= threshold);
                    (*neighbor, *out) =
                        if is_near { (link.row as i32, distance) } else { (-1, f64::INFINITY) };
                }
                Ok(())
            },
        )?;
        Ok((neighbors, distances))
    }
}
