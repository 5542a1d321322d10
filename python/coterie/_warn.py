"""Warnings that point at the user's line."""

from __future__ import annotations

import inspect
import warnings


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warns from the first caller outside this package, however deep the call is."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("coterie."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_if_fewer(n_clusters: int, found: int) -> None:
    """Warns if distinct rows ran out before there were `n_clusters` clusters."""
    if found < n_clusters:
        warn(
            f"n_clusters is {n_clusters}, but X has only {found} distinct rows that "
            f"count, so there are {found} clusters"
        )
