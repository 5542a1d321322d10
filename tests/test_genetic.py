"""Genetic clustering: its operators against their definitions, and known optima."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from coterie import GeneticClustering, KMeans, _core
from coterie.partitioning import _genetic
from tests import naive
from tests.estimators import cloud
from tests.support import assert_same_fit, real

JOB = (None, None, None)
each_method = pytest.mark.parametrize("method", ["kmeans", "bitmap"])


def means_and_cost(X, labels, weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    clusters = range(labels.max() + 1)
    means = np.array([np.average(X[labels == c], 0, weights[labels == c]) for c in clusters])
    return means, weights @ ((X - means[labels]) ** 2).sum(axis=1)


def solution_near(X, centres):
    """A problem, and the solution that k-means' first round makes from these centres."""
    problem = (np.array(X, float), "euclidean"), None, len(centres)
    start = np.array(centres, float), False, 0
    return problem, _core.genetic_populate(problem, 1, start, JOB)[0]


def child(problem, parent, crossover=None, mutation=(0.0, False, 0), kmeans_step=False):
    return _core.genetic_breed(problem, [(parent, crossover)], mutation, kmeans_step, JOB)[0]


def bit_strings(solution):
    labels = solution.labels()
    return ["".join("01"[label == c] for label in labels.tolist()) for c in range(labels.max() + 1)]


def test_the_crossover_of_eight_items():
    problem, parent = solution_near(np.c_[[0, 1, 0, 2, 0, 1, 2, 2]], [[0], [1], [2]])
    assert bit_strings(parent) == ["10101000", "01000100", "00010011"]
    crossed = child(problem, parent, ([0, 2], 4))
    assert bit_strings(crossed) == ["10100011", "01000100", "00011000"]
    assert crossed.cost == 6


def test_a_crossover_that_would_empty_a_cluster_is_rejected():
    problem, parent = solution_near(np.c_[[0, 0, 1, 1]], [[0], [1]])
    assert child(problem, parent, ([0, 1], 2)).labels().tolist() == [0, 0, 1, 1]


def test_a_uniform_mutation_moves_its_share_of_rows_to_any_other_cluster():
    problem, parent = solution_near(np.arange(40_000)[:, None] % 3, [[0], [1], [2]])
    steps = (child(problem, parent, mutation=(0.2, False, 1)).labels() - parent.labels()) % 3
    assert_allclose(np.bincount(steps) / len(steps), [0.8, 0.1, 0.1], atol=0.007)


def test_a_guided_mutation_prefers_near_clusters():
    problem, parent = solution_near(np.tile([0, 4, 10], 30_000)[:, None], [[0], [4], [10]])
    labels = child(problem, parent, mutation=(1.0, True, 1)).labels()
    for first, distances in enumerate(np.array([[0, 4, 10], [4, 0, 6], [10, 6, 0]])):
        odds = 1.01 * distances.max() - distances
        assert_allclose(np.bincount(labels[first::3]) / 30_000, odds / odds.sum(), rtol=0.25)
        assert_allclose(np.bincount(labels[first::3]) / 30_000, odds / odds.sum(), atol=0.01)


@pytest.mark.parametrize("width", [2, 40])
def test_the_kmeans_step_gives_rows_to_the_parents_means(width):
    X = cloud(500, width).round()
    problem, parent = solution_near(X, cloud(6, width, seed=1) / 4)
    expected = naive.distances(X, parent.means().reshape(6, -1)).argmin(axis=1)
    assert_array_equal(child(problem, parent, kmeans_step=True).labels(), expected)


def test_an_empty_cluster_takes_the_furthest_row_of_the_costliest():
    X, refills = cloud(200, 2), 0
    problem = (X, "euclidean"), None, 12
    for parent in _core.genetic_populate(problem, 10, (None, False, 0), JOB):
        D = naive.distances(X, parent.means().reshape(12, 2), "sqeuclidean")
        labels, squared = D.argmin(axis=1), D.min(axis=1)
        for empty in np.setdiff1d(np.arange(12), labels):
            costliest = (np.bincount(labels, squared) * (np.bincount(labels) > 1)).argmax()
            row = (squared * (labels == costliest)).argmax()
            labels[row], squared[row], refills = empty, 0, refills + 1
        assert_array_equal(child(problem, parent, kmeans_step=True).labels(), labels)
    assert refills > 3


