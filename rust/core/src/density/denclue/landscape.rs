//! A fitted density, and what it says of any row.

use super::cells::{Cells, Lattice, Numbering};
use super::climb::{End, Hills, Stopping};
use crate::context::{chunks, task_rows};
use crate::data::Matrix;
use crate::density::NOISE;
use crate::neighbors::{Field, Sensor};
use crate::{Context, Error, Result};

/// All that a fit keeps, as plain values. Places are in bandwidths from the lattice's origin.
#[derive(Clone, Debug)]
pub struct Survey {
    /// The units and the cells.
    pub lattice: Lattice,
    /// When a climb is over.
    pub stopping: Stopping,
    /// The occupied cells.
    pub cells: Cells,
    /// The density at the mean of each cell.
    pub densities: Vec<f64>,
    /// The attractor of each cell.
    pub basins: Vec<u32>,
    /// The attractors, densest first, one after another.
    pub attractors: Vec<f64>,
}

/// A [`Survey`], indexed.
pub struct Landscape {
    pub(super) survey: Survey,
    field: Field,
    tops: Field,
    numbering: Numbering,
}

/// A thread's memory for one row after another.
struct Probe {
    place: Vec<f64>,
    key: Vec<f64>,
    sensor: Sensor,
}

impl Landscape {
    /// Checks and indexes a survey.
    pub fn new(survey: Survey, context: &Context) -> Result<Self> {
        let Survey { lattice, cells, densities, basins, .. } = &survey;
        let (len, width) = (cells.weights.len(), lattice.origin.len());
        if [cells.keys.len(), cells.means.len()] != [len * width; 2]
            || [densities.len(), basins.len()] != [len; 2]
        {
            return Err(Error::Data("the arrays of the model differ in length".into()));
        }
        let field = Field::new(&cells.means, width, |cell| cells.weights[cell], context)?;
        Self::with_field(survey, field, context)
    }

    pub(super) fn with_field(survey: Survey, field: Field, context: &Context) -> Result<Self> {
        let width = survey.lattice.origin.len();
        let tops = Field::new(&survey.attractors, width, |_| 1.0, context)?;
        Ok(Self { numbering: Numbering::of(&survey.cells.keys, width), survey, field, tops })
    }

    /// The attractor of each row, or [`NOISE`] for a row that no cell influences.
    pub fn attractors_of(&self, matrix: &Matrix<'_>, context: &Context) -> Result<Vec<i32>> {
        let Survey { lattice, stopping, cells, densities, basins, .. } = &self.survey;
        let hills = Hills {
            field: &self.field,
            densities,
            cell_size: lattice.cell_size,
            known: Some(&self.tops),
            stopping: *stopping,
        };
        self.for_each_row(matrix, context, |Probe { place, key, sensor }| {
            if let Some(cell) = self.numbering.find(&cells.keys, key) {
                return Ok(basins[cell] as i32);
            }
            context.check()?;
            Ok(match hills.climb(place, sensor).0 {
                End::Cell(cell) => basins[cell] as i32,
                End::Known(attractor) => attractor as i32,
                End::Top(_, pull) => pull.nearest.map_or(NOISE, |(cell, _)| basins[cell] as i32),
            })
        })
    }

    /// The logarithm of the density at each row.
    pub fn log_densities(&self, matrix: &Matrix<'_>, context: &Context) -> Result<Vec<f64>> {
        self.for_each_row(matrix, context, |probe| {
            Ok(self.field.log_density(&probe.place, &mut probe.sensor))
        })
    }

    fn for_each_row<T: Clone + Default + Send>(
        &self,
        matrix: &Matrix<'_>,
        context: &Context,
        answer: impl Fn(&mut Probe) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (rows, lattice) = (matrix.rows(), &self.survey.lattice);
        let (theirs, ours) = (rows.width, lattice.origin.len());
        if theirs != ours {
            return Err(Error::Data(format!("the rows have {theirs} columns, not {ours}")));
        }
        let mut answers = vec![T::default(); rows.len];
        let probe =
            || Probe { place: vec![0.0; ours], key: vec![0.0; ours], sensor: Sensor::default() };
        context.begin("placing rows", rows.len);
        let tasks = chunks(&mut answers, task_rows(1000 * ours));
        context.map_with(tasks, probe, |probe, (first, answers)| {
            context.advance(answers.len());
            for (row, out) in (first..).zip(answers) {
                lattice.locate(&rows, row, &mut probe.place, &mut probe.key);
                *out = answer(probe)?;
            }
            Ok(())
        })?;
        Ok(answers)
    }
}
