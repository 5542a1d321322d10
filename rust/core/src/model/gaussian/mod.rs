//! The passes over rows that a Gaussian mixture needs. NaN is a blank.
//!
//! [`Mixture::statistics`] is the expectation step of EM (Dempster, Laird and Rubin 1977), fused
//! with the sums that maximisation needs, so that no responsibility outlives its batch. Blanks are
//! integrated out as by Ghahramani and Jordan (1994). A pass takes O(n k d²) for full covariances,
//! O(n d (d + k)) for a tied one and O(n k d) for the others; a pattern of b blanks adds O(k b³).

mod pass;
mod statistics;

use std::f64::consts::TAU;
use std::sync::OnceLock;

use coterie_kernels::gaussian::{BATCH, Conditionals, Whitener, precision_factor, precision_of};
use coterie_kernels::{Rows, TILE, likeliest, posterior, zeroed};

use crate::context::{chunks, ranges, task_rows};
use crate::data::check_shape;
use crate::error::require;
use crate::{Context, Result};
use pass::Pass;
pub use statistics::{Shares, Statistics};

/// Tied components share one product only within this squared Mahalanobis distance of the
/// heaviest. It costs the covariance as many units in the last place.
const NEAR: f64 = 1e4;

/// The form of the covariances.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A matrix for each component.
    Full,
    /// One matrix for all.
    Tied,
    /// A variance for each component and column.
    Diagonal,
    /// A variance for each component.
    Spherical,
}

impl Form {
    fn is_matrix(self) -> bool {
        matches!(self, Self::Full | Self::Tied)
    }
}

/// A mixture, laid out for passes over rows.
#[derive(Debug)]
pub struct Mixture<'a> {
    form: Form,
    width: usize,
    means: &'a [f64],
    factors: &'a [f64],
    /// Each component's log weight plus its log density at its mean.
    constants: Vec<f64>,
    whiteners: Vec<Whitener>,
    shared: Option<Shared<'a>>,
    /// Made when the first blank is met.
    conditionals: OnceLock<Conditionals>,
}

/// Tied components seen from one origin, so that a row is whitened once for all of them.
#[derive(Debug)]
struct Shared<'a> {
    origin: &'a [f64],
    white_means: Vec<f64>,
    ones: Vec<f64>,
}

impl<'a> Mixture<'a> {
    /// `factors` are the roots of the precisions: for matrices, those of [`precision_factors`].
    pub fn new(form: Form, weights: &[f64], means: &'a [f64], factors: &'a [f64]) -> Result<Self> {
        let (count, width) = (weights.len(), means.len() / weights.len().max(1));
        let is_finite = |values: &[f64]| values.iter().fold(true, |all, x| all & x.is_finite());
        require!(
            is_finite(weights) && weights.iter().all(|&weight| weight >= 0.0),
            "weights_",
            "must be finite and not negative"
        );
        require!(
            width > 0 && means.len() == count * width && is_finite(means),
            "means_",
            "must have a row of finite values for each of the {count} weights"
        );
        let (size, expected) = match form {
            Form::Full => (width * width, count),
            Form::Tied => (width * width, 1),
            Form::Diagonal => (width, count),
            Form::Spherical => (1, count),
        };
        require!(
            Some(factors.len()) == size.checked_mul(expected) && is_finite(factors),
            "precisions_cholesky_",
            "must be finite, and of the shape that means_ and covariance_type call for"
        );
        let step = if form.is_matrix() { width + 1 } else { 1 };
        let repeats = if form == Form::Spherical { width as f64 } else { 1.0 };
        let log_root = |factor: &[f64]| factor.iter().step_by(step).map(|x| x.ln()).sum::<f64>();
        let log_roots = Vec::from_iter(factors.chunks(size).map(log_root));
        require!(is_finite(&log_roots), "precisions_cholesky_", "must have a positive diagonal");
        let constant = |(weight, log_root): (&f64, &f64)| {
            weight.ln() + repeats * log_root - 0.5 * width as f64 * TAU.ln()
        };
        let matrices = factors.chunks(size).filter(|_| form.is_matrix());
        let is_upper = |factor: &[f64]| {
            let below = |(at, row): (usize, &[f64])| row[..at].iter().all(|&entry| entry == 0.0);
            factor.chunks(width).enumerate().all(below)
        };
        require!(
            matrices.clone().all(is_upper),
            "precisions_cholesky_",
            "must be upper triangular"
        );
        Ok(Self {
            form,
            width,
            means,
            factors,
            constants: weights.iter().zip(log_roots.iter().cycle()).map(constant).collect(),
            whiteners: matrices.map(|factor| Whitener::new(factor, width)).collect(),
            shared: (form == Form::Tied).then(|| Shared::new(weights, means, factors)).flatten(),
            conditionals: OnceLock::new(),
        })
    }

    /// Components.
    pub fn count(&self) -> usize {
        self.constants.len()
    }

    /// The likeliest component of each row; the lower one on a tie.
    pub fn labels(&self, rows: &Rows<'_>, context: &Context) -> Result<Vec<u32>> {
        self.map(rows, 1, context, |joint, out| out.copy_from_slice(&likeliest(joint)[..out.len()]))
    }

    /// The log density of each row's values.
    pub fn log_densities(&self, rows: &Rows<'_>, context: &Context) -> Result<Vec<f64>> {
        self.map(rows, 1, context, |joint, out| out.copy_from_slice(&posterior(joint)[..out.len()]))
    }

