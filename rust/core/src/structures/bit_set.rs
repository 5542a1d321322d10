//! A set of rows, as one mask for each tile.

use coterie_kernels::{TILE, first_lanes, lanes_of};

/// A set of numbers below a fixed length, 64 to a word.
#[derive(Clone, Debug)]
pub struct BitSet {
    words: Vec<u64>,
}

impl BitSet {
    /// The empty set.
    pub fn empty(len: usize) -> Self {
        Self { words: vec![0; len.div_ceil(TILE)] }
    }

    /// All numbers below `len`.
    pub fn full(len: usize) -> Self {
        Self { words: (0..len).step_by(TILE).map(|start| first_lanes(len - start)).collect() }
    }

    /// The numbers below `len` that pass a test.
    pub fn from_fn(len: usize, test: impl Fn(usize) -> bool) -> Self {
        let mut set = Self::empty(len);
        (0..len).for_each(|number| {
            set.words[number / TILE] |= u64::from(test(number)) << (number % TILE)
        });
        set
    }

    /// Whether the set holds a number.
    #[inline]
    pub fn contains(&self, number: usize) -> bool {
        self.words[number / TILE] >> (number % TILE) & 1 == 1
    }

    /// The mask of each tile.
    #[inline]
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// The mask of each tile, for filling.
    pub fn words_mut(&mut self) -> &mut [u64] {
        &mut self.words
    }

    /// The members among at most 64 numbers, as a mask that starts at the first of those.
    #[inline]
    pub fn mask_of(&self, numbers: std::ops::Range<usize>) -> u64 {
        let word = |at: usize| u128::from(self.words.get(at).copied().unwrap_or(0));
        let pair = word(numbers.start / TILE) | word(numbers.start / TILE + 1) << TILE;
        (pair >> (numbers.start % TILE)) as u64 & first_lanes(numbers.len())
    }

    /// How many numbers the set holds.
    pub fn count(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The numbers, in rising order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        let words = self.words.iter().enumerate();
        words.flat_map(|(tile, &word)| lanes_of(word).map(move |lane| tile * TILE + lane))
    }
}
