use coterie::data::{Matrix, Rows};
use coterie::distance::Space;
use coterie::level;
use coterie::neighbors::{Assigner, Assignment};
use coterie::partitioning::{KMeans, Start, nearest_centres};
use coterie_kernels::Sums;
use proptest::{prelude::*, sample::select};

use crate::spaces::*;
use crate::tables::*;
use crate::threads;

/// Assigns to centres that settle as in k-means, but for one jump and one row moved by hand.
/// Returns the `Debug` text of the plan and the state, if `passes` is unlimited.
fn check_assigner(recipe: Recipe, k: usize, passes: usize) -> String {
    let (table, pool, mut plan) = (recipe.table(), recipe.others(k), String::new());
    let Some(Space::Vectors(vectors)) = EUCLIDEAN.space(&table) else { unreachable!() };
    let (rows, mut centres, mut rounds) = (table.rows(), pool.values.clone(), Vec::new());
    for round in 0..9 {
        let labels = nearest(&rows, &centres);
        let moved = means(&rows, None, &labels, k).0;
        rounds.push((centres.clone(), labels));
        centres.iter_mut().zip(moved).filter(|to| !to.1.is_nan()).for_each(|(at, to)| *at = to);
        centres.rotate_left(if round == 5 { table.width } else { 0 });
    }
    level::for_each(|| {
        let context = threads(3);
        let assigner = Assigner::new(&vectors, (k, &pool.values), passes, &context).unwrap();
        assert!(assigner.nearest(&rounds[0].0, &context).unwrap() == rounds[0].1);
        let mut run = Assignment::new(table.len);
        for (round, (centres, expected)) in rounds.iter().enumerate() {
            if round == 8 {
                if passes == usize::MAX && plan.is_empty() {
                    plan = format!("{assigner:?} {run:?}");
                }
                run.set(table.len / 2, 0);
            }
            let moved = run.labels.iter().zip(expected).filter(|(a, b)| a != b).count();
            assert_eq!(assigner.assign(centres, &mut run, &context).unwrap(), moved);
            assert!(run.labels == *expected);
        }
    });
    plan
}

/// The weighted means, summed afresh, and whether every cluster has rows.
fn means(rows: &Rows<'_>, weights: Option<&[f64]>, labels: &[u32], k: usize) -> (Vec<f64>, bool) {
    let (mut sums, mut means) = (Sums::new(k, rows.width), vec![0.0; k * rows.width]);
    sums.follow(rows, weights, 0, &mut vec![Sums::NOWHERE; rows.len], labels);
    means.chunks_mut(rows.width).enumerate().for_each(|(cluster, mean)| sums.mean(cluster, mean));
    (means, !sums.sizes().contains(&0))
}

fn some_recipes() -> impl Strategy<Value = Recipe> {
    prop_oneof![3 => recipes(lengths(400), widths()), 1 => recipes(4000..7000usize, 1..3usize)]
}

