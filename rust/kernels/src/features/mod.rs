//! Clustering features: the weight, scatter and mean of a group of rows.
//!
//! A feature is the record `[N, S, mean...]`, where `S` is the weighted sum of squared distances to
//! the mean. Unlike the classic sums of values and of squares, these do not cancel far from the
//! origin (Lang and Schubert, 2020).

mod block;

use crate::level::vectorized;
pub use block::Block;

/// The place of the weight in a feature.
pub const WEIGHT: usize = 0;
/// The place of the scatter.
pub const SCATTER: usize = 1;
/// Where the mean starts.
pub const MEAN: usize = 2;

/// The five distances between two groups of Zhang, Ramakrishnan and Livny (1996).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distance {
    /// Euclidean, between the means.
    D0,
    /// Manhattan, between the means.
    D1,
    /// The root mean square distance from a row of one to a row of the other.
    D2,
    /// The diameter of the union.
    D3,
    /// The root of the rise in scatter.
    D4,
}

/// How the size of a group is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// The root mean square distance to the mean.
    Radius,
    /// The root mean square distance between two rows.
    Diameter,
}

impl Extent {
    /// The squared extent of a group.
    #[inline(always)]
    pub fn squared(self, weight: f64, scatter: f64) -> f64 {
        match self {
            Self::Radius => scatter / weight,
            // Fractional weights can add up to less than two rows, where N - 1 makes no sense.
            Self::Diameter => 2.0 * scatter / (weight - 1.0).max(0.5 * weight),
        }
    }

    /// The squared extent of the union of two groups.
    pub fn of_union(self, a: &[f64], b: &[f64]) -> f64 {
        let (weight, scatter, _) = union(a, b);
        self.squared(weight, scatter)
    }
}

/// The weight and the scatter of a union, and the share of `b` in it.
#[inline(always)]
fn union(a: &[f64], b: &[f64]) -> (f64, f64, f64) {
    let ((a_wide, a_rest), (b_wide, b_rest)) =
        (a[MEAN..].as_chunks::<4>(), b[MEAN..].as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a_wide.iter().zip(b_wide) {
        for lane in 0..4 {
            sums[lane] += (a[lane] - b[lane]) * (a[lane] - b[lane]);
        }
    }
    let mut apart = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    for (a, b) in a_rest.iter().zip(b_rest) {
        apart += (a - b) * (a - b);
    }
    let weight = a[WEIGHT] + b[WEIGHT];
    let share = b[WEIGHT] / weight;
    (weight, a[SCATTER] + b[SCATTER] + apart * (a[WEIGHT] * share), share)
}

#[inline(always)]
fn apply(into: &mut [f64], other: &[f64], (weight, scatter, share): (f64, f64, f64)) {
    (into[WEIGHT], into[SCATTER]) = (weight, scatter);
    for (mean, other) in into[MEAN..].iter_mut().zip(&other[MEAN..]) {
        *mean += (other - *mean) * share;
    }
}

/// Makes `into` the union of the two. `other` must have weight; `into` may be all zeros.
#[inline]
pub fn add(into: &mut [f64], other: &[f64]) {
    apply(into, other, union(into, other));
}

/// The greatest size of a group.
#[derive(Clone, Copy, Debug)]
pub struct Threshold {
    /// What is bounded.
    pub extent: Extent,
    /// The bound, which is inclusive.
    pub value: f64,
}

impl Threshold {
    /// Makes `into` the union of the two, if that is small enough.
    #[inline(always)]
    pub fn absorb(self, into: &mut [f64], other: &[f64]) -> bool {
        let joined = union(into, other);
        let fits = self.extent.squared(joined.0, joined.1) <= self.value * self.value;
        if fits {
            apply(into, other, joined);
        }
        fits
    }

    /// Offers each of `features` in turn to its target, if that is among `entries`, of which the
    /// first has the number `first`. Returns the places of those that were refused.
    pub fn absorb_each(
        self,
        (entries, first): (&mut [f64], u32),
        features: &[f64],
        targets: &[u32],
    ) -> Vec<u32> {
        let stride = features.len() / targets.len();
        let count = (entries.len() / stride) as u32;
        // Listing first avoids a branch that cannot be predicted.
        let (mut places, mut len) = (vec![0; targets.len()], 0);
        for (place, target) in (0..).zip(targets) {
            places[len] = place;
            len += usize::from(target.wrapping_sub(first) < count);
        }
        let mut refused = Vec::new();
        vectorized!(_ => for at in 0..len {
            if let Some(&ahead) = places.get(at + 8) {
                crate::prefetch(&features[ahead as usize * stride..][..stride.min(64)]);
            }
            let place = places[at] as usize;
            let entry = &mut entries[(targets[place] - first) as usize * stride..][..stride];
            if !self.absorb(entry, &features[place * stride..][..stride]) {
                refused.push(places[at]);
            }
        });
        refused
    }
}
