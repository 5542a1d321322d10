//! Each kernel on one thread, at every vector level.

mod blobs;

use std::hint::black_box;

use coterie_kernels::{
    Frame, Hits, Norm, Precision, Rows, Sketcher, Sums, TILE, Tiles, Workspace, level, split_rows,
};
use criterion::{BatchSize, Bencher, Criterion, Throughput};

const ROWS: usize = 4096;
const CENTRES: usize = 64;

/// Times work on `elements` rows, or pairs of rows.
fn time(criterion: &mut Criterion, name: &str, elements: usize, work: impl FnMut(&mut Bencher)) {
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(elements as u64)).bench_function(level::name(), work);
}

fn exact(criterion: &mut Criterion, width: usize) {
    let (values, order) = (blobs::blobs(ROWS, width), Vec::from_iter(0..ROWS as u32));
    let (rows, mut tiles) = (Rows::of(&values, width), Tiles::new(ROWS, width));
    rows.pack(&order, &Vec::from_iter(0..width), tiles.columns_mut());
    for p in [1.0, 2.0, 2.5] {
        let (norm, mut hits) = (Norm::new(p, width, None), Hits::default());
        let mut out = vec![[0.0; TILE]; ROWS / TILE];
        time(criterion, &format!("measure/p{p}/{width}"), ROWS, |bencher| {
            bencher.iter(|| norm.measure(&values[..width], tiles.columns(), black_box(&mut out)));
        });
        time(criterion, &format!("probe/p{p}/{width}"), TILE * TILE, |bencher| {
            let (from, to) = (tiles.tile(0), tiles.tile(1));
            bencher.iter(|| norm.probe(from, !0, &[1.0; TILE], to, false, black_box(&mut hits)));
        });
    }
    time(criterion, &format!("ranges/{width}"), ROWS, |bencher| {
        bencher.iter(|| rows.column_ranges(0..ROWS));
    });
    time(criterion, &format!("split/{width}"), ROWS, |bencher| {
        let (stretch, mut scratch) = (vec![1.0; width], Vec::new());
        bencher.iter_batched_ref(
            || (tiles.columns().to_vec(), order.clone()),
            |(tiles, order)| split_rows(tiles, order, ROWS / TILE / 2, &stretch, &mut scratch),
            BatchSize::LargeInput,
        );
    });
    time(criterion, &format!("sums/{width}"), ROWS, |bencher| {
        let labels = Vec::from_iter(order.iter().map(|row| row % CENTRES as u32));
        bencher.iter_batched_ref(
            || (Sums::new(CENTRES, width), vec![Sums::NOWHERE; ROWS]),
            |(sums, counted)| sums.follow(&rows, None, 0, counted, &labels),
            BatchSize::LargeInput,
        );
    });
}

fn sketched(criterion: &mut Criterion, width: usize, precision: Precision) {
    let sketcher = Sketcher::new(Frame::new(vec![5.5; width], 5.5), precision);
    if sketcher.precision() != precision {
        return;
    }
    let (values, order) = (blobs::blobs(ROWS, width), Vec::from_iter(0..ROWS as u32));
    let (rows, mut tiles) = (Rows::of(&values, width), sketcher.tiles(ROWS));
    let (centres, work) = (sketcher.centres(&values[..CENTRES * width]), &mut Workspace::new(TILE));
    sketcher.pack(&rows, &order, tiles.columns_mut());
    time(criterion, &format!("sketch/{precision:?}/{width}"), ROWS, |bencher| {
        bencher.iter(|| sketcher.pack(&rows, &order, black_box(tiles.columns_mut())));
    });
    time(criterion, &format!("nearest/{precision:?}/{width}"), ROWS * CENTRES, |bencher| {
        let mut nearest = |tile| {
            let tile = (tiles.tile(tile), &rows, &order[tile * TILE..]);
            sketcher.nearest(tile, &centres, None, work, &mut [0; TILE])
        };
        bencher.iter(|| (0..ROWS / TILE).map(&mut nearest).sum::<usize>());
    });
    time(criterion, &format!("neighbours/{precision:?}/{width}"), TILE * TILE, |bencher| {
        let (mut may, mut must) = ([0; TILE], [0; TILE]);
        bencher.iter(|| {
            let masks = black_box((&mut may, &mut must));
            sketcher.neighbours((tiles.tile(0), !0), &[1.0; TILE], tiles.tile(1), work, masks)
        });
    });
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    level::for_each(|| {
        for width in [2, 16, 128] {
            exact(&mut criterion, width);
            sketched(&mut criterion, width, Precision::Float);
            sketched(&mut criterion, width, Precision::Byte);
        }
    });
    criterion.final_summary();
}