#[test]
fn the_plans_for_many_rows_are_reached() {
    let plan =
        |len, width| check_assigner(Recipe::plain(len, width, Pattern::Blobs), 80, usize::MAX);
    assert!(plan(42_000, 2).contains("PruningTree"));
    assert!(!plan(3000, 8).contains("gaps: []"));
}

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn the_pruning_tree_is_exact(recipe in recipes(16_300..16_500usize, 1..3usize)) {
        check_assigner(recipe, 30, 100);
    }

    #[test]
    fn grouped_rows_are_assigned_exactly(recipe in recipes(1300..2500usize, widths())) {
        check_assigner(recipe, 80, 100);
    }
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn the_other_plans_are_exact(
        recipe in recipes(prop_oneof![1..12usize, lengths(700), lengths(700)], widths()),
        k in lengths(70),
        passes in select(&[1, 2, 100]),
    ) {
        check_assigner(recipe, k, passes);
    }

    #[test]
    fn a_given_start_follows_plain_lloyd(recipe in some_recipes(), k in 1..40usize) {
        let (table, weights) = (recipe.table(), recipe.random().weights(recipe.len));
        let (rows, weights, space) =
            (table.rows(), weights.as_deref(), EUCLIDEAN.space(&table).unwrap());
        let mut start: Vec<&[f64]> = Vec::new();
        for row in (0..table.len).filter(|&row| weights.is_none_or(|all| all[row] > 0.0)) {
            if start.len() < k && !start.contains(&table.row(row)) {
                start.push(table.row(row));
            }
        }
        let (k, start) = (start.len(), start.concat());
        let (mut centres, mut labels, mut n_iter) = (start.clone(), Vec::new(), 0);
        while n_iter < 8 {
            n_iter += 1;
            labels = nearest(&rows, &centres);
            // Plain Lloyd does not say what becomes of an empty cluster.
            let (moved, true) = means(&rows, weights, &labels, k) else { return Ok(()) };
            if std::mem::replace(&mut centres, moved) == centres {
                break;
            }
        }
        if recipe.single {
            centres.iter_mut().for_each(|value| *value = f64::from(*value as f32));
        }
        labels.copy_from_slice(&nearest(&rows, &centres));
        if !means(&rows, weights, &labels, k).1 {
            return Ok(());
        }
        let start = Start::Given(Matrix::from_rows(&start, table.width)?);
        let kmeans = KMeans { start, max_iter: 8, tol: 0.0, ..KMeans::new(k) };
        level::for_each(|| {
            let fit = kmeans.fit(&space, weights, &threads(3)).unwrap();
            assert!(fit.labels == labels);
            assert_eq!((fit.n_iter, fit.centres.len()), (n_iter, centres.len()));
            fit.centres.iter().zip(&centres).for_each(|(&a, &b)| assert_close(a, b, 1e-12));
        });
    }

    #[test]
    fn any_start_gives_one_consistent_answer(
        recipe in some_recipes(),
        k in 1..20usize,
        start in 0..3usize,
        max_iter in select(&[1, 20]),
    ) {
        let (table, weights, k) =
            (recipe.table(), recipe.random().weights(recipe.len), k.min(recipe.len));
        let (weights, space) = (weights.as_deref(), EUCLIDEAN.space(&table).unwrap());
        let weight = |row: usize| weights.map_or(1.0, |all| all[row]);
        // Equal centres leave every cluster but one to be repaired.
        let equal = Matrix::from_vec(table.row(0).repeat(k), table.width, &threads(1))?;
        let start = [Start::PlusPlus, Start::Random, Start::Given(equal)][start].clone();
        let kmeans = KMeans { start, max_iter, n_init: 2, seed: recipe.seed, ..KMeans::new(k) };
        let first = kmeans.fit(&space, weights, &threads(1))?;

        let mut distinct = Vec::from_iter(
            (0..table.len).filter(|&row| weight(row) > 0.0).map(|row| table.row(row)),
        );
        distinct.sort_by(|a, b| a.partial_cmp(b).unwrap());
        distinct.dedup();
        let found = first.centres.len() / table.width;
        assert_eq!(found, k.min(distinct.len()));
        assert!(means(&table.rows(), weights, &first.labels, found).1);
        assert!(first.labels == nearest(&table.rows(), &first.centres));
        let centres = Matrix::from_rows(&first.centres, table.width)?;
        let cost = |row| {
            reduced(2.0, None, table.row(row), &centres.rows().row(first.labels[row] as usize))
        };
        assert_close(first.inertia, (0..table.len).map(|row| weight(row) * cost(row)).sum(), 1e-12);
        level::for_each(|| {
            let fit = kmeans.fit(&space, weights, &threads(3)).unwrap();
            assert_eq!((&fit.centres, fit.inertia), (&first.centres, first.inertia));
            assert!(nearest_centres(&space, &centres, &threads(3)).unwrap() == first.labels);
        });
    }
}
