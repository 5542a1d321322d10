//! The features of one node of a tree, laid out so that a vector lane is a feature.

use fearless_simd::{f64x8, prelude::*};

use super::{Distance, MEAN, SCATTER, WEIGHT};
use crate::level::vectorized;

const LANES: usize = 8;

/// One value of eight features.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Line([f64; LANES]);

/// Numbered features, eight to a panel. Spare lanes lie infinitely far away.
#[derive(Clone, Debug, Default)]
pub struct Block {
    lines: Vec<Line>,
    members: Vec<u32>,
}

/// Compiles the body for each distance, so that no loop has to ask which it is.
macro_rules! for_distance {
    ($distance:expr, $fixed:ident => $body:expr) => {
        for_distance!(@ $distance, $fixed => $body, D0 D1 D2 D3 D4)
    };
    (@ $distance:expr, $fixed:ident => $body:expr, $($name:ident)+) => {
        match $distance {
            $(Distance::$name => {
                let $fixed = Distance::$name;
                $body
            })+
        }
    };
}

impl Block {
    /// The number of the feature in each slot.
    #[inline(always)]
    pub fn members(&self) -> &[u32] {
        &self.members
    }

    /// Removes every feature, and returns their numbers.
    pub fn take(&mut self) -> Vec<u32> {
        self.lines.clear();
        std::mem::take(&mut self.members)
    }

    /// Appends a feature, and returns its slot.
    pub fn push(&mut self, member: u32, feature: &[f64]) -> usize {
        let slot = self.members.len();
        if slot.is_multiple_of(LANES) {
            self.lines.extend([Line([1.0; LANES]); MEAN]);
            self.lines.extend(feature[MEAN..].iter().map(|_| Line([f64::INFINITY; LANES])));
        }
        self.members.push(member);
        self.set(slot, feature);
        slot
    }

    /// Replaces the feature in a slot.
    #[inline]
    pub fn set(&mut self, slot: usize, feature: &[f64]) {
        for (line, &value) in self.lines[slot / LANES * feature.len()..].iter_mut().zip(feature) {
            line.0[slot % LANES] = value;
        }
    }

    /// The distance from `query` to each of the first `count` slots: squared, except for D1.
    pub fn measure(&self, query: &[f64], distance: Distance, count: usize, out: &mut Vec<f64>) {
        out.resize(count.next_multiple_of(LANES), 0.0);
        let panels = self.lines.chunks_exact(query.len()).zip(out.chunks_exact_mut(LANES));
        vectorized!(simd => for_distance!(distance, distance => for (panel, out) in panels {
            to_panels::<_, 1>(simd, panel, query, distance)[0].store_slice(out);
        }));
        out.truncate(count);
    }

    /// Takes each query down `levels` levels of blocks, by the closest member (the first on a tie).
    /// `reached` holds the block where each starts, and then the member where it ends.
    pub fn descend(
        blocks: &[Self],
        levels: usize,
        (queries, stride): (&[f64], usize),
        distance: Distance,
        reached: &mut [u32],
    ) {
        // A level at a time, so that the processor can overlap one query with the next.
        vectorized!(simd => for_distance!(distance, distance => for _ in 0..levels {
            for at in 0..reached.len() {
                let (block, query) = (&blocks[reached[at] as usize], &queries[at * stride..][..stride]);
                reached[at] = block.members[block.closest(simd, query, distance)];
            }
        }));
    }

    #[inline(always)]
    fn closest<S: Simd>(&self, simd: S, query: &[f64], distance: Distance) -> usize {
        let far = f64x8::splat(simd, f64::INFINITY);
        let mut slots = f64x8::from_slice(simd, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
        let (mut least, mut best) = (far, slots);
        macro_rules! compare {
            ($values:expr) => {
                for values in $values {
                    let is_closer = values.simd_lt(least);
                    (least, best) =
                        (is_closer.select(values, least), is_closer.select(slots, best));
                    slots += LANES as f64;
                }
            };
        }
        let mut rest = self.lines.as_slice();
        while let Some(pair) = rest.split_off(..2 * query.len()) {
            compare!(to_panels::<_, 2>(simd, pair, query, distance));
        }
        if !rest.is_empty() {
            compare!(to_panels::<_, 1>(simd, rest, query, distance));
        }
        least.simd_eq(least.reduce_min()).select(best, far).reduce_min() as u32 as usize
    }
}

#[inline(always)]
fn to_panels<S: Simd, const PANELS: usize>(
    simd: S,
    lines: &[Line],
    query: &[f64],
    distance: Distance,
) -> [f64x8<S>; PANELS] {
    let mut panels = [lines; PANELS];
    for p in 0..PANELS {
        panels[p] = &lines[p * query.len()..][..query.len()];
    }
    let mut sums = [f64x8::splat(simd, 0.0); PANELS];
    for at in MEAN..query.len() {
        for p in 0..PANELS {
            let apart = f64x8::from_slice(simd, &panels[p][at].0) - query[at];
            sums[p] += if distance == Distance::D1 { apart.abs() } else { apart * apart };
        }
    }
    let (own_weight, own_scatter) = (query[WEIGHT], query[SCATTER]);
    for p in 0..PANELS {
        let weight = f64x8::from_slice(simd, &panels[p][WEIGHT].0);
        let scatter = f64x8::from_slice(simd, &panels[p][SCATTER].0);
        let total = weight + own_weight;
        let rise = sums[p] * (weight * (f64x8::splat(simd, own_weight) / total));
        sums[p] = match distance {
            Distance::D0 | Distance::D1 => sums[p],
            Distance::D2 => scatter / weight + own_scatter / own_weight + sums[p],
            Distance::D3 => (scatter + own_scatter + rise) * 2.0 / (total - 1.0).max(total * 0.5),
            Distance::D4 => rise,
        };
    }
    sums
}
