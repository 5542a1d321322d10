"""What BIRCH remembers of its rows, as plain arrays."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coterie._types import Array, BirchState


@dataclass(frozen=True, eq=False, repr=False)
class ClusterFeatures:
    """Groups of rows, each known by its weight, its mean and its scatter about that mean.

    Attributes
    ----------
    values : ndarray
        A row for each group: the weight, the scatter, and then the mean.

    Examples
    --------
    >>> from coterie import Birch
    >>> group = Birch(n_clusters=1, threshold=2).fit([[2, 5], [3, 2], [4, 3]]).subclusters_
    >>> group.n.tolist(), group.linear_sum.round(9).tolist(), group.square_sum.round(9).tolist()
    ([3.0], [[9.0, 10.0]], [67.0])
    """

    values: Array

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"<ClusterFeatures of {len(self)} groups in {self.values.shape[1] - 2} columns>"

    @property
    def n(self) -> Array:
        """N: the number of rows, or their weight."""
        return self.values[:, 0]

    @property
    def scatter(self) -> Array:
        """The sum of the squared distances from the rows to their mean."""
        return self.values[:, 1]

    @cached_property
    def mean(self) -> Array:
        """The mean of the rows."""
        return self.values[:, 2:].copy()

    @property
    def linear_sum(self) -> Array:
        """LS: the sum of the rows."""
        return np.asarray(self.n[:, None] * self.mean)

    @property
    def square_sum(self) -> Array:
        """SS: the sum of the squared lengths of the rows."""
        return np.asarray(self.scatter + self.n * np.square(self.mean).sum(axis=1))

    @property
    def radius(self) -> Array:
        """The root mean square distance from a row to the mean."""
        return np.asarray(np.sqrt(self.scatter / self.n))

    @property
    def diameter(self) -> Array:
        """The root mean square distance between two rows."""
        return np.asarray(np.sqrt(2 * self.scatter / np.maximum(self.n - 1, self.n / 2)))


@dataclass(frozen=True, eq=False)
class CFTree:
    """A CF-tree, level by level from the root. The members of a node follow those of the last.

    Attributes
    ----------
    sizes : ndarray
        The members of each node: nodes or, for a leaf, entries.
    nodes : ClusterFeatures
        The union of all the rows below each node.
    entries : ClusterFeatures
        The entries of the leaves.
    """

    sizes: Array
    nodes: ClusterFeatures
    entries: ClusterFeatures

    @classmethod
    def of(cls, state: BirchState) -> CFTree:
        """The tree in a state that the core returned."""
        return cls(state[0], ClusterFeatures(state[1]), ClusterFeatures(state[2]))

    @property
    def levels(self) -> list[slice]:
        """Where the nodes of each level are, from the root to the leaves."""
        levels = [slice(0, 1)]
        while (end := levels[-1].stop) < len(self.sizes):
            levels.append(slice(end, end + int(self.sizes[levels[-1]].sum())))
        return levels
