"""What k-means and its variants share: reading the data, the starts, and keeping a fit."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from coterie import _input, _parameters
from coterie._centres import CentreModel, Data
from coterie._types import Array, KMeansFit, KMeansSettings, RandomState


class KMeansFamily(CentreModel):
    """A model with the parameters of k-means."""

    init: Any
    n_init: int | str
    max_iter: int
    tol: float
    metric: str
    random_state: RandomState
    #: What ``n_init="auto"`` means for a start other than k-means++.
    _random_restarts = 10

    def _chosen_metric(self) -> str:
        return _parameters.choice("metric", self.metric, ("euclidean", "cosine"))

    def _read(self, X: Any, sample_weight: Any) -> Data:
        return Data.read(X, self._chosen_metric(), sample_weight)

    def _settings(self) -> tuple[bool, int, tuple[int, int, int, float]]:
        """Whether the start is k-means++, the seed, and the limits."""
        init, n_init = self.init, self.n_init
        is_named = isinstance(init, str)
        plus_plus = (
            is_named and _parameters.choice("init", init, ("k-means++", "random")) != "random"
        )
        if isinstance(n_init, str):
            _parameters.choice("n_init", n_init, ("auto",))
            n_init = 1 if plus_plus else self._random_restarts
        limits = (
            _parameters.count("n_clusters", self.n_clusters),
            _parameters.count("n_init", n_init),
            _parameters.count("max_iter", self.max_iter),
            _parameters.number("tol", self.tol),
        )
        return plus_plus, _parameters.seed(self.random_state), limits

    def _starts(self, X: Any, data: Data) -> list[KMeansSettings]:
        """The settings of each call to the core. Only a callable `init` needs more than one."""
        init, (plus_plus, seed, limits) = self.init, self._settings()
        if isinstance(init, str):
            return [(None, plus_plus, seed, limits)]
        if callable(init):
            rows = X if isinstance(data.space[0], tuple) else data.space[0]
            state = np.random.RandomState(seed % 2**32)
            given = [init(rows, limits[0], random_state=state) for _ in range(limits[1])]
        else:
            given = [init]
        return [(self._given(start, data.names), False, seed, limits) for start in given]

    @staticmethod
    def _given(start: Any, names: Array | None) -> Array:
        dense = start.toarray() if _input.is_sparse(start) else start
        return _input.numeric(dense, names, "init")[0]

    def _keep(self, data: Data, fit: KMeansFit) -> Self:
        centres, labels, inertia, n_iter = fit
        self._warn_if_fewer(len(centres))
        self.cluster_centers_ = centres.astype(data.dtype, copy=False)
        self.labels_, self.inertia_, self.n_iter_ = labels, inertia, n_iter
        self._metric = data.space[1]
        self._remember_columns(data.width, data.names)
        return self
