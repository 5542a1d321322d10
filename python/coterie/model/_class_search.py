"""AutoClass's search: many tries of EM, from random rows and from changes to the best so far."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coterie._types import Array
from coterie.model import _em
from coterie.model._attributes import Encoded
from coterie.model._classes import Classes, Prior, Sums

_FIRST_COUNTS = (1, 2, 3, 5, 7, 10, 15, 25)
#: A class is deleted below this weight. One wild row may keep a class, and so spoils no other.
_LEAST_SIZE = 0.5
#: Tries are compared once a round gains less than this for each row, or this in all.
_ROUGH_TOL, _ROUGH_GAIN = 3e-4, 0.05


class Try(NamedTuple):
    """Where EM ended."""

    classes: Classes
    #: What those classes make of the rows.
    sums: Sums
    score: float
    n_iter: int

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return len(self.classes.weights)


@dataclass
class Search:
    """The search over one table."""

    table: Encoded
    #: The running total of the rows' weights.
    totals: Array
    prior: Prior
    #: The core's expectation step.
    add_up: Callable[[tuple[Array, Array, Array]], Array]
    #: The greatest number of classes, or the only one if `is_fixed`.
    limit: int
    is_fixed: bool
    max_iter: int
    tol: float
    rng: np.random.Generator

    def __post_init__(self) -> None:
        means, chances = self.prior.means[None], np.ones((1, self.table.n_states))
        anything = Classes(np.ones(1), means, np.ones_like(means), chances)
        #: All the rows as one class.
        self.whole = self._converge(anything, self.tol).classes
        self.tries: list[Try] = []
        self._changes = 0

    def run(self, n_init: int, n_models: int, advance: Callable[[], object]) -> list[Try]:
        """The best model of each of the best `n_models` numbers of classes, the best first."""
        rough = max(self.tol, _ROUGH_TOL, _ROUGH_GAIN / self.totals[-1])
        for at in range(1 if self.limit == 1 else max(n_init, len(_FIRST_COUNTS))):
            if at >= n_init and not self._wants_more_classes():
                break
            found = self._converge(self._start(at), rough)
            if self.tries and found.score > self.tries[0].score + 1:
                self._changes = 0
            self.tries = sorted([*self.tries, found], key=lambda each: -each.score)
            advance()
        best = _best_of_each_count(self.tries)[: max(n_models, 3)]
        return _best_of_each_count([self._finish(each) for each in best])[:n_models]

    def _wants_more_classes(self) -> bool:
        """Whether the best try is the largest, so that stopping would cap the number of classes."""
        return self.tries[0].n_classes == max(each.n_classes for each in self.tries) < self.limit

    def _finish(self, rough: Try) -> Try:
        found = self._converge(rough.classes, self.tol)
        return found._replace(n_iter=rough.n_iter + found.n_iter)

    def _expect(self, classes: Classes) -> tuple[Sums, float]:
        spikes = self.prior.spikes
        sums = Sums.of(self.add_up(classes.native(spikes)), classes, spikes)
        return sums, float(sums.fits.sum() / self.totals[-1])

    def _maximise(self, sums: Sums) -> Classes:
        if not self.is_fixed and sums.sizes.min() < _LEAST_SIZE:
            sums = sums.take(sums.sizes >= min(_LEAST_SIZE, sums.sizes.max()))
        return self.prior.maximise(sums)

    def _converge(self, start: Classes, tol: float) -> Try:
        run = _em.run(
            start, self._expect, self._maximise, max_iter=self.max_iter, tol=tol, patience=3
        )
        classes = run.parameters
        sums = self._expect(classes)[0]
        return Try(classes, sums, self.prior.log_evidence(sums, classes), len(run.history))

    def _start(self, at: int) -> Classes:
        """The first tries, and every fourth, start afresh; the rest change the best model."""
        if self.is_fixed:
            return self._seeded(self.limit) if at < 4 or at % 4 == 0 else self._changed()
        counts = sorted({min(count, self.limit) for count in _FIRST_COUNTS})
        if at < len(counts):
            return self._seeded(counts[at])
        if at % 4:
            return self._changed()
        logs = np.log([each.n_classes for each in self.tries[:10]])
        drawn = round(self.rng.lognormal(logs.mean(), max(logs.std(), 0.25)))
        return self._seeded(min(max(drawn, 2), self.limit))

    def _seeded(self, count: int) -> Classes:
        """Classes that each lie at a random row, and are half as wide as the table."""
        rows = np.searchsorted(self.totals, self.rng.random(count) * self.totals[-1], "right")
        rows = rows.clip(max=len(self.totals) - 1)
        numbers, counts = self.table.numbers[:, rows].T, self.whole.chances.repeat(count, axis=0)
        counts[np.arange(count), self.table.states[:, rows]] += 1
        # The jitter parts classes that start at equal rows.
        counts *= 10 * self.rng.lognormal(0, 0.1, counts.shape)
        means = np.where(np.isnan(numbers), self.prior.means, numbers)
        means += self.rng.normal(0, 0.01, means.shape)
        variances = np.broadcast_to(np.maximum(self.prior.floors, 0.25), means.shape)
        return Classes(np.full(count, 1 / count), means, variances, self.prior.chances(counts))

    def _changed(self) -> Classes:
        """The best model with classes deleted, split or both.

        Those that overlap most are deleted first, and the broadest are split first. Each failure
        moves on to the next change, and larger models take larger steps.
        """
        best = self.tries[0]
        turn, change = (self._changes, 2) if self.is_fixed else divmod(self._changes, 3)
        self._changes += 1
        classes, sizes = best.classes, best.sums.sizes + 1e-9
        step = max(best.n_classes // (4 << min(turn, 30)), 1)
        deleted = 0 if change == 1 else min(step, best.n_classes - 1)
        split = 0 if change == 0 and deleted else min(step, self.limit - best.n_classes + deleted)
        if deleted == split == 0:
            deleted = split = 1
        overlaps = (best.sums.entropies(classes) + 1) / sizes
        breadths = np.log(classes.weights) - best.sums.log_joints(classes) / sizes
        kept = self._ranked(overlaps, turn)[deleted:]
        parents = self._ranked(breadths[kept], turn)[:split]
        return self._split(classes.take(kept), parents)

    def _ranked(self, values: Array, turn: int) -> Array:
        """From the greatest value down, and more at random as the turns go by."""
        ranks = np.argsort(np.argsort(-values, kind="stable"))
        return np.argsort(ranks + self.rng.normal(0, turn, len(ranks)))

    def _split(self, classes: Classes, parents: Array) -> Classes:
        count = len(classes.weights)
        weights, means, variances, chances = classes.take(np.append(np.arange(count), parents))
        # The halves move apart most in the numbers in which the class is wider than the others.
        widths = variances[parents] / np.exp(np.log(variances).mean(axis=0))
        moves = self.rng.normal(size=widths.shape) * widths
        moves *= np.sqrt(variances[parents] / np.square(moves).sum(axis=1, keepdims=True)) * 0.8
        tilts = self.rng.lognormal(0, 0.5, chances[parents].shape)
        for half, sign in ((parents, 1), (np.arange(count, len(weights)), -1)):
            weights[half] /= 2
            means[half] += sign * moves
            chances[half] = self.prior.chances(100 * chances[half] * tilts**sign)
        return Classes(weights / weights.sum(), means, variances, chances)


def _best_of_each_count(tries: list[Try]) -> list[Try]:
    best: dict[int, Try] = {}
    for each in sorted(tries, key=lambda each: -each.score):
        best.setdefault(each.n_classes, each)
    return list(best.values())
