"""GaussianMixture against scikit-learn, and against plain EM on rows with blanks."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from coterie import GaussianMixture
from coterie.model._gaussians import FORMS, Rows
from tests.contract.test_containers import passing_bytes
from tests.support import assert_same_fit, assert_same_partition, python

pytestmark = pytest.mark.filterwarnings("ignore:.*did not converge")
each_form = pytest.mark.parametrize("form", FORMS)
ATTRIBUTES = ["weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"]
ATTRIBUTES += ["lower_bounds_", "lower_bound_", "n_iter_", "converged_"]


def groups(n_rows, width, count=3, spread=2.0, seed=0):
    """Tilted Gaussians, and the one that each row came from."""
    rng = np.random.default_rng(seed)
    tilts = np.eye(width) + rng.normal(size=(count, width, width)) * 0.4 / width**0.5
    truth = np.arange(n_rows) % count
    noise = np.einsum("nij,nj->ni", tilts[truth], rng.normal(size=(n_rows, width)))
    return rng.normal(size=(count, width))[truth] * spread + noise, truth


def with_blanks(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def given(X, form, count=3, **params):
    """A start that leaves nothing to chance."""
    width = X.shape[1]
    square = (np.eye(width) + 0.5 / width) / 4
    precisions = [[square] * count, square, np.full((count, width), 0.25), np.full(count, 0.25)]
    return {
        "n_components": count,
        "covariance_type": form,
        "weights_init": np.full(count, 1 / count),
        "means_init": np.nan_to_num(X[:count]),
        "precisions_init": np.array(precisions[FORMS.index(form)]),
    } | params


def matrices(model):
    """The covariances as a matrix for each component."""
    (count, width), values = model.means_.shape, model.covariances_
    if model.covariance_type in ("full", "tied"):
        return np.broadcast_to(values, (count, width, width))
    return values.reshape(count, -1, 1) * np.eye(width)


def assert_close(found, expected, names=ATTRIBUTES, tolerance=1e-8):
    for name in names:
        values = getattr(found, name), getattr(expected, name)
        assert np.shape(values[0]) == np.shape(values[1])
        assert_allclose(*values, rtol=tolerance, atol=tolerance, err_msg=name)


@each_form
@pytest.mark.parametrize(("width", "count"), [(1, 2), (2, 5), (5, 1), (8, 3), (11, 9), (35, 4)])
def test_scikit_learns_results_from_the_same_start(form, width, count):
    X, _ = groups(900, width, count, spread=3 / width**0.5)
    params = given(X, form, count, max_iter=12)
    ours, theirs = GaussianMixture(**params).fit(X), mixture.GaussianMixture(**params).fit(X)
    assert_close(ours, theirs)
    for method in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        assert_allclose(getattr(ours, method)(X / 2), getattr(theirs, method)(X / 2), 1e-7, 1e-12)


@each_form
def test_warm_start_and_a_given_ridge_follow_scikit_learn(form):
    X, _ = groups(300, 3)
    params = given(X, form, max_iter=2, warm_start=True, reg_covar=0.1)
    ours, theirs = GaussianMixture(**params), mixture.GaussianMixture(**params)
    for _ in range(5):
        assert_close(ours.fit(X), theirs.fit(X))
    with pytest.raises(ValueError, match="warm_start"):
        ours.set_params(n_components=2).fit(X)


def test_it_has_every_parameter_of_scikit_learn():
    assert set(mixture.GaussianMixture().get_params()) < set(GaussianMixture().get_params())


def plain_round(X, weights, model):
    """Log densities under the model, and the next parameters, a row at a time from the book."""
    (count, width), form = model.means_.shape, model.covariance_type
    joint = np.empty((len(X), count))
    filled, spread = np.empty((len(X), count, width)), np.zeros((len(X), count, width, width))
    for i, row in enumerate(X):
        b, o = np.isnan(row), ~np.isnan(row)
        for c, (mean, matrix) in enumerate(zip(model.means_, matrices(model), strict=True)):
            gap, inverse = row[o] - mean[o], np.linalg.inv(matrix[o][:, o])
            volume = np.linalg.slogdet(2 * np.pi * matrix[o][:, o])[1]
            joint[i, c] = np.log(model.weights_[c]) - (gap @ inverse @ gap + volume) / 2
            slopes = matrix[b][:, o] @ inverse
            filled[i, c, o], filled[i, c, b] = row[o], mean[b] + slopes @ gap
            spread[i, c][np.ix_(b, b)] = matrix[b][:, b] - slopes @ matrix[o][:, b]
    densities = logsumexp(joint, axis=1)
    shares = np.exp(joint - densities[:, None]) * weights[:, None]
    counts = shares.sum(0)
    means = np.einsum("nc,ncj->cj", shares, filled) / counts[:, None]
    gaps = filled - means
    products = spread + gaps[..., None] * gaps[..., None, :]
    full = np.einsum("nc,ncij->cij", shares / counts, products)
    diagonals = np.einsum("cii->ci", full)
    forms = full, np.average(full, 0, counts), diagonals, diagonals.mean(1)
    return densities, (counts / counts.sum(), means, forms[FORMS.index(form)])


@each_form
@pytest.mark.parametrize(
    ("n_rows", "width", "count", "share"),
    [(300, 2, 3, 0.3), (100, 7, 9, 0.4), (280, 13, 2, 0.2), (70, 67, 1, 0.1)],
)
def test_a_round_with_blanks_is_that_of_plain_em(form, n_rows, width, count, share):
    X = with_blanks(groups(n_rows, width, count, spread=0.5)[0], share)
    X[20], X[30:40], X[256:] = np.nan, X[29], np.nan_to_num(X[256:])
    weights = np.random.default_rng(0).integers(0, 30, n_rows) + 0.0
    model = GaussianMixture(**given(X, form, count, max_iter=1, warm_start=True, reg_covar=0))
    densities, expected = plain_round(X, weights, model.fit(X, sample_weight=weights))
    assert_allclose(model.score_samples(X), densities, 1e-8, 1e-8)
    assert_allclose(model.predict_proba(X)[20], model.weights_)
    model.fit(X, sample_weight=weights)
    assert model.lower_bound_ == pytest.approx(np.average(densities, weights=weights))
    for name, values in zip(ATTRIBUTES, expected, strict=False):
        assert_allclose(getattr(model, name), values, 1e-7, 1e-9)


def test_blanks_that_depend_on_another_column_leave_no_bias():
    X = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 20_000)
    X[X[:, 0] > 0, 1] = np.nan
    model = GaussianMixture(tol=1e-8).fit(X)
    assert np.nanmean(X[:, 1]) < -0.6
    assert_allclose(model.means_, [[0, 0]], atol=0.04)
    assert_allclose(model.covariances_[0], [[1, 0.8], [0.8, 1]], atol=0.05)


@each_form
def test_groups_are_found_when_nearly_every_row_has_blanks(form):
    X, truth = groups(1500, 12, 5, spread=4)
    labels = GaussianMixture(5, covariance_type=form, random_state=0).fit_predict(
        with_blanks(X, 0.4)
    )
    assert adjusted_rand_score(truth, labels) > 0.95


AWKWARD = {
    "plain": lambda X: X,
    "rounded": lambda X: (X / 2).round(),
    "constant": lambda X: np.c_[X, np.full(len(X), 0.1)],
    "dependent": lambda X: np.c_[X, X.sum(1)],
    "wild": lambda X: np.r_[X, np.full((1, 3), 1e9)],
    "few": lambda X: X[:14],
}


@each_form
@pytest.mark.parametrize("share", [0, 0.2])
@pytest.mark.parametrize("table", AWKWARD)
def test_the_likelihood_never_falls(form, share, table):
    X = with_blanks(AWKWARD[table](groups(200, 3)[0]), share)
    model = GaussianMixture(6, covariance_type=form, tol=0, max_iter=60, random_state=0).fit(X)
    assert np.diff([*model.lower_bounds_, model.score(X)]).min() > -1e-8


@each_form
@pytest.mark.parametrize("share", [0, 0.1])
@pytest.mark.parametrize("width", [3, 12])
def test_far_from_the_origin(form, share, width):
    X = (groups(400, width)[0] + 1e9) - 1e9
    near, far = (
        GaussianMixture(**given(rows, form)).fit(with_blanks(rows, share)) for rows in (X, X + 1e9)
    )
    assert_close(far, near, ["weights_", "covariances_", "lower_bounds_"], 1e-5)


@each_form
def test_groups_and_starts_that_are_far_apart(form):
    X, truth = groups(300, 3)
    X += 1e9 * truth[:, None]
    model = GaussianMixture(3, covariance_type=form, random_state=0).fit(X)
    assert_same_partition(model.labels_, truth)
    assert 0.3 < np.einsum("cii->ci", matrices(model)).min() < matrices(model).max() < 3
    rows = X[truth == 2]
    leap = GaussianMixture(**given(0 * rows, form, 1, max_iter=1)).fit(rows)
    assert_close(leap, GaussianMixture(covariance_type=form).fit(rows), ATTRIBUTES[:3], 1e-6)


@each_form
@pytest.mark.parametrize("unit", [1e-30, 1e-4, 1e6, 1e30])
def test_units_do_not_matter_even_with_dependent_columns(form, unit):
    X = AWKWARD["dependent"](groups(600, 3, spread=3)[0])
    model = GaussianMixture(3, covariance_type=form, random_state=0)
    assert_array_equal(model.fit_predict(X * unit), model.fit_predict(X))


@each_form
@pytest.mark.parametrize("width", [3, 10])
def test_statistics_add_across_chunks(form, width):
    X = groups(3000, width)[0]
    X[:700] = with_blanks(X[:700], 0.2)
    weights = np.r_[np.zeros(10), np.linspace(0, 2, 2990)]
    fitted = GaussianMixture(**given(X, form, max_iter=2)).fit(X)._mixture()
    spans = slice(None), slice(10), slice(10, 1234), slice(1234, None)
    whole, a, b, c = (Rows(X[at], weights[at], None, None).statistics(fitted) for at in spans)
    assert_close(a + b + c, whole, ["counts", "sums", "products", "likelihood", "has_blanks"])


@each_form
@pytest.mark.parametrize(("unit", "share"), [(1, 0.1), (1e-5, 0), (1e-5, 0.1)])
def test_a_wild_row_spoils_no_other_component(form, unit, share):
    X, truth = groups(600, 5, spread=8)
    X = np.vstack([with_blanks(X * unit, share), np.full(5, 999_999)])
    model = GaussianMixture(4, covariance_type=form, random_state=0).fit(X)
    assert adjusted_rand_score(truth, model.labels_[:-1]) > 0.97


@each_form
def test_integer_weights_are_repeats_with_blanks_too(form):
    X = with_blanks(groups(200, 10)[0], 0.1)
    counts, params = np.arange(200) % 4, given(X, form)
    weighted = GaussianMixture(**params).fit(X, sample_weight=counts)
    repeated = GaussianMixture(**params).fit(X.repeat(counts, axis=0))
    assert_close(weighted, repeated)
    assert weighted.bic(X, counts) == pytest.approx(repeated.bic(X.repeat(counts, axis=0)))


@each_form
def test_blanks_give_the_same_bits_for_any_threads_and_layout(form):
    X = with_blanks(groups(5000, 10)[0], 0.1).astype(np.float32)
    params = {"covariance_type": form, "random_state": 0}
    expected = GaussianMixture(3, n_jobs=1, **params).fit(X)
    assert_same_fit(GaussianMixture(3, n_jobs=3, **params).fit(np.asfortranarray(X)), expected)


@pytest.mark.parametrize("order", "CF")
def test_float32_rows_are_not_copied(order):
    X = np.array(groups(20_000, 16, spread=4)[0], np.float32, order=order)
    assert passing_bytes(lambda: GaussianMixture(3, random_state=0).fit(X)) < X.nbytes / 4


def test_vector_levels_agree():
    code = """
