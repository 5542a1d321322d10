//! Density-based clustering validation (Moulavi et al. 2014): the sparsest place within each
//! cluster against the densest place between it and another.
//!
//! Pairs within a cluster are measured, and none is kept. The separations are read from one
//! spanning tree over all clusters, which holds the shortest edge out of each.
//!
//! Mutual reachability is full of ties, and the paper does not say which spanning tree to take.
//! Here it grows from a cluster's first row, and every tie goes to the lower row.

use coterie_kernels::{InversePowers, TILE};

use super::Partition;
use super::partition::groups;
use crate::context::ranges;
use crate::distance::{Block, Precomputed, Space};
use crate::error::require;
use crate::neighbors::{Index, grow_tree};
use crate::structures::{BitSet, Merge};
use crate::{Context, Error, Result};

/// Rows in a task, and tiles that they are measured against at once.
const QUERIES: usize = 16;
const RUN: usize = 16;

/// The score, from -1 to 1, of rows in a space of this many dimensions. A row alone in its cluster
/// is noise: it scores 0, and is near no cluster.
pub fn dbcv(
    space: &Space<'_>,
    partition: &Partition,
    dimensions: f64,
    context: &Context,
) -> Result<f64> {
    check(space, partition, dimensions, context)?;
    let len = space.n_rows();
    context.reserve(160 * len, "a density-based score", "use fewer rows")?;
    let rows = partition.grouped(|row| row as u32, context)?;
    let clusters = Vec::from_iter(groups(&rows, &partition.sizes).filter(|rows| rows.len() > 1));

    let mut floors = vec![0.0; len];
    let cores = for_each(&clusters, context, |rows| cores(space, rows, dimensions, context))?;
    for (&row, core) in clusters.iter().copied().flatten().zip(cores.into_iter().flatten()) {
        floors[row as usize] = core;
    }
    let interiors = for_each(&clusters, context, |rows| interior(space, rows, &floors, context))?;
    let separations = separations(space, &interiors, &floors, context)?;

    let mut total = 0.0;
    for ((rows, interior), separation) in clusters.iter().zip(&interiors).zip(separations) {
        let greater = separation.max(interior.sparseness);
        if greater > 0.0 {
            total += rows.len() as f64 * ((separation - interior.sparseness) / greater);
        }
    }
    Ok(total / partition.n_counted() as f64)
}

fn check(space: &Space<'_>, partition: &Partition, d: f64, context: &Context) -> Result<()> {
    require!((1.0..f64::INFINITY).contains(&d), "d", "is {d:?}; it must be finite and at least 1");
    space.check_for_fitting()?;
    match space {
        Space::Precomputed(Precomputed::Sparse(_)) => {
            let problem = "DBCV needs every distance, but a sparse matrix leaves some out; use \
                           toarray() if those are zero";
            return Err(Error::Data(problem.into()));
        }
        Space::Precomputed(all @ Precomputed::Dense(_)) => all.check_symmetric(context)?,
        _ => {}
    }
    let (len, n_rows) = (partition.clusters.len(), space.n_rows());
    require!(len == n_rows, "labels", "has {len} values for {n_rows} rows");
    let found = partition.sizes.iter().filter(|&&size| size > 1).count();
    require!(found > 1, "labels", "has {found} cluster(s) of two rows or more; DBCV needs 2");
    Ok(())
}

/// Works on clusters side by side or, if one is most of the work, in turn with all threads in each.
fn for_each<R: Send>(
    clusters: &[&[u32]],
    context: &Context,
    work: impl Fn(&[u32]) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let pairs = clusters.iter().map(|rows| (rows.len() as f64).powi(2));
    if 2.0 * pairs.clone().fold(0.0, f64::max) > pairs.sum() {
        return clusters.iter().map(|rows| context.check().and_then(|()| work(rows))).collect();
    }
    context.map(clusters.iter(), |rows| work(rows))
}

/// The reduced all-points core distance of each row of a cluster. Copies of a row add nothing.
fn cores(space: &Space<'_>, rows: &[u32], dimensions: f64, context: &Context) -> Result<Vec<f64>> {
    let block = space.gather(rows.to_vec(), context)?;
    let skips_roots = space.is_euclidean() && dimensions % 2.0 == 0.0;
    let exponent = if skips_roots { dimensions / 2.0 } else { dimensions };
    // Copies can put a core distance beyond any that a bounded metric has a reduced form for.
    let greatest = space.expand(f64::MAX) * (1.0 - 1e-12);
    let scratch = || vec![[0.0; TILE]; QUERIES * RUN.min(block.n_tiles())];
    let parts = context.map_with(ranges(rows.len(), QUERIES), scratch, |distances, span| {
        let mut sums = vec![InversePowers::NONE; span.len()];
        for tiles in ranges(block.n_tiles(), RUN) {
            let distances = &mut distances[..span.len() * tiles.len()];
            space.measure((space, &rows[span.clone()]), (&block, tiles.clone()), distances)?;
            let (first, count) = (tiles.start * TILE, block.rows_of(tiles.clone()).len());
            let each = span.clone().zip(&mut sums).zip(distances.chunks_mut(tiles.len()));
            for ((at, sum), distances) in each {
                let lanes = distances.as_flattened_mut();
                lanes[count..].fill(0.0);
                if let Some(own) = at.checked_sub(first).and_then(|lane| lanes.get_mut(lane)) {
                    *own = 0.0;
                }
                if !skips_roots {
                    space.expand_all(distances);
                }
                sum.add(distances, exponent);
            }
        }
        let core = |InversePowers { least, sum }| {
            if sum == 0.0 {
                return 0.0;
            }
            let core = least * ((rows.len() - 1) as f64 / sum).powf(exponent.recip());
            if skips_roots { core } else { space.reduce(core.min(greatest)) }
        };
        Ok(Vec::from_iter(sums.into_iter().map(core)))
    })?;
    Ok(parts.concat())
}

