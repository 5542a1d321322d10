"""The tree of any hierarchical method."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from coterie import _core, _input, _job, _parameters
from coterie._spaces import _space
from coterie._types import Array, Space

#: What Newick leaves unquoted. An underscore is not, since bare it stands for a space.
_PLAIN_NAME = re.compile(r"[A-Za-z0-9.+-]+")


def rows_or_distances(X: Any, metric: object, params: Mapping[str, Any]) -> tuple[Space, Any]:
    """`X` under a metric, and its column names. As in SciPy, one dimension means distances."""
    if (distances := _input.condensed(X)) is not None:
        return (distances, "precomputed"), None
    space, bound = _space.fit_space(X, metric, params)
    return space, bound.names


class Dendrogram:
    """A binary tree of merges. It never changes; reordering and truncating give a new one.

    Nodes are numbered as in SciPy: the n leaves come first, and merge ``i`` makes node ``n + i``.
    SciPy's functions take a `Dendrogram` wherever they take a linkage matrix.

    Parameters
    ----------
    linkage : array of shape (n - 1, 4)
        The two children and the height of each merge. The fourth column is counted afresh, and may
        be left out.
    names : sequence of length n, optional
        For `to_newick`, and for matching the leaves of two trees.
    sizes : array of length n, optional
        The rows that each leaf stands for; by default one.

    Examples
    --------
    >>> from coterie import Dendrogram
    >>> from coterie.hierarchy import linkage
    >>> tree = Dendrogram(linkage([[2], [9], [11]]), names=["Ely", "Rye", "St Ives"])
    >>> tree.cut(2).tolist(), tree.cut(height=1).tolist()
    ([0, 1, 1], [0, 1, 2])
    >>> tree.to_newick()
    "(Ely:7.0,(Rye:2.0,'St Ives':2.0):5.0);"
    """

    def __init__(self, linkage: Any, names: Iterable[Any] | None = None, sizes: Any = None) -> None:
        try:
            given = np.asarray(linkage, np.float64)
            self._sizes = None if sizes is None else np.array(sizes, np.float64)
        except OverflowError:
            raise ValueError("linkage or sizes holds a number too large for a float") from None
        if given.ndim != 2 or given.shape[1] not in (3, 4):
            raise ValueError(f"linkage has shape {given.shape}; it needs n - 1 rows of 4 values")
        if given.shape[1] == 3:
            given = np.c_[given, np.zeros(len(given))]
        self._matrix = _core.checked_linkage(np.require(given, requirements=("C", "A")))
        if not np.isfinite(given[:, 2]).all():
            raise ValueError("linkage has an infinite height: some parts are not connected")
        self.names = None if names is None else np.fromiter(names, object)
        for name, values in (("names", self.names), ("sizes", self._sizes)):
            if values is not None and values.shape != (self.n_leaves,):
                raise ValueError(f"{name} has shape {values.shape}, for {self.n_leaves} leaves")
        if self._sizes is not None and not (np.isfinite(self._sizes) & (self._sizes >= 0)).all():
            raise ValueError("sizes must be finite and not negative")

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
        return len(self._matrix) + 1

    @property
    def children(self) -> Array:
        """The left and the right node of each merge."""
        return self._matrix[:, :2].astype(np.intp)

    @property
    def heights(self) -> Array:
        """The height of each merge."""
        return self._matrix[:, 2].copy()

    @property
    def sizes(self) -> Array:
        """The rows that each leaf stands for."""
        return np.ones(self.n_leaves) if self._sizes is None else self._sizes.copy()

    def to_linkage(self) -> Array:
        """SciPy's linkage matrix."""
        return self._matrix.copy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self._matrix.astype(dtype or np.float64)

    def __repr__(self) -> str:
        return f"<Dendrogram of {self.n_leaves} leaves, of height {self.heights.max(initial=0):g}>"

    def cut(
        self,
        n_clusters: int | None = None,
        *,
        height: float | None = None,
        largest_gap: bool = False,
        min_size: float | None = None,
    ) -> Array:
        """The cluster of each leaf, numbered by first leaf. The order of the leaves plays no part.

        Parameters
        ----------
        n_clusters : int, optional
            Exactly this many: the last merges are undone.
        height : float, optional
            The largest subtrees with no merge above this height.
        largest_gap : bool, default=False
            Cuts where the heights of two successive merges differ most.
        min_size : float, optional
            A split counts only if both sides have this many rows. Smaller branches that come off
            above the cut are noise, -1. On its own, it makes every split that counts.
        """
        rules = (n_clusters is not None) + (height is not None) + bool(largest_gap)
        if rules > 1 or (rules == 0 and min_size is None):
            raise ValueError("give one of n_clusters, height and largest_gap, or min_size")
        splits = np.arange(self.n_leaves - 1)
        if min_size is not None:
            if not _parameters.number("min_size", min_size) > 0:
                raise ValueError(f"min_size is {min_size}; it must be above zero")
            sizes = _core.accumulate(self._matrix, self._at_nodes(self.sizes, 0), True)
            splits = np.flatnonzero((sizes[self.children] >= min_size).all(axis=1))

        is_undone = np.zeros(self.n_leaves - 1, bool)
        if n_clusters is not None:
            if _parameters.count("n_clusters", n_clusters) > len(splits) + 1:
                of_size = "" if min_size is None else f" of {min_size} rows or more"
                raise ValueError(
                    f"n_clusters is {n_clusters}, but the tree has at most {len(splits) + 1} "
                    f"clusters{of_size}"
                )
            is_undone[splits[len(splits) + 1 - n_clusters :]] = True
        elif height is not None:
            if np.isnan(_parameters.number("height", height)):
                raise ValueError("height is NaN")
            is_undone = self.heights > height
        elif largest_gap and len(splits) > 1:
            peaks = self._greatest_below(self.heights)[splits]
            levels = np.sort(peaks)
            is_undone[splits[peaks > levels[np.diff(levels).argmax()]]] = True
        else:
            is_undone[splits] = True

        # Where heights fall on the way up, a merge can be low and yet stand on an undone one.
        if n_clusters is None or min_size is not None:
            is_undone = self._greatest_below(is_undone) > 0
        labels = _core.flat_clusters(self._matrix, ~is_undone)
        if min_size is None:
            return labels
        is_large = np.bincount(labels, self._sizes) >= min_size
        return np.where(is_large, is_large.cumsum() - 1, -1).astype(labels.dtype)[labels]

    def truncate(self, n_groups: int) -> Dendrogram:
        """The top of the tree. Its leaf ``i`` is cluster ``i`` of ``cut(n_groups)``."""
        if (n_groups := _parameters.count("n_groups", n_groups)) > self.n_leaves:
            raise ValueError(f"n_groups is {n_groups}, but the tree has {self.n_leaves} leaves")
        labels, first = self.cut(n_groups), self.n_leaves - n_groups
        numbers = _core.accumulate(self._matrix, self._at_nodes(labels, 0), False)
        numbers[self.n_leaves + first :] = n_groups + np.arange(n_groups - 1)
        top = np.c_[numbers[self.children[first:]], self.heights[first:]]
        return Dendrogram(top, sizes=np.bincount(labels, self._sizes))

    def leaves(self) -> Array:
        """The leaves from left to right."""
        order = np.empty(self.n_leaves, np.intp)
        order[_core.node_starts(self._matrix)[: self.n_leaves]] = np.arange(self.n_leaves)
        return order

    def canonical(self) -> Dendrogram:
        """The same tree with the lowest leaf of every merge on its left."""
        negated = self._at_nodes(-np.arange(self.n_leaves), -np.inf)
        left, right = _core.accumulate(self._matrix, negated, False)[self.children].T
        return self._flipped(left < right)

    def optimal(
        self,
        X: Any,
        metric: _space.Metric = "euclidean",
        *,
        n_jobs: int | None = None,
        **params: Any,
    ) -> Dendrogram:
        """The same tree with the least sum of distances between neighbouring leaves.

        The parameters are those of `linkage`. It takes 16 n² bytes, and up to n³ steps.
        """
        return self._optimal(rows_or_distances(X, metric, params)[0], n_jobs)

    def _optimal(self, space: Space, n_jobs: int | None) -> Dendrogram:
        return self._flipped(_job.run(_core.optimal_flips, (self._matrix, space), n_jobs))

    def cophenetic(self, *, n_jobs: int | None = None) -> Array:
        """The height at which each two leaves first share a cluster, as a condensed matrix."""
        return _job.run(_core.cophenetic, (self._matrix,), n_jobs)

    def cophenetic_correlation(
        self,
        X: Any,
        metric: _space.Metric = "euclidean",
        *,
        n_jobs: int | None = None,
        **params: Any,
    ) -> float:
        """How well the cophenetic distances follow those of `X`, in linear memory.

        `X` is another `Dendrogram`, or what `linkage` takes. The result is Pearson's correlation
        over all pairs of leaves, and NaN if either side is constant.
        """
        if isinstance(X, Dendrogram):
            return _job.run(_core.correlate_trees, (self._matrix, self._matched(X)._matrix), n_jobs)
        space, names = rows_or_distances(X, metric, params)
        return _job.run(_core.correlate_with_rows, (self._matrix, space), n_jobs, names)

    def coefficient(self) -> float:
        """The agglomerative, or for `DIANA` the divisive, coefficient.

        It is the mean over the leaves of one minus the height of their first merge, as a share of
        the greatest height. It is 0 if that is.
        """
        heights = self.heights
        first = heights @ (self.children < self.n_leaves).sum(axis=1)
        return float(1 - first / self.n_leaves / heights.max()) if heights.any() else 0.0

    def equals(self, other: Dendrogram, *, heights: bool = True, rtol: float = 1e-9) -> bool:
        """Whether the trees are the same up to rotation: the same clusters, at the same heights.

        Two trees that settle a tie differently have different clusters. With ``heights=False``
        only the clusters are compared.
        """
        if not 0 <= _parameters.number("rtol", rtol) <= 1:
            raise ValueError(f"rtol is {rtol}; it must be from 0 to 1")
        if _checked(other).n_leaves != self.n_leaves or not self._has_names_of(other):
            return False
        ours, theirs = (tree.canonical()._outline() for tree in (self, self._matched(other)))
        has_shape = all(map(np.array_equal, ours[:2], theirs[:2]))
        return has_shape and (not heights or np.allclose(ours[2], theirs[2], rtol=rtol, atol=0))

    def fowlkes_mallows(self, other: Dendrogram) -> Array:
        """How well two trees agree, from 0 to 1, when both are cut into k clusters.

        Entry ``k - 1`` is for k clusters, up to one fewer than the leaves.
        """
        return _job.run(_core.fowlkes_mallows, (self._matrix, self._matched(other)._matrix), None)

    def to_newick(self, names: Iterable[Any] | None = None) -> str:
        """The tree in Newick's form. Leaves are named by `names`, their own names or their numbers.

        A branch is as long as the heights of its ends differ. A name is quoted unless it is plain.
        """
        given = self.names if names is None else names
        texts = map(str, range(self.n_leaves) if given is None else given)
        labels = [
            text if _PLAIN_NAME.fullmatch(text) else "'" + text.replace("'", "''") + "'"
            for text in texts
        ]
        return _core.newick(self._matrix, labels)

    def _at_nodes(self, at_leaves: Any, at_merges: Any) -> Array:
        values = np.empty(2 * self.n_leaves - 1)
        values[: self.n_leaves], values[self.n_leaves :] = at_leaves, at_merges
        return values

    def _greatest_below(self, at_merges: Array) -> Array:
        """For each merge, the greatest of its own value and those of the merges below it."""
        return _core.accumulate(self._matrix, self._at_nodes(0, at_merges), False)[self.n_leaves :]

    def _flipped(self, flips: Array) -> Dendrogram:
        matrix = self.to_linkage()
        matrix[flips, :2] = matrix[flips, 1::-1]
        return Dendrogram(matrix, self.names, self._sizes)

    def _outline(self) -> tuple[Array, Array, Array]:
        """The leaves in order, and the size and the height of the merge between each two."""
        gaps = _core.node_starts(self._matrix)[self.children[:, 1]] - 1
        between = np.empty_like(self._matrix)
        between[gaps] = self._matrix
        return self.leaves(), between[:, 3], between[:, 2]

    def _has_names_of(self, other: Dendrogram) -> bool:
        return self.names is None or other.names is None or set(self.names) == set(other.names)

    def _matched(self, other: Dendrogram) -> Dendrogram:
        """`other` with its leaves numbered as here, by name if both trees have names."""
        if _checked(other).n_leaves != self.n_leaves or not self._has_names_of(other):
            raise ValueError("the two trees have different leaves")
        if self.names is None or other.names is None or np.array_equal(self.names, other.names):
            return other
        numbers = {name: leaf for leaf, name in enumerate(self.names)}
        if len(numbers) < self.n_leaves:
            raise ValueError("the two trees cannot be matched, since some leaves share a name")
        merges = np.arange(self.n_leaves, 2 * self.n_leaves - 1)
        nodes = self._at_nodes([numbers[name] for name in other.names], merges)
        return Dendrogram(np.c_[nodes[other.children], other.heights])


def _checked(other: object) -> Dendrogram:
    if not isinstance(other, Dendrogram):
        raise TypeError(f"other is of type {type(other).__name__}; give Dendrogram(other)")
    return other
