use coterie::data::Weights;
use coterie::distance::Space;
use coterie::level;
use coterie::neighbors::{Collector, Index, Nearest, Quota, QuotaDistance, Structure};
use coterie::structures::BitSet;
use proptest::prelude::*;

use crate::spaces::*;
use crate::tables::*;
use crate::{components, threads};

/// Keeps every position that it is offered.
struct Everything(f64, Vec<usize>);

impl Collector for Everything {
    fn radius(&self) -> f64 {
        self.0
    }

    fn offer(&mut self, position: usize, _: f64) {
        self.1.push(position);
    }
}

fn sorted(mut found: Everything) -> Vec<usize> {
    found.1.sort_unstable();
    found.1
}

/// An index, with the reduced distance from each query to each of its rows.
#[derive(Clone, Copy)]
struct Case<'a> {
    index: &'a Index<'a>,
    pairs: &'a [Vec<f64>],
    radius: f64,
}

impl Case<'_> {
    fn len(&self) -> usize {
        self.index.space().n_targets()
    }

    fn distance(&self, query: usize, position: usize) -> f64 {
        self.pairs[query][self.index.row_at(position)]
    }

    fn neighbours(&self, query: usize, among: &BitSet) -> Vec<usize> {
        among.iter().filter(|&position| self.distance(query, position) <= self.radius).collect()
    }

    /// All, most, few or none of the positions.
    fn some_positions(&self, random: &mut Random) -> BitSet {
        let share = [1.0, 1.0, 0.9, 0.9, 0.5, 0.02, 0.0][random.below(7)];
        let chosen: Vec<_> = (0..self.len()).map(|_| random.uniform() < share).collect();
        BitSet::from_fn(self.len(), |position| chosen[position])
    }

    fn check_own_queries(&self, random: &mut Random) {
        let mut rows = Vec::from_iter((0..self.len()).map(|position| self.index.row_at(position)));
        rows.sort_unstable();
        assert!(rows.into_iter().eq(0..self.len()));
        self.check_crowding(random);
        self.check_link(random);
        self.check_search(random);
    }

    fn check_crowding(&self, random: &mut Random) {
        let (Self { index, radius, .. }, all) = (*self, BitSet::full(self.len()));
        let weights = random.weights(self.len());
        let weights = Weights::new(weights.as_deref(), self.len()).unwrap();
        let typical = self.neighbours(random.below(self.len()), &all).len();
        let amount = [1, 3, typical, typical + 1][random.below(4)];
        let found =
            index.crowding(radius, &Quota::new(amount, &weights, index), &threads(3)).unwrap();
        for position in 0..self.len() {
            let near = self.neighbours(index.row_at(position), &all);
            let weight: f64 = near.iter().map(|&at| weights.of(index.row_at(at))).sum();
            let (is_crowded, is_sparse) =
                (weight >= amount as f64, found.sparse.contains(position));
            assert_eq!(found.crowded.contains(position), is_crowded);
            assert!(if is_crowded { !is_sparse } else { is_sparse || near.len() == 1 });
        }
        assert!(found.crowded.iter().chain(found.sparse.iter()).all(|at| at < self.len()));
    }

    fn check_link(&self, random: &mut Random) {
        let members = self.some_positions(random);
        let sets = self.index.link(self.radius, &members, &threads(3)).unwrap();
        let expected = components(self.len(), |a, b| {
            members.contains(a)
                && members.contains(b)
                && self.distance(self.index.row_at(a), b) <= self.radius
        });
        assert_eq!(
            Vec::from_iter((0..self.len() as u32).map(|at| sets.find(at) as usize)),
            expected
        );
    }

    fn check_search(&self, random: &mut Random) {
        let (Self { index, radius, .. }, context) = (*self, threads(3));
        let sets @ (asking, among) = (&self.some_positions(random), &self.some_positions(random));
        let queries = || asking.iter().map(|position| index.row_at(position));
        let found = index.search(sets, || Everything(radius, Vec::new()), sorted, &context);
        assert_eq!(
            found.unwrap(),
            Vec::from_iter(queries().map(|row| self.neighbours(row, among)))
        );

        let start = || Nearest::new(radius, |a, b| a < b);
        let found = index.search(sets, start, |found| found.position, &context).unwrap();
        assert_eq!(found.len(), asking.count());
        for (row, found) in queries().zip(found) {
            let near = self.neighbours(row, among).into_iter();
            match (found, near.min_by_key(|&at| self.distance(row, at).to_bits())) {
                // Unequal only by the order of a sum.
                (Some(a), Some(b)) if self.distance(row, a) != self.distance(row, b) => {
                    assert_close(self.distance(row, a), self.distance(row, b), 1e-14);
                }
                (Some(a), Some(b)) if index.structure() == Structure::Tree && self.is_wide() => {
                    assert!(among.contains(a) && (a == b || self.distance(row, a) > 0.0));
                }
                (found, expected) => assert_eq!(found, expected),
            }
        }
    }

    fn is_wide(&self) -> bool {
        matches!(self.index.space(), Space::Vectors(vectors) if vectors.rows().width >= 8)
    }

    fn check_search_from(&self, queries: &Space<'_>, random: &mut Random) {
        let (among, start) = (self.some_positions(random), || Everything(self.radius, Vec::new()));
        let found = self.index.search_from((queries, &among), start, sorted, &threads(3)).unwrap();
        assert_eq!(
            found,
            Vec::from_iter((0..queries.n_rows()).map(|row| self.neighbours(row, &among)))
        );
    }
}

