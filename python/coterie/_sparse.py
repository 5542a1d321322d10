"""Sparse rows, as the four parts of a CSR matrix that the core takes."""

from __future__ import annotations

from typing import Any

import numpy as np

from coterie import _input
from coterie._types import Array, Sparse

_MOST_COLUMNS = 2**31 - 1


def numeric(
    X: Any, columns: Array | None = None, name: str = "X"
) -> tuple[Array | Sparse, Array | None]:
    """Like `_input.numeric`, but a SciPy sparse matrix stays sparse."""
    if type(X) is np.ndarray or not _input.is_sparse(X):
        return _input.numeric(X, columns, name)
    return from_scipy(X), None


def from_scipy(X: Any) -> Sparse:
    """The arrays of a SciPy sparse matrix in canonical CSR form. Stored zeros stay."""
    if X.ndim != 2 or not 0 < X.shape[1] <= _MOST_COLUMNS:
        raise ValueError(f"X has shape {X.shape}; it needs rows, and 1 to {_MOST_COLUMNS} columns")
    X = X.tocsr()
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    values = _input.matrix(X.data[:, None])[:, 0] if len(X.data) else np.empty(0)
    columns = np.ascontiguousarray(X.indices, np.int32).view(np.uint32)
    return X.indptr.astype(np.uintp), columns, values, X.shape[1]


def as_sparse(X: Array | Sparse) -> Sparse:
    """The values that are not zero."""
    if isinstance(X, tuple):
        return X
    rows, columns = np.nonzero(X)
    starts = np.searchsorted(rows, np.arange(len(X) + 1))
    return starts.astype(np.uintp), columns.astype(np.uint32), X[rows, columns], X.shape[1]


def to_scipy(rows: Sparse) -> Any:
    """The rows as a SciPy matrix; whoever gave sparse rows has SciPy."""
    from scipy.sparse import csr_matrix

    starts, columns, values, width = rows
    return csr_matrix((values, columns, starts), shape=(len(starts) - 1, width))


def take(rows: Sparse, listed: Array) -> Sparse:
    """A copy of some rows."""
    starts, columns, values, width = rows
    firsts = starts[listed].astype(np.intp)
    sizes = starts[listed + 1].astype(np.intp) - firsts
    bounds = np.concatenate([[0], np.cumsum(sizes)])
    stored = np.arange(bounds[-1]) + np.repeat(firsts - bounds[:-1], sizes)
    return bounds.astype(np.uintp), columns[stored], values[stored], width


def describe(rows: Array | Sparse) -> tuple[int, int, np.dtype[Any]]:
    """The rows, the columns and the precision of dense or sparse data."""
    if isinstance(rows, tuple):
        return len(rows[0]) - 1, rows[3], rows[2].dtype
    return len(rows), rows.shape[1], rows.dtype
