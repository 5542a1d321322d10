use coterie_kernels::{TILE, level, split_rows};
use proptest::prelude::*;

use crate::tables::*;
use crate::tiled;

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn a_split_is_exact_and_keeps_rows_whole(
        recipe in recipes(prop_oneof![lengths(500), lengths(9000)], 1..5usize),
    ) {
        let (table, mut random) =
            (Recipe { len: recipe.len + TILE, ..recipe }.table(), recipe.random());
        let (left_tiles, key) =
            (1 + random.below((table.len - 1) / TILE), random.below(table.width));
        let stretch: Vec<f64> = (0..table.width).map(|column| f64::from(column == key)).collect();
        let mut scratch = Vec::new();
        level::for_each(|| {
            let (mut tiles, mut order) = tiled(&table);
            split_rows(tiles.columns_mut(), &mut order, left_tiles, &stretch, &mut scratch);
            for position in 0..table.len.next_multiple_of(TILE) {
                let found = tiles.tile(position / TILE).iter().map(|lanes| &lanes[position % TILE]);
                assert!(found.eq(table.row(order[position.min(table.len - 1)] as usize)));
            }
            let is_split_on = |column: usize| {
                let value = |&row: &u32| table.row(row as usize)[column];
                let (left, right) = order.split_at(left_tiles * TILE);
                left.iter().map(value).reduce(f64::max) <= right.iter().map(value).reduce(f64::min)
            };
            assert!(is_split_on(key));
            order.sort_unstable();
            assert_eq!(order, table.row_numbers());
        });
    }
}