    /// The probability of each component, row after row.
    pub fn probabilities(&self, rows: &Rows<'_>, context: &Context) -> Result<Vec<f64>> {
        self.map(rows, self.count(), context, |joint, out| {
            posterior(joint);
            for (lane, row) in out.chunks_exact_mut(joint.len()).enumerate() {
                row.iter_mut().zip(&*joint).for_each(|(out, shares)| *out = shares[lane % TILE]);
            }
        })
    }

    /// Makes `each` values a row from the log joint densities of every tile.
    fn map<T: bytemuck::Pod + Send>(
        &self,
        rows: &Rows<'_>,
        each: usize,
        context: &Context,
        write: impl Fn(&mut [[f64; TILE]], &mut [T]) + Sync,
    ) -> Result<Vec<T>> {
        self.check(rows, rows.len.saturating_mul(each * size_of::<T>()), context)?;
        let mut out = zeroed(rows.len * each);
        let tasks = chunks(&mut out, self.task_rows() * each);
        context.map_with(
            tasks,
            || Pass::new(self, rows, context),
            |pass, (start, out)| {
                for (at, out) in chunks(out, BATCH * each) {
                    let first = (start + at) / each;
                    pass.load(first..first + out.len() / each)?;
                    pass.weigh()?;
                    let tiles = pass.joint.columns_mut().chunks_mut(self.count());
                    tiles.zip(out.chunks_mut(TILE * each)).for_each(|(tile, out)| write(tile, out));
                }
                Ok(())
            },
        )?;
        Ok(out)
    }

    /// Checks the shape of the rows, and that there is room for a pass with `bytes` of results.
    fn check(&self, rows: &Rows<'_>, bytes: usize, context: &Context) -> Result<()> {
        check_shape(rows.len, rows.width)?;
        require!(rows.width == self.width, "X", "must have {} columns", self.width);
        let scratch = 8 * BATCH * (self.count() + 3 * self.width);
        context.reserve(bytes.saturating_add(scratch), WORK, REMEDY)
    }

    fn task_rows(&self) -> usize {
        let products = self.whiteners.len() * self.width * self.width / 16;
        task_rows(products + self.count() * (2 + self.width / 4)).next_multiple_of(BATCH)
    }

    fn conditionals(&self, context: &Context) -> Result<&Conditionals> {
        if let Some(made) = self.conditionals.get() {
            return Ok(made);
        }
        let (width, is_matrix) = (self.width, self.form.is_matrix());
        let lines = self.count().div_ceil(8) * width * (BATCH + usize::from(is_matrix) * 5 * width);
        context.reserve(64 * lines, WORK, REMEDY)?;
        // Each thread makes its own, since one that waited could not hear Ctrl-C.
        let mut squares = vec![0.0; self.whiteners.len() * width * width];
        for (at, out) in chunks(&mut squares, width * width) {
            precision_of(&self.factors[at..], width, out, &|| context.check().is_ok());
            context.check()?;
        }
        let made =
            Conditionals::new((self.means, width), is_matrix, |component, row, column| match self
                .form
            {
                Form::Full => squares[(component * width + row) * width + column],
                Form::Tied => squares[row * width + column],
                Form::Diagonal => self.factors[component * width + column].powi(2),
                Form::Spherical => self.factors[component].powi(2),
            });
        Ok(self.conditionals.get_or_init(|| made))
    }
}

const WORK: &str = "the Gaussian mixture";
const REMEDY: &str = "use fewer rows or components, or covariance_type='diag'";

impl<'a> Shared<'a> {
    fn new(weights: &[f64], means: &'a [f64], factor: &[f64]) -> Option<Self> {
        let width = means.len() / weights.len();
        let heaviest = (0..weights.len()).max_by(|&a, &b| weights[a].total_cmp(&weights[b]))?;
        let origin = &means[heaviest * width..][..width];
        let mut white_means = vec![0.0; means.len()];
        for (mean, white) in means.chunks(width).zip(white_means.chunks_mut(width)) {
            for (i, row) in factor.chunks(width).enumerate() {
                let gap = mean[i] - origin[i];
                white[i..].iter_mut().zip(&row[i..]).for_each(|(sum, entry)| *sum += gap * entry);
            }
        }
        let is_near = |white: &[f64]| white.iter().map(|x| x * x).sum::<f64>() <= NEAR;
        let are_near = white_means.chunks(width).all(is_near);
        are_near.then(|| Self { origin, white_means, ones: vec![1.0; weights.len()] })
    }
}

/// For each covariance matrix, the upper triangular `U` whose `U U'` is its inverse; or `None` if
/// one is not positive definite.
pub fn precision_factors(
    covariances: &[f64],
    width: usize,
    context: &Context,
) -> Result<Option<Vec<f64>>> {
    let size = width.saturating_mul(width);
    require!(size > 0 && covariances.len().is_multiple_of(size), "covariances_", "must be square");
    let mut factors = covariances.to_vec();
    let together = (100_000 / (size * (width + 32) / 8)).max(1);
    let found = context.map(factors.chunks_mut(together * size), |squares| {
        let go_on = || context.check().is_ok();
        let all =
            ranges(squares.len(), size).all(|at| precision_factor(&mut squares[at], width, &go_on));
        context.check().map(|()| all)
    })?;
    Ok(found.iter().all(|&all| all).then_some(factors))
}

/// Fails unless there is room for the copies that a fit makes of this many covariance entries.
pub fn reserve(entries: usize, context: &Context) -> Result<()> {
    context.reserve(entries.saturating_mul(10 * size_of::<f64>()), WORK, REMEDY)
}
