//! How a metric follows from the reduced distance of a norm.

use std::f64::consts::PI;

use coterie_kernels::{Lanes, Norm};

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Root,
    Squared,
    Cosine,
    Correlation,
    Arc { radius: f64 },
}

impl Form {
    /// The error for a row that cannot be given unit length.
    pub(super) fn no_direction(self, row: usize) -> Error {
        let (defect, metric) = if self == Self::Correlation {
            ("constant", "correlation")
        } else {
            ("all zero", "cosine")
        };
        Error::Data(format!(
            "row {row} is {defect}, so it has no direction under the {metric} metric; drop that row"
        ))
    }

    pub(super) fn reduce(self, norm: &Norm, distance: f64) -> f64 {
        match self {
            Self::Root => norm.reduce(distance),
            Self::Squared => distance,
            // Rounding must not put opposite rows beyond the greatest distance there is.
            Self::Cosine | Self::Correlation if distance >= 2.0 => f64::INFINITY,
            Self::Arc { radius } if distance >= PI * radius => f64::INFINITY,
            Self::Cosine | Self::Correlation => 2.0 * distance,
            Self::Arc { radius } => (2.0 * (distance / radius / 2.0).sin()).powi(2),
        }
    }

    #[inline]
    pub(super) fn expand(self, norm: &Norm, reduced: f64) -> f64 {
        match self {
            Self::Root => norm.root(reduced),
            Self::Squared => reduced,
            Self::Cosine | Self::Correlation => (reduced / 2.0).min(2.0),
            Self::Arc { radius } => 2.0 * radius * (reduced.sqrt() / 2.0).min(1.0).asin(),
        }
    }

    pub(super) fn expand_all(self, norm: &Norm, reduced: &mut [Lanes<f64>]) {
        match self {
            Self::Root => norm.roots(reduced),
            _ => reduced
                .as_flattened_mut()
                .iter_mut()
                .for_each(|value| *value = self.expand(norm, *value)),
        }
    }
}

/// Fails if a distance as long as the widest column would vanish or overflow once reduced.
pub(super) fn check_span(widest: f64, norm: &Norm) -> Result<()> {
    if widest > 0.0 && !(1e-200..1e280).contains(&norm.reduce(widest)) {
        return Err(Error::Data(format!(
            "the widest column spans {widest:.2e}, which is out of the range where this metric \
                 can be computed; rescale the data or, for Minkowski, lower p"
        )));
    }
    Ok(())
}
