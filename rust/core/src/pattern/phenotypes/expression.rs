//! The usable genes, centred and scaled.

use crate::context::{chunks, ranges, task_rows};
use crate::data::zeroed;
use crate::pattern::Values;
use crate::{Context, Error, Result};

pub(super) struct Expression {
    /// The column that each gene came from, and what it was divided by.
    pub columns: Vec<u32>,
    pub scales: Vec<f64>,
    pub n_samples: usize,
    /// The length of a sample, padded with zeros to whole vectors.
    pub stride: usize,
    /// One sample after another.
    values: Vec<f64>,
}

/// Makes a value `(value - origin - mean) / scale`. Far from zero, two steps lose no digits.
#[derive(Clone, Copy)]
struct Scaling {
    origin: f64,
    mean: f64,
    scale: f64,
}

impl Scaling {
    /// `None` for a gene that is constant or has a blank.
    fn of(gene: &[f64]) -> Option<Self> {
        let (origin, count) = (gene[0], gene.len() as f64);
        let mean = gene.iter().map(|value| value - origin).sum::<f64>() / count;
        let reach = gene.iter().fold(0.0, |reach, value| (value - origin).abs().max(reach));
        let squares = gene.iter().map(|value| ((value - origin - mean) / reach).powi(2));
        let scale = reach * (squares.sum::<f64>() / count).sqrt();
        (scale > 0.0).then_some(Self { origin, mean, scale })
    }
}

/// Gives every gene the median scale. That leaves Ω as it is, and frees its floor from the units.
fn share_scale(genes: &mut [(usize, Scaling)]) {
    let mut scales: Vec<f64> = genes.iter().map(|gene| gene.1.scale).collect();
    scales.sort_unstable_by(f64::total_cmp);
    let Some(&widest) = scales.last() else { return };
    // The squares of the widest gene must stay finite.
    let scale = scales[scales.len() / 2].max(widest * 1e-50);
    genes.iter_mut().for_each(|gene| gene.1.scale = scale);
}

impl Expression {
    pub(super) fn new(given: &Values, standardize: bool, context: &Context) -> Result<Self> {
        let (n_samples, width) = (given.n_rows(), given.n_columns());
        context.reserve(24 * n_samples * (width + 3), "scaled copies of X", "use fewer genes")?;
        let scaling = |column: usize| Some((column, Scaling::of(given.column(column))?));
        let parts = context.map(ranges(width, (20_000 / n_samples).max(1)), |columns| {
            Ok(columns.filter_map(scaling).collect::<Vec<_>>())
        })?;
        let mut genes = parts.concat();
        if !standardize {
            share_scale(&mut genes);
        }
        let has_blank = |column| given.column(column).iter().any(|value| value.is_nan());
        if genes.is_empty() && (0..width).any(has_blank) {
            return Err(Error::Data(
                "every gene (column) has a NaN (a blank) or is constant; \
                 drop the samples with most blanks, or fill the values in"
                    .into(),
            ));
        }
        let len = genes.len().max(1).next_multiple_of(8);
        let mut values = zeroed(n_samples * len);
        context.map(chunks(&mut values, task_rows(8 * len) * len), |(start, block)| {
            for (at, &(column, Scaling { origin, mean, scale })) in genes.iter().enumerate() {
                let gene = &given.column(column)[start / len..];
                for (out, value) in block[at..].iter_mut().step_by(len).zip(gene) {
                    *out = (value - origin - mean) / scale;
                }
            }
            Ok(())
        })?;
        let (columns, scales) = genes.iter().map(|gene| (gene.0 as u32, gene.1.scale)).unzip();
        Ok(Self { columns, scales, n_samples, stride: len, values })
    }

    pub(super) fn n_genes(&self) -> usize {
        self.columns.len()
    }

    #[inline]
    pub(super) fn sample(&self, sample: usize) -> &[f64] {
        &self.values[sample * self.stride..][..self.stride]
    }

    /// How many samples differ, counted up to `most`.
    pub(super) fn distinct_samples(&self, most: usize, context: &Context) -> Result<usize> {
        let mut seen = Vec::new();
        for sample in (0..self.n_samples).map(|sample| self.sample(sample)) {
            context.step()?;
            if !seen.contains(&sample) {
                seen.push(sample);
            }
            if seen.len() == most {
                break;
            }
        }
        Ok(seen.len())
    }
}
