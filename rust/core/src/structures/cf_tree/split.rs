//! Splitting full nodes, and the merging refinement that makes up for a bad order of input.

use std::cmp::Ordering;

use coterie_kernels::features::Block;

use super::CfTree;
use crate::{Context, Result};

impl CfTree {
    fn capacity(&self, level: usize) -> usize {
        if level == 0 { self.rules.leaf_size } else { self.rules.branching_factor.max(3) }
    }

    /// Splits a leaf if it is overfull, and then each ancestor that this overfills.
    pub(super) fn split_upwards(&mut self, leaf: u32, context: &Context) -> Result<()> {
        let (mut node, mut level, mut halves) = (leaf, 0, None);
        while self.blocks[node as usize].members().len() > self.capacity(level) {
            let sibling = self.new_node();
            self.deal(level, [node, sibling], context)?;
            level += 1;
            if node == self.root {
                (self.root, self.height) = (self.new_node(), self.height + 1);
                self.fill(level, self.root, [node, sibling]);
                return Ok(());
            }
            let parent = self.publish(level, node);
            self.seat(level, parent, sibling);
            (halves, node) = (Some([node, sibling]), parent);
        }
        match halves {
            Some(halves) if self.rules.merging_refinement => {
                self.pool_closest(level, node, halves, context)
            }
            _ => Ok(()),
        }
    }

    /// Pools the two closest children of `parent`, unless a split has just made them.
    fn pool_closest(
        &mut self,
        level: usize,
        parent: u32,
        halves: [u32; 2],
        context: &Context,
    ) -> Result<()> {
        let block = &self.blocks[parent as usize];
        let pair = self.extreme_pair(level, block, Ordering::Less, context)?;
        let pair @ [kept, other] = pair.map(|slot| block.members()[slot]);
        if pair == halves {
            return Ok(());
        }
        for member in self.blocks[other as usize].take() {
            self.seat(level - 1, kept, member);
        }
        if self.blocks[kept as usize].members().len() > self.capacity(level - 1) {
            self.deal(level - 1, pair, context)?;
            pair.into_iter().for_each(|child| _ = self.publish(level, child));
        } else {
            self.sum_up(level - 1, kept);
            self.spare.push(other);
            for child in self.blocks[parent as usize].take() {
                if child != other {
                    self.seat(level, parent, child);
                }
            }
        }
        Ok(())
    }

    /// Shares the members of the first node with the second, which is empty. The two farthest are
    /// the seeds, and the others join the closer seed as far as there is room.
    fn deal(&mut self, level: usize, nodes: [u32; 2], context: &Context) -> Result<()> {
        let block = &self.blocks[nodes[0] as usize];
        let (len, features) = (block.members().len(), &self.members_at(level).features);
        let seeds = self.extreme_pair(level, block, Ordering::Greater, context)?;
        let [to_first, to_second] = seeds.map(|seed| {
            let (seed, mut distances) = (&features[block.members()[seed]], Vec::new());
            block.measure(seed, self.rules.distance, len, &mut distances);
            distances
        });
        let mut leanings = Vec::from_iter(to_first.iter().zip(&to_second).map(|(a, b)| a - b));
        (leanings[seeds[0]], leanings[seeds[1]]) = (f64::NEG_INFINITY, f64::INFINITY);
        let closer = leanings.iter().filter(|&&leaning| leaning < 0.0).count();
        let tied = leanings.iter().filter(|&&leaning| leaning == 0.0).count();
        // Two children in every inner node keep the height logarithmic.
        let fewest = len.saturating_sub(self.capacity(level)).max(1 + level.min(1)).min(len / 2);
        let cut = (len / 2).clamp(closer, closer + tied).clamp(fewest, len - fewest);

        let mut slots = Vec::from_iter(0..len);
        slots.select_nth_unstable_by(cut, |&a, &b| {
            leanings[a].total_cmp(&leanings[b]).then(a.cmp(&b))
        });
        let members = self.blocks[nodes[0] as usize].take();
        let (first, second) = slots.split_at_mut(cut);
        for (node, slots) in nodes.into_iter().zip([first, second]) {
            slots.sort_unstable();
            self.fill(level, node, slots.iter().map(|&slot| members[slot]));
        }
        Ok(())
    }

    fn fill(&mut self, level: usize, node: u32, members: impl IntoIterator<Item = u32>) {
        members.into_iter().for_each(|member| self.seat(level, node, member));
        self.sum_up(level, node);
    }

    /// The slots, in order, of the closest or the farthest two members.
    fn extreme_pair(
        &self,
        level: usize,
        block: &Block,
        wanted: Ordering,
        context: &Context,
    ) -> Result<[usize; 2]> {
        let sign = f64::from(wanted as i8);
        let (features, mut distances) = (&self.members_at(level).features, Vec::new());
        let (mut pair, mut best) = ([0, 1], f64::NEG_INFINITY);
        for (later, &member) in block.members().iter().enumerate().skip(1) {
            if later % 128 == 0 {
                context.check()?;
            }
            block.measure(&features[member], self.rules.distance, later, &mut distances);
            if distances.iter().fold(false, |any, distance| any | (sign * distance > best)) {
                for (earlier, distance) in distances.iter().enumerate() {
                    if sign * distance > best {
                        (pair, best) = ([earlier, later], sign * distance);
                    }
                }
            }
        }
        Ok(pair)
    }
}
