//! Building and querying each index, and assigning rows to centres, on every core.

mod blobs;

use coterie::data::{Matrix, Weights};
use coterie::distance::{Metric, Space};
use coterie::neighbors::{Assigner, Assignment, Index, Nearest, Quota, Structure};
use coterie::{Context, Result};
use criterion::Criterion;

const CENTRES: usize = 100;

fn queries(criterion: &mut Criterion, name: &str, space: &Space, eps: f64) -> Result<()> {
    let (context, radius) = (&Context::new(), space.reduce(eps));
    for structure in [Structure::Grid, Structure::Tree, Structure::Scan] {
        let build = || Index::with_structure(space.clone(), structure, Some(radius), context);
        let index = build()?;
        if index.structure() != structure
            || (structure == Structure::Scan && space.n_rows() > 20_000)
        {
            continue;
        }
        let quota = Quota::new(10, &Weights::new(None, space.n_rows())?, &index);
        let count = || index.crowding(radius, &quota, context);
        let found = count()?;
        let (sets, nearest) =
            ((&found.sparse, &found.crowded), || Nearest::new(radius, |a, b| a < b));
        criterion
            .benchmark_group(format!("{structure:?}/{name}"))
            .bench_function("build", |bencher| bencher.iter(build))
            .bench_function("crowding", |bencher| bencher.iter(count))
            .bench_function("link", |bencher| {
                bencher.iter(|| index.link(radius, &found.crowded, context))
            })
            .bench_function("search", |bencher| {
                bencher.iter(|| index.search(sets, nearest, |found| found.position, context));
            });
    }
    Ok(())
}

fn assignment(criterion: &mut Criterion, name: &str, space: &Space, centres: &[f64]) -> Result<()> {
    let (Space::Vectors(vectors), context) = (space, &Context::new()) else { return Ok(()) };
    for (plan, passes) in [("once", 1), ("repeated", 100)] {
        let assigner = Assigner::new(vectors, (CENTRES, &[]), passes, context)?;
        criterion.bench_function(&format!("Assigner/{name}/{plan}"), |bencher| {
            bencher
                .iter(|| assigner.assign(centres, &mut Assignment::new(space.n_rows()), context));
        });
    }
    Ok(())
}

fn main() -> Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    // Each radius holds about ten rows.
    for (len, width, eps) in
        [(200_000, 2, 0.018), (200_000, 3, 0.063), (20_000, 8, 0.56), (20_000, 64, 2.7)]
    {
        let (values, name) = (blobs::blobs(len, width), format!("{len}x{width}"));
        let space =
            Space::new(Matrix::from_rows(&values, width)?, &Metric::Euclidean, &Context::new())?;
        queries(&mut criterion, &name, &space, eps)?;
        assignment(&mut criterion, &name, &space, &values[..CENTRES * width])?;
    }
    criterion.final_summary();
    Ok(())
}
