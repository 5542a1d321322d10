"""AutoClass's model: its priors, its maximisation step, and the Cheeseman-Stutz score.

Class weights and states have Dirichlet priors that are worth one row in all. Each number has a
normal-inverse-gamma prior.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from coterie._types import Array
from coterie.model._attributes import ERROR_IN_STEPS, Spikes

_LOG_TAU = math.log(math.tau)


class Classes(NamedTuple):
    """A mixture, with a row for each class. State 0 says nothing, and its chance is always 1."""

    weights: Array
    means: Array
    variances: Array
    chances: Array

    def native(self, spikes: Spikes | None) -> tuple[Array, Array, Array]:
        """As the core takes it."""
        normals = np.empty((*self.means.shape, 3))
        normals[..., 0], normals[..., 1] = self.means, 0.5 / self.variances
        normals[..., 2] = -0.5 * (np.log(self.variances) + _LOG_TAU)
        chances = self.chances.copy()
        if spikes is not None:
            chances[:, spikes.states] += self.rounded_to(spikes)[0]
        return np.log(self.weights), normals, np.log(chances, out=chances)

    def rounded_to(self, spikes: Spikes) -> tuple[Array, Array]:
        """The chance of a measured number that is rounded to each spike, and the width it is from.

        Were spikes simply taken out, the holes that they leave would split a class in two.
        """
        deviations = np.sqrt(self.variances[:, spikes.columns])
        widths = np.minimum(spikes.widths, deviations / ERROR_IN_STEPS)
        gaps = (spikes.places - self.means[:, spikes.columns]) / deviations
        masses = np.exp(-0.5 * (gaps * gaps + _LOG_TAU)) * widths / deviations
        return masses * self.chances[:, spikes.measured], widths

    def take(self, classes: Array) -> Classes:
        """A copy of some of the classes, in the given order."""
        return Classes(*(part[classes] for part in self))


class Sums(NamedTuple):
    """Sums over the rows, weighted by their memberships, with a row for each class."""

    sizes: Array
    #: Of the rows' log densities under the whole mixture.
    fits: Array
    #: For each number: the weight of the rows that have it, their mean and squared deviations.
    known: Array
    means: Array
    squares: Array
    counts: Array
    #: Of the log widths of the spikes that count as measured.
    rounding: Array

    @classmethod
    def of(cls, native: Array, classes: Classes, spikes: Spikes | None) -> Sums:
        """From the core's sums, whose moments are about the means of `classes`. It changes them."""
        end = 2 + 3 * classes.means.shape[1]
        known, first, second = native[:, 2:end:3], native[:, 3:end:3], native[:, 4:end:3]
        if spikes is not None:
            # The share of a spike's rows that the normal density explains counts as measured.
            counts, (rounded, widths) = native[:, end:], classes.rounded_to(spikes)
            shares = rounded / (rounded + classes.chances[:, spikes.states])
            moved = counts[:, spikes.states] * shares
            counts[:, spikes.states] -= moved
            np.add.at(counts.T, spikes.measured, moved.T)
            gaps = spikes.places - classes.means[:, spikes.columns]
            for moment, more in ((known, moved), (first, moved * gaps), (second, moved * gaps**2)):
                np.add.at(moment.T, spikes.columns, more.T)
            rounding = (moved * np.log(widths)).sum(axis=1)
        else:
            rounding = np.zeros(len(native))
        shift = first / np.maximum(known, 1e-300)
        squares = np.maximum(second - first * shift, 0.0)
        return cls(
            native[:, 0],
            native[:, 1],
            known,
            classes.means + shift,
            squares,
            native[:, end:],
            rounding,
        )

    def take(self, classes: Array) -> Sums:
        """Those of some of the classes."""
        return Sums(*(part[classes] for part in self))

    def log_joints(self, classes: Classes) -> Array:
        """For each class, the sum of the logarithms of its weight times its density."""
        squares = self.squares + self.known * np.square(self.means - classes.means)
        normal = squares / classes.variances + self.known * (np.log(classes.variances) + _LOG_TAU)
        states = self.counts * np.log(classes.chances)
        total: Array = self.sizes * np.log(classes.weights) + self.rounding
        total += states.sum(axis=1) - normal.sum(axis=1) / 2
        return total

    def entropies(self, classes: Classes) -> Array:
        """For each class, the sum of ``-r ln r`` over the memberships that `classes` gave."""
        entropies: Array = np.maximum(self.fits - self.log_joints(classes), 0.0)
        return entropies


