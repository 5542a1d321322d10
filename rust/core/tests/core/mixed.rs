use coterie::data::{Layout, Weights};
use coterie::density::Dbscan;
use coterie::distance::{BLANK_CODE, Column, Kind, Space, Table, UNSEEN_CODE, pairwise, square};
use coterie::level;
use coterie::neighbors::{Index, Structure};
use proptest::prelude::*;

use crate::tables::{Random, config};
use crate::threads;

/// Cells by row; NaN is a blank, and codes are whole numbers.
type Cells = Vec<Vec<f64>>;

fn columns(random: &mut Random, width: usize) -> Vec<Column> {
    let kinds = [
        Kind::Asymmetric,
        Kind::Nominal(2),
        Kind::Nominal(5),
        Kind::Interval { low: -1.0, high: 6.0 },
        Kind::Ordinal { low: 0.0, high: 3.0 },
        Kind::Interval { low: 2.0, high: 2.0 },
        Kind::Nominal(70_000),
        Kind::Indicators(3),
        Kind::Indicators(300),
    ];
    // Runs of one kind reach the kernel for bits, and short ones that for tables without blanks.
    let first = random.below(4);
    let count = 1 + random.below(2) * random.below(kinds.len() - first);
    let weighted = random.below(2) == 0;
    let column = |at| Column {
        kind: kinds[first + random.below(count)],
        weight: if weighted && at > 0 { [0.0, 0.1, 1.0, 7.0][random.below(4)] } else { 1.0 },
    };
    (0..width).map(column).collect()
}

/// With `strays`, some values lie outside what was fitted.
fn cells(random: &mut Random, columns: &[Column], len: usize, strays: bool) -> Cells {
    let blanks = [0.0, 0.0, 0.01, 0.4][random.below(4)];
    let mut cell = |column: &Column| match column.kind {
        _ if random.uniform() < blanks => f64::NAN,
        Kind::Interval { .. } if strays && random.below(9) == 0 => 40.0,
        Kind::Ordinal { .. } if strays && random.below(9) == 0 => f64::INFINITY,
        _ if strays && random.below(99) == 0 => UNSEEN_CODE.into(),
        Kind::Interval { low, high } | Kind::Ordinal { low, high } => {
            low + random.below((high - low) as usize + 1) as f64
        }
        Kind::Nominal(levels) | Kind::Indicators(levels) => {
            (random.below(5) * 255 % levels as usize + random.below(2)).min(levels as usize - 1)
                as f64
        }
        Kind::Asymmetric => f64::from(random.below(3) == 0),
    };
    (0..len).map(|_| columns.iter().map(&mut cell).collect()).collect()
}

fn space(cells: &Cells, columns: &[Column]) -> Space<'static> {
    let (mut numbers, mut codes) = (Vec::new(), Vec::new());
    for (at, column) in columns.iter().enumerate() {
        let values = cells.iter().map(|row| row[at]);
        match column.kind {
            Kind::Interval { .. } | Kind::Ordinal { .. } => numbers.extend(values),
            _ => codes
                .extend(values.map(|code| if code.is_nan() { BLANK_CODE } else { code as i32 })),
        }
    }
    Space::Table(Table::new(&numbers, (&codes, Layout::ColumnMajor), columns, &threads(2)).unwrap())
}

fn naive(a: &[f64], b: &[f64], columns: &[Column]) -> f64 {
    let (mut apart, mut compared, mut shared) = (0.0, 0.0, 0.0);
    for ((a, b), column) in a.iter().zip(b).zip(columns).filter(|((a, b), _)| !(*a + *b).is_nan()) {
        let differs = f64::from(a != b);
        let (gap, counts) = match column.kind {
            Kind::Interval { low, high } if low < high => ((a - b).abs() / (high - low), 1.0),
            Kind::Ordinal { low, high } => (((a - b).abs() / (high - low)).min(1.0), 1.0),
            Kind::Interval { .. } | Kind::Nominal(_) => (differs, 1.0),
            Kind::Indicators(_) => (2.0 * differs, 1.0 + differs),
            Kind::Asymmetric => (differs, f64::from(*a != 0.0 || *b != 0.0)),
        };
        apart += column.weight * gap;
        compared += column.weight * counts;
        shared += column.weight;
    }
    if compared > 0.0 { apart / compared } else { f64::from(shared == 0.0) }
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn gower_equals_the_naive_version_with_the_same_bits_everywhere(
        seed: u64, len in 1..140usize, width in prop_oneof![1..12usize, 60..300usize],
    ) {
        let mut random = Random::new(seed);
        let columns = columns(&mut random, width);
        let (fitted, new) = (cells(&mut random, &columns, len, false), cells(&mut random, &columns, 9, seed % 2 == 0));
        let (targets, queries) = (space(&fitted, &columns), space(&new, &columns));
        let expected = pairwise(&queries, &targets, &threads(1)).unwrap();
        for (at, found) in expected.iter().enumerate() {
            assert!((found - naive(&new[at / len], &fitted[at % len], &columns)).abs() < 1e-11);
        }
        level::for_each(|| {
            assert_eq!(pairwise(&queries, &targets, &threads(3)).unwrap(), expected);
            let turned = pairwise(&targets, &queries, &threads(3)).unwrap();
            assert!((0..9 * len).all(|at| turned[at % len * 9 + at / len] == expected[at]));
        });
        // One row alone may take a quicker path than the table that it came from.
        let alone = space(&fitted[..1].to_vec(), &columns);
        let first = pairwise(&queries, &alone, &threads(1)).unwrap();
        assert!(first.iter().eq(expected.iter().step_by(len)));
    }

    #[test]
    fn the_triangle_inequality_holds_where_it_is_promised(seed: u64, width in 1..7usize) {
        let mut random = Random::new(seed);
        let columns = columns(&mut random, width);
        let space = space(&cells(&mut random, &columns, 30, false), &columns);
        let all = square(&space, &threads(1)).unwrap();
        assert!((0..30).all(|row| all[31 * row] == 0.0) && all.iter().all(|&found| found <= 1.0));
        let holds = |at: usize| (0..30).all(|via| all[at] <= all[at / 30 * 30 + via] + all[via * 30 + at % 30] + 1e-12);
        assert!(!space.obeys_triangle_inequality() || (0..900).all(holds));
    }

    #[test]
    fn the_tree_finds_what_a_scan_finds(seed: u64, len in 1..2500usize, width in 1..9usize, eps in 1..8u32) {
        let (mut random, context) = (Random::new(seed), threads(2));
        let columns = columns(&mut random, width);
        let space = space(&cells(&mut random, &columns, len, seed % 4 == 0), &columns);
        let (dbscan, weights) = (Dbscan { eps: None, min_samples: 1 + random.below(40) }, Weights::new(None, len).unwrap());
        let [tree, scan] = [Structure::Tree, Structure::Scan].map(|structure| {
            let index = Index::with_structure(space.clone(), structure, None, &context).unwrap();
            assert_eq!(index.structure(), structure);
            dbscan.fit_indexed(&index, f64::from(eps) / 7.0 / width as f64, &weights, &context).unwrap()
        });
        assert_eq!(tree.labels, scan.labels);
        assert!(tree.cores.iter().eq(scan.cores.iter()));
    }
}

#[test]
fn a_code_beyond_its_levels_is_located() {
    let columns = [Column { kind: Kind::Nominal(2), weight: 1.0 }];
    let error = Table::new(&[], (&[0, 2], Layout::RowMajor), &columns, &threads(1)).unwrap_err();
    assert!(error.to_string().starts_with("row 1, column 0 is the code 2"));
}
