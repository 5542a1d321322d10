import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from coterie import datasets

each_generator = pytest.mark.parametrize("make", [getattr(datasets, n) for n in datasets.__all__])


@each_generator
def test_the_seed_decides_the_rows(make):
    X, labels = make(101, random_state=0)
    assert (X.shape, X.dtype, labels.shape) == ((101, 2), np.float64, (101,))
    assert np.ptp(np.bincount(labels)) == 1
    assert_array_equal(make(101, random_state=0)[0], X)
    assert not np.array_equal(make(101, random_state=1)[0], X)


@each_generator
def test_shuffling_keeps_each_row_with_its_label(make):
    ordered, shuffled = (np.column_stack(make(shuffle=s, random_state=0)) for s in (False, True))
    assert (np.diff(ordered[:, -1]) >= 0).all()
    assert (np.diff(shuffled[:, -1]) < 0).any()
    assert_array_equal(np.unique(ordered, axis=0), np.unique(shuffled, axis=0))


@each_generator
def test_one_row(make):
    assert np.isfinite(make(1)[0]).all()


def test_blobs_have_the_given_sizes_centres_and_spreads():
    sizes, centres, spreads = [4000, 2000], [[0, 5, 1], [-9, 2, 2]], [0.5, 2]
    X, labels = datasets.make_blobs(sizes, centers=centres, cluster_std=spreads, random_state=0)
    assert np.bincount(labels).tolist() == sizes
    for label in (0, 1):
        assert_allclose(X[labels == label].mean(axis=0), centres[label], atol=0.15)
        assert_allclose(X[labels == label].std(axis=0), spreads[label], rtol=0.05)


def test_drawn_centres_lie_in_the_box():
    X, _ = datasets.make_blobs(50, 7, centers=50, cluster_std=0, center_box=(3, 4), random_state=0)
    assert X.shape == (50, 7)
    assert 3 <= X.min() < X.max() <= 4


def test_moons_and_circles_lie_on_their_arcs():
    X, labels = datasets.make_moons()
    assert_allclose(np.hypot(*(X - np.outer(labels, [1, 0.5])).T), 1)
    assert (X[labels == 0, 1] >= 0).all()
    assert (X[labels == 1, 1] <= 0.5).all()
    X, labels = datasets.make_circles(factor=0.3)
    assert_allclose(np.hypot(*X.T), np.where(labels, 0.3, 1))


def test_spiral_arms_are_turned_copies():
    X, _ = datasets.make_spirals(400, arms=4, shuffle=False)
    arms = (X @ [1, 1j]).reshape(4, 100)
    assert_allclose(arms[1:], arms[:-1] * 1j)
    assert abs(arms).max() <= 1


@pytest.mark.parametrize(
    "make", [datasets.make_moons, datasets.make_circles, datasets.make_spirals]
)
def test_noise_is_a_standard_deviation(make):
    clean, noisy = (make(3000, noise=noise, random_state=0)[0] for noise in (None, 0.2))
    assert (noisy - clean).std() == pytest.approx(0.2, rel=0.05)


@pytest.mark.parametrize(
    ("make", "name", "values"),
    [
        (datasets.make_blobs, "n_samples", [0, 2.5, [], [5, -1]]),
        (datasets.make_blobs, "n_features", [0]),
        (datasets.make_blobs, "centers", [0, [[0, np.nan]], [1, 5, 9], [[]]]),
        (datasets.make_blobs, "cluster_std", [-1, np.nan, np.inf, [1, 2]]),
        (datasets.make_blobs, "center_box", [(1,), (2, 1), (0, np.inf)]),
        (datasets.make_moons, "n_samples", [[1, 2, 3]]),
        (datasets.make_moons, "noise", [-1, np.nan, "low"]),
        (datasets.make_circles, "factor", [1, -0.1]),
        (datasets.make_spirals, "arms", [0]),
    ],
)
def test_a_bad_parameter_is_named(make, name, values):
    for value in values:
        with pytest.raises((ValueError, TypeError), match=name):
            make(**{name: value})
