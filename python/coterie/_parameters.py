"""Checks of parameters. Ranges that depend on the data are checked by the core."""

from __future__ import annotations

from collections.abc import Collection
from numbers import Integral, Real

import numpy as np

from coterie._types import RandomState

_LARGEST_COUNT = 2**63 - 1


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


def threads(n_jobs: object) -> int | None:
    """``None`` for every core, a count, or -1 for all cores, -2 for all but one, and so on."""
    if n_jobs is None:
        return None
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