def _log_gamma(values: Array) -> Array:
    logs = np.fromiter(map(math.lgamma, values.ravel().tolist()), float, values.size)
    return logs.reshape(values.shape)


@dataclass(frozen=True, eq=False)
class Prior:
    """What is believed of a class before it has rows. Numbers have a variance of about 1."""

    #: For each number, the expected mean and the least variance.
    means: Array
    floors: Array
    #: The number of states of each column that has any.
    n_states: Array
    spikes: Spikes | None = None
    #: The rows that the expected mean is worth, and the inverse gamma's parameters.
    strength: float = 0.01
    shape: float = 1.0
    rate: float = 0.1

    @cached_property
    def _starts(self) -> Array:
        starts: Array = np.cumsum(np.append(1, self.n_states))[:-1].astype(np.intp)
        return starts

    @cached_property
    def _columns(self) -> Array:
        return np.repeat(np.arange(len(self.n_states)), self.n_states)

    @cached_property
    def _alphas(self) -> Array:
        alphas: Array = 1 / self.n_states[self._columns]
        return alphas

    def by_column(self, values: Array) -> Array:
        """For each class, the sums of a value for each state over each column's states."""
        return np.add.reduceat(values, self._starts, axis=1)

    def chances(self, counts: Array) -> Array:
        """The posterior mean of the probability of each state."""
        chances = np.ones(counts.shape)
        if len(self.n_states):
            totals = self.by_column(counts) + 1
            np.divide(counts[:, 1:] + self._alphas, totals[:, self._columns], out=chances[:, 1:])
        return chances

    def _normals(self, sums: Sums) -> tuple[Array, Array, Array]:
        """The posterior's mean, shape and rate."""
        gaps = sums.means - self.means
        pulls = gaps * sums.known / (sums.known + self.strength)
        rates = self.rate + 0.5 * (sums.squares + self.strength * pulls * gaps)
        return self.means + pulls, self.shape + 0.5 * sums.known, rates

    def maximise(self, sums: Sums) -> Classes:
        """The classes that the posterior expects."""
        weights = sums.sizes + 1 / len(sums.sizes)
        means, shapes, rates = self._normals(sums)
        variances = np.maximum(rates / shapes, self.floors)
        return Classes(weights / weights.sum(), means, variances, self.chances(sums.counts))

    def log_evidence(self, sums: Sums, classes: Classes) -> float:
        """The Cheeseman-Stutz estimate, from the sums that `classes` gave; exact for one class."""
        labellings = math.lgamma(len(sums.sizes) + 1)
        return self.completed(sums) + float(sums.entropies(classes).sum()) + labellings

    def completed(self, sums: Sums) -> float:
        """The log evidence of the rows and their classes, were the memberships known."""
        count, total = len(sums.sizes), float(sums.sizes.sum())
        weights = _log_gamma(sums.sizes + 1 / count).sum() - count * math.lgamma(1 / count)
        states = _log_gamma(sums.counts[:, 1:] + self._alphas) - _log_gamma(self._alphas)
        columns = _log_gamma(self.by_column(sums.counts) + 1)
        _, shapes, rates = self._normals(sums)
        numbers = _log_gamma(shapes) - math.lgamma(self.shape) - shapes * np.log(rates)
        numbers += self.shape * math.log(self.rate) - 0.5 * sums.known * _LOG_TAU
        numbers -= 0.5 * np.log1p(sums.known / self.strength)
        # A class gets no credit for being narrower than the measurement error.
        ratios = np.maximum(self.floors * shapes / rates, 1.0)
        numbers -= 0.5 * sums.known * (np.log(ratios) + 1 / ratios - 1)
        cells = states.sum() - columns.sum() + numbers.sum() + sums.rounding.sum()
        return float(weights - math.lgamma(total + 1) + cells)

    def divergences(self, classes: Classes, whole: Classes) -> tuple[Array, Array]:
        """From the one class of `whole`: of each class's normals, and of its columns of states."""
        ratios = classes.variances / whole.variances
        gaps = np.square(classes.means - whole.means) / whole.variances
        states = self.by_column(classes.chances * np.log(classes.chances / whole.chances))
        return 0.5 * (ratios - 1 - np.log(ratios) + gaps), states
