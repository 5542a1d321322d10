//! Taking a batch of rows into a tree, one decision at a time.

use coterie_kernels::concepts::Quad;
use rustc_hash::FxHashMap;

use super::{NONE, Row, Rows, Tree};
use crate::error::require;
use crate::{Context, Error, Result};

/// Two siblings with more rare levels than this keep the count of their pairs up to date.
const WORTH_KEEPING: usize = 32;

/// The category utilities of insert, create, merge and split; minus infinity where not possible.
pub type Scores = (f64, f64, f64, f64);

/// What can be done with a row at a concept.
#[derive(Clone, Copy, Debug)]
pub enum Operator {
    /// Go on in the best child.
    Insert,
    /// Give the row a leaf of its own.
    Create,
    /// Put the best two children under a new one, and go on there.
    Merge,
    /// Replace the best child by its children, and decide again.
    Split,
    /// Keep the row here, and drop everything below.
    Stop,
}

/// A batch on its way into a tree. Each method must be given that same tree.
pub struct Growth {
    numbers: Vec<f64>,
    codes: Vec<i32>,
    len: usize,
    max_children: usize,
    /// The leaf of each row that has been placed.
    leaves: Vec<usize>,
    row: Row,
    /// Where the row in hand is. It has been counted there, unless that is a leaf.
    concept: usize,
    scores: Option<Scores>,
    /// The places of the best two children.
    best: (usize, usize),
    /// What the row would add to each child, and to each child of the best one.
    gains: Vec<f64>,
    gains_below: Vec<f64>,
    pairs: Vec<Quad>,
    /// For a concept, siblings and its pairs of rare levels with them. A merge is scored from
    /// these, so it does not read all the values of an identifier for each row.
    kept_pairs: FxHashMap<usize, Vec<(usize, Vec<Quad>)>>,
    /// Dropped concepts, each with the one that took its rows.
    dropped: Vec<(usize, usize)>,
    /// The number of concepts that memory is known to suffice for.
    room: usize,
}

impl Growth {
    /// Starts on a batch, and goes as far as the first decision.
    pub fn new(tree: &mut Tree, rows: Rows, max_children: usize) -> Result<Self> {
        let columns = &tree.groups.columns;
        columns.check(rows)?;
        let total = rows.len + tree.groups.sizes[tree.root] as usize;
        require!(total <= i32::MAX as usize, "X", "would bring the tree past 2**31 - 1 rows");
        let mut growth = Self {
            numbers: rows.numbers.to_vec(),
            codes: rows.codes.to_vec(),
            len: rows.len,
            max_children,
            leaves: Vec::with_capacity(rows.len),
            row: Row::new(columns),
            concept: NONE,
            scores: None,
            best: (0, 0),
            gains: Vec::new(),
            gains_below: Vec::new(),
            pairs: columns.zeros(),
            kept_pairs: FxHashMap::default(),
            dropped: Vec::new(),
            room: 0,
        };
        growth.take_next(tree);
        Ok(growth)
    }

    /// The scores to decide on, or `None` once every row is placed.
    pub fn scores(&self) -> Option<Scores> {
        self.scores
    }

    /// Fails unless there is memory for `steps` more decisions. Returns the rows placed so far.
    pub fn reserve(&mut self, tree: &Tree, steps: usize, context: &Context) -> Result<usize> {
        let (held, left) = (tree.links.len(), self.len - self.leaves.len());
        if held + 2 * steps.min(left) > self.room {
            let more = 2 * left.min(steps.max(held / 4));
            let remedy = "use a cutoff, or fit a sample and predict the rest";
            context.reserve(more * tree.groups.bytes_each(), "the tree of concepts", remedy)?;
            self.room = held + more;
        }
        Ok(self.leaves.len())
    }

    /// Applies an operator, and goes on to the next decision.
    pub fn apply(&mut self, tree: &mut Tree, operator: Operator) -> Result<()> {
        let is_possible = self.scores.is_some_and(|(insert, create, merge, split)| {
            [insert, create, merge, split, 0.0][operator as usize] != f64::NEG_INFINITY
        });
        if !is_possible {
            return Err(Error::Data(format!("{operator:?} is not possible at this concept")));
        }
        self.operate(tree, operator);
        self.take_next(tree);
        Ok(())
    }

