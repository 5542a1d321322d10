//! The rows that CURE clusters.

use crate::data::{Matrix, Weights};
use crate::rng::Rng;
use crate::{Context, Result, sampling};

/// Drawn rows. Copies of a row make one point, with their total weight.
pub(super) struct Sample {
    /// Each drawn row, in rising order, and its point.
    pub rows: Vec<(u32, u32)>,
    /// The first row of each point, in rising order.
    pub firsts: Vec<u32>,
    pub weights: Vec<f64>,
    /// Coordinates less `origin`, so that means lose no digits far from zero.
    pub points: Vec<f64>,
    pub origin: Vec<f64>,
}

impl Sample {
    /// Draws `size` rows, or more if those have under `least` distinct ones.
    pub(super) fn draw(
        (matrix, weights): (&Matrix<'_>, &Weights<'_>),
        (mut size, least): (usize, usize),
        rng: &mut Rng,
        context: &Context,
    ) -> Result<Self> {
        loop {
            size = size.min(matrix.n_rows());
            let bytes = size * (200 + 32 * matrix.width());
            context.reserve(bytes, "clustering the sample", "lower sample_size")?;
            let all = (0..matrix.n_rows()).map(|row| (row as u32, weights.of(row)));
            let sample = Self::of(matrix, &sampling::draw(all, size, rng));
            if sample.firsts.len() >= least || size == matrix.n_rows() {
                return Ok(sample);
            }
            context.check()?;
            size *= 4;
        }
    }

    fn of(matrix: &Matrix<'_>, drawn: &[(u32, f64)]) -> Self {
        let source = matrix.rows();
        let compare = |a: usize, b: usize| source.compare(drawn[a].0 as usize, drawn[b].0 as usize);
        let leading = |at: usize| source.value(drawn[at].0 as usize, 0) + 0.0;
        let mut order = Vec::from_iter((0..drawn.len()).map(|at| (leading(at), at)));
        order.sort_unstable_by(|a, b| {
            a.0.total_cmp(&b.0).then_with(|| compare(a.1, b.1)).then(a.1.cmp(&b.1))
        });
        let mut originals = vec![0; drawn.len()];
        for copies in order.chunk_by(|a, b| a.0 == b.0 && compare(a.1, b.1).is_eq()) {
            copies.iter().for_each(|copy| originals[copy.1] = copies[0].1);
        }

        let (origin, mut scratch) = (source.row(drawn[0].0 as usize), source.scratch());
        let mut sample =
            Self { rows: vec![], firsts: vec![], weights: vec![], points: vec![], origin };
        for (at, &(row, weight)) in drawn.iter().enumerate() {
            if originals[at] == at {
                let values = source.load(row as usize, &mut scratch).iter().zip(&sample.origin);
                sample.points.extend(values.map(|(value, origin)| value - origin));
                sample.rows.push((row, sample.firsts.len() as u32));
                sample.firsts.push(row);
                sample.weights.push(weight);
            } else {
                let point = sample.rows[originals[at]].1;
                sample.rows.push((row, point));
                sample.weights[point as usize] += weight;
            }
        }
        sample
    }

    /// The median weight of a point.
    pub(super) fn usual_weight(&self) -> f64 {
        let middle = (self.weights.len() - 1) / 2;
        *self.weights.clone().select_nth_unstable_by(middle, f64::total_cmp).1
    }
}
