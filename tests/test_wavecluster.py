"""WaveCluster against PyWavelets and a version on a dense array."""

import numpy as np
import pandas as pd
import pytest
import pywt
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from coterie import WaveCluster
from coterie.metrics import adjusted_rand_score
from tests.support import assert_same_partition, real_table

#: PyWavelets' filter, and the place of cell 0 in its output. It convolves, so Daubechies' taps are
#: those that it reconstructs with.
PEERS = {
    "haar": (pywt.Wavelet("haar"), 0),
    "cdf22": (pywt.Wavelet("bior2.2"), 1),
    "daubechies4": (pywt.Wavelet(filter_bank=pywt.Wavelet("db2").inverse_filter_bank), 1),
}
each_wavelet = pytest.mark.parametrize("wavelet", PEERS)

#: Empty cells before the grid, so that each level's tails fit and its cells stay aligned.
PAD = 16


def peer_transform(counts, wavelet, level):
    """The approximation band, and the place of cell 0 in it."""
    bank, shift = PEERS[wavelet]
    band = np.pad(counts, (PAD, 0))
    for _ in range(level):
        band = pywt.dwtn(band, bank, mode="zero")["a" * band.ndim] / 2 ** (band.ndim / 2)
        band = band[(slice(shift, None),) * band.ndim]
    return band, PAD >> level


def rows_in_cells(width, side, seed, n_rows=300):
    """Cells with many repeats, weights with zeros, and what makes the cells the model's."""
    rng = np.random.default_rng(seed)
    centres = rng.integers(side, size=(5, width))[rng.integers(5, size=n_rows)]
    cells = (centres + rng.normal(0, side / 12, centres.shape)).round().astype(int) % side
    weights = rng.integers(0, 4, n_rows) * rng.choice([1, 1.37], n_rows)
    counts = np.zeros((side,) * width)
    np.add.at(counts, tuple(cells.T), weights)
    return cells, weights, counts, {"n_cells": side, "bounds": [(0, side)] * width}


@pytest.mark.parametrize(
    ("wavelet", "cells", "values"),
    [("haar", [1, 2], [8, 4]), ("cdf22", [0, 1, 2, 3], [-1, 7, 7, -1])],
)
def test_a_worked_example(wavelet, cells, values):
    model = WaveCluster(8, wavelet=wavelet, bounds=[(0, 8)]).fit([[2], [3], [4]] * 8)
    assert model.levels_[0].cells.ravel().tolist() == cells
    assert model.levels_[0].values.tolist() == values


@each_wavelet
@pytest.mark.parametrize(("width", "side"), [(1, 101), (2, 64), (2, 37), (3, 21), (4, 9)])
def test_the_transform_is_that_of_pywavelets(wavelet, width, side):
    cells, weights, counts, grid = rows_in_cells(width, side, seed=side)
    model = WaveCluster(wavelet=wavelet, n_levels=3, **grid).fit(cells, sample_weight=weights)
    for level, found in enumerate(model.levels_, 1):
        expected, origin = peer_transform(counts, wavelet, level)
        dense = np.zeros_like(expected)
        dense[tuple(found.cells.T + origin)] = found.values
        assert_allclose(dense, expected, atol=1e-9)
        assert found.values.sum() == pytest.approx(weights.sum() / 2 ** (width * level))


@each_wavelet
@pytest.mark.parametrize("adjacency", ["full", "face"])
@pytest.mark.parametrize(("width", "side"), [(1, 300), (2, 90), (3, 30), (4, 16)])
def test_labels_are_those_of_a_dense_grid(wavelet, adjacency, width, side):
    cells, weights, counts, grid = rows_in_cells(width, side, seed=width)
    threshold = 0.3123 / 4**width
    rules = {"threshold": threshold, "adjacency": adjacency, "min_cluster_size": 3.5}
    model = WaveCluster(wavelet=wavelet, n_levels=2, **grid, **rules).fit(cells, None, weights)
    touching = ndimage.generate_binary_structure(width, width if adjacency == "full" else 1)
    for level, found in enumerate(model.level_labels_, 1):
        band, origin = peer_transform(counts, wavelet, level)
        delay = wavelet == "cdf22" and level == 2
        coarse = ((cells + delay) >> level) + origin
        labels = ndimage.label(band > threshold, touching)[0][tuple(coarse.T)]
        labels[np.bincount(labels, weights)[labels] < 3.5] = 0
        assert_same_partition(found, labels - 1)
        assert_array_equal(model.predict(cells, level), found)
        assert np.unique(found[found >= 0]).tolist() == list(range(found.max() + 1))
    assert_array_equal(model.labels_, model.level_labels_[-1])


@each_wavelet
@pytest.mark.parametrize("start", range(100, 116, 3))
def test_labels_land_on_the_cluster_at_every_level(wavelet, start):
    X = np.arange(start, start + 200.0)[:, None]
    model = WaveCluster(512, wavelet=wavelet, n_levels=4, threshold=0.5, bounds=[(0, 512)]).fit(X)
    for level in range(1, 5):
        inside = np.flatnonzero(model.predict(np.arange(512.0)[:, None], level) == 0)
        assert abs(inside[0] - start) <= 2**level / 2 + 1
        assert abs(inside[-1] - (start + 199)) <= 2**level / 2 + 1


