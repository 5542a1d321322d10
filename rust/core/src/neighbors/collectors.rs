//! What a search keeps of the rows that it meets.

use std::collections::BinaryHeap;

use super::Quota;

/// Gathers the answer to one query. Rows are offered in no particular order.
pub trait Collector {
    /// The reduced distance beyond which no row matters any more. It may shrink, and never grows.
    fn radius(&self) -> f64;

    /// Takes a row that is within the radius.
    fn offer(&mut self, position: usize, reduced: f64);
}

/// Keeps the nearest row within a radius.
pub struct Nearest<F> {
    /// The position of the nearest row so far.
    pub position: Option<usize>,
    radius: f64,
    prefers: F,
}

impl<F: Fn(usize, usize) -> bool> Nearest<F> {
    /// On a tie, `prefers(a, b)` says whether position `a` beats position `b`.
    pub fn new(radius: f64, prefers: F) -> Self {
        Self { position: None, radius, prefers }
    }
}

impl<F: Fn(usize, usize) -> bool> Collector for Nearest<F> {
    #[inline]
    fn radius(&self) -> f64 {
        self.radius
    }

    #[inline]
    fn offer(&mut self, position: usize, reduced: f64) {
        if reduced < self.radius || self.position.is_none_or(|held| (self.prefers)(position, held))
        {
            (self.position, self.radius) = (Some(position), reduced);
        }
    }
}

/// Finds the least radius that holds a quota: without weights, the distance to the k-th nearest.
pub struct QuotaDistance<'a> {
    quota: &'a Quota,
    /// The bits of each kept distance, which are in the order of the distances, and its weight.
    nearest: BinaryHeap<(u64, u64)>,
    total: u64,
    reduced: f64,
}

impl<'a> QuotaDistance<'a> {
    /// Nothing found yet.
    pub fn new(quota: &'a Quota) -> Self {
        Self { quota, nearest: BinaryHeap::with_capacity(16), total: 0, reduced: f64::INFINITY }
    }

    /// The reduced distance; infinite if all rows together fall short of the quota.
    pub fn reduced(&self) -> f64 {
        self.reduced
    }
}

impl Collector for QuotaDistance<'_> {
    #[inline]
    fn radius(&self) -> f64 {
        // Ties cannot change the answer, and there may be very many.
        self.reduced.next_down()
    }

    #[inline]
    fn offer(&mut self, position: usize, reduced: f64) {
        let weight = self.quota.of(position);
        self.nearest.push((reduced.abs().to_bits(), weight));
        self.total += weight;
        while let Some(&(bits, weight)) =
            self.nearest.peek().filter(|_| self.quota.is_met(self.total))
        {
            if !self.quota.is_met(self.total - weight) {
                self.reduced = f64::from_bits(bits);
                break;
            }
            self.total -= weight;
            self.nearest.pop();
        }
    }
}
