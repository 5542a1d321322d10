//! WaveCluster, after Sheikholeslami, Chatterjee and Zhang (1998).
//!
//! Rows are counted in cells, the counts are smoothed and halved by a wavelet's low-pass filter, and
//! touching cells above a threshold make a cluster. Each further halving gives a coarser clustering.
//! Time and memory are linear in the rows and the occupied cells. The automatic grid, threshold and
//! least size are this project's own.
//!
//! A table in parts takes three steps: [`Lattice::count`] on each part, [`WaveCluster::resolve`] on
//! the [merged](SparseGrid::merge) counts, and [`Resolution::predict`] on each part.

mod threshold;
mod wavelet;

use coterie_kernels::zeroed;
pub use threshold::Threshold;
pub use wavelet::Wavelet;

use crate::context::{chunks, task_rows};
use crate::data::{Matrix, Weights};
use crate::density::NOISE;
use crate::error::require;
use crate::structures::sparse_grid::{
    Adjacency, Cells, Extents, Lattice, SparseGrid, distinct_rows,
};
use crate::{Context, Result};

/// No lattice has cells left to merge beyond this level.
const MAX_LEVELS: usize = 24;

/// Each level halves the values once for each column. After more halvings they might vanish.
const MAX_HALVINGS: usize = 700;

/// The parameters of WaveCluster.
#[derive(Clone, Debug)]
pub struct WaveCluster {
    /// Cells along each column; by default from the number of distinct rows.
    pub n_cells: Option<Vec<usize>>,
    /// The box that the cells divide; by default that of the rows.
    pub bounds: Option<Extents>,
    /// The filter.
    pub wavelet: Wavelet,
    /// How often the grid is halved.
    pub n_levels: usize,
    /// What a significant cell exceeds.
    pub threshold: Threshold,
    /// Which cells touch.
    pub adjacency: Adjacency,
    /// The least weight of a cluster; by default a quarter of the root of the number of rows.
    pub min_cluster_size: Option<f64>,
}

/// The clusters at one level of the transform.
#[derive(Clone, Debug)]
pub struct Resolution {
    /// The filter.
    pub wavelet: Wavelet,
    /// How often the grid has been halved, from 1.
    pub level: usize,
    /// The transformed grid.
    pub grid: SparseGrid,
    /// The cluster of each of its cells, or [`NOISE`].
    pub labels: Vec<i32>,
    /// What its significant cells exceed.
    pub threshold: f64,
}

/// The result of WaveCluster.
#[derive(Clone, Debug)]
pub struct WaveClusterFit {
    /// The cells in which rows were counted.
    pub lattice: Lattice,
    /// The levels, from fine to coarse.
    pub resolutions: Vec<Resolution>,
    /// The cluster of each row, one level after another.
    pub labels: Vec<i32>,
}

