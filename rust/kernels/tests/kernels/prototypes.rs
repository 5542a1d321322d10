use coterie_kernels::{MixedTiles, Prototypes, TILE, Tiles, level};
use proptest::prelude::*;

use crate::tables::*;

/// Few values, so that ties abound; codes differ in single bytes. The last of each is a blank.
const NUMBERS: [f64; 4] = [0.0, 1.0, -2.0, f64::NAN];
const CODES: [u32; 6] = [0, 1, 1 << 8, 1 << 16, 1 << 24, u32::MAX];

/// Numbers, then codes of narrow and of wide columns.
type Row = (Vec<f64>, Vec<u32>);

fn planes(codes: &[u32], narrow: usize) -> impl Iterator<Item = u8> {
    let wide = codes[narrow..].iter().flat_map(|code| code.to_le_bytes());
    codes[..narrow].iter().map(|&code| code as u8).chain(wide)
}

fn cost((numbers, codes): &Row, prototype: &Row, gamma: f64) -> f64 {
    let squares = numbers.iter().zip(&prototype.0).map(|(a, b)| (a - b) * (a - b));
    let missed = codes.iter().zip(&prototype.1).filter(|&(&a, &b)| a != u32::MAX && a != b);
    squares.filter(|square| !square.is_nan()).sum::<f64>() + gamma * missed.count() as f64
}

proptest! {
    #![proptest_config(config(120))]

    #[test]
    fn costs_labels_and_gains_are_the_plain_ones(
        n_numbers in prop_oneof![Just(0usize), 0..5usize],
        narrow in prop_oneof![0..6usize, 252..258usize],
        wide in 0..4usize,
        count in prop_oneof![4 => 1..9usize, 1 => 254..258usize],
        gamma in prop::sample::select(vec![0.0, 0.5, 1.0, 1.0]),
        has_nan: bool,
        seed: u64,
    ) {
        let (mut random, len) = (Random::new(seed), 2 * TILE);
        let mut row = |blanks: bool| -> Row {
            let numbers = (0..n_numbers).map(|_| NUMBERS[random.below(3 + usize::from(blanks))]).collect();
            let codes = (0..narrow + wide).map(|column| match CODES[random.below(5 + usize::from(blanks))] {
                code if column < narrow && code != u32::MAX => code % 2,
                code => code,
            });
            (numbers, codes.collect())
        };
        let centres: Vec<Row> = (0..count).map(|_| row(false)).collect();
        let mut rows: Vec<Row> = (0..len).map(|_| row(has_nan)).collect();
        rows[3] = centres[count - 1].clone();
        let weights = random.weights(len);

        let (numbers, known) = (Tiles::new(len, n_numbers), Tiles::new(len, 1));
        let mut tiles = MixedTiles { numbers, planes: Tiles::new(len, narrow + 4 * wide), known, narrow, has_nan, gamma };
        for (at, (numbers, codes)) in rows.iter().enumerate() {
            let (tile, lane) = (at / TILE, at % TILE);
            for (column, &value) in numbers.iter().enumerate() {
                tiles.numbers.columns_mut()[tile * n_numbers + column][lane] = value;
            }
            for (plane, byte) in planes(codes, narrow).enumerate() {
                tiles.planes.columns_mut()[tile * (narrow + 4 * wide) + plane][lane] = byte;
            }
            tiles.known.columns_mut()[tile][lane] = codes.iter().filter(|&&code| code != u32::MAX).count() as u32;
        }
        let prototypes = Prototypes {
            len: count,
            numbers: centres.iter().flat_map(|centre| centre.0.clone()).collect(),
            planes: centres.iter().flat_map(|centre| planes(&centre.1, narrow)).collect(),
        };
        let plain = Vec::from_iter(rows.iter().map(|row| Vec::from_iter(centres.iter().map(|centre| cost(row, centre, gamma)))));

        level::for_each(|| {
            let (mut labels, mut least) = ([[9; TILE]; 2], [[9.0; TILE]; 2]);
            tiles.nearest(0..2, &prototypes, &mut labels, &mut least);
            let last = [0, 1].map(|tile| tiles.costs(tile, &prototypes, count - 1));
            let mut lowered = last;
            tiles.lower(0..2, &prototypes, &mut lowered);
            for (row, costs) in plain.iter().enumerate() {
                let nearest = (0..count).min_by(|&a, &b| costs[a].total_cmp(&costs[b])).unwrap();
                assert_eq!(labels.as_flattened()[row] as usize, nearest);
                assert_eq!(least.as_flattened()[row], costs[nearest]);
                assert_eq!(last.as_flattened()[row], costs[count - 1]);
                assert_eq!(lowered.as_flattened()[row], costs[0].min(costs[count - 1]));
            }
            let gains = tiles.gains(0..2, &prototypes, &last, weights.as_ref().map(|all| all.as_chunks().0));
            for (trial, &found) in gains.iter().enumerate() {
                let gain = |row: usize| (plain[row][count - 1] - plain[row][trial]).max(0.0) * weights.as_ref().map_or(1.0, |all| all[row]);
                assert_eq!(found, (0..len).map(gain).sum::<f64>());
            }
        });
    }
}

#[test]
fn the_greatest_gains_do_not_overflow() {
    let (count, narrow) = (300, 255);
    let (len, has_nan) = (count * TILE, false);
    let (numbers, planes, known) =
        (Tiles::new(len, 0), Tiles::new(len, narrow), Tiles::new(len, 1));
    let mut tiles = MixedTiles { numbers, planes, known, narrow, has_nan, gamma: 1.0 };
    tiles.known.columns_mut().fill([255; TILE]);
    let trial = Prototypes { len: 1, numbers: Vec::new(), planes: vec![0; narrow] };
    level::for_each(|| {
        let gains = tiles.gains(0..count, &trial, &vec![[255.0; TILE]; count], None);
        assert_eq!(gains, [(255 * len) as f64]);
    });
}
