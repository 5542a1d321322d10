"""What all estimators share: scikit-learn's protocol, without depending on it."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from coterie import _input, _job, _parameters, _sklearn
from coterie._answers import LABELS, Form
from coterie._engines import engine_of, is_partitioned
from coterie._predictions import on_partitions
from coterie._types import Array, Sparse

if TYPE_CHECKING:
    from coterie.distributed._partitions import Partitions

T = TypeVar("T")

_SPARSE_METRICS = ("euclidean", "sqeuclidean", "cosine", "precomputed")


class Estimator:
    """Parameters, fitted columns and running.

    A subclass's ``__init__`` only stores its arguments, and ``fit`` sets its attributes only
    once nothing can fail any more, so an interrupted refit leaves the model as it was.
    """

    n_jobs: int | None
    verbose: int
    n_features_in_: int
    #: The fitted column names, if there were any.
    _names: Array | None = None
    #: How the command read the fitted columns from their file, if it made this fit.
    _read_as: dict[str, Any] | None = None
    #: Whether rows may be sparse, under a metric that allows it.
    _takes_sparse = True
    #: Whether cells may be blank, whatever the metric.
    _takes_blanks = False

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name."""
        return {name: getattr(self, name) for name in sorted(self._defaults())}

    def set_params(self, **params: Any) -> Self:
        """Changes parameters, for the next fit."""
        known = self._defaults()
        if unknown := [name for name in params if name not in known]:
            raise ValueError(
                f"Invalid parameter {unknown[0]!r} for {type(self).__name__}; "
                f"it has {', '.join(known)}"
            )
        vars(self).update(params)
        return self

    @property
    def feature_names_in_(self) -> Array:
        """The names of the fitted columns; present only if they had names that are text."""
        if self._names is None or not all(isinstance(name, str) for name in self._names):
            raise AttributeError(f"{type(self).__name__} was not fitted on named columns")
        return self._names

    def __repr__(self) -> str:
        shown = (
            (name, repr(getattr(self, name)), repr(default))
            for name, default in self._defaults().items()
        )
        changed = (f"{name}={value}" for name, value, default in shown if value != default)
        return f"{type(self).__name__}({', '.join(changed)})"

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: given.default for name, given in inspect.signature(cls).parameters.items()}

    def _run(self, call: Callable[..., T], *arguments: Any, names: Array | None = None) -> T:
        """Calls the core for a fit, with a progress bar if `verbose`."""
        shows_bar = self.verbose and _parameters.switch("verbose", self.verbose)
        title = type(self).__name__ if shows_bar else None
        return _job.run(call, arguments, self.n_jobs, names, title)

    def _apply(self, call: Callable[..., T], *arguments: Any) -> T:
        """Calls the core with a fitted model, quietly."""
        return _job.run(call, arguments, self.n_jobs, self._names)

    def _remember_columns(self, width: int, names: Array | None) -> None:
        self.n_features_in_ = width
        self._names = names
        vars(self).pop("_read_as", None)
        vars(self).pop("_fitted_on", None)

    def _require_second_look(self, X: Any, then: str = "predict") -> None:
        """Fails before a fit uses up rows that the method `then` must read too."""
        if hasattr(self, "_fit_parts") and engine_of(X) == "batches":
            from coterie.distributed._open import open_partitions

            open_partitions(X).require_passes(f"fit_{then}", f"call fit, and {then} on new batches")

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise _sklearn.not_fitted_error(
                f"this {type(self).__name__} is not fitted yet; call fit first"
            )

    def _check_width(self, data: Array | Sparse) -> None:
        width = data[3] if isinstance(data, tuple) else data.shape[1]
        _input.check_width(width, self.n_features_in_, type(self).__name__)

    def _new_rows(self, X: Any) -> Array:
        """Numeric rows for a fitted model, with columns as they were in the fit."""
        self._check_fitted()
        rows, _ = _input.numeric(X, self._names)
        self._check_width(rows)
        return rows

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def __sklearn_tags__(self) -> Any:
        metric = getattr(self, "metric", None)
        precomputed = metric == "precomputed"
        return _sklearn.tags(
            clusters=isinstance(self, Clusterer),
            transforms=isinstance(self, Transformer),
            pairwise=precomputed,
            allow_nan=self._takes_blanks,
            positive_only=precomputed,
            sparse=self._takes_sparse and metric in _SPARSE_METRICS,
        )

    def get_metadata_routing(self) -> Any:
        """Which methods scikit-learn should route ``sample_weight`` to."""
        if request := getattr(self, "_metadata_request", None):
            return copy.deepcopy(request)
        methods = [name for name in ("fit", "partial_fit", "score") if hasattr(self, name)]
        weighted = [
            name
            for name in methods
            if "sample_weight" in inspect.signature(getattr(self, name)).parameters
        ]
        return _sklearn.metadata_request(type(self).__name__, weighted)

    def set_fit_request(self, *, sample_weight: bool | str | None) -> Self:
        """Says whether, or under what name, scikit-learn routes ``sample_weight`` to ``fit``."""
        return self._request_weights("fit", sample_weight)

    def _request_weights(self, method: str, alias: bool | str | None) -> Self:
        request = self.get_metadata_routing()
        getattr(request, method).add_request(param="sample_weight", alias=alias)
        # scikit-learn's `clone` carries over an attribute of this name.
        self._metadata_request = request
        return self


