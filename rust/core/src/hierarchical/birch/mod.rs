//! BIRCH (Zhang, Ramakrishnan and Livny, 1996): one pass sums up any number of rows in a
//! [`CfTree`] of bounded size, whose entries are then clustered in place of the rows.
//!
//! A row takes O(d B height), and memory does not depend on the number of rows. There are two
//! departures from the paper. Features are those of BETULA (Lang and Schubert, 2020). And after the
//! first [`WAVE`] rows, which are inserted one by one, rows come in waves: a whole wave descends
//! the tree as it was when the wave began, so that all threads can share the descent. Waves are
//! counted along the stream, so the tree depends neither on the threads nor on the batches.

mod budget;
mod noise;

use std::ops::Range;

use coterie_kernels::features::{MEAN, SCATTER, WEIGHT};

use crate::data::Weights;
use crate::distance::{Points, Space};
use crate::error::require;
use crate::structures::{CfTree, Features, TreeArrays, TreeRules};
use crate::{Context, Result};
pub use noise::mark_far_rows;

/// Rows in a wave, unless they are very wide.
pub const WAVE: usize = 8192;

/// Rows in a wave, however wide they are.
const LEAST_WAVE: usize = 16;

/// The most values in a wave.
const WAVE_VALUES: usize = 1 << 21;

/// The parameters of BIRCH's first phase.
#[derive(Clone, Copy, Debug)]
pub struct Birch {
    /// How the tree grows, with the threshold to start from.
    pub rules: TreeRules,
    /// The most entries. Past it the threshold rises, and a rebuild leaves at least half as many.
    pub max_subclusters: Option<usize>,
    /// Entries with less than this share of the mean weight may be outliers; 0 for none.
    pub outlier_ratio: f64,
}

/// All that is remembered of the rows so far.
#[derive(Clone, Debug)]
pub struct Summary {
    settings: Birch,
    tree: CfTree,
    aside: Features,
    waiting: Features,
    n_rows: usize,
    n_rebuilds: usize,
}

/// A [`Summary`] as plain arrays.
#[derive(Clone, Debug, PartialEq)]
pub struct SummaryArrays {
    /// The tree.
    pub tree: TreeArrays,
    /// Entries that are set aside. Once the summary is settled, they are the outliers.
    pub aside: Features,
    /// Rows that wait for their wave to fill.
    pub waiting: Features,
    /// The threshold reached.
    pub threshold: f64,
    /// Rows of positive weight read.
    pub n_rows: usize,
    /// Times that the threshold rose.
    pub n_rebuilds: usize,
}

impl Birch {
    /// A summary of no rows.
    pub fn start(self, width: usize, context: &Context) -> Result<Summary> {
        self.check()?;
        // Even the empty root is dense, however sparse the rows are.
        let bytes = width.saturating_mul(8 * LEAST_WAVE);
        context.reserve(bytes, "the CF-tree, which is dense,", "use fewer columns")?;
        let (aside, waiting) = (Features::new(width), Features::new(width));
        let tree = CfTree::new(self.rules, width);
        Ok(Summary { settings: self, tree, aside, waiting, n_rows: 0, n_rebuilds: 0 })
    }

    /// A summary that goes on from saved arrays.
    pub fn resume(self, saved: SummaryArrays) -> Result<Summary> {
        self.check()?;
        let SummaryArrays { tree, aside, waiting, threshold, n_rows, n_rebuilds } = saved;
        let mut rules = self.rules;
        if n_rebuilds > 0 {
            rules.threshold.value = rules.threshold.value.max(threshold);
        }
        let tree = CfTree::from_arrays(rules, tree)?;
        let fits = aside.width() == tree.width() && waiting.width() == tree.width();
        require!(fits, "the saved summary", "has parts that differ in width");
        Ok(Summary { settings: self, tree, aside, waiting, n_rows, n_rebuilds })
    }

    fn check(&self) -> Result<()> {
        let TreeRules { branching_factor, leaf_size, threshold, .. } = self.rules;
        let (threshold, ratio) = (threshold.value, self.outlier_ratio);
        require!(
            threshold.is_finite() && threshold >= 0.0,
            "threshold",
            "is {threshold}; it must be finite and not negative"
        );
        require!(branching_factor >= 2, "branching_factor", "must be at least 2");
        require!(leaf_size >= 2, "leaf_size", "must be at least 2");
        require!(self.max_subclusters.unwrap_or(2) >= 2, "max_subclusters", "must be at least 2");
        require!((0.0..=1.0).contains(&ratio), "outlier_ratio", "is {ratio}; it must be in [0, 1]");
        Ok(())
    }
}

