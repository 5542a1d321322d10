use coterie::data::Rows;
use coterie::level;
use coterie::preprocessing::{Rescaled, Scaling, Spread};
use proptest::prelude::*;

use crate::tables::{Random, config};
use crate::threads;

/// The centre and the scale of some pairs of value and weight.
fn naive(column: &[(f64, f64)], spread: Spread) -> (f64, f64) {
    let total: f64 = column.iter().map(|cell| cell.1).sum();
    let mean_of =
        |term: &dyn Fn(f64) -> f64| column.iter().map(|&(x, w)| w * term(x)).sum::<f64>() / total;
    let (values, mean) = (column.iter().map(|cell| cell.0), mean_of(&|x| x));
    let (low, high) = (values.clone().reduce(f64::min), values.reduce(f64::max));
    match (low.unwrap_or(0.0), high.unwrap_or(0.0), spread) {
        (low, high, _) if low == high => (low, 1.0),
        (low, high, Spread::Range) => (low, high - low),
        (.., Spread::Standard) => (mean, mean_of(&|x| (x - mean).powi(2)).sqrt()),
        (.., Spread::MeanAbsolute) => (mean, mean_of(&|x| (x - mean).abs())),
    }
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn scaling_equals_the_naive_version_with_the_same_bits_everywhere(
        seed: u64, len in prop_oneof![1..5usize, 1..9000usize], width in 1..40usize,
    ) {
        let mut random = Random::new(seed);
        let cell = |_| if random.below(5) == 0 { f64::NAN } else { random.below(30) as f64 / 10.0 };
        let values = Vec::from_iter((0..len * width).map(cell));
        let (rows, weights) = (Rows::of(&values, width), random.weights(len));
        let spread = [Spread::MeanAbsolute, Spread::Standard, Spread::Range][random.below(3)];
        let expected = Scaling::fit(&rows, spread, weights.as_deref(), &threads(1)).unwrap();
        for at in 0..width {
            let cells = (0..len).map(|row| (rows.value(row, at), weights.as_ref().map_or(1.0, |all| all[row])));
            let (centre, scale) = naive(&Vec::from_iter(cells.filter(|&(x, w)| !x.is_nan() && w > 0.0)), spread);
            assert!((expected.centres[at] - centre).abs() + (expected.scales[at] - scale).abs() < 1e-11);
        }
        level::for_each(|| {
            let found = Scaling::fit(&rows, spread, weights.as_deref(), &threads(3)).unwrap();
            assert_eq!((&found.centres, &found.scales), (&expected.centres, &expected.scales));
            let Ok(Rescaled::F64(scaled)) = found.apply(&rows, false, &threads(3)) else { panic!() };
            for (at, (scaled, value)) in scaled.iter().zip(&values).enumerate() {
                let plain = (value - found.centres[at % width]) / found.scales[at % width];
                assert!(*scaled == plain || scaled.is_nan() && value.is_nan());
            }
        });
    }
}
