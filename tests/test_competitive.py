"""Competitive learning. test_online.py checks its single passes."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from coterie import CompetitiveLearning, KMeans
from tests.estimators import blobs, cloud
from tests.support import assert_same_fit, assert_same_partition
from tests.test_online import naive_pass


def patterns(n_rows=300, seed=0):
    """Three groups that each favour their own ten of thirty columns, and each row's group."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=n_rows)
    chances = np.where(np.arange(30) // 10 == truth[:, None], 0.8, 0.05)
    return rng.random(chances.shape) < chances, truth


def test_a_pair_of_rates_may_be_an_array():
    X, rates = blobs(60), ((0.5, 0.1), np.array([0.5, 0.1]))
    fits = [CompetitiveLearning(3, learning_rate=pair, random_state=0).fit(X) for pair in rates]
    assert_array_equal(fits[0].cluster_centers_, fits[1].cluster_centers_)


def test_the_worked_example():
    model = CompetitiveLearning(2, init=[[0], [10]], learning_rate=0.5, max_iter=1, shuffle=False)
    model.fit([[2], [8], [4]])
    assert model.cluster_centers_.tolist() == [[2.5], [9]]
    assert (model.labels_.tolist(), model.wins_.tolist()) == ([0, 1, 0], [2, 1])
    assert (model.inertia_, model.mean_error_) == (3.5, 3.5 / 3)


@pytest.mark.parametrize("form", ["prototype", "binary"])
@pytest.mark.parametrize("remedy", ["ignore", "leaky", "frequency"])
def test_a_fit_is_one_naive_run_with_a_falling_rate(form, remedy):
    binary = form == "binary"
    X = patterns(90)[0] * 1.0 if binary else cloud(90, 5).round()
    start = np.random.default_rng(1).dirichlet(np.ones(X.shape[1]), 6)
    model = CompetitiveLearning(6, form=form, dead_units=remedy, init=start, shuffle=False)
    model.set_params(max_iter=4).fit(X)
    rule, order = (0.01 * (remedy == "leaky"), remedy == "frequency", binary), [*range(90)] * 4
    units, wins = naive_pass(X, np.ones(90), start, np.zeros(6), order, (0.5, 0.01), rule)
    costs = 1 - X @ units.T if binary else np.square(X[:, None] - units).sum(axis=2)
    assert_allclose(model.cluster_centers_, units, atol=1e-12)
    assert_allclose(model.wins_, wins / 4)
    assert_array_equal(model.labels_, costs.argmin(axis=1))
    assert_allclose([model.inertia_, -model.score(X)], costs.min(axis=1).sum())


def test_a_streams_units_are_the_means_of_the_rows_that_they_won():
    X, weights = cloud(200, 3), np.random.default_rng(0).uniform(0.1, 9, 200)
    model, units, winners = CompetitiveLearning(4, init=X[:4], dead_units="ignore"), X[:4], []
    for row, weight in zip(X, weights, strict=True):
        winners.append(np.square(units - row).sum(axis=1).argmin())
        units = model.partial_fit([row], sample_weight=[weight]).cluster_centers_
    won = weights * (np.arange(4)[:, None] == winners)
    assert_allclose(units, won @ X / won.sum(axis=1, keepdims=True))
    assert_allclose(model.wins_, won.sum(axis=1))


def test_batches_follow_the_schedule_of_a_fit_and_then_keep_its_last_rate():
    X = cloud(100, 2)
    settings = {"init": X[:3], "learning_rate": (0.5, 0.1), "max_iter": 3, "shuffle": False}
    model = CompetitiveLearning(3, **settings).partial_fit(X).partial_fit(X).partial_fit(X)
    units = CompetitiveLearning(3, **settings).fit(X).cluster_centers_
    assert_array_equal(model.cluster_centers_, units)
    steady = CompetitiveLearning(3, init=units, learning_rate=0.1, shuffle=False).partial_fit(X)
    assert_allclose(model.partial_fit(X).cluster_centers_, steady.cluster_centers_)


@pytest.mark.parametrize("layers", [(), [[3, 4], [3]]])
def test_a_saved_stream_goes_on_as_if_never_saved(layers):
    X = blobs(300)
    model = CompetitiveLearning(3, hidden_layers=layers, random_state=0).partial_fit(X[:100])
    twin = pickle.loads(pickle.dumps(model))
    assert_array_equal(
        twin.partial_fit(X[100:]).cluster_centers_, model.partial_fit(X[100:]).cluster_centers_
    )
    assert_same_partition(model.predict(X), KMeans(3, random_state=0).fit_predict(X))


def test_a_unit_that_misses_a_batch_stays_but_one_that_never_won_is_revived():
    model = CompetitiveLearning(3, init=[[0], [10], [1000]]).partial_fit([[0], [10]])
    assert model.cluster_centers_.tolist() == [[0], [10], [1000]]
    assert_allclose(model.partial_fit([[-2]]).cluster_centers_, [[-1], [10], [1000]])
    model.partial_fit([[-1]] * 397 + [[-5]])
    assert_allclose(model.cluster_centers_, [[-1.01], [10], [-5]])


@pytest.mark.parametrize(
    ("remedy", "passes", "alive"),
    [
        ("ignore", 50, 1),
        ("revive", 1, 3),
        ("revive", 50, 3),
        ("leaky", 50, 3),
        ("frequency", 50, 3),
    ],
)
def test_remedies_bring_in_units_that_start_far_away(remedy, passes, alive):
    start = [[5] * 4, [60] * 4, [70] * 4]
    model = CompetitiveLearning(3, init=start, dead_units=remedy, max_iter=passes, random_state=0)
    assert len(np.unique(model.fit_predict(blobs()))) == alive


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("form", ["prototype", "binary"])
def test_the_default_leaves_no_dead_unit(form, seed):
    rows = cloud(25, 30, seed)
    rows = rows.argsort(axis=1) < 8 if form == "binary" else rows[:, :2]
    X, weights = rows.repeat([400] + [1] * 24, axis=0), np.arange(424) % 9 > 0
    model = CompetitiveLearning(18, form=form, init="random", max_iter=2, random_state=seed)
    assert np.unique(model.fit(X, sample_weight=weights).labels_[weights]).tolist() == [*range(18)]


@pytest.mark.parametrize("form", ["prototype", "binary"])
def test_too_few_distinct_rows_give_fewer_units_and_a_warning(form):
    X = np.eye(3).repeat([50, 3, 1], axis=0)
    with pytest.warns(UserWarning, match="there are 3 clusters"):
        model = CompetitiveLearning(5, form=form, random_state=0).fit(X)
    assert sorted(np.bincount(model.labels_)) == [1, 3, 50]


@pytest.mark.parametrize("n_rows", [600, 40_000])
def test_sorted_rows_end_in_the_hull_and_near_the_inertia_of_kmeans(n_rows):
    X = np.random.default_rng(0).random((n_rows, 3))
    X = X[X[:, 0].argsort()]
    model = CompetitiveLearning(8, random_state=0).fit(X)
    assert 0 < model.cluster_centers_.min() < model.cluster_centers_.max() < 1
    assert model.inertia_ < 1.05 * KMeans(8, random_state=0).fit(X).inertia_


def test_weights_have_no_unit_and_a_heavy_row_pulls_by_its_share():
    X, weights = cloud(2000, 2), np.ones(2000)
    X[0], weights[0] = 4, 2000
    model, scaled = (
        CompetitiveLearning(1, random_state=0).fit(X, sample_weight=weights * unit)
        for unit in (1, 2.0**40)
    )
    assert_allclose(model.cluster_centers_, 2, atol=0.5)
    assert_array_equal(model.cluster_centers_, scaled.cluster_centers_)


def test_the_binary_form_finds_patterns_keeps_its_sums_and_skips_zeros():
    X, truth = patterns()
    X[:5] = False
    model = CompetitiveLearning(3, form="binary", random_state=0).fit(X)
    assert_allclose(model.cluster_centers_.sum(axis=1), 1)
    assert model.cluster_centers_.min() >= 0
    assert (model.labels_[:5] == -1).all()
    assert_same_partition(model.labels_[5:], truth[5:])
    assert_array_equal(model.set_params(form="prototype").predict(X), model.labels_)
    before = model.cluster_centers_
    assert_array_equal(model.partial_fit(X[:5]).cluster_centers_, before)


def test_the_binary_form_refuses_other_rows():
    model = CompetitiveLearning(2, form="binary")
    for call in (model.fit, model.fit(np.eye(2)).predict, model.partial_fit):
        with pytest.raises(ValueError, match=r"row 1, column 0 is 0.5.*only 0 and 1"):
            call([[0, 1], [0.5, 1]])
    with pytest.raises(ValueError, match="all zeros"):
        model.fit(np.zeros((4, 2)))


@pytest.mark.parametrize("form", ["prototype", "binary"])
def test_each_layer_answers_the_outputs_of_the_one_below(form):
    X, truth = patterns()
    settings = {"form": form, "hidden_layers": [[3, 3, 4, 5], [3, 3]], "random_state": 0}
    model, inputs = CompetitiveLearning(3, **settings).fit(X), X * 1.0
    layers = [*model.hidden_weights_, [model.cluster_centers_]]
    assert [[len(units) for units in layer] for layer in layers] == [[3, 3, 4, 5], [3, 3], [3]]
    for layer, outputs in zip(layers, model.outputs(X), strict=True):
        if form == "prototype" and layer is layers[0]:
            costs = [np.square(inputs[:, None] - units).sum(axis=2) for units in layer]
        else:
            costs = [-inputs @ units.T for units in layer]
        inputs = np.hstack([np.eye(cost.shape[1])[cost.argmin(axis=1)] for cost in costs])
        assert_array_equal(outputs, inputs)
    assert_array_equal(model.labels_, inputs.argmax(axis=1))
    assert_array_equal(model.predict(X), model.labels_)
    assert_same_partition(model.labels_, truth)
    serial = CompetitiveLearning(3, n_jobs=1, **settings).fit(X)
    del model.hidden_weights_, serial.hidden_weights_
    assert_same_fit(serial, model)


@pytest.mark.parametrize(
    "settings",
    [
        *({"learning_rate": rate} for rate in (0, 1.5, np.nan, "fast", (0.5,), (0.5, -1), None)),
        *({"hidden_layers": sizes} for sizes in (3, [3, 3], [[]], [[0]], [[2.5]], [[999]], "ab")),
        {"form": "dot"},
        {"dead_units": None},
        {"shuffle": "yes"},
        {"leak": 2, "dead_units": "leaky"},
        {"init": np.ones((2, 4))},
        {"init": np.full((3, 4), np.nan)},
        {"init": np.ones((3, 4)), "hidden_layers": [[3]]},
        {"init": -np.ones((3, 4)), "form": "binary"},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises((ValueError, TypeError), match=next(iter(settings))):
        CompetitiveLearning(3, **settings).fit(blobs() > 4)


def test_a_first_batch_of_one_row_does_not_spoil_a_stream():
    centres = np.array([[0, 0], [20, 0], [0, 20], [20, 20], [40, 40]])
    X = np.tile(centres, (20, 1)) + np.random.default_rng(0).normal(size=(100, 2))
    model = CompetitiveLearning(5, random_state=0).partial_fit(X[:1].repeat(100, axis=0))
    assert np.bincount(model.partial_fit(X).labels_).tolist() == [20] * 5
