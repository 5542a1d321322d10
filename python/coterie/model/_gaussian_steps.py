"""The two steps of EM for a Gaussian mixture, and what keeps covariances invertible."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from coterie import _core, _job
from coterie._types import Array
from coterie.model._gaussians import MATRIX_FORMS, Gaussians, Source, Statistics

#: scikit-learn's ``reg_covar``. In a column of less variance than `_SMALL`, it is a share of that.
_RIDGE, _SMALL = 1e-6, 1e-2
#: A mean that moves further than this, in variances, costs its covariance too many digits.
_LEAP = 1e4
#: Each pass about a new centre gains some sixteen digits, and values are below 1e100.
_MOST_PASSES = 8
#: A fall of the mean log-likelihood that rounding can explain.
_ROUNDING = 1e-10
#: The weight of a component without rows, whose logarithm must exist.
_LEAST_WEIGHT = 1e-30


class Estimate(NamedTuple):
    """The parameters of greatest likelihood, before any ridge."""

    form: str
    has_blanks: bool
    weights: Array
    means: Array
    #: Matrices (one if tied), or else a row of variances for each component (one if spherical).
    scatter: Array
    #: The diagonals of `scatter`, and how much of them was cancelled by the move of the means.
    variances: Array
    cancelled: Array

    @classmethod
    def of(cls, statistics: Statistics) -> Estimate:
        """A component without rows stays at its centre."""
        form, counts, products = statistics.form, statistics.counts, statistics.products
        total, divisors = counts.sum(), np.where(counts > 0, counts, 1.0)[:, None]
        weights, moves = counts / total, statistics.sums / divisors
        cancelled = moves * moves
        if form == "full":
            scatter = products / divisors[:, None] - moves[:, :, None] * moves[:, None]
        elif form == "tied":
            scaled = moves * np.sqrt(weights)[:, None]
            scatter = (products / total - np.einsum("ki,kj->ij", scaled, scaled))[None]
            cancelled = (scaled * scaled).sum(0, keepdims=True)
        else:
            scatter = products / divisors - cancelled
        if form == "spherical":
            scatter, cancelled = scatter.mean(1, keepdims=True), cancelled.mean(1, keepdims=True)
        variances = _diagonals(scatter) if form in MATRIX_FORMS else scatter
        means = statistics.centres + moves
        return cls(form, statistics.has_blanks, weights, means, scatter, variances, cancelled)

    def overall_variances(self) -> Array:
        """The variance of each column over all the rows, or their mean if spherical."""
        weights, gaps = self.weights[:, None], self.means - self.means[self.weights.argmax()]
        between = (weights * (gaps - (weights * gaps).sum(0)) ** 2).sum(0)
        within: Array = (weights * self.variances).sum(0)
        overall: Array = within + (between.mean() if self.form == "spherical" else between)
        return overall


class Steps:
    """Expectation and maximisation on one table, for any number of runs.

    scikit-learn adds its ridge to every variance, which is not quite a maximisation. So where that
    would lower the likelihood, the ridge is a floor instead: the covariance is the likeliest of
    those that exceed it in every direction. With blanks, whose expected variances already hold
    the ridge, it is always a floor.
    """

    def __init__(self, rows: Source, reg_covar: float | None) -> None:
        self.rows, self.is_automatic = rows, reg_covar is None
        #: The ridge of each column, and the least that it may be. Automatic ones await the data.
        self.ridge = self.least = np.full(1, reg_covar or 0.0)
        self.restart()

    def restart(self) -> None:
        """Forgets the last run."""
        self.floors = False
        self.last: tuple[Estimate, float] | None = None

    def estimate(
        self, mixture: Gaussians, summarise: Callable[..., Statistics] | None = None
    ) -> tuple[Estimate, float]:
        """The estimate from one pass, or from `summarise`, and the mean log-likelihood."""
        centres = None
        for _ in range(_MOST_PASSES):
            statistics = (summarise or self.rows.statistics)(mixture, centres=centres)
            estimate = Estimate.of(statistics)
            has_leapt = (estimate.cancelled / _LEAP > estimate.variances + self.ridge).any()
            if not has_leapt or np.array_equal(estimate.means, statistics.centres):
                break
            centres = estimate.means
        return estimate, statistics.likelihood / float(statistics.counts.sum())

    def expect(self, mixture: Gaussians) -> tuple[Estimate, float]:
        """The expectation step. If the last maximisation did harm, it is made again."""
        found = self.estimate(mixture)
        may_redo = self.is_automatic and not (self.floors or found[0].has_blanks)
        if may_redo and self.last is not None and found[1] < self.last[1] - _ROUNDING:
            self.floors = True
            found = self.estimate(self.maximise(self.last[0]))
        self.last = found
        return found

    def maximise(self, estimate: Estimate) -> Gaussians:
        """The maximisation step."""
        if self.is_automatic:
            self._choose_ridge(estimate)
        form, floors = estimate.form, self.floors or estimate.has_blanks
        if form in MATRIX_FORMS:
            covariances, factors = self._matrices(estimate, floors)
        else:
            variances = np.maximum(estimate.scatter, 0)
            covariances = np.maximum(variances, self.ridge) if floors else variances + self.ridge
            if not covariances.all():
                raise _collapse()
            factors = covariances**-0.5
        if form in ("tied", "spherical"):
            spare = 0 if form == "tied" else 1
            covariances, factors = covariances.squeeze(spare), factors.squeeze(spare)
        weights = np.maximum(estimate.weights, _LEAST_WEIGHT)
        return Gaussians(form, weights, estimate.means, covariances, factors)

    def _choose_ridge(self, estimate: Estimate) -> None:
        if not self.least[0]:
            overall = self._tame_variances(estimate)
            is_small = (overall > 1e-280) & (overall < _SMALL)
            self.ridge = self.least = _RIDGE * np.where(is_small, overall, 1.0)
        if estimate.form in MATRIX_FORMS:
            # In large units the ridge of dependent columns would be lost in rounding. It changes
            # seldom, since a rise lowers the likelihood.
            typical = estimate.variances[estimate.weights.argmax() % len(estimate.variances)]
            suits = (self.ridge >= 1e-10 * typical) & (self.ridge <= 1e-7 * typical)
            self.ridge = np.where(suits, self.ridge, np.maximum(self.least, 1e-9 * typical))

    def _tame_variances(self, estimate: Estimate) -> Array:
        """The overall variances, but without wild values where they may hide small units."""
        overall = estimate.overall_variances()
        within = (estimate.weights[:, None] * estimate.variances).sum(0)
        for at in np.flatnonzero(within < _SMALL * np.minimum(overall, _SMALL)):
            columns = range(estimate.means.shape[1]) if estimate.form == "spherical" else [int(at)]
            overall[at] = np.mean([self.rows.tame_moments(column)[1] for column in columns])
        return overall

    def _matrices(self, estimate: Estimate, floors: bool) -> tuple[Array, Array]:
        ridge = self.ridge
        # A wild row can make one component far wider than the ridge was chosen for.
        for share in (1e-12, 1e-9, 1e-6, 0):
            covariances = estimate.scatter.copy()
            _diagonals(covariances)[:] += ridge
            factors = self._factors(covariances)
            if factors is not None and floors:
                covariances = _floored(estimate.scatter, ridge, covariances, factors)
                factors = self._factors(covariances)
            if factors is not None:
                return covariances, factors
            if not self.is_automatic:
                break
            ridge = np.maximum(ridge, share * estimate.variances)
        raise _collapse()

    def _factors(self, covariances: Array) -> Array | None:
        arguments = covariances, covariances.shape[-1]
        factors = _job.run(_core.precision_factors, arguments, self.rows.n_jobs)
        return None if factors is None else factors.reshape(covariances.shape)


def _diagonals(matrices: Array) -> Array:
    """A view that can be written to."""
    return matrices.reshape(len(matrices), -1)[:, :: matrices.shape[1] + 1]


def _floored(scatter: Array, ridge: Array, sums: Array, factors: Array) -> Array:
    """The likeliest covariances that exceed the ridge, given ``scatter + ridge`` and its factors.

    Where that sum is the identity, the two share their axes, and each axis takes the greater.
    """
    floored, roots = scatter.copy(), factors * np.sqrt(ridge)[..., None]
    for at in np.flatnonzero(np.einsum("kij,kij->k", roots, roots) > 0.5):
        shares, axes = np.linalg.eigh(roots[at].T @ roots[at])
        lacking = sums[at] @ factors[at] @ axes * np.sqrt(np.maximum(2 * shares - 1, 0))
        floored[at] += lacking @ lacking.T
    return floored


def _collapse() -> ValueError:
    return ValueError(
        "a component has an ill-defined covariance: its rows are too few, or its columns depend "
        "on each other; raise reg_covar, leave it 'auto', or lower n_components"
    )
