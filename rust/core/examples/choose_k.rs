//! Clusters points from Rust alone, and picks k by the silhouette: `cargo run --example choose_k`.

use coterie::Context;
use coterie::data::Matrix;
use coterie::distance::{Metric, Space};
use coterie::evaluation::{Noise, Partition, silhouette_score};
use coterie::partitioning::KMeans;

fn main() -> coterie::Result<()> {
    let centres = [[0.0, 0.0], [8.0, 1.0], [3.0, 9.0], [12.0, 10.0]];
    let spiral = |at: u32| {
        let (radius, angle) = ((f64::from(at) / 500.0).sqrt(), f64::from(at) * 2.4);
        centres.map(|[x, y]| [x + radius * angle.cos(), y + radius * angle.sin()])
    };
    let values: Vec<f64> = (0..500).flat_map(spiral).flatten().collect();

    let context = Context::new();
    let space = Space::new(Matrix::from_rows(&values, 2)?, &Metric::Euclidean, &context)?;
    let mut best = (0, f64::NEG_INFINITY);
    for k in 2..=6 {
        let fit = KMeans::new(k).fit(&space, None, &context)?;
        let labels: Vec<i64> = fit.labels.iter().map(|&label| label.into()).collect();
        let partition = Partition::new(&labels, Noise::Cluster, &context)?;
        let score = silhouette_score(&space, &partition, None, &context)?;
        println!("k = {k}: inertia {:.0}, silhouette {score:.2}", fit.inertia);
        best = if score > best.1 { (k, score) } else { best };
    }
    assert_eq!(best.0, centres.len());
    Ok(())
}