class _LazyLabels:
    """The cluster of each fitted row. After a fit on partitions, its first use reads them again."""

    # A fit in memory sets an attribute that hides this descriptor.
    def __get__(self, model: Any, owner: type) -> Any:
        if (fitted_on := getattr(model, "_fitted_on", None)) is None:
            raise AttributeError(
                f"this {owner.__name__} has no labels_: it is not fitted, or no longer has the "
                "batches or partitions that it was fitted on; use predict"
            )
        if "labels" not in fitted_on:
            fitted_on["labels"] = model.predict(fitted_on["X"])
        return fitted_on["labels"]


class Clusterer(Estimator):
    """An estimator that labels rows."""

    labels_: Array = _LazyLabels()  # type: ignore[assignment]
    fit: Callable[..., Self]
    predict: Callable[..., Any]
    #: What `predict` gives in memory, and so must give on partitions.
    _label_form = LABELS
    #: Fits on partitions and sets every result but ``labels_``, in the methods that can.
    _fit_parts: Callable[[Partitions], object]

    def _fit_partitions(self, X: Any, sample_weight: Any, has_labels: bool = True) -> Self:
        """Runs `_fit_parts`, and leaves the labels until they are asked for."""
        from coterie.distributed._open import open_partitions

        data = open_partitions(X, sample_weight, _parameters.threads(self.n_jobs))
        with _job.steps(type(self).__name__, self.verbose, "passes") as data.ledger.on_pass:
            self._fit_parts(data)
        vars(self).pop("labels_", None)
        if has_labels and isinstance(X, np.ndarray):
            # A memory map is an array, which may change before the labels are read.
            self.labels_ = self.predict(X)
        elif has_labels and data.is_rereadable:
            self._fitted_on = {"X": data.to_label()}
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_fitted_on"}

    def fit_predict(self, X: Any, y: object = None, sample_weight: Any = None) -> Array:
        """Fits, and returns ``labels_``."""
        self._require_second_look(X)
        return self.fit(X, y, sample_weight).labels_


class UnweightedClusterer(Clusterer):
    """A clusterer whose ``fit`` takes no weights."""

    def fit_predict(self, X: Any, y: object = None) -> Array:  # type: ignore[override]
        """Fits, and returns ``labels_``."""
        return self.fit(X).labels_


class WeightedScore(Estimator):
    """An estimator whose ``score`` takes weights."""

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Says whether, or under what name, scikit-learn routes ``sample_weight`` to ``score``."""
        return self._request_weights("score", sample_weight)


class WeightedPartialFit(Estimator):
    """An estimator whose ``partial_fit`` takes weights."""

    def set_partial_fit_request(self, *, sample_weight: bool | str | None) -> Self:
        """Says whether, or under what name, scikit-learn routes weights to ``partial_fit``."""
        return self._request_weights("partial_fit", sample_weight)


class Transformer(Estimator):
    """An estimator that maps rows to new columns."""

    fit: Callable[..., Self]
    #: What `transform` gives; ``np.floating`` stands for the precision of the rows.
    _output_type: type[np.generic] = np.floating

    def _transform(self, X: Any) -> Array:
        raise NotImplementedError

    def _output_names(self, input_names: list[str]) -> list[str]:
        raise NotImplementedError

    def transform(self, X: Any) -> Any:
        """The new columns that the class describes, in the container chosen by `set_output`."""
        if not is_partitioned(X):
            return self._as_chosen(self._transform(X), X)
        names = self.get_feature_names_out().tolist()
        form = Form(type(self).__name__.lower(), self._output_type, len(names))
        values = on_partitions(self, "_transform", X, form)
        if hasattr(values, "divisions"):
            values.columns = names
        return self._as_chosen(values, X) if isinstance(values, np.ndarray) else values

    def _as_chosen(self, values: Any, X: Any) -> Any:
        """An array or a table, made from `X`, in the container chosen by `set_output`."""
        chosen = getattr(self, "_sklearn_output_config", {}).get("transform")
        container = chosen or _sklearn.global_transform_output()
        if container == "default":
            return values
        import narwhals as nw

        names = self.get_feature_names_out().tolist()
        backend: Any = "pandas" if container == "pandas" else "polars"
        table: Any
        if (frame := _input.as_frame(values)) is not None:
            table = frame.to_pandas() if container == "pandas" else frame.to_polars()
        elif values.dtype == object:
            table = nw.from_dict(
                dict(zip(names, values.T.tolist(), strict=True)), backend=backend
            ).to_native()
        else:
            table = nw.from_numpy(values, names, backend=backend).to_native()
        if container == "pandas" and nw.dependencies.is_pandas_dataframe(X):
            table.index = X.index
        return table

    def fit_transform(self, X: Any, y: object = None, sample_weight: Any = None) -> Any:
        """Fits, and transforms the same rows."""
        self._require_second_look(X, "transform")
        return self.fit(X, y, sample_weight).transform(X)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Makes `transform` return ``"pandas"`` or ``"polars"`` frames, or ``"default"`` arrays."""
        if transform is not None:
            container = _parameters.choice("transform", transform, ("default", "pandas", "polars"))
            # scikit-learn's `clone` carries over an attribute of this name.
            self._sklearn_output_config = {"transform": container}
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns that `transform` returns."""
        self._check_fitted()
        fitted = self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None
        names = fitted or [f"x{at}" for at in range(self.n_features_in_)]
        if input_features is not None:
            names = list(input_features)
            if fitted is not None and names != fitted:
                raise ValueError("input_features is not equal to feature_names_in_")
            if len(names) != self.n_features_in_:
                raise ValueError(
                    "input_features should have length equal to "
                    f"the {self.n_features_in_} fitted columns"
                )
        return np.array(self._output_names(names), dtype=object)
