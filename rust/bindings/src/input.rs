//! A NumPy array that is borrowed for reading.
#![expect(clippy::disallowed_types)]

use std::ops::Deref;

use numpy::ndarray::{Dimension, Ix1, Ix2, Ix3, IxDyn};
use numpy::{Element, PyArray, PyArrayMethods, PyReadonlyArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

/// It is copied only if it is misaligned, as an array that was unpickled from a message can be.
pub(crate) struct Input<'py, T: Element, D: Dimension>(PyReadonlyArray<'py, T, D>);

pub(crate) type Input1<'py, T> = Input<'py, T, Ix1>;
pub(crate) type Input2<'py, T> = Input<'py, T, Ix2>;
pub(crate) type Input3<'py, T> = Input<'py, T, Ix3>;
pub(crate) type InputDyn<'py, T> = Input<'py, T, IxDyn>;

impl<'py, T: Element, D: Dimension> Input<'py, T, D> {
    pub(crate) fn of(array: &Bound<'py, PyArray<T, D>>) -> PyResult<Self> {
        if array.is_aligned() {
            return Ok(Self(array.try_readonly()?));
        }
        let copy = array.call_method1("copy", ("K",))?;
        Ok(Self(copy.cast::<PyArray<T, D>>()?.try_readonly()?))
    }
}

impl<'py, T: Element, D: Dimension> FromPyObject<'_, 'py> for Input<'py, T, D> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Self::of(&*object.cast::<PyArray<T, D>>()?)
    }
}

impl<'py, T: Element, D: Dimension> Deref for Input<'py, T, D> {
    type Target = PyReadonlyArray<'py, T, D>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
