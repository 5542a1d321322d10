"""Genetic clustering. Selection, schedule and stopping are here; the core visits the rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from coterie import _core, _input, _parameters
from coterie._centres import CentreModel
from coterie._types import Array, Job, RandomState, Space
from coterie.partitioning._kmeans import KMeans

Population = list[_core.Solution]

#: A solution this many standard deviations worse than the mean has no children.
_TRUNCATION = 2.0

_GUIDED_MUTATION_RATE = 0.05


class GeneticClustering(CentreModel):
    """The clusters of least squared distance to their means, by evolving a population.

    It costs far more than one run of `KMeans`, and can leave a local optimum where that stays.
    `transform` gives the distance from each row to each centre.

    Parameters
    ----------
    n_clusters : int, default=8
        Clusters to find. With fewer distinct rows there are fewer, and a warning.
    method : {"kmeans", "bitmap"}, default="kmeans"
        "kmeans" is genetic k-means: parents are drawn by fitness, rows mutate towards near
        clusters, and each child takes one k-means step. Under "bitmap", parents win tournaments,
        two of their clusters exchange the tails of their strings of bits, and rows mutate at
        random; it moves about one row a generation, so it suits small tables only.
    init : {"auto", "k-means++", "random-partition"} or array, default="auto"
        The first solutions: each from its own k-means++ start, random partitions, or all from the
        given centres. "auto" is k-means++ for "kmeans" and random partitions for "bitmap".
    population_size : int, default=50
        Solutions in a generation.
    max_iter : int, default=100
        The most generations.
    n_iter_no_change : int, default=20
        Stops after this many generations without a better solution.
    mutation_rate : float, optional
        The probability that a row mutates: by default 0.05 for "kmeans" and 1/n for "bitmap".
    refine : bool, default=True
        Whether k-means finishes the best solution, so that each row is with its nearest centre.
        Without it, `predict` may differ from ``labels_``.
    random_state : int, RandomState or Generator, optional
        Decides every draw.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The means, in the precision of the data.
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row.
    inertia_ : float
        The weighted sum of squared distances to the means.
    inertia_history_ : ndarray of shape (n_iter_ + 1,)
        The least inertia so far: at the start, and after each generation.
    n_iter_ : int
        Generations bred.

    Examples
    --------
    >>> from coterie import GeneticClustering
    >>> X = [[2], [4], [10], [12], [3], [20], [30], [11], [25]]
    >>> model = GeneticClustering(2, random_state=0).fit(X)
    >>> sorted(model.cluster_centers_.tolist()), model.inertia_
    ([[7.0], [25.0]], 150.0)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        method: str = "kmeans",
        init: str | Any = "auto",
        population_size: int = 50,
        max_iter: int = 100,
        n_iter_no_change: int = 20,
        mutation_rate: float | None = None,
        refine: bool = True,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.init = init
        self.population_size = population_size
        self.max_iter = max_iter
        self.n_iter_no_change = n_iter_no_change
        self.mutation_rate = mutation_rate
        self.refine = refine
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Finds the clusters of the rows of `X`, each counted `sample_weight` times."""
        n_clusters = _parameters.count("n_clusters", self.n_clusters)
        refine = _parameters.switch("refine", self.refine)
        rows, names = _input.numeric(X)
        weights = _input.weights(sample_weight, len(rows))

        problem = (rows, "euclidean"), weights, n_clusters
        best, history = self._run(self._evolve, problem, len(rows), names=names)
        centres, labels, inertia = best.means().reshape(n_clusters, -1), best.labels(), best.cost
        # At no cost, k-means only joins the clusters that are copies of one row.
        if refine or inertia == 0:
            # A finishing run needs no luck, and must not draw from NumPy's global generator.
            kmeans = KMeans(n_clusters, init=centres, tol=0.0, random_state=0, n_jobs=self.n_jobs)
            kmeans.fit(rows, sample_weight=weights)
            centres, labels, inertia = kmeans.cluster_centers_, kmeans.labels_, kmeans.inertia_
        else:
            _input.warn_if_distances(rows)

        self.cluster_centers_ = centres.astype(rows.dtype, copy=False)
        self.labels_, self.inertia_, self._metric = labels, inertia, "euclidean"
        self.inertia_history_, self.n_iter_ = np.array(history), len(history) - 1
        self._remember_columns(rows.shape[1], names)
        return self

    def _evolve(
        self, problem: tuple[Space, Array | None, int], n_rows: int, job: Job
    ) -> tuple[_core.Solution, list[float]]:
        """The best solution ever seen, and its cost generation by generation."""
        is_bitmap = _parameters.choice("method", self.method, ("kmeans", "bitmap")) == "bitmap"
        size = _parameters.count("population_size", self.population_size)
        max_iter = _parameters.count("max_iter", self.max_iter)
        patience = _parameters.count("n_iter_no_change", self.n_iter_no_change)
        rate = 1 / n_rows if is_bitmap else _GUIDED_MUTATION_RATE
        if self.mutation_rate is not None:
            rate = _parameters.number("mutation_rate", self.mutation_rate)
        threads, show, names = job
        rng = np.random.default_rng(_parameters.seed(self.random_state))
        breeder = _Breeder(problem, n_rows, rate, rng, (threads, None, names))
        next_generation = breeder.by_crossover if is_bitmap else breeder.by_kmeans

        population = breeder.populate(size, *self._start(is_bitmap, names))
        best = min(population, key=_cost)
        history = [best.cost]
        for generation in range(1, max_iter + 1):
            if show:
                show("generations", generation - 1, max_iter)
            population = next_generation(population)
            best = min(best, *population, key=_cost)
            history.append(best.cost)
            if generation >= patience and best.cost == history[generation - patience]:
                break
        return best, history

    def _start(self, is_bitmap: bool, names: Array | None) -> tuple[Array | None, bool]:
        """The given centres, and whether to use k-means++ without any."""
        if not isinstance(self.init, str):
            return _input.numeric(self.init, names, "init")[0], False
        init = _parameters.choice("init", self.init, ("auto", "k-means++", "random-partition"))
        return None, init == "k-means++" or (init == "auto" and not is_bitmap)


@dataclass(frozen=True)
class _Breeder:
    """Makes each generation from the one before."""

    problem: tuple[Space, Array | None, int]
    n_rows: int
    mutation_rate: float
    rng: np.random.Generator
    job: Job

    def populate(self, size: int, centres: Array | None, plus_plus: bool) -> Population:
        start = centres, plus_plus, self._seed()
        return _core.genetic_populate(self.problem, size, start, self.job)

    def by_kmeans(self, population: Population) -> Population:
        """Genetic k-means (Krishna and Murty 1999): children replace their parents."""
        parents = [population[at] for at in _by_fitness(_costs(population), self.rng)]
        return self._breed(parents, mutation_rate=self.mutation_rate, kmeans=True)

    def by_crossover(self, population: Population) -> Population:
        """The bit-map form (Dunham 2003): a change is kept only if it lowers the cost."""
        costs = _costs(population)
        chosen = _by_tournament(costs, self.rng)
        chosen[0] = costs.argmin()
        parents = [population[at] for at in chosen]
        if (n_clusters := self.problem[2]) > 1:
            first = self.rng.integers(n_clusters, size=len(parents))
            second = (first + self.rng.integers(1, n_clusters, len(parents))) % n_clusters
            cuts = self.rng.integers(1, self.n_rows, len(parents))
            crossovers = zip(np.column_stack([first, second]).tolist(), cuts.tolist(), strict=True)
            parents = _better(parents, self._breed(parents, crossovers=list(crossovers)))
        return _better(parents, self._breed(parents, mutation_rate=self.mutation_rate))

    def _breed(
        self,
        parents: Population,
        crossovers: Sequence[tuple[list[int], int] | None] = (),
        mutation_rate: float = 0.0,
        kmeans: bool = False,
    ) -> Population:
        """A child of each parent. With `kmeans`, distances guide mutations and a step follows."""
        plans = list(zip(parents, crossovers or [None] * len(parents), strict=True))
        mutation = mutation_rate, kmeans, self._seed()
        return _core.genetic_breed(self.problem, plans, mutation, kmeans, self.job)

    def _seed(self) -> int:
        return int(self.rng.integers(2**63))


def _cost(solution: _core.Solution) -> float:
    return solution.cost


def _costs(population: Population) -> Array:
    return np.array([solution.cost for solution in population])


def _better(parents: Population, children: Population) -> Population:
    return [min(pair, key=_cost) for pair in zip(parents, children, strict=True)]


def _by_fitness(costs: Array, rng: np.random.Generator) -> Array:
    """Parents drawn in proportion to fitness: how far a cost is below a poor one of its time."""
    # Scaled, so that the squares in the deviation neither overflow nor vanish.
    costs = costs / (costs.max() or 1.0)
    fitness = (costs.mean() + _TRUNCATION * costs.std() - costs).clip(min=0)
    shares = fitness / fitness.sum() if fitness.any() else None
    return rng.choice(len(costs), len(costs), p=shares)


def _by_tournament(costs: Array, rng: np.random.Generator) -> Array:
    """Parents that are each the better of two drawn at random."""
    first, second = rng.integers(len(costs), size=(2, len(costs)))
    return np.asarray(np.where(costs[second] < costs[first], second, first))
