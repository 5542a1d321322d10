//! The CF-tree against a recursive one, and BIRCH's invariants.

use coterie::data::Matrix;
use coterie::distance::{Metric, Space};
use coterie::hierarchical::birch::{Birch, Summary, WAVE};
use coterie::level;
use coterie::structures::{CfTree, Distance, Extent, Features, Threshold, TreeArrays, TreeRules};
use proptest::prelude::*;

use crate::threads;

type Feature = Vec<f64>;

fn point(row: &[f64]) -> Feature {
    [&[1.0, 0.0], row].concat()
}

fn apart(a: &[f64], b: &[f64]) -> f64 {
    a[2..].iter().zip(&b[2..]).map(|(a, b)| (a - b).powi(2)).sum()
}

fn union(a: &[f64], b: &[f64]) -> Feature {
    let (weight, share) = (a[0] + b[0], b[0] / (a[0] + b[0]));
    let mean = a[2..].iter().zip(&b[2..]).map(|(a, b)| a + (b - a) * share);
    [weight, a[1] + b[1] + apart(a, b) * (a[0] * share)].into_iter().chain(mean).collect()
}

fn total<'a>(features: impl Iterator<Item = &'a [f64]>) -> Feature {
    features.map(<[f64]>::to_vec).reduce(|a, b| union(&a, &b)).unwrap()
}

fn extent(extent: Extent, feature: &[f64]) -> f64 {
    match extent {
        Extent::Radius => feature[1] / feature[0],
        Extent::Diameter => 2.0 * feature[1] / (feature[0] - 1.0).max(1.0),
    }
}

fn distance(distance: Distance, a: &[f64], b: &[f64]) -> f64 {
    match distance {
        Distance::D0 => apart(a, b),
        Distance::D1 => a[2..].iter().zip(&b[2..]).map(|(a, b)| (a - b).abs()).sum(),
        Distance::D2 => a[1] / a[0] + b[1] / b[0] + apart(a, b),
        Distance::D3 => extent(Extent::Diameter, &union(a, b)),
        Distance::D4 => apart(a, b) * (a[0] * (b[0] / (a[0] + b[0]))),
    }
}

/// An entry, which has no children, or a node.
#[derive(Clone)]
struct Naive {
    feature: Feature,
    children: Vec<Naive>,
}

impl Naive {
    fn over(children: Vec<Self>) -> Self {
        Self { feature: total(children.iter().map(|child| &child.feature[..])), children }
    }

    fn is_leaf(&self) -> bool {
        self.children[0].children.is_empty()
    }

    fn capacity(&self, rules: &TreeRules) -> usize {
        if self.is_leaf() { rules.leaf_size } else { rules.branching_factor.max(3) }
    }

    fn closest(&self, feature: &[f64], rules: &TreeRules) -> usize {
        let to = |at: usize| distance(rules.distance, &self.children[at].feature, feature);
        (0..self.children.len()).min_by(|&a, &b| to(a).total_cmp(&to(b))).unwrap()
    }

    /// The closest two children, or with a `sign` of -1 the farthest.
    fn pair(&self, sign: f64, rules: &TreeRules) -> (usize, usize) {
        let all = &self.children;
        let of =
            |(a, b): (usize, usize)| distance(rules.distance, &all[a].feature, &all[b].feature);
        let pairs = (0..all.len()).flat_map(|later| (0..later).map(move |at| (at, later)));
        pairs.min_by(|&a, &b| (sign * of(a)).total_cmp(&(sign * of(b)))).unwrap()
    }

    fn split(&self, rules: &TreeRules) -> [Self; 2] {
        let (all, seeds) = (&self.children, self.pair(-1.0, rules));
        let to =
            |at: usize, seed: usize| distance(rules.distance, &all[at].feature, &all[seed].feature);
        let leaning = |at: usize| to(at, seeds.0) - to(at, seeds.1);
        let mut others =
            Vec::from_iter((0..all.len()).filter(|&at| at != seeds.0 && at != seeds.1));
        others.sort_by(|&a, &b| leaning(a).total_cmp(&leaning(b)));
        let most = self.capacity(rules).min(all.len() - if self.is_leaf() { 1 } else { 2 });
        let mut first = vec![seeds.0];
        for at in others {
            let prefers = leaning(at) < 0.0 || (leaning(at) == 0.0 && first.len() < all.len() / 2);
            if first.len() < most && (prefers || all.len() - first.len() > most) {
                first.push(at);
            }
        }
        [true, false].map(|side| {
            let places = (0..all.len()).filter(|at| first.contains(at) == side);
            Self::over(places.map(|at| all[at].clone()).collect())
        })
    }

    fn absorb(&mut self, feature: &[f64], rules: &TreeRules) -> bool {
        let joined = union(&self.feature, feature);
        let fits = extent(rules.threshold.extent, &joined) <= rules.threshold.value.powi(2);
        if fits {
            self.feature = joined;
        }
        fits
    }

