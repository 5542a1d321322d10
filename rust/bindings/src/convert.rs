//! Python arguments as core types.
//!
//! Each comes in two steps: a guard that holds NumPy's arrays while the GIL is held, and a view of
//! it that can cross to the job and be validated there, on all threads.

use std::sync::Arc;

use coterie::data::{Floats, Layout, Matrix, SparseRows};
use coterie::distance::{Metric, Space};
use coterie::{Context, Error};
use numpy::ndarray::{Dimension, Ix1, Ix2};
use numpy::{
    Element, IntoPyArray, PyArray, PyArray1, PyArray2, PyArrayMethods, PyUntypedArray,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::input::{Input, Input1};
use crate::table::{TableArg, TableView};

/// A contiguous array of either float type.
pub(crate) enum FloatArray<'py, D: Dimension> {
    F32(Input<'py, f32, D>),
    F64(Input<'py, f64, D>),
}

// Written by hand, since a derived one builds an exception for each variant that it passes over.
impl<'py, D: Dimension> FromPyObject<'_, 'py> for FloatArray<'py, D> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        match object.cast::<PyArray<f64, D>>() {
            Ok(array) => Ok(Self::F64(Input::of(&array)?)),
            Err(_) => Ok(Self::F32(object.extract()?)),
        }
    }
}

impl<'py, D: Dimension> FloatArray<'py, D> {
    pub(crate) fn floats(&self) -> PyResult<Floats<'_>> {
        Ok(match self {
            Self::F32(array) => Floats::F32(array.as_slice()?),
            Self::F64(array) => Floats::F64(array.as_slice()?),
        })
    }

    fn untyped(&self) -> &Bound<'py, PyUntypedArray> {
        match self {
            Self::F32(array) => array.as_untyped(),
            Self::F64(array) => array.as_untyped(),
        }
    }
}

pub(crate) type MatrixArg<'py> = FloatArray<'py, Ix2>;

#[derive(Clone, Copy)]
pub(crate) struct MatrixView<'a> {
    pub values: Floats<'a>,
    pub len: usize,
    pub width: usize,
    pub layout: Layout,
}

impl MatrixArg<'_> {
    pub(crate) fn view(&self) -> PyResult<MatrixView<'_>> {
        let array = self.untyped();
        let layout = if array.is_c_contiguous() { Layout::RowMajor } else { Layout::ColumnMajor };
        Ok(MatrixView {
            values: self.floats()?,
            len: array.shape()[0],
            width: array.shape()[1],
            layout,
        })
    }
}

impl<'a> MatrixView<'a> {
    pub(crate) fn check(self, context: &Context) -> coterie::Result<Matrix<'a>> {
        Matrix::new(self.values, self.width, self.layout, context)
    }
}

