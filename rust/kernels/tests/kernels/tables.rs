//! Awkward tables from a seed. The tests of the core crate use them too.

#![allow(dead_code, reason = "each test binary uses a part")]

use coterie_kernels::{Floats, Layout, Rows};
use proptest::prelude::{ProptestConfig, Strategy, any, prop_oneof};
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

/// The same cases in every run. `PROPTEST_CASES` asks for more.
pub(crate) fn config(cases: u32) -> ProptestConfig {
    let (rng_seed, failure_persistence) = (RngSeed::Fixed(1), None);
    ProptestConfig { cases, rng_seed, failure_persistence, max_shrink_iters: 50, ..<_>::default() }
}

pub(crate) struct Random(SplitMix64);

impl Random {
    pub(crate) fn new(seed: u64) -> Self {
        Self(SplitMix64::seed_from_u64(seed))
    }

    pub(crate) fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    pub(crate) fn below(&mut self, limit: usize) -> usize {
        (self.bits() % limit as u64) as usize
    }

    pub(crate) fn uniform(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / 2f64.powi(53)
    }

    /// No weights, or quarters from zero up, whose sums are exact.
    pub(crate) fn weights(&mut self, len: usize) -> Option<Vec<f64>> {
        let weighted = self.below(2) == 0;
        let weight = |row| if row == 0 { 1.0 } else { self.below(12) as f64 / 4.0 };
        weighted.then(|| (0..len).map(weight).collect())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pattern {
    Uniform,
    Blobs,
    /// Whole numbers: exact ties.
    Lattice,
    /// Ties that rounding breaks.
    Tenths,
    Copies,
    Sorted,
    Outliers,
    /// Rows of very different lengths.
    Magnitudes,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Recipe {
    pub len: usize,
    pub width: usize,
    pub pattern: Pattern,
    /// Tiny, unit or huge values: -1, 0 or 1.
    pub size: i32,
    pub far: bool,
    pub single: bool,
    pub layout: Layout,
    pub seed: u64,
}

/// Up to `most` rows, often at the edge of a tile.
pub(crate) fn lengths(most: usize) -> impl Strategy<Value = usize> {
    let edges = (0..=most / 64, 0..3usize).prop_map(|(tiles, past)| (64 * tiles + past).max(2) - 1);
    prop_oneof![1..=most, edges]
}

/// Widths on both sides of each change of kernel.
pub(crate) fn widths() -> impl Strategy<Value = usize> {
    select(&[1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 70])
}

pub(crate) fn recipes(
    lengths: impl Strategy<Value = usize>,
    widths: impl Strategy<Value = usize>,
) -> impl Strategy<Value = Recipe> {
    use Pattern::*;
    let patterns = select(&[Uniform, Blobs, Lattice, Tenths, Copies, Sorted, Outliers, Magnitudes]);
    let layouts = select(&[Layout::RowMajor, Layout::ColumnMajor]);
    let (sizes, far) = (select(&[0, 0, -1, 1]), select(&[false, false, true]));
    (lengths, widths, patterns, sizes, far, any::<bool>(), layouts, any::<u64>()).prop_map(
        |(len, width, pattern, size, far, single, layout, seed)| Recipe {
            len,
            width,
            pattern,
            size,
            far,
            single,
            layout,
            seed,
        },
    )
}

impl Recipe {
    pub(crate) fn plain(len: usize, width: usize, pattern: Pattern) -> Self {
        let layout = Layout::RowMajor;
        Self { len, width, pattern, size: 0, far: false, single: false, layout, seed: 0 }
    }

    /// Other rows of the same kind.
    pub(crate) fn others(self, len: usize) -> Table {
        Self { len, seed: !self.seed, ..self }.table()
    }

    /// A stream for the test's own choices.
    pub(crate) fn random(self) -> Random {
        Random::new(self.seed ^ 1)
    }

    pub(crate) fn table(self) -> Table {
        let Self { len, width, single, layout, .. } = self;
        let (exponent, offset) = if single { (50, 1e4) } else { (200, 1e9) };
        let (scale, offset) = (2f64.powi(exponent * self.size), offset * f64::from(self.far));
        let (mut random, mut values) = (Random::new(self.seed), Vec::new());
        for row in 0..len {
            let (group, is_rare) = (random.below(7), random.below(50) == 0);
            let mut shared = Random::new(group as u64);
            for _ in 0..width {
                let noise = 2.0 * random.uniform() - 1.0;
                let value = match self.pattern {
                    Pattern::Blobs => 20.0 * shared.uniform() + noise,
                    Pattern::Lattice => (noise * (1 + 12 / width) as f64).round(),
                    Pattern::Tenths => (noise * 6.0).round() / 10.0,
                    Pattern::Copies => shared.uniform(),
                    Pattern::Sorted => row as f64 + noise,
                    Pattern::Outliers if is_rare => noise * 1e3f64.powi(group as i32),
                    Pattern::Magnitudes => noise * 1e-2f64.powi(group as i32),
                    Pattern::Uniform | Pattern::Outliers => noise,
                };
                let value = (value + offset) * scale;
                values.push(if single { f64::from(value as f32) } else { value });
            }
        }
        let doubles: Vec<f64> = match layout {
            Layout::RowMajor => values.clone(),
            Layout::ColumnMajor => {
                (0..len * width).map(|at| values[at % len * width + at / len]).collect()
            }
        };
        let singles = single.then(|| doubles.iter().map(|&value| value as f32).collect());
        Table { len, width, values, layout, doubles, singles }
    }
}

pub(crate) struct Table {
    pub len: usize,
    pub width: usize,
    /// Row-major, however [`Self::rows`] is stored.
    pub values: Vec<f64>,
    layout: Layout,
    doubles: Vec<f64>,
    singles: Option<Vec<f32>>,
}

impl Table {
    pub(crate) fn rows(&self) -> Rows<'_> {
        let values = self.singles.as_deref().map_or(Floats::F64(&self.doubles), Floats::F32);
        Rows { values, layout: self.layout, len: self.len, width: self.width, maps: None }
    }

    pub(crate) fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.width..][..self.width]
    }

