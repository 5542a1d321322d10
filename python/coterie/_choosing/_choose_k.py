"""Choosing the number of clusters."""

from __future__ import annotations

import copy
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from coterie import _core, _input, _job, _parameters
from coterie._choosing import _gap
from coterie._choosing._k_scores import Scorer, members
from coterie._choosing._sweep import Recipe, Sweep, is_numeric
from coterie._copies import originals
from coterie._tables import _cells
from coterie._types import Array, Encoded, RandomState
from coterie._warn import warn
from coterie.model import GaussianMixture
from coterie.partitioning import KMeans, KPrototypes

_METHODS = ("auto", "silhouette", "elbow", "gap", "bic", "rule_of_thumb")

#: The greatest default candidate, and the greatest if the best lies at the end of those.
_USUAL_K, _MOST_K = 20, 50

#: The cells of a sample whose k-means takes milliseconds.
_FEW_CELLS = 500_000

#: Named columns whose deviations differ by more than this are taken to be in different units.
_UNLIKE = 5

#: Clusters that hold less than this share of the rows between them may be wild values.
_STRAY = 0.01

#: Above this silhouette, clusters are commonly held to be real.
_REAL = 0.5

#: A fall so many times as steep as any later one is an elbow; if sharp, even after a sharper one.
_PLAIN, _SHARP = 2, 3

#: On a mixed table, this last share of the gap's rise earns no further clusters.
_CREEP = 0.2


@dataclass(frozen=True, eq=False)
class ChosenK:
    """The number of clusters, and the curve that it was read from.

    Attributes
    ----------
    k : int
        The choice.
    method : str
        The method that was used; never "auto".
    candidates : ndarray
        The values of k that were tried, rising.
    scores : ndarray
        For each: the silhouette, the cost, the gap, the BIC, or the distance from sqrt(n / 2).
    errors : ndarray or None
        The standard error of each gap; ``None`` for the other methods.
    estimator : estimator
        A copy of the estimator with this k, ready to fit.
    """

    k: int
    method: str
    candidates: Array = field(repr=False)
    scores: Array = field(repr=False)
    errors: Array | None = field(default=None, repr=False)
    estimator: Any = field(default=None, repr=False)


class _Curve(NamedTuple):
    best: int
    scores: Array
    errors: Array | None = None


