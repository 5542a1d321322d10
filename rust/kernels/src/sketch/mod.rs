//! Cheap copies of rows that bound Euclidean distances.
//!
//! A sketch `x̂` of a row `x` is centred, scaled, and rounded to `f32` or to 8-bit integers. Two
//! errors separate what is computed from the true distance, and both are bounded:
//!
//! * the *residual* `|x - x̂|` of rounding to integers, kept for each row. By the triangle
//!   inequality, `|x - y|` is within the two residuals of `|x̂ - ŷ|`;
//! * `f32` arithmetic in `|x̂|² + |ŷ|² - 2 x̂·ŷ`, at most `rounding * (|x̂|² + |ŷ|²)`. Stored norms
//!   are deflated by that factor, so the product kernel gives a lower bound at no extra cost.

mod centres;
mod column;
mod floors;
mod gains;
mod nearest;
mod neighbours;
mod pack;
mod product;

use fearless_simd::Level;

pub use centres::Centres;

use crate::{Lanes, TILE, Tiles, level};

/// Coordinates are scaled to below this: squares cannot overflow, and small values keep digits.
const EXTENT: f64 = (1u64 << 48) as f64;

/// A distance, in sketch units, that covers whatever `f32` loses to underflow.
const UNDERFLOW: f32 = 1.0 / (1u64 << 50) as f32;

/// Covers the rounding of the few operations that turn a bound into a threshold.
const MARGIN: f32 = 1.0 + 16.0 * f32::EPSILON;

// The columns that precede a tile's values. `Precision::Float` has the first only.
const NORM: usize = 0;
const RESIDUAL: usize = 1;
const STEP: usize = 2;
const TOTAL: usize = 3;

/// The origin and unit of a sketch.
#[derive(Clone, Debug)]
pub struct Frame {
    origin: Vec<f64>,
    scale: f64,
}

impl Frame {
    /// A frame for rows whose every value is within `reach` of `origin`. Rows beyond that are
    /// pulled in, which keeps lower bounds valid but not upper ones.
    pub fn new(origin: Vec<f64>, reach: f64) -> Self {
        // A power of two, so that scaling is exact; limited, so that whatever underflows in
        // `f64` is also below `UNDERFLOW` here.
        let exponent = (EXTENT / reach).log2().floor().clamp(-400.0, 400.0);
        Self { origin, scale: 2f64.powi(exponent as i32) }
    }
}

/// How values are rounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// To `f32`.
    Float,
    /// To 8-bit integers: up to four times the speed, with looser bounds.
    Byte,
}

/// Scratch memory for one thread's comparisons.
#[derive(Debug)]
pub struct Workspace {
    bounds: Tiles<f32>,
    /// The centres that a tile cannot pass over.
    open: Vec<u32>,
    /// Places in that list, each with the rows whose nearest centre it may be.
    shortlist: Vec<(u32, u64)>,
    candidates: Vec<u32>,
}

impl Workspace {
    /// Room to compare a tile with `probes` other rows.
    pub fn new(probes: usize) -> Self {
        let bounds = Tiles::new(TILE, probes);
        Self { bounds, open: Vec::new(), shortlist: Vec::new(), candidates: Vec::new() }
    }
}

/// Makes sketches in one frame, and compares them.
#[derive(Clone, Debug)]
pub struct Sketcher {
    frame: Frame,
    precision: Precision,
    /// Fixed at creation, because the range of the integers depends on it.
    level: Level,
    rounding: f32,
}

impl Sketcher {
    /// Beyond this many columns the bounds say nothing, and integer products could overflow.
    pub const MAX_WIDTH: usize = 1 << 16;

    /// A sketcher of the given precision, or of `Float` where bytes would be no faster.
    pub fn new(frame: Frame, precision: Precision) -> Self {
        assert!(frame.origin.len() <= Self::MAX_WIDTH);
        let level = level::current();
        let precision = if level::rank(level) == 0 { Precision::Float } else { precision };
        let operations = match precision {
            Precision::Float => frame.origin.len() + 8,
            Precision::Byte => 8,
        };
        Self { frame, precision, level, rounding: 1.02 * f32::EPSILON * operations as f32 }
    }

    /// The precision in use.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// A sketcher in the same frame with the tightest bounds.
    pub fn finer(&self) -> Self {
        Self::new(self.frame.clone(), Precision::Float)
    }

    /// Room for the sketches of `rows` rows.
    pub fn tiles(&self, rows: usize) -> Tiles<u32> {
        Tiles::new(rows, self.height())
    }

    /// Columns in a tile of sketches.
    pub fn height(&self) -> usize {
        match self.precision {
            Precision::Float => self.header() + self.width(),
            Precision::Byte => self.header() + self.width().div_ceil(4),
        }
    }

    /// An upper bound on a squared distance, in the units of the sketches.
    #[inline]
    pub fn bound_above(&self, squared: f64) -> f32 {
        let scaled = (squared * self.frame.scale * self.frame.scale) as f32;
        if squared > 0.0 { scaled * MARGIN + 4.0 * UNDERFLOW * UNDERFLOW } else { 0.0 }
    }

    /// The mean distance between the rows of a tile and their sketches.
    pub fn mean_residual(&self, tile: &[Lanes<u32>]) -> f64 {
        let residuals = self.residuals(tile);
        f64::from(residuals.iter().sum::<f32>()) / residuals.len() as f64 / self.frame.scale
    }

    #[inline(always)]
    fn residuals<'t>(&self, tile: &'t [Lanes<u32>]) -> &'t Lanes<f32> {
        match self.precision {
            Precision::Float => &[UNDERFLOW; _],
            Precision::Byte => floats(&tile[RESIDUAL]),
        }
    }

    fn width(&self) -> usize {
        self.frame.origin.len()
    }

    fn header(&self) -> usize {
        match self.precision {
            Precision::Float => NORM + 1,
            Precision::Byte => TOTAL + 1,
        }
    }

    /// The greatest integer. AVX2 adds two products in 16 bits, and 2 * 180 * 90 just fits.
    fn byte_limit(&self) -> u8 {
        if level::rank(self.level) == 2 { 127 } else { 90 }
    }
}

#[inline(always)]
fn floats(lanes: &Lanes<u32>) -> &Lanes<f32> {
    bytemuck::cast_ref(lanes)
}
