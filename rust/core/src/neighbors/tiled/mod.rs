//! Neighbour queries that compare one tile of rows with another.
//!
//! The KD-tree and the plain scan are the same code: the scan is a tree without boxes. A tile of
//! queries walks the tree together, and each pair of tiles gives one mask for each query.

mod crowding;
mod earliest;
mod kth;
mod link;
mod offers;
mod prober;
mod search;
mod spanning;
mod walker;

use coterie_kernels::{Precision, Rows, Sketcher, TILE};

use super::Sketch;
use super::kd_tree::{Boxes, Shape, arrange};
use super::table_tree::{self, Outlines};
use crate::distance::{Block, Space, Vectors};
use crate::{Context, Result};
pub(super) use earliest::Firsts;
pub(super) use kth::MOST_RANKED;

/// From this many columns, Euclidean distances are filtered through sketches.
const SKETCH_FROM: usize = 16;

/// Columns that the tree splits on, when rows are sketched.
const SPLIT_COLUMNS: usize = 12;

/// Bytes serve while their error is below this share of the radius.
const BYTE_ERROR: f64 = 0.03;

#[derive(Debug)]
pub(super) struct Tiled {
    block: Block,
    shape: Shape,
    boxes: Option<Boxes>,
    /// What boxes are to a mixed table.
    outlines: Option<Outlines>,
    sketch: Option<Sketch>,
}

/// An index together with the rows it was built on.
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    tiled: &'a Tiled,
    space: &'a Space<'a>,
}

impl Tiled {
    pub(super) fn scan(space: &Space<'_>, context: &Context) -> Result<Self> {
        Self::in_order(space, (0..space.n_rows() as u32).collect(), context)
    }

    fn in_order(space: &Space<'_>, order: Vec<u32>, context: &Context) -> Result<Self> {
        let (block, shape) = (space.gather(order, context)?, Shape { n_rows: space.n_rows() });
        Ok(Self { block, shape, boxes: None, outlines: None, sketch: None })
    }

    /// A tree, if the rows have coordinates or are a table. `radius` is that of the queries, if known, and
    /// `sketcher` that of the rows to be searched, if these are queries.
    pub(super) fn tree(
        space: &Space<'_>,
        radius: Option<f64>,
        sketcher: Option<&Sketcher>,
        context: &Context,
    ) -> Result<Self> {
        if let Space::Table(table) = space {
            let order = table_tree::arrange(table, context)?;
            let outlines = Some(Outlines::new(table, &order, context)?);
            return Ok(Self { outlines, ..Self::in_order(space, order, context)? });
        }
        let Space::Vectors(vectors) = space else { return Self::scan(space, context) };
        let rows = vectors.rows();
        let (block, sketch) = if vectors.norm().is_euclidean()
            && (SKETCH_FROM..=Sketcher::MAX_WIDTH).contains(&rows.width)
        {
            let order = arrange(vectors, &most_varied_columns(&rows), context)?.into_rows();
            let sketcher = sketcher.cloned().unwrap_or_else(|| choose_sketcher(vectors, radius));
            let sketch = Sketch::new(sketcher, &rows, &order, context)?;
            (Block::listing(order), Some(sketch))
        } else {
            (arrange(vectors, &Vec::from_iter(0..rows.width), context)?, None)
        };
        let boxes = Some(Boxes::new(vectors, &block, context)?);
        Ok(Self { block, shape: Shape { n_rows: rows.len }, boxes, outlines: None, sketch })
    }

    /// Arranges other rows so that they can walk this index.
    pub(super) fn arrange_alike(&self, queries: &Space<'_>, context: &Context) -> Result<Self> {
        if !self.has_boxes() {
            return Self::scan(queries, context);
        }
        Self::tree(queries, None, self.sketch.as_ref().map(|sketch| &sketch.sketcher), context)
    }

    pub(super) fn over<'a>(&'a self, space: &'a Space<'a>) -> Side<'a> {
        Side { tiled: self, space }
    }

    pub(super) fn has_boxes(&self) -> bool {
        self.boxes.is_some() || self.outlines.is_some()
    }

    /// The row at each position.
    #[inline]
    pub(super) fn order(&self) -> &[u32] {
        self.block.rows()
    }
}

impl Side<'_> {
    /// Tiles of queries in a task.
    fn task_tiles(self) -> usize {
        (16 / self.space.cycles()).max(1)
    }
}

fn sample(rows: &Rows<'_>) -> Vec<u32> {
    let count = rows.len.min(TILE);
    (0..count).map(|i| (i * rows.len / count) as u32).collect()
}

pub(super) fn most_varied_columns(rows: &Rows<'_>) -> Vec<usize> {
    let sample = sample(rows);
    let variation = |column| {
        let values = sample.iter().map(|&row| rows.value(row as usize, column));
        let mean = values.clone().sum::<f64>() / sample.len() as f64;
        values.map(|value| (value - mean).abs()).sum::<f64>()
    };
    let mut columns: Vec<usize> = (0..rows.width).collect();
    if rows.len > TILE {
        columns.sort_by_cached_key(|&column| std::cmp::Reverse(variation(column).to_bits()));
    }
    columns.truncate(SPLIT_COLUMNS);
    columns
}

fn choose_sketcher(vectors: &Vectors<'_>, radius: Option<f64>) -> Sketcher {
    let bytes = Sketcher::new(vectors.frame(&[]), Precision::Byte);
    let mut tile = bytes.tiles(TILE);
    bytes.pack(&vectors.rows(), &sample(&vectors.rows()), tile.columns_mut());
    let error = bytes.mean_residual(tile.columns());
    if radius.is_some_and(|radius| error > BYTE_ERROR * radius.sqrt()) {
        bytes.finer()
    } else {
        bytes
    }
}