def choose_k(
    X: Any,
    estimator: Any = None,
    *,
    method: str = "auto",
    candidates: Iterable[int] | None = None,
    sample_size: int | None = 5000,
    n_references: int = 10,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> ChosenK:
    """The number of clusters that suits a table and an estimator, with the curve behind it.

    Parameters
    ----------
    X : array, table or sparse matrix
        The rows, or whatever else `estimator` takes.
    estimator : estimator, optional
        Any with ``n_clusters`` or ``n_components``, or a ``Pipeline`` that ends in one; it is not
        changed. The default is `KMeans`, or `GaussianMixture` for "bic". It is `KPrototypes`, which
        scales columns, if there are words, times or blanks, or named columns whose standard
        deviations differ more than fivefold.
    method : {"auto", "silhouette", "elbow", "gap", "bic", "rule_of_thumb"}, default="auto"
        "auto" is "bic" for an estimator with a ``bic`` method, and otherwise "silhouette". "gap"
        and "bic" can answer 1. "rule_of_thumb" is ``sqrt(n / 2)``, and fits nothing.
    candidates : sequence of int, optional
        The values of k to try. By default they go up to 20, or to 50 if the best is 19 or 20, but
        not past ``sqrt(2 * n)``. Those above the number of distinct rows are not fitted.
    sample_size : int or None, default=5000
        The rows on which silhouettes and gaps are measured; ``None`` for all.
    n_references : int, default=10
        The tables without clusters that "gap" compares with.
    random_state : int, RandomState or Generator, default=0
        Decides the sample and the references, and seeds an estimator that has no seed.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Returns
    -------
    ChosenK
        With ``k``, ``method``, ``candidates``, ``scores``, ``errors`` and ``estimator``.

    Examples
    --------
    >>> from coterie import choose_k
    >>> from coterie.datasets import make_blobs
    >>> X, _ = make_blobs(600, 8, centers=5, random_state=0)
    >>> choose_k(X)
    ChosenK(k=5, method='silhouette')
    >>> choose_k(X, method="gap").estimator.fit(X).cluster_centers_.shape
    (5, 8)
    """
    method = _parameters.choice("method", method, _METHODS)
    size = 2**62 if sample_size is None else _parameters.count("sample_size", sample_size, 10)
    n_references = _parameters.count("n_references", n_references, 2)
    seed, given = _parameters.seed(random_state) % 2**32, _listed(candidates)
    _parameters.threads(n_jobs)
    if estimator is None and method == "bic" and not _input.is_sparse(X) and is_numeric(X):
        settings: dict[str, Any] = {"method": method, "n_jobs": n_jobs, "verbose": verbose}
        sweeps = (
            choose_k(X, mixture, candidates=given or None, random_state=seed, **settings)
            for mixture in _mixtures(*_input.numeric(X)[0].shape)
        )
        return min(sweeps, key=lambda chosen: chosen.scores.min())
    last = _default(X) if estimator is None else _last_step(estimator)
    recipe = Recipe.of(last, seed, n_jobs)
    if method == "auto":
        method = "bic" if hasattr(last, "bic") else "silhouette"
    if method == "rule_of_thumb":
        root = math.sqrt(_n_rows(X) / 2)
        ks = np.array(given or [max(round(root), 1)])
        k = int(ks[np.abs(ks - root).argmin()])
        return ChosenK(k, method, ks, np.abs(ks - root), None, _ending(estimator, recipe.make(k)))

    sweep = Sweep(recipe, _transformed(estimator, X))
    if method in ("gap", "bic"):
        sweep = _without_copies(sweep)
    scorer = Scorer(sweep, size, seed, n_jobs)
    limit = max(math.isqrt(2 * scorer.n_rows), 4)
    for top in [given[-1]] if given else [min(_USUAL_K, limit), min(_MOST_K, limit)]:
        distinct = scorer.distinct_rows(top)
        least = 2 if method == "silhouette" and distinct > 1 and scorer.n_rows > 2 else 1
        tried = [k for k in given or range(least, top + 1) if k <= distinct]
        if not tried:
            raise ValueError(f"candidates start at {given[0]}, but X has {distinct} distinct rows")
        if given and method == "elbow" and len(given) < 3:
            raise ValueError(f"candidates has {len(given)} values, but an elbow needs 3 or more")
        curve = _curve(method, scorer, tried, n_references, verbose)
        if (k := tried[curve.best]) < _USUAL_K - 1 or limit <= _USUAL_K:
            break
    if not given and k == top > 4:
        warn(f"the best k is {k}, the greatest that was tried; give greater candidates")
    start = {"init": sweep.better_starts[k]} if k in sweep.better_starts else {}
    chosen = _ending(estimator, recipe.make(k, **start))
    return ChosenK(k, method, np.array(tried), curve.scores, curve.errors, chosen)


def _listed(candidates: Any) -> list[int]:
    if candidates is None:
        return []
    if not isinstance(candidates, Iterable):
        raise TypeError(f"candidates is {candidates!r}; give the values of k, as in range(2, 11)")
    if not (listed := sorted({_parameters.count("a candidate", k) for k in candidates})):
        raise ValueError("candidates is empty; give the values of k, as in range(2, 11)")
    return listed


def _n_rows(X: Any) -> int:
    return int(X.shape[0]) if _input.is_sparse(X) else _cells.read(X).shape[0]


def _default(X: Any) -> Any:
    if _input.is_sparse(X):
        return KMeans()
    if not is_numeric(X):
        return KPrototypes()
    rows, names = _input.numeric(X)
    # Blanks and values out of range are for the fit to refuse.
    if names is not None and float(np.abs(rows).max()) <= 1e100:
        deviations = (rows - rows[0]).std(axis=0, dtype=float)
        if deviations.max() > _UNLIKE * deviations.min(where=deviations > 0, initial=np.inf):
            return KPrototypes()
    return KMeans()


def _mixtures(n_rows: int, width: int) -> list[Any]:
    """The BIC also chooses the form. On few rows, a mixture would gain by closing in on one."""
    if n_rows < max(width**2, 100):
        return [KMeans()]
    forms = ["diag", "full"] if width > 1 else ["diag"]
    return [GaussianMixture(covariance_type=form, n_init=3) for form in forms]


def _without_copies(sweep: Sweep) -> Sweep:
    """Other estimators may have parameters that count rows or point at them."""
    recipe, rows = sweep.recipe, sweep.space[0]
    is_free = recipe.kind in (KMeans, KPrototypes) or hasattr(recipe.kind, "bic")
    if not is_free or not isinstance(rows, np.ndarray | Encoded):
        return sweep
    parts = (rows.numbers, rows.codes) if isinstance(rows, Encoded) else (rows, rows[:, :0])
    if (kept := originals(*parts)) is None:
        return sweep
    if (frame := _input.as_frame(sweep.X)) is not None:
        return Sweep(recipe, frame[kept].to_native())
    return Sweep(recipe, _input.grid(sweep.X, keeps_objects=True)[kept])


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator.steps[-1][1]) if hasattr(estimator, "steps") else estimator


def _transformed(estimator: Any, X: Any) -> Any:
    """What the last step of a pipeline sees, which does not depend on k."""
    if not hasattr(estimator, "steps"):
        return X
    for _, step in estimator.steps[:-1]:
        if step is not None and step != "passthrough":
            X = copy.deepcopy(step).fit_transform(X)
    return _transformed(estimator.steps[-1][1], X)


