//! Drawing without replacement.

use crate::rng::Rng;

/// Draws `count` of the weighted items, or all if there are no more, and returns them in rising
/// order with weights that stand for the whole.
///
/// This is priority sampling (Duffield, Lund and Thorup 2007): an item's chance is in proportion
/// to its weight, or 1 if it is too heavy for that, and weighted sums over the sample are unbiased.
pub(crate) fn draw(
    items: impl Iterator<Item = (u32, f64)>,
    count: usize,
    rng: &mut Rng,
) -> Vec<(u32, f64)> {
    let (mut kept, mut threshold) = (Vec::<(f64, u32, f64)>::new(), 0.0);
    let cut = |kept: &mut Vec<(f64, u32, f64)>| {
        let order =
            |a: &(f64, u32, f64), b: &(f64, u32, f64)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
        let best_of_the_rest = kept.select_nth_unstable_by(count, order).1.0;
        kept.truncate(count);
        best_of_the_rest
    };
    for (item, weight) in items.filter(|&(_, weight)| weight > 0.0) {
        let luck = luck(rng);
        if weight > threshold * luck {
            kept.push((weight / luck, item, weight));
            if kept.len() / 2 > count {
                threshold = cut(&mut kept);
            }
        }
    }
    if kept.len() > count {
        threshold = cut(&mut kept);
    }
    kept.sort_unstable_by_key(|&(_, item, _)| item);
    kept.into_iter().map(|(_, item, weight)| (item, weight.max(threshold))).collect()
}

fn luck(rng: &mut Rng) -> f64 {
    1.0 - rng.uniform()
}

/// What a draw from `seed` divides the weights of `count` items by, after `before` others.
///
/// With these, the parts of a table can each find their share of the draw from the whole.
pub fn lucks(seed: u64, before: u64, count: usize) -> Vec<f64> {
    let rng = &mut Rng::after(seed, before);
    (0..count).map(|_| luck(rng)).collect()
}

/// The numbers below a length in a random order, without storing them.
pub(crate) struct Shuffle {
    len: u64,
    half_bits: u32,
    keys: [u64; 6],
}

impl Shuffle {
    pub(crate) fn new(len: usize, rng: &mut Rng) -> Self {
        let half_bits = len.next_power_of_two().ilog2().div_ceil(2).max(3);
        Self { len: len as u64, half_bits, keys: [(); 6].map(|()| rng.seed()) }
    }

    /// The number at a position below the length.
    pub(crate) fn at(&self, position: usize) -> usize {
        // A Feistel network permutes a power of four; repeating it leads back into the range.
        let mut number = position as u64;
        loop {
            let (mut high, mut low) =
                (number >> self.half_bits, number & ((1 << self.half_bits) - 1));
            for key in self.keys {
                let mixed = (low ^ key).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                let mixed = (mixed ^ mixed >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                (high, low) = (low, high ^ mixed >> (64 - self.half_bits));
            }
            number = high << self.half_bits | low;
            if number < self.len {
                return number as usize;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shuffle_has_every_number_once() {
        for len in (1..70).chain([255, 256, 257, 5000]) {
            let shuffle = Shuffle::new(len, &mut Rng::new(1, len as u64));
            let mut all: Vec<usize> = (0..len).map(|position| shuffle.at(position)).collect();
            all.sort_unstable();
            assert_eq!(all, Vec::from_iter(0..len));
        }
    }

    #[test]
    fn a_shuffle_starts_with_every_pair_alike() {
        let mut counts = [[0; 10]; 10];
        for seed in 0..45_000 {
            let shuffle = Shuffle::new(10, &mut Rng::new(seed, 0));
            counts[shuffle.at(0)][shuffle.at(1)] += 1;
        }
        let mut pairs = counts.as_flattened().iter().filter(|&&count| count > 0);
        assert_eq!(pairs.clone().count(), 90);
        assert!(pairs.all(|count| (400..600).contains(count)));
    }

    #[test]
    fn a_sample_stands_for_the_whole() {
        let weights = [1.0, 2.0, 0.0, 3.0, 1000.0, 1.0, 5.0, 1.0, 2.0, 4.0, 1.0];
        let mut totals = [0.0; 11];
        for seed in 0..40_000 {
            let sample = draw((0..).zip(weights), 4, &mut Rng::new(seed, 0));
            assert_eq!(sample.len(), 4);
            sample.iter().for_each(|&(item, weight)| totals[item as usize] += weight / 40_000.0);
        }
        for (total, weight) in totals.iter().zip(weights) {
            assert!((total - weight).abs() <= 0.06 * weight, "{total} for {weight}");
        }
    }
}
