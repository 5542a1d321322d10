"""Sources of batches on one machine."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from coterie import HDBSCAN, Birch, KMeans, _engines
from coterie.distributed import Batches, _batches, _local, add_clusters
from coterie.distributed._open import open_partitions
from coterie.distributed._sample import reweighed_sample, sample
from coterie.preprocessing import Standardizer
from tests.distributed.splits import any_split, in_batches, pieces
from tests.estimators import blobs, cloud
from tests.support import python

X = cloud(600, 3)
TABLE = pd.DataFrame(X, columns=list("abc"))


def kmeans():
    return KMeans(4, init=X[:4])


EXPECTED = kmeans().fit(TABLE)


@pytest.fixture
def folder(tmp_path):
    for at, piece in enumerate(pieces(TABLE, "empty and skewed")):
        pq.write_table(pa.table(piece.reset_index(drop=True)), tmp_path / f"{at}.parquet", 100)
    return tmp_path


class Loader:
    def __iter__(self):
        return iter(pieces(TABLE, "even"))


def one_file(folder):
    TABLE.to_parquet(folder / "all", row_group_size=70)
    return folder / "all"


SOURCES = {
    "path": Batches,
    "dataset": ds.dataset,
    "scanner": lambda folder: ds.dataset(folder).scanner(),
    "file": lambda folder: pq.ParquetFile(one_file(folder)),
    "polars": lambda folder: pl.scan_parquet(folder / "*.parquet"),
    "function": lambda folder: lambda: map(pl.from_pandas, pieces(TABLE, "many")),
    "iterable": lambda folder: Loader(),
    "cut": lambda folder: Batches(TABLE, size=77),
    "reordered": lambda folder: Batches([TABLE[:9], TABLE[9:][["c", "a", "b"]]]),
    "narrowed": lambda folder: Batches(TABLE.assign(name="x"), columns=list("abc"), size=99),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_each_kind_of_source_gives_the_result_in_memory(kind, folder):
    model = kmeans().fit(SOURCES[kind](folder))
    assert_allclose(model.cluster_centers_, EXPECTED.cluster_centers_, atol=1e-12)
    assert_array_equal(model.labels_, EXPECTED.labels_)
    assert model.feature_names_in_.tolist() == list("abc")


def test_a_dataset_keeps_its_filter(folder):
    model = kmeans().fit(ds.dataset(folder).filter(ds.field("a") > 0))
    assert_array_equal(model.labels_, kmeans().fit(X[X[:, 0] > 0]).labels_)


def test_the_index_that_pandas_stores_is_no_feature(tmp_path):
    kept = TABLE[TABLE.a > 0]
    kept.to_parquet(tmp_path / "kept.parquet")
    model = kmeans().fit(Batches(tmp_path / "kept.parquet"))
    assert_array_equal(model.labels_, kmeans().fit(kept).labels_)
    labelled = pa.concat_tables(add_clusters(model, Batches(tmp_path / "kept.parquet")))
    assert_array_equal(labelled["__index_level_0__"], kept.index)


def test_a_folder_gives_columns_by_its_name_and_a_file_may_lack_one(tmp_path):
    for year, table in [(2020, TABLE[:5]), (2021, TABLE[5:8][["b", "a"]].astype("float32"))]:
        (tmp_path / f"year={year}").mkdir()
        table.to_parquet(tmp_path / f"year={year}" / "0.parquet")
    expected = ds.dataset(tmp_path, partitioning="hive").to_table()
    assert pa.concat_tables(Batches(tmp_path)).equals(expected)


def test_weights_come_from_a_column_or_an_array():
    weights = np.where(np.arange(600) < 150, 0, np.arange(600) % 3)
    expected = kmeans().fit(X, sample_weight=weights)
    for rows, given in [(TABLE.assign(w=weights), "w"), (X, weights)]:
        model = kmeans().fit(in_batches(rows), sample_weight=given)
        assert_allclose(model.cluster_centers_, expected.cluster_centers_, atol=1e-12)
        assert_array_equal(model.labels_, expected.labels_)


@pytest.mark.parametrize(
    ("rows", "weights", "message"),
    [
        (Batches([]), None, "has no rows"),
        (Batches([X[:0], X[:0]]), None, "has no rows"),
        (Batches([X, X[:, :2]]), None, "from row 600 has 2 columns, but the first has 3"),
        (Batches([TABLE, TABLE[["a", "b"]]]), None, r"lacks the columns \['c'\]"),
        (Batches([X[0], X[1]]), None, r"a batch has shape \(3,\)"),
        (Batches(TABLE, columns=["z"]), None, r"columns names \['z'\]"),
        (Batches([X, X]), np.ones(700), "has 700 values, but X has more rows"),
        (Batches([X]), np.ones(700), "has 700 values for 600 rows"),
        (Batches([X, X]), np.zeros(1200), "zero for every row"),
        (Batches([X, X]), np.where(np.arange(1200) == 700, -1, 1), "row 700"),
        (Batches([TABLE]), "w", "names the column 'w'"),
    ],
)
def test_bad_batches_are_refused_with_the_cause(rows, weights, message):
    with pytest.raises(ValueError, match=message):
        kmeans().fit(rows, sample_weight=weights)


@pytest.mark.parametrize("once", [iter, lambda parts: pa.concat_tables(parts).to_reader()])
def test_a_source_that_is_read_once_suits_only_one_pass(once):
    table = pd.DataFrame(blobs(600)).add_prefix("x")
    source = once([pa.Table.from_pandas(part) for part in pieces(table, "even")])
    with pytest.raises(ValueError, match="KMeans reads its rows more than once"):
        KMeans(3).fit(source)
    model = Birch(n_clusters=3).fit(source)
    assert np.bincount(model.predict(table)).tolist() == [200, 200, 200]
    with pytest.raises(AttributeError, match="use predict"):
        _ = model.labels_


def test_a_function_that_runs_dry_is_found_out():
    batches = iter(pieces(X, "even"))
    with pytest.raises(ValueError, match="600 rows in one pass and 0 in another"):
        kmeans().fit(lambda: batches)


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(_engines, "LEAST_MAPPED_BYTES", 1000)
    monkeypatch.setattr(_batches, "_BATCH_VALUES", 3000)
    monkeypatch.setattr(_local, "_MOST_HELD_BYTES", 1000)


@pytest.mark.parametrize("order", "CF")
def test_a_large_map_is_read_in_parts_and_stays_an_array(order, tmp_path, small_limits):
    rows = np.asarray(cloud(5000, 3), order=order)
    np.save(tmp_path / "rows.npy", rows)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="c")
    mapped[7] = rows[7] = 9
    assert _engines.is_partitioned(mapped)
    assert not _engines.is_partitioned(mapped.copy())
    model, expected = kmeans().fit(mapped), kmeans().fit(rows)
    assert_array_equal(vars(model)["labels_"], expected.labels_)
    assert_array_equal(mapped, rows)
    assert_array_equal(HDBSCAN().fit(mapped).labels_, HDBSCAN().fit(rows).labels_)
    found = model.set_output(transform="pandas").transform(mapped)
    assert_allclose(found.to_numpy(), expected.transform(rows))


def test_arrays_in_a_fit_and_its_labels_do_not_grow_with_the_rows(tmp_path):
    # In this process, tracemalloc would count the threads of a cluster too.
    code = """
