"""STING and WaveCluster on partitions, against the fit in memory."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import coterie
from coterie import STING, WaveCluster, _core
from coterie.distributed._open import open_partitions
from tests.distributed.splits import any_split, collected, in_batches, in_dask, in_spark, pieces

BOX = [(-10, 30), (-10, 30)]


def places(n=3000):
    """Sorted groups, so that no part is like the whole; and an attribute far from the origin."""
    rng = np.random.default_rng(0)
    group = np.sort(rng.integers(3, size=n))
    position = np.array([[0, 0], [12, 3], [4, 14]])[group] + rng.normal(size=(n, 2))
    values = np.choose(group, [rng.normal(size=n), rng.random(n), rng.exponential(size=n)])
    return np.column_stack([position, 1e6 + values])


def awkward(kind):
    X, weights = places(), None
    if kind == "wild":
        X[[5, 1500, -1], [0, 1, 0]] = 900, -700, 1e3
    elif kind == "weighted":
        X[[0, 7], 0], weights = (1e4, -500), np.arange(len(X)) % 4 / 2
    elif kind == "rounded":
        X = X.round(1).astype(np.float32)
    elif kind == "pile":
        X[np.arange(len(X)) % 5 < 3, :2] = 20
    return X, weights


def assert_same_waves(model, whole):
    assert_array_equal(model.bounds_, whole.bounds_)
    assert_array_equal(model.n_cells_, whole.n_cells_)
    for found, expected in zip(model.levels_, whole.levels_, strict=True):
        assert_array_equal(found.values, expected.values)
        assert_array_equal(found.labels, expected.labels)


def assert_same_cells(model, whole, types=True):
    assert_array_equal(model.bounds_, whole.bounds_)
    assert model.density_ == whole.density_
    for level in (0, whole.depth_):
        found, expected = model.cells(level), whole.cells(level)
        assert_array_equal(found.coordinates, expected.coordinates)
        assert_array_equal(found.count, expected.count)
        for name in ("mean", "std", "min", "max"):
            assert_allclose(getattr(found, name)[2], getattr(expected, name)[2], 0, 1e-7)
        if types:
            assert_array_equal(found.distribution[2], expected.distribution[2])


@any_split
@pytest.mark.parametrize("kind", ["wild", "weighted", "rounded", "pile"])
def test_defaults_give_the_fit_in_memory(split, kind):
    X, weights = awkward(kind)
    model = WaveCluster(n_levels=2).fit(split(X[:, :2]), sample_weight=weights)
    assert_same_waves(model, whole := WaveCluster(n_levels=2).fit(X[:, :2], sample_weight=weights))
    assert_array_equal(collected(model.predict(split(X[:, :2]), 1)), whole.level_labels_[0])
    assert np.abs(model.bounds_).max() < 30
    model = STING().fit(split(X), sample_weight=weights)
    assert_same_cells(model, whole := STING().fit(X, sample_weight=weights), kind != "rounded")
    assert_array_equal(collected(model.labels_), whole.labels_)
    assert whole.labels_.max() >= 2


def test_sampled_sizes_and_periodic_far_rows_agree():
    X = places(140_000)[:, :2]
    X[: 34 * 60 : 34, 0] = 500
    for method in (WaveCluster, STING):
        model, whole = method().fit(in_batches(X, "many")), method().fit(X)
        assert_array_equal(model.bounds_, whole.bounds_)
        assert_array_equal(model.labels_, whole.labels_)


@pytest.mark.parametrize(
    ("model", "width", "passes"),
    [
        (WaveCluster(), 2, 3),
        (WaveCluster(bounds=BOX), 2, 3),
        (WaveCluster(32, bounds=BOX), 2, 1),
        (STING(), 2, 3),
        (STING(bounds=BOX), 3, 4),
        (STING(depth=4), 2, 2),
        (STING(bounds=BOX, depth=4), 3, 2),
        (STING(bounds=BOX, depth=4, distributions="normal"), 3, 1),
        (coterie.Birch(), 3, 1),
    ],
    ids=repr,
)
def test_passes(model, width, passes):
    X = places()[:, :width]
    model._fit_parts(data := open_partitions(in_batches(X)))
    assert data.ledger.passes == passes
    assert_array_equal(model.predict(X), model.fit(X).labels_)


@pytest.mark.parametrize("kind", ["rounded", "pile"])
def test_a_given_grid_needs_one_pass(kind):
    X, _ = awkward(kind)
    once = iter(pieces(X[:, :2], "many"))
    with pytest.raises(ValueError, match="give both bounds and n_cells"):
        WaveCluster(bounds=BOX).fit(iter([X[:, :2]]))
    with pytest.raises(ValueError, match="give both bounds and depth"):
        STING(depth=3).fit(iter([X]))
    model = WaveCluster(32, bounds=BOX).fit(X[:, :2]).fit(once)
    assert_same_waves(model, WaveCluster(32, bounds=BOX).fit(X[:, :2]))
    assert not hasattr(model, "labels_")
    assert not hasattr(model, "level_labels_")
    model = STING(bounds=BOX, depth=2).fit(iter(pieces(X, "many")))
    assert_same_cells(model, STING(bounds=BOX, depth=2, distributions="none").fit(X))


def test_queries_and_their_regions():
    X = places()
    model, whole = (STING(bounds=BOX, depth=4).fit(rows) for rows in (in_dask(X), X))
    assert len(set(model.cells().distribution[2])) == 4
    found, expected = (each.query({2: (1e6 + 0.4, None)}, share=0.55) for each in (model, whole))
    assert 0 < len(found) < len(model.regions_)
    assert_allclose(found.leaf_share, expected.leaf_share, atol=1e-6)
    assert_array_equal(collected(found.predict(in_dask(X))), expected.predict(X))
    with pytest.raises(ValueError, match="exact=True needs the rows"):
        model.query({2: (0, 1)}, exact=True)
    with pytest.raises(ValueError, match="delete needs the rows"):
        model.delete(X[:1])


def test_updates_go_on_and_leave_no_stale_labels():
    X, far = places(), places(300) - [40, -25, 0]
    model, whole = STING().fit(in_batches(X)), STING().fit(X)
    assert not hasattr(model.insert(far), "labels_")
    assert_same_cells(model, whole.insert(far), types=False)
    assert_array_equal(model.partial_fit(X[:9]).labels_, whole.partial_fit(X[:9]).labels_)
    assert_same_cells(model.merge(STING().fit(far)), whole.insert(far), types=False)
    with pytest.raises(TypeError, match="partial_fit takes one batch"):
        model.partial_fit(in_batches(X))


@pytest.mark.parametrize("method", [STING, WaveCluster])
def test_a_model_is_saved_without_its_rows(method, tmp_path):
    X = places(20_000)
    model = method().fit(in_batches(X))
    coterie.save(model, tmp_path / "model")
    for copy in (coterie.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(X), model.labels_)
        if method is STING:
            assert_same_cells(copy, model)


def test_bad_rows_and_leaves_are_named():
    X = pd.DataFrame(places(100), columns=["x", "y", "price"])
    X.loc[60, "y"] = 99
    with pytest.raises(ValueError, match=r"row 60, column 'y' is 99\.0, outside the bounds"):
        STING(bounds=BOX, depth=3).fit(in_batches(X))
    with pytest.raises(ValueError, match=r"column 1 has a row at 99\.0, outside the bounds"):
        STING(bounds=BOX).fit(in_batches(X))
    native, job = STING().fit(in_batches(X))._index.native, (1, None, None)
    records, copies = native.sums()
    for wrong in (records[[0, 0]], -records, records + 2.0**40, records[:1, 1:].copy()):
        with pytest.raises(ValueError, match="the saved leaves"):
            native.of_sums(wrong, copies, job)
    for keys in ([30, 27], [-1, 27], [27, 2**62]):
        leaves = np.array(keys), np.zeros(2, np.int32)
        with pytest.raises(ValueError, match="must rise, and lie within the grid"):
            _core.sting_labels(places(9), ([0, 1], BOX, 3), leaves, True, job)


@pytest.mark.parametrize("method", [STING, WaveCluster])
def test_on_a_cluster(method, cluster):
    X = places(1000)
    assert_array_equal(collected(method().fit_predict(in_dask(X))), method().fit_predict(X))


@pytest.mark.parametrize("method", [STING, WaveCluster])
def test_on_spark(method, spark):
    X = places(1000)
    assert_array_equal(collected(method().fit_predict(in_spark(spark, X))), method().fit_predict(X))
