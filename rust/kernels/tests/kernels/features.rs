//! Clustering features on a worked example.

use coterie_kernels::features::{Block, Distance, Extent, add};
use coterie_kernels::level;

fn feature_of(rows: &[[f64; 2]]) -> [f64; 4] {
    let mut feature = [0.0; 4];
    rows.iter().for_each(|&[x, y]| add(&mut feature, &[1.0, 0.0, x, y]));
    feature
}

#[test]
fn sizes_and_distances_of_two_small_groups() {
    let a = feature_of(&[[2.0, 5.0], [3.0, 2.0], [4.0, 3.0]]);
    let b = feature_of(&[[10.0, 10.0], [12.0, 8.0]]);
    let assert_close =
        |found: f64, expected: f64| assert!((found - expected).abs() < 1e-6, "{found}");
    assert_close(Extent::Radius.squared(a[0], a[1]).sqrt(), 1.490712);
    assert_close(Extent::Diameter.squared(a[0], a[1]).sqrt(), 2.581989);
    assert_close(Extent::Diameter.of_union(&a, &b).sqrt(), 7.937254);
    let mut block = Block::default();
    block.push(0, &a);
    level::for_each(|| {
        let measure = |distance| {
            let mut out = Vec::new();
            block.measure(&b, distance, 1, &mut out);
            out[0]
        };
        assert_close(measure(Distance::D0).sqrt(), 9.803627);
        assert_close(measure(Distance::D1), 13.666667);
        assert_close(measure(Distance::D2).sqrt(), 10.016653);
        assert_close(measure(Distance::D3).sqrt(), 7.937254);
        assert_close(measure(Distance::D4), 115.333333);
    });
}
