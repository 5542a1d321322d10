use coterie::data::Matrix;
use coterie::distance::{Metric, Space};
use coterie::neighbors::{Index, Neighbor, Structure};
use coterie::structures::BitSet;
use proptest::prelude::*;

use crate::threads;

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn the_k_nearest_are_the_first_by_distance_and_row(
        values in prop::collection::vec(0..4u8, 17..900),
        width in prop::sample::select(vec![1, 2, 3, 17]),
        k in prop::sample::select(vec![0, 1, 2, 9, 70, 1000]),
        structure in prop::sample::select(vec![Structure::Tree, Structure::Scan]),
        left_out in 2..50usize,
    ) {
        let (len, context) = (values.len() / width, threads(3));
        let values = Vec::from_iter(values[..len * width].iter().map(|&value| f64::from(value)));
        let matrix = Matrix::from_rows(&values, width).unwrap();
        let space = Space::new(matrix, &Metric::Euclidean, &context).unwrap();
        let index = Index::with_structure(space, structure, None, &context).unwrap();
        let among = BitSet::from_fn(len, |position| position % left_out != 1);
        let rows = |found: &[Neighbor]| {
            Vec::from_iter(found.iter().map(|near| (near.reduced, index.row_at(near.position as usize))))
        };
        let found = index.k_nearest(k, (&BitSet::full(len), &among), rows, &context).unwrap();
        for (position, found) in found.into_iter().enumerate() {
            let query = &values[index.row_at(position) * width..][..width];
            let squared = |row: usize| -> f64 {
                query.iter().zip(&values[row * width..]).map(|(a, b)| (a - b).powi(2)).sum()
            };
            let rows = among.iter().map(|at| index.row_at(at));
            let mut expected = Vec::from_iter(rows.map(|row| (squared(row), row)));
            expected.sort_by_key(|&(squared, row)| (squared.to_bits(), row));
            expected.truncate(k);
            prop_assert_eq!(found, expected);
        }
    }
}

#[test]
fn few_of_many_copies_are_searched() {
    let values = Vec::from_iter((0..100_000).flat_map(|row| [row % 3, row % 2].map(f64::from)));
    let (matrix, context) = (Matrix::from_rows(&values, 2).unwrap(), threads(2));
    let space = Space::new(matrix, &Metric::Euclidean, &context).unwrap();
    let index = Index::new(space, &context).unwrap();
    let kept = index.without_spare_copies(5, &BitSet::full(100_000), &context).unwrap();
    assert!((30..2000).contains(&kept.count()), "{}", kept.count());
}
