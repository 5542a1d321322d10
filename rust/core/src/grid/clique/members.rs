//! Which rows lie in which clusters.

use std::collections::BTreeMap;
use std::ops::Range;

use coterie_kernels::intervals::keep_within;
use coterie_kernels::{TILE, lanes_of, zeroed};

use super::grid::Codes;
use super::{IntervalGrid, SubspaceCluster};
use crate::context::chunks;
use crate::data::Matrix;
use crate::error::require;
use crate::{Context, Result};

const NO_LABEL: u32 = u32::MAX;

impl SubspaceCluster {
    /// The mask of its rows in each of some tiles.
    pub(super) fn rows(&self, codes: &Codes, tiles: Range<usize>) -> Vec<u64> {
        let (mut rows, mut in_box) = (vec![0; tiles.len()], vec![0; tiles.len()]);
        for sides in self.boxes.chunks(self.columns.len()) {
            in_box.fill(u64::MAX);
            for (&column, &[first, last]) in self.columns.iter().zip(sides) {
                keep_within(codes.of(column, tiles.clone()), first, last, &mut in_box);
            }
            rows.iter_mut().zip(&in_box).for_each(|(rows, in_box)| *rows |= in_box);
        }
        rows
    }
}

impl IntervalGrid {
    /// For each row, the first of some clusters fitted on this grid that holds it, or -1.
    pub fn label(
        &self,
        clusters: &[SubspaceCluster],
        matrix: &Matrix<'_>,
        context: &Context,
    ) -> Result<Vec<i32>> {
        let (width, fitted) = (matrix.width(), self.ranges.len());
        require!(width == fitted, "X", "has {width} columns, but the grid has {fitted}");
        let fits = |SubspaceCluster { columns, units, boxes, .. }: &SubspaceCluster| {
            columns.iter().all(|&column| column < width)
                && [units.len(), boxes.len()].iter().all(|len| len.is_multiple_of(columns.len()))
                && units.iter().all(|&interval| interval < self.intervals)
        };
        require!(clusters.iter().all(fits), "clusters", "do not lie on this grid");
        let mut columns =
            Vec::from_iter(clusters.iter().flat_map(|cluster| &cluster.columns).copied());
        columns.sort_unstable();
        columns.dedup();
        first_holders(clusters, &self.encode(matrix, columns, context)?, context)
    }
}

/// The first cluster that holds each row, or -1.
pub(super) fn first_holders(
    clusters: &[SubspaceCluster],
    codes: &Codes,
    context: &Context,
) -> Result<Vec<i32>> {
    let mut subspaces = BTreeMap::<&[usize], Vec<(u32, &SubspaceCluster)>>::new();
    for (label, cluster) in (0..).zip(clusters) {
        subspaces.entry(&cluster.columns).or_default().push((label, cluster));
    }
    let radix = usize::from(codes.intervals) + 1;
    let tables = Vec::from_iter(subspaces.values().map(|clusters| table(clusters, radix)));
    let mut labels: Vec<u32> = zeroed(codes.n_tiles() * TILE);
    context.begin("labelling rows", codes.n_rows);
    context.map_with(
        chunks(&mut labels, 64 * TILE),
        Vec::<u32>::new,
        |keys, (start, labels)| {
            let tiles = start / TILE..(start + labels.len()) / TILE;
            labels.fill(NO_LABEL);
            for (at, ((columns, clusters), table)) in subspaces.iter().zip(&tables).enumerate() {
                if at % 256 == 255 {
                    context.check()?;
                }
                let columns = columns.iter().map(|&column| codes.of(column, tiles.clone()));
                if let Some(table) = table {
                    keys.clear();
                    keys.resize(labels.len(), 0);
                    for column in columns {
                        let pairs = keys.iter_mut().zip(column.as_flattened());
                        pairs.for_each(|(key, &code)| *key = *key * radix as u32 + u32::from(code));
                    }
                    let pairs = labels.iter_mut().zip(&*keys);
                    pairs.for_each(|(label, &key)| *label = table[key as usize].min(*label));
                    continue;
                }
                for &(label, cluster) in clusters {
                    let rows = cluster.rows(codes, tiles.clone());
                    for (&mask, labels) in rows.iter().zip(labels.chunks_mut(TILE)) {
                        lanes_of(mask).for_each(|lane| labels[lane] = labels[lane].min(label));
                    }
                }
            }
            context.advance(labels.len());
            Ok(())
        },
    )?;
    labels.truncate(codes.n_rows);
    Ok(bytemuck::cast_vec(labels))
}

/// The label of every unit of a subspace, if its boxes are so many that looking rows up is quicker.
fn table(clusters: &[(u32, &SubspaceCluster)], radix: usize) -> Option<Vec<u32>> {
    let width = clusters[0].1.columns.len();
    if width == 0 {
        return Some(vec![clusters[0].0]);
    }
    let sides: usize = clusters.iter().map(|(_, cluster)| cluster.boxes.len()).sum();
    let size = u32::try_from(radix.checked_pow(width as u32)?).ok()? as usize;
    if sides < 32 || size > 256 * sides {
        return None;
    }
    let mut table = vec![NO_LABEL; size];
    for &(label, cluster) in clusters {
        for unit in cluster.units.chunks(width) {
            table[unit.iter().fold(0, |key, &interval| key * radix + usize::from(interval))] =
                label;
        }
    }
    Some(table)
}
