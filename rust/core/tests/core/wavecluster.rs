//! WaveCluster on a table in parts.

use coterie::Context;
use coterie::data::Matrix;
use coterie::grid::wavecluster::{Threshold, WaveCluster, Wavelet};
use coterie::structures::sparse_grid::Adjacency;
use proptest::prelude::*;

proptest! {
    #[test]
    fn merged_counts_give_the_clusters_of_the_whole(
        rows in prop::collection::vec([0..30u8, 0..30u8, 0..4u8], 2..300),
        cut in any::<prop::sample::Index>(),
    ) {
        let (context, cut) = (Context::new(), 3 * (1 + cut.index(rows.len() - 1)));
        let values = Vec::from_iter(rows.as_flattened().iter().map(|&value| f64::from(value)));
        let method = WaveCluster {
            n_cells: None,
            bounds: None,
            wavelet: Wavelet::Cdf22,
            n_levels: 2,
            threshold: Threshold::Automatic,
            adjacency: Adjacency::Face,
            min_cluster_size: None,
        };
        let matrix = Matrix::from_rows(&values, 3)?;
        let whole = method.fit(&matrix, None, &context)?;
        let lattice = &whole.lattice;

        let parts = [Matrix::from_rows(&values[..cut], 3)?, Matrix::from_rows(&values[cut..], 3)?];
        let [first, second] = parts.each_ref().map(|part| lattice.count(part, None, &context));
        let merged = first?.merge(&second?, &context)?;
        prop_assert_eq!(&merged, &lattice.count(&matrix, None, &context)?);
        let mut labels = Vec::new();
        for resolution in method.resolve(lattice, &merged, &context)? {
            for part in &parts {
                labels.extend(resolution.predict(lattice, part, &context)?);
            }
        }
        prop_assert_eq!(labels, whole.labels);
    }
}
