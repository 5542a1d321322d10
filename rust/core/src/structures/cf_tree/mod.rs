//! The CF-tree of Zhang, Ramakrishnan and Livny (1996): a height-balanced tree whose leaves hold
//! small groups of rows as features, and whose nodes each know the union of all below them.
//!
//! Features lie in two flat arrays, one for the leaves' entries and one for the nodes. Each node
//! also has a [`Block`]: a copy of its members' features, laid out for vector code. An insertion
//! takes O(d B height). No result depends on how entries or nodes happen to be numbered.

mod arrays;
mod split;
mod wave;

use coterie_kernels::features::{Block, Distance, Threshold, add};

use super::Features;
use crate::{Context, Result};
pub use arrays::TreeArrays;

/// How a tree grows.
#[derive(Clone, Copy, Debug)]
pub struct TreeRules {
    /// The most children of an inner node. Fewer than three could not keep the tree low, so
    /// three are always allowed.
    pub branching_factor: usize,
    /// The most entries in a leaf.
    pub leaf_size: usize,
    /// What "closest" and "farthest" mean.
    pub distance: Distance,
    /// The greatest size of an entry.
    pub threshold: Threshold,
    /// Whether a split is followed by pooling the two closest nodes.
    pub merging_refinement: bool,
}

/// Where an entry or a node is listed.
#[derive(Clone, Copy, Debug, Default)]
struct Seat {
    node: u32,
    slot: u32,
}

/// The entries, or the nodes.
#[derive(Clone, Debug)]
struct Members {
    features: Features,
    seats: Vec<Seat>,
}

impl Members {
    fn new(features: Features) -> Self {
        Self { seats: vec![Seat::default(); features.len()], features }
    }

    fn push(&mut self, feature: &[f64]) -> u32 {
        self.seats.push(Seat::default());
        self.features.push(feature)
    }
}

/// A tree of clustering features. Leaves are at level 0.
#[derive(Clone, Debug)]
pub struct CfTree {
    rules: TreeRules,
    entries: Members,
    nodes: Members,
    blocks: Vec<Block>,
    /// Nodes that were emptied, to be used again.
    spare: Vec<u32>,
    root: u32,
    height: usize,
}

impl CfTree {
    /// An empty tree, for rows of `width` columns.
    pub fn new(rules: TreeRules, width: usize) -> Self {
        let none = Members::new(Features::new(width));
        let (entries, nodes) = (none.clone(), none);
        let mut tree =
            Self { rules, entries, nodes, blocks: vec![], spare: vec![], root: 0, height: 1 };
        tree.new_node();
        tree
    }

    /// How the tree grows.
    pub fn rules(&self) -> TreeRules {
        self.rules
    }

    /// Columns in a row.
    pub fn width(&self) -> usize {
        self.entries.features.width()
    }

    /// Entries in all the leaves.
    pub fn len(&self) -> usize {
        self.entries.seats.len()
    }

    /// Whether nothing has been inserted.
    pub fn is_empty(&self) -> bool {
        self.entries.seats.is_empty()
    }

    /// The union of all the entries.
    pub fn total(&self) -> &[f64] {
        &self.nodes.features[self.root]
    }

    /// The entries, from the first leaf to the last.
    pub fn entries(&self) -> Features {
        self.entries.features.select(self.in_leaf_order())
    }

    /// Adds a feature to the closest entry of the closest leaf, or else makes it a new entry.
    pub fn insert(&mut self, feature: &[f64], context: &Context) -> Result<()> {
        let closest = self.closest(feature);
        if closest.is_some_and(|entry| self.absorb_into(entry, feature)) {
            return Ok(());
        }
        self.open(closest, feature, context)
    }

    /// Adds a feature to the closest entry of the closest leaf, if the threshold allows.
    pub fn absorb(&mut self, feature: &[f64]) -> bool {
        self.closest(feature).is_some_and(|entry| self.absorb_into(entry, feature))
    }

    /// Makes a feature a new entry of the closest leaf.
    pub fn insert_apart(&mut self, feature: &[f64], context: &Context) -> Result<()> {
        self.open(self.closest(feature), feature, context)
    }

    /// For at most `count` evenly spread entries, the squared size of the union with the closest
    /// other entry of the same leaf, if there is one.
    pub fn closest_unions(&self, count: usize, context: &Context) -> Result<Vec<f64>> {
        let TreeRules { distance, threshold, .. } = self.rules;
        let (features, mut distances) = (&self.entries.features, Vec::new());
        let mut sizes = Vec::new();
        for entry in self.in_leaf_order().into_iter().step_by(self.len().div_ceil(count).max(1)) {
            context.check()?;
            let block = &self.blocks[self.entries.seats[entry as usize].node as usize];
            block.measure(&features[entry], distance, block.members().len(), &mut distances);
            let others = block.members().iter().zip(&distances).filter(|other| *other.0 != entry);
            if let Some((&other, _)) = others.min_by(|a, b| a.1.total_cmp(b.1)) {
                sizes.push(threshold.extent.of_union(&features[entry], &features[other]));
            }
        }
        Ok(sizes)
    }