    /// Places the row in hand, if any, and leaves the later ones. Returns each placed row's leaf.
    pub fn finish(mut self, tree: &mut Tree) -> Vec<usize> {
        while self.scores.is_some() {
            let is_leaf = tree.children(self.concept).is_empty();
            self.operate(tree, if is_leaf { Operator::Create } else { Operator::Insert });
        }
        let mut heirs = FxHashMap::default();
        for &(concept, heir) in self.dropped.iter().rev() {
            heirs.insert(concept, heirs.get(&heir).copied().unwrap_or(heir));
            tree.groups.remove(concept);
        }
        self.leaves.iter().map(|leaf| *heirs.get(leaf).unwrap_or(leaf)).collect()
    }

    fn take_next(&mut self, tree: &mut Tree) {
        while self.scores.is_none() && self.leaves.len() < self.len {
            let rows = Rows { numbers: &self.numbers, codes: &self.codes, len: self.len };
            self.row.load(&tree.groups.columns, rows, self.leaves.len());
            tree.try_row(tree.children(tree.root), &mut self.row, &mut self.gains);
            self.enter(tree, tree.root);
        }
    }

    /// Brings the row to a concept, whose children's gains are known.
    fn enter(&mut self, tree: &mut Tree, concept: usize) {
        self.concept = concept;
        let groups = &tree.groups;
        if !tree.children(concept).is_empty() {
            self.count(tree, concept);
            self.score(tree);
        } else if groups.sizes[concept] == 0 || groups.is_uniform_with(concept, &mut self.row) {
            self.settle(tree, concept);
        } else {
            let size = f64::from(groups.sizes[concept]) + 1.0;
            let apart = (groups.total(concept) + groups.expected_alone(&self.row)) / size;
            let create = (apart - groups.expected_with(concept, &mut self.row)) / 2.0;
            self.scores = Some((f64::NEG_INFINITY, create, f64::NEG_INFINITY, f64::NEG_INFINITY));
        }
    }

    fn count(&mut self, tree: &mut Tree, concept: usize) {
        for at in 0..self.kept_pairs.get(&concept).map_or(0, Vec::len) {
            let sibling = self.kept_pairs[&concept][at].0;
            for (holder, other) in [(concept, sibling), (sibling, concept)] {
                let kept = self.kept_pairs.get_mut(&holder).into_iter().flatten();
                for (_, pairs) in kept.filter(|kept| kept.0 == other) {
                    tree.groups.add_rare_pairs(sibling, &self.row, pairs);
                }
            }
        }
        tree.groups.count(concept, &mut self.row);
        tree.groups.refresh(concept);
    }

    fn forget_pairs(&mut self, concept: usize) {
        for (sibling, _) in self.kept_pairs.remove(&concept).into_iter().flatten() {
            self.kept_pairs.entry(sibling).or_default().retain(|kept| kept.0 != concept);
        }
    }

    fn settle(&mut self, tree: &mut Tree, leaf: usize) {
        self.count(tree, leaf);
        self.leaves.push(leaf);
        self.scores = None;
    }

    fn score(&mut self, tree: &Tree) {
        let (groups, concept) = (&tree.groups, self.concept);
        let children = tree.children(concept);
        let first = tree.best(concept, &self.gains, NONE, &self.row);
        let second = tree.best(concept, &self.gains, first, &self.row);
        self.best = (first, second);
        let (a, b, count) = (children[first], children[second], children.len());
        let (base, size) = (tree.improvement(concept), f64::from(groups.sizes[concept]));
        let utility = |change: f64, count: usize| (base + change) / (size * count as f64);

        let [mut create, mut merge, mut split] = [f64::NEG_INFINITY; 3];
        if count < self.max_children {
            create = utility(groups.expected_alone(&self.row), count + 1);
        }
        if count > 2 {
            self.count_pairs(tree, (a, b));
            let merged = groups.total_of_union_with((a, b), &self.pairs, &mut self.row);
            merge = utility(merged - groups.total(a) - groups.total(b), count - 1);
        }
        tree.try_row(tree.children(a), &mut self.row, &mut self.gains_below);
        let count_if_split = count - 1 + self.gains_below.len();
        // A full concept must still be able to split a child that outgrows all the others.
        let has_room =
            count_if_split <= self.max_children || groups.sizes[a] > groups.sizes[concept] / 2;
        if !self.gains_below.is_empty() && has_room {
            let gain =
                self.gains_below.iter().fold(self.gains[second], |most, &gain| most.max(gain));
            split = utility(tree.improvement(a) + gain, count_if_split);
        }
        self.scores = Some((utility(self.gains[first], count), create, merge, split));
    }