def rings(n_rows, noise):
    rng = np.random.default_rng(0)
    truth = rng.choice([-1, 0, 1], n_rows, p=[noise, (1 - noise) / 3, 2 * (1 - noise) / 3])
    angles, radii = rng.uniform(0, 2 * np.pi, n_rows), rng.normal(1 + truth, 0.05)
    X = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    X[truth < 0] = rng.uniform(-3, 3, (np.sum(truth < 0), 2))
    return X, truth


@each_wavelet
@pytest.mark.parametrize(("n_rows", "noise"), [(3000, 0.2), (50_000, 0.3), (600_000, 0.6)])
def test_rings_in_noise_at_the_defaults(wavelet, n_rows, noise):
    X, truth = rings(n_rows, noise)
    labels = WaveCluster(wavelet=wavelet).fit_predict(X)
    # The thin edges of a ring may be noise, but the rest is one cluster.
    both = (truth >= 0) & (labels >= 0)
    assert adjusted_rand_score(truth[both], labels[both]) > 0.98
    assert both.sum() > 0.75 * np.sum(truth >= 0)
    assert np.mean(labels[truth < 0] < 0) > 0.6


def test_order_units_copies_and_the_scale_of_weights_change_nothing():
    X, _ = rings(3000, 0.2)
    X = X.round(1)
    labels = WaveCluster().fit_predict(X)
    assert_array_equal(WaveCluster().fit_predict(X[::-1])[::-1], labels)
    assert_array_equal(WaveCluster().fit_predict(X * [1e-30, 3e40]), labels)
    fixed = WaveCluster(min_cluster_size=0)
    expected = fixed.fit_predict(X)
    assert_array_equal(fixed.fit_predict(np.tile(X, (4, 1)))[:3000], expected)
    assert_array_equal(fixed.fit_predict(X, sample_weight=2.0**-40), expected)


def test_opposite_edges_are_not_joined():
    assert WaveCluster(32, wavelet="cdf22").fit_predict([[0], [1]] * 9).tolist() == [0, 1] * 9


def test_a_quantile_is_one_of_the_positive_values():
    (level,) = WaveCluster(quantile=0.8).fit(rings(3000, 0.2)[0]).levels_
    assert level.threshold == np.quantile(level.values[level.values > 0], 0.8, method="lower")


def test_bounds_by_name_leave_out_a_wild_row():
    X, _ = rings(3000, 0.2)
    table = pd.DataFrame(np.vstack([X, [[1e9, 0]]]), columns=["x", "y"])
    model = WaveCluster({"y": 100, "x": 120}, bounds={"y": (-3, 3), "x": (-4, 4)})
    expected = WaveCluster([120, 100], bounds=[(-4, 4), (-3, 3)]).fit_predict(X)
    assert_array_equal(model.fit_predict(table), [*expected, -1])


def test_memory_follows_the_occupied_cells():
    X = np.random.default_rng(0).random((3000, 50))
    (level,) = WaveCluster(2**20, wavelet="haar").fit(X).levels_
    assert_array_equal(level.values, np.full(3000, 2.0**-50))
    with pytest.raises(ValueError, match=r'wavelet would spread.*"haar".*n_cells'):
        WaveCluster(wavelet="cdf22").fit(X)


@pytest.mark.parametrize(
    "params",
    [
        *({"n_cells": value} for value in (0, 2.5, "many", [8], [8, 0], 2**30, {0: 8})),
        *({"bounds": value} for value in ((0, 1), [(0, 1)], [(1, 0)] * 2, [(0, np.inf)] * 2, 3)),
        {"bounds": [(7, 8)] * 2},
        {"wavelet": "db9"},
        {"n_levels": 0},
        {"n_levels": 2**62},
        {"quantile": 1.5},
        {"quantile": 0.5, "threshold": 1},
        {"adjacency": "edge"},
        {"min_cluster_size": np.nan},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(params):
    with pytest.raises((ValueError, TypeError), match=next(iter(params))):
        WaveCluster(**params).fit([[0, 0], [1, 1]])


@pytest.mark.parametrize("level", [0, 2, 1.0])
def test_a_bad_level_is_named(level):
    with pytest.raises((ValueError, TypeError), match="level"):
        WaveCluster().fit([[0], [1]]).predict([[0]], level)


@pytest.mark.parametrize("name", ["chameleon_t4_8k", "chameleon_t7_10k", "spiral", "unbalance"])
def test_shapes_at_the_defaults(name):
    rows = real_table(f"shapes/{name}").to_numpy()
    labels, truth = WaveCluster().fit_predict(rows[:, :-1]), rows[:, -1].astype(int)
    assert adjusted_rand_score(truth[truth >= 0], labels[truth >= 0]) > 0.9
