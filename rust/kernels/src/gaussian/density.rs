//! Log densities. A lane is a row, and results go to tiles with a column for each component.

use fearless_simd::prelude::*;

use super::Batch;
use crate::level::{has_many_registers, vectorized};
use crate::{Lanes, TILE, Tiles};

/// Columns of a product, or components, whose sums are kept in registers together.
const GROUP: usize = 4;

/// An upper triangular matrix `U`, stored in the order in which `(x - mean) U` reads it.
#[derive(Clone, Debug)]
pub struct Whitener(Vec<f64>);

impl Whitener {
    /// Packs the upper triangle of a row-major square.
    pub fn new(factor: &[f64], width: usize) -> Self {
        let mut packed = Vec::with_capacity(width * (width + GROUP) / 2);
        // The short group comes first, where it has the fewest terms.
        for end in (width % GROUP..=width).step_by(GROUP) {
            for row in 0..end {
                packed.extend(&factor[row * width..][end.saturating_sub(GROUP)..end]);
            }
        }
        Self(packed)
    }

    /// Sets one component's column of `joint` to `constant - |(x - mean) U|² / 2`.
    pub fn log_density(
        &self,
        batch: &Batch,
        (mean, constant): (&[f64], f64),
        (joint, component): (&mut Tiles<f64>, usize),
    ) {
        let height = joint.height();
        vectorized!(simd => for index in 0..batch.n_tiles() {
            let out = &mut joint.columns_mut()[index * height + component..][..1];
            let product = Product { tile: batch.tile(index), mean, packed: &self.0, constant };
            product.run::<_, false>(simd, out);
        });
    }

    /// Makes `white` the rows `(x - mean) U`, for densities alone.
    pub fn whiten(&self, batch: &Batch, mean: &[f64], white: &mut Batch) {
        white.len = batch.len;
        let height = white.tiles.height();
        vectorized!(simd => for index in 0..batch.n_tiles() {
            let out = &mut white.tiles.columns_mut()[index * height..][..height];
            let product = Product { tile: batch.tile(index), mean, packed: &self.0, constant: 0.0 };
            product.run::<_, true>(simd, out);
        });
    }
}

#[derive(Clone, Copy)]
struct Product<'a> {
    tile: &'a [Lanes<f64>],
    mean: &'a [f64],
    packed: &'a [f64],
    constant: f64,
}

#[inline(always)]
fn differences<S: Simd, const V: usize>(
    simd: S,
    column: &Lanes<f64>,
    at: usize,
    mean: f64,
) -> [S::f64s; V] {
    let (lanes, mut out) = (S::f64s::LEN, [S::f64s::splat(simd, 0.0); V]);
    let values = &column[at..][..V * lanes];
    for v in 0..V {
        out[v] = S::f64s::from_slice(simd, &values[v * lanes..][..lanes]) - mean;
    }
    out
}

#[inline(always)]
fn store<S: Simd, const V: usize>(values: [S::f64s; V], column: &mut Lanes<f64>, at: usize) {
    for v in 0..V {
        values[v].store_slice(&mut column[at + v * S::f64s::LEN..][..S::f64s::LEN]);
    }
}

impl Product<'_> {
    /// Writes the products if `KEEP`, and otherwise the log density.
    #[inline(always)]
    fn run<S: Simd, const KEEP: bool>(self, simd: S, out: &mut [Lanes<f64>]) {
        if has_many_registers(simd) {
            self.strips::<S, 4, KEEP>(simd, out);
        } else {
            self.strips::<S, 2, KEEP>(simd, out);
        }
    }

    #[inline(always)]
    fn strips<S: Simd, const V: usize, const KEEP: bool>(self, simd: S, out: &mut [Lanes<f64>]) {
        let width = self.tile.len();
        for strip in 0..TILE / (V * S::f64s::LEN) {
            let (at, mut rest) = (strip * V * S::f64s::LEN, self);
            let mut squares = [S::f64s::splat(simd, 0.0); V];
            match width % GROUP {
                1 => rest.group::<S, V, 1, KEEP>(simd, (0, at), &mut squares, out),
                2 => rest.group::<S, V, 2, KEEP>(simd, (0, at), &mut squares, out),
                3 => rest.group::<S, V, 3, KEEP>(simd, (0, at), &mut squares, out),
                _ => {}
            }
            for group in 0..width / GROUP {
                let first = width % GROUP + group * GROUP;
                rest.group::<S, V, GROUP, KEEP>(simd, (first, at), &mut squares, out);
            }
            if !KEEP {
                for v in 0..V {
                    squares[v] = squares[v].mul_add(-0.5, self.constant);
                }
                store::<S, V>(squares, &mut out[0], at);
            }
        }
    }

    /// The `J` columns from `first` on, of the rows from `at` on. Uses up their part of the matrix.
    #[inline(always)]
    fn group<S: Simd, const V: usize, const J: usize, const KEEP: bool>(
        &mut self,
        simd: S,
        (first, at): (usize, usize),
        squares: &mut [S::f64s; V],
        out: &mut [Lanes<f64>],
    ) {
        let (factors, rest) = self.packed.split_at((first + J) * J);
        self.packed = rest;
        let (above, triangle) = factors.as_chunks::<J>().0.split_at(first);
        let mut sums = [[S::f64s::splat(simd, 0.0); V]; J];
        for ((column, &mean), factors) in self.tile.iter().zip(self.mean).zip(above) {
            let differences = differences::<S, V>(simd, column, at, mean);
            for j in 0..J {
                for v in 0..V {
                    sums[j][v] = differences[v].mul_add(factors[j], sums[j][v]);
                }
            }
        }
        let (columns, means) = (&self.tile[first..][..J], &self.mean[first..][..J]);
        let triangle = &triangle[..J];
        // Written out, since a loop that the compiler leaves rolled puts the sums in memory.
        macro_rules! rows {
            ($($i:literal)*) => {$(if $i < J {
                let differences = differences::<S, V>(simd, &columns[$i], at, means[$i]);
                for j in $i..J {
                    for v in 0..V {
                        sums[j][v] = differences[v].mul_add(triangle[$i][j], sums[j][v]);
                    }
                }
            })*};
        }
        rows!(0 1 2 3);
        for j in 0..J {
            if KEEP {
                store::<S, V>(sums[j], &mut out[first + j], at);
            } else {
                for v in 0..V {
                    squares[v] = sums[j][v].mul_add(sums[j][v], squares[v]);
                }
            }
        }
    }
}