/// Row pointers, columns, values and width.
pub(crate) type SparseArg<'py> =
    (Input1<'py, usize>, Input1<'py, u32>, FloatArray<'py, Ix1>, usize);

enum Data<'py> {
    Dense(MatrixArg<'py>),
    Condensed(FloatArray<'py, Ix1>),
    Sparse(SparseArg<'py>),
    Table(TableArg<'py>),
}

/// The pair of data and metric.
pub(crate) struct SpaceArg<'py> {
    data: Data<'py>,
    metric: Metric,
}

impl<'py> FromPyObject<'_, 'py> for SpaceArg<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (data, metric): (Bound<'py, PyAny>, Bound<'py, PyAny>) = object.extract()?;
        if metric.is_instance_of::<PyList>() {
            // The columns are the metric, and the one named here is not used.
            let data = Data::Table(TableArg::new(&data, &metric)?);
            return Ok(Self { data, metric: Metric::Euclidean });
        }
        let data = if data.is_instance_of::<PyTuple>() {
            Data::Sparse(data.extract()?)
        } else if data.cast::<PyUntypedArray>().is_ok_and(|array| array.ndim() == 1) {
            Data::Condensed(data.extract()?)
        } else {
            Data::Dense(data.extract()?)
        };
        Ok(Self { data, metric: metric_of(&metric)? })
    }
}

pub(crate) enum SpaceView<'a> {
    Dense(MatrixView<'a>, &'a Metric),
    Condensed(Floats<'a>),
    Table(TableView<'a>),
    Sparse((&'a [usize], &'a [u32], Floats<'a>, usize), &'a Metric),
}

impl SpaceArg<'_> {
    pub(crate) fn view(&self) -> PyResult<SpaceView<'_>> {
        Ok(match &self.data {
            Data::Dense(matrix) => SpaceView::Dense(matrix.view()?, &self.metric),
            Data::Table(table) => SpaceView::Table(table.view()?),
            Data::Condensed(values) => SpaceView::Condensed(values.floats()?),
            Data::Sparse((starts, columns, values, width)) => SpaceView::Sparse(
                (starts.as_slice()?, columns.as_slice()?, values.floats()?, *width),
                &self.metric,
            ),
        })
    }

    pub(crate) fn calls_python(&self) -> bool {
        matches!(self.metric, Metric::Function(_))
    }
}

impl<'a> SpaceView<'a> {
    pub(crate) fn check(self, context: &Context) -> coterie::Result<Space<'a>> {
        match self {
            Self::Dense(matrix, metric) => Space::new(matrix.check(context)?, metric, context),
            Self::Table(table) => table.check(context),
            Self::Condensed(values) => Space::condensed(values, context),
            Self::Sparse((starts, columns, values, width), metric) => Space::sparse(
                SparseRows::new(starts, columns, values, width, context)?,
                metric,
                context,
            ),
        }
    }
}

/// A name, Minkowski's pair of order and weights, or a function.
fn metric_of(metric: &Bound<'_, PyAny>) -> PyResult<Metric> {
    if metric.is_instance_of::<PyTuple>() {
        let (p, weights) = metric.extract()?;
        return Ok(Metric::Minkowski { p, weights });
    }
    if metric.is_callable() {
        let function = metric.clone().unbind();
        return Ok(Metric::Function(Arc::new(move |a, b| {
            Python::attach(|py| {
                function
                    .call1(py, (PyArray1::from_slice(py, a), PyArray1::from_slice(py, b)))?
                    .extract(py)
            })
            .map_err(|error: PyErr| Error::Callback(error.into()))
        })));
    }
    Ok(match metric.extract()? {
        "euclidean" => Metric::Euclidean,
        "sqeuclidean" => Metric::SquaredEuclidean,
        "manhattan" => Metric::Manhattan,
        "chebyshev" => Metric::Chebyshev,
        "cosine" => Metric::Cosine,
        "correlation" => Metric::Correlation,
        "haversine" => Metric::Haversine,
        "great_circle" => Metric::GreatCircle,
        "precomputed" => Metric::Precomputed,
        name => return Err(PyValueError::new_err(format!("there is no metric {name:?}"))),
    })
}

pub(crate) type WeightsArg<'py> = Option<Input1<'py, f64>>;

pub(crate) fn weights_of<'a>(weights: &'a WeightsArg<'_>) -> PyResult<Option<&'a [f64]>> {
    Ok(weights.as_ref().map(|array| array.as_slice()).transpose()?)
}

/// Row-major values as a matrix, without a copy.
pub(crate) fn matrix_of<T: Element>(
    py: Python<'_>,
    values: Vec<T>,
    width: usize,
) -> PyResult<Bound<'_, PyArray2<T>>> {
    let len = values.len() / width;
    values.into_pyarray(py).reshape([len, width])
}

/// Labels as scikit-learn's `int32`, without a copy.
pub(crate) fn labels_of(py: Python<'_>, labels: Vec<u32>) -> Bound<'_, PyArray1<i32>> {
    bytemuck::cast_vec::<u32, i32>(labels).into_pyarray(py)
}
