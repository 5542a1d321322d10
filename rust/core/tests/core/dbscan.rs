use coterie::data::Weights;
use coterie::density::{CoreIndex, Dbscan, NOISE};
use coterie::distance::Space;
use coterie::level;
use proptest::prelude::*;

use crate::spaces::*;
use crate::tables::*;
use crate::{components, threads};

/// The cluster of each core, numbered by first row, and noise for the other rows.
fn label_cores(
    pairs: &[Vec<f64>],
    radius: f64,
    min_samples: usize,
    weights: Option<&[f64]>,
) -> Vec<i32> {
    let (len, weights) = (pairs.len(), Weights::new(weights, pairs.len()).unwrap());
    let weight = |row: &Vec<f64>| {
        (0..len).filter(|&to| row[to] <= radius).map(|to| weights.of(to)).sum::<f64>()
    };
    let is_core: Vec<_> = pairs.iter().map(|row| weight(row) >= min_samples as f64).collect();
    let roots = components(len, |a, b| is_core[a] && is_core[b] && pairs[a][b] <= radius);
    let firsts: Vec<_> = (0..len).filter(|&row| is_core[row] && roots[row] == row).collect();
    roots.iter().map(|root| firsts.binary_search(root).map_or(NOISE, |at| at as i32)).collect()
}

/// Each row must have the label of its nearest core: on a tie, the one with the lowest values or,
/// where rows have none, the one in the cluster with most cores.
fn check_labels(
    labels: &[i32],
    pairs: &[Vec<f64>],
    radius: f64,
    cores: &[i32],
    fitted: &Space<'_>,
) {
    let size = |core: usize| cores.iter().filter(|&&label| label == cores[core]).count();
    let sizes = Vec::from_iter((0..cores.len()).map(size));
    assert_eq!(labels.len(), pairs.len());
    for (&label, distances) in labels.iter().zip(pairs) {
        let near = (0..cores.len()).filter(|&row| cores[row] != NOISE && distances[row] <= radius);
        let best = near.clone().min_by(|&a, &b| {
            let tie = || fitted.compare_rows(a, b).unwrap_or(sizes[b].cmp(&sizes[a]));
            distances[a].total_cmp(&distances[b]).then_with(tie)
        });
        // On many columns, the order of a sum settles near ties.
        let is_wide = matches!(fitted, Space::Vectors(vectors) if vectors.rows().width >= 8);
        let ties =
            |row: usize| best.is_some_and(|best| distances[row] <= distances[best] * (1.0 + 1e-14));
        let is_tied = is_wide && near.clone().any(|row| cores[row] == label && ties(row));
        assert!(label == best.map_or(NOISE, |core| cores[core]) || is_tied);
    }
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn fit_and_predict_follow_the_definition(
        recipe in recipes(lengths(400), prop_oneof![1..4usize, widths()]),
        kind in kinds(),
        min_samples in 1..12usize,
        is_auto in prop::bool::weighted(0.2),
    ) {
        let (table, others, mut random) = (recipe.table(), recipe.others(70), recipe.random());
        let (Some(space), Some(queries)) = (kind.space(&table), kind.space(&others)) else {
            return Ok(());
        };
        let (pairs, outside) = (all_pairs(&space, &space), all_pairs(&queries, &space));
        let eps = space.expand(some_radius(recipe, kind, &pairs, &mut random)).max(1e-90);
        let is_auto = is_auto && recipe.width < 8 && recipe.len > 30;
        let (dbscan, weights) =
            (Dbscan { eps: (!is_auto).then_some(eps), min_samples }, random.weights(table.len));
        let first = dbscan.fit(&space, weights.as_deref(), &threads(1))?;
        let radius = space.reduce(first.eps);
        let cores = label_cores(&pairs, radius, min_samples, weights.as_deref());
        assert!(first.cores.iter().eq((0..table.len).filter(|&row| cores[row] != NOISE)));
        assert!(!is_auto || first.cores.count() > 0);
        check_labels(&first.labels, &pairs, radius, &cores, &space);
        level::for_each(|| {
            let context = threads(3);
            assert_eq!(
                dbscan.fit(&space, weights.as_deref(), &context).unwrap().labels,
                first.labels
            );
            let fitted = CoreIndex::new(space.clone(), cores.clone(), first.eps, &context).unwrap();
            assert_eq!(fitted.predict(&space, &context).unwrap(), first.labels);
            check_labels(
                &fitted.predict(&queries, &context).unwrap(),
                &outside,
                radius,
                &cores,
                &space,
            );
        });
    }

    #[test]
    fn given_distances_follow_the_definition(
        recipe in recipes(lengths(200), 1..4usize),
        min_samples in 1..12usize,
    ) {
        let (table, mut random, kind) = (recipe.table(), recipe.random(), Kind::Norm(1.0));
        let pairs = kind.space(&table).map(|space| all_pairs(&space, &space)).unwrap();
        let eps = some_radius(recipe, kind, &pairs, &mut random).max(1e-90);
        let weights = random.weights(table.len);
        let cores = label_cores(&pairs, eps, min_samples, weights.as_deref());
        each_precomputed(&pairs, eps, |space| {
            let fit =
                Dbscan { eps: Some(eps), min_samples }.fit(space, weights.as_deref(), &threads(3));
            check_labels(&fit.unwrap().labels, &pairs, eps, &cores, space);
        });
    }
}