    pub(crate) fn row_numbers(&self) -> Vec<u32> {
        (0..self.len as u32).collect()
    }

    /// The least and the greatest value of each column.
    pub(crate) fn ranges(&self, rows: std::ops::Range<usize>) -> (Vec<f64>, Vec<f64>) {
        let fold = |pick: fn(f64, f64) -> f64| {
            let limit = |column| rows.clone().map(|row| self.row(row)[column]).reduce(pick);
            (0..self.width).filter_map(limit).collect()
        };
        (fold(f64::min), fold(f64::max))
    }
}

/// The Minkowski distance without its final root.
pub(crate) fn reduced(p: f64, weights: Option<&[f64]>, a: &[f64], b: &[f64]) -> f64 {
    let terms = (0..a.len()).map(|i| ((a[i] - b[i]).abs(), weights.map_or(1.0, |all| all[i])));
    match p {
        f64::INFINITY => terms.filter(|term| term.1 > 0.0).map(|term| term.0).fold(0.0, f64::max),
        2.0 => terms.map(|(gap, weight)| gap * gap * weight).sum(),
        _ => terms.map(|(gap, weight)| gap.powf(p) * weight).sum(),
    }
}

/// The squared distance from each row to a point. Near ties depend on the order of the sum, so
/// this is the exact kernel, which has its own test against [`reduced`].
pub(crate) fn squared_to(rows: &Rows<'_>, point: &[f64]) -> Vec<f64> {
    let mut squared = vec![0.0; rows.len];
    rows.squared_to_point(&Vec::from_iter(0..rows.len as u32), point, &mut squared);
    squared
}

/// The nearest centre of each row; the first on a tie.
pub(crate) fn nearest(rows: &Rows<'_>, centres: &[f64]) -> Vec<u32> {
    let squared: Vec<_> = centres.chunks(rows.width).map(|point| squared_to(rows, point)).collect();
    let best = |row: usize| (0..squared.len()).min_by_key(|&centre| squared[centre][row].to_bits());
    (0..rows.len).map(|row| best(row).unwrap() as u32).collect()
}

#[track_caller]
pub(crate) fn assert_close(found: f64, expected: f64, tolerance: f64) {
    let is_close = (found - expected).abs() <= tolerance * found.abs().min(expected.abs());
    assert!(found == expected || is_close, "{found:e} is not {expected:e}");
}
