//! Mixed tables under Gower's distance (Gower 1971; Kaufman and Rousseeuw 1990).
//!
//! The distance is the weighted mean of the columns' differences, over the columns that are blank
//! in neither row. Simple matching is the case of nominal columns alone, and Jaccard's distance
//! that of asymmetric ones. Where the books leave it undefined, rows that share only absences are
//! 0 apart, and different rows that share no column are 1 apart.

mod columns;
mod pack;

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use coterie_kernels::mixed::{BLANK, MixedRows, MixedTiles, Mixture, Rule};
use coterie_kernels::{Lanes, Layout, TILE, Tiles};

pub use columns::{Column, Kind};

use crate::context::task_rows;
use crate::data::check_shape;
use crate::{Context, Error, Result};

/// The code of a blank.
pub const BLANK_CODE: i32 = -1;

/// The code of a level that the fit did not see, which differs from all that it did.
pub const UNSEEN_CODE: i32 = -2;

/// A packed copy of a mixed table. Cloning does not copy it again.
#[derive(Clone, Debug)]
pub struct Table(Arc<Packed>);

#[derive(Debug)]
struct Packed {
    columns: Vec<Column>,
    mixture: Mixture,
    rows: MixedRows,
    len: usize,
    cycles: usize,
}

impl Table {
    /// Checks and packs a table. Its numeric `columns` are in turn those of the column-major
    /// `numbers`, where NaN is a blank; the others are those of `codes`.
    pub fn new<C: Copy + Into<i32> + Sync>(
        numbers: &[f64],
        (codes, layout): (&[C], Layout),
        columns: &[Column],
        context: &Context,
    ) -> Result<Self> {
        let len = (numbers.len() + codes.len()) / columns.len().max(1);
        check_shape(len, columns.len())?;
        let numeric = columns.iter().filter(|column| column.kind.range().is_some()).count();
        if (numbers.len(), codes.len()) != (len * numeric, len * (columns.len() - numeric)) {
            return Err(Error::Data(
                "the numbers and codes do not make rows of the columns".into(),
            ));
        }
        let (mixture, routes) = columns::arrange(columns)?;
        let cells = pack::Cells { numbers, codes, layout, len };
        let rows = pack::pack(&cells, (&mixture, &routes), context)?;
        let coded =
            if rows.bits.is_empty() { mixture.planes() / 64 } else { mixture.planes() / 512 };
        let cycles = 1 + (mixture.spans.len() + mixture.tallies.len()) / 8 + coded;
        Ok(Self(Arc::new(Packed { columns: columns.to_vec(), mixture, rows, len, cycles })))
    }

    /// Rows.
    pub fn n_rows(&self) -> usize {
        self.0.len
    }

    /// The columns.
    pub fn columns(&self) -> &[Column] {
        &self.0.columns
    }

    pub(super) fn cycles(&self) -> usize {
        self.0.cycles
    }

    /// It is proven if every pair is compared on all columns, and for Jaccard's distance.
    pub(super) fn obeys_triangle_inequality(&self) -> bool {
        let Packed { mixture, rows, .. } = &*self.0;
        let matching = mixture.tallies.iter().filter(|tally| tally.rule == Rule::Matching).count();
        !rows.has_blanks && (matching == 0 || matching == mixture.tallies.len())
    }

    pub(crate) fn mixture(&self) -> &Mixture {
        &self.0.mixture
    }

    /// The numbers and the bytes of a row.
    #[inline]
    pub(crate) fn row(&self, row: usize) -> (&[f64], &[u8]) {
        let Packed { mixture, rows, .. } = &*self.0;
        let (width, planes) = (mixture.spans.len(), mixture.planes());
        (&rows.numbers[row * width..][..width], &rows.bytes[row * planes..][..planes])
    }

    pub(super) fn compare_rows(&self, a: usize, b: usize) -> Ordering {
        let (a, b) = (self.row(a), self.row(b));
        // Blanks are told apart by the bytes.
        let mut numbers = a.0.iter().zip(b.0).filter_map(|(a, b)| a.partial_cmp(b));
        a.1.cmp(b.1).then_with(|| numbers.find(|order| order.is_ne()).unwrap_or(Ordering::Equal))
    }

    pub(super) fn gather(&self, listed: &[u32], context: &Context) -> Result<MixedTiles> {
        let Packed { rows, len, .. } = &*self.0;
        let bytes = (8 * (rows.numbers.len() + rows.bits.len()) + rows.bytes.len()) / len;
        let bytes = bytes * listed.len().next_multiple_of(TILE);
        context.reserve(bytes, "a working copy of the rows", "use fewer rows or columns")?;
        Ok(MixedTiles {
            numbers: tiles_of(&rows.numbers, *len, listed, context)?,
            bytes: tiles_of(&rows.bytes, *len, listed, context)?,
            bits: tiles_of(&rows.bits, *len, listed, context)?,
        })
    }

    /// `targets` are the rows in the `run` of `tiles`.
    pub(super) fn measure(
        &self,
        (queries, listed): (&Table, &[u32]),
        (tiles, run, targets): (&MixedTiles, Range<usize>, &[u32]),
        out: &mut [Lanes<f64>],
    ) {
        let Packed { mixture, rows, .. } = &*self.0;
        mixture.measure((&queries.0.rows, listed), (rows, tiles, run.clone()), out);
        if rows.has_blanks && Arc::ptr_eq(&self.0, &queries.0) {
            // A row of blanks is like no other, but it is still itself.
            for (&row, out) in listed.iter().zip(out.chunks_mut(run.len())) {
                if self.row(row as usize).1.iter().all(|&byte| byte == BLANK) {
                    for (out, &target) in out.as_flattened_mut().iter_mut().zip(targets) {
                        *out = f64::from(target != row);
                    }
                }
            }
        }
    }
}

/// The listed ones of `len` rows, as tiles.
fn tiles_of<T: bytemuck::Pod + Send + Sync>(
    values: &[T],
    len: usize,
    listed: &[u32],
    context: &Context,
) -> Result<Tiles<T>> {
    let height = values.len() / len;
    let mut tiles = Tiles::new(listed.len(), height);
    if height > 0 {
        let size = task_rows(2 * height);
        let parts = tiles.columns_mut().chunks_mut(size / TILE * height);
        context.map(listed.chunks(size).zip(parts), |(listed, tiles)| {
            for (listed, tile) in listed.chunks(TILE).zip(tiles.chunks_mut(height)) {
                for (lane, &row) in (0..TILE).zip(listed) {
                    let row = &values[row as usize * height..][..height];
                    tile.iter_mut().zip(row).for_each(|(column, &value)| column[lane] = value);
                }
            }
            Ok(())
        })?;
    }
    Ok(tiles)
}
