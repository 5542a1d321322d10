"""The parameters that lay a grid over the rows."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from coterie import _parameters
from coterie._types import Array


def is_auto(name: str, value: object) -> bool:
    """Whether a parameter is "auto". Any other word is refused."""
    return isinstance(value, str) and bool(_parameters.choice(name, value, ("auto",)))


def number_or_auto(name: str, value: object) -> float | None:
    """A real number, or ``None`` for "auto"."""
    return None if is_auto(name, value) else _parameters.number(name, value)


def for_each_column(name: str, given: Any, names: Array | None, width: int) -> list[Any]:
    """A value for each column, from a sequence or from a mapping by label."""
    labels = list(range(width)) if names is None else names.tolist()
    values = _parameters.per_column(name, given, labels, None)
    if missing := [label for label, value in zip(labels, values, strict=True) if value is None]:
        raise ValueError(f"{name} has no value for the columns {missing}")
    return values


def ends(bounds: Any, names: Array | None, width: int) -> list[tuple[float, float]] | None:
    """The (low, high) of each column, or ``None`` for those of the rows."""
    if bounds is None:
        return None
    pairs = []
    for pair in for_each_column("bounds", bounds, names, width):
        if not isinstance(pair, Collection) or len(pair) != 2:
            raise TypeError(f"bounds has {pair!r:.60}; give a pair (low, high) for each column")
        low, high = (_parameters.number("a value of bounds", end) for end in pair)
        pairs.append((low, high))
    return pairs
