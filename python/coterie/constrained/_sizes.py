"""Limits on the sizes of clusters, in all or for each type of row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from typing import Any, TypeAlias

import numpy as np

from coterie import _labels, _parameters
from coterie._tables import _cells
from coterie._types import Array

Sizes: TypeAlias = int | Sequence[int] | Array | None
SizesByType: TypeAlias = Sizes | Mapping[Any, Sizes]
_Bound: TypeAlias = list[int] | list[list[int]]


def sizes(name: str, given: Any, n_clusters: int) -> list[int]:
    """A limit as no number, one, or one for each cluster."""
    if given is None:
        return []
    if isinstance(given, str | Mapping | Set) or not np.iterable(given):
        return [_parameters.count(name, given, 0)]
    found = [_parameters.count(f"{name}[{at}]", size, 0) for at, size in enumerate(given)]
    if len(found) != n_clusters:
        raise ValueError(f"{name} has {len(found)} values for {n_clusters} clusters")
    return found


def typed_limits(
    min_size: SizesByType, max_size: SizesByType, customer_type: Any, n_clusters: int, n_rows: int
) -> tuple[_Bound, _Bound, Array, list[str]] | None:
    """Both limits for each cluster, the type of each row, and the names of the types."""
    # Too many clusters are for the core to refuse.
    if (min_size is None and max_size is None) or n_clusters > n_rows:
        return None
    limits = {"min_size": min_size, "max_size": max_size}
    by_type = {name: given for name, given in limits.items() if isinstance(given, Mapping)}
    codes, kinds = _types(customer_type, by_type) if by_type else (np.zeros(n_rows, np.uint32), [])

    def for_each(name: str, given: Any, default: int) -> list[int]:
        found = sizes(name, given, n_clusters) or [default]
        return found * (n_clusters // len(found))

    def bound(name: str, default: int) -> _Bound:
        if not by_type or (name not in by_type and limits[name] is not None):
            return for_each(name, limits[name], default)
        given = by_type.get(name, {})
        named = [for_each(f"{name}[{kind!r}]", given.get(kind), default) for kind in kinds]
        return [*named, [default] * n_clusters]

    return bound("min_size", 0), bound("max_size", 2**62), codes, [*map(repr, kinds), "other"]


def _types(customer_type: Any, by_type: Mapping[str, Mapping[Any, Any]]) -> tuple[Array, list[Any]]:
    """The types that a limit names, and each row's place among them; one past them for the rest."""
    cells = None if customer_type is None else _labels.column(customer_type, "customer_type")
    if cells is None or isinstance(cells, _cells.Times):
        raise ValueError(
            f"{next(iter(by_type))} is set by type, so fit needs customer_type: "
            "a word or a number for each row"
        )
    words = _cells.distinct(cells) if isinstance(cells, _cells.Numbers) else cells
    if (is_blank := words.codes == _cells.BLANK).any():
        raise ValueError(f"row {is_blank.argmax()} of customer_type is blank; give it a type")
    places: dict[Any, int] = {}
    used = words.used()
    for name, given in by_type.items():
        for kind in given:
            if kind not in used:
                raise ValueError(
                    f"{name} names the type {kind!r}, but customer_type has only {used!r:.200}"
                )
            places.setdefault(kind, len(places))
    codes = [places.get(level, len(places)) for level in words.levels]
    return words.look_up(codes, 0, np.uint32), list(places)
