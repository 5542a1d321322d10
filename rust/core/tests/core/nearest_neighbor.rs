use coterie::level;
use coterie::neighbors::Segment;
use coterie::partitioning::{NearestNeighborClustering, Seen};
use proptest::prelude::*;

use crate::spaces::*;
use crate::tables::*;
use crate::threads;

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn each_row_joins_its_nearest_earlier_row(
        recipe in recipes(lengths(700), prop_oneof![1..4usize, widths()]),
        n_later in lengths(130),
        kind in kinds(),
    ) {
        let (tables, mut random) = ([recipe.table(), recipe.others(n_later)], recipe.random());
        let [Some(first), Some(second)] = tables.each_ref().map(|table| kind.space(table)) else {
            return Ok(());
        };
        let mut pairs = all_pairs(&first, &first);
        let radius = some_radius(recipe, kind, &pairs, &mut random);
        let later = all_pairs(&second, &first).into_iter().zip(all_pairs(&second, &second));
        pairs.extend(later.map(|(before, own)| [before, own].concat()));
        let model = NearestNeighborClustering { threshold: first.expand(radius) };
        let radius = first.reduce(model.threshold);
        // On many columns, the order of a sum settles near ties.
        let slack = if recipe.width >= 16 { 1e-13 } else { 0.0 };
        level::for_each(|| {
            let context = threads(3);
            let fit = model.fit(&first, Seen::default(), &context).unwrap();
            let segment = Segment::new(first.clone(), model.threshold, &context).unwrap();
            let seen = Seen { segments: &[&segment], labels: &fit.labels, n_clusters: fit.n_clusters };
            let more = model.fit(&second, seen, &context).unwrap();
            let labels = [fit.labels.as_slice(), &more.labels].concat();
            let mut started = 0..;
            for (row, &neighbor) in fit.neighbors.iter().chain(&more.neighbors).enumerate() {
                let distances = &pairs[row][..row];
                let nearest = (0..row).min_by(|&a, &b| distances[a].total_cmp(&distances[b]));
                let joins = |reduced: f64| reduced <= radius || first.expand(reduced) <= model.threshold;
                let least = nearest.map_or(f64::NAN, |nearest| distances[nearest]);
                match usize::try_from(neighbor) {
                    Ok(found) => {
                        assert!(joins(least * (1.0 - slack)));
                        assert!(Some(found) == nearest || distances[found] < least * (1.0 + slack));
                        assert_eq!(labels[row], labels[found]);
                    }
                    Err(_) => {
                        assert!(!joins(least * (1.0 + slack)));
                        assert_eq!(Some(labels[row]), started.next());
                    }
                }
            }
        });
    }
}
