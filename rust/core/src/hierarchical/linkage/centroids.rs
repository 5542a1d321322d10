//! Clusters as centres and weights, in a KD-tree.

use super::{Method, Store};
use crate::data::Weights;
use crate::distance::Vectors;
use crate::neighbors::Centroids;
use crate::{Context, Result};

pub(super) struct Centres {
    tree: Centroids,
    rows: Vec<u32>,
    weights: Vec<f64>,
    method: Method,
}

/// The given rows, one after another. A column that lies far from zero is moved there, by a
/// subtraction that is exact, so that means keep their digits.
pub(super) fn centred(vectors: &Vectors<'_>, rows: &[u32], context: &Context) -> Result<Vec<f64>> {
    let source = vectors.rows();
    context.reserve(
        32 * rows.len() * source.width,
        "the clusters' centres",
        "use fewer rows, or Birch",
    )?;
    let origin = Vec::from_iter((0..source.width).map(|column| match vectors.range(column) {
        (low, high) if high - low <= low.abs().min(high.abs()) => low,
        _ => 0.0,
    }));
    let (mut values, mut scratch) =
        (coterie_kernels::zeroed(rows.len() * source.width), source.scratch());
    for (&row, out) in rows.iter().zip(values.chunks_mut(source.width)) {
        for ((out, value), origin) in
            out.iter_mut().zip(source.load(row as usize, &mut scratch)).zip(&origin)
        {
            *out = value - origin;
        }
    }
    Ok(values)
}

impl Centres {
    pub(super) fn new(
        vectors: &Vectors<'_>,
        rows: Vec<u32>,
        weights: &Weights<'_>,
        method: Method,
        context: &Context,
    ) -> Result<Self> {
        let points = (centred(vectors, &rows, context)?, vectors.matrix().width());
        let lightness = |place: usize| method.lightness(weights.of(rows[place] as usize));
        let (tree, places) = Centroids::new(points, lightness, context)?;
        let rows = Vec::from_iter(places.iter().map(|&place| rows[place as usize]));
        let weights = rows.iter().map(|&row| weights.of(row as usize)).collect();
        Ok(Self { tree, rows, weights, method })
    }
}

impl Store for Centres {
    fn rows(&self) -> &[u32] {
        &self.rows
    }

    fn cheapest(&mut self, clusters: &[u32], context: &Context) -> Result<Vec<(u32, f64)>> {
        self.tree.cheapest(clusters, context)
    }

    fn merge(&mut self, (a, b): (u32, u32), _: f64) -> u32 {
        // The heavier one stays, as it moves less and so stretches fewer boxes.
        let (kept, gone) =
            if self.weights[a as usize] < self.weights[b as usize] { (b, a) } else { (a, b) };
        let (first, second) = (self.weights[kept as usize], self.weights[gone as usize]);
        self.weights[kept as usize] += second;
        self.tree.merge(
            (kept, gone),
            self.method.share(first, second),
            self.method.lightness(first + second),
        );
        kept
    }
}