@pytest.mark.parametrize("guided", [False, True])
@pytest.mark.parametrize("shape", [(12, 1, 9), (300, 5, 7), (70_000, 32, 3)], ids=str)
def test_every_solution_is_a_partition_with_its_true_cost(guided, shape):
    n_rows, width, n_clusters = shape
    X, weights = cloud(n_rows, width).round(), np.arange(n_rows) % 7 / 2
    problem = (X, "euclidean"), weights, n_clusters
    population = _core.genetic_populate(problem, 2, (None, guided, 0), JOB)
    for seed in range(3 if n_rows > 1000 else 20):
        for solution in population:
            labels = solution.labels()
            assert np.unique(labels[weights > 0]).tolist() == list(range(n_clusters))
            means, cost = means_and_cost(X, labels, weights)
            assert_allclose(solution.means(), means.ravel(), atol=1e-12)
            assert solution.cost == pytest.approx(cost)
        plans = [(parent, ([0, 1 + seed % 2], n_rows // 2)) for parent in population]
        population = _core.genetic_breed(problem, plans, (0.3, guided, seed), guided, JOB)


def test_selection_follows_fitness_not_raw_cost():
    rng, costs = np.random.default_rng(0), np.tile(1e6 + np.array([0.0, 1, 2, 3]), 10_000)
    fitness = costs.mean() + 2 * costs.std() - costs[:4]
    drawn = np.bincount(_genetic._by_fitness(costs, rng) % 4) / len(costs)
    assert_allclose(drawn, fitness / fitness.sum(), atol=0.01)
    drawn = np.bincount(_genetic._by_tournament(costs, rng) % 4) / len(costs)
    assert_allclose(drawn, np.array([7, 5, 3, 1]) / 16, atol=0.01)


def evolved(X, n_clusters, method, seed=0, sample_weight=None, **params):
    """A fit that owes nothing to k-means++ or to a finishing run of k-means."""
    params = {"init": "random-partition", "refine": False, "random_state": seed} | params
    return GeneticClustering(n_clusters, method=method, **params).fit(X, None, sample_weight)


@each_method
def test_nine_numbers_reach_their_optimum(method):
    model = evolved(np.c_[[2, 4, 10, 12, 3, 20, 30, 11, 25]], 2, method)
    assert (model.inertia_, sorted(model.cluster_centers_.ravel())) == (150, [7, 25])


@each_method
@pytest.mark.parametrize(("n_rows", "n_clusters"), [(10, 2), (7, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_small_tables_reach_the_optimum_of_brute_force(method, n_rows, n_clusters, seed):
    X, weights = cloud(n_rows, 2, seed).round(1), 1.0 + np.arange(n_rows) % (1 + seed)
    others = itertools.product(range(n_clusters), repeat=n_rows - 1)
    every = [np.array([0, *labels]) for labels in others if len({0, *labels}) == n_clusters]
    optimum = min(means_and_cost(X, labels, weights)[1] for labels in every)
    assert evolved(X, n_clusters, method, seed, weights).inertia_ == pytest.approx(optimum)


@pytest.mark.parametrize(
    ("method", "params"), [("kmeans", {}), ("bitmap", {"max_iter": 2000, "n_iter_no_change": 100})]
)
def test_iris_reaches_its_optimum(method, params):
    model = evolved(real("tables/iris", 4), 3, method, **params)
    assert model.inertia_ == pytest.approx(78.85144, abs=1e-5)


@each_method
def test_the_best_is_never_lost_and_a_stall_ends_the_run(method):
    X = cloud(60, 2)
    model = evolved(X, 4, method, max_iter=5000, n_iter_no_change=7, population_size=8)
    history = model.inertia_history_
    assert len(history) == model.n_iter_ + 1
    assert (np.diff(history) <= 0).all()
    assert history[-9] > history[-8] == history[-1] == model.inertia_
    means, cost = means_and_cost(X, model.labels_)
    assert_allclose(model.cluster_centers_, means)
    assert model.inertia_ == pytest.approx(cost)
    assert evolved(X, 4, method, max_iter=3).n_iter_ == 3


def test_the_defaults_beat_one_run_of_kmeans():
    X = cloud(500, 4)
    runs = [KMeans(12, random_state=seed).fit(X).inertia_ for seed in range(10)]
    assert GeneticClustering(12, random_state=0).fit(X).inertia_ < min(runs)


@each_method
@pytest.mark.parametrize("refine", [True, False])
def test_few_distinct_rows_give_fewer_clusters_and_a_warning(method, refine):
    X = np.repeat([[0.0], [1], [5]], [50, 3, 1], axis=0)
    with pytest.warns(UserWarning, match="3 distinct rows"):
        model = GeneticClustering(5, method=method, refine=refine, random_state=0).fit(X)
    assert (sorted(model.cluster_centers_.ravel()), model.inertia_) == ([0, 1, 5], 0)


@each_method
def test_a_row_without_weight_founds_no_cluster(method):
    X, weights = np.c_[[0, 2, 900]], [5, 5, 0]
    for seed in range(5):
        assert sorted(evolved(X, 2, method, seed, weights).cluster_centers_.ravel()) == [0, 2]
    with pytest.raises(ValueError, match=r"n_clusters is 3.*rows that count"):
        evolved(X, 3, method, sample_weight=weights)


@each_method
@pytest.mark.parametrize("shape", [(20_000, 3), (70_000, 32)], ids=["by child", "by row"])
def test_same_bits_for_any_n_jobs(method, shape):
    X = cloud(*shape)
    first, *others = (
        evolved(X, 5, method, population_size=3, max_iter=2, n_jobs=n_jobs) for n_jobs in (1, 2, 7)
    )
    for other in others:
        assert_same_fit(other, first)