impl WaveCluster {
    /// Clusters the rows at each level.
    pub fn fit(
        &self,
        matrix: &Matrix<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<WaveClusterFit> {
        let (len, weights) = (matrix.n_rows(), Weights::new(weights, matrix.n_rows())?);
        let extents = Extents::or_around(self.bounds.as_ref(), matrix, &weights, context)?;
        let lattice = self.lattice(extents, || distinct_rows(matrix, &weights, context))?;
        context.reserve(4 * len * self.n_levels, "the labels", "lower n_levels")?;
        context.begin("counting rows", 1);
        let placed = lattice.place(matrix.rows(), context)?;
        let counts = lattice.count_placed(&placed, matrix, &weights, context)?;
        let (resolutions, of_counted) = self.resolve_and_label(&lattice, &counts, context)?;
        let mut labels = zeroed(len * self.n_levels);
        for ((resolution, known), out) in
            resolutions.iter().zip(of_counted).zip(labels.chunks_exact_mut(len))
        {
            let is_complete = known.len() == placed.cells.len();
            let of_cells =
                if is_complete { known } else { resolution.of(&placed.cells, context)? };
            placed.spread((&of_cells, NOISE), out, context)?;
        }
        Ok(WaveClusterFit { lattice, resolutions, labels })
    }

    /// The cells of a box. Only if `n_cells` is not given are the `distinct` rows asked for.
    pub fn lattice(
        &self,
        extents: Extents,
        distinct: impl FnOnce() -> Result<usize>,
    ) -> Result<Lattice> {
        let n_cells = match &self.n_cells {
            Some(given) => given.clone(),
            None => {
                let width = extents.ends().iter().filter(|(low, high)| low < high).count();
                let rows = distinct()? as f64;
                // Haar's filter bridges no gap between cells, so it needs fuller ones.
                let fineness = if self.wavelet == Wavelet::Haar { 1.5 } else { 2.0 };
                let halves = (fineness * rows.powf(1.0 / width.max(2) as f64)).round() as usize;
                vec![2 * halves.clamp(4, 512); extents.ends().len()]
            }
        };
        let lattice = Lattice::new(extents, &n_cells)?;
        self.check(&lattice).map(|()| lattice)
    }

    /// Clusters the counts of a lattice at each level. `n_cells` and `bounds` play no part.
    pub fn resolve(
        &self,
        lattice: &Lattice,
        counts: &SparseGrid,
        context: &Context,
    ) -> Result<Vec<Resolution>> {
        self.check(lattice)?;
        lattice.extents().check_width(counts.cells().width())?;
        Ok(self.resolve_and_label(lattice, counts, context)?.0)
    }

    fn check(&self, lattice: &Lattice) -> Result<()> {
        let (levels, width) = (self.n_levels, divided_axes(lattice).len());
        require!(
            (1..=MAX_LEVELS).contains(&levels),
            "n_levels",
            "is {levels}; it must be from 1 to {MAX_LEVELS}"
        );
        require!(
            levels * width <= MAX_HALVINGS,
            "n_levels",
            "times the number of columns is {}, and the limit is {MAX_HALVINGS}; lower either",
            levels * width
        );
        let least = self.min_cluster_size.unwrap_or(0.0);
        require!(least >= 0.0, "min_cluster_size", "is {least:?}; it must be 0 or more");
        self.threshold.check()
    }

    /// The levels, and the cluster of each counted cell at each.
    fn resolve_and_label(
        &self,
        lattice: &Lattice,
        counts: &SparseGrid,
        context: &Context,
    ) -> Result<(Vec<Resolution>, Vec<Vec<i32>>)> {
        let total: f64 = counts.values().iter().sum();
        require!(total > 0.0, "bounds", "hold no row that has weight");
        // Weights that sum to less than the cells are shares, and not counts.
        let rows = total.max(counts.values().len() as f64);
        let least = self.min_cluster_size.unwrap_or(total / (4.0 * rows.sqrt()));
        let (axes, wavelet) = (divided_axes(lattice), self.wavelet);
        let (mut resolutions, mut of_counted) = (Vec::<Resolution>::new(), Vec::new());
        context.begin("transforming", self.n_levels);
        for level in 1..=self.n_levels {
            let finer = resolutions.last().map_or(counts, |finer| &finer.grid);
            let grid = wavelet.halve(finer, &axes, context)?;
            let sides = Vec::from_iter(lattice.n_cells().iter().map(|&n| (n >> level) as i32));
            let threshold = self.threshold.on(&grid, &sides, context)?;
            let values = grid.values();
            let significant = Vec::from_iter((0..values.len()).filter(|&c| values[c] > threshold));
            let (components, count) =
                grid.cells().take(&significant).components(self.adjacency, context)?;
            let mut labels = vec![NOISE; values.len()];
            significant.iter().zip(components).for_each(|(&cell, label)| labels[cell] = label);

            let mut resolution = Resolution { wavelet, level, grid, labels, threshold };
            let mut of_cells = resolution.of(counts.cells(), context)?;
            let mut sizes = vec![0.0; count];
            for (&label, weight) in of_cells.iter().zip(counts.values()) {
                if label != NOISE {
                    sizes[label as usize] += weight;
                }
            }
            let mut numbers = 0..;
            let kept = Vec::from_iter(sizes.iter().map(|&size| {
                (size > 0.0 && size >= least).then(|| numbers.next()).flatten().unwrap_or(NOISE)
            }));
            for label in resolution.labels.iter_mut().chain(&mut of_cells) {
                *label = kept.get(*label as usize).copied().unwrap_or(NOISE);
            }
            resolutions.push(resolution);
            of_counted.push(of_cells);
            context.advance(1);
        }
        Ok((resolutions, of_counted))
    }
}

/// The axes with more than one cell. Filtering another would only spread copies of the grid.
fn divided_axes(lattice: &Lattice) -> Vec<usize> {
    lattice.n_cells().iter().enumerate().filter(|axis| *axis.1 > 1).map(|axis| axis.0).collect()
}

impl Resolution {
    /// The cluster of each row's cell, or [`NOISE`].
    pub fn predict(
        &self,
        lattice: &Lattice,
        matrix: &Matrix<'_>,
        context: &Context,
    ) -> Result<Vec<i32>> {
        require!((1..=MAX_LEVELS).contains(&self.level), "level", "is out of range");
        require!(self.labels.len() == self.grid.cells().len(), "labels", "do not match the cells");
        let (placed, mut labels) =
            (lattice.place(matrix.rows(), context)?, zeroed(matrix.n_rows()));
        placed.spread((&self.of(&placed.cells, context)?, NOISE), &mut labels, context)?;
        Ok(labels)
    }

    /// The cluster of each of some cells of the lattice.
    fn of(&self, fine: &Cells, context: &Context) -> Result<Vec<i32>> {
        let (delay, mut labels) = (self.wavelet.delay(self.level as u32), zeroed(fine.len()));
        context.map(chunks(&mut labels, task_rows(40 + fine.width())), |(first, labels)| {
            let (mut coarse, mut hint) = (vec![0; fine.width()], 0);
            for (cell, label) in (first..).zip(labels) {
                for (out, &at) in coarse.iter_mut().zip(fine.at(cell)) {
                    *out = (at + delay).max(0) >> self.level;
                }
                let found = self.grid.cells().find_near(&coarse, &mut hint);
                *label = found.map_or(NOISE, |cell| self.labels[cell]);
            }
            Ok(())
        })?;
        Ok(labels)
    }
}