impl Batch {
    /// Sets the columns of `joint` from `first` on, one for each constant, to
    /// `constant - |(x - mean) * scale|² / 2`. A component has one scale, or one for each column.
    pub fn log_densities(
        &self,
        (means, scales, constants): (&[f64], &[f64], &[f64]),
        (joint, first): (&mut Tiles<f64>, usize),
    ) {
        let height = joint.height();
        vectorized!(simd => for index in 0..self.n_tiles() {
            let out = &mut joint.columns_mut()[index * height + first..][..constants.len()];
            let axes = Axes { tile: self.tile(index), means, scales, constants };
            match (has_many_registers(simd), scales.len() == constants.len()) {
                (true, true) => axes.run::<_, 4, true>(simd, out),
                (true, false) => axes.run::<_, 4, false>(simd, out),
                (false, true) => axes.run::<_, 2, true>(simd, out),
                (false, false) => axes.run::<_, 2, false>(simd, out),
            }
        });
    }
}

#[derive(Clone, Copy)]
struct Axes<'a> {
    tile: &'a [Lanes<f64>],
    means: &'a [f64],
    scales: &'a [f64],
    constants: &'a [f64],
}

impl Axes<'_> {
    #[inline(always)]
    fn run<S: Simd, const V: usize, const ROUND: bool>(self, simd: S, out: &mut [Lanes<f64>]) {
        let (groups, rest) = out.as_chunks_mut::<GROUP>();
        for (group, out) in groups.iter_mut().enumerate() {
            self.group::<S, V, GROUP, ROUND>(simd, group * GROUP, out);
        }
        for (component, out) in (groups.len() * GROUP..).zip(rest) {
            self.group::<S, V, 1, ROUND>(simd, component, std::array::from_mut(out));
        }
    }

    #[inline(always)]
    fn group<S: Simd, const V: usize, const C: usize, const ROUND: bool>(
        self,
        simd: S,
        first: usize,
        out: &mut [Lanes<f64>; C],
    ) {
        let width = self.tile.len();
        let (mut means, mut scales) = ([self.means; C], [self.scales; C]);
        for c in 0..C {
            means[c] = &self.means[(first + c) * width..][..width];
            if !ROUND {
                scales[c] = &self.scales[(first + c) * width..][..width];
            }
        }
        for strip in 0..TILE / (V * S::f64s::LEN) {
            let at = strip * V * S::f64s::LEN;
            let mut sums = [[S::f64s::splat(simd, 0.0); V]; C];
            for column in 0..width {
                for c in 0..C {
                    let gaps = differences::<S, V>(simd, &self.tile[column], at, means[c][column]);
                    for v in 0..V {
                        let gap = if ROUND { gaps[v] } else { gaps[v] * scales[c][column] };
                        sums[c][v] = gap.mul_add(gap, sums[c][v]);
                    }
                }
            }
            for c in 0..C {
                let scale = if ROUND { self.scales[first + c] } else { 1.0 };
                for v in 0..V {
                    sums[c][v] =
                        (sums[c][v] * scale).mul_add(-0.5 * scale, self.constants[first + c]);
                }
                store::<S, V>(sums[c], &mut out[c], at);
            }
        }
    }
}
