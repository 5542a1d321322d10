use coterie_kernels::{Hits, Panels, Stretch, TILE, Tally, later_than, level};
use proptest::prelude::*;

use crate::tables::*;
use crate::{has, tiled};

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn products_are_accurate_unless_they_say_otherwise(recipe in recipes(1..=TILE, widths())) {
        let (queries, targets, width) = (recipe.table(), recipe.others(2 * TILE), recipe.width);
        let (origin, mut first) = (queries.row(0), None);
        level::for_each(|| {
            let (mut ours, mut theirs) = (Panels::new(1, width), Panels::new(2, width));
            ours.fill(tiled(&queries).0.columns(), origin);
            theirs.fill(tiled(&targets).0.columns(), origin);
            let mut out = vec![[0.0; TILE]; 3 * TILE];
            let unreliable = theirs.distances(1, &ours, (&mut out, 3));
            assert!(!has(unreliable, 0), "nothing cancels at the origin");
            let reliable = (0..queries.len).filter(|&query| !has(unreliable, query));
            for (query, lane) in reliable.clone().flat_map(|query| (0..TILE).map(move |at| (query, at))) {
                let expected = reduced(2.0, None, queries.row(query), targets.row(TILE + lane));
                assert_close(out[3 * query][lane], expected.sqrt(), 2e-12);
            }
            let found = (unreliable, Vec::from_iter(reliable.map(|query| out[3 * query])));
            assert_eq!(first.get_or_insert(found.clone()), &found);
        });
    }

    #[test]
    fn tallies_add_up_clusters_either_way_round(seed in any::<u64>(), rarity in 1..40usize) {
        let (mut random, mut clusters) = (Random::new(seed), [0u32; TILE]);
        (1..TILE).for_each(|at| clusters[at] = clusters[at - 1] + u32::from(random.below(rarity) == 0));
        let distances: Vec<[f64; TILE]> =
            (0..TILE).map(|_| std::array::from_fn(|_| random.uniform())).collect();
        let transposed = Vec::from_iter((0..TILE).map(|to| std::array::from_fn(|at| distances[at][to])));
        let members = |cluster: u32| (0..TILE).filter(move |&at| clusters[at] == cluster);
        let stretches = |rows: std::ops::Range<usize>| {
            let stretch = |cluster: u32| {
                let (first, size) = (members(cluster).min().unwrap(), members(cluster).count());
                let closing = (first + size <= rows.end).then(|| 1.0 / size as f64);
                Stretch { rows: first.max(rows.start)..rows.end.min(first + size), cluster, closing }
            };
            Vec::from_iter((clusters[rows.start]..=clusters[rows.end - 1]).map(stretch))
        };
        let (cut, mut first) = (1 + random.below(TILE - 1), None);
        level::for_each(|| {
            let mut tally = Tally::new(&clusters);
            tally.take_down((&transposed, 1), &stretches(0..cut));
            tally.take_across(0..9, (&distances, 1), &stretches(cut..TILE));
            tally.take_across(9..TILE, (&distances[9..], 1), &stretches(cut..TILE));
            for row in 0..TILE {
                let total = |cluster| members(cluster).map(|at| distances[row][at]).sum::<f64>();
                let others = (0..=clusters[TILE - 1]).filter(|&other| other != clusters[row]);
                let means = others.map(|other| total(other) / members(other).count() as f64);
                assert_close(tally.own[row], total(clusters[row]), 1e-14);
                assert_close(tally.nearest[row].min(2.0), means.fold(2.0, f64::min), 1e-14);
            }
            let found = (tally.own, tally.nearest);
            assert_eq!(first.get_or_insert(found), &found);
        });
    }

    #[test]
    fn the_earliest_of_the_nearest_hits_is_kept(seed in any::<u64>()) {
        let (mut random, mut hits) = (Random::new(seed), Box::<Hits>::default());
        hits.reduced.as_flattened_mut().fill_with(|| random.below(20) as f64);
        hits.within.fill_with(|| random.bits() & random.bits() >> random.below(TILE));
        let mut rows = || std::array::from_fn::<u32, TILE, _>(|_| (random.below(200) << 24) as u32);
        let (targets, limits, held) = (rows(), rows(), rows());
        let (found, radii) = (random.bits(), std::array::from_fn(|_| random.below(9) as f64));
        level::for_each(|| {
            let (mut kept, mut shrunk) = (held, radii);
            hits.keep_earliest((found, &limits), &targets, (&mut kept, &mut shrunk));
            for lane in 0..TILE {
                let counts = |&at: &usize| has(found, lane) && has(hits.within[lane], at) && targets[at] < limits[lane];
                let offers = (0..TILE).filter(counts).map(|at| (hits.reduced[lane][at] as u32, targets[at]));
                let best = offers.fold((radii[lane] as u32, held[lane]), Ord::min);
                assert_eq!((shrunk[lane] as u32, kept[lane]), best);
                assert_eq!(has(later_than(&limits, targets[0]), lane), limits[lane] > targets[0]);
            }
        });
    }
}
