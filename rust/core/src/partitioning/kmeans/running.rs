//! Centres that take in rows one by one.

use coterie_kernels::{CentreTable, SparseScratch, zeroed};

use super::normalise;
use crate::context::{chunks, task_rows};
use crate::data::Weights;
use crate::distance::{Points, centre_table};
use crate::neighbors::Assigner;
use crate::{Context, Result};

enum Store {
    /// The means, one after another.
    Means(Vec<f64>),
    /// For sparse rows: weighted sums, so that a row costs only its stored values. A centre of no
    /// weight holds its start.
    Sums(CentreTable),
}

/// The mean and the weight of the rows given to each centre. It serves one kind of [`Points`].
pub(super) struct RunningMeans {
    store: Store,
    totals: Vec<f64>,
    width: usize,
    is_cosine: bool,
}

impl RunningMeans {
    pub(super) fn new(
        points: Points<'_>,
        mut means: Vec<f64>,
        totals: Vec<f64>,
        context: &Context,
    ) -> Result<Self> {
        let width = points.shape().1;
        let store = match points {
            Points::Dense(_) => Store::Means(means),
            Points::Sparse(_) => {
                for (mean, total) in
                    means.chunks_mut(width).zip(&totals).filter(|(_, total)| **total > 0.0)
                {
                    mean.iter_mut().for_each(|value| *value *= total);
                }
                Store::Sums(centre_table(&means, width, context)?)
            }
        };
        let mut running = Self { store, totals, width, is_cosine: points.is_cosine() };
        running.rescale();
        Ok(running)
    }

    pub(super) fn totals(&self) -> &[f64] {
        &self.totals
    }

    /// What turns each stored sum into a mean or, if `unit`, into a unit vector.
    fn factors(&self, table: &CentreTable, unit: bool) -> Vec<f64> {
        let divisor = |centre| if unit { table.stored_length(centre) } else { self.totals[centre] };
        (0..self.totals.len())
            .map(|centre| {
                Some(divisor(centre).recip()).filter(|factor| factor.is_finite()).unwrap_or(1.0)
            })
            .collect()
    }

    fn rescale(&mut self) {
        let Store::Sums(table) = &self.store else { return };
        let factors = self.factors(table, self.is_cosine);
        if let Store::Sums(table) = &mut self.store {
            factors
                .into_iter()
                .enumerate()
                .for_each(|(centre, factor)| table.set_scale(centre, factor));
        }
    }

    fn export(&self, unit: bool, context: &Context) -> Result<Vec<f64>> {
        let table = match &self.store {
            Store::Sums(table) => table,
            Store::Means(means) => {
                let mut centres = means.clone();
                centres
                    .chunks_mut(self.width)
                    .filter(|_| unit)
                    .for_each(|centre| _ = normalise(centre));
                return Ok(centres);
            }
        };
        let (factors, mut centres) =
            (self.factors(table, unit), zeroed(self.totals.len() * self.width));
        context.map(chunks(&mut centres, 8 * self.width), |(start, out)| {
            table.export(start / self.width, &factors, out);
            Ok(())
        })?;
        Ok(centres)
    }

    /// The centres, one after another.
    pub(super) fn centres(&self, context: &Context) -> Result<Vec<f64>> {
        self.export(self.is_cosine, context)
    }

    /// The means and their weights.
    pub(super) fn into_parts(self, context: &Context) -> Result<(Vec<f64>, Vec<f64>)> {
        Ok((self.export(false, context)?, self.totals))
    }

    /// The nearest centre of each row, and the squared distance to it.
    pub(super) fn assign(
        &self,
        batch: Points<'_>,
        context: &Context,
    ) -> Result<(Vec<u32>, Vec<f64>)> {
        let len = batch.shape().0;
        let mut squared = vec![0.0; len];
        if let (Store::Sums(table), Points::Sparse(vectors)) = (&self.store, batch) {
            let (mut labels, rows) = (vec![0; len], vectors.csr());
            let size = task_rows(batch.cycles() * (2 + self.totals.len() / 32));
            let tasks = chunks(&mut labels, size).zip(squared.chunks_mut(size));
            context.map_with(
                tasks,
                SparseScratch::default,
                |scratch, ((first, labels), squared)| {
                    for (row, (label, squared)) in (first..).zip(labels.iter_mut().zip(squared)) {
                        *label = table.nearest((&rows, row), scratch);
                        *squared = table.squared((&rows, row), *label as usize, scratch);
                    }
                    Ok(())
                },
            )?;
            return Ok((labels, squared));
        }
        let centres = self.centres(context)?;
        let assigner = Assigner::new(batch, (self.totals.len(), &centres), 1, context)?;
        let labels = assigner.nearest(&centres, context)?;
        assigner.squared_to_own(&centres, &labels, &mut squared, context)?;
        Ok((labels, squared))
    }

    /// Gives each row to the centre of its label.
    pub(super) fn add(&mut self, batch: Points<'_>, labels: &[u32], weights: &Weights<'_>) {
        match (&mut self.store, batch) {
            (Store::Means(means), Points::Dense(vectors)) => {
                vectors.rows().pull_means(labels, weights.values(), means, &mut self.totals);
            }
            _ => {
                for (row, &label) in
                    labels.iter().enumerate().filter(|&(row, _)| weights.of(row) > 0.0)
                {
                    self.add_to_sum(label as usize, (batch, row), weights.of(row));
                }
                self.rescale();
            }
        }
    }

    fn add_to_sum(&mut self, centre: usize, (batch, row): (Points<'_>, usize), weight: f64) {
        if let (Store::Sums(table), Points::Sparse(vectors)) = (&mut self.store, batch) {
            if self.totals[centre] == 0.0 {
                table.clear(centre);
            }
            table.add(centre, vectors.csr().load(row, &mut Vec::new()), weight);
            self.totals[centre] += weight;
        }
    }

    /// Makes a centre one row, with the given weight.
    pub(super) fn replace(
        &mut self,
        centre: usize,
        (batch, row): (Points<'_>, usize),
        weight: f64,
    ) {
        if let Store::Means(means) = &mut self.store {
            let mut values = Vec::new();
            batch.push_row(row, &mut values);
            means[centre * self.width..][..self.width].copy_from_slice(&values);
            self.totals[centre] = weight;
        } else {
            self.totals[centre] = 0.0;
            self.add_to_sum(centre, (batch, row), weight);
            self.rescale();
        }
    }
}
