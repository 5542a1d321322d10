use coterie::data::MAX_MAGNITUDE;
use coterie::distance::Space;
use coterie::hierarchical::{Agglomeration, Method};
use coterie::level;
use coterie::neighbors::Index;
use coterie::structures::{BitSet, UnionFind};
use proptest::prelude::*;
use proptest::sample::select;

use crate::spaces::*;
use crate::tables::*;
use crate::threads;

/// The edges of a minimum spanning tree, shortest first, by the plainest Prim.
fn naive_lengths(rows: &[usize], length: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    let mut outside = Vec::from_iter(rows.iter().skip(1).map(|&row| (length(rows[0], row), row)));
    let mut lengths = Vec::new();
    while let Some(at) = (0..outside.len()).min_by(|&a, &b| outside[a].0.total_cmp(&outside[b].0)) {
        let (reach, joined) = outside.swap_remove(at);
        outside.iter_mut().for_each(|(reach, row)| *reach = reach.min(length(joined, *row)));
        lengths.push(reach);
    }
    lengths.sort_by(f64::total_cmp);
    lengths
}

fn check_spanning_tree(space: &Space<'_>, pairs: &[Vec<f64>], recipe: Recipe) {
    let (len, mut random) = (pairs.len(), recipe.random());
    let has_floors = random.below(2) == 0;
    let floors = Vec::from_iter(pairs.iter().map(|row| {
        let near = (0..40).map(|_| row[random.below(len)]).fold(f64::INFINITY, f64::min);
        if has_floors { near } else { 0.0 }
    }));
    let is_member = |row: usize| recipe.seed.is_multiple_of(3) || row % 7 != 3;
    let length = |a: usize, b: usize| space.expand(pairs[a][b].max(floors[a]).max(floors[b]));
    let expected = naive_lengths(&Vec::from_iter((0..len).filter(|&row| is_member(row))), length);
    let mut first = None;
    level::for_each(|| {
        let context = threads(1 + random.below(3));
        let index = Index::new(space.clone(), &context).unwrap();
        let members = BitSet::from_fn(len, |position| is_member(index.row_at(position)));
        let floors = Vec::from_iter((0..len).map(|position| floors[index.row_at(position)]));
        let edges = index.spanning_tree(&members, has_floors.then_some(&floors), &context).unwrap();
        assert_eq!(edges.len(), expected.len());
        let sets = UnionFind::new(len);
        for (edge, &expected) in edges.iter().zip(&expected) {
            assert!(sets.union(edge.a, edge.b));
            assert_close(edge.height, expected, 1e-9);
            assert_close(length(edge.a as usize, edge.b as usize), expected, 1e-9);
        }
        assert_eq!(*first.get_or_insert_with(|| edges.clone()), edges);
    });
}

proptest! {
    #![proptest_config(config(30))]

    #[test]
    fn the_spanning_tree_is_minimal_and_always_the_same(
        recipe in recipes(prop_oneof![lengths(200), 513..900usize], widths()),
        kind in kinds(),
    ) {
        let table = recipe.table();
        let Some(space) = kind.space(&table) else { return Ok(()) };
        let pairs = all_pairs(&space, &space);
        check_spanning_tree(&space, &pairs, recipe);
        prop_assume!(pairs.iter().flatten().all(|&distance| distance <= MAX_MAGNITUDE));
        each_precomputed(&pairs, f64::INFINITY, |given| check_spanning_tree(given, &pairs, recipe));
    }

    /// Whichever of several tied pairs is taken, each merge must be a cheapest one.
    #[test]
    fn centres_merge_cheapest_first(
        recipe in recipes(lengths(200), widths()),
        method in select(&[Method::Ward, Method::Centroid, Method::Median]),
    ) {
        let table = Recipe { far: false, ..recipe }.table();
        let space = EUCLIDEAN.space(&table).unwrap();
        let slack = 1e-9 * all_pairs(&space, &space).concat().into_iter().fold(0.0, f64::max);
        let cost = |(a, p): &(Vec<f64>, f64), (b, q): &(Vec<f64>, f64)| {
            reduced(2.0, None, a, b) * if method == Method::Ward { 2.0 * p * q / (p + q) } else { 1.0 }
        };
        let mut trees = Vec::new();
        level::for_each(|| {
            let fit = Agglomeration { method, connectivity: None }.fit(&space, None, &threads(1 + trees.len()));
            trees.push(fit.unwrap().linkage);
        });
        assert!(trees.iter().all(|tree| *tree == trees[0]));
        let mut clusters = Vec::from_iter((0..table.len).map(|row| Some((table.row(row).to_vec(), 1.0))));
        for node in trees[0].branches() {
            let [a, b] = trees[0].children(node).map(|child| clusters[child].take().unwrap());
            assert!((trees[0].height(node).powi(2) - cost(&a, &b)).abs() <= slack);
            let mut others = clusters.iter().flatten();
            assert!(others.all(|other| cost(&a, other).min(cost(&b, other)) >= cost(&a, &b) - slack));
            let share = if method == Method::Median { 0.5 } else { b.1 / (a.1 + b.1) };
            let centre = a.0.iter().zip(&b.0).map(|(a, b)| a + share * (b - a)).collect();
            clusters.push(Some((centre, a.1 + b.1)));
        }
    }
}
