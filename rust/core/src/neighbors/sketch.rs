//! The sketches of many rows.

use coterie_kernels::{Rows, Sketcher, TILE, Tiles};

use crate::context::{ranges, task_rows};
use crate::{Context, Result};

/// Rows rounded for cheap bounds on their distances, 64 to a tile.
#[derive(Debug)]
pub(crate) struct Sketch {
    pub sketcher: Sketcher,
    pub tiles: Tiles<u32>,
}

impl Sketch {
    /// Sketches the rows in the given order, or else in their own.
    pub(crate) fn new(
        sketcher: Sketcher,
        rows: &Rows<'_>,
        order: Option<&[u32]>,
        context: &Context,
    ) -> Result<Self> {
        let bytes = rows.len * sketcher.height() * size_of::<u32>();
        context.reserve(bytes, "a compact copy of the rows", "use fewer rows or columns")?;
        let mut tiles = sketcher.tiles(rows.len);
        let size = task_rows(2 * rows.width);
        let parts = tiles.columns_mut().chunks_mut(size / TILE * sketcher.height());
        context.map(ranges(rows.len, size).zip(parts), |(span, tiles)| {
            match order {
                Some(order) => sketcher.pack(rows, &order[span], tiles),
                None => sketcher.pack(rows, &Vec::from_iter(span.map(|row| row as u32)), tiles),
            }
            Ok(())
        })?;
        Ok(Self { sketcher, tiles })
    }
}
