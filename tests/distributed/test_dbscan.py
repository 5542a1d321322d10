"""DBSCAN on Dask and Spark, against the fit in memory."""

import os
import pickle
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import coterie
from coterie import DBSCAN
from coterie.density import _tiled, _tiling
from coterie.distance import Minkowski
from coterie.distributed import _tiles, add_clusters
from coterie.distributed._dask_exchange import _Graph

from .splits import collected, in_batches, in_dask, in_spark


@pytest.fixture(autouse=True)
def _small_tiles(monkeypatch, request):
    monkeypatch.setattr(_tiling, "_USUAL_ROWS", 300)
    with dask.config.set({} if "cluster" in request.fixturenames else {"scheduler": "sync"}):
        yield


def lattice(n=1500, width=2, side=60):
    """Many distances are exactly eps, and many border rows tie."""
    return np.random.default_rng(0).integers(side, size=(n, width)).astype(float)


def repeated():
    X = lattice()
    X[5::2], X[::7] = (30, 30), (-9, 4)
    return X


def globe():
    """Places around both poles and across the date line."""
    X = np.random.default_rng(0).uniform(-1, 1, (1500, 2))
    X[:500] = X[:500] * [3, 180] + [87, 0]
    X[500:1000] = X[500:1000] * [3, 180] - [87, 0]
    X[1000:] *= 5
    X[1000:, 1] = X[1000:, 1] % 360 - 180
    return X


def assert_as_in_memory(X, parted, weights=None, is_searched=False, **options):
    expected = DBSCAN(**options).fit(X, sample_weight=weights)
    model = DBSCAN(**options).fit(parted, sample_weight=weights)
    assert expected.labels_.max() > 1
    assert model._tiled._labeller.layout.count > 2
    assert_array_equal(collected(model.labels_), expected.labels_)
    if is_searched:
        assert_array_equal(model.predict(X[::-1]), expected.labels_[::-1])
    whole = model.collect()
    for name in ("labels_", "core_sample_indices_", "components_", "border_sample_indices_"):
        assert_array_equal(getattr(whole, name), getattr(expected, name))
    return model, expected


@pytest.mark.parametrize("cuts", ["whole", "empty and skewed"])
def test_labels_are_equal_for_any_partitioning(cuts):
    model, _ = assert_as_in_memory(lattice(), in_dask(lattice(), cuts), eps=2, min_samples=6)
    assert model.labels_.chunks == in_dask(lattice(), cuts).chunks[:1]
    assert model._tiled._data.ledger.passes == 3


CASES = {
    "sorted": (lattice()[np.lexsort(lattice().T)], {"eps": 2}),
    "skewed": (lattice() ** 2 / 60, {"eps": 1}),
    "repeated": (repeated(), {"eps": 3}),
    "far": (lattice() / 10 + 1e9, {"eps": 0.2}),
    "float32": ((lattice() / 10).astype(np.float32), {"eps": 0.2}),
    "one column": (lattice(width=1, side=2000), {"eps": 3}),
    "constant column": (lattice(width=3) * [1, 0, 1], {"eps": 2}),
    "sqeuclidean": (lattice() / 8, {"eps": 1 / 16, "metric": "sqeuclidean"}),
    "manhattan": (lattice(), {"eps": 2, "metric": "manhattan"}),
    "chebyshev": (lattice(), {"eps": 1, "metric": "chebyshev"}),
    "weighted": (lattice(width=3), {"eps": 1, "metric": Minkowski(3, [1 / 64, 1, 0])}),
    "below one": (lattice(), {"eps": 2, "metric": "minkowski", "p": 0.5}),
    "cosine": (lattice(width=3) - 29.5, {"eps": 0.004, "metric": "cosine"}),
    "great_circle": (globe(), {"eps": 50_000, "metric": "great_circle"}),
    "haversine": (np.radians(globe()), {"eps": 0.008, "metric": "haversine"}),
}


@pytest.mark.parametrize("case", CASES)
def test_labels_are_equal_for_any_data_and_metric(case):
    X, options = CASES[case]
    assert_as_in_memory(X, da.from_array(X, (800, -1)), is_searched=True, **options)


@pytest.mark.parametrize("X", [lattice(), repeated()])
def test_weights(X):
    weights = np.random.default_rng(1).integers(7, size=len(X)) / 3
    weights[:400] = weights[X[:, 0] > 40] = 0
    assert_as_in_memory(X, in_dask(X), weights, eps=2, min_samples=4)


def test_many_tiles_go_through_relays(monkeypatch):
    monkeypatch.setattr(_tiling, "_USUAL_ROWS", 130)
    assert_as_in_memory(lattice(), da.from_array(lattice(), (140, 2)), eps=2)
    graph = _Graph()
    graph.deliver(list(range(100)), 100)
    assert len(graph._tasks) < 100 * 100 / 4


@pytest.mark.parametrize(("eps", "label"), [(0.1, -1), (1000, 0)])
def test_all_noise_and_one_cluster(eps, label):
    model = DBSCAN(eps, min_samples=9).fit(in_dask(lattice()))
    assert set(collected(model.labels_)) == set(model.collect().labels_) == {label}


def test_tiles_are_balanced_on_skewed_points():
    points = np.random.default_rng(0).lognormal(0, 2, (2, 7000))
    tiles = _tiles.Tiles.balanced(points, 7, np.full(2, 1e-4))
    assert np.bincount(tiles.homes(points)).tolist() == pytest.approx([1000] * 7, abs=5)


