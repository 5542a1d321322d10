use std::collections::HashSet;

use coterie::structures::UnionFind;
use proptest::prelude::*;

use crate::tables::{Random, config};
use crate::{components, threads};

proptest! {
    #![proptest_config(config(30))]

    #[test]
    fn threads_that_race_make_each_merge_once(len in 1..600usize, seed: u64) {
        let mut random = Random::new(seed);
        let edges: Vec<_> =
            (0..random.below(2 * len)).map(|_| (random.below(len), random.below(len))).collect();
        let known: HashSet<_> = edges.iter().flat_map(|&(a, b)| [(a, b), (b, a)]).collect();
        let roots = components(len, |a, b| known.contains(&(a, b)));
        // Many copies of the graph keep the threads at work together.
        let (copies, barrier) = (100, std::sync::Barrier::new(4));
        let sets = UnionFind::new(len * copies);
        let merges = threads(4).map(0..4, |task| {
            barrier.wait();
            let merge = |&(a, b): &(usize, usize), first: usize| {
                sets.union((first + a) as u32, (first + b) as u32)
            };
            let rotated = || edges.iter().cycle().skip(task).take(edges.len());
            Ok((0..copies)
                .map(|copy| rotated().filter(|edge| merge(edge, copy * len)).count())
                .sum())
        });
        let expected = (0..len).filter(|&member| roots[member] != member).count();
        assert_eq!(merges.unwrap().iter().sum::<usize>(), copies * expected);
        for member in 0..len * copies {
            assert_eq!(sets.find(member as u32) as usize, member / len * len + roots[member % len]);
        }
    }
}