    fn insert_below(&mut self, feature: &[f64], rules: &TreeRules) {
        self.feature = union(&self.feature, feature);
        let at = self.closest(feature, rules);
        if self.is_leaf() {
            if !self.children[at].absorb(feature, rules) {
                self.children.push(Self { feature: feature.to_vec(), children: vec![] });
            }
            return;
        }
        self.children[at].insert_below(feature, rules);
        if self.children[at].children.len() <= self.children[at].capacity(rules) {
            return;
        }
        let [first, second] = self.children[at].split(rules);
        self.children[at] = first;
        self.children.push(second);
        let (len, (a, b)) = (self.children.len(), self.pair(1.0, rules));
        if rules.merging_refinement && len <= self.capacity(rules) && (a, b) != (at, len - 1) {
            let pool = Self::over([a, b].map(|at| self.children[at].children.clone()).concat());
            if pool.children.len() > pool.capacity(rules) {
                [self.children[a], self.children[b]] = pool.split(rules);
            } else {
                self.children[a] = pool;
                self.children.remove(b);
            }
        }
    }

    fn insert(&mut self, feature: &[f64], rules: &TreeRules) {
        self.insert_below(feature, rules);
        if self.children.len() > self.capacity(rules) {
            *self = Self::over(self.split(rules).into());
        }
    }

    /// Offers a feature to the entry that it reaches in an `earlier` copy of this tree.
    fn offer(&mut self, earlier: &Self, feature: &[f64], rules: &TreeRules) -> bool {
        if self.children.is_empty() {
            return self.absorb(feature, rules);
        }
        let at = earlier.closest(feature, rules);
        let fits = self.children[at].offer(&earlier.children[at], feature, rules);
        self.feature = total(self.children.iter().map(|child| &child.feature[..]));
        fits
    }

    fn of(features: &[Feature], rules: &TreeRules) -> Self {
        let mut tree = Self::over(vec![Self { feature: features[0].clone(), children: vec![] }]);
        features[1..].iter().for_each(|feature| tree.insert(feature, rules));
        tree
    }

    fn assert_is(&self, tree: &CfTree) {
        let (arrays, mut all, mut done) = (tree.to_arrays(), vec![self], 0);
        while let Some(&node) = all.get(done) {
            all.extend(&node.children);
            done += 1;
        }
        let sizes = all.iter().map(|node| node.children.len() as u32).filter(|&size| size > 0);
        assert_eq!(arrays.sizes, Vec::from_iter(sizes));
        for (found, node) in arrays.nodes.iter().chain(arrays.entries.iter()).zip(all) {
            assert_close(found, &node.feature);
        }
    }
}

fn assert_close(found: &[f64], expected: &[f64]) {
    let agrees = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-9 * (1.0 + b.abs()));
    assert!(agrees, "{found:?} is not {expected:?}");
}

/// Capacities and the threshold hold, and each node is the union of its members.
fn assert_sound(tree: &CfTree) {
    let (TreeArrays { sizes, nodes, entries }, rules) = (tree.to_arrays(), tree.rules());
    let all = Vec::from_iter(nodes.iter().chain(entries.iter()));
    let (mut depths, mut next) = (vec![0], 1);
    for (node, size) in sizes.iter().map(|&size| size as usize).enumerate() {
        let inner = 2..=rules.branching_factor.max(3);
        assert!(if next >= nodes.len() { 1..=rules.leaf_size } else { inner }.contains(&size));
        assert_close(all[node], &total(all[next..next + size].iter().copied()));
        depths.extend(vec![depths[node] + 1; size]);
        next += size;
    }
    assert_eq!((next, depths[nodes.len()]), (all.len(), depths[all.len() - 1]));
    let limit = rules.threshold.value.powi(2);
    assert!(entries.iter().all(|entry| extent(rules.threshold.extent, entry) <= limit));
}

fn any_rules() -> impl Strategy<Value = TreeRules> {
    let distances = vec![Distance::D0, Distance::D1, Distance::D2, Distance::D3, Distance::D4];
    let capacity = || prop_oneof![2..6usize, 6..40usize];
    let threshold =
        (any::<bool>(), prop_oneof![Just(0.0), 0.0..2.0]).prop_map(|(by_radius, value)| {
            Threshold { extent: if by_radius { Extent::Radius } else { Extent::Diameter }, value }
        });
    (capacity(), capacity(), prop::sample::select(distances), threshold, any::<bool>()).prop_map(
        |(branching_factor, leaf_size, distance, threshold, merging_refinement)| TreeRules {
            branching_factor,
            leaf_size,
            distance,
            threshold,
            merging_refinement,
        },
    )
}

/// Rows as features. On a lattice, there are many ties and copies.
fn any_points(on_lattice: bool) -> impl Strategy<Value = Vec<Feature>> {
    let value =
        (-3.0..3.0).prop_map(move |value: f64| if on_lattice { value.round() } else { value });
    (1..if on_lattice { 4 } else { 11usize }).prop_flat_map(move |width| {
        let row = prop::collection::vec(value.clone(), width).prop_map(|row| point(&row));
        prop::collection::vec(row, 2..300)
    })
}

