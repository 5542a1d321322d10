"""DENCLUE against plain sums and plain climbs, maxima on a fine grid, and KernelDensity."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.neighbors import KernelDensity

from coterie import DENCLUE, datasets
from coterie.metrics import adjusted_rand_score
from tests.support import assert_same_partition, real


def sample(seed, n_rows, width):
    """Groups that touch, with copies of rows, and weights of which some are zero."""
    rng = np.random.default_rng(seed)
    X = rng.normal(0, 3, (5, width))[rng.integers(5, size=n_rows)]
    X += rng.normal(0, width**-0.5, X.shape)
    X[-10:] = X[:10]
    return X, rng.integers(0, 4, n_rows) / 2


def influences(places, X, weights, bandwidth):
    return weights * np.exp(-cdist(places, X, "sqeuclidean") / (2 * bandwidth**2))


def naive_tops(places, X, weights, bandwidth):
    places, moving = places.copy(), np.arange(len(places))
    while len(moving):
        terms = influences(places[moving], X, weights, bandwidth)
        means = terms @ X / terms.sum(axis=1, keepdims=True)
        has_moved = abs(means - places[moving]).max(axis=1) > 1e-8
        places[moving], moving = means, moving[has_moved]
    return places


@pytest.mark.parametrize("width", [1, 2, 3, 9, 70])
@pytest.mark.parametrize(("cell_size", "share"), [(0, 0.99), (0.25, 0.95)])
def test_rows_reach_the_tops_of_plain_climbs(width, cell_size, share):
    X, weights = sample(width, 300, width)
    model = DENCLUE(0.45, shape="centred", cell_size=cell_size).fit(X, sample_weight=weights)
    new = X[:100] + 0.05
    tops = naive_tops(np.vstack([X, new]), X, weights, 0.45)
    gaps = np.linalg.norm(model.attractors_[model.attractor_indices_] - tops[:300], axis=1)
    assert np.mean(gaps < (0.05 if cell_size else 1e-3)) >= share
    nearest = cdist(tops[300:], model.attractors_).argmin(axis=1)
    assert np.mean(model.predict(new) == model.attractor_labels_[nearest]) >= share
    assert_allclose(model.attractor_densities_, model.density(model.attractors_), rtol=1e-5)
    assert (model.attractor_densities_[model.attractor_indices_] >= model.density(X) - 1e-4).all()


@pytest.mark.parametrize(("a", "tops"), [(0.5, [0]), (1, [0]), (2, [-1.998651, 1.998651])])
def test_two_rows_have_two_attractors_if_over_two_bandwidths_apart(a, tops):
    model = DENCLUE(1, tol=1e-7).fit([[-a], [a]])
    assert_allclose(model.attractors_[:, 0], tops, atol=0.01 if a == 1 else 1e-6)


def test_a_saddle_is_no_attractor():
    X = [[-2, 0], [2, 0], [0, 0], [0, 1]]
    model = DENCLUE(1).fit(X, sample_weight=[10, 10, 0.1, 0.1])
    assert_allclose(abs(model.attractors_), [[2, 0], [2, 0]], atol=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_attractors_and_clusters_are_those_of_a_fine_grid(seed):
    X, _ = sample(seed, 200, 2)
    axes = [
        np.arange(low - 1, high + 1, 0.04) for low, high in zip(X.min(0), X.max(0), strict=True)
    ]
    along = [influences(axes[at][:, None], X[:, [at]], 1, 0.3) for at in range(2)]
    surface = along[0] @ along[1].T
    peaks = np.argwhere((surface == ndimage.maximum_filter(surface, 7)) & (surface > 0.9))
    peaks = np.column_stack([axes[at][peaks[:, at]] for at in range(2)])
    for level in (0.5, 2.5, 6):
        model = DENCLUE(0.3, noise_level=level, cell_size=0).fit(X)
        assert cdist(peaks, model.attractors_).min(axis=1).max() < 0.1
        pixels = np.round((model.attractors_ - X.min(0) + 1) / 0.04).astype(int)
        regions = ndimage.label(surface >= level)[0][tuple(pixels.T)] - 1
        assert_same_partition(model.attractor_labels_, regions)


@pytest.mark.parametrize("width", [1, 2, 5, 70])
def test_the_density_is_within_its_bound(width):
    X, weights = sample(0, 2000, width)
    places = np.vstack([X[:50], X[:50] + 0.3, X[:5] * 1e3, X[:5] * 1e12])
    exact = logsumexp(-cdist(places, X, "sqeuclidean") / 0.5, axis=1, b=weights)
    model = DENCLUE(0.5, cell_size=0).fit(X, sample_weight=weights)
    volume = np.log(weights.sum()) + width * np.log(0.5 * np.sqrt(2 * np.pi))
    assert_allclose(model.score_samples(places) + volume, exact, rtol=1e-12, atol=1e-5)
    binned = DENCLUE(0.5).fit(X, sample_weight=weights).density(places)
    near = (cdist(places, X) < 0.5 * (6 + 0.25 * width**0.5)) @ weights
    assert (abs(binned - np.exp(exact)) <= near * width / 128 + 1e-4).all()
    assert_allclose(binned[:50], np.exp(exact[:50]), rtol=0.02)


def test_scores_are_those_of_kernel_density():
    X, _ = sample(1, 500, 3)
    expected = KernelDensity(bandwidth=0.7).fit(X).score_samples(X + 0.1)
    assert_allclose(DENCLUE(0.7, cell_size=0).fit(X).score_samples(X + 0.1), expected, atol=1e-6)


@pytest.mark.parametrize("shape", ["arbitrary", "centred"])
def test_noise_goes_by_the_attractor_and_grows_with_the_level(shape):
    X, _ = sample(2, 400, 2)
    was_noise = np.zeros(len(X), bool)
    for level in (0.5, 2, 5, 12, 1000):
        model = DENCLUE(0.25, noise_level=level, shape=shape).fit(X)
        is_noise = model.labels_ < 0
        assert_array_equal(is_noise, model.attractor_densities_[model.attractor_indices_] < level)
        assert is_noise[was_noise].all()
        was_noise = is_noise
    assert was_noise.all()


def test_the_automatic_values_follow_their_rules():
    X = np.random.default_rng(0).normal(size=(225, 3))
    model = DENCLUE(cell_size=0).fit(X)
    assert model.bandwidth_ == pytest.approx(np.median(np.sort(cdist(X, X))[:, 15]) / 2)
    assert model.noise_level_ == pytest.approx(0.8 * np.median(model.density(X)))


def test_units_weights_order_and_outliers_do_not_sway_the_defaults():
    X, truth = datasets.make_moons(900, noise=0.06, random_state=0)
    labels = DENCLUE().fit_predict(X)
    for scale in (1e-60, 1e-3, 1e60):
        assert_array_equal(DENCLUE().fit_predict(X * scale), labels)
        assert_array_equal(DENCLUE().fit_predict(X, sample_weight=scale), labels)
    assert_array_equal(DENCLUE().fit_predict(X[::-1])[::-1], labels)
    found = DENCLUE().fit_predict(np.vstack([[-1e30, 1e30], X]))
    assert found[0] == -1
    assert adjusted_rand_score(truth, found[1:]) > 0.9


@pytest.mark.parametrize("name", ["chameleon_t4_8k", "chameleon_t7_10k", "aggregation", "s1"])
def test_the_defaults_find_known_shapes(name):
    rows = real(f"shapes/{name}", 3)
    scored, labels = rows[:, 2] >= 0, DENCLUE().fit_predict(rows[:, :2])
    assert adjusted_rand_score(rows[scored, 2], labels[scored]) > 0.9


def test_the_defaults_keep_groups_apart_on_many_columns():
    X, truth = datasets.make_blobs(1500, 50, centers=8, cluster_std=4, random_state=0)
    assert adjusted_rand_score(truth, DENCLUE().fit_predict(X)) > 0.99


def test_constant_columns_do_not_change_the_shape():
    X, _ = datasets.make_moons(500, noise=0.06, random_state=0)
    assert_array_equal(DENCLUE().fit_predict(np.pad(X, [(0, 0), (0, 4)])), DENCLUE().fit_predict(X))


def test_a_climb_that_is_cut_short_warns():
    with pytest.warns(UserWarning, match="max_iter=1 "):
        assert DENCLUE(max_iter=1).fit(sample(0, 100, 2)[0]).n_iter_ == 1


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("bandwidth", [0, -1, np.nan, np.inf, 1e-120, "scott", None]),
        ("noise_level", [0, -1, np.nan, np.inf, "low"]),
        ("cell_size", [-1, 2, np.nan, "auto"]),
        ("shape", ["round", None]),
    ],
)
def test_a_bad_parameter_is_named(name, values):
    for value in values:
        with pytest.raises((ValueError, TypeError), match=name):
            DENCLUE(**{name: value}).fit([[0], [1]])