    fn count_pairs(&mut self, tree: &Tree, (a, b): (usize, usize)) {
        let mut kept = self.kept_pairs.get(&a).into_iter().flatten();
        if let Some((_, pairs)) = kept.find(|kept| kept.0 == b) {
            self.pairs.copy_from_slice(pairs);
        } else {
            tree.groups.rare_pairs((a, b), &mut self.pairs);
            if tree.groups.n_rare(a).min(tree.groups.n_rare(b)) > WORTH_KEEPING {
                self.kept_pairs.entry(a).or_default().push((b, self.pairs.clone()));
                self.kept_pairs.entry(b).or_default().push((a, self.pairs.clone()));
            }
        }
        tree.groups.add_common_pairs((a, b), &mut self.pairs);
    }

    fn operate(&mut self, tree: &mut Tree, operator: Operator) {
        let (concept, (first, second)) = (self.concept, self.best);
        let is_leaf = tree.children(concept).is_empty();
        match operator {
            Operator::Insert => {
                std::mem::swap(&mut self.gains, &mut self.gains_below);
                self.go_down(tree, tree.children(concept)[first]);
            }
            Operator::Create => {
                let parent = if is_leaf { self.branch(tree) } else { concept };
                let leaf = tree.groups.create();
                tree.link(leaf, parent, Vec::new());
                tree.links[parent].children.push(leaf);
                self.settle(tree, leaf);
            }
            Operator::Merge => {
                let merged = self.merge(tree, (first, second));
                self.gains = vec![self.gains[first], self.gains[second]];
                self.go_down(tree, merged);
            }
            Operator::Split => {
                let child = tree.children(concept)[first];
                let promoted = std::mem::take(&mut tree.links[child].children);
                promoted.iter().for_each(|&below| tree.links[below].parent = concept);
                tree.links[concept].children.splice(first..=first, promoted);
                self.gains.splice(first..=first, self.gains_below.drain(..));
                self.forget_pairs(child);
                tree.groups.remove(child);
                self.score(tree);
            }
            Operator::Stop if is_leaf => self.settle(tree, concept),
            Operator::Stop => {
                let mut below = std::mem::take(&mut tree.links[concept].children);
                while let Some(next) = below.pop() {
                    below.append(&mut tree.links[next].children);
                    self.forget_pairs(next);
                    self.dropped.push((next, concept));
                }
                self.leaves.push(concept);
                self.scores = None;
            }
        }
    }

    /// Puts two children under a new one, which takes the place of the first.
    fn merge(&mut self, tree: &mut Tree, (first, second): (usize, usize)) -> usize {
        let concept = self.concept;
        let (a, b) = (tree.children(concept)[first], tree.children(concept)[second]);
        self.forget_pairs(a);
        self.forget_pairs(b);
        let merged = tree.groups.duplicate(a);
        tree.groups.absorb(merged, b);
        tree.link(merged, concept, vec![a, b]);
        tree.links[concept].children[first] = merged;
        tree.links[concept].children.remove(second);
        merged
    }

    /// Takes the row to a child. If a split left too many others, the smallest is first merged
    /// with the one that makes the most predictable concept, as often as it takes.
    fn go_down(&mut self, tree: &mut Tree, child: usize) {
        while tree.children(self.concept).len() > self.max_children.max(2) {
            let (groups, children) = (&tree.groups, tree.children(self.concept));
            let mut others: Vec<usize> =
                (0..children.len()).filter(|&at| children[at] != child).collect();
            others.sort_by_key(|&at| groups.sizes[children[at]]);
            let (mut partner, mut most) = (others[1], f64::NEG_INFINITY);
            for &at in &others[1..] {
                let expected = groups.expected_of_union((children[others[0]], children[at]));
                if expected > most + tree.tolerance() {
                    (partner, most) = (at, expected);
                }
            }
            self.merge(tree, (others[0], partner));
        }
        self.enter(tree, child);
    }

    /// Puts a copy of the current leaf in its place, with the leaf under it and the row counted.
    fn branch(&mut self, tree: &mut Tree) -> usize {
        let (leaf, parent) = (self.concept, tree.links[self.concept].parent);
        let branch = tree.groups.duplicate(leaf);
        self.forget_pairs(leaf);
        tree.link(branch, parent, vec![leaf]);
        match tree.links.get_mut(parent) {
            Some(links) => links
                .children
                .iter_mut()
                .filter(|child| **child == leaf)
                .for_each(|child| *child = branch),
            None => tree.root = branch,
        }
        self.count(tree, branch);
        branch
    }
}
