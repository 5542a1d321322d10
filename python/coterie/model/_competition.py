"""Groups of competing units: how they start, learn, come back to life and answer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from coterie import _core
from coterie._types import Array

#: The units of a group, and the weight of the rows that each has won.
Group = tuple[Array, Array]

#: The winner's rate at the start and at the end of a pass, or None for ``1 / wins``.
Rate = tuple[float, float] | None

#: A shortfall of ``w · x`` from 1 that may be rounding alone.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Inputs:
    """The rows that reach a layer, and all that its groups do with them."""

    rows: Array
    weights: Array | None
    binary: bool
    #: Calls the core with the arguments and a job.
    run: Callable[..., Any]

    def without_zeros(self) -> Inputs:
        """The same inputs, in which a binary row of zeros has no weight."""
        if not self.binary:
            return self
        is_active = self.winners(np.zeros((1, self.rows.shape[1]))) >= 0
        if is_active.all():
            return self
        weights = is_active * (1.0 if self.weights is None else self.weights)
        return Inputs(self.rows, weights, True, self.run)

    def weighed_against(self, usual: float) -> Inputs:
        """The same inputs, in which the weight `usual` has become 1."""
        if usual == 1:
            return self
        weights = np.ones(len(self.rows)) if self.weights is None else self.weights
        return Inputs(self.rows, weights / usual, self.binary, self.run)

    def has_weight(self) -> bool:
        """Whether there is anything to learn from."""
        return self.weights is None or bool(self.weights.any())

    def start(self, size: int, plus_plus: bool, seed: int) -> Array:
        """Units on rows, drawn by k-means++ or at random."""
        settings = None, plus_plus, seed, (size, 1, 1, 0.0)
        space = self.rows, "euclidean"
        units = self.run(_core.first_centres, space, self.weights, settings).reshape(size, -1)
        return self.as_units(units)

    def as_units(self, values: Array) -> Array:
        """A copy, which in the binary form is scaled to sums of 1."""
        units = np.array(values, np.float64, order="C")
        if self.binary:
            units[~units.any(axis=1)] = 1
            units /= units.sum(axis=1, keepdims=True)
        return units

    def learn(
        self, groups: list[Group], orders: list[int | None], rate: Rate, rule: tuple[float, bool]
    ) -> list[Group]:
        """The groups after one pass."""
        data, passes = (self.rows, self.weights), list(zip(groups, orders, strict=True))
        learned: list[Group] = self.run(
            _core.online_passes, data, passes, rate, (*rule, self.binary)
        )
        return learned

    def winners(self, units: Array) -> Array:
        """The unit that wins each row, or -1 for a binary row of zeros."""
        labels: Array = (
            self.run(_core.winning_units, self.rows, units, True)[0]
            if self.binary
            else self.run(_core.nearest_centres, (self.rows, "euclidean"), units)
        )
        return labels

    def cost(self, units: Array) -> float:
        """The weighted sum of squared distances, or of ``1 - w · x``, to the winners."""
        if self.binary:
            return float(np.sum(self._costs(units) * (1 if self.weights is None else self.weights)))
        return float(self.run(_core.nearest_cost, (self.rows, "euclidean"), units, self.weights))

    def revive(self, group: Group, is_dead: Array) -> bool:
        """Moves each dead unit in turn onto the row that is served worst; says if any moved."""
        if not is_dead.any():
            return False
        units, wins = group
        costs, has_moved = self._costs(units[~is_dead] if not is_dead.all() else units), False
        if self.weights is not None:
            costs[self.weights == 0] = 0
        for unit in np.flatnonzero(is_dead):
            if costs[row := costs.argmax()] <= (_ROUNDING if self.binary else 0):
                break
            units[unit], wins[unit], has_moved = self.as_units(self.rows[[row]])[0], 0, True
            np.minimum(costs, self._costs(units[[unit]]), out=costs)
        return has_moved

    def without_twins(self, group: Group) -> Group:
        """The group, in which units that started on the same row as another have been revived."""
        units, wins = group
        if wins.all():
            return group
        is_twin = wins == 0
        is_twin[np.unique(units, axis=0, return_index=True)[1]] = False
        group = units.copy(), wins.copy()
        self.revive(group, is_twin)
        return group

    def finish(self, group: Group, revives: bool) -> tuple[Group, Array]:
        """The group and its winners. If it `revives`, each unit gets a row, or else is dropped."""
        if not revives:
            return group, self.winners(group[0])
        # A revived unit keeps its row, but may take all those of another.
        for rounds_left in range(len(group[0]), -1, -1):
            labels = self.winners(group[0])
            is_dead = np.bincount(labels + 1, self.weights, len(group[0]) + 1)[1:] == 0
            if not (rounds_left and self.revive(group, is_dead)):
                break
        if is_dead.any():
            group = group[0][~is_dead], group[1][~is_dead]
            labels = self.winners(group[0])
        return group, labels

    def outputs(self, groups: list[Array]) -> Array:
        """A column for each unit of the groups, which is 1 where it wins."""
        outputs, first = np.zeros((len(self.rows), sum(map(len, groups))), np.float32), 0
        for units in groups:
            labels = self.winners(units)
            outputs[np.arange(len(labels)), first + labels.clip(0)] = labels >= 0
            first += len(units)
        return outputs

    def above(self, groups: list[Array]) -> Inputs:
        """What these groups give the next layer."""
        return Inputs(self.outputs(groups), self.weights, True, self.run)

    def _costs(self, units: Array) -> Array:
        costs: Array = self.run(_core.winning_units, self.rows, units, self.binary)[1]
        return costs
