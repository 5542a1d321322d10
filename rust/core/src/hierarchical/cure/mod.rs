//! CURE, after Guha, Rastogi and Shim (1998): a cluster is a few scattered points, shrunk towards
//! its mean, and the two whose points come closest merge.
//!
//! A sample is drawn and split into partitions, which are merged down side by side and then
//! pooled. Clusters that stay small are dropped as outliers, once early and once late. Every row
//! then takes the cluster of its nearest representative.
//!
//! A merged cluster picks its scattered points among those of its parents, as in the paper's
//! faster variant. A sample of s rows takes about O(s log s) on few columns and O(s²) on many.

mod merging;
mod sample;

use crate::data::Weights;
use crate::distance::{Space, Vectors};
use crate::error::require;
use crate::neighbors::Assigner;
use crate::rng::Rng;
use crate::sampling::Shuffle;
use crate::structures::{Linkage, Merge, UnionFind};
use crate::{Context, Error, Result};
use merging::{Cluster, Setting};
use sample::Sample;

/// When a partition is down to a third, clusters of under this many usual points are dropped.
const EARLY_POINTS: f64 = 2.5;

/// At twice the clusters asked for, those under this share of the mean weight are dropped.
const LATE_SHARE: f64 = 0.1;

/// The parameters of CURE.
#[derive(Clone, Debug)]
pub struct Cure {
    /// Clusters to find.
    pub n_clusters: usize,
    /// The most representatives of a cluster.
    pub n_representatives: usize,
    /// The share of the way to the mean that a scattered point moves.
    pub shrink: f64,
    /// Rows to draw.
    pub sample_size: usize,
    /// Partitions of the sample.
    pub n_partitions: usize,
    /// A partition is merged until it has this many points to a cluster.
    pub reduction: f64,
    /// Whether to drop clusters that stay small.
    pub remove_outliers: bool,
    /// Decides the sample and its partitions.
    pub seed: u64,
    /// If the rows are the sample already, the numbers that drawing it took beyond one each.
    pub left_out: u64,
}

/// The result of CURE. It has fewer clusters than asked for only if distinct rows run out.
#[derive(Clone, Debug)]
pub struct CureFit {
    /// The cluster of each row's nearest representative.
    pub labels: Vec<u32>,
    /// Coordinates, one representative after another.
    pub representatives: Vec<f64>,
    /// The cluster of each representative.
    pub representative_labels: Vec<u32>,
    /// The mean of each cluster's sampled rows.
    pub means: Vec<f64>,
    /// The sampled rows that were kept, in rising order: the leaves of `linkage`.
    pub sample: Vec<u32>,
    /// The sampled rows that were dropped, in rising order.
    pub outliers: Vec<u32>,
    /// The merges, carried on to one cluster. Heights need not rise.
    pub linkage: Linkage,
}

