"""Letting a method that answers for each row take data in partitions."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from coterie import _core, _input, _job, _parameters
from coterie._answers import Asking, Form
from coterie._engines import is_partitioned
from coterie._types import Array

T = TypeVar("T")
Method = TypeVar("Method", bound=Callable[..., Any])


def on_partitions(model: Any, method: str, X: Any, form: Form, /, **options: Any) -> Any:
    """The answers of ``model.method`` in the container that suits the partitions of `X`."""
    from coterie.distributed._open import open_partitions

    model._check_fitted()
    # A lazy result must not follow a later refit.
    asking = Asking(copy.copy(model), method, options)
    data = open_partitions(X)
    if form.dtype is np.floating:
        is_single = getattr(data.example(), "dtype", None) == np.float32
        form = form._replace(dtype=np.float32 if is_single else np.float64)
    return data.answer(asking, form)


def weighted_total(model: Any, method: str, X: Any, sample_weight: Any) -> tuple[float, float]:
    """The weighted sum of what ``model.method`` says of each row, and the sum of the weights."""
    if not is_partitioned(X):
        return _total(getattr(model, method)(X), sample_weight)
    return _summed(functools.partial(_total_of_part, method), model, X, sample_weight)


def summed_score(model: Any, X: Any, sample_weight: Any) -> float:
    """``model.score`` of data in partitions, where that is a sum over the rows."""
    return float(_summed(_score_of_part, model, X, sample_weight))


def _summed(summarise: Callable[[Any, Any], T], model: Any, X: Any, sample_weight: Any) -> T:
    """The sum of ``summarise(model, part)`` over all parts."""
    from coterie.distributed._open import open_partitions
    from coterie.distributed._partitions import add

    model._check_fitted()
    model = copy.copy(model)
    vars(model).pop("labels_", None)
    data = open_partitions(X, sample_weight, _parameters.threads(model.n_jobs))
    total: T = data.reduce(functools.partial(summarise, model), add)
    return total


def _score_of_part(model: Any, part: Any) -> Any:
    return model.score(part.rows, sample_weight=part.weights)


def checked_weights(sample_weight: Any, n_rows: int) -> Array | None:
    """Weights for work that the core will not check them in."""
    weights = _input.weights(sample_weight, n_rows)
    if weights is not None:
        _job.run(_core.check_weights, (weights, n_rows), 1)
    return weights


def _total_of_part(method: str, model: Any, part: Any) -> tuple[float, float]:
    return _total(getattr(model, method)(part.rows), part.weights)


def _total(values: Array, sample_weight: Any) -> tuple[float, float]:
    if (weights := checked_weights(sample_weight, len(values))) is None:
        return float(values.sum()), len(values)
    return float((weights * np.where(weights > 0, values, 0)).sum()), float(weights.sum())


def _labels(model: Any) -> Form:
    form: Form = model._label_form
    return form


def by_partition(form: Form | Callable[[Any], Form] = _labels) -> Callable[[Method], Method]:
    """Marks a method whose answer for a row depends on that row alone."""

    def decorate(method: Method) -> Method:
        @functools.wraps(method)
        def answer(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
            if type(X) is np.ndarray or not is_partitioned(X):
                return method(self, X, *arguments, **options)
            self._check_fitted()
            options |= zip(method.__code__.co_varnames[2:], arguments, strict=False)
            shape = form if isinstance(form, Form) else form(self)
            return on_partitions(self, method.__name__, X, shape, **options)

        return cast(Method, answer)

    return decorate
