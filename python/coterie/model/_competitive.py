"""Competitive learning (Rumelhart and Zipser 1985; MacQueen 1967; Ahalt and others 1990)."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from coterie import _core, _input, _job, _parameters
from coterie._base import Clusterer, WeightedPartialFit, WeightedScore
from coterie._engines import require_one_batch
from coterie._predictions import by_partition
from coterie._types import Array, RandomState
from coterie._warn import warn, warn_if_fewer
from coterie.model import _schedule
from coterie.model._competition import Group, Inputs, Rate

_USUAL_RATE = (0.5, 0.01)
#: "auto" makes passes until the mean unit has seen this many rows, within these limits.
_ROWS_PER_UNIT, _FEWEST_PASSES, _MOST_PASSES = 20_000, 5, 50
#: Wins of the mean unit before a stream gives up on one that has none.
_PATIENCE = 100


@dataclass(frozen=True)
class _Lesson:
    """The checked settings of one call."""

    rate: Rate
    #: The passes over which the rate falls, and those of them to make now.
    length: int
    passes: range
    #: The leak, and whether wins are a handicap.
    rule: tuple[float, bool]
    revives: bool
    shuffles: bool
    seeds: Iterator[int]

    def teach(self, inputs: Inputs, groups: list[Group], tick: Callable[[], object]) -> list[Group]:
        """The groups of one layer after the passes."""
        for number in self.passes:
            orders = [next(self.seeds) if self.shuffles else None for _ in groups]
            rate = self.rate and _schedule.in_pass(self.rate, number, self.length)
            learned = inputs.learn(groups, orders, rate, self.rule)
            if self.revives and number != self.passes[-1]:
                for before, after in zip(groups, learned, strict=True):
                    inputs.revive(after, after[1] == before[1])
            groups = learned
            tick()
        return [(units, wins / len(self.passes)) for units, wins in groups]


class CompetitiveLearning(Clusterer, WeightedScore, WeightedPartialFit):
    """Units compete for one row at a time, and the winner moves towards it.

    Labels come from a last pass in which the units stay still. `partial_fit` learns from a stream.

    Parameters
    ----------
    n_clusters : int, default=8
        Units that label the rows.
    form : {"prototype", "binary"}, default="prototype"
        In the prototype form the nearest unit wins, and moves towards the row. The binary form is
        Rumelhart and Zipser's, for rows of 0 and 1: a unit's weights sum to 1, the greatest
        ``w · x`` wins and moves towards ``x / sum(x)``, and a row of zeros has the label -1.
    hidden_layers : sequence of sequences of int, default=()
        Layers below those units, each as the sizes of its groups. A group has one winner, and the
        0/1 outputs of a layer's groups feed the next. Layers learn in turn: the first in `form`,
        and the others in the binary form.
    dead_units : {"revive", "leaky", "frequency", "ignore"}, default="revive"
        The remedy for units that never win. "revive" moves them onto the rows that are served
        worst, so after `fit` every unit has a row; if rows run out there are fewer, and a warning.
        Under "leaky" losers learn too. Under "frequency" the least ``(wins + 1) * distance`` wins
        while learning, which evens out the clusters. The last three may leave gaps in the labels.
    leak : float, default=0.01
        The rate of losers under "leaky", as a share of the winner's.
    learning_rate : "auto", "mean", float or (float, float), default="auto"
        The share of the way that a winner moves. A pair falls geometrically, row by row, over
        `max_iter` passes or calls of `partial_fit`, and then stays. "mean" is MacQueen's
        ``1 / wins``, which makes a unit the mean of the rows that it has won. "auto" is
        ``(0.5, 0.01)`` in `fit`, and "mean" in `partial_fit`.
    max_iter : int or "auto", default="auto"
        Passes over the rows. "auto" is 50; `fit` makes fewer, down to 5, if that shows it 20,000
        rows for each unit.
    init : {"k-means++", "random"} or array, default="k-means++"
        Which rows the units start on. An array is the start itself, and rules out hidden layers.
    shuffle : bool, default=True
        Whether each pass takes the rows in a new random order. Sorted rows need it.
    random_state : int, RandomState or Generator, optional
        Decides the starts and the orders.
    n_jobs : int, optional
        Threads; by default every core. They share the groups of a layer, the start and the
        labelling, but one group learns on one. The result does not depend on it.
    verbose : int, default=0
        Whether to show progress.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_inputs)
        The weights of the units, in ``float64``, on the columns or on the outputs of the last
        hidden layer.
    labels_ : ndarray of shape (n_samples,)
        The winner of each row; after `partial_fit`, of the last batch.
    inertia_, mean_error_ : float
        The weighted sum and mean, over those rows, of the squared distance to the winner, or of
        ``1 - w · x`` if the units are in the binary form.
    wins_ : ndarray of shape (n_clusters,)
        The weight of the rows that each unit won in a mean pass of `fit`, and in every batch since.
    hidden_weights_ : list of lists of ndarray
        The weights of each group of each hidden layer.
    n_iter_ : int
        Passes made; a call of `partial_fit` is one.

    Examples
    --------
    >>> from coterie import CompetitiveLearning
    >>> model = CompetitiveLearning(2, init=[[0], [10]], learning_rate=0.5, shuffle=False)
    >>> model.partial_fit([[2], [8], [4]]).cluster_centers_.tolist()
    [[2.5], [9.0]]
    >>> model.predict([[1], [7]]).tolist()
    [0, 1]
    """

    _takes_sparse = False
    #: Whether the first layer was fitted in the binary form.
    _binary = False
    #: The weight that counts as one row.
    _usual_weight: float
    _hidden_wins: list[list[Array]]

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        form: str = "prototype",
        hidden_layers: Sequence[Sequence[int]] = (),
        dead_units: str = "revive",
        leak: float = 0.01,
        learning_rate: str | float | tuple[float, float] = "auto",
        max_iter: int | str = "auto",
        init: str | Any = "k-means++",
        shuffle: bool = True,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.form = form
        self.hidden_layers = hidden_layers
        self.dead_units = dead_units
        self.leak = leak
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.init = init
        self.shuffle = shuffle
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Learns from the rows of `X`, forgetting anything learnt before."""
        return self._learn(X, sample_weight, is_batch=False)

    def partial_fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Makes one pass over `X`. A drawn start needs a row for each unit in the first batch."""
        require_one_batch(X)
        return self._learn(X, sample_weight, is_batch=True)

    @by_partition()
    def predict(self, X: Any) -> Array:
        """The winner of each row; the lower unit on a tie."""
        is_plain = self.__sklearn_is_fitted__() and not (self._binary or self.hidden_weights_)
        if is_plain and type(X) is np.ndarray:
            labels = _core.nearest_centres_of_few(X, self.cluster_centers_)
            if labels is not None:
                return labels
        return self._reach_top(X, None).winners(self._centres())

    def outputs(self, X: Any) -> list[Array]:
        """For each layer, the last included, a column for each unit that is 1 where it wins."""
        inputs, outputs = self._new_inputs(X, None), []
        for groups in [*self.hidden_weights_, [self._centres()]]:
            inputs = inputs.above(groups)
            outputs.append(inputs.rows)
        return outputs

    def score(self, X: Any, y: object = None, sample_weight: Any = None) -> float:
        """Minus the inertia of the rows: higher is better."""
        return -self._reach_top(X, sample_weight).cost(self._centres())

    def _centres(self) -> Array:
        return _input.matrix(self.cluster_centers_, "cluster_centers_")

    def _inputs(self, rows: Array, names: Array | None, sample_weight: Any, binary: bool) -> Inputs:
        def run(call: Callable[..., Any], *arguments: Any) -> Any:
            return _job.run(call, arguments, self.n_jobs, names)

        if (weights := _input.weights(sample_weight, len(rows))) is not None:
            run(_core.check_weights, weights, len(rows))
        return Inputs(rows, weights, binary, run)

    def _new_inputs(self, X: Any, sample_weight: Any) -> Inputs:
        return self._inputs(self._new_rows(X), self._names, sample_weight, self._binary)

    def _reach_top(self, X: Any, sample_weight: Any) -> Inputs:
        inputs = self._new_inputs(X, sample_weight)
        for groups in self.hidden_weights_:
            inputs = inputs.above(groups)
        return inputs

    def _learn(self, X: Any, sample_weight: Any, is_batch: bool) -> Self:
        if resumes := is_batch and self.__sklearn_is_fitted__():
            inputs, names = self._new_inputs(X, sample_weight), self._names
            known = self._layers()
            sizes = [[len(units) for units, _ in groups] for groups in known]
        else:
            rows, names = _input.numeric(X)
            _input.warn_if_distances(rows)
            form = _parameters.choice("form", self.form, ("prototype", "binary"))
            inputs, sizes = (
                self._inputs(rows, names, sample_weight, form == "binary"),
                self._sizes(),
            )
        (n_rows, width), binary = inputs.rows.shape, inputs.binary
        lesson = self._lesson(n_rows, sizes, self.n_iter_ if resumes else 0, is_batch)

        inputs = inputs.without_zeros()
        if not (resumes or inputs.has_weight()):
            raise ValueError("every row of X that has a weight is all zeros; nothing can be learnt")
        usual_weight = self._usual_weight if resumes else _schedule.usual_weight(inputs.weights)
        inputs, layers = inputs.weighed_against(usual_weight), list[list[Group]]()
        n_passes = len(lesson.passes) * len(sizes)
        with _job.steps(type(self).__name__, self.verbose, "passes", n_passes) as tick:
            for depth, layer in enumerate(sizes):
                if layers:
                    inputs = inputs.above([units for units, _ in layers[-1]])
                if resumes:
                    groups = known[depth]
                    if lesson.revives:
                        groups = [inputs.without_twins(group) for group in groups]
                else:
                    groups = [self._start(inputs, size, names, lesson) for size in layer]
                if inputs.has_weight():
                    groups = lesson.teach(inputs, groups, tick)
                if lesson.revives and is_batch:
                    # A unit that misses one batch is not dead, unless it has missed them all.
                    for units, wins in groups:
                        inputs.revive((units, wins), (wins == 0) & (wins.mean() >= _PATIENCE))
                ends = [inputs.finish(group, lesson.revives and not is_batch) for group in groups]
                layers.append([group for group, _ in ends])

        [(centres, wins)], labels = layers.pop(), ends[0][1]
        cost = inputs.cost(centres)
        total = n_rows if inputs.weights is None else float(inputs.weights.sum())
        self._warn_if_fewer(sizes[-1][0], len(centres), inputs.binary)
        self.cluster_centers_, self.labels_, self.wins_ = centres, labels, wins * usual_weight
        self.inertia_, self.mean_error_ = cost * usual_weight, cost / total if total else 0.0
        self.hidden_weights_ = [[units for units, _ in groups] for groups in layers]
        self._hidden_wins = [[wins for _, wins in groups] for groups in layers]
        self.n_iter_: int = lesson.passes.stop
        self._binary, self._usual_weight = binary, usual_weight
        self._remember_columns(width, names)
        return self

    def _layers(self) -> list[list[Group]]:
        """The fitted groups, layer by layer."""
        hidden = zip(self.hidden_weights_, self._hidden_wins, strict=True)
        top = self._centres(), self.wins_ / self._usual_weight
        return [*(list(zip(*layer, strict=True)) for layer in hidden), [top]]

    def _sizes(self) -> list[list[int]]:
        """The size of each group, layer by layer."""
        try:
            layers = [list(layer) for layer in self.hidden_layers]
        except TypeError:
            layers = [[]]
        if not all(layers):
            raise ValueError(
                f"hidden_layers is {self.hidden_layers!r}; give the sizes of the groups of each "
                "layer, as in [[4, 4, 4], [3, 3]]"
            )
        hidden = [[_parameters.count("hidden_layers", size) for size in layer] for layer in layers]
        return [*hidden, [_parameters.count("n_clusters", self.n_clusters)]]

    def _start(self, inputs: Inputs, size: int, names: Array | None, lesson: _Lesson) -> Group:
        if isinstance(self.init, str):
            init = _parameters.choice("init", self.init, ("k-means++", "random"))
            if size > len(inputs.rows):
                name = "n_clusters" if size == self.n_clusters else "a group of hidden_layers"
                raise ValueError(
                    f"{name} is {size}, but each unit starts on a row, and X has only "
                    f"n_samples={len(inputs.rows)}"
                )
            return inputs.start(size, init != "random", next(lesson.seeds)), np.zeros(size)
        if len(self.hidden_layers):
            raise ValueError('with hidden_layers, init must be "k-means++" or "random"')
        given = _input.numeric(self.init, names, "init")[0]
        if given.shape != (shape := (size, inputs.rows.shape[1])):
            raise ValueError(f"init has shape {given.shape}, but n_clusters and X need {shape}")
        if inputs.binary and not (np.isfinite(given) & (given >= 0)).all():
            raise ValueError("in the binary form, init must be finite and not negative")
        return inputs.as_units(given), np.zeros(size)

    def _lesson(self, n_rows: int, sizes: list[list[int]], done: int, is_batch: bool) -> _Lesson:
        if isinstance(self.max_iter, str):
            _parameters.choice("max_iter", self.max_iter, ("auto",))
            needed = -(-_ROWS_PER_UNIT * max(map(max, sizes)) // n_rows)
            length = _MOST_PASSES if is_batch else min(max(needed, _FEWEST_PASSES), _MOST_PASSES)
        else:
            length = _parameters.count("max_iter", self.max_iter)
        remedies = "revive", "leaky", "frequency", "ignore"
        remedy = _parameters.choice("dead_units", self.dead_units, remedies)
        leak = _parameters.number("leak", self.leak) if remedy == "leaky" else 0.0
        # Each call, group and pass has a stream of its own, which the core derives from a number.
        first = (_parameters.seed(self.random_state) * 0x9E3779B97F4A7C15 + (done << 32)) % 2**63
        return _Lesson(
            rate=self._rate(is_batch),
            length=length,
            passes=range(done, done + 1) if is_batch else range(length),
            rule=(leak, remedy == "frequency"),
            revives=remedy == "revive",
            shuffles=_parameters.switch("shuffle", self.shuffle),
            seeds=itertools.count(first),
        )

    def _rate(self, is_batch: bool) -> Rate:
        given: Any = self.learning_rate
        if isinstance(given, str):
            word = _parameters.choice("learning_rate", given, ("auto", "mean"))
            return None if word == "mean" or is_batch else _USUAL_RATE
        given = given.tolist() if isinstance(given, np.ndarray) else given
        pair = given if isinstance(given, tuple | list) else (given, given)
        rates = [_parameters.number("learning_rate", rate) for rate in pair]
        if len(rates) != 2 or not all(0 < rate <= 1 for rate in rates):
            raise ValueError(
                f"learning_rate is {given!r}; give one or two numbers above 0 and at most 1"
            )
        return rates[0], rates[1]

    @staticmethod
    def _warn_if_fewer(asked: int, found: int, binary: bool) -> None:
        if not binary:
            warn_if_fewer(asked, found)
        elif found < asked:
            warn(
                f"n_clusters is {asked}, but {found} units already answer all the distinct rows "
                f"that reach them in full, so there are {found} clusters"
            )
