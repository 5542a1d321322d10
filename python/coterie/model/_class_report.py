"""AutoClass's classes in the user's own units and levels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from coterie._types import Array
from coterie.model._attributes import Attribute
from coterie.model._classes import Classes, Prior


@dataclass(frozen=True, eq=False)
class ClassAttribute:
    """One column of an `AutoClass` model. Each array has a row for each class.

    In each class, `probabilities`, `measured` and `blank` add up to 1.

    Attributes
    ----------
    levels : list
        The words, or the numbers that have a probability of their own.
    probabilities : ndarray
        Those of the levels.
    measured, blank : ndarray
        The probability of a number from the normal distribution, and of a blank.
    mean, std : ndarray or None
        That distribution, if the column has one. The mean is in the column's own values.
        Deviations of times are in seconds, and of ordinals in ranks.
    error : float or None
        The least `std`.
    is_logarithmic : bool
        Whether the logarithms are normal. Then `mean` is geometric, and `std` and `error` are those
        of the natural logarithms.
    """

    levels: list[Any]
    probabilities: Array
    measured: Array
    blank: Array
    mean: Array | None = None
    std: Array | None = None
    error: float | None = None
    is_logarithmic: bool = False


def describe(
    attributes: list[Attribute], prior: Prior, classes: Classes, whole: Classes
) -> tuple[list[ClassAttribute], Array, Array]:
    """Each attribute; and for each class and attribute, its typical value and its influence."""
    shape = len(classes.weights), len(attributes)
    described, centres, influence = [], np.empty(shape, object), np.zeros(shape)
    of_numbers, of_states = (iter(part.T) for part in prior.divergences(classes, whole))
    normals, first = zip(classes.means.T, classes.variances.T, strict=True), 1
    for at, attribute in enumerate(attributes):
        chances = np.ones((shape[0], attribute.n_states))
        if attribute.n_states > 1:
            chances = classes.chances[:, first : first + attribute.n_states]
            influence[:, at] = next(of_states)
            first += attribute.n_states
        found = _described(attribute, chances, next(normals) if attribute.scale else None)
        if attribute.scale:
            influence[:, at] += found.measured * next(of_numbers)
        described.append(found)
        centres[:, at] = np.fromiter(_typical(found), object)
    return described, centres, np.maximum(influence, 0.0)


def _described(
    attribute: Attribute, chances: Array, normal: tuple[Array, Array] | None
) -> ClassAttribute:
    column, scale, never = attribute.column, attribute.scale, np.zeros(len(chances))
    levels = column.decode(attribute.values)
    probabilities = chances[:, attribute.states] * attribute.shares
    blank = chances[:, attribute.blank] if attribute.has_blanks else never
    if scale is None or normal is None:
        return ClassAttribute(levels, probabilities, never, blank)
    means = normal[0] * scale.spread + scale.centre
    values = column.decode(np.exp(means) if scale.takes_logs else means)
    return ClassAttribute(
        levels,
        probabilities,
        chances[:, attribute.measured],
        blank,
        mean=np.fromiter(values, object if column.clock or len(column.levels) else float),
        std=np.sqrt(normal[1]) * scale.spread,
        error=scale.error * scale.spread,
        is_logarithmic=scale.takes_logs or column.kind == "ratio",
    )


def _typical(attribute: ClassAttribute) -> list[Any]:
    """Each class's likeliest level, or its mean if a measured number is likelier."""
    means = [None] * len(attribute.blank) if attribute.mean is None else attribute.mean.tolist()
    best = np.column_stack([attribute.measured, attribute.probabilities]).argmax(axis=1)
    return [attribute.levels[at - 1] if at else mean for at, mean in zip(best, means, strict=True)]