fn tree_of(features: &[Feature], rules: TreeRules) -> CfTree {
    let (mut tree, context) = (CfTree::new(rules, features[0].len() - 2), threads(1));
    features.iter().for_each(|feature| tree.insert(feature, &context).unwrap());
    tree
}

fn read(summary: &mut Summary, rows: &[f64], count: usize) {
    let (matrix, context) = (Matrix::from_rows(rows, summary.tree().width()), threads(count));
    let space = Space::new(matrix.unwrap(), &Metric::Euclidean, &context).unwrap();
    summary.read(&space, None, &context).unwrap();
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(96))]

    #[test]
    fn insertion_is_that_of_a_recursive_tree(
        points in prop_oneof![any_points(false), any_points(true)],
        rules in any_rules(),
    ) {
        let naive = Naive::of(&points, &rules);
        level::for_each(|| {
            let tree = tree_of(&points, rules);
            assert_sound(&tree);
            naive.assert_is(&tree);
        });
    }

    #[test]
    fn a_wave_descends_the_tree_as_it_was(
        points in any_points(false),
        rules in any_rules(),
        share in 0.5..0.99,
    ) {
        let (early, late) = points.split_at((share * points.len() as f64) as usize);
        let (before, mut tree) = (Naive::of(early, &rules), tree_of(early, rules));
        let mut naive = before.clone();
        let refused = (0..).zip(late).filter(|(_, point)| !naive.offer(&before, point, &rules));
        let refused = Vec::from_iter(refused.map(|(at, _)| at));
        let mut wave = Features::from_vec(late.concat(), tree.width()).unwrap();
        prop_assert_eq!(tree.absorb_wave(&mut wave, |_, _| (), &threads(3)).unwrap(), refused);
        for point in late {
            naive.insert(point, &rules);
            tree.insert(point, &threads(1)).unwrap();
        }
        naive.assert_is(&tree);
    }

    #[test]
    fn the_budget_holds_and_no_row_is_lost_or_changed_by_saving(
        points in prop_oneof![any_points(false), any_points(true)],
        rules in any_rules(),
        (budget, outlier_ratio) in (2..120usize, prop_oneof![Just(0.0), 0.0..1.0]),
        (len, batch) in (prop_oneof![2..500usize, 2 * WAVE..3 * WAVE], 300..2 * WAVE),
    ) {
        // Copies that drift, so that the tree keeps growing.
        let width = points[0].len() - 2;
        let rows = Vec::from_iter((0..len).flat_map(|at| {
            points[at % points.len()][2..].iter().map(move |value| value + (at / 1000) as f64 / 4.0)
        }));
        let birch = Birch { rules, max_subclusters: Some(budget), outlier_ratio };
        let [mut whole, mut stream, mut merged] = [(); 3].map(|()| birch.start(width, &threads(1)).unwrap());
        read(&mut whole, &rows, 1);
        for rows in rows.chunks(batch * width) {
            read(&mut stream, rows, 3);
            stream = birch.resume(stream.to_arrays()).unwrap();
            let mut part = birch.start(width, &threads(1)).unwrap();
            read(&mut part, rows, 1);
            merged.merge(&part, &threads(1)).unwrap();
        }
        prop_assert_eq!(stream.to_arrays(), whole.to_arrays());

        let all = Vec::from_iter(rows.chunks(width).map(point));
        for (mut summary, limit) in [(whole, budget), (merged, budget), (stream, budget / 2)] {
            summary.settle(&threads(1)).unwrap();
            let len = summary.tree().len();
            summary.condense(limit, &threads(1)).unwrap();
            assert_sound(summary.tree());
            let saved = summary.to_arrays();
            prop_assert!(len <= budget);
            prop_assert!((len.min(limit / 2)..=limit).contains(&summary.tree().len()));
            prop_assert!(saved.waiting.is_empty() && saved.aside.len() <= budget / 5);
            let kept = total(saved.tree.entries.iter().chain(saved.aside.iter()));
            assert_close(&kept, &total(all.iter().map(Vec::as_slice)));
        }
    }
}

#[test]
fn damaged_arrays_are_refused() {
    let threshold = Threshold { extent: Extent::Radius, value: 0.0 };
    let (distance, merging_refinement) = (Distance::D0, true);
    let rules =
        TreeRules { branching_factor: 3, leaf_size: 2, distance, threshold, merging_refinement };
    let points = Vec::from_iter((0..40).map(|at| point(&[f64::from(at * at % 41)])));
    let arrays = tree_of(&points, rules).to_arrays();
    assert_eq!(CfTree::from_arrays(rules, arrays.clone()).unwrap().to_arrays(), arrays);
    for at in 0..arrays.sizes.len() {
        for size in [0, arrays.sizes[at] + 1, u32::MAX] {
            let mut damaged = arrays.clone();
            damaged.sizes[at] = size;
            assert!(CfTree::from_arrays(rules, damaged).is_err());
        }
    }
}
