//! Distances under every metric, and the cases that the index and DBSCAN are tried on.

use std::sync::Arc;

use coterie::data::{Floats, Matrix, SparseRows};
use coterie::distance::{EARTH_RADIUS, Metric, Space, pairwise};
use coterie::level;
use proptest::{prelude::*, sample::select};

use crate::tables::*;
use crate::threads;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Norm(f64),
    Weighted(f64),
    Squared,
    Cosine,
    Correlation,
    Function,
}

pub(crate) const EUCLIDEAN: Kind = Kind::Norm(2.0);

pub(crate) fn kinds() -> impl Strategy<Value = Kind> {
    use Kind::*;
    let orders = || select(&[1.0, 2.0, f64::INFINITY, 3.0, 0.5]);
    prop_oneof![
        4 => Just(EUCLIDEAN),
        2 => orders().prop_map(Norm),
        1 => orders().prop_map(Weighted),
        2 => select(&[Squared, Cosine, Correlation, Function]),
    ]
}

fn column_weights(width: usize) -> Vec<f64> {
    (0..width).map(|column| [2.0, 0.0, 0.25][column % 3]).collect()
}

pub(crate) fn matrix(table: &Table) -> Matrix<'_> {
    Matrix::new(table.rows().values, table.width, table.rows().layout, &threads(1)).unwrap()
}

impl Kind {
    /// `None` if a row has no direction under a metric that needs one.
    pub(crate) fn space(self, table: &Table) -> Option<Space<'_>> {
        let metric = match self {
            EUCLIDEAN => Metric::Euclidean,
            Self::Norm(1.0) => Metric::Manhattan,
            Self::Norm(f64::INFINITY) => Metric::Chebyshev,
            Self::Norm(p) => Metric::Minkowski { p, weights: None },
            Self::Weighted(p) => {
                Metric::Minkowski { p, weights: Some(column_weights(table.width)) }
            }
            Self::Squared => Metric::SquaredEuclidean,
            Self::Cosine => Metric::Cosine,
            Self::Correlation => Metric::Correlation,
            Self::Function => Metric::Function(Arc::new(move |a, b| Ok(self.distance(a, b)))),
        };
        let space = Space::new(matrix(table), &metric, &threads(1));
        space.inspect_err(|error| assert!(error.to_string().contains("no direction"))).ok()
    }

    fn distance(self, a: &[f64], b: &[f64]) -> f64 {
        let root =
            |reduced: f64, p: f64| if p.is_finite() { reduced.powf(1.0 / p) } else { reduced };
        let unit = |row: &[f64]| {
            let shift = if self == Self::Cosine { 0.0 } else { row[0] };
            let mean = row.iter().map(|value| value - shift).sum::<f64>() / row.len() as f64;
            let mean = if self == Self::Cosine { 0.0 } else { mean };
            let centred = row.iter().map(|value| value - shift - mean);
            let length = centred.clone().fold(0.0, f64::hypot);
            Vec::from_iter(centred.map(|value| value / length))
        };
        match self {
            Self::Norm(p) => root(reduced(p, None, a, b), p),
            Self::Weighted(p) => root(reduced(p, Some(&column_weights(a.len())), a, b), p),
            Self::Squared => reduced(2.0, None, a, b),
            Self::Function => (a[0] - b[0]).abs(),
            _ => 1.0 - unit(a).iter().zip(unit(b)).map(|(a, b)| a * b).sum::<f64>(),
        }
    }
}

/// The reduced distance from each query to each target, by measuring every pair.
pub(crate) fn all_pairs(queries: &Space<'_>, targets: &Space<'_>) -> Vec<Vec<f64>> {
    let block = targets.gather((0..targets.n_targets() as u32).collect(), &threads(1)).unwrap();
    let from = |row| {
        let mut out = vec![[0.0; 64]; block.n_tiles()];
        targets.measure((queries, &[row]), (&block, 0..block.n_tiles()), &mut out).unwrap();
        out.as_flattened()[..targets.n_targets()].to_vec()
    };
    (0..queries.n_rows() as u32).map(from).collect()
}