fn check_structure(recipe: Recipe, kind: Kind, structure: Structure) {
    let (table, mut random) = (recipe.table(), recipe.random());
    // Some queries lie far outside the box around the rows.
    let others =
        Recipe { far: recipe.far ^ (random.below(4) == 0), ..recipe }.others(1 + random.below(130));
    let Some(space) = kind.space(&table) else { return };
    let pairs = &all_pairs(&space, &space);
    let outside = kind.space(&others).map(|queries| (all_pairs(&queries, &space), queries));
    // A grid may decline a radius of zero, or cells too many to number.
    let widest = pairs.iter().flatten().fold(0.0, |widest, &pair| pair.max(widest));
    let suits_grid = |radius: f64| kind == EUCLIDEAN && radius > 1e-8 * widest;
    level::for_each(|| {
        let radius = some_radius(recipe, kind, pairs, &mut random);
        let index =
            &Index::with_structure(space.clone(), structure, Some(radius), &threads(3)).unwrap();
        match structure {
            Structure::Grid if !suits_grid(radius) => {}
            _ if kind == Kind::Function => assert_eq!(index.structure(), Structure::Scan),
            _ => assert_eq!(index.structure(), structure),
        }
        Case { index, pairs, radius }.check_own_queries(&mut random);
        if let Some((pairs, queries)) = outside.as_ref().filter(|_| structure != Structure::Grid) {
            Case { index, pairs, radius }.check_search_from(queries, &mut random);
        }
    });
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn grid_answers_like_every_pair(
        recipe in recipes(lengths(700), 1..=3usize),
        kind in prop_oneof![3 => Just(EUCLIDEAN), 1 => kinds()],
    ) {
        check_structure(recipe, kind, Structure::Grid);
    }

    #[test]
    fn tree_answers_like_every_pair(recipe in recipes(lengths(700), widths()), kind in kinds()) {
        check_structure(recipe, kind, Structure::Tree);
    }

    #[test]
    fn scan_answers_like_every_pair(recipe in recipes(lengths(260), widths()), kind in kinds()) {
        check_structure(recipe, kind, Structure::Scan);
    }

    #[test]
    fn given_distances_answer_like_every_pair(recipe in recipes(lengths(200), 1..4usize)) {
        let (table, others, mut random) = (recipe.table(), recipe.others(70), recipe.random());
        let [space, queries] = [&table, &others].map(|table| Kind::Norm(1.0).space(table).unwrap());
        let (pairs, outside) = (&all_pairs(&space, &space), &all_pairs(&queries, &space));
        let radius = some_radius(recipe, Kind::Norm(1.0), pairs, &mut random);
        each_precomputed(pairs, radius, |space| {
            let index = &Index::new(space.clone(), &threads(1)).unwrap();
            Case { index, pairs, radius }.check_own_queries(&mut random);
            each_precomputed(outside, radius, |queries| {
                Case { index, pairs: outside, radius }.check_search_from(queries, &mut random);
            });
        });
    }

    #[test]
    fn the_quota_distance_is_the_least_that_holds_the_quota(
        recipe in recipes(lengths(400), widths()),
        kind in kinds(),
        amount in 1..80usize,
    ) {
        let (table, weights) = (recipe.table(), recipe.random().weights(recipe.len));
        let Some(space) = kind.space(&table) else { return Ok(()) };
        let (weights, all) =
            (Weights::new(weights.as_deref(), table.len)?, BitSet::full(table.len));
        let expected = Vec::from_iter(all_pairs(&space, &space).into_iter().map(|distances| {
            let (mut rows, mut total) = (Vec::from_iter(0..table.len), 0.0);
            rows.sort_by_key(|&row| distances[row].to_bits());
            let last = rows.into_iter().find(|&row| {
                total += weights.of(row);
                total >= amount as f64
            });
            last.map_or(f64::INFINITY, |row| distances[row])
        }));
        level::for_each(|| {
            let index = Index::new(space.clone(), &threads(3)).unwrap();
            let quota = Quota::new(amount, &weights, &index);
            let start = || QuotaDistance::new(&quota);
            let found = index.search((&all, &all), start, |it| it.reduced(), &threads(3)).unwrap();
            (0..table.len)
                .for_each(|at| assert_close(found[at], expected[index.row_at(at)], 1e-14));
        });
    }
}

/// Enough rows for several tasks at every step, against the scan, which is checked above.
#[test]
fn structures_agree_on_many_rows() {
    let cases = [(2, Pattern::Blobs, 0.05), (3, Pattern::Tenths, 0.1), (16, Pattern::Blobs, 1.7)];
    for (width, pattern, eps) in cases {
        let table = Recipe::plain(17_000, width, pattern).table();
        let (space, context) = (EUCLIDEAN.space(&table).unwrap(), threads(3));
        let labels = |structure| {
            let index = Index::with_structure(space.clone(), structure, Some(eps * eps), &context)?;
            let dbscan = coterie::density::Dbscan { eps: Some(eps), min_samples: 8 };
            dbscan
                .fit_indexed(&index, eps, &Weights::new(None, table.len)?, &context)
                .map(|fit| fit.labels)
        };
        let expected = labels(Structure::Scan).unwrap();
        assert!(expected.contains(&1));
        level::for_each(|| {
            for structure in [Structure::Grid, Structure::Tree] {
                assert!(labels(structure).unwrap() == expected, "{structure:?}, {width} columns");
            }
        });
    }
}
