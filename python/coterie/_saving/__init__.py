"""Saved models. The modules here are imported on first use, to keep ``import coterie`` light."""

from __future__ import annotations

import os
from typing import Any


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Writes an estimator to a file, which `load` opens in this release and every later one.

    The file is a zip archive of arrays and JSON. It appears whole or not at all, so a failure
    leaves an earlier file at `path` as it was.

    Parameters
    ----------
    model : estimator or Dendrogram
        Any of coterie's, fitted or not.
    path : str or path
        The file to write or replace. The usual suffix is ``.coterie``; none is added.

    Raises
    ------
    TypeError
        If the model holds code or a foreign object, such as a function for a metric.

    Examples
    --------
    >>> import pathlib, tempfile, coterie
    >>> model = coterie.KMeans(2, init=[[0], [9]]).fit([[0], [1], [8], [9]])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "model.coterie")
    ...     coterie.save(model, path)
    ...     coterie.load(path).predict([[2], [7]]).tolist()
    [0, 1]
    """
    from coterie._saving import _archive, _tree

    _archive.write(os.fspath(path), _tree.take_apart(model))


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator that `save` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path
        The file to read.

    Raises
    ------
    ValueError
        If the file is no saved model, is cut short or altered, or needs a later release.
    """
    from coterie._saving import _archive, _tree

    contents = _archive.read(path := os.fspath(path))
    try:
        return _tree.put_together(contents)
    except ValueError as error:
        raise ValueError(f"{path!r} does not hold a valid model: {error}") from error
