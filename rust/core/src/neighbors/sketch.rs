//! The sketches of many rows.

use coterie_kernels::{Rows, Sketcher, TILE, Tiles};

use crate::context::task_rows;
use crate::{Context, Result};

/// Rows rounded for cheap bounds on their distances, 64 to a tile.
#[derive(Debug)]
pub(crate) struct Sketch {
    pub sketcher: Sketcher,
    pub tiles: Tiles<u32>,
}

impl Sketch {
    /// Sketches the rows in the given order.
    pub(crate) fn new(
        sketcher: Sketcher,
        rows: &Rows<'_>,
        order: &[u32],
        context: &Context,
    ) -> Result<Self> {
        let bytes = order.len().next_multiple_of(TILE) * sketcher.height() * size_of::<u32>();
        // The search that asks for the copy has yet to make its own arrays for each row.
        let bytes = bytes + 32 * order.len();
        context.reserve(bytes, "a compact copy of the rows", "use fewer rows or columns")?;
        let mut sketch = Self { tiles: sketcher.tiles(order.len()), sketcher };
        sketch.refill(rows, order, context).map(|()| sketch)
    }

    /// Sketches the same rows again, in another order.
    pub(crate) fn refill(
        &mut self,
        rows: &Rows<'_>,
        order: &[u32],
        context: &Context,
    ) -> Result<()> {
        let size = task_rows(2 * rows.width);
        let parts = self.tiles.columns_mut().chunks_mut(size / TILE * self.sketcher.height());
        context.map(order.chunks(size).zip(parts), |(listed, tiles)| {
            self.sketcher.pack(rows, listed, tiles);
            Ok(())
        })?;
        Ok(())
    }
}
