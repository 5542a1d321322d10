"""One estimator on one table at many values of k, with the work that they can share done once."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from coterie import _input
from coterie._base import Estimator
from coterie._dendrogram import Dendrogram
from coterie._spaces import _space
from coterie._tables._table import Schema
from coterie._types import Array, Encoded, NativeColumn, Space
from coterie.distance import Gower
from coterie.hierarchy import DIANA, AgglomerativeClustering, Chameleon
from coterie.model import CLASSIT, COBWEB
from coterie.partitioning import BisectingKMeans, KMeans
from coterie.partitioning._medoids import MedoidModel
from coterie.partitioning._prototypes import _Prototypes


class Fit(NamedTuple):
    """The clusters at one k."""

    k: int
    labels: Array
    #: The estimator's own cost, if it has one.
    inertia: float | None = None
    #: Absent where a tree was cut.
    model: Any = None


class Recipe(NamedTuple):
    """An estimator that takes a k, as its class and its parameters."""

    kind: type
    params: dict[str, Any]
    k_name: str

    @classmethod
    def of(cls, estimator: Any, seed: int, n_jobs: int | None) -> Recipe:
        """`seed` and `n_jobs` fill in what the estimator leaves open."""
        if isinstance(estimator, type):
            name = estimator.__name__
            raise TypeError(f"estimator is the class {name}; give an instance, as in {name}()")
        if not (hasattr(estimator, "get_params") and hasattr(estimator, "fit_predict")):
            raise TypeError(f"estimator is {estimator!r:.60}; it needs get_params and fit_predict")
        params = dict(estimator.get_params(deep=False))
        k_name = next((name for name in ("n_clusters", "n_components") if name in params), None)
        if k_name is None:
            raise TypeError(
                f"{type(estimator).__name__} takes neither n_clusters nor n_components, "
                "so there is no k to choose"
            )
        if params.get("random_state", 0) is None:
            params["random_state"] = seed
        if isinstance(estimator, Estimator) and params["n_jobs"] is None:
            params["n_jobs"] = n_jobs
        if "distance_threshold" in params:
            params["distance_threshold"] = None
        return cls(type(estimator), params, k_name)

    def make(self, k: int, **changes: Any) -> Any:
        """A new estimator."""
        params = self.params | {self.k_name: k} | changes
        # A generator is copied, so that every k sees the same one, and the user's does not move.
        if not isinstance(params.get("random_state"), int | None):
            params["random_state"] = copy.deepcopy(params["random_state"])
        return self.kind(**params)


class Sweep:
    """Reads the table once. `space` has its rows under the distance that the estimator uses."""

    def __init__(self, recipe: Recipe, X: Any) -> None:
        self.recipe, self.X = recipe, X
        #: The centres that beat the estimator's own start, by k.
        self.better_starts: dict[int, Array] = {}
        self._table: tuple[Schema, Array, Array] | None = None
        params = recipe.params
        if issubclass(recipe.kind, _Prototypes):
            model = recipe.make(1, init="auto", n_init=1, verbose=0)
            self._table = model._read(X)
            self.space = _prototype_space(model._fit_table(self._table), self._table)
            self.names = self._table[0].names
            return
        if isinstance(affinity := params.get("affinity"), str) and "precomputed" in affinity:
            raise ValueError("the estimator takes affinities, but k is chosen by distances or rows")
        metric = params.get("metric")
        if metric is None and ("types" in params or not is_numeric(X)):
            metric = Gower(params.get("types"))
        extras = params.get("metric_params")
        self.space, bound = _space.fit_space(X, metric or "euclidean", extras)
        self.names, rows = bound.names, self.space[0]
        uses_names = any(hasattr(value, "columns") for value in params.values())
        if isinstance(rows, np.ndarray) and isinstance(self.space[1], str) and not uses_names:
            self.X = rows if issubclass(recipe.kind, Estimator) else X

    def fits(self, candidates: list[int]) -> Iterator[Fit]:
        """A fit for each candidate, from the greatest down."""
        ks, kind, make = sorted(candidates, reverse=True), self.recipe.kind, self.recipe.make
        if tree := self._tree(ks[0]):
            dendrogram, leaves = tree
            for k in ks:
                yield Fit(k, dendrogram.cut(min(k, dendrogram.n_leaves))[leaves])
        elif kind in (COBWEB, CLASSIT):
            model = make(ks[0]).fit(self.X)
            for k in ks:
                yield Fit(k, model.cut(k, depth=model.depth))
        elif kind is KMeans and self.space[1] == "euclidean":
            yield from self._k_means(ks)
        elif issubclass(kind, MedoidModel):
            for k in ks:
                model = make(k)
                method, start, limits = model._method(k)
                fit = model._run(method, self.space, None, start, limits, names=self.names)
                yield Fit(k, fit[1], fit[2])
        else:
            for k in ks:
                model = make(k)
                table = self._table
                labels = model._fit_table(table).labels_ if table else model.fit_predict(self.X)
                yield Fit(k, np.asarray(labels), getattr(model, "inertia_", None), model)

    def _tree(self, k: int) -> tuple[Dendrogram, Array | slice] | None:
        """The tree whose cuts are the fits up to `k`, if there is one, and each row's leaf."""
        kind, make = self.recipe.kind, self.recipe.make
        if kind in (AgglomerativeClustering, DIANA):
            return make(k).fit(self.X).dendrogram_, slice(None)
        if kind is BisectingKMeans and self.space[1] == "euclidean":
            model = make(k).fit(self.X)
            return model.dendrogram_, model.labels_
        # Beyond these bounds, the size of Chameleon's parts depends on k.
        if kind is Chameleon and k <= min(20, _space.n_rows(self.space) // 5):
            model = make(k).fit(self.X)
            return model.dendrogram_, model.parts_
        if kind.__name__ == "AgglomerativeClustering" and kind.__module__.startswith("sklearn."):
            merges = make(k, compute_full_tree=True).fit(self.X).children_
            return Dendrogram(np.c_[merges, np.arange(len(merges))]), slice(None)
        return None

    def _k_means(self, ks: list[int]) -> Iterator[Fit]:
        """Each k has its usual start, and a second one where that is sure to end 1% lower.

        The second is the fit of the next greater k with its closest clusters merged, whose cost is
        known without a pass over the rows. It mends most runs that put two centres in one cluster.
        """
        above = None
        for k in ks:
            model = self.recipe.make(k).fit(self.X)
            if above is not None and len(above.cluster_centers_) > k:
                centres, cost = _merged(above, k)
                if cost < 0.99 * model.inertia_:
                    model = self.recipe.make(k, init=centres).fit(self.X)
                    self.better_starts[k] = centres
            above = model
            yield Fit(k, model.labels_, model.inertia_, model)


def is_numeric(X: Any) -> bool:
    """Whether `X` holds only numbers, without blanks."""
    if _input.is_sparse(X):
        return True
    try:
        return not np.isnan(_input.numeric(X)[0].min())
    except (TypeError, ValueError):
        return False


def _merged(model: KMeans, k: int) -> tuple[Array, float]:
    """The `k` centres that Ward's rule leaves of a model's, and their inertia."""
    centres = model.cluster_centers_.astype(float)
    sizes = np.bincount(model.labels_, minlength=len(centres)).clip(1)
    ward = AgglomerativeClustering(k, n_jobs=1).fit(centres, None, sizes)
    merged = np.zeros((k, centres.shape[1]))
    np.add.at(merged, ward.labels_, centres * sizes[:, None])
    merged /= np.bincount(ward.labels_, sizes, k).clip(1)[:, None]
    moves = np.square(centres - merged[ward.labels_]).sum(axis=1)
    return merged, model.inertia_ + float(moves @ sizes)


def _prototype_space(model: _Prototypes, table: tuple[Schema, Array, Array]) -> Space:
    """Gower's distance, with each column's difference weighed as the root of its cost."""
    schema, numbers, codes = table
    _, scales, gamma = model._model[2]
    ends = (np.nan_to_num(pick.reduce(numbers)).tolist() for pick in (np.fmin, np.fmax))
    ranges = zip(scales, *ends, strict=True)
    columns: list[NativeColumn] = []
    for column in schema.columns:
        if column.is_numeric:
            scale, low, high = next(ranges)
            columns.append(("interval", (high - low) / scale or 1e-9, low, high))
        else:
            columns.append(("nominal", math.sqrt(gamma), 0, len(column.levels)))
    return Encoded(numbers, codes), columns
