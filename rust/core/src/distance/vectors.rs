//! Metrics that are a norm over coordinates, once rows are suitably placed.
//!
//! Cosine and correlation are Euclidean between unit vectors, and distance over a sphere rises
//! with the chord, so all of them share the kernels and the indexes of Euclidean distance.

use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

use coterie_kernels::{Frame, Lanes, Norm, RowMap, Rows, zeroed};

use super::form::{Form, check_span};
use super::{EARTH_RADIUS, Metric};
use crate::context::{chunks, task_rows};
use crate::data::{MAX_MAGNITUDE, Matrix};
use crate::error::require;
use crate::{Context, Error, Result};

/// Rows sampled to find a typical one.
const SAMPLED_ROWS: usize = 31;

/// From this many columns, a tile outgrows the nearest cache, and queries are measured in groups.
const SHARE_LOADS_FROM: usize = 64;

/// Rows as coordinates under a norm.
#[derive(Clone, Debug)]
pub struct Vectors<'a> {
    matrix: Matrix<'a>,
    unit_maps: Option<Arc<Vec<RowMap>>>,
    norm: Norm,
    form: Form,
}

impl<'a> Vectors<'a> {
    pub(super) fn new(matrix: Matrix<'a>, metric: &Metric, context: &Context) -> Result<Self> {
        let (p, weights, form) = match metric {
            Metric::Manhattan => (1.0, None, Form::Root),
            Metric::Chebyshev => (f64::INFINITY, None, Form::Root),
            Metric::Minkowski { p, weights } => (*p, weights.as_deref(), Form::Root),
            Metric::SquaredEuclidean => (2.0, None, Form::Squared),
            Metric::Cosine => (2.0, None, Form::Cosine),
            Metric::Correlation => (2.0, None, Form::Correlation),
            Metric::Haversine => (2.0, None, Form::Arc { radius: 1.0 }),
            Metric::GreatCircle => (2.0, None, Form::Arc { radius: EARTH_RADIUS }),
            _ => (2.0, None, Form::Root),
        };
        require!(p > 0.0, "p", "is {p}; it must be above zero");
        if let Some(weights) = weights {
            let (count, width) = (weights.len(), matrix.width());
            require!(
                count == width,
                "weights",
                "of the metric has {count} values for {width} columns"
            );
            for (column, weight) in weights.iter().enumerate() {
                require!(
                    (0.0..=MAX_MAGNITUDE).contains(weight),
                    "weights",
                    "of the metric has {weight:?} for column {column}; it must be finite and not negative"
                );
            }
        }
        let (matrix, unit_maps) = match form {
            Form::Root | Form::Squared => (matrix, None),
            Form::Arc { radius } => (on_unit_sphere(&matrix, radius != 1.0, context)?, None),
            Form::Cosine | Form::Correlation => {
                let maps = unit_maps(&matrix, form, context)?;
                (matrix, Some(Arc::new(maps)))
            }
        };
        Ok(Self { norm: Norm::new(p, matrix.width(), weights), matrix, unit_maps, form })
    }

    pub(crate) fn euclidean(matrix: Matrix<'a>, context: &Context) -> Result<Self> {
        Self::new(matrix, &Metric::Euclidean, context)
    }

