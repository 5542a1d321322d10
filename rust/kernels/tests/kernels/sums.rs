use coterie_kernels::{Rows, Sums, level};
use proptest::prelude::*;

use crate::tables::*;

proptest! {
    #![proptest_config(config(40))]

    /// On whole numbers the plain sums are exact, so the means must agree to the bit.
    #[test]
    fn sums_follow_moving_rows(recipe in recipes(lengths(2500), widths()), k in 1..6usize) {
        let table = Recipe { pattern: Pattern::Lattice, ..recipe }.table();
        let (mut random, len) = (recipe.random(), table.len);
        let weights = random.weights(len);
        let weight = |row: usize| weights.as_ref().map_or(1.0, |all| all[row]);
        level::for_each(|| {
            let (mut sums, mut counted) = (Sums::new(k, table.width), vec![Sums::NOWHERE; len]);
            let (rows, mut mean) = (table.rows(), vec![0.0; table.width]);
            for _ in 0..3 {
                let labels: Vec<u32> = (0..len).map(|_| random.below(k) as u32).collect();
                let (cut, mut change) = (random.below(len), Sums::new(k, table.width));
                sums.follow(&rows, weights.as_deref(), 0, &mut counted[..cut], &labels[..cut]);
                change.follow(&rows, weights.as_deref(), cut, &mut counted[cut..], &labels[cut..]);
                sums.merge(&change);
                assert_eq!(counted, labels);
            }
            assert_eq!(sums.total().weight(0), (0..len).map(weight).sum());
            for cluster in 0..k {
                let is_member = |&row: &usize| counted[row] == cluster as u32 && weight(row) > 0.0;
                let members = || (0..len).filter(is_member);
                let total: f64 = members().map(weight).sum();
                assert_eq!(sums.sizes()[cluster], members().count() as i64);
                assert_eq!(sums.weight(cluster), total);
                sums.mean(cluster, &mut mean);
                for column in (0..table.width).filter(|_| total > 0.0) {
                    let sum: f64 = members().map(|row| weight(row) * table.row(row)[column]).sum();
                    assert_eq!(mean[column], sum / total);
                }
            }
        });
    }

    #[test]
    fn the_mean_of_copies_is_that_row(value in -1e9..1e9f64, len in 1..500usize) {
        level::for_each(|| {
            let (mut sums, mut mean, values) = (Sums::new(1, 1), [0.0], vec![value; len]);
            sums.follow(
                &Rows::of(&values, 1),
                None,
                0,
                &mut vec![Sums::NOWHERE; len],
                &vec![0; len],
            );
            sums.mean(0, &mut mean);
            assert_eq!(mean, [value]);
        });
    }
}

#[test]
fn a_huge_row_leaves_no_trace() {
    level::for_each(|| {
        let (mut sums, mut counted, mut mean) = (Sums::new(2, 1), [Sums::NOWHERE; 3], [0.0]);
        for labels in [[0, 0, 0], [0, 1, 0]] {
            sums.follow(&Rows::of(&[1.0, 1e100, 2.0], 1), None, 0, &mut counted, &labels);
        }
        sums.mean(0, &mut mean);
        assert_eq!(mean, [1.5]);
    });
}
