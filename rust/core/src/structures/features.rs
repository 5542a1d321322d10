//! Lists of clustering features.

use std::ops::{Index, IndexMut};
use std::slice::ChunksExact;

use coterie_kernels::features::{MEAN, SCATTER, WEIGHT, add};

use crate::{Error, Result};

/// Groups of rows, each as the record `[weight, scatter, mean...]`, in one flat array. The scatter
/// is the weighted sum of squared distances to the mean.
#[derive(Clone, Debug, PartialEq)]
pub struct Features {
    pub(crate) values: Vec<f64>,
    stride: usize,
}

impl Features {
    /// No features yet, for rows of `width` columns.
    pub fn new(width: usize) -> Self {
        Self { values: Vec::new(), stride: MEAN + width }
    }

    /// Takes and checks records, one after another.
    pub fn from_vec(values: Vec<f64>, width: usize) -> Result<Self> {
        let features = Self { values, stride: MEAN + width };
        let is_valid = features.values.len().is_multiple_of(features.stride)
            && features.values.iter().all(|value| value.is_finite())
            && features.iter().all(|feature| feature[WEIGHT] > 0.0 && feature[SCATTER] >= 0.0);
        is_valid.then_some(features).ok_or_else(|| {
            Error::Data(format!("the values are not clustering features of {width} columns"))
        })
    }

    /// The records, one after another.
    pub fn into_vec(self) -> Vec<f64> {
        self.values
    }

    /// Columns in a mean.
    pub fn width(&self) -> usize {
        self.stride - MEAN
    }

    /// Values in a record.
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// Records.
    pub fn len(&self) -> usize {
        self.values.len() / self.stride
    }

    /// Whether there are no records.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Each record.
    pub fn iter(&self) -> ChunksExact<'_, f64> {
        self.values.chunks_exact(self.stride)
    }

    /// Appends a record, and returns its number.
    pub fn push(&mut self, feature: &[f64]) -> u32 {
        self.values.extend_from_slice(feature);
        self.len() as u32 - 1
    }

    /// Cuts the list short, or pads it with zeros.
    pub(crate) fn resize(&mut self, len: usize) {
        self.values.resize(len * self.stride, 0.0);
    }

    /// A copy of some records.
    pub fn select(&self, listed: impl IntoIterator<Item = u32>) -> Self {
        let mut chosen = Self::new(self.width());
        listed.into_iter().for_each(|at| chosen.values.extend_from_slice(&self[at]));
        chosen
    }

    /// The union of the records that have each label below `count`; zeros where there are none.
    pub fn pooled(&self, labels: &[u32], count: usize) -> Self {
        let mut groups = Self::new(self.width());
        groups.resize(count);
        for (feature, &label) in self.iter().zip(labels) {
            if (label as usize) < count {
                add(&mut groups[label], feature);
            }
        }
        groups
    }
}

impl Index<u32> for Features {
    type Output = [f64];

    #[inline]
    fn index(&self, at: u32) -> &[f64] {
        &self.values[at as usize * self.stride..][..self.stride]
    }
}

impl IndexMut<u32> for Features {
    #[inline]
    fn index_mut(&mut self, at: u32) -> &mut [f64] {
        &mut self.values[at as usize * self.stride..][..self.stride]
    }
}
