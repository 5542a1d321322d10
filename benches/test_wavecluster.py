"""WaveCluster against a dense grid in NumPy, PyWavelets and SciPy. An answer is the labels."""

from functools import partial

import numpy as np
import pytest

from . import data
from .harness import Peer


def ours(X, **params):
    from coterie import WaveCluster

    return lambda: WaveCluster(**params).fit(X), lambda model: model.labels_


def dense_grid(X, n_cells, threshold, min_cluster_size):
    """`bincount`, PyWavelets' low-pass band along each axis, and `ndimage.label`."""
    import pywt
    from scipy import ndimage

    def fit():
        cells = []
        for column in X.T:
            low = column.min()
            at = (column - low) * (n_cells / (column.max() - low)) + 1e-7
            cells.append(np.minimum(at.astype(np.int32), n_cells - 1))
        shape = (n_cells,) * len(cells)
        band = np.bincount(np.ravel_multi_index(cells, shape), minlength=np.prod(shape))
        band = band.reshape(shape).astype(float)
        for axis in range(band.ndim):
            band = pywt.dwt(band, "bior2.2", "zero", axis)[0] / 2**0.5
        components = ndimage.label(band > threshold, np.ones((3,) * band.ndim))[0]
        labels = components[tuple((at >> 1) + 1 for at in cells)]
        sizes = np.bincount(labels)
        return np.where(sizes >= min_cluster_size, np.arange(len(sizes)) - 1, -1)[labels]

    return fit, lambda labels: labels


def same_partition(X, labels, reference):
    pairs = np.unique((labels.astype(np.int64) << 32) + reference)
    one_to_one = len(pairs) == len(np.unique(labels)) == len(np.unique(reference))
    return None if one_to_one and np.array_equal(labels < 0, reference < 0) else "other clusters"


ROWS = {  # rows, columns, cells, threshold, target
    "10M_2d": (10_000_000, 2, 1024, 2.0001, "1 s"),
    "1M_3d": (1_000_000, 3, 256, 0.0501, ""),
    "10k_2d": (10_000, 2, 400, 0.0501, ""),
}


@pytest.mark.parametrize("row", ROWS)
def test_wavecluster(bench, row):
    n, columns, n_cells, threshold, target = ROWS[row]
    work = f"WaveCluster {n:,} x {columns}, walks, CDF(2,2), {n_cells} cells a side"
    params = {"n_cells": n_cells, "threshold": threshold, "min_cluster_size": 20}
    X, peers = data.walks(n, columns), [Peer("PyWavelets", dense_grid)]
    bench.race(
        work, X, partial(ours, wavelet="cdf22"), peers, same_partition, target=target, **params
    )


def test_wavecluster_growth(bench):
    work = "WaveCluster at its defaults, 2 columns, walks"
    bench.growth(work, partial(data.walks, columns=2), 1_000_000, ours)
