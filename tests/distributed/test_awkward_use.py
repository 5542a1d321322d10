"""Blank partitions, sources that change or run dry, and memory maps."""

import dask
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import coterie
from coterie import CLARA, STING, Birch, KMeans, KPrototypes, WaveCluster
from coterie.distributed import Batches

from .splits import collected, in_batches, in_dask, pieces

X = coterie.datasets.make_blobs(200, 2, centers=3, random_state=0)[0]
EXPECTED = KMeans(3, init=X[:3]).fit(X).labels_


@pytest.fixture(autouse=True)
def _no_threads():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.mark.parametrize("blank", range(4))
@pytest.mark.parametrize("dtype", ["float64", "Int64", "object"])
def test_a_part_of_blanks_does_not_hide_a_column_of_numbers(blank, dtype):
    table = pd.DataFrame({"x": X[:, 0], "y": X[:, 1].round()})
    table.loc[table.index // 50 == blank, "y"] = np.nan
    parts = pieces(table, "even")
    parts[blank] = parts[blank].assign(y=pd.array([None] * 50, dtype))
    start = table.dropna()[:3]
    for model in KPrototypes(3, init=start), CLARA(3, metric="gower", random_state=0):
        expected = model.fit(table).inertia_
        assert_allclose(model.fit(Batches(parts)).inertia_, expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (STING().fit, "give both bounds and depth"),
        (WaveCluster().fit, "give both bounds and n_cells"),
        (Birch(threshold=-1).fit, "threshold is -1"),
        (Birch().fit_transform, "fit_transform reads its rows more than once"),
        (coterie.MiniBatchKMeans().partial_fit, "partial_fit takes one batch"),
        (coterie.COBWEB().partial_fit, "partial_fit takes one batch"),
        (coterie.CompetitiveLearning().partial_fit, "partial_fit takes one batch"),
        (coterie.NearestNeighborClustering(1).partial_fit, "partial_fit takes one batch"),
        (STING().delete, "delete takes one batch"),
    ],
)
def test_a_refusal_leaves_an_iterator_whole(call, message):
    batches = iter(pieces(X, "even"))
    with pytest.raises((TypeError, ValueError), match=message):
        call(batches)
    assert len(list(batches)) == 4


def test_labels_are_those_of_a_dask_frame_as_it_was_fitted():
    table = in_dask(pd.DataFrame(X, columns=["x", "y"]))
    model = KMeans(3, init=X[:3]).fit(table)
    table["x"] = -table["x"]
    assert_array_equal(collected(model.labels_), EXPECTED)


@pytest.mark.parametrize("split", [in_batches, in_dask])
def test_a_weight_column_beside_numbered_ones(split):
    model = KMeans(3, init=X[:3]).fit(split(pd.DataFrame(X).assign(w=2)), sample_weight="w")
    assert_array_equal(collected(model.labels_), EXPECTED)


@pytest.mark.parametrize("rows", [X, pd.DataFrame(X, columns=["x", "y"])])
def test_a_function_may_return_a_single_batch(rows):
    assert_array_equal(KMeans(3, init=X[:3]).fit(lambda: rows).labels_, EXPECTED)


def test_sting_keeps_the_rows_of_a_large_map_only_as_an_array(tmp_path, monkeypatch):
    monkeypatch.setattr("coterie._engines.LEAST_MAPPED_BYTES", 1)
    np.save(tmp_path / "rows.npy", X)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    found, expected = (STING().fit(rows).delete(X[:90]) for rows in (np.asarray(mapped), X))
    assert_array_equal(found.predict(mapped), expected.predict(X))
    with pytest.raises(ValueError, match="delete needs the rows"):
        STING().fit(mapped).delete(X[:90])
