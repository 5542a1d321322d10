//! Each row as the order of its values, which is all that either search reads.

use crate::context::{chunks, task_rows};
use crate::pattern::Values;
use crate::{Context, Error, Result};

/// What two equal values of a row do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ties {
    /// The row rises in neither direction between them.
    Break,
    /// The row rises from the earlier column to the later, as in OP-clusters.
    ColumnOrder,
}

/// For each cell, the columns in the longest rise that starts there: 1 for the greatest value of a
/// row, and 0 for a missing cell.
pub(super) struct Heights {
    cells: Vec<u16>,
    pub n_rows: usize,
    pub width: usize,
}

impl Heights {
    pub(super) fn new(
        values: &Values,
        ties: Ties,
        tolerance: f64,
        context: &Context,
    ) -> Result<Self> {
        let (n_rows, width) = (values.n_rows(), values.n_columns());
        if width >= u16::MAX.into() {
            return Err(Error::Data(format!("X has {width} columns; OPSM takes at most 65,534")));
        }
        context.reserve(2 * n_rows * width, "ranking the values", "use fewer rows")?;
        let mut cells = vec![0; n_rows * width];
        // A decimal that is exactly at the tolerance starts a new group, however it was rounded.
        let reach = tolerance - 2.0 * values.epsilon() * (1.0 + tolerance);
        let tasks = chunks(&mut cells, width * task_rows(50 * width));
        context.map_with(tasks, Vec::new, |sorted, (start, cells)| {
            for (row, heights) in (start / width..).zip(cells.chunks_mut(width)) {
                sorted.clear();
                let all = (0..width).map(|column| (values.column(column)[row], column));
                sorted.extend(all.filter(|cell| !cell.0.is_nan()));
                rank(sorted, ties, reach, heights);
            }
            Ok(())
        })?;
        Ok(Self { cells, n_rows, width })
    }

    #[inline]
    pub(super) fn row(&self, row: usize) -> &[u16] {
        &self.cells[row * self.width..][..self.width]
    }
}

fn rank(cells: &mut [(f64, usize)], ties: Ties, reach: f64, heights: &mut [u16]) {
    cells.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut least, mut groups) = (0.0, 0);
    for &(value, column) in cells.iter() {
        if groups == 0 || (value != least && value - least >= reach * least.abs()) {
            (least, groups) = (value, groups + 1);
        }
        heights[column] = groups;
    }
    match ties {
        Ties::Break => cells.iter().for_each(|cell| heights[cell.1] = groups + 1 - heights[cell.1]),
        Ties::ColumnOrder => {
            cells.sort_unstable_by_key(|cell| (heights[cell.1], cell.1));
            cells.iter().rev().zip(1..).for_each(|(cell, height)| heights[cell.1] = height);
        }
    }
}
