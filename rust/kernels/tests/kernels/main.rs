//! The kernels against naive references, at every vector level.

#![cfg(test)]

mod features;
mod norm;
mod prototypes;
mod rows;
mod scores;
mod sketch;
mod sparse;
mod split;
mod sums;
mod swaps;
mod tables;

use coterie_kernels::Tiles;

/// The rows of a table, with their numbers.
fn tiled(table: &tables::Table) -> (Tiles<f64>, Vec<u32>) {
    let (mut tiles, order) = (Tiles::new(table.len, table.width), table.row_numbers());
    table.rows().pack(&order, &Vec::from_iter(0..table.width), tiles.columns_mut());
    (tiles, order)
}

fn has(mask: u64, lane: usize) -> bool {
    mask >> lane & 1 == 1
}
