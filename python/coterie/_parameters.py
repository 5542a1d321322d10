"""Checks of parameters. Ranges that depend on the data are checked by the core."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextvars import ContextVar
from numbers import Integral, Real
from typing import Any

import numpy as np

from coterie._types import RandomState

_LARGEST_COUNT = 2**63 - 1

#: The threads that an engine gave the running task. They take the place of every ``n_jobs``.
THREADS_OF_TASK: ContextVar[int | None] = ContextVar("threads", default=None)


def count(name: str, value: object, least: int = 1) -> int:
    """An integer of at least `least`."""
    if type(value) is not int:
        if not isinstance(value, Integral) or isinstance(value, bool):
            raise TypeError(f"{name} is {value!r}; it must be an integer")
        value = int(value)
    if not least <= value <= _LARGEST_COUNT:
        raise ValueError(f"{name} is {value}; it must be at least {least} and below 2**63")
    return value


def number(name: str, value: object) -> float:
    """A real number."""
    if type(value) is float:
        return value
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{name} is {value!r}; it must be a number")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} is too large for a float") from None


def switch(name: str, value: object) -> bool:
    """A boolean, or an integer that stands for one."""
    if not isinstance(value, Integral | np.bool_):
        raise TypeError(f"{name} is {value!r}; it must be a boolean or an integer")
    return bool(value)


def choice(name: str, value: object, options: Collection[str]) -> str:
    """One of some words."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} is {value!r}; it must be one of {', '.join(map(repr, options))}")
    return value


def per_column(name: str, given: Any, labels: list[Any], default: Any) -> list[Any]:
    """A value for each column, from a sequence or from a mapping by label."""
    # A pandas Series is no Mapping, but one with a text index is meant as one.
    if hasattr(given, "to_dict") and any(isinstance(label, str) for label in given.index):
        given = given.to_dict()
    if isinstance(given, Mapping):
        known = set(labels)
        if unknown := [label for label in given if label not in known]:
            raise ValueError(f"{name} names the columns {unknown}, which X does not have")
        return [given.get(label, default) for label in labels]
    if isinstance(given, str | set) or not isinstance(given, Collection):
        raise TypeError(f"{name} is {given!r:.60}; give a dict by column, or a value for each")
    if len(given) != len(labels):
        raise ValueError(f"{name} has {len(given)} values for {len(labels)} columns")
    return list(given)


def threads(n_jobs: object) -> int | None:
    """``None`` for every core, a count, or -1 for all cores, -2 for all but one, and so on."""
    if (granted := THREADS_OF_TASK.get()) or n_jobs is None:
        return granted
    if (checked := count("n_jobs", n_jobs, -_LARGEST_COUNT)) == 0:
        raise ValueError("n_jobs is 0; give a number of threads, or None for every core")
    return checked


def seed(random_state: RandomState) -> int:
    """A seed for the core. As in scikit-learn, ``None`` draws from NumPy's global generator."""
    if type(random_state) is not int:
        if random_state is None:
            return int(np.random.random() * 2**53)  # noqa: NPY002
        if isinstance(random_state, np.random.RandomState | np.random.Generator):
            return int(random_state.random() * 2**53)
    return count("random_state", random_state, 0)
