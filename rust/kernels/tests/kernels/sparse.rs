use coterie_kernels::{CentreTable, Csr, Floats, SparseBand, SparseScratch, Sums, TILE, level};
use proptest::prelude::*;

use crate::tables::*;

/// A table with most cells zeroed, both dense and compressed.
struct Thinned {
    dense: Vec<Vec<f64>>,
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl Thinned {
    fn of(recipe: Recipe) -> Self {
        let (table, mut random) = (recipe.table(), recipe.random());
        let keep_one_in = 1 + random.below(8);
        let mut thin = |&value: &f64| if random.below(keep_one_in) == 0 { value } else { 0.0 };
        let mut dense: Vec<Vec<f64>> =
            (0..table.len).map(|row| table.row(row).iter().map(&mut thin).collect()).collect();
        dense.push(dense[0].clone());
        let (mut starts, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
        for row in &dense {
            for (column, &value) in (0..).zip(row).filter(|(_, value)| **value != 0.0) {
                columns.push(column);
                values.push(value);
            }
            starts.push(values.len());
        }
        Self { dense, starts, columns, values }
    }

    fn csr(&self) -> Csr<'_> {
        let Self { dense, starts, columns, values } = self;
        Csr { starts, columns, values: Floats::F64(values), width: dense[0].len(), scales: None }
    }
}

fn squared(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum()
}

fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-10 * expected, "{found} is not {expected}");
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn a_band_gives_the_dense_distances(recipe in recipes(lengths(100), widths())) {
        let (rows, mut random) = (Thinned::of(recipe), recipe.random());
        let (csr, mut out, mut scratch) = (rows.csr(), [[0.0; TILE]; 2], Vec::new());
        let len = 1 + random.below(SparseBand::TILES * TILE);
        let listed = Vec::from_iter((0..len).map(|_| random.below(rows.dense.len()) as u32));
        let (band, first) = (SparseBand::new(&csr, &listed), random.below(len) / TILE);
        let tiles = first..len.div_ceil(TILE).min(first + 2);
        level::for_each(|| {
            for (query, values) in rows.dense.iter().enumerate() {
                band.measure(csr.load(query, &mut scratch), (&csr, &listed), tiles.clone(), &mut out);
                for (&row, &found) in listed[first * TILE..].iter().zip(out.as_flattened()) {
                    assert_close(found, squared(values, &rows.dense[row as usize]));
                }
            }
        });
    }

    #[test]
    fn the_nearest_centre_is_the_first_at_the_least_distance(
        recipe in recipes(lengths(100), widths()),
        k in prop_oneof![1..4usize, 1..50usize],
    ) {
        let (rows, mut random) = (Thinned::of(recipe), recipe.random());
        let (csr, scratch) = (rows.csr(), &mut SparseScratch::default());
        let centres: Vec<_> = (0..k).map(|_| &rows.dense[random.below(rows.dense.len())][..]).collect();
        level::for_each(|| {
            let (mut table, flat) = (CentreTable::new(k, csr.width), centres.concat());
            let fill = |part| CentreTable::fill(part, &flat, csr.width);
            let lengths: Vec<_> = table.parts_mut(16).map(fill).collect();
            table.set_lengths(&lengths);
            for (row, values) in rows.dense.iter().enumerate() {
                let exact: Vec<f64> = (0..k).map(|at| table.squared((&csr, row), at, scratch)).collect();
                let least = exact.iter().copied().fold(f64::INFINITY, f64::min);
                let first = exact.iter().position(|&distance| distance == least);
                assert_eq!(Some(table.nearest((&csr, row), scratch) as usize), first);
                let mut all = vec![0.0; k];
                table.all_squared((&csr, row), scratch, &mut all);
                for (at, &bound) in table.lower_bounds((&csr, row), scratch).iter().enumerate() {
                    assert!(bound <= exact[at]);
                    assert_close(exact[at], squared(values, centres[at]));
                    assert_close(all[at], exact[at]);
                }
            }
        });
    }

    #[test]
    fn sparse_sums_are_the_dense_ones(recipe in recipes(lengths(300), widths()), k in 1..5usize) {
        let (rows, mut random) = (Thinned::of(recipe), recipe.random());
        let (csr, len, flat) = (rows.csr(), rows.dense.len(), rows.dense.concat());
        let weights = random.weights(len);
        level::for_each(|| {
            let mut runs = [(); 2].map(|()| (Sums::new(k, csr.width), vec![Sums::NOWHERE; len]));
            for _ in 0..3 {
                let labels: Vec<u32> = (0..len).map(|_| random.below(k) as u32).collect();
                let ([sparse, dense], source) = (&mut runs, coterie_kernels::Rows::of(&flat, csr.width));
                sparse.0.follow_sparse(&csr, weights.as_deref(), 0, &mut sparse.1, &labels);
                dense.0.follow(&source, weights.as_deref(), 0, &mut dense.1, &labels);
            }
            assert_eq!(runs[0].0.sizes(), runs[1].0.sizes());
            for cluster in (0..k).filter(|&cluster| runs[0].0.sizes()[cluster] > 0) {
                let [sparse, dense] = runs.each_ref().map(|(sums, _)| {
                    let mut mean = vec![0.0; csr.width];
                    sums.mean(cluster, &mut mean);
                    mean
                });
                assert_eq!(sparse, dense);
            }
        });
    }
}