def test_copies_do_not_crowd_a_tile():
    model = DBSCAN(1).fit(in_dask(repeated()))
    sizes = model._tiled._tiles.collect(lambda group: len(group.values[0].members[0]))
    assert max(sizes.values()) < 200


def test_what_reaches_the_driver_follows_clusters(monkeypatch):
    heard, numbers = [], _tiled._numbers
    monkeypatch.setattr(_tiled, "_numbers", lambda found: heard.append(found) or numbers(found))
    monkeypatch.setattr(_tiling, "_USUAL_ROWS", 10_000)
    DBSCAN(0.03).fit(in_dask(np.random.default_rng(0).random((40_000, 2))))
    assert len(heard[0]) == 4
    assert len(pickle.dumps(heard)) < 1500


def test_frames_keep_their_index_and_predict():
    X = pd.DataFrame(lattice(), np.arange(1500) % 11, ["a", "b"]).assign(w=2)
    expected = DBSCAN(2, min_samples=11).fit(X[["a", "b"]], sample_weight=X.w)
    parted = in_dask(X, "empty and skewed")
    model = DBSCAN(2, min_samples=11).fit(parted, sample_weight="w")
    labels = pd.Series(expected.labels_, X.index, np.int64, "cluster")
    assert_array_equal(parted.assign(found=model.labels_).compute().found, labels)
    indexed = model.predict(dd.from_pandas(X.reset_index(drop=True), 3))
    pd.testing.assert_series_equal(indexed.compute(), labels.reset_index(drop=True))
    pd.testing.assert_frame_equal(add_clusters(model, parted).compute(), X.assign(cluster=labels))
    new = X[["b", "a"]] * 1.1 - 3
    for rows in (new, in_dask(new), in_batches(new)):
        assert_array_equal(collected(model.predict(rows)), expected.predict(new))


def test_cores_come_only_when_collected(tmp_path):
    X = lattice()
    model = DBSCAN(2).fit(X).fit(in_dask(X))
    for name in ("components_", "core_sample_indices_", "noise_sample_indices_"):
        with pytest.raises(AttributeError, match=r"collect\(\)"):
            getattr(model, name)
    for write in (pickle.dumps, lambda model: coterie.save(model, tmp_path / "model")):
        with pytest.raises(TypeError, match=r"collect\(\)"):
            write(model)
    coterie.save(pickle.loads(pickle.dumps(model.collect())), tmp_path / "model")
    assert_array_equal(coterie.load(tmp_path / "model").predict(X), model.predict(X))
    assert vars(model.fit(X)).keys() == vars(DBSCAN(2).fit(X)).keys()


@pytest.mark.parametrize(
    ("options", "width", "cause"),
    [
        ({}, 9, "takes up to 8"),
        ({"eps": "auto"}, 2, "tiles .* depend on eps"),
        ({"eps": -1}, 2, "above zero"),
        ({"metric": "gower"}, 2, "halo has no bounds"),
        ({"metric": lambda a, b: 0}, 2, "halo has no bounds"),
        ({"metric": "haversine"}, 3, "needs 2 columns"),
    ],
)
def test_refusals_come_before_any_pass(options, width, cause):
    unreadable = da.from_delayed(dask.delayed(pytest.fail)("read"), (9, width), float)
    with pytest.raises(ValueError, match=cause):
        DBSCAN(**options).fit(unreadable)


def test_bad_input_names_its_cause(monkeypatch):
    X = lattice()
    with pytest.raises(TypeError, match="takes a shuffle"):
        DBSCAN().fit(in_batches(X))
    monkeypatch.setattr(_tiling, "_MOST_ROWS", 1000)
    with pytest.raises(ValueError, match="too close together"):
        DBSCAN(50).fit(in_dask(X))
    X[380, 1] = np.nan
    with pytest.raises(ValueError, match=r"partition 1, .*row 5\b"):
        DBSCAN().fit(in_dask(X))


def test_on_a_cluster(cluster):
    model, expected = assert_as_in_memory(repeated(), in_dask(repeated()), eps=3)
    assert_array_equal(model.predict(lattice()), expected.predict(lattice()))


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_a_worker_that_dies_with_its_tiles_changes_no_label(cluster, monkeypatch):
    cluster.wait_for_workers(2)
    X, victim = repeated(), min(cluster.run(os.getpid).values())

    def die_or_report(layout, group):
        if os.getpid() == victim:
            os.kill(victim, signal.SIGKILL)
        return _tiled._post_seams(layout, group)

    with monkeypatch.context() as patch:
        patch.setattr(_tiled, "_post_seams", die_or_report)
        model = DBSCAN(2).fit(in_dask(X))
    assert victim not in cluster.run(os.getpid).values()
    assert_array_equal(collected(model.labels_), DBSCAN(2).fit(X).labels_)
    cluster.wait_for_workers(2)


def test_on_spark(spark, monkeypatch):
    monkeypatch.setattr(_tiling, "_USUAL_ROWS", 750)
    X = lattice()
    model, expected = DBSCAN(2).fit(in_spark(spark, X)), DBSCAN(2).fit(X)
    assert_array_equal(model.predict(X[:9] + 0.5), expected.predict(X[:9] + 0.5))
    # The tiles must then be made again.
    spark.catalog.clearCache()
    found = model.labels_.toArrow().to_pandas()
    assert_array_equal(found, np.column_stack([X, expected.labels_]))
