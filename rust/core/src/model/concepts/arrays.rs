//! A tree as plain arrays, and back.

use super::groups::BLANK;
use super::{Columns, NONE, Tree};
use crate::{Context, Error, Result};

/// Concepts level by level, so that the root is 0 and siblings are neighbours.
#[derive(Default)]
pub struct Arrays {
    /// The parent of each concept; -1 for the root.
    pub parents: Vec<i64>,
    /// Its rows.
    pub sizes: Vec<i64>,
    /// For each concept and numeric column: the count, the mean and the sum of squared deviations.
    pub moments: Vec<[f64; 3]>,
    /// Concept, nominal column, level and count, in that order. Only the leaves' are needed.
    pub counts: Vec<[i32; 4]>,
}

impl Tree {
    /// The concepts in the order of [`Arrays`].
    pub fn order(&self) -> Vec<usize> {
        let (mut order, mut next) = (vec![self.root], 0);
        while let Some(&concept) = order.get(next) {
            order.extend_from_slice(self.children(concept));
            next += 1;
        }
        order
    }

    /// The depth of each concept and the category utility of its children, in the same order.
    pub fn depths_and_utilities(&self) -> (Vec<i64>, Vec<f64>) {
        let (mut depths, mut utilities) = (vec![0], Vec::new());
        for (at, concept) in self.order().into_iter().enumerate() {
            let (count, size) =
                (self.children(concept).len(), f64::from(self.groups.sizes[concept]));
            depths.resize(depths.len() + count, depths[at] + 1);
            utilities.push(if count == 0 {
                0.0
            } else {
                self.improvement(concept) / (size * count as f64)
            });
        }
        (depths, utilities)
    }

    /// The tree, with the counts of every concept or only of the leaves.
    pub fn to_arrays(&self, counts_all: bool) -> Arrays {
        let (groups, mut arrays) =
            (&self.groups, Arrays { parents: vec![-1], ..Arrays::default() });
        for (at, concept) in self.order().into_iter().enumerate() {
            let n_children = self.children(concept).len();
            arrays.parents.resize(arrays.parents.len() + n_children, at as i64);
            arrays.sizes.push(groups.sizes[concept].into());
            arrays.moments.extend(
                (0..groups.columns.n_numeric).map(|column| groups.moments(concept, column)),
            );
            if counts_all || n_children == 0 {
                let levels = groups.levels(concept).into_iter();
                arrays.counts.extend(
                    levels.map(|((column, code), count)| {
                        [at as i32, column as i32, code, count as i32]
                    }),
                );
            }
        }
        arrays
    }

    /// The tree of some arrays, which are checked. Its concepts keep their numbers.
    pub fn from_arrays(columns: Columns, arrays: &Arrays, context: &Context) -> Result<Self> {
        let check = |holds: bool, part: &str| {
            holds
                .then_some(())
                .ok_or_else(|| Error::Data(format!("the saved tree is damaged, in its {part}")))
        };
        let Arrays { parents, sizes, moments, counts } = arrays;
        let (len, n_numeric, n_nominal) = (parents.len(), columns.n_numeric, columns.n_nominal());
        let is_tree = (1..len).all(|at| (0..at as i64).contains(&parents[at]));
        check(parents.first() == Some(&-1) && is_tree && parents.is_sorted(), "parents")?;
        let is_size = |size: &i64| (i64::from(len > 1)..=i32::MAX.into()).contains(size);
        check(sizes.len() == len && sizes.iter().all(is_size), "sizes")?;
        check(moments.len() == len * n_numeric, "moments")?;

        let mut tree = Self::new(columns);
        context.reserve(
            len * tree.groups.bytes_each(),
            "the tree of concepts",
            "load it on a larger machine",
        )?;
        for &parent in &parents[1..] {
            let concept = tree.groups.create();
            tree.link(concept, parent as usize, Vec::new());
            tree.links[parent as usize].children.push(concept);
        }
        for &[concept, column, code, count] in counts {
            let (concept, column) = (concept as usize, column as usize);
            check(concept < len && column < n_nominal && code != BLANK && count > 0, "counts")?;
            if tree.children(concept).is_empty() {
                let n_values = tree.groups.n_values(concept, column) + f64::from(count);
                check(n_values <= sizes[concept] as f64, "counts")?;
                tree.groups.add_level(concept, (column, code), count as u32);
            }
        }
        for concept in (0..len).rev() {
            context.step()?;
            let children = tree.children(concept);
            let below: i64 = children.iter().map(|&child| sizes[child]).sum();
            check(children.is_empty() || (children.len() > 1 && below == sizes[concept]), "sizes")?;
            for child in tree.links[concept].children.clone() {
                tree.groups.absorb(concept, child);
            }
            tree.groups.sizes[concept] = sizes[concept] as u32;
            // Those of the children add up to these only but for rounding.
            for (column, &saved) in moments[concept * n_numeric..][..n_numeric].iter().enumerate() {
                let [count, mean, squares] = saved;
                let is_count = (0.0..=sizes[concept] as f64).contains(&count);
                check(
                    is_count && mean.abs() < 1e130 && (0.0..1e280).contains(&squares),
                    "moments",
                )?;
                tree.groups.set_moments(concept, column, saved);
            }
            tree.groups.refresh(concept);
        }
        debug_assert_eq!(tree.links[0].parent, NONE);
        Ok(tree)
    }
}
