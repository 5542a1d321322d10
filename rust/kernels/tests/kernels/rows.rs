use coterie_kernels::{Floats, Rows, level};
use proptest::prelude::*;

use crate::tables::*;

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn column_ranges_are_tight_and_notice_nan(
        recipe in recipes(lengths(700), prop_oneof![widths(), 510..515usize]),
    ) {
        let (table, mut random) = (recipe.table(), recipe.random());
        let span = random.below(table.len)..table.len;
        let (expected, mut spoilt) = (table.ranges(span.clone()), table.values.clone());
        spoilt[random.below(table.values.len())] = f64::NAN;
        let spoilt = Rows { values: Floats::F64(&spoilt), ..table.rows() };
        level::for_each(|| {
            assert_eq!(table.rows().column_ranges(span.clone()).as_ref(), Some(&expected));
            assert_eq!(spoilt.column_ranges(0..table.len), None);
            let (mut low, mut high) = (vec![0.0; table.width], vec![0.0; table.width]);
            table.rows().box_of(&table.row_numbers()[span.clone()], &mut low, &mut high);
            assert_eq!((low, high), expected);
        });
    }

    #[test]
    fn squares_are_right_with_the_same_bits_at_every_level(
        recipe in recipes(lengths(130), widths()),
    ) {
        let (table, centres, mut first) = (recipe.table(), recipe.others(5), None);
        level::for_each(|| {
            let squared = squared_to(&table.rows(), centres.row(0));
            for row in 0..table.len {
                let expected = reduced(2.0, None, table.row(row), centres.row(0));
                assert_close(squared[row], expected, if table.width < 8 { 0.0 } else { 1e-14 });
            }
            assert_eq!(first.get_or_insert(squared.clone()), &squared);
            let mut labels = vec![0; table.len];
            table.rows().nearest(0, &centres.values, &mut labels);
            assert_eq!(labels, nearest(&table.rows(), &centres.values));
        });
    }
}