impl Summary {
    /// Reads dense or sparse rows under the Euclidean metric. Those of no weight are passed over.
    pub fn read(
        &mut self,
        space: &Space<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<()> {
        let points = Points::of(space)?;
        let ((len, width), fitted) = (points.shape(), self.tree.width());
        require!(!points.is_cosine(), "metric", "must be euclidean for BIRCH");
        require!(width == fitted, "X", "has {width} columns, not {fitted}");
        space.check_for_fitting()?;
        let weights = Weights::new(weights, len)?;
        let (stride, full) = (self.waiting.stride(), (WAVE_VALUES / width).clamp(LEAST_WAVE, WAVE));
        context.reserve(8 * stride * full.min(len), "a wave of rows", "use fewer columns")?;
        context.begin("building the tree", len);

        let mut rows = (0..len as u32).filter(|&row| weights.of(row as usize) > 0.0).peekable();
        let mut listed = Vec::with_capacity(full.min(len));
        // Holding on to the buffer spares clearing it for each wave.
        let mut wave = std::mem::replace(&mut self.waiting, Features::new(width));
        let mut held = wave.len();
        while rows.peek().is_some() {
            let is_early = self.n_rows < WAVE;
            let room =
                if is_early { full.min(WAVE - self.n_rows) } else { full.saturating_sub(held) };
            listed.clear();
            listed.extend(rows.by_ref().take(room));
            wave.resize(held + listed.len());
            let load = |places: Range<usize>, records: &mut [f64]| {
                let skipped = held.saturating_sub(places.start).min(places.len());
                let listed = &listed[places.start.saturating_sub(held)..];
                load_rows(points, &weights, listed, &mut records[skipped * stride..]);
            };
            if is_early {
                load(0..wave.len(), &mut wave.values);
                self.insert_each(wave.iter(), context)?;
                held = 0;
            } else if wave.len() >= full {
                self.insert_wave(&mut wave, load, context)?;
                held = 0;
            } else {
                load(0..wave.len(), &mut wave.values);
                held = wave.len();
            }
            self.n_rows += listed.len();
            context.advance(listed.len());
        }
        wave.resize(held);
        self.waiting = wave;
        Ok(())
    }

    /// Takes in a summary of other rows, such as another partition of the same table.
    pub fn merge(&mut self, other: &Self, context: &Context) -> Result<()> {
        let (width, fitted) = (other.tree.width(), self.tree.width());
        require!(width == fitted, "the other summary", "has {width} columns, not {fitted}");
        let mut rules = self.tree.rules();
        if other.threshold() > rules.threshold.value {
            rules.threshold.value = other.threshold();
            self.tree = CfTree::from_arrays(rules, self.tree.to_arrays())?;
        }
        self.n_rows += other.n_rows;
        self.n_rebuilds += other.n_rebuilds;
        let entries = other.tree.entries();
        let features = entries.iter().chain(other.aside.iter()).chain(other.waiting.iter());
        self.insert_each(features, context)
    }

    /// Inserts the rows that wait for a wave.
    pub fn flush(&mut self, context: &Context) -> Result<()> {
        let mut wave = std::mem::replace(&mut self.waiting, Features::new(self.tree.width()));
        self.insert_wave(&mut wave, |_, _| (), context)
    }

    /// Inserts the rows that wait for a wave, and leaves only the outliers aside.
    pub fn settle(&mut self, context: &Context) -> Result<()> {
        self.flush(context)?;
        self.find_outliers(context)
    }

    /// The tree.
    pub fn tree(&self) -> &CfTree {
        &self.tree
    }

    /// The threshold reached.
    pub fn threshold(&self) -> f64 {
        self.tree.rules().threshold.value
    }

    /// Whether [`Self::settle`] has nothing to do.
    pub fn is_settled(&self) -> bool {
        self.waiting.is_empty() && self.aside.is_empty() && self.settings.outlier_ratio == 0.0
    }

    /// A copy as plain arrays.
    pub fn to_arrays(&self) -> SummaryArrays {
        SummaryArrays {
            tree: self.tree.to_arrays(),
            aside: self.aside.clone(),
            waiting: self.waiting.clone(),
            threshold: self.threshold(),
            n_rows: self.n_rows,
            n_rebuilds: self.n_rebuilds,
        }
    }

    fn insert_wave(
        &mut self,
        wave: &mut Features,
        load: impl Fn(Range<usize>, &mut [f64]) + Sync,
        context: &Context,
    ) -> Result<()> {
        let refused = self.tree.absorb_wave(wave, load, context)?;
        self.insert_each(refused.iter().map(|&at| &wave[at]), context)
    }

    fn insert_each<'a>(
        &mut self,
        features: impl Iterator<Item = &'a [f64]>,
        context: &Context,
    ) -> Result<()> {
        for (count, feature) in features.enumerate() {
            if count % 64 == 63 {
                context.check()?;
            }
            self.insert(feature, context)?;
        }
        Ok(())
    }
}

/// Fills `records` with the first of the listed rows, each as a feature.
fn load_rows(points: Points<'_>, weights: &Weights<'_>, listed: &[u32], records: &mut [f64]) {
    let records = listed.iter().zip(records.chunks_exact_mut(MEAN + points.shape().1));
    let means = records.map(|(&row, record)| {
        (record[WEIGHT], record[SCATTER]) = (weights.of(row as usize), 0.0);
        (row as usize, &mut record[MEAN..])
    });
    if let Points::Dense(vectors) = points {
        let rows = vectors.rows();
        let mut scratch = rows.scratch();
        means.for_each(|(row, mean)| mean.copy_from_slice(rows.load(row, &mut scratch)));
    } else {
        let mut values = Vec::new();
        for (row, mean) in means {
            values.clear();
            points.push_row(row, &mut values);
            mean.copy_from_slice(&values);
        }
    }
}
