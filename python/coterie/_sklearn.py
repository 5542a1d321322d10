"""Every import of scikit-learn. They are lazy, and reached only once it is in use."""

from __future__ import annotations

import functools
import sys
from typing import Any


class NotFittedError(ValueError, AttributeError):
    """A model was used before ``fit``. Once scikit-learn is imported, its own class catches it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return not_fitted_error, self.args


def not_fitted_error(message: str) -> NotFittedError:
    """The error for an unfitted model."""
    return (_shared_not_fitted() if sys.modules.get("sklearn") else NotFittedError)(message)


@functools.cache
def _shared_not_fitted() -> type[NotFittedError]:
    from sklearn import exceptions

    return type("NotFittedError", (NotFittedError, exceptions.NotFittedError), {})


def convergence_warning() -> type[Warning]:
    """The category that scikit-learn programs filter by; it is a ``UserWarning``."""
    if not sys.modules.get("sklearn"):
        return UserWarning
    from sklearn.exceptions import ConvergenceWarning

    category: type[Warning] = ConvergenceWarning
    return category


def tags(*, clusters: bool, transforms: bool, **inputs: bool) -> Any:
    """scikit-learn's description of an estimator."""
    from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

    return Tags(
        estimator_type="clusterer" if clusters else None,
        target_tags=TargetTags(required=False),
        transformer_tags=TransformerTags(["float64", "float32"]) if transforms else None,
        input_tags=InputTags(**inputs),
    )


def metadata_request(owner: str, weighted_methods: list[str]) -> Any:
    """A request in which each of the methods can be routed ``sample_weight``."""
    from sklearn.utils.metadata_routing import MetadataRequest

    request = MetadataRequest(owner=owner)
    for method in weighted_methods:
        getattr(request, method).add_request(param="sample_weight", alias=None)
    return request


def global_transform_output() -> str:
    """The container that ``sklearn.set_config`` asks transformers for."""
    if not sys.modules.get("sklearn"):
        return "default"
    from sklearn import get_config

    return str(get_config()["transform_output"])
