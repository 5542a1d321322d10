use coterie::distance::pairwise;
use coterie::evaluation::{Noise, Partition, silhouette_samples};
use coterie::level;
use proptest::prelude::*;

use crate::spaces::*;
use crate::tables::*;
use crate::threads;

/// The mean distances from a row to the rest of its cluster and to the nearest other cluster.
fn own_and_nearest(distances: &[f64], labels: &[i64], row: usize) -> (f64, f64) {
    let mut clusters = vec![(0.0, 0.0); labels.len()];
    for other in (0..labels.len()).filter(|&other| other != row && labels[other] >= 0) {
        let (total, size) = &mut clusters[labels[other] as usize];
        (*total, *size) = (*total + distances[other], *size + 1.0);
    }
    let mut means = Vec::from_iter(clusters.iter().map(|(total, size)| total / size));
    (means.swap_remove(labels[row] as usize), means.into_iter().fold(f64::INFINITY, f64::min))
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn silhouettes_follow_the_definition(
        recipe in recipes(lengths(800).prop_map(|len| len.max(4)), widths()),
        kind in kinds(),
        n_clusters in prop_oneof![2..5usize, 2..400usize],
    ) {
        let (table, mut random, len) = (recipe.table(), recipe.random(), recipe.len);
        let Some(space) = kind.space(&table) else { return Ok(()) };
        let mut labels = Vec::from_iter((0..len).map(|_| random.below(n_clusters.min(len)) as i64 - 1));
        labels[..3].copy_from_slice(&[0, 1, 0]);
        let partition = Partition::new(&labels, Noise::Ignore, &threads(1))?;
        let found = silhouette_samples(&space, &partition, &threads(1))?;
        let distances = pairwise(&space, &space, &threads(1))?;
        for (row, distances) in distances.chunks(len).enumerate() {
            assert_eq!(found[row].is_nan(), labels[row] < 0);
            if labels[row] >= 0 {
                let (a, b) = own_and_nearest(distances, &labels, row);
                let expected = if a.is_nan() || a == b { 0.0 } else { (b - a) / a.max(b) };
                // Means are rounded to the precision of the coordinates.
                let slack = match kind {
                    Kind::Cosine | Kind::Correlation => 1e-14 / a.max(b).sqrt(),
                    Kind::Squared if recipe.far => 1e-5,
                    _ => 0.0,
                };
                assert!((found[row] - expected).abs() <= 1e-11 + slack, "{} {expected}", found[row]);
            }
        }
        let bits = |values: &[f64]| Vec::from_iter(values.iter().map(|value| value.to_bits()));
        level::for_each(|| {
            assert_eq!(bits(&silhouette_samples(&space, &partition, &threads(3)).unwrap()), bits(&found));
        });
    }
}
