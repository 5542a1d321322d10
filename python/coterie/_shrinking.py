"""Data shrinking, as a transformer."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from coterie import _box, _core, _input, _parameters, _wild
from coterie._base import Transformer
from coterie._types import Array, ShrinkingRules


def rules_of(model: Any) -> ShrinkingRules:
    """The checked parameters that say when cells move."""
    return (
        _parameters.number("min_cell_weight", model.min_cell_weight),
        _parameters.number("min_move", model.min_move),
        _parameters.count("max_iter", model.max_iter),
        _parameters.number("tol", model.tol),
    )


class Shrinking(Transformer):
    """Moves rows towards denser places, so that clusters become tighter and further apart.

    A grid is laid over the rows. In each round, the rows of a dense cell move together to the
    centroid of the dense cells around it, if those weigh more. Rows keep their order and units.

    `transform` replays the rounds: a new row moves as the fitted rows of its cell did. In a cell
    that was empty it moves to the centroid of the cells around, unless `min_cell_weight` is set.

    Parameters
    ----------
    n_cells : int or "auto", default="auto"
        Cells along each column. Fewer shrink more, and merge more. "auto" takes the most at which
        the median row has the root of the number of rows in its own and the touching cells.
    min_cell_weight : float, default=0.0
        The rows, or the weight, that make a cell dense; by default any. Rows of other cells
        neither move nor attract.
    min_move : float, default=0.5
        The shortest move that a cell makes, in cells.
    max_iter : int, default=10
        The most rounds.
    tol : float, default=0.01
        Two rounds in a row whose mean move is below this many cells end the fit.
    bounds : sequence or dict of (low, high), optional
        The range that the cells divide in each column; by default that of the rows, without wild
        values. Rows more than two cells outside it stay where they are.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    movement_ : ndarray of shape (n_iter_,)
        The mean move of a row in each round, in cells.
    n_iter_ : int
        The rounds made.
    n_cells_ : int
        The cells along each column.
    bounds_ : ndarray of shape (n_features, 2)
        The range that they divide.

    Examples
    --------
    >>> from coterie.preprocessing import Shrinking
    >>> model = Shrinking(10, max_iter=1, bounds=[(0, 100)])
    >>> model.fit_transform([[5], [14], [15], [16], [95]]).round(6).ravel().tolist()
    [15.0, 14.0, 15.0, 16.0, 95.0]
    >>> model.transform([[7], [60]]).round(6).ravel().tolist()
    [17.0, 60.0]
    """

    def __init__(
        self,
        n_cells: int | str = "auto",
        *,
        min_cell_weight: float = 0.0,
        min_move: float = 0.5,
        max_iter: int = 10,
        tol: float = 0.01,
        bounds: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_cells = n_cells
        self.min_cell_weight = min_cell_weight
        self.min_move = min_move
        self.max_iter = max_iter
        self.tol = tol
        self.bounds = bounds
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Shrinks the rows of `X`, each counted `sample_weight` times, and keeps the rounds."""
        self._fit(X, sample_weight)
        return self

    def fit_transform(self, X: Any, y: object = None, sample_weight: Any = None) -> Any:
        """Fits, and returns the moved rows."""
        moved, dtype = self._fit(X, sample_weight)
        return self._as_chosen(moved.astype(dtype, copy=False), X)

    def _fit(self, X: Any, sample_weight: Any) -> tuple[Array, np.dtype[Any]]:
        """The moved rows, and the precision that they came in."""
        rules, is_auto = rules_of(self), _box.is_auto("n_cells", self.n_cells)
        n_cells = None if is_auto else _parameters.count("n_cells", self.n_cells)
        rows, names = _input.numeric(X)
        weights, width = _input.weights(sample_weight, len(rows)), rows.shape[1]
        grid = _box.ends(self.bounds, names, width), n_cells

        fit = self._run(_core.shrink, rows, weights, grid, rules, names=names)
        if self.bounds is None and (box := _wild.box_without(rows, weights, fit[2])):
            grid = box, n_cells
            fit = self._run(_core.shrink, rows, weights, grid, rules, names=names)
        moved, self.movement_, ends, self.n_cells_, self._rounds = fit
        self.n_iter_, self.bounds_ = len(self.movement_), np.array(ends)
        self._ends, self._rules = ends, rules
        self._remember_columns(width, names)
        return moved, rows.dtype

    def _transform(self, X: Any) -> Array:
        rows, grid = self._new_rows(X), (self._ends, self.n_cells_)
        moved = self._apply(_core.shrink_again, rows, grid, self._rules, self._rounds)
        return moved.astype(rows.dtype, copy=False)

    def _output_names(self, input_names: list[str]) -> list[str]:
        return input_names
