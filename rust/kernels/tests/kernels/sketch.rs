use coterie_kernels::{Frame, Precision, Sketcher, TILE, Tiles, Workspace, lanes_of, level};
use proptest::prelude::*;

use crate::has;
use crate::tables::*;

/// Runs `test` at each level and precision, in a frame that holds the rows of `tables`.
fn each_sketcher(tables: &[&Table], mut test: impl FnMut(&Sketcher)) {
    let origin = tables[0].row(0);
    let rows = tables.iter().flat_map(|table| table.values.chunks(table.width));
    let reach = rows.map(|row| reduced(f64::INFINITY, None, row, origin)).fold(0.0, f64::max);
    level::for_each(|| {
        for precision in [Precision::Float, Precision::Byte] {
            test(&Sketcher::new(Frame::new(origin.to_vec(), reach), precision));
        }
    });
}

fn sketch(sketcher: &Sketcher, table: &Table) -> Tiles<u32> {
    let mut tiles = sketcher.tiles(table.len);
    sketcher.pack(&table.rows(), &table.row_numbers(), tiles.columns_mut());
    tiles
}

/// The masks `may` and `must` of the active queries.
fn neighbours(
    sketcher: &Sketcher,
    (queries, active): (&Table, u64),
    radii: &[f64; TILE],
    targets: &Table,
) -> ([u64; TILE], [u64; TILE]) {
    let (queries, targets) = (sketch(sketcher, queries), sketch(sketcher, targets));
    let (mut may, mut must, work) = ([0; TILE], [0; TILE], &mut Workspace::new(TILE));
    let masks = (&mut may, &mut must);
    let queries = (queries.columns(), active);
    let found = sketcher.neighbours(queries, radii, targets.columns(), work, masks);
    lanes_of(!found).for_each(|lane| (may[lane], must[lane]) = (0, 0));
    (may, must)
}

fn some_widths() -> impl Strategy<Value = usize> {
    prop_oneof![9 => widths(), 1 => 100..600usize]
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn nearest_is_exact_while_centres_drift(
        recipe in recipes(prop_oneof![1..4usize, 1..=TILE, Just(TILE)], some_widths()),
        k in lengths(70),
    ) {
        let (table, pool, mut random) = (recipe.table(), recipe.others(k), recipe.random());
        let (rows, width) = (table.rows(), table.width);
        // In each round, a few centres go some of the way to a row.
        let mut rounds = vec![pool.values.clone()];
        for round in 0..8 {
            let mut centres = rounds[round].clone();
            for centre in centres.chunks_mut(width) {
                let share = [0.0, 0.0, 0.0, 1e-7, 0.02, 0.5, 1.0][random.below(4 + round / 2)];
                let goal = table.row(random.below(table.len));
                centre.iter_mut().zip(goal).for_each(|(at, goal)| *at += share * (goal - *at));
            }
            rounds.push(centres);
        }
        let expected: Vec<_> = rounds.iter().map(|centres| nearest(&rows, centres)).collect();
        each_sketcher(&[&table, &pool], |sketcher| {
            let (tile, listed) = (sketch(sketcher, &table), table.row_numbers());
            let (tile, work) = ((tile.columns(), &rows, &listed[..]), &mut Workspace::new(k));
            let (mut kept, mut fresh) = (vec![0; table.len], vec![0; table.len]);
            let mut gaps = vec![0.0; k.next_multiple_of(16)];
            for (round, expected) in expected.iter().enumerate() {
                let mut centres = sketcher.centres(&rounds[round]);
                sketcher.nearest(tile, &centres, None, work, &mut fresh);
                sketcher.note_drift(&mut centres, &rounds[round.saturating_sub(1)]);
                sketcher.nearest(tile, &centres, Some(&mut gaps), work, &mut kept);
                assert_eq!((&fresh, &kept), (expected, expected));
            }
        });
    }

    #[test]
    fn gains_are_bounded_and_no_row_is_missed(
        recipe in recipes(lengths(200), some_widths()),
        k in 1..15usize,
    ) {
        let (table, trials, mut random) = (recipe.table(), recipe.others(k), recipe.random());
        let n_tiles = table.len.div_ceil(TILE);
        let squared: Vec<_> =
            (0..k).map(|trial| squared_to(&table.rows(), trials.row(trial))).collect();
        // The first trial gains as little as a row can.
        let current: Vec<_> = squared[0].iter().map(|squared| squared.next_up()).collect();
        let weights = random.weights(n_tiles * TILE);
        let weights: Option<Vec<_>> =
            weights.map(|all| all.iter().map(|&w| w as f32 / 4.0).collect());
        let weight = |row: usize| weights.as_ref().map_or(1.0, |all| f64::from(all[row]));
        each_sketcher(&[&table, &trials], |sketcher| {
            let mut ceilings: Vec<_> = current.iter().map(|&it| sketcher.bound_above(it)).collect();
            ceilings.resize(n_tiles * TILE, 0.0);
            let known = (ceilings.as_chunks().0, weights.as_ref().map(|all| all.as_chunks().0));
            let (tiles, trials) = (sketch(sketcher, &table), sketcher.centres(&trials.values));
            let (mut masks, work) = (vec![0; n_tiles * k], &mut Workspace::new(k));
            let bounds = sketcher.gains(tiles.columns(), known, &trials, work, &mut masks);
            for trial in 0..k {
                let mut gain = 0.0;
                for row in (0..table.len).filter(|&row| squared[trial][row] < current[row]) {
                    assert!(has(masks[row / TILE * k + trial], row % TILE));
                    gain += weight(row) * (current[row] - squared[trial][row]);
                }
                assert!(gain <= bounds[trial], "{gain:e} > {:e}", bounds[trial]);
            }
        });
    }

    #[test]
    fn neighbours_lie_between_must_and_may(recipe in recipes(Just(TILE), some_widths())) {
        let (targets, queries, mut random) = (recipe.table(), recipe.others(TILE), recipe.random());
        let exact: Vec<_> =
            (0..TILE).map(|lane| squared_to(&targets.rows(), queries.row(lane))).collect();
        let radii = std::array::from_fn(|lane| {
            let tie = exact[lane][random.below(TILE)];
            [tie, tie, tie.next_down().max(0.0), 0.0, f64::INFINITY][random.below(5)]
        });
        // Queries beyond the frame keep the promise of `may` alone.
        for framed in [&[&targets, &queries][..], &[&targets]] {
            each_sketcher(framed, |sketcher| {
                let active = random.bits();
                let (may, must) = neighbours(sketcher, (&queries, active), &radii, &targets);
                for (lane, at) in
                    lanes_of(active).flat_map(|lane| (0..TILE).map(move |at| (lane, at)))
                {
                    let is_within = exact[lane][at] <= radii[lane];
                    assert!(!is_within || has(may[lane], at));
                    assert!(is_within || !has(must[lane], at) || framed.len() == 1);
                }
            });
        }
    }
}

