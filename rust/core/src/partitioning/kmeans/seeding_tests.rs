//! Greedy k-means++ against the plain algorithm, on the same random stream.

#[path = "../../../../kernels/tests/kernels/tables.rs"]
mod tables;

use proptest::prelude::*;

use super::seeding::plus_plus;
use crate::data::{Matrix, Weights};
use crate::distance::{Metric, Space};
use crate::neighbors::{Assigner, Assignment};
use crate::rng::Rng;
use crate::{Context, level};
use tables::*;

/// The rows picked, up to the first pick that the order of a sum could decide.
fn plain(table: &Table, weights: &Weights<'_>, count: usize, rng: &mut Rng) -> Vec<f64> {
    let mut draw = |squared: &[f64]| {
        let costs = || (0..table.len).map(|row| squared[row] * weights.of(row));
        let (target, mut total) = (rng.uniform() * costs().sum::<f64>(), 0.0);
        let passes = |cost| {
            total += cost;
            total > target
        };
        table.row(costs().position(passes).unwrap_or(0))
    };
    let mut centres = draw(&vec![1.0; table.len]).to_vec();
    let mut squared = squared_to(&table.rows(), &centres);
    for _ in 1..count {
        let trials = (0..2 * (2 + (count as f64).ln() as usize)).map(|_| {
            let trial = draw(&squared);
            let to_trial = squared_to(&table.rows(), trial);
            let gain = |row: usize| (squared[row] - to_trial[row]).max(0.0) * weights.of(row);
            ((0..table.len).map(gain).sum::<f64>(), trial, to_trial)
        });
        let trials: Vec<_> = trials.collect();
        let best = trials.iter().min_by(|a, b| b.0.total_cmp(&a.0)).unwrap();
        let is_rival = |gain: f64| gain != best.0 && gain > best.0 * (1.0 - 1e-13);
        if trials.iter().any(|trial| is_rival(trial.0)) {
            break;
        }
        centres.extend(best.1);
        squared.iter_mut().zip(&best.2).for_each(|(old, new)| *old = old.min(*new));
    }
    centres
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn plus_plus_picks_what_the_plain_algorithm_picks(
        recipe in recipes(
            prop_oneof![1 => 1..12usize, 8 => lengths(400), 1 => 12_000..14_000usize],
            widths(),
        ),
        count in 1..12usize,
    ) {
        let (table, context) = (recipe.table(), Context::new().with_threads(3));
        let (rows, weights) = (table.rows(), recipe.random().weights(table.len));
        let weights = Weights::new(weights.as_deref(), table.len)?;
        let matrix = Matrix::new(rows.values, rows.width, rows.layout, &context)?;
        let Space::Vectors(vectors) = Space::new(matrix, &Metric::Euclidean, &context)? else {
            unreachable!()
        };
        let stream = || Rng::new(recipe.seed, 0);
        let expected = plain(&table, &weights, count, &mut stream());
        level::for_each(|| {
            let assigner = Assigner::new(&vectors, (count, &[]), 2, &context).unwrap();
            let mut run = Assignment::new(table.len);
            let source = (assigner.points(), assigner.sketch(&mut run, &context).unwrap());
            let found = plus_plus(source, &weights, count, &mut stream(), &context).unwrap();
            assert_eq!(found.len(), count * table.width);
            assert_eq!(found[..expected.len()], expected);
        });
    }
}