    pub(super) fn into_owned(self, context: &Context) -> Result<Vectors<'static>> {
        let Self { matrix, unit_maps, norm, form } = self;
        Ok(Vectors { matrix: matrix.into_owned(context)?, unit_maps, norm, form })
    }

    /// The values as they are stored, before any normalising.
    pub fn matrix(&self) -> &Matrix<'a> {
        &self.matrix
    }

    /// The coordinates.
    #[inline]
    pub fn rows(&self) -> Rows<'_> {
        Rows { maps: self.unit_maps.as_deref().map(Vec::as_slice), ..self.matrix.rows() }
    }

    /// The norm over the coordinates.
    pub fn norm(&self) -> &Norm {
        &self.norm
    }

    /// Whether the metric is Euclidean distance or its square.
    pub fn is_euclidean(&self) -> bool {
        self.norm.is_euclidean() && matches!(self.form, Form::Root | Form::Squared)
    }

    /// Whether the metric is in proportion to the squared distance between the coordinates.
    pub fn is_squared(&self) -> bool {
        matches!(self.form, Form::Squared | Form::Cosine | Form::Correlation)
    }

    /// Whether the metric is cosine distance.
    pub fn is_cosine(&self) -> bool {
        self.form == Form::Cosine
    }

    pub(super) fn obeys_triangle_inequality(&self) -> bool {
        self.norm.order() >= 1.0 && matches!(self.form, Form::Root | Form::Arc { .. })
    }

    /// The factor, if the metric is a multiple of the squared Euclidean distance.
    pub fn square_factor(&self) -> Option<f64> {
        matches!(self.form, Form::Squared | Form::Cosine | Form::Correlation)
            .then(|| self.form.expand(&self.norm, 1.0))
    }

    pub(super) fn has_metric_of(&self, other: &Vectors<'_>) -> bool {
        self.norm == other.norm && self.form == other.form
    }

    /// Limits on one coordinate.
    pub fn range(&self, column: usize) -> (f64, f64) {
        if self.unit_maps.is_some() { (-1.0, 1.0) } else { self.matrix.range(column) }
    }

    /// Fails if distances between these rows and `others`, which may be the same, would vanish
    /// or overflow.
    pub fn check_scale(&self, others: &Vectors<'_>) -> Result<()> {
        let extent = |column| {
            let (ours, theirs) = (self.range(column), others.range(column));
            (ours.1.max(theirs.1) - ours.0.min(theirs.0)) * self.norm.stretch(column)
        };
        let widest = (0..self.matrix.width()).map(extent).fold(0.0, f64::max);
        check_span(widest, &self.norm)
    }

    /// The reduced distances from the `listed` rows of `queries` to some tiles of these rows.
    pub(super) fn measure(
        &self,
        (queries, listed): (&Vectors<'_>, &[u32]),
        tiles: &[Lanes<f64>],
        out: &mut [Lanes<f64>],
    ) {
        let rows = queries.rows();
        let n_tiles = tiles.len() / rows.width;
        let (groups, rest) =
            if rows.width < SHARE_LOADS_FROM { (&[][..], listed) } else { listed.as_chunks() };
        let (grouped, out) = out.split_at_mut((listed.len() - rest.len()) * n_tiles);
        if !groups.is_empty() {
            let mut scratch: [_; Norm::SEVERAL] = std::array::from_fn(|_| rows.scratch());
            for (group, out) in groups.iter().zip(grouped.chunks_mut(Norm::SEVERAL * n_tiles)) {
                let (group, mut points): (&[u32; Norm::SEVERAL], _) =
                    (group, [&[][..]; Norm::SEVERAL]);
                for ((point, scratch), &row) in points.iter_mut().zip(&mut scratch).zip(group) {
                    *point = rows.load(row as usize, scratch);
                }
                self.norm.measure_several(points, tiles, out);
            }
        }
        let mut scratch = rows.scratch();
        for (&row, out) in rest.iter().zip(out.chunks_mut(n_tiles)) {
            self.norm.measure(rows.load(row as usize, &mut scratch), tiles, out);
        }
    }

    /// A frame centred on a typical row that holds all rows, and also the row-major `others`.
    pub fn frame(&self, others: &[f64]) -> Frame {
        let rows = self.rows();
        let count = rows.len.min(SAMPLED_ROWS);
        let median = |column| {
            let mut sample = [0.0; SAMPLED_ROWS];
            (0..count).for_each(|i| sample[i] = rows.value(i * rows.len / count, column));
            *sample[..count].select_nth_unstable_by(count / 2, f64::total_cmp).1
        };
        let origin: Vec<f64> = (0..rows.width).map(median).collect();
        let mut reach = 0f64;
        for (column, origin) in origin.iter().enumerate() {
            let (low, high) = self.range(column);
            reach = reach.max(origin - low).max(high - origin);
        }
        for other in others.chunks(rows.width) {
            reach = other.iter().zip(&origin).fold(reach, |reach, (a, b)| reach.max((a - b).abs()));
        }
        Frame::new(origin, reach)
    }

    /// A copy of some rows, of which there is at least one.
    pub(super) fn take(&self, listed: &[u32], context: &Context) -> Result<Vectors<'static>> {
        let unit_maps = self
            .unit_maps
            .as_ref()
            .map(|all| Arc::new(listed.iter().map(|&row| all[row as usize]).collect()));
        Ok(Vectors {
            matrix: self.matrix.take(listed, context)?,
            unit_maps,
            norm: self.norm.clone(),
            form: self.form,
        })
    }

    pub(super) fn form(&self) -> (Form, &Norm) {
        (self.form, &self.norm)
    }
}

fn unit_maps(matrix: &Matrix<'_>, form: Form, context: &Context) -> Result<Vec<RowMap>> {
    let rows = matrix.rows();
    context.reserve(rows.len * size_of::<RowMap>(), "normalising the rows", "use fewer rows")?;
    let mut maps = vec![RowMap::default(); rows.len];
    context.map(chunks(&mut maps, task_rows(20 + rows.width)), |(first_row, maps)| {
        rows.unit_maps(first_row, form == Form::Correlation, maps);
        let Some(at) = maps.iter().position(|map| !map.scale.is_finite()) else { return Ok(()) };
        Err(form.no_direction(first_row + at))
    })?;
    Ok(maps)
}

fn on_unit_sphere(
    places: &Matrix<'_>,
    degrees: bool,
    context: &Context,
) -> Result<Matrix<'static>> {
    let (metric, unit, right_angle) = if degrees {
        ("great_circle", "degrees", 90.0)
    } else {
        ("haversine", "radians", FRAC_PI_2)
    };
    let (rows, width) = (places.rows(), places.width());
    require!(width == 2, "metric", "{metric} needs 2 columns, latitude and longitude, not {width}");
    for (column, name, limit) in [(0, "latitude", right_angle), (1, "longitude", 4.0 * right_angle)]
    {
        // The slack admits a pole whose radians were rounded to `f32`.
        let beyond = |angle: f64| angle.abs() > limit * (1.0 + 1e-7);
        let (low, high) = places.range(column);
        let found = (beyond(low) || beyond(high)).then(|| places.find(column, beyond)).flatten();
        if let Some((row, angle)) = found {
            let problem = format!(
                "is {angle}, which is no {name}; check the order of the axes and their unit: \
                 {metric} takes latitude, then longitude, in {unit}"
            );
            return Err(Error::Cell { row, column, problem });
        }
    }
    context.reserve(rows.len * 24, "placing the rows on a sphere", "use fewer rows")?;
    let mut points = zeroed(3 * rows.len);
    context.map(chunks(points.as_chunks_mut().0, task_rows(100)), |(first_row, points)| {
        for (row, point) in (first_row..).zip(points) {
            let [latitude, longitude] = [0, 1].map(|column| rows.value(row, column));
            let [(north, radial), (east, front)] = [latitude, longitude]
                .map(|angle| if degrees { angle.to_radians() } else { angle }.sin_cos());
            *point = [radial * front, radial * east, north];
        }
        Ok(())
    })?;
    Matrix::from_vec(points, 3, context)
}