import numpy as np, coterie
X = np.random.default_rng(0).normal(size=(700, 27))
X[:300][X[:300] > 1.5] = np.nan
for form in ("full", "tied", "diag", "spherical"):
    for rows in (X[:, :5], X):
        model = coterie.GaussianMixture(5, covariance_type=form, tol=0.1, random_state=0).fit(rows)
        print(model.score(rows), model.covariances_.sum())
"""
    runs = [python("-c", code, COTERIE_SIMD=level) for level in ("baseline", "avx2", "avx512")]
    assert runs[1] == runs[2]
    assert_allclose(np.array(runs[0].split(), float), np.array(runs[1].split(), float), 1e-10)


@pytest.mark.parametrize("method", ["kmeans", "k-means++", "random", "random_from_data"])
def test_the_best_restart_is_kept(method):
    X = with_blanks(np.random.default_rng(0).random((150, 2)), 0.05)
    params = {"init_params": method, "random_state": 0, "max_iter": 20}
    models = [GaussianMixture(6, n_init=n_init, **params).fit(X) for n_init in (1, 3, 12)]
    bounds = [model.lower_bound_ for model in models]
    assert bounds[0] <= bounds[1] <= bounds[2] > bounds[0]
    for model in models:
        assert_array_equal(model.predict(X), model.labels_)
        assert model.score(X) >= model.lower_bound_ == model.lower_bounds_[-1]


@each_form
def test_samples_follow_the_model(form):
    model = GaussianMixture(3, covariance_type=form, random_state=0).fit(groups(300, 3)[0])
    rows, labels = model.sample(60_000)
    assert_allclose(np.bincount(labels) / len(rows), model.weights_, atol=0.01)
    for at, matrix in enumerate(matrices(model)):
        assert_allclose(rows[labels == at].mean(0), model.means_[at], atol=0.05)
        assert_allclose(np.cov(rows[labels == at].T), matrix, atol=0.1)


def test_bic_finds_the_planted_number():
    X = groups(1000, 4, 4, spread=4)[0]
    assert np.argmin([GaussianMixture(k, random_state=0).fit(X).bic(X) for k in range(1, 8)]) == 3


def test_no_rounds_give_the_start_and_too_few_a_warning():
    X = groups(100, 2)[0]
    params = given(X, "full", max_iter=0)
    model = GaussianMixture(**params).fit(X)
    assert (model.n_iter_, model.converged_, model.lower_bound_) == (0, False, -np.inf)
    assert_array_equal(model.means_, params["means_init"])
    assert_allclose(model.precisions_, params["precisions_init"])
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        GaussianMixture(3, max_iter=1).fit(X)


@each_form
def test_fewer_distinct_rows_than_components(form):
    X = np.repeat([[0.0, 1], [5, 2], [9, 9]], [50, 3, 1], axis=0)
    with pytest.warns(UserWarning, match="3 distinct rows"):
        model = GaussianMixture(5, covariance_type=form, random_state=0).fit(X)
    assert_allclose(np.sort(model.weights_) * 54, [0, 0, 1, 3, 50], atol=1e-9)


def test_every_kind_of_blank_is_one():
    X = with_blanks(groups(90, 2)[0], 0.1)
    expected, cells = GaussianMixture(2, random_state=0).fit(X), np.where(np.isnan(X), None, X)
    frames = pd.DataFrame(X).convert_dtypes(), pl.DataFrame(X).fill_nan(None)
    for table in (cells.tolist(), np.ma.masked_invalid(X), *frames):
        assert_same_fit(GaussianMixture(2, random_state=0).fit(table), expected)


@pytest.mark.parametrize("width", [3, 12])
@pytest.mark.parametrize(
    ("value", "cause"), [(np.inf, "infinity"), (1e200, "rescale"), ("a", "'a'")]
)
def test_a_bad_value_is_located_and_nothing_is_lost(width, value, cause):
    X = with_blanks(groups(400, width)[0], 0.1)
    model, expected = (GaussianMixture(2, random_state=0).fit(X) for _ in range(2))
    X = X.astype(type(value) if value != "a" else object)
    X[300, 2] = value
    for call in (model.fit, model.predict, model.score):
        with pytest.raises((ValueError, TypeError), match=f"row 300, column 2.*{cause}"):
            call(X)
    assert_same_fit(model, expected)


@pytest.mark.parametrize(
    "params",
    [
        {"n_components": 0},
        {"n_components": 51},
        {"covariance_type": "round"},
        {"reg_covar": -1},
        {"reg_covar": "some"},
        {"init_params": "best"},
        {"weights_init": [0.5, 0.6]},
        {"weights_init": [1.5, -0.5]},
        {"means_init": [[0, 0]]},
        {"means_init": [[0, 0], [np.nan, 0]]},
        {"precisions_init": np.eye(2)},
        {"precisions_init": [[[1, 2], [2, 1]]] * 2},
        {"precisions_init": [[[1, 0.5], [0, 1]]] * 2},
        {"precisions_init": [1, 0], "covariance_type": "spherical"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        GaussianMixture(**{"n_components": 2} | params).fit(groups(50, 2)[0])


def test_what_cannot_be_fitted_is_explained():
    with pytest.raises(ValueError, match="'b' of X holds only blanks"):
        GaussianMixture().fit(pd.DataFrame({"a": [1.0, 2], "b": np.nan}))
    for form in FORMS:
        with pytest.raises(ValueError, match="reg_covar"):
            GaussianMixture(covariance_type=form, reg_covar=0).fit(np.ones((5, 2)))
    with pytest.raises(MemoryError, match="diag"):
        GaussianMixture().fit(np.ones((2, 500_000)))


@pytest.mark.parametrize("name", ["weights_", "means_", "precisions_cholesky_"])
def test_damaged_state_is_refused(name):
    X = groups(50, 2)[0]
    for damage in (lambda values: values[:1], lambda values: values * np.nan):
        model = GaussianMixture(2, random_state=0).fit(X)
        setattr(model, name, damage(getattr(model, name)))
        with pytest.raises(ValueError, match=r"weights|means_"):
            model.predict(X)
