"""A Gaussian mixture's parameters and sufficient statistics, and the pass from one to the other."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from coterie import _core, _job, _wild
from coterie._types import Array, NativeMixture

FORMS = ("full", "tied", "diag", "spherical")
MATRIX_FORMS = ("full", "tied")


def covariance_shape(form: str, count: int, width: int) -> tuple[int, ...]:
    """The shape of the covariances, the precisions and their factors."""
    shapes = (count, width, width), (width, width), (count, width), (count,)
    return shapes[FORMS.index(form)]


class Gaussians(NamedTuple):
    """The parameters of a mixture, in scikit-learn's shapes."""

    form: str
    weights: Array
    means: Array
    covariances: Array
    #: The roots of the precisions; for a matrix, the upper triangular U with precision U U'.
    factors: Array

    @classmethod
    def around(cls, form: str, means: Array, variances: Array) -> Gaussians:
        """Equal components with independent columns."""
        count, width = means.shape
        if form == "spherical":
            variances = variances.mean()
        pair = [variances, variances**-0.5]
        if form in MATRIX_FORMS:
            pair = [np.diag(values) for values in pair]
        covariances, factors = (np.full(covariance_shape(form, count, width), x) for x in pair)
        return cls(form, np.full(count, 1 / count), means, covariances, factors)

    def native(self) -> NativeMixture:
        """As the core takes it."""
        weights, means, factors = (
            np.ascontiguousarray(values, np.float64)
            for values in (self.weights, self.means, self.factors)
        )
        return self.form, weights, means, factors


@dataclass(frozen=True)
class Statistics:
    """Sums over rows, each times its weight and its responsibility, with blanks integrated out.

    Those of the parts of a table, under one mixture and about the same centres, add up.
    """

    form: str
    centres: Array
    counts: Array
    #: Of ``x - centre``.
    sums: Array
    #: Of its products: a matrix for each component, their total if tied, or else diagonals.
    products: Array
    likelihood: float
    has_blanks: bool

    def __add__(self, other: Statistics) -> Statistics:
        return Statistics(
            self.form,
            self.centres,
            self.counts + other.counts,
            self.sums + other.sums,
            self.products + other.products,
            self.likelihood + other.likelihood,
            self.has_blanks or other.has_blanks,
        )


#: How the rows of a start are shared: by these labels, or at random from this seed.
Shares = tuple[Array | None, int | None]
BY_BAYES: Shares = (None, None)


def check_count(count: int, n_rows: int) -> None:
    """Fails if there are more components than rows."""
    if count > n_rows:
        raise ValueError(f"n_components is {count}, but X has only {n_rows} sample(s)")


class Source(Protocol):
    """All that EM asks of its rows, in memory or in partitions. `Rows` explains each member."""

    @property
    def width(self) -> int: ...
    @property
    def names(self) -> Array | None: ...
    @property
    def n_jobs(self) -> int | None: ...
    def plan(self, count: int, depth: int) -> None: ...
    def for_start(self) -> Rows: ...
    def tame_moments(self, column: int) -> tuple[float, float]: ...
    def statistics(self, mixture: Gaussians, *, centres: Array | None = None) -> Statistics: ...


class Rows(NamedTuple):
    """Rows in memory: all those of a fit, a part of them, or a sample."""

    values: Array
    weights: Array | None
    names: Array | None
    n_jobs: int | None

    @property
    def width(self) -> int:
        """The number of columns."""
        return int(self.values.shape[1])

    def plan(self, count: int, depth: int) -> None:
        """Prepares for `count` components, whose covariances have `depth` values a column."""
        check_count(count, len(self.values))

    def for_start(self) -> Rows:
        """The rows that a start is found on."""
        return self

    def tame_moments(self, column: int) -> tuple[float, float]:
        """The mean and variance of a column without its wild values."""
        values, weights = np.ascontiguousarray(self.values[:, column], np.float64), self.weights
        counts = ~np.isnan(values) if weights is None else ~np.isnan(values) & (weights > 0)
        if not counts.any():
            return 0.0, 0.0
        values, weights = values[counts], None if weights is None else weights[counts]
        if box := _wild.box_without(values[:, None], weights, [(values.min(), values.max())]):
            is_tame = (box[0][0] <= values) & (values <= box[0][1])
            values, weights = values[is_tame], None if weights is None else weights[is_tame]
        # About one of the values, a constant column has no variance from rounding.
        gaps = values - values[0]
        mean = np.average(gaps, weights=weights)
        return float(values[0] + mean), float(np.average((gaps - mean) ** 2, weights=weights))

    def statistics(
        self, mixture: Gaussians, shares: Shares = BY_BAYES, centres: Array | None = None
    ) -> Statistics:
        """One pass, about `centres` or else about the means."""
        arguments = self.values, self.weights, mixture.native(), shares, centres
        counts, sums, products, likelihood, has_blanks = _job.run(
            _core.gaussian_statistics, arguments, self.n_jobs, self.names
        )
        form, shape = mixture.form, mixture.means.shape
        return Statistics(
            form,
            mixture.means if centres is None else centres,
            counts,
            sums.reshape(shape),
            products.reshape(mixture.factors.shape if form in MATRIX_FORMS else shape),
            likelihood,
            has_blanks,
        )
