//! Reading the same columns from many rows of a matrix that is far larger than the cache.

use coterie_kernels::{Floats, TILE, prefetch};

/// Targets, as they lie in a row of a matrix.
pub(super) struct Run<'a> {
    pub targets: &'a [u32],
    pub least: usize,
    /// From the least to the greatest.
    extent: usize,
    is_consecutive: bool,
}

impl<'a> Run<'a> {
    pub(super) fn of(targets: &'a [u32]) -> Self {
        let least = targets.iter().copied().min().unwrap_or_default();
        let extent = targets.iter().map(|target| target - least + 1).max().unwrap_or_default();
        let astray =
            targets.iter().zip(least..).fold(0, |bits, (target, due)| bits | (target ^ due));
        Self {
            targets,
            least: least as usize,
            extent: extent as usize,
            is_consecutive: astray == 0,
        }
    }

    /// The room that they take in whole tiles.
    pub(super) fn lanes(&self) -> usize {
        self.targets.len().next_multiple_of(TILE)
    }

    /// Copies their distances from each listed row for which `start` says where the least one's is.
    pub(super) fn copy_rows(
        &self,
        values: Floats<'_>,
        listed: &[u32],
        start: impl Fn(usize) -> Option<usize>,
        out: &mut [f64],
    ) {
        let starts = listed.iter().map(|&row| start(row as usize));
        match values {
            Floats::F32(values) => self.copy(values, starts, out),
            Floats::F64(values) => self.copy(values, starts, out),
        }
    }

    fn copy<T: Copy + Into<f64>>(
        &self,
        values: &[T],
        starts: impl Iterator<Item = Option<usize>>,
        out: &mut [f64],
    ) {
        for (start, out) in starts.zip(out.chunks_mut(self.lanes())) {
            let Some(values) = start.map(|start| &values[start..][..self.extent]) else { continue };
            if self.is_consecutive {
                out.iter_mut().zip(values).for_each(|(out, &value)| *out = value.into());
                continue;
            }
            if self.extent <= 2 * self.targets.len() {
                prefetch(values);
            }
            for (out, &target) in out.iter_mut().zip(self.targets) {
                *out = values[target as usize - self.least].into();
            }
        }
    }
}
