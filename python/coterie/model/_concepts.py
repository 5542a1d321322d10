"""The native tree of concepts, and the choice of operator that grows it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from coterie import _core
from coterie._attributes import Attributes
from coterie._types import Array, ConceptRows, Job
from coterie.model._concept_tree import ConceptTree

INSERT, CREATE, MERGE, SPLIT, STOP = range(5)

#: Decisions between two looks at the memory and the progress bar.
_STEPS = 8192

_QUIETLY: Job = (1, None, None)


class Concepts:
    """A tree with its columns and its last batch. It is saved as plain arrays.

    Concepts have the core's own numbers here; `numbers` turns them into those of `ConceptTree`.
    """

    def __init__(self, attributes: Attributes) -> None:
        self.attributes = attributes
        self.native = _core.Concepts(attributes.native(), None, _QUIETLY)
        #: The leaf that holds each row of the last batch, and the one that it would reach now.
        self.leaves = self.reached = np.empty(0, np.uintp)
        #: The concepts of the flat clustering, each with its label.
        self.cut: list[tuple[int, int]] = []
        self._tree: ConceptTree | None = None

    def grow(self, rows: ConceptRows, cutoff: float, max_children: int, job: Job) -> None:
        """Takes rows in, by the operator of highest category utility at each concept.

        Ties go to insert, create, merge and split, in that order. Whatever stops it, the tree is
        left whole, with the rows read so far.
        """
        native, report = self.native, job[1]
        apply, tie, cutoff = native.apply, native.tolerance(), cutoff or -math.inf
        self._tree = None
        try:
            scores = native.begin(rows, max_children)
            while scores:
                n_placed = native.reserve(_STEPS, job)
                if report:
                    report("", n_placed, rows[2])
                for _ in range(_STEPS):
                    utility, create, merge, split = scores
                    operator = INSERT
                    if create > utility + tie:
                        operator, utility = CREATE, create
                    if merge > utility + tie:
                        operator, utility = MERGE, merge
                    if split > utility + tie:
                        operator, utility = SPLIT, split
                    if not (scores := apply(STOP if utility < cutoff else operator)):
                        break
        finally:
            self.leaves = self.reached = native.finish()

    def adapt(self, attributes: Attributes) -> None:
        """Goes on with what the columns have learnt from a new batch."""
        before, columns = self.attributes, attributes.native()
        if before.places(True) != attributes.places(True):
            # A column of blanks or of whole numbers has turned out to be of the other kind.
            parents, sizes, moments, counts = self._arrays(True)
            wide = np.zeros((len(parents), before.schema.width, 3))
            wide[:, before.places(True)] = moments
            places = np.array(before.places(False), int)[counts[:, 1]]
            for at in set(before.places(False)) & set(attributes.places(True)):
                levels, gauge = before.schema.columns[at].levels, attributes.gauges[at]
                values = (np.array(levels, float) - gauge.origin) / gauge.unit
                wide[:, at] = _moments(counts[places == at], values, len(parents))
            counts[:, 1] = np.searchsorted(attributes.places(False), places)
            counts = counts[np.isin(places, attributes.places(False))]
            saved = parents, sizes, wide[:, attributes.places(True)].ravel(), counts.ravel()
            self.native = _core.Concepts(columns, saved, _QUIETLY)
        elif columns[1] != before.native()[1]:
            self.native.rescale(columns[1])
        self.attributes = attributes

    def numbers(self, concepts: Any) -> Array:
        """The places of concepts in `tree`."""
        order = self.native.order()
        places = np.empty(int(order.max()) + 1, np.int64)
        places[order] = np.arange(len(order))
        return places.take(np.asarray(concepts, np.intp))

    def tree(self) -> ConceptTree:
        """The tree as it is now."""
        if self._tree is None:
            attributes, (parents, sizes, moments, counts) = self.attributes, self._arrays(True)
            counts[:, 1] = np.array(attributes.places(False), np.int32)[counts[:, 1]]
            (origins, units), (n_values, means, squares) = (
                attributes.frame(),
                moments.transpose(2, 0, 1),
            )
            divisors = np.where(n_values > 0, n_values, np.nan)
            depths, utilities = self.native.depths_and_utilities()
            self._tree = ConceptTree(
                parents,
                depths,
                sizes,
                utilities,
                counts,
                np.array(attributes.places(True), np.int64),
                n_values.astype(np.int64),
                np.where(n_values > 0, means * units + origins, np.nan),
                np.sqrt(squares / divisors) * units,
                attributes.schema,
            )
        return self._tree

    def _arrays(self, counts_all: bool) -> tuple[Array, Array, Array, Array]:
        parents, sizes, moments, counts = self.native.arrays(counts_all)
        return parents, sizes, moments.reshape(len(parents), -1, 3), counts.reshape(-1, 4)

    def __getstate__(self) -> dict[str, Any]:
        cut = np.array(self.cut, np.int64).reshape(-1, 2)
        cut[:, 0] = self.numbers(cut[:, 0])
        return {
            "attributes": self.attributes,
            "arrays": self.native.arrays(False),
            "leaves": self.numbers(self.leaves),
            "reached": self.numbers(self.reached),
            "cut": cut,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.attributes, self._tree = state["attributes"], None
        self.native = _core.Concepts(self.attributes.native(), tuple(state["arrays"]), _QUIETLY)
        self.leaves, self.reached = (state[name].astype(np.uintp) for name in ("leaves", "reached"))
        self.cut = [(concept, label) for concept, label in state["cut"].tolist()]


def _moments(counts: Array, values: Array, n_concepts: int) -> Array:
    """Each concept's count, mean and sum of squared deviations, if levels stand for `values`."""
    concepts, values, times = counts[:, 0], values[counts[:, 2]], counts[:, 3]
    n_values = np.bincount(concepts, times, n_concepts)
    means = np.bincount(concepts, times * values, n_concepts) / np.maximum(n_values, 1)
    squares = np.bincount(concepts, times * (values - means[concepts]) ** 2, n_concepts)
    return np.column_stack([n_values, means, squares])
