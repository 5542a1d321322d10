//! Clusters as valleys with steep sides in the reachability plot (section 4.3 of the paper).
//!
//! A valley runs from a steep descent to a steep ascent, and lies below both its rims. The signs in
//! the paper's definitions 9 and 11 are corrected as in scikit-learn, and the end of a valley is
//! trimmed by predecessors after Schubert and Gertz (2018).

use crate::data::Weights;
use crate::density::NOISE;
use crate::error::require;
use crate::{Context, Result};

/// The parameters of the extraction.
#[derive(Clone, Copy, Debug)]
pub struct Xi {
    /// The least relative change from one reachability to the next that is steep.
    pub xi: f64,
    /// The most weight in a row of gentle steps within a steep slope.
    pub min_samples: usize,
    /// The least weight of a cluster.
    pub min_cluster_size: usize,
    /// Whether rows that were reached from outside are dropped from the end of a valley.
    pub predecessor_correction: bool,
}

/// What the extraction found.
#[derive(Clone, Debug)]
pub struct XiClusters {
    /// For each row, the cluster that holds it and no other cluster, or [`NOISE`].
    pub labels: Vec<i32>,
    /// The first and last place of each cluster in the ordering, inner ones before outer ones.
    pub hierarchy: Vec<[usize; 2]>,
}

/// A steep descent that may yet open a valley.
struct Descent {
    start: usize,
    end: usize,
    /// The highest point since.
    peak: f64,
}

/// The plot, by place in the ordering.
struct Plot {
    /// With an infinite one after the last, which closes the open valleys.
    heights: Vec<f64>,
    /// The place of each predecessor, or `usize::MAX`.
    sources: Vec<usize>,
    /// The total weight before each place.
    before: Vec<f64>,
}

impl Plot {
    /// Above one on the way down, and NaN between two zeros or two infinities.
    fn ratio(&self, place: usize) -> f64 {
        self.heights[place] / self.heights[place + 1]
    }

    fn weight(&self, first: usize, last: usize) -> f64 {
        self.before[last + 1] - self.before[first]
    }
}

impl Xi {
    /// Finds the clusters in the results of [`Optics`](super::Optics).
    pub fn extract(
        &self,
        (ordering, reachability, predecessors): (&[i64], &[f64], &[i64]),
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<XiClusters> {
        let (xi, len) = (self.xi, ordering.len());
        require!((0.0..1.0).contains(&xi), "xi", "is {xi}; it must be at least 0 and below 1");
        require!(
            reachability.len() == len
                && predecessors.len() == len
                && ordering.iter().all(|row| (0..len as i64).contains(row)),
            "ordering",
            "does not match the reachabilities and predecessors"
        );
        let (weights, rows) =
            (Weights::new(weights, len)?, ordering.iter().map(|&row| row as usize));
        context.reserve(48 * len, "the reachability plot", "use fewer rows")?;
        let (mut places, mut before) = (vec![0; len], vec![0.0; len + 1]);
        for (place, row) in rows.clone().enumerate() {
            (places[row], before[place + 1]) = (place, before[place] + weights.of(row));
        }
        let source = |row: usize| *places.get(predecessors[row] as usize).unwrap_or(&usize::MAX);
        let heights = rows.clone().map(|row| reachability[row]).chain([f64::INFINITY]).collect();
        let plot = Plot { heights, sources: rows.map(source).collect(), before };
        let hierarchy = self.valleys(&plot, context)?;

        // A valley reaches into an ascent that no earlier one passes, so only its start can overlap.
        let (mut labels, mut count, mut free_from) = (vec![NOISE; len], 0, 0);
        for &[first, last] in &hierarchy {
            if first >= free_from {
                ordering[first..=last].iter().for_each(|&row| labels[row as usize] = count);
                (count, free_from) = (count + 1, last + 1);
            }
        }
        Ok(XiClusters { labels, hierarchy })
    }

    fn valleys(&self, plot: &Plot, context: &Context) -> Result<Vec<[usize; 2]>> {
        let (heights, share) = (&plot.heights, 1.0 - self.xi);
        let (falls, rises) = (|ratio: f64| ratio >= 1.0 / share, |ratio: f64| ratio <= share);
        let (mut valleys, mut descents) = (Vec::new(), Vec::<Descent>::new());
        let (mut place, mut peak, mut work) = (0, 0f64, 0);
        while place < plot.sources.len() {
            let (start, ratio) = (place, plot.ratio(place));
            (place, peak) = (place + 1, peak.max(heights[start]));
            if !falls(ratio) && !rises(ratio) {
                continue;
            }
            descents.retain_mut(|descent| {
                descent.peak = descent.peak.max(peak);
                peak.is_finite() && peak <= heights[descent.start] * share
            });
            let end;
            if falls(ratio) {
                end = self.end_of_slope(plot, start, falls, |ratio| ratio < 1.0);
                descents.push(Descent { start, end, peak: 0.0 });
            } else {
                end = self.end_of_slope(plot, start, rises, |ratio| ratio > 1.0);
                let inner_first = descents.iter().rev();
                valleys
                    .extend(inner_first.filter_map(|from| self.valley(plot, from, (start, end))));
            }
            (place, peak, work) = (end + 1, 0.0, work + 1 + descents.len());
            if work > 1 << 16 {
                work = 0;
                context.check()?;
            }
        }
        Ok(valleys)
    }

    /// The last steep place before the slope turns or stays gentle for too long.
    fn end_of_slope(
        &self,
        plot: &Plot,
        start: usize,
        is_steep: impl Fn(f64) -> bool,
        turns: impl Fn(f64) -> bool,
    ) -> usize {
        let mut end = start;
        for place in start + 1..plot.sources.len() {
            let ratio = plot.ratio(place);
            if is_steep(ratio) {
                end = place;
            } else if turns(ratio) || plot.weight(end + 1, place) > self.min_samples as f64 {
                break;
            }
        }
        end
    }

    /// The cluster between a descent and the ascent from `foot` to `top`, if there is one.
    fn valley(
        &self,
        plot: &Plot,
        descent: &Descent,
        (foot, top): (usize, usize),
    ) -> Option<[usize; 2]> {
        let (heights, share) = (&plot.heights, 1.0 - self.xi);
        let (left_rim, right_rim) = (heights[descent.start], heights[top + 1]);
        if right_rim * share < descent.peak {
            return None;
        }
        // The much higher side is cut to the level of the other.
        let (mut first, mut last) = (descent.start, top);
        if left_rim * share >= right_rim {
            first = (first..descent.end)
                .find(|&at| heights[at + 1] <= right_rim)
                .unwrap_or(descent.end);
        } else if right_rim * share >= left_rim {
            last = (foot + 1..=top).rfind(|&at| heights[at - 1] <= left_rim).unwrap_or(foot);
        }
        if self.predecessor_correction {
            last = (foot..=last).rfind(|&at| {
                heights[first] > heights[at] || (first..at).contains(&plot.sources[at])
            })?;
        }
        // Ten tenths make one, though their rounded sum is less.
        let is_large = plot.weight(first, last) * (1.0 + 1e-9) >= self.min_cluster_size as f64;
        is_large.then_some([first, last])
    }
}