#[test]
fn sketches_decide_what_is_clear() {
    let table = Recipe::plain(TILE, 40, Pattern::Blobs).table();
    each_sketcher(&[&table], |sketcher| {
        let (may, must) = neighbours(sketcher, (&table, u64::MAX), &[300.0; TILE], &table);
        assert!(may == must && !may.contains(&0));
    });
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn floors_are_below_the_distances(recipe in recipes(1..=TILE, some_widths()), active: u64, is_squared: bool) {
        let (table, probes, mut random) = (recipe.table(), recipe.others(TILE), recipe.random());
        let squared = Vec::from_iter((0..TILE).map(|probe| squared_to(&table.rows(), probes.row(probe))));
        let limits = Vec::from_iter((0..table.len).map(|row| squared[random.below(TILE)][row] * random.below(2) as f64));
        each_sketcher(&[&table, &probes], |sketcher| {
            let (tile, probes) = (sketch(sketcher, &table), sketch(sketcher, &probes));
            let ceilings = std::array::from_fn(|row| limits.get(row).map_or(0.0, |&limit| sketcher.bound_above(limit)));
            let (work, mut out) = (&mut Workspace::new(TILE), [[0.0; TILE]; TILE]);
            let (factor, probes) = (is_squared.then_some(0.5), (probes.columns(), active));
            let near = sketcher.floors((tile.columns(), &ceilings), probes, factor, work, &mut out);
            assert_eq!(near & !active, 0);
            for probe in lanes_of(active & !near) {
                assert!(squared[probe].iter().zip(&limits).all(|(squared, limit)| squared >= limit));
            }
            for (probe, floors) in lanes_of(near).zip(out) {
                for (floor, squared) in floors.into_iter().zip(&squared[probe]) {
                    assert!(floor <= if is_squared { squared / 2.0 } else { squared.sqrt() });
                }
            }
        });
    }
}
