"""A fitted tree of concepts, as arrays and as text."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from coterie import _parameters
from coterie._tables._table import Column, Schema
from coterie._types import Array


@dataclass(frozen=True, eq=False, repr=False)
class ConceptTree:
    """The concepts of `COBWEB` or `CLASSIT`, numbered level by level from the root, which is 0.

    Attributes
    ----------
    parents, depths, sizes : ndarray of shape (n_concepts,)
        The parent of each concept, or -1; its depth; and the rows under it.
    utilities : ndarray of shape (n_concepts,)
        The category utility of its children; 0 for a leaf.
    counts : ndarray of shape (n_entries, 4)
        A sorted row for each level that a concept has: the concept, the column's place in the
        table, the level's place in `levels`, and the number of rows.
    numeric_columns : ndarray of shape (n_numeric,)
        The places of the numeric columns in the table.
    n_values, means, deviations : ndarray of shape (n_concepts, n_numeric)
        The values that are not blank, their mean and their standard deviation; NaN without any.
        Times are seconds, ratios logarithms, and ordinal columns ranks.

    Examples
    --------
    >>> from coterie import COBWEB
    >>> tree = COBWEB().fit([["red", 1.5], ["blue", 9.0], ["red", 2.5]]).tree_
    >>> tree.parents.tolist(), tree.children(0).tolist()
    ([-1, 0, 0, 1, 1], [1, 2])
    >>> tree.concept(1)
    {0: {'red': 1.0}, 1: (2.0, 0.5)}
    """

    parents: Array
    depths: Array
    sizes: Array
    utilities: Array
    counts: Array
    numeric_columns: Array
    n_values: Array
    means: Array
    deviations: Array
    _schema: Schema

    def __len__(self) -> int:
        return len(self.parents)

    def __repr__(self) -> str:
        return f"<ConceptTree of {len(self)} concepts, {self.depths[-1]} deep>"

    def __str__(self) -> str:
        return self.to_text()

    @property
    def columns(self) -> list[Any]:
        """The names of the columns, or else their places."""
        return [column.name for column in self._schema.columns]

    @property
    def levels(self) -> list[list[Any]]:
        """For each column, its levels; none for a numeric one."""
        return [
            [] if column.is_numeric else column.decode(np.arange(len(column.levels)))
            for column in self._schema.columns
        ]

    def children(self, concept: int) -> Array:
        """The concepts right under one, which are numbered consecutively."""
        concept = self._checked(concept)
        return np.arange(*np.searchsorted(self.parents, [concept, concept + 1]))

    def concept(self, concept: int) -> dict[Any, Any]:
        """For each column with a value: its levels' probabilities, or its mean and deviation.

        The likeliest level is first. A mean is in the table's own values, such as a date.
        """
        return {column.name: summary for column, summary in self._summaries(concept, None)}

    def to_text(self, depth: int | None = 1, *, concept: int = 0, max_levels: int = 3) -> str:
        """A concept and those up to `depth` below it, with each column's likeliest levels."""
        top, max_levels = self._checked(concept), _parameters.count("max_levels", max_levels)
        depth = len(self) if depth is None else _parameters.count("depth", depth, 0)
        lines, waiting = [], [(top, 0)]
        while waiting:
            at, level = waiting.pop()
            indent, size = "    " * level, int(self.sizes[at])
            rows = "1 row" if size == 1 else f"{size} rows"
            lines.append(f"{indent}concept {at}: {rows} ({size / max(self.sizes[0], 1):.0%})")
            for column, summary in self._summaries(at, max_levels + 1):
                lines.append(f"{indent}  {column.name}: {_text(summary, max_levels)}")
            if level < depth:
                waiting += [(child, level + 1) for child in self.children(at)[::-1].tolist()]
        return "\n".join(lines)

    def _checked(self, concept: int) -> int:
        if (concept := _parameters.count("concept", concept, 0)) >= len(self):
            raise ValueError(f"concept is {concept}, but the tree has only {len(self)}")
        return concept

    def _summaries(self, concept: int, max_levels: int | None) -> list[tuple[Column, Any]]:
        concept = self._checked(concept)
        start, end = np.searchsorted(self.counts[:, 0], np.array([concept, concept + 1], np.int32))
        entries, numeric = self.counts[start:end], iter(range(len(self.numeric_columns)))
        summaries: list[tuple[Column, Any]] = []
        for place, column in enumerate(self._schema.columns):
            if column.is_numeric:
                if self.n_values[concept, at := next(numeric)]:
                    (mean,) = column.decode(self.means[concept, [at]])
                    summaries.append((column, (mean, float(self.deviations[concept, at]))))
            elif len(found := entries[entries[:, 1] == place]):
                first = found[np.argsort(-found[:, 3], kind="stable")[:max_levels]]
                shares = (first[:, 3] / found[:, 3].sum()).tolist()
                summaries.append(
                    (column, dict(zip(column.decode(first[:, 2]), shares, strict=True)))
                )
        return summaries


def _text(summary: Any, max_levels: int) -> str:
    if isinstance(summary, tuple):
        mean, deviation = summary
        return f"{format(mean, '.6g') if isinstance(mean, float) else mean} ± {deviation:.3g}"
    shown = [f"{level} {share:.2f}" for level, share in summary.items()]
    return ", ".join(shown[:max_levels] + ["..."] * (len(shown) > max_levels))
