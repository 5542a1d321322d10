use coterie_kernels::{Hits, Norm, TILE, lanes_of, level, nearest_in_tile, not_above, tile_box};
use proptest::{prelude::*, sample::select};

use crate::tables::*;
use crate::{has, tiled};

fn orders() -> impl Strategy<Value = f64> {
    select(&[2.0, 1.0, f64::INFINITY, 3.0, 0.5, 2.5])
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn measure_is_right_with_the_same_bits_at_every_level(
        recipe in recipes(lengths(200), widths()),
        p in orders(),
    ) {
        let (table, point) = (recipe.table(), recipe.others(1).values);
        let (weights, tiles) = (recipe.random().weights(table.width), tiled(&table).0);
        let (norm, mut first) = (Norm::new(p, table.width, weights.as_deref()), None);
        level::for_each(|| {
            let mut out = vec![[0.0; TILE]; table.len.div_ceil(TILE)];
            norm.measure(&point, tiles.columns(), &mut out);
            let (mut several, other) = (vec![[0.0; TILE]; 4 * out.len()], table.row(0));
            norm.measure_several([other, other, &point, other], tiles.columns(), &mut several);
            assert_eq!(several[2 * out.len()..3 * out.len()], out);
            let mut roots = out.clone();
            norm.roots(&mut roots);
            for row in 0..table.len {
                let expected = reduced(p, weights.as_deref(), &point, table.row(row));
                assert_close(out.as_flattened()[row], expected, 1e-12);
                assert_close(roots.as_flattened()[row], norm.root(expected), 3e-12);
            }
            assert_eq!(first.get_or_insert((out.clone(), roots.clone())), &(out, roots));
        });
    }

    #[test]
    fn probes_are_inclusive_and_boxes_lose_no_pair(
        recipe in recipes(1..=TILE, widths()),
        p in orders(),
    ) {
        let (table, mut random, width) = (recipe.table(), recipe.random(), recipe.width);
        let others = recipe.others([1, 2, TILE][random.below(3)]);
        let (queries, targets) = (tiled(&table).0, tiled(&others).0);
        let (queries, targets) = (queries.columns(), targets.columns());
        let norm = Norm::new(p, width, random.weights(width).as_deref());
        level::for_each(|| {
            let [ours, theirs] = [queries, targets].map(|tile| {
                let mut bounds = vec![[0.0; 8]; 2 * width.div_ceil(8)];
                let (low, high) = bounds.as_flattened_mut().split_at_mut(width.next_multiple_of(8));
                tile_box(tile, low, high);
                bounds
            });
            let mut exact = [[0.0; TILE]; TILE];
            for lane in 0..TILE {
                norm.measure(table.row(lane.min(table.len - 1)), targets, &mut exact[lane..=lane]);
            }
            let (near, far) = norm.between(&ours, &theirs);
            assert!(exact.as_flattened().iter().all(|value| (near..=far).contains(value)));
            let least = exact.map(|row| row.into_iter().fold(f64::INFINITY, f64::min));
            assert_eq!(norm.reaching(queries, &least, &theirs), u64::MAX);
            if others.len == 1 {
                // The box is one point, so the bounds must be tight too.
                assert!(table.len > 1 || far <= 1.001 * near);
                let short = least.map(|least| (0.999 * least).next_down());
                assert_eq!(norm.reaching(queries, &short, &theirs), 0);
            }

            let (radii, active) = (exact.map(|row| row[random.below(TILE)]), random.bits());
            for keep in [false, true] {
                let mut hits = Hits::default();
                norm.probe(queries, active, &radii, targets, keep, &mut hits);
                for lane in lanes_of(active) {
                    let (within, radius) = (hits.within[lane], radii[lane]);
                    assert!((0..TILE).all(|at| has(within, at) == (exact[lane][at] <= radius)));
                    assert_eq!(not_above(&exact[lane], radius), within);
                    assert!(!keep || hits.reduced[lane] == exact[lane]);
                }
            }
        });
    }

    #[test]
    fn powers_are_accurate(p in 0.05..40f64, exponent in -990.0..990f64, whole in 1..8u32) {
        let base = (exponent / p.max(1.0)).exp2();
        level::for_each(|| {
            let norm = Norm::new(p, 1, None);
            assert_close(norm.reduce(base), base.powf(p), 1e-12);
            assert_eq!([0.0, 1.0].map(|base| norm.reduce(base)), [0.0, 1.0]);
            assert_eq!(Norm::new(whole.into(), 1, None).reduce(7.0), 7u32.pow(whole).into());
        });
    }

    #[test]
    fn the_first_nearest_candidate_wins(recipe in recipes(1..=TILE, 1..8usize), k in 1..20usize) {
        let (table, centres) = (recipe.table(), recipe.others(k));
        let (tile, expected) = (tiled(&table).0, nearest(&table.rows(), &centres.values));
        level::for_each(|| {
            let found = nearest_in_tile(tile.columns(), &centres.values, &centres.row_numbers());
            assert_eq!(found[..table.len], expected);
        });
    }
}
