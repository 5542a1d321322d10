//! The core against naive references, at every vector level.

#![cfg(test)]

mod birch;
mod context;
mod dbscan;
mod index;
mod k_nearest;
mod kmeans;
mod linkage;
mod medoids;
mod mixed;
mod nearest_neighbor;
mod scaling;
mod silhouette;
mod spaces;
#[path = "../../../kernels/tests/kernels/tables.rs"]
mod tables;
mod union_find;
mod wavecluster;

use coterie::Context;

fn threads(count: usize) -> Context<'static> {
    Context::new().with_threads(count)
}

/// The least member of each number's component, by flood fill.
fn components(len: usize, are_linked: impl Fn(usize, usize) -> bool) -> Vec<usize> {
    let mut roots = vec![usize::MAX; len];
    for root in 0..len {
        let mut pending = vec![root];
        roots[root] = roots[root].min(root);
        while let Some(from) = pending.pop().filter(|&from| roots[from] == root) {
            for to in root..len {
                if roots[to] == usize::MAX && are_linked(from, to) {
                    roots[to] = root;
                    pending.push(to);
                }
            }
        }
    }
    roots
}
