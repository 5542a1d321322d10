//! The box, and its division into cells.

use coterie_kernels::{Lanes, TILE};

use super::batch::Batch;
use super::sizing::Survey;
use crate::Result;
use crate::data::Rows;
use crate::error::require;

pub(super) const MAX_AXES: usize = 3;

/// A cell's place along each axis, among the cells of its level. Unused axes hold 0.
pub(super) type Coordinates = [u32; MAX_AXES];

/// A box, closed on every side, that is halved along each axis at each level.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    position: Vec<usize>,
    bounds: Vec<(f64, f64)>,
    depth: u32,
}

/// The deepest grid whose leaves can be numbered in 64 bits, with a margin around them.
pub(super) fn max_depth(n_axes: usize) -> u32 {
    if n_axes < 3 { 30 } else { 20 }
}

pub(super) fn check_position(position: &[usize], width: usize) -> Result<()> {
    let n_axes = position.len();
    require!((1..=MAX_AXES).contains(&n_axes), "position", "has {n_axes} columns; give 1 to 3");
    for (axis, column) in position.iter().enumerate() {
        require!(*column < width, "position", "has column {column}, but X has {width} columns");
        require!(!position[..axis].contains(column), "position", "has column {column} twice");
    }
    Ok(())
}

impl Grid {
    /// A grid over the columns in `position`, each with its `bounds`.
    pub fn new(position: Vec<usize>, bounds: Vec<(f64, f64)>, depth: u32) -> Result<Self> {
        check_position(&position, usize::MAX)?;
        let (n_axes, given) = (position.len(), bounds.len());
        require!(given == n_axes, "bounds", "has {given} pairs for {n_axes} position columns");
        for &(low, high) in &bounds {
            require!(
                low < high && (high - low).is_finite(),
                "bounds",
                "has ({low:?}, {high:?}); each pair must be finite, and rise"
            );
        }
        let most = max_depth(n_axes);
        require!(depth <= most, "depth", "is above {most}, the most for {n_axes} position columns");
        Ok(Self { position, bounds, depth })
    }

    /// The column of each axis.
    pub fn position(&self) -> &[usize] {
        &self.position
    }

    /// The least and the greatest value along each axis.
    pub fn bounds(&self) -> &[(f64, f64)] {
        &self.bounds
    }

    /// The level of the leaves.
    pub fn depth(&self) -> u32 {
        self.depth
    }

    /// Position columns.
    pub fn n_axes(&self) -> usize {
        self.position.len()
    }

    /// Leaves along an axis.
    #[inline]
    pub(super) fn side(&self) -> u32 {
        1 << self.depth
    }

    /// The length, area or volume of a leaf.
    pub fn leaf_area(&self) -> f64 {
        self.bounds.iter().map(|(low, high)| (high - low) / f64::from(self.side())).product()
    }

    /// How many leaves a value lies above the low side of the box.
    #[inline]
    pub(super) fn offset(&self, axis: usize, value: f64) -> f64 {
        let (low, high) = self.bounds[axis];
        (value - low) / (high - low) * f64::from(self.side())
    }

    /// The path from the root to the leaf of a row in the box: a bit for each level and axis.
    #[inline]
    pub(super) fn path(&self, rows: &Rows<'_>, row: usize) -> u64 {
        let along = |axis: usize| {
            let offset = self.offset(axis, rows.value(row, self.position[axis]));
            (offset as u32).min(self.side() - 1)
        };
        self.interleaved(along)
    }

    /// [`Self::path`] for up to a tile of rows. Spare lanes mean nothing.
    pub(super) fn paths(&self, rows: &Rows<'_>, listed: &[u32]) -> Lanes<u64> {
        let leaves = self.leaves(rows, listed).0;
        let mut paths = [0; TILE];
        for (axis, leaves) in leaves[..self.n_axes()].iter().enumerate() {
            match self.n_axes() {
                1 => (0..TILE).for_each(|at| paths[at] = leaves[at].into()),
                2 => (0..TILE).for_each(|at| paths[at] |= every_second(leaves[at].into()) << axis),
                _ => (0..TILE).for_each(|at| paths[at] |= every_third(leaves[at].into()) << axis),
            }
        }
        paths
    }

