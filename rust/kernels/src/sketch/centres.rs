//! Centres, prepared for being compared with sketches.

use super::{MARGIN, NORM, Precision, Sketcher, UNDERFLOW, floats};
use crate::{Rows, Tiles};

/// Centres with their sketches.
#[derive(Debug)]
pub struct Centres<'a> {
    pub(super) values: &'a [f64],
    pub(super) sketches: Tiles<u32>,
    pub(super) all: Vec<u32>,
    /// The length and the residual of each sketch, if they are bytes.
    pub(super) sizes: Vec<(f32, f32)>,
    pub(super) greatest_residual: f32,
    /// No centre's residual exceeds this share of its length, underflow aside.
    pub(super) greatest_share: f32,
    /// How far each has moved, at most; padded to whole vectors.
    pub(super) drifts: Vec<f32>,
}

impl Centres<'_> {
    /// Beyond this many, [`Sketcher::nearest`] could not count candidates exactly.
    pub const MAX: usize = 1 << 22;
}

impl Sketcher {
    /// Sketches row-major centres, which must lie within the frame.
    pub fn centres<'a>(&self, values: &'a [f64]) -> Centres<'a> {
        let rows = Rows::of(values, self.width());
        assert!(rows.len <= Centres::MAX);
        let all: Vec<u32> = (0..rows.len as u32).collect();
        let mut sketches = self.tiles(rows.len);
        self.pack(&rows, &all, sketches.columns_mut());
        let (mut greatest_residual, mut greatest_share) = (UNDERFLOW, 0f32);
        let mut sizes = Vec::new();
        if self.precision == Precision::Byte {
            for tile in sketches.columns().chunks(self.height()) {
                for (&residual, norm) in self.residuals(tile).iter().zip(floats(&tile[NORM])) {
                    sizes.push((norm.sqrt() * 1.01, residual));
                    greatest_residual = greatest_residual.max(residual);
                    // `max` skips the NaN of a centre at the origin.
                    greatest_share = greatest_share.max((residual - UNDERFLOW) / norm.sqrt());
                }
            }
        }
        Centres {
            values,
            sketches,
            all,
            sizes,
            greatest_residual,
            greatest_share: greatest_share * 1.01,
            drifts: Vec::new(),
        }
    }

    /// Records where the centres were, so that [`Self::nearest`] can bring gaps up to date.
    pub fn note_drift(&self, centres: &mut Centres<'_>, previous: &[f64]) {
        let mut squared = vec![0.0; centres.all.len()];
        Rows::of(previous, self.width()).squared_to_own(
            0,
            &centres.all,
            centres.values,
            &mut squared,
        );
        centres.drifts =
            squared.iter().map(|&squared| self.bound_above(squared).sqrt() * MARGIN).collect();
        centres.drifts.resize(squared.len().next_multiple_of(16), 0.0);
    }
}
