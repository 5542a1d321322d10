//! Data bound to a metric: what algorithms see of either.
//!
//! Distances come a block at a time, so an algorithm is compiled once for every metric. They are
//! *reduced*, that is, replaced by something cheaper in the same order, such as their square.

use std::cmp::Ordering;
use std::ops::Range;

use coterie_kernels::mixed::MixedTiles;
use coterie_kernels::{Csr, Lanes, Norm, Rows, SparseBand, TILE, Tiles};

use super::form::Form;
use super::{Condensed, Metric, MetricFunction, Precomputed, SparseVectors, Table, Vectors};
use crate::context::task_rows;
use crate::data::{Floats, Matrix, SparseRows};
use crate::{Context, Error, Result};

/// Rows and the way to measure between them. Cloning does not copy the data.
#[derive(Clone)]
#[non_exhaustive]
pub enum Space<'a> {
    /// Coordinates under a norm.
    Vectors(Vectors<'a>),
    /// Mixed columns under Gower's distance, simple matching or Jaccard's.
    Table(Table),
    /// Sparse coordinates under the Euclidean or the cosine metric.
    Sparse(SparseVectors<'a>),
    /// Given distances.
    Precomputed(Precomputed<'a>),
    /// Rows under the caller's function.
    Function(Matrix<'a>, MetricFunction),
}

/// Rows of a space, in an order of the caller's choice, laid out for being measured against.
#[derive(Debug)]
pub struct Block {
    rows: Vec<u32>,
    coordinates: Tiles<f64>,
    mixed: Option<Box<MixedTiles>>,
    sparse: Vec<SparseBand>,
}

impl Block {
    /// The rows, 64 to a tile.
    pub fn rows(&self) -> &[u32] {
        &self.rows
    }

    /// Tiles; the last may be partly filled.
    pub fn n_tiles(&self) -> usize {
        self.rows.len().div_ceil(TILE)
    }

    /// The rows of a run of tiles.
    pub fn rows_of(&self, tiles: Range<usize>) -> &[u32] {
        &self.rows[tiles.start * TILE..self.rows.len().min(tiles.end * TILE)]
    }

    /// Copies the given columns of the given rows.
    pub(crate) fn of(
        source: &Rows<'_>,
        rows: Vec<u32>,
        columns: &[usize],
        context: &Context,
    ) -> Result<Self> {
        let bytes = rows.len().next_multiple_of(TILE) * columns.len() * size_of::<f64>();
        context.reserve(bytes, "a working copy of the rows", "use fewer rows or columns")?;
        let mut coordinates = Tiles::new(rows.len(), columns.len());
        if !columns.is_empty() {
            let size = task_rows(2 * columns.len());
            let parts = coordinates.columns_mut().chunks_mut(size / TILE * columns.len());
            context.map(rows.chunks(size).zip(parts), |(rows, tiles)| {
                source.pack(rows, columns, tiles);
                Ok(())
            })?;
        }
        Ok(Self { coordinates, ..Self::listing(rows) })
    }

    /// Rows without coordinates.
    pub(crate) fn listing(rows: Vec<u32>) -> Self {
        Self { rows, coordinates: Tiles::new(0, 0), mixed: None, sparse: Vec::new() }
    }

    pub(crate) fn coordinates(&self) -> &Tiles<f64> {
        &self.coordinates
    }

    /// For reordering; both parts must be moved alike.
    pub(crate) fn parts_mut(&mut self) -> (&mut [u32], &mut [Lanes<f64>]) {
        (&mut self.rows, self.coordinates.columns_mut())
    }

    pub(crate) fn into_rows(self) -> Vec<u32> {
        self.rows
    }
}

impl<'a> Space<'a> {
    /// Binds a matrix to a metric, and checks that they suit each other.
    pub fn new(matrix: Matrix<'a>, metric: &Metric, context: &Context) -> Result<Self> {
        match metric {
            Metric::Precomputed => Self::precomputed(Precomputed::Dense(matrix), context),
            Metric::Function(function) => Ok(Self::Function(matrix, function.clone())),
            _ => Vectors::new(matrix, metric, context).map(Self::Vectors),
        }
    }

    /// Binds sparse rows to a metric. If it is `Precomputed` they are a graph of distances, in
    /// which a pair that is not stored is infinitely far apart.
    pub fn sparse(rows: SparseRows<'a>, metric: &Metric, context: &Context) -> Result<Self> {
        match metric {
            Metric::Precomputed => Self::precomputed(Precomputed::Sparse(rows), context),
            _ => SparseVectors::new(rows, metric, context).map(Self::Sparse),
        }
    }

    /// The distances among some rows, each pair once, in the order of SciPy's `pdist`.
    pub fn condensed(values: Floats<'a>, context: &Context) -> Result<Self> {
        Self::precomputed(Precomputed::Condensed(Condensed::new(values, context)?), context)
    }

    fn precomputed(distances: Precomputed<'a>, context: &Context) -> Result<Self> {
        distances.check_signs(context)?;
        Ok(Self::Precomputed(distances))
    }

    /// A copy that borrows nothing; `None` for precomputed distances, which have no rows to keep.
    pub fn into_owned(self, context: &Context) -> Result<Option<Space<'static>>> {
        Ok(match self {
            Self::Vectors(vectors) => Some(Space::Vectors(vectors.into_owned(context)?)),
            Self::Sparse(vectors) => Some(Space::Sparse(vectors.into_owned(context)?)),
            Self::Function(matrix, function) => {
                Some(Space::Function(matrix.into_owned(context)?, function))
            }
            Self::Table(table) => Some(Space::Table(table)),
            Self::Precomputed(_) => None,
        })
    }

    /// Rows.
    pub fn n_rows(&self) -> usize {
        match self {
            Self::Vectors(vectors) => vectors.matrix().n_rows(),
            Self::Table(table) => table.n_rows(),
            Self::Sparse(vectors) => vectors.n_rows(),
            Self::Precomputed(distances) => distances.shape().0,
            Self::Function(matrix, _) => matrix.n_rows(),
        }
    }

    /// The rows that can be measured against: the columns, if distances are precomputed.
    pub fn n_targets(&self) -> usize {
        match self {
            Self::Precomputed(distances) => distances.shape().1,
            _ => self.n_rows(),
        }
    }

    /// Rough processor cycles for one distance in a block.
    pub fn cycles(&self) -> usize {
        match self {
            Self::Vectors(vectors) => 1 + vectors.matrix().width() / 8,
            Self::Table(table) => table.cycles(),
            Self::Sparse(vectors) => 2 + vectors.mean_stored() / 4,
            Self::Precomputed(_) => 2,
            Self::Function(..) => 1000,
        }
    }

    /// Tiles that are best measured in one call, in runs that start at a multiple of this.
    pub(crate) fn tiles_together(&self) -> usize {
        if matches!(self, Self::Sparse(_)) { SparseBand::TILES } else { 1 }
    }

    /// Whether distances among these rows are known to obey the triangle inequality, up to
    /// rounding. This speaks of the distances, not of their reduced form.
    pub fn obeys_triangle_inequality(&self) -> bool {
        match self {
            Self::Vectors(vectors) => vectors.obeys_triangle_inequality(),
            Self::Sparse(vectors) => vectors.form().0 == Form::Root,
            Self::Table(table) => table.obeys_triangle_inequality(),
            _ => false,
        }
    }

    /// Whether distances are known to be Euclidean, and not squared.
    pub fn is_euclidean(&self) -> bool {
        self.form().is_some_and(|(form, norm)| form == Form::Root && norm.is_euclidean())
    }

    /// The error of a method that has to join rows which a metric function puts infinitely apart.
    pub(crate) fn infinitely_far() -> Error {
        Error::parameter("metric", "gave an infinite distance, which this method cannot use")
    }

    /// Fails unless the rows can be measured against each other, as fitting needs.
    pub fn check_for_fitting(&self) -> Result<()> {
        match self {
            Self::Vectors(vectors) => vectors.check_scale(vectors),
            Self::Sparse(vectors) => vectors.check_scale(vectors),
            Self::Precomputed(distances) => distances.check_square(),
            Self::Table(_) | Self::Function(..) => Ok(()),
        }
    }

    /// Fails unless `queries` can be measured against these rows.
    pub fn check_comparable(&self, queries: &Space<'_>) -> Result<()> {
        let (ours, theirs) = (self.width(), queries.width());
        if ours != theirs {
            return Err(Error::Data(format!("the rows have {theirs} columns, not {ours}")));
        }
        match (self, queries) {
            (Self::Vectors(a), Space::Vectors(b)) if a.has_metric_of(b) => a.check_scale(b),
            (Self::Table(a), Space::Table(b)) if a.columns() == b.columns() => Ok(()),
            (Self::Sparse(a), Space::Sparse(b)) if a.form() == b.form() => a.check_scale(b),
            (Self::Precomputed(_), Space::Precomputed(_)) => Ok(()),
            (Self::Function(..), Space::Function(..)) => Ok(()),
            _ => Err(Error::parameter("metric", "differs between the two sets of rows")),
        }
    }

    fn width(&self) -> usize {
        if let Self::Table(table) = self {
            return table.columns().len();
        }
        if let Self::Sparse(vectors) = self {
            return vectors.width();
        }
        self.values().map_or(self.n_targets(), |rows| rows.width)
    }

    fn values(&self) -> Option<Rows<'_>> {
        match self {
            Self::Vectors(vectors) => Some(vectors.matrix().rows()),
            Self::Function(matrix, _) => Some(matrix.rows()),
            Self::Sparse(_) | Self::Table(_) | Self::Precomputed(_) => None,
        }
    }

    /// Orders two rows by their values, for settling ties whatever the order of the rows.
    /// Precomputed distances have no values, and give `None`.
    pub fn compare_rows(&self, a: usize, b: usize) -> Option<Ordering> {
        if let Self::Table(table) = self {
            return Some(table.compare_rows(a, b));
        }
        if let Self::Sparse(vectors) = self {
            return Some(Csr { scales: None, ..vectors.csr() }.compare(a, b));
        }
        self.values().map(|rows| rows.compare(a, b))
    }

    #[inline]
    fn form(&self) -> Option<(Form, &Norm)> {
        match self {
            Self::Vectors(vectors) => Some(vectors.form()),
            Self::Sparse(vectors) => Some(vectors.form()),
            _ => None,
        }
    }

    /// The reduced form of a distance.
    pub fn reduce(&self, distance: f64) -> f64 {
        self.form().map_or(distance, |(form, norm)| form.reduce(norm, distance))
    }

    /// The distance whose reduced form this is.
    #[inline]
    pub fn expand(&self, reduced: f64) -> f64 {
        self.form().map_or(reduced, |(form, norm)| form.expand(norm, reduced))
    }

    /// Turns reduced distances into distances.
    pub fn expand_all(&self, reduced: &mut [Lanes<f64>]) {
        if let Some((form, norm)) = self.form() {
            form.expand_all(norm, reduced);
        }
    }

    /// Lays out the given rows as targets.
    pub fn gather(&self, rows: Vec<u32>, context: &Context) -> Result<Block> {
        if let Self::Table(table) = self {
            let mixed = Some(Box::new(table.gather(&rows, context)?));
            return Ok(Block { mixed, ..Block::listing(rows) });
        }
        if let Self::Sparse(vectors) = self {
            return Ok(Block { sparse: vectors.bands(&rows, context)?, ..Block::listing(rows) });
        }
        let Self::Vectors(vectors) = self else { return Ok(Block::listing(rows)) };
        let source = vectors.rows();
        Block::of(&source, rows, &Vec::from_iter(0..source.width), context)
    }

    /// The reduced distance from each of the `listed` rows of `queries` to each row in a run of
    /// this space's `block`. `out` gets `tiles.len()` entries a query; spare lanes mean nothing.
    ///
    /// `queries` is this space, or one that passes [`Self::check_comparable`].
    pub fn measure(
        &self,
        (queries, listed): (&Space<'_>, &[u32]),
        (block, tiles): (&Block, Range<usize>),
        out: &mut [Lanes<f64>],
    ) -> Result<()> {
        if let (Self::Table(table), Space::Table(queries), Some(mixed)) =
            (self, queries, &block.mixed)
        {
            table.measure((queries, listed), (mixed, tiles.clone(), block.rows_of(tiles)), out);
            return Ok(());
        }
        let outputs = listed.iter().map(|&row| row as usize).zip(out.chunks_mut(tiles.len()));
        let targets = block.rows_of(tiles.clone());
        match (self, queries) {
            (Self::Vectors(vectors), Space::Vectors(queries)) => {
                vectors.measure((queries, listed), block.coordinates.span(tiles), out);
            }
            (Self::Sparse(vectors), Space::Sparse(queries)) => {
                vectors.measure((queries, listed), (&block.sparse, &block.rows, tiles), out);
            }
            (Self::Precomputed(_), Space::Precomputed(distances)) => {
                distances.fill(listed, targets, out);
            }
            (Self::Function(matrix, function), Space::Function(queries, _)) => {
                for (row, out) in outputs {
                    let query = queries.rows().row(row);
                    for (out, &target) in out.as_flattened_mut().iter_mut().zip(targets) {
                        *out = function(&query, &matrix.rows().row(target as usize))?;
                        // Formulas such as 1 - cos round to just below zero.
                        if out.is_nan() || *out < -1e-6 {
                            let problem = format!(
                                "gave {out} for rows {row} and {target}, which is no distance"
                            );
                            return Err(Error::parameter("metric", problem));
                        }
                        *out = out.max(0.0);
                    }
                }
            }
            _ => return self.check_comparable(queries),
        }
        Ok(())
    }
}
