//! The dense units of one subspace, as clusters and their boxes.

use super::SubspaceCluster;
use super::candidates::{Units, partition_point};
use super::grid::Codes;
use crate::structures::UnionFind;
use crate::{Context, Result};

pub(super) struct Subspace {
    pub columns: Vec<usize>,
    /// The intervals of each unit, in rising order of units.
    cells: Vec<u16>,
    weights: Vec<f64>,
}

/// The first and last interval in each column.
type Sides = Vec<[u16; 2]>;

impl Subspace {
    /// Takes the listed units, which are all those of one subspace.
    pub(super) fn new(dense: &Units, listed: &[usize], codes: &Codes) -> Self {
        let intervals = u32::from(codes.intervals);
        let places = dense.get(listed[0]).iter().map(|item| (item / intervals) as usize);
        let items = listed.iter().flat_map(|&unit| dense.get(unit));
        Self {
            columns: places.map(|place| codes.columns[place]).collect(),
            cells: items.map(|item| (item % intervals) as u16).collect(),
            weights: listed.iter().map(|&unit| dense.weights[unit]).collect(),
        }
    }

    fn cell(&self, unit: usize) -> &[u16] {
        &self.cells[unit * self.columns.len()..][..self.columns.len()]
    }

    /// The dense unit with these intervals.
    pub(super) fn find(&self, cell: &[u16]) -> Option<usize> {
        let len = self.weights.len();
        let unit = partition_point(len, |unit| self.cell(unit) < cell);
        (unit < len && self.cell(unit) == cell).then_some(unit)
    }

    /// The clusters in order of their first units, and the cluster of each unit.
    pub(super) fn clusters(&self, context: &Context) -> Result<(Vec<SubspaceCluster>, Vec<usize>)> {
        let (len, sets) = (self.weights.len(), UnionFind::new(self.weights.len()));
        let mut cell = Vec::new();
        for axis in 0..self.columns.len() {
            // The units one step along an axis are in rising order too.
            let mut next = 0;
            for unit in 0..len {
                self.cell(unit).clone_into(&mut cell);
                cell[axis] += 1;
                next = (next..len).find(|&other| self.cell(other) >= &cell[..]).unwrap_or(len);
                if next < len && self.cell(next) == cell {
                    sets.union(unit as u32, next as u32);
                }
            }
        }
        let (mut clusters, mut owners) = (Vec::new(), Vec::with_capacity(len));
        for unit in 0..len {
            let root = sets.find(unit as u32) as usize;
            owners.push(if root == unit { clusters.len() } else { owners[root] });
            if root == unit {
                let columns = self.columns.clone();
                clusters.push(SubspaceCluster { columns, is_maximal: true, ..Default::default() });
            }
            clusters[owners[unit]].units.extend_from_slice(self.cell(unit));
            clusters[owners[unit]].weight += self.weights[unit];
        }
        for (seed, sides) in self.cover(context)? {
            clusters[owners[seed]].boxes.extend(sides);
        }
        Ok((clusters, owners))
    }

    /// Boxes of dense units that cover them all, none of which can grow or be left out. Each comes
    /// with one of its units.
    fn cover(&self, context: &Context) -> Result<Vec<(usize, Sides)>> {
        let mut layers = vec![0u32; self.weights.len()];
        let (mut boxes, mut cell) = (Vec::new(), Vec::new());
        for seed in 0..layers.len() {
            if layers[seed] == 0 {
                let sides = self.grow(seed, &mut cell);
                self.all(&sides, &mut cell, |unit| {
                    layers[unit] += 1;
                    true
                });
                boxes.push((seed, sides));
                if boxes.len() % 16 == 0 {
                    context.check()?;
                }
            }
        }
        let volume = |sides: &Sides| -> usize {
            sides.iter().map(|[first, last]| usize::from(last - first) + 1).product()
        };
        boxes.sort_by_key(|(_, sides)| volume(sides));
        boxes.retain(|(_, sides)| {
            let is_redundant = self.all(sides, &mut cell, |unit| layers[unit] > 1);
            if is_redundant {
                self.all(sides, &mut cell, |unit| {
                    layers[unit] -= 1;
                    true
                });
            }
            !is_redundant
        });
        boxes.sort_by_key(|(_, sides)| std::cmp::Reverse(volume(sides)));
        Ok(boxes)
    }

    /// Grows a box from a unit, along each axis in turn, as far as its units are dense.
    fn grow(&self, seed: usize, cell: &mut Vec<u16>) -> Sides {
        let mut sides = Vec::from_iter(self.cell(seed).iter().map(|&interval| [interval; 2]));
        for axis in 0..sides.len() {
            let mut reach = sides[axis];
            for (end, step) in [(0, -1), (1, 1)] {
                while let Some(next) = reach[end].checked_add_signed(step) {
                    sides[axis] = [next; 2];
                    if !self.all(&sides, cell, |_| true) {
                        break;
                    }
                    reach[end] = next;
                }
            }
            sides[axis] = reach;
        }
        sides
    }

    /// Whether every unit of a box is dense and passes `test`. `cell` is scratch.
    fn all(&self, sides: &Sides, cell: &mut Vec<u16>, mut test: impl FnMut(usize) -> bool) -> bool {
        cell.clear();
        cell.extend(sides.iter().map(|side| side[0]));
        let mut guess = usize::MAX;
        loop {
            let is_next = guess < self.weights.len() && self.cell(guess) == &cell[..];
            match if is_next { Some(guess) } else { self.find(cell) } {
                Some(unit) if test(unit) => guess = unit + 1,
                _ => return false,
            }
            let Some(axis) = (0..cell.len()).rfind(|&axis| cell[axis] < sides[axis][1]) else {
                return true;
            };
            cell[axis] += 1;
            (axis + 1..cell.len()).for_each(|later| cell[later] = sides[later][0]);
        }
    }
}
