use coterie::data::{Floats, Matrix};
use coterie::distance::{Metric, Space, pairwise};
use coterie::level;
use coterie::partitioning::{KMedoids, MedoidStart, SwapRule};
use proptest::prelude::*;

use crate::spaces::*;
use crate::tables::*;
use crate::threads;

/// FasterPAM with every distance at hand and nothing passed over.
fn plain_fasterpam(distances: &[f64], weights: &[f64], mut medoids: Vec<usize>) -> Vec<u32> {
    let len = weights.len();
    let nearest = |medoids: &[usize], row: usize| {
        medoids.iter().map(|medoid| distances[medoid * len + row]).fold(f64::INFINITY, f64::min)
    };
    let (mut candidate, mut waited) = (0, 0);
    while waited < len {
        medoids.sort_unstable();
        let changes = (0..medoids.len()).map(|leaving| {
            let mut trial = medoids.clone();
            trial[leaving] = candidate;
            let rises =
                (0..len).map(|row| (nearest(&trial, row) - nearest(&medoids, row)) * weights[row]);
            rises.fold((0.0, 0.0, leaving), |(loss, gain, _), rise| {
                (loss + rise.max(0.0), gain + (-rise).max(0.0), leaving)
            })
        });
        let (loss, gain, leaving) = changes.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        waited += 1;
        if loss < gain * (1.0 - (len + 4096) as f64 * f64::EPSILON) {
            (medoids[leaving], waited) = (candidate, 0);
        }
        candidate = (candidate + 1) % len;
    }
    medoids.sort_unstable();
    medoids.into_iter().map(|row| row as u32).collect()
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn fasterpam_makes_the_plain_swaps(recipe in recipes(9..330usize, widths()), kind in kinds(), k in 1..9usize) {
        let (table, mut random) = (recipe.table(), recipe.random());
        let Some(space) = kind.space(&table).filter(|space| space.check_for_fitting().is_ok()) else { return Ok(()) };
        let weights = Vec::from_iter((0..table.len).map(|_| 1.0 + random.below(3) as f64));
        let distances = pairwise(&space, &space, &threads(1)).unwrap();
        let expected = plain_fasterpam(&distances, &weights, (0..k).collect());
        let are_apart = |&a: &u32| expected.iter().all(|&b| a == b || distances[a as usize * table.len + b as usize] > 0.0);
        // Medoids that are copies of each other are dropped.
        if expected.iter().all(are_apart) {
            let method = KMedoids { start: MedoidStart::Given((0..k as u32).collect()), ..KMedoids::new(k) };
            level::for_each(|| {
                assert_eq!(method.fit(&space, Some(&weights), &threads(3)).unwrap().medoids, expected);
            });
        }
    }

    #[test]
    fn a_condensed_matrix_reads_as_the_square(seed: u64, len in 2..200usize) {
        let (mut random, context) = (Random::new(seed), threads(1));
        let (mut square, mut half) = (vec![0.0; len * len], Vec::new());
        for (a, b) in (0..len).flat_map(|a| (a + 1..len).map(move |b| (a, b))) {
            let distance = random.below(1000) as f32;
            (square[a * len + b], square[b * len + a]) = (distance.into(), distance.into());
            half.push(distance);
        }
        let dense = Space::new(Matrix::from_rows(&square, len).unwrap(), &Metric::Precomputed, &context);
        for space in [dense.unwrap(), Space::condensed(Floats::F32(&half), &context).unwrap()] {
            assert!(pairwise(&space, &space, &context).unwrap() == square);
            let [listed, targets] = [(); 2].map(|()| Vec::from_iter((0..70).map(|_| random.below(len) as u32)));
            let (block, mut out) = (space.gather(targets.clone(), &context).unwrap(), [[0.0; 64]; 140]);
            space.measure((&space, &listed), (&block, 0..2), &mut out).unwrap();
            for (&row, out) in listed.iter().zip(out.as_flattened().chunks(128)) {
                assert!(targets.iter().zip(out).all(|(&to, &out)| out == square[row as usize * len + to as usize]));
            }
        }
    }
}

#[test]
fn ten_points_cost_19_after_build_and_18_after_swap() {
    let points = [2, 6, 3, 4, 3, 8, 4, 7, 6, 2, 6, 4, 7, 3, 7, 4, 8, 5, 7, 6].map(f64::from);
    let context = threads(1);
    let space =
        Space::new(Matrix::from_rows(&points, 2).unwrap(), &Metric::Manhattan, &context).unwrap();
    let pam = |max_iter| KMedoids {
        rule: SwapRule::Best,
        start: MedoidStart::Build,
        max_iter,
        ..KMedoids::new(2)
    };
    assert_eq!(
        [0, 9].map(|rounds| pam(rounds).fit(&space, None, &context).unwrap().inertia),
        [19.0, 18.0]
    );
}
