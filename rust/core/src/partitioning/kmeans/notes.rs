//! What a part that stays in memory need not work out again in each pass.

use crate::data::{Floats, Layout, Matrix};
use crate::distance::Vectors;
use crate::neighbors::{Assigner, Assignment};
use crate::{Context, Result};

/// The passes that a sketch is planned for.
const PASSES: usize = 300;

/// The ranges and the sketch of some dense rows. They change no result, so they may be lost.
#[derive(Debug, Default)]
pub struct Notes(Option<Known>);

#[derive(Debug)]
struct Known {
    ranges: Vec<(f64, f64)>,
    /// The lowest and then the highest corner of the box that the sketch is valid for centres in.
    corners: Vec<f64>,
    run: Assignment,
}

impl Notes {
    /// [`Matrix::new`] for the values that the notes are about, which are checked only once.
    pub fn matrix<'a>(
        &mut self,
        (values, layout): (Floats<'a>, Layout),
        (len, width): (usize, usize),
        context: &Context,
    ) -> Result<Matrix<'a>> {
        self.0.take_if(|known| (known.run.labels.len(), known.ranges.len()) != (len, width));
        match &self.0 {
            Some(known) => Ok(Matrix::checked_before(values, layout, &known.ranges)),
            None => Matrix::new(values, width, layout, context),
        }
    }

    /// The nearest centre of each row.
    pub(super) fn nearest(
        &mut self,
        vectors: &Vectors<'_>,
        centres: &Matrix<'_>,
        context: &Context,
    ) -> Result<Vec<u32>> {
        // Taken out, so that a pass which fails leaves nothing half done.
        let known = self.0.take().filter(|known| known.holds(centres));
        let mut known = known.unwrap_or_else(|| Known::new(vectors, centres));
        let assigner = Assigner::new(vectors, (centres.n_rows(), &known.corners), PASSES, context)?;
        assigner.assign(&centres.to_vec(), &mut known.run, context)?;
        Ok(self.0.insert(known).run.labels.clone())
    }
}

impl Known {
    fn new(vectors: &Vectors<'_>, centres: &Matrix<'_>) -> Self {
        let (matrix, columns) = (vectors.matrix(), 0..centres.width());
        let around = columns.clone().map(|column| {
            let (ours, theirs) = (vectors.range(column), centres.range(column));
            (ours.0.min(theirs.0), ours.1.max(theirs.1))
        });
        // Centres move towards the rows of other parts too.
        let room = around.clone().map(|(low, high)| high - low).fold(0.0, f64::max);
        let lows = around.clone().map(|(low, _)| low - room);
        Self {
            ranges: columns.map(|column| matrix.range(column)).collect(),
            corners: lows.chain(around.map(|(_, high)| high + room)).collect(),
            run: Assignment::new(matrix.n_rows()),
        }
    }

    fn holds(&self, centres: &Matrix<'_>) -> bool {
        let (lows, highs) = self.corners.split_at(self.ranges.len());
        lows.iter().zip(highs).enumerate().all(|(column, (&low, &high))| {
            low <= centres.range(column).0 && centres.range(column).1 <= high
        })
    }
}