    /// For up to a tile of rows, the nearest leaf along each axis, and whether all are in the box.
    pub(super) fn leaves(&self, rows: &Rows<'_>, listed: &[u32]) -> ([Lanes<u32>; MAX_AXES], bool) {
        let (mut values, mut leaves) = ([[0.0; TILE]; MAX_AXES], [[0; TILE]; MAX_AXES]);
        rows.pack(listed, &self.position, &mut values[..self.n_axes()]);
        let (side, mut are_inside) = (f64::from(self.side()), true);
        for ((values, leaves), &(low, high)) in values.iter().zip(&mut leaves).zip(&self.bounds) {
            for lane in 0..TILE {
                are_inside &= (low <= values[lane]) & (values[lane] <= high);
                let offset = (values[lane] - low) / (high - low) * side;
                leaves[lane] = floor_within(offset, side - 1.0);
            }
        }
        (leaves, are_inside)
    }

    pub(super) fn path_to(&self, at: Coordinates) -> u64 {
        self.interleaved(|axis| at[axis])
    }

    #[inline]
    fn interleaved(&self, along: impl Fn(usize) -> u32) -> u64 {
        let along = |axis| u64::from(along(axis));
        match self.n_axes() {
            1 => along(0),
            2 => every_second(along(0)) | every_second(along(1)) << 1,
            _ => every_third(along(0)) | every_third(along(1)) << 1 | every_third(along(2)) << 2,
        }
    }

    pub(super) fn check_holds(&self, rows: &impl Survey) -> Result<()> {
        self.position.iter().zip(&self.bounds).try_for_each(|(&column, bounds)| {
            rows.check_within(column, *bounds, || {
                format!("outside the bounds {bounds:?} of the index, which holds no such row")
            })
        })
    }

    /// The grid with leaves of the same size whose box, doubled as often as needed, holds a batch.
    pub(super) fn covering(&self, batch: &Batch<'_>) -> Result<Self> {
        let ranges: Vec<_> = self.position.iter().map(|&column| batch.range(column)).collect();
        let mut grid = self.clone();
        let holds = |(bounds, range): (&(f64, f64), &(f64, f64))| {
            bounds.0 <= range.0 && range.1 <= bounds.1
        };
        while grid.depth < max_depth(self.n_axes()) && !grid.bounds.iter().zip(&ranges).all(holds) {
            grid.depth += 1;
            for ((low, high), range) in grid.bounds.iter_mut().zip(&ranges) {
                let extent = *high - *low;
                if range.0 < *low { *low -= extent } else { *high += extent }
            }
        }
        for (&column, &bounds) in grid.position.iter().zip(&grid.bounds) {
            batch.check_within(column, bounds, || {
                "too far away for the box to grow to it; drop that row, or fit again".into()
            })?;
        }
        Ok(grid)
    }
}

/// The coordinates of a child, whose `slot` has a bit for each axis.
#[inline]
pub(super) fn child_of(parent: Coordinates, slot: u8) -> Coordinates {
    std::array::from_fn(|axis| 2 * parent[axis] + u32::from(slot >> axis & 1))
}

/// The whole part of a number, held between zero and `last`. Unlike a cast, this is vector code.
#[inline(always)]
fn floor_within(value: f64, last: f64) -> u32 {
    // Added to this, a number is rounded to a whole one, which lies in the lowest bits.
    const ROUNDER: f64 = (1u64 << 52) as f64;
    let value = if value > 0.0 { value } else { 0.0 };
    let value = if value < last { value } else { last };
    let rounded = value + ROUNDER;
    (rounded.to_bits() - u64::from(rounded - ROUNDER > value)) as u32
}

/// Moves bit `i` of 32 to place `2 i`.
#[inline]
fn every_second(bits: u64) -> u64 {
    let masks = [
        (16, 0x0000_ffff_0000_ffff),
        (8, 0x00ff_00ff_00ff_00ff),
        (4, 0x0f0f_0f0f_0f0f_0f0f),
        (2, 0x3333_3333_3333_3333),
        (1, 0x5555_5555_5555_5555),
    ];
    spread(bits, masks)
}

/// Moves bit `i` of 21 to place `3 i`.
#[inline]
fn every_third(bits: u64) -> u64 {
    let masks = [
        (32, 0x001f_0000_0000_ffff),
        (16, 0x001f_0000_ff00_00ff),
        (8, 0x100f_00f0_0f00_f00f),
        (4, 0x10c3_0c30_c30c_30c3),
        (2, 0x1249_2492_4924_9249),
    ];
    spread(bits, masks)
}

#[inline]
fn spread(bits: u64, masks: [(u32, u64); 5]) -> u64 {
    masks.iter().fold(bits, |bits, &(shift, mask)| (bits | bits << shift) & mask)
}