def _ending(estimator: Any, last: Any) -> Any:
    """A copy of a pipeline with another last step; without a pipeline, that step."""
    if not hasattr(estimator, "steps"):
        return last
    pipeline, (name, step) = copy.copy(estimator), estimator.steps[-1]
    pipeline.steps = [*copy.deepcopy(estimator.steps[:-1]), (name, _ending(step, last))]
    return pipeline


def _curve(method: str, scorer: Scorer, ks: list[int], n_references: int, verbose: int) -> _Curve:
    if method == "gap":
        return _gaps(scorer, ks, n_references, verbose)
    score = {"silhouette": scorer.silhouette, "elbow": scorer.cost, "bic": scorer.bic}[method]
    scores, is_stray = np.empty(len(ks)), np.zeros(len(ks), bool)
    with _job.steps("choose_k", verbose, "fits", len(ks)) as step:
        fits = scorer.sweep.fits(ks)
        for fit in scorer.measured(fits) if method == "silhouette" else fits:
            scores[at := ks.index(fit.k)] = score(fit)
            if method == "silhouette":
                is_stray[at] = np.bincount(members(fit)).max() > (1 - _STRAY) * scorer.n_rows
            step()
    if method == "elbow":
        return _Curve(_elbow(np.array(ks), scores), scores)
    if method == "bic":
        return _Curve(int(np.nanargmin(scores)), scores)
    # A wild value on its own has a silhouette near 1, whatever the other rows are like.
    ranked = np.nan_to_num(scores, nan=-2)
    if (ranked[~is_stray] > _REAL).any():
        ranked[is_stray] = -2
    return _Curve(int(ranked.argmax()), scores)


def _elbow(ks: Array, costs: Array) -> int:
    """Where the cost stops falling steeply. On log-log axes, it is straight without clusters."""
    if (is_spent := costs <= 1e-24 * costs.max()).any():
        return int(is_spent.argmax())
    if len(ks) < 3:
        return len(ks) - 1
    slopes = -np.diff(np.log(np.minimum.accumulate(costs))) / np.diff(np.log(ks))
    later = np.maximum.accumulate(slopes[::-1])[::-1][1:]
    # The last few slopes may be flat by chance.
    floor = max(np.sort(slopes)[(len(slopes) - 1) // 2], min(slopes.max(), 10) / 20, 1e-12)
    bends = slopes[:-1] / np.maximum(later, floor)
    sharp = np.flatnonzero(bends >= _SHARP)
    if bends.max() >= _PLAIN:
        return 1 + int(sharp[-1] if len(sharp) else bends.argmax())
    if slopes[-3:].min() > 2 * slopes[:3].mean():
        return len(ks) - 1  # still getting steeper
    # Without a bend there, it is the point of the plain curve furthest below its chord.
    return int((np.interp(ks, ks[[0, -1]], costs[[0, -1]]) - costs).argmax())


def _gaps(scorer: Scorer, ks: list[int], n_references: int, verbose: int) -> _Curve:
    """The least k whose gap is within two standard errors of the greatest."""
    sweep, size = scorer.sweep, len(scorer.rows)
    if ks[-1] > size:
        raise ValueError(f"sample_size is {size}, which is too few rows for k={ks[-1]}")
    tables = _gap.sample_and_references(sweep, scorer.rows, n_references, scorer.seed)
    costs = np.zeros((1 + n_references, len(ks)))
    # One k-means of a sample is too short to share out, so whole tables run side by side.
    recipe, n_jobs, threads, rows = sweep.recipe, scorer.n_jobs, 1, scorer.sample[0]
    if recipe.kind is KMeans and isinstance(rows, np.ndarray) and rows.size <= _FEW_CELLS:
        threads = _core.thread_count(_parameters.threads(recipe.params["n_jobs"]))
        recipe, n_jobs = recipe._replace(params=recipe.params | {"n_jobs": 1}), 1

    def fit_table(at: int, table: Any) -> Iterator[None]:
        own = Scorer(Sweep(recipe, table), size, scorer.seed, n_jobs)
        distinct = own.distinct_rows(ks[-1])
        if possible := [k for k in ks if k <= distinct]:
            for fit in own.sweep.fits(possible):
                costs[at, ks.index(fit.k)] = own.cost(fit)
                yield
        if at == 0:
            sweep.better_starts = own.sweep.better_starts

    with _job.steps("choose_k", verbose, "fits", costs.size) as step:
        _job.side_by_side(itertools.starmap(fit_table, enumerate(tables)), threads, step)
    # With a cluster for each distinct row, the cost is 0 but for rounding.
    logs = np.log(np.maximum(costs, 1e-24 * costs.max() or 1))
    gaps = logs[1:].mean(axis=0) - logs[0]
    errors = logs[1:].std(axis=0) * math.sqrt(1 + 1 / n_references)
    best = gaps.argmax()
    slack = 2 * errors[best]
    if isinstance(sweep.space[0], Encoded):
        # Shuffled levels still form groups, so past the true k the gap levels off and may creep up.
        slack = max(slack, _CREEP * np.ptp(gaps))
    return _Curve(int((gaps >= gaps[best] - slack).argmax()), gaps, errors)
