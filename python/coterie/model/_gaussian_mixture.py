"""Gaussian mixtures by expectation-maximisation."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from coterie import _core, _input, _job, _parameters, _sklearn
from coterie._answers import Form
from coterie._base import Clusterer, WeightedScore
from coterie._engines import is_partitioned
from coterie._predictions import by_partition, checked_weights, weighted_total
from coterie._types import Array, RandomState
from coterie._warn import warn
from coterie.model import _em
from coterie.model._gaussian_start import METHODS, Given, start
from coterie.model._gaussian_steps import Steps
from coterie.model._gaussians import FORMS, MATRIX_FORMS, Gaussians, Rows, Source, covariance_shape

if TYPE_CHECKING:
    from coterie.distributed._partitions import Partitions


class _Run(NamedTuple):
    """Where a run ends, its likelihoods, and whether it converged."""

    mixture: Gaussians
    history: list[float]
    converged: bool


class GaussianMixture(Clusterer, WeightedScore):
    """A mixture of Gaussians, fitted by expectation-maximisation (EM).

    Cells may be blank. They are integrated out, not filled in: a row is judged by the density of
    the values that it has, in the fit and in every method.

    Parameters
    ----------
    n_components : int, default=1
        Gaussians in the mixture.
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
        A matrix for each component, one matrix for all, a variance for each component and column,
        or a variance for each component.
    tol : float, default=1e-3
        A run stops once the mean log-likelihood changes by less than this.
    reg_covar : float or "auto", default="auto"
        Added to every variance, so that covariances can be inverted. "auto" is 1e-6, but follows
        a column whose units are very small or large. It is a floor, and is not added, if there
        are blanks or once adding "auto" would lower the likelihood.
    max_iter : int, default=100
        The most rounds in a run. With 0, the model is its start.
    n_init : int, default=1
        Runs from different starts; the one of greatest likelihood is kept.
    init_params : {"kmeans", "k-means++", "random", "random_from_data"}, default="kmeans"
        How rows are first shared: by k-means, by one round of it from k-means++ seeds, at random,
        or by one round of it from random rows.
    weights_init : array of shape (n_components,), optional
        The first weights, in place of those from `init_params`.
    means_init : array of shape (n_components, n_features), optional
        The first means.
    precisions_init : array, optional
        The first inverse covariances, in the shape of ``covariances_``.
    random_state : int, RandomState or Generator, optional
        Decides the starts, and what `sample` draws.
    warm_start : bool, default=False
        Whether a further fit is one run from the fitted parameters.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.
    verbose_interval : int, default=10
        Accepted from scikit-learn programs, and without effect.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
        The share of each component.
    means_ : ndarray of shape (n_components, n_features)
        The means.
    covariances_ : ndarray
        Of shape (n_components, n_features, n_features), (n_features, n_features),
        (n_components, n_features) or (n_components,), in the order of `covariance_type`.
    precisions_ : ndarray
        Their inverses.
    precisions_cholesky_ : ndarray
        The roots of those; for a matrix, the upper triangular ``U`` with precision ``U @ U.T``.
    labels_ : ndarray of shape (n_samples,)
        The likeliest component of each row. A component may have no row.
    converged_ : bool
        Whether the run that was kept stopped by `tol`. If not, there is a warning.
    n_iter_ : int
        Its rounds.
    lower_bounds_ : list of float
        The mean log-likelihood at the start of each of them.
    lower_bound_ : float
        The last of those.

    Examples
    --------
    >>> from coterie import GaussianMixture
    >>> X = [[0, 1], [1, 0], [1, 2], [2, 1], [9, 20], [10, 22], [11, 21], [10, None]]
    >>> model = GaussianMixture(2, means_init=[[0, 0], [10, 20]], covariance_type="tied").fit(X)
    >>> model.means_.round(1).tolist(), model.weights_.round(2).tolist()
    ([[1.0, 1.0], [10.0, 21.0]], [0.5, 0.5])
    >>> model.predict([[None, 19], [2, 2]]).tolist()
    [1, 0]
    """

    _takes_blanks = True
    #: The covariance type of the fit, which a later `set_params` must not change.
    _form: str

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float | str = "auto",
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: RandomState = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Fits the mixture to the rows of `X`, each counted `sample_weight` times."""
        if is_partitioned(X):
            return self._fit_partitions(X, sample_weight)
        resumes = self._resumes()
        values, names = (self._new_rows(X), self._names) if resumes else _input.numeric(X)
        rows = Rows(values, checked_weights(sample_weight, len(values)), names, self.n_jobs)
        with _job.steps(type(self).__name__, self.verbose) as advance:
            run = self._best_run(rows, advance)
        labels = _job.run(_core.gaussian_labels, (values, run.mixture.native()), self.n_jobs, names)
        self._keep(run, rows)
        self.labels_ = labels
        return self

    def _fit_parts(self, data: Partitions) -> None:
        from coterie.model._gaussian_parts import PartRows

        data.require_passes(type(self).__name__)
        columns = data.columns()
        if self._resumes():
            width, columns = columns[0], (self.n_features_in_, self._names)
            if self._names is None:
                _input.check_width(width, self.n_features_in_, type(self).__name__)
        with data.numeric(columns=columns).kept() as kept:
            rows = PartRows(kept, columns, self.n_jobs)
            self._keep(self._best_run(rows, lambda: None), rows)

    def _resumes(self) -> bool:
        return _parameters.switch("warm_start", self.warm_start) and self.__sklearn_is_fitted__()

    def _best_run(self, rows: Source, advance: Callable[[], object]) -> _Run:
        max_iter, tol = _parameters.count("max_iter", self.max_iter, 0), _amount("tol", self.tol)
        steps, resumes = Steps(rows, self._ridge()), self._resumes()
        limits = max_iter, tol, self.lower_bound_ if resumes else -math.inf
        runs = (_run(steps, first, limits, advance) for first in self._starts(steps, resumes))
        return max(runs, key=lambda run: run.history[-1:])

    def _keep(self, run: _Run, rows: Source) -> None:
        mixture, history, converged = run
        if history and not converged:
            warn(
                f"the best run did not converge in {len(history)} rounds; raise max_iter or tol",
                _sklearn.convergence_warning(),
            )
        form, factors = mixture.form, mixture.factors
        # The inverse of a subnormal variance is infinite; answers use the factors.
        with np.errstate(over="ignore"):
            precisions = factors @ factors.swapaxes(-1, -2) if form in MATRIX_FORMS else factors**2
        self._form, self.weights_, self.means_, self.covariances_, _ = mixture
        self.precisions_, self.precisions_cholesky_ = precisions, factors
        self.converged_, self.n_iter_, self.lower_bounds_ = converged, len(history), history
        self.lower_bound_: float = history[-1] if history else -math.inf
        self._remember_columns(rows.width, rows.names)

    def _ridge(self) -> float | None:
        if isinstance(self.reg_covar, str):
            _parameters.choice("reg_covar", self.reg_covar, ("auto",))
            return None
        return _amount("reg_covar", self.reg_covar)

    def _starts(self, steps: Steps, resumes: bool) -> Iterator[Gaussians]:
        form = _parameters.choice("covariance_type", self.covariance_type, FORMS)
        method = _parameters.choice("init_params", self.init_params, METHODS)
        count = _parameters.count("n_components", self.n_components)
        n_init = _parameters.count("n_init", self.n_init)
        seed, width = _parameters.seed(self.random_state), steps.rows.width
        depth = width if form in MATRIX_FORMS else 1
        steps.rows.plan(count, depth)
        self._apply(_core.reserve_gaussians, count * width * depth)
        if resumes:
            if (form, count) != (self._form, len(self.weights_)):
                raise ValueError(
                    f"warm_start continues the fit with n_components={len(self.weights_)} and "
                    f"covariance_type={self._form!r}; turn it off to change those"
                )
            yield self._mixture()
            return
        parts = self.weights_init, self.means_init, self.precisions_init
        given = Given.read(form, count, steps.rows, parts)
        for restart in range(n_init if any(part is None for part in given) else 1):
            steps.restart()
            # A stride keeps the restarts of neighbouring seeds apart.
            yield start(
                steps, form, count, (method, (seed + restart * 0x9E3779B97F4A7C15) % 2**64), given
            )

    @by_partition()
    def predict(self, X: Any) -> Array:
        """The likeliest component of each row; the lower one on a tie."""
        return self._apply(_core.gaussian_labels, self._new_rows(X), self._mixture().native())

    @by_partition(lambda model: Form("probability", np.float64, len(model.weights_)))
    def predict_proba(self, X: Any) -> Array:
        """The probability of each component, for each row."""
        rows = self._new_rows(X)
        return self._apply(_core.gaussian_probabilities, rows, self._mixture().native())

    @by_partition(Form("log_density", np.float64))
    def score_samples(self, X: Any) -> Array:
        """The log density of each row, over the columns in which it is not blank."""
        return self._apply(_core.gaussian_densities, self._new_rows(X), self._mixture().native())

    def score(self, X: Any, y: object = None, sample_weight: Any = None) -> float:
        """The mean log density of the rows: higher is better."""
        likelihood, total = self._likelihood(X, sample_weight)
        return likelihood / total

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion: lower is better. Weights count as rows."""
        likelihood, total = self._likelihood(X, sample_weight)
        return self._n_parameters() * math.log(total) - 2 * likelihood

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's information criterion: lower is better. Weights count as rows."""
        likelihood, _ = self._likelihood(X, sample_weight)
        return 2 * self._n_parameters() - 2 * likelihood

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Rows drawn from the mixture, in the order of their components, and those components."""
        self._check_fitted()
        n_samples, (count, width) = _parameters.count("n_samples", n_samples), self.means_.shape
        rng = np.random.default_rng(_parameters.seed(self.random_state))
        rows = rng.standard_normal((n_samples, width))
        sizes = rng.multinomial(n_samples, self.weights_ / self.weights_.sum())
        is_matrix = self._form in MATRIX_FORMS
        roots = np.linalg.cholesky(self.covariances_) if is_matrix else np.sqrt(self.covariances_)
        for at, part in enumerate(np.split(rows, sizes.cumsum()[:-1])):
            root = roots if self._form == "tied" else roots[at]
            part[:] = (part @ root.T if is_matrix else part * root) + self.means_[at]
        return rows, np.arange(count).repeat(sizes)

    def _mixture(self) -> Gaussians:
        factors = self.precisions_cholesky_
        return Gaussians(self._form, self.weights_, self.means_, self.covariances_, factors)

    def _likelihood(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        """The sum of log densities, and of weights."""
        return weighted_total(self, "score_samples", X, sample_weight)

    def _n_parameters(self) -> int:
        count, width = self.means_.shape
        spread = math.prod(covariance_shape(self._form, count, width))
        if self._form in MATRIX_FORMS:
            spread = spread // width * (width + 1) // 2
        return int(spread + count * width + count - 1)


def _run(
    steps: Steps, first: Gaussians, limits: tuple[int, float, float], advance: Callable[[], object]
) -> _Run:
    max_iter, tol, before = limits
    if max_iter == 0:
        return _Run(first, [], False)
    run = _em.run(
        first,
        steps.expect,
        steps.maximise,
        max_iter=max_iter,
        tol=tol,
        before=before,
        advance=advance,
    )
    return _Run(run.parameters, run.history, run.converged)


def _amount(name: str, value: object) -> float:
    if not 0 <= (amount := _parameters.number(name, value)) < math.inf:
        raise ValueError(f"{name} is {amount}; it must be finite and not negative")
    return amount