/// A reduced radius that holds few rows or many. It is exactly the distance of some pair, unless
/// the order of a sum could decide whether that pair is inside.
pub(crate) fn some_radius(
    recipe: Recipe,
    kind: Kind,
    pairs: &[Vec<f64>],
    random: &mut Random,
) -> f64 {
    let mut sorted = pairs[random.below(pairs.len())].clone();
    sorted.sort_by(f64::total_cmp);
    let rank = [1, 2, 4, 9, 30, sorted.len() / 2, sorted.len()][random.below(7)];
    let is_whole = recipe.pattern == Pattern::Lattice && kind == EUCLIDEAN;
    sorted[rank.min(sorted.len() - 1)]
        * if recipe.width < 8 || is_whole { 1.0 } else { 1.0 + 3e-13 }
}

/// Runs `test` on given distances: all of them, and then only those within `radius`.
pub(crate) fn each_precomputed(pairs: &[Vec<f64>], radius: f64, mut test: impl FnMut(&Space<'_>)) {
    let (width, context) = (pairs[0].len(), threads(1));
    let dense = Matrix::from_vec(pairs.concat(), width, &context).unwrap();
    test(&Space::new(dense, &Metric::Precomputed, &context).unwrap());
    let (mut starts, mut stored) = (vec![0], (Vec::new(), Vec::new()));
    for row in pairs {
        stored.extend((0..).zip(row.iter().copied()).filter(|entry| entry.1 <= radius));
        starts.push(stored.0.len());
    }
    let graph = SparseRows::new(&starts, &stored.0, Floats::F64(&stored.1), width, &context);
    test(&Space::sparse(graph.unwrap(), &Metric::Precomputed, &context).unwrap());
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn pairwise_follows_the_formula(
        recipe in recipes(prop_oneof![9 => lengths(130), 1 => 1020..1030usize], widths()),
        n_queries in lengths(70),
        kind in kinds(),
    ) {
        let (targets, queries) = (recipe.table(), recipe.others(n_queries));
        let (Some(from), Some(to)) = (kind.space(&queries), kind.space(&targets)) else {
            return Ok(());
        };
        let first = pairwise(&from, &to, &threads(1)).unwrap();
        assert_eq!(first.len(), queries.len * targets.len);
        for (at, &found) in first.iter().enumerate() {
            let expected =
                kind.distance(queries.row(at / targets.len), targets.row(at % targets.len));
            match kind {
                // A far row's mean is rounded to the precision of its values.
                Kind::Correlation if recipe.far => assert!((found - expected).abs() < 1e-3),
                Kind::Cosine | Kind::Correlation => assert!((found - expected).abs() < 1e-13),
                _ => assert_close(found, expected, 3e-12),
            }
        }
        level::for_each(|| assert_eq!(pairwise(&from, &to, &threads(3)).unwrap(), first));
    }

    #[test]
    fn arcs_follow_the_haversine_formula(
        a in (-90.0..=90f64, -180.0..=180f64),
        b in (-90.0..=90f64, -180.0..=180f64),
    ) {
        let degrees = [a.0, a.1, b.0, b.1];
        let radians @ [north_a, east_a, north_b, east_b] = degrees.map(f64::to_radians);
        let haversine = |angle: f64| (angle / 2.0).sin().powi(2);
        let sum = haversine(north_a - north_b)
            + north_a.cos() * north_b.cos() * haversine(east_a - east_b);
        for (values, metric, radius) in
            [(radians, Metric::Haversine, 1.0), (degrees, Metric::GreatCircle, EARTH_RADIUS)]
        {
            let space = Space::new(Matrix::from_rows(&values, 2)?, &metric, &threads(1))?;
            let found = pairwise(&space, &space, &threads(1))?[1];
            assert_close(found, 2.0 * radius * sum.sqrt().asin(), 1e-10);
            assert_close(space.expand(space.reduce(found)), found, 1e-10);
        }
    }
}
