use coterie_kernels::{Closest, Floats, Rows, Stakes, SwapSums, TILE, lanes_of, level};
use proptest::prelude::*;

use crate::has;
use crate::tables::*;

/// Small whole numbers: they tie often, and their sums are exact in any order.
fn whole(random: &mut Random) -> [f64; TILE] {
    [(); TILE].map(|()| random.below(12) as f64)
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn the_two_nearest_are_kept(seed: u64, n_tiles in 1..4usize, k in 1..9usize) {
        let mut random = Random::new(seed);
        let distances = Vec::from_iter((0..k * n_tiles).map(|_| whole(&mut random)));
        level::for_each(|| {
            let (mut tiles, cut) = (vec![Closest::default(); n_tiles], random.below(k));
            Closest::offer(&mut tiles, 0, &distances[..cut * n_tiles]);
            Closest::offer(&mut tiles, cut as u32, &distances[cut * n_tiles..]);
            for (t, tile) in tiles.iter().enumerate() {
                for lane in 0..TILE {
                    let mut all = Vec::from_iter((0..k).map(|m| (distances[m * n_tiles + t][lane], m as u32)));
                    all.push((f64::INFINITY, Closest::NONE));
                    all.sort_by(|a, b| a.0.total_cmp(&b.0));
                    assert_eq!([0, 1].map(|rank| (tile.distances[rank][lane], tile.labels[rank][lane])), all[..2]);
                    assert_eq!(has(tile.relying_on(0), lane), all[0].1 == 0 || all[1].1 == 0);
                }
            }
        });
    }

    #[test]
    fn swap_sums_are_the_plain_sums(seed: u64, active: u64, n_tiles in 1..4usize, k in 1..5usize) {
        let mut random = Random::new(seed);
        let tiles = Vec::from_iter((0..n_tiles).map(|_| {
            let (first, gaps, weights) = (whole(&mut random), whole(&mut random), whole(&mut random));
            let labels = [(); TILE].map(|()| random.below(k) as u32);
            let strays = (0..TILE).map(|lane| u64::from(labels[lane] != labels[9]) << lane).sum();
            let second = std::array::from_fn(|lane| first[lane] + gaps[lane]);
            Stakes { first, second, weights, labels, owner: labels[9], strays }
        }));
        let distances = Vec::from_iter((0..TILE * n_tiles).map(|_| whole(&mut random)));
        level::for_each(|| {
            let mut sums = SwapSums::new(k);
            sums.add(&tiles, active, &distances);
            for (candidate, distances) in lanes_of(active).zip(distances.chunks(n_tiles)) {
                let (mut gain, mut savings) = (0.0, vec![0.0; k]);
                for (tile, to) in tiles.iter().zip(distances) {
                    for lane in 0..TILE {
                        let (first, second, weight) = (tile.first[lane], tile.second[lane], tile.weights[lane]);
                        gain += weight * (first - to[lane].min(first));
                        savings[tile.labels[lane] as usize] += weight * (second - to[lane].clamp(first, second));
                    }
                }
                assert_eq!(sums.gain(candidate), gain);
                assert!(sums.savings().iter().map(|each| each[candidate]).eq(savings));
            }
            assert!(lanes_of(!active).all(|candidate| sums.gain(candidate) == 0.0));
        });
    }

    #[test]
    fn an_asymmetric_pair_is_found(seed: u64, len in 2..300usize, size in 1..200usize) {
        let mut random = Random::new(seed);
        let mut values = Vec::from_iter((0..len * len).map(|at| (at / len * (at % len) % 17) as f64));
        let found = |values: &[f64]| {
            let single = Vec::from_iter(values.iter().map(|&value| value as f32));
            let plain = Rows::of(values, len);
            [plain, Rows { values: Floats::F32(&single), ..plain }].map(|rows| {
                (0..len).step_by(size).find_map(|at| rows.asymmetry(at..len.min(at + size), 1e-5, 1.0))
            })
        };
        level::for_each(|| assert_eq!(found(&values), [None; 2]));
        let a = random.below(len);
        let b = (a + 1 + random.below(len - 1)) % len;
        values[a * len + b] += 0.5;
        level::for_each(|| assert_eq!(found(&values), [Some((a.min(b), a.max(b))); 2]));
    }
}