import tracemalloc, numpy as np
from coterie import KMeans, _engines
from coterie.distributed import _batches, _local
_engines.LEAST_MAPPED_BYTES, _batches._BATCH_VALUES, _local._MOST_HELD_BYTES = 1000, 3000, 1000
for n_rows in 2000, 10_000, 100_000:
    np.save("rows.npy", np.random.default_rng(0).normal(size=(n_rows, 3)))
    mapped = np.load("rows.npy", mmap_mode="r")
    tracemalloc.start()
    assert len(KMeans(4, max_iter=2, random_state=0).fit(mapped).labels_) == n_rows
    print(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
"""
    _, small, large = map(int, python("-c", code, cwd=tmp_path).split())
    assert large < small + 90_000


def test_a_pipeline_labels_batches_and_other_columns_pass_through():
    pipeline = make_pipeline(Standardizer(), KMeans(3, random_state=0)).fit(TABLE)
    expected = TABLE.assign(name="x", group=pipeline.predict(TABLE))
    labelled = add_clusters(pipeline, in_batches(TABLE.assign(name="x")), "group")
    pipeline.fit(TABLE[:20])
    pd.testing.assert_frame_equal(pd.concat(labelled), expected)
    with pytest.raises(ValueError, match="has a column 'a' already"):
        add_clusters(pipeline, in_batches(TABLE), "a")


@any_split
def test_a_sample_depends_on_the_places_of_the_rows_alone(split):
    drawn = sample(open_partitions(split(X)).numeric(), 50, 3)
    assert_array_equal(drawn.indices, sample(open_partitions(Batches(X)), 50, 3).indices)
    assert_array_equal(drawn.values[0], X[drawn.indices])
    assert len(set(drawn.indices)) == 50


def test_a_sample_by_weight_favours_heavy_rows():
    data = open_partitions(Batches(X[:3], size=2), [1, 0, 3])
    firsts = [
        reweighed_sample(data, (1, seed, lambda *_: ()), None).indices[0] for seed in range(400)
    ]
    assert_allclose(np.bincount(firsts), [100, 0, 300], atol=30)