    /// The squared distance from a feature's mean to the nearest other mean in the closest leaf.
    pub fn squared_gap(&self, feature: &[f64]) -> f64 {
        let mut distances = Vec::new();
        if let Some(entry) = self.closest(feature) {
            let block = &self.blocks[self.entries.seats[entry as usize].node as usize];
            block.measure(feature, Distance::D0, block.members().len(), &mut distances);
        }
        distances.into_iter().filter(|&distance| distance > 0.0).fold(f64::INFINITY, f64::min)
    }

    fn closest(&self, feature: &[f64]) -> Option<u32> {
        (!self.is_empty()).then(|| {
            let mut reached = [0];
            self.route(feature, &mut reached);
            reached[0]
        })
    }

    /// The entry that each of `features` descends to, in a tree that is not empty.
    fn route(&self, features: &[f64], reached: &mut [u32]) {
        reached.fill(self.root);
        let queries = (features, self.entries.features.stride());
        Block::descend(&self.blocks, self.height, queries, self.rules.distance, reached);
    }

    fn absorb_into(&mut self, entry: u32, feature: &[f64]) -> bool {
        let fits = self.rules.threshold.absorb(&mut self.entries.features[entry], feature);
        if fits {
            let leaf = self.publish(0, entry);
            self.add_upwards(leaf, feature);
        }
        fits
    }

    fn open(&mut self, beside: Option<u32>, feature: &[f64], context: &Context) -> Result<()> {
        if self.len().is_power_of_two() {
            // The arrays are about to double. Blocks are half empty at worst, and grow by doubling.
            let bytes = 5 * self.len() * size_of_val(feature);
            context.reserve(bytes, "the CF-tree", "raise threshold, or lower max_subclusters")?;
        }
        let leaf = beside.map_or(self.root, |entry| self.entries.seats[entry as usize].node);
        let entry = self.entries.push(feature);
        self.seat(0, leaf, entry);
        self.add_upwards(leaf, feature);
        self.split_upwards(leaf, context)
    }

    fn add_upwards(&mut self, mut node: u32, feature: &[f64]) {
        add(&mut self.nodes.features[node], feature);
        while node != self.root {
            node = self.publish(1, node);
            add(&mut self.nodes.features[node], feature);
        }
    }

    /// What the nodes of a level list.
    fn members_at(&self, level: usize) -> &Members {
        if level == 0 { &self.entries } else { &self.nodes }
    }

    /// Copies a member's feature to the block that lists it at `level`, and returns that node.
    fn publish(&mut self, level: usize, member: u32) -> u32 {
        let members = if level == 0 { &self.entries } else { &self.nodes };
        let Seat { node, slot } = members.seats[member as usize];
        self.blocks[node as usize].set(slot as usize, &members.features[member]);
        node
    }

    /// Lists a member in a node at `level`.
    fn seat(&mut self, level: usize, node: u32, member: u32) {
        let members = if level == 0 { &mut self.entries } else { &mut self.nodes };
        let slot = self.blocks[node as usize].push(member, &members.features[member]) as u32;
        members.seats[member as usize] = Seat { node, slot };
    }

    /// Makes a node's feature the union of its members'.
    fn sum_up(&mut self, level: usize, node: u32) {
        let features = &self.members_at(level).features;
        let mut total = vec![0.0; features.stride()];
        for &member in self.blocks[node as usize].members() {
            add(&mut total, &features[member]);
        }
        self.nodes.features[node].copy_from_slice(&total);
    }

    fn new_node(&mut self) -> u32 {
        self.spare.pop().unwrap_or_else(|| {
            self.blocks.push(Block::default());
            self.nodes.push(&vec![0.0; self.nodes.features.stride()])
        })
    }

    fn below(&self, nodes: &[u32]) -> Vec<u32> {
        nodes.iter().flat_map(|&node| self.blocks[node as usize].members()).copied().collect()
    }

    fn in_leaf_order(&self) -> Vec<u32> {
        self.below(&self.levels()[self.height - 1])
    }

    /// The nodes of each level, from the root down.
    fn levels(&self) -> Vec<Vec<u32>> {
        let mut levels = vec![vec![self.root]];
        for depth in 1..self.height {
            levels.push(self.below(&levels[depth - 1]));
        }
        levels
    }
}