/// A cluster's spanning tree without its leaves.
struct Interior {
    rows: Vec<u32>,
    /// Its longest edge.
    sparseness: f64,
}

fn interior(
    space: &Space<'_>,
    rows: &[u32],
    floors: &[f64],
    context: &Context,
) -> Result<Interior> {
    let edges = lowest_tree(space, rows, floors, context)?;
    let mut degrees = vec![0u32; rows.len()];
    edges.iter().flat_map(|edge| [edge.a, edge.b]).for_each(|end| degrees[end as usize] += 1);
    let is_inner = |end: u32| degrees[end as usize] > 1;
    let inner_edges = edges.iter().filter(|edge| is_inner(edge.a) && is_inner(edge.b));
    // A star has no inner edge, and a pair has no inner row either.
    let longest = inner_edges.map(|edge| edge.height).reduce(f64::max);
    let longest = longest.unwrap_or_else(|| edges.iter().fold(0.0, |a, edge| edge.height.max(a)));
    let inner = (0..).zip(rows).filter(|&(at, _)| is_inner(at) || (rows.len(), at) == (2, 0));
    Ok(Interior { rows: inner.map(|(_, &row)| row).collect(), sparseness: space.expand(longest) })
}

/// Prim's tree, between places in `rows`, with each row hung on the lowest that it could be.
fn lowest_tree(
    space: &Space<'_>,
    rows: &[u32],
    floors: &[f64],
    context: &Context,
) -> Result<Vec<Merge>> {
    let mut edges = grow_tree(space, rows.to_vec(), Some(floors), context)?;
    let place = |row: u32| rows.partition_point(|&other| other < row) as u32;
    let mut turns = vec![0; rows.len()];
    for (turn, edge) in (1..).zip(&mut edges) {
        (edge.a, edge.b) = (place(edge.a), place(edge.b));
        turns[edge.b as usize] = turn;
    }
    let block = space.gather(rows.to_vec(), context)?;
    context.map(edges.chunks_mut(QUERIES), |edges| {
        edges.iter_mut().try_for_each(|edge| rehang(space, &block, (floors, &turns), edge))
    })?;
    Ok(edges)
}

fn rehang(
    space: &Space<'_>,
    block: &Block,
    (floors, turns): (&[f64], &[u32]),
    edge: &mut Merge,
) -> Result<()> {
    let (rows, joining, mut distances) = (block.rows(), edge.b as usize, [[0.0; TILE]; 4]);
    for tiles in ranges((edge.a as usize).div_ceil(TILE), distances.len()) {
        let (first, distances) = (tiles.start * TILE, &mut distances[..tiles.len()]);
        space.measure((space, &[rows[joining]]), (block, tiles), distances)?;
        let mut lower = (first..edge.a as usize).zip(distances.as_flattened());
        let found = lower.find(|&(at, &distance)| {
            distance <= edge.height
                && turns[at] < turns[joining]
                && floors[rows[at] as usize] <= edge.height
        });
        if let Some((at, _)) = found {
            edge.a = at as u32;
            break;
        }
    }
    Ok(())
}

/// For each cluster, the least mutual reachability from an inner row to one of another cluster.
fn separations(
    space: &Space<'_>,
    interiors: &[Interior],
    floors: &[f64],
    context: &Context,
) -> Result<Vec<f64>> {
    let (len, index) = (space.n_rows(), Index::new(space.clone(), context)?);
    let mut owners = vec![None; len];
    for (cluster, interior) in (0u32..).zip(interiors) {
        interior.rows.iter().for_each(|&row| owners[row as usize] = Some(cluster));
    }
    let members = BitSet::from_fn(len, |position| owners[index.row_at(position)].is_some());
    let floors = Vec::from_iter((0..len).map(|position| floors[index.row_at(position)]));
    let mut separations = vec![f64::INFINITY; interiors.len()];
    for Merge { a, b, height } in index.spanning_tree(&members, Some(&floors), context)? {
        let ends = [owners[a as usize], owners[b as usize]];
        for cluster in ends.into_iter().flatten().filter(|_| ends[0] != ends[1]) {
            separations[cluster as usize] = separations[cluster as usize].min(height);
        }
    }
    Ok(separations)
}