impl Cure {
    /// Clusters dense rows under the Euclidean metric.
    pub fn fit(
        &self,
        space: &Space<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<CureFit> {
        let vectors = match space {
            Space::Vectors(vectors) if vectors.is_euclidean() => vectors,
            _ => return Err(Error::Data("CURE needs dense rows and the Euclidean metric".into())),
        };
        let (matrix, k) = (vectors.matrix(), self.n_clusters);
        self.check(matrix.n_rows())?;
        space.check_for_fitting()?;
        let weights = Weights::new(weights, matrix.n_rows())?;
        context.reserve(8 * matrix.n_rows(), "labelling the rows", "use fewer rows")?;

        let rng = &mut Rng::after(self.seed, self.left_out);
        let sample = Sample::draw((matrix, &weights), (self.sample_size, k), rng, context)?;
        let setting = Setting {
            points: &sample.points,
            width: matrix.width(),
            n_representatives: self.n_representatives,
            shrink: self.shrink,
        };
        context.begin("merging the sample", sample.firsts.len());
        let (mut clusters, mut merges) = self.merge_partitions(&sample, setting, rng, context)?;
        if self.remove_outliers {
            setting.merge_down(&mut clusters, 2 * k, &mut merges, context)?;
            let total: f64 = clusters.iter().map(|cluster| cluster.weight).sum();
            let limit = LATE_SHARE * total / clusters.len() as f64;
            drop_light(&mut clusters, limit, k);
        }
        setting.merge_down(&mut clusters, k, &mut merges, context)?;

        let (labels, representatives, representative_labels) =
            label(vectors, &sample, setting, &clusters, context)?;
        let means = clusters.iter().flat_map(|cluster| cluster.mean.iter().zip(&sample.origin));
        let means = means.map(|(mean, origin)| mean + origin).collect();
        setting.merge_down(&mut clusters, 1, &mut merges, context)?;
        let (kept, outliers, linkage) = tree_of(&sample, &merges, clusters[0].first)?;
        Ok(CureFit {
            labels,
            representatives,
            representative_labels,
            means,
            sample: kept,
            outliers,
            linkage,
        })
    }

    fn check(&self, len: usize) -> Result<()> {
        let Self { n_clusters: k, sample_size, shrink, reduction, .. } = *self;
        require!(
            (1..=len).contains(&k),
            "n_clusters",
            "is {k}; it must be from 1 to the number of rows, n_samples={len}"
        );
        require!(sample_size >= k, "sample_size", "is {sample_size}, below n_clusters={k}");
        require!(self.n_representatives > 0, "n_representatives", "must be at least 1");
        require!(self.n_partitions > 0, "n_partitions", "must be at least 1");
        require!((0.0..=1.0).contains(&shrink), "shrink", "is {shrink}; it must be from 0 to 1");
        require!(
            reduction >= 1.0 && reduction.is_finite(),
            "reduction",
            "is {reduction}; it must be finite and at least 1"
        );
        Ok(())
    }

    /// Merges each partition on its own, with the first outlier pass, and pools what is left.
    fn merge_partitions(
        &self,
        sample: &Sample,
        setting: Setting<'_>,
        rng: &mut Rng,
        context: &Context,
    ) -> Result<(Vec<Cluster>, Vec<Merge>)> {
        let len = sample.firsts.len();
        let (count, shuffle) = (self.n_partitions.min(len), Shuffle::new(len, rng));
        // With fewer, a partition would join clusters that the whole sample keeps apart.
        let fewest = 3 * self.n_clusters;
        let light = EARLY_POINTS * sample.usual_weight();
        let partitions = context.map(0..count, |partition| {
            let places = (partition..len).step_by(count);
            let mut points = Vec::from_iter(places.map(|at| shuffle.at(at)));
            points.sort_unstable();
            let singleton = |&point: &usize| setting.singleton(point as u32, sample.weights[point]);
            let (mut clusters, mut merges) = (Vec::from_iter(points.iter().map(singleton)), vec![]);
            let reduced = |by: f64| ((points.len() as f64 / by) as usize).max(fewest);
            if self.remove_outliers && points.len() > fewest {
                setting.merge_down(&mut clusters, reduced(3.0), &mut merges, context)?;
                drop_light(&mut clusters, light, fewest);
            }
            setting.merge_down(&mut clusters, reduced(self.reduction), &mut merges, context)?;
            Ok((clusters, merges))
        })?;
        let (clusters, merges): (Vec<_>, Vec<_>) = partitions.into_iter().unzip();
        let mut clusters = Vec::from_iter(clusters.into_iter().flatten());
        clusters.sort_by_key(|cluster| cluster.first);
        Ok((clusters, merges.concat()))
    }
}

/// Drops the clusters that weigh less than `limit`, the lightest first, but leaves `fewest`.
fn drop_light(clusters: &mut Vec<Cluster>, limit: f64, fewest: usize) {
    clusters.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    clusters.truncate(clusters.partition_point(|cluster| cluster.weight >= limit).max(fewest));
    clusters.sort_by_key(|cluster| cluster.first);
}

/// The labels of all rows, the representatives, and their labels.
///
/// A cluster whose shrunken points win no row is represented by its scattered points instead.
/// They are rows, and come first, so that each wins itself.
fn label(
    vectors: &Vectors<'_>,
    sample: &Sample,
    setting: Setting<'_>,
    clusters: &[Cluster],
    context: &Context,
) -> Result<(Vec<u32>, Vec<f64>, Vec<u32>)> {
    let matrix = vectors.matrix();
    let mut shrinks = vec![true; clusters.len()];
    loop {
        let mut order = Vec::from_iter(0..clusters.len());
        order.sort_by_key(|&at| shrinks[at]);
        let (mut representatives, mut owners) = (Vec::new(), Vec::new());
        for at in order {
            let (cluster, shrink) = (&clusters[at], if shrinks[at] { setting.shrink } else { 0.0 });
            for point in cluster.scattered() {
                let row = matrix.rows().row(sample.firsts[point as usize] as usize);
                let offsets = cluster.mean.iter().zip(setting.point(point)).map(|(a, b)| a - b);
                representatives.extend(row.iter().zip(offsets).map(|(x, to)| x + shrink * to));
                owners.push(at as u32);
            }
        }
        let assigner = Assigner::new(vectors, (owners.len(), &representatives), 1, context)?;
        let mut labels = assigner.nearest(&representatives, context)?;
        let mut stays = vec![false; clusters.len()];
        for label in &mut labels {
            *label = owners[*label as usize];
            stays[*label as usize] = true;
        }
        stays.iter_mut().zip(&shrinks).for_each(|(stays, shrinks)| *stays &= shrinks);
        if stays == shrinks {
            return Ok((labels, representatives, owners));
        }
        shrinks = stays;
    }
}

/// The sampled rows that ended up with the point `root`, the others, and the tree of the former.
fn tree_of(sample: &Sample, merges: &[Merge], root: u32) -> Result<(Vec<u32>, Vec<u32>, Linkage)> {
    let sets = UnionFind::new(sample.firsts.len());
    merges.iter().for_each(|merge| _ = sets.union(merge.a, merge.b));
    let (mut kept, mut outliers, mut tree) = (Vec::new(), Vec::new(), Vec::new());
    let mut leaves = vec![None; sample.firsts.len()];
    for &(row, point) in &sample.rows {
        if sets.find(point) != root {
            outliers.push(row);
            continue;
        }
        let leaf = kept.len() as u32;
        let original = *leaves[point as usize].get_or_insert(leaf);
        tree.extend((original != leaf).then_some(Merge { a: original, b: leaf, height: 0.0 }));
        kept.push(row);
    }
    tree.extend(merges.iter().filter_map(|&Merge { a, b, height }| {
        Some(Merge { a: leaves[a as usize]?, b: leaves[b as usize]?, height })
    }));
    let linkage = Linkage::from_merges(kept.len(), &tree);
    Ok((kept, outliers, linkage))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Matrix;
    use crate::distance::Metric;

    #[test]
    fn a_cluster_whose_mean_wins_no_row_keeps_its_scattered_points() {
        let (matrix, context) =
            (Matrix::from_rows(&[-9.0, 9.0, -8.0, 8.0], 1).unwrap(), &Context::new());
        let data = (&matrix, &Weights::trusted(None));
        let sample = Sample::draw(data, (4, 3), &mut Rng::new(0, 0), context).unwrap();
        let setting =
            Setting { points: &sample.points, width: 1, n_representatives: 2, shrink: 1.0 };
        let mut clusters = vec![setting.singleton(0, 1.0), setting.singleton(1, 1.0)];
        setting.merge_down(&mut clusters, 1, &mut Vec::new(), context).unwrap();
        clusters.extend([2, 3].map(|point| setting.singleton(point, 1.0)));
        let vectors = Space::new(matrix, &Metric::Euclidean, context).unwrap();
        let Space::Vectors(vectors) = vectors else { unreachable!() };
        let (labels, points, _) = label(&vectors, &sample, setting, &clusters, context).unwrap();
        assert_eq!((labels, points), (vec![0, 0, 1, 2], vec![-9.0, 9.0, -8.0, 8.0]));
    }
}
