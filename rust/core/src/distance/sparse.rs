//! Sparse rows under the Euclidean or the cosine metric. They are never made dense.

use std::ops::Range;
use std::sync::Arc;

use coterie_kernels::{Csr, Floats, Lanes, Norm, SparseBand, TILE, zeroed};

use super::Metric;
use super::form::{Form, check_span};
use crate::context::{chunks, task_rows};
use crate::data::SparseRows;
use crate::{Context, Error, Result};

const BAND_ROWS: usize = SparseBand::TILES * TILE;

/// Rows copied out of a matrix.
#[derive(Debug)]
struct Owned {
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

#[derive(Clone, Debug)]
enum Storage<'a> {
    Borrowed(Csr<'a>),
    Owned(Arc<Owned>),
}

/// Sparse rows as coordinates.
#[derive(Clone, Debug)]
pub struct SparseVectors<'a> {
    storage: Storage<'a>,
    width: usize,
    single_precision: bool,
    /// Under the cosine metric, what gives each row unit length.
    scales: Option<Arc<Vec<f64>>>,
    /// No coordinate is greater than this in magnitude.
    reach: f64,
    form: Form,
    norm: Norm,
}

impl<'a> SparseVectors<'a> {
    pub(super) fn new(rows: SparseRows<'a>, metric: &Metric, context: &Context) -> Result<Self> {
        let form = match metric {
            Metric::Euclidean | Metric::Minkowski { p: 2.0, weights: None } => Form::Root,
            Metric::SquaredEuclidean => Form::Squared,
            Metric::Cosine => Form::Cosine,
            _ => {
                return Err(Error::parameter(
                    "metric",
                    "must be euclidean, sqeuclidean or cosine for sparse rows; for another, use toarray()",
                ));
            }
        };
        let csr = rows.csr();
        let mut scales = vec![0.0; if form == Form::Cosine { rows.n_rows() } else { 0 }];
        context.map_with(
            chunks(&mut scales, task_rows(8 * rows.mean_stored())),
            Vec::new,
            |scratch, (first, scales)| {
                for (row, scale) in (first..).zip(scales) {
                    let values = csr.load(row, scratch).1;
                    let mut length = values.iter().map(|value| value * value).sum::<f64>().sqrt();
                    if length < 1e-140 {
                        length = values.iter().fold(0.0, |length, value| length.hypot(*value));
                    }
                    *scale = Some(1.0 / length)
                        .filter(|scale| scale.is_finite())
                        .ok_or_else(|| form.no_direction(row))?;
                }
                Ok(())
            },
        )?;
        Ok(Self {
            storage: Storage::Borrowed(csr),
            width: rows.width(),
            single_precision: matches!(csr.values, Floats::F32(_)),
            scales: (form == Form::Cosine).then(|| Arc::new(scales)),
            reach: if form == Form::Cosine { 1.0 } else { rows.greatest_magnitude() },
            form,
            norm: Norm::new(2.0, 1, None),
        })
    }

    /// The coordinates.
    #[inline]
    pub fn csr(&self) -> Csr<'_> {
        let scales = self.scales.as_deref().map(Vec::as_slice);
        match &self.storage {
            Storage::Borrowed(csr) => Csr { scales, ..*csr },
            Storage::Owned(owned) => {
                let Owned { starts, columns, values } = &**owned;
                Csr { starts, columns, values: Floats::F64(values), width: self.width, scales }
            }
        }
    }

    /// Rows.
    pub fn n_rows(&self) -> usize {
        self.csr().starts.len() - 1
    }

    /// Columns.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Stored values in a row, on average.
    pub fn mean_stored(&self) -> usize {
        self.csr().starts[self.n_rows()].div_ceil(self.n_rows())
    }

    pub(super) fn is_single_precision(&self) -> bool {
        self.single_precision
    }

    pub(super) fn form(&self) -> (Form, &Norm) {
        (self.form, &self.norm)
    }

    pub(super) fn reach(&self) -> f64 {
        self.reach
    }

    /// Fails if squared distances would vanish.
    pub(super) fn check_scale(&self, others: &SparseVectors<'_>) -> Result<()> {
        check_span(self.reach.max(others.reach), &self.norm)
    }

    /// A copy of some rows.
    pub(super) fn take(&self, listed: &[u32], context: &Context) -> Result<SparseVectors<'static>> {
        context.reserve(
            12 * listed.len() * self.mean_stored(),
            "a working copy of the rows",
            "use fewer rows",
        )?;
        Ok(self.copy(listed.iter().map(|&row| row as usize)))
    }

    pub(super) fn into_owned(self, context: &Context) -> Result<SparseVectors<'static>> {
        self.take(&Vec::from_iter(0..self.n_rows() as u32), context)
    }

    fn copy(&self, rows: impl Iterator<Item = usize> + Clone) -> SparseVectors<'static> {
        let csr = Csr { scales: None, ..self.csr() };
        let stored = rows.clone().map(|row| csr.starts[row + 1] - csr.starts[row]).sum();
        let (mut starts, mut columns, mut values) = (vec![0], zeroed(stored), zeroed(stored));
        let (mut scratch, mut end) = (Vec::new(), 0);
        for row in rows.clone() {
            let entries = csr.load(row, &mut scratch);
            columns[end..][..entries.0.len()].copy_from_slice(entries.0);
            values[end..][..entries.0.len()].copy_from_slice(entries.1);
            end += entries.0.len();
            starts.push(end);
        }
        let storage = Storage::Owned(Arc::new(Owned { starts, columns, values }));
        let scales = self.scales.as_ref().map(|all| Arc::new(rows.map(|row| all[row]).collect()));
        let Self { width, single_precision, reach, form, .. } = *self;
        SparseVectors {
            storage,
            width,
            single_precision,
            scales,
            reach,
            form,
            norm: self.norm.clone(),
        }
    }

    /// Indexes the given rows as targets.
    pub(super) fn bands(&self, rows: &[u32], context: &Context) -> Result<Vec<SparseBand>> {
        let bytes = rows.len() * self.mean_stored() * SparseBand::BYTES_PER_VALUE;
        context.reserve(bytes, "an index of the sparse rows", "use fewer rows")?;
        context.map(rows.chunks(BAND_ROWS), |rows| Ok(SparseBand::new(&self.csr(), rows)))
    }

    /// The squared distances from the `listed` queries to a run of tiles of the indexed `rows`.
    pub(super) fn measure(
        &self,
        (queries, listed): (&SparseVectors<'_>, &[u32]),
        (bands, rows, tiles): (&[SparseBand], &[u32], Range<usize>),
        out: &mut [Lanes<f64>],
    ) {
        let (source, queries, mut scratch) = (self.csr(), queries.csr(), Vec::new());
        for band in tiles.start / SparseBand::TILES..tiles.end.div_ceil(SparseBand::TILES) {
            let first = band * SparseBand::TILES;
            let run = tiles.start.saturating_sub(first)..SparseBand::TILES.min(tiles.end - first);
            for (&row, out) in listed.iter().zip(out.chunks_mut(tiles.len())) {
                bands[band].measure(
                    queries.load(row as usize, &mut scratch),
                    (&source, &rows[band * BAND_ROWS..]),
                    run.clone(),
                    &mut out[first + run.start - tiles.start..],
                );
            }
        }
    }
}
