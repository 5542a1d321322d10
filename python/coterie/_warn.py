"""Warnings that point at the user's line."""

from __future__ import annotations

import inspect
import warnings


def warn(message: str) -> None:
    """Warns from the first caller outside this package, however deep the call is."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("coterie."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
