"""KModes and KPrototypes against a naive reference, scikit-learn, real classes and known faults."""

import datetime as dt
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans as SklearnKMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

from coterie import KModes, KPrototypes
from tests.support import assert_same_fit, assert_same_partition, real_table

RULES = ["auto", "k-means++", "cao", "huang", "random"]
each_rule = pytest.mark.parametrize("init", RULES)
each_method = pytest.mark.parametrize("method", [KModes, KPrototypes])


def table(n_rows, n_numbers, levels, blanks=0.0, seed=0):
    """Numbers in unlike units and codes with some structure, all as floats, and their types."""
    rng = np.random.default_rng(seed)
    group = rng.integers(5, size=n_rows)
    numbers = rng.normal(size=(5, n_numbers))[group] + rng.normal(size=(n_rows, n_numbers))
    typical = rng.integers(levels, size=(5, len(levels)))[group]
    others = rng.integers(levels, size=typical.shape)
    codes = np.where(rng.random(typical.shape) < 0.3, typical, others)
    X = np.hstack([numbers * 10.0 ** (np.arange(n_numbers) % 4), codes])
    X[:, 1:][rng.random(X[:, 1:].shape) < blanks] = np.nan
    X[-20:] = X[20:40]
    return X, ["interval"] * n_numbers + ["nominal"] * len(levels)


class Naive:
    """The algorithm as the manual states it, for the rows of `table`."""

    def __init__(self, X, n_numbers, weights, gamma):
        self.X, self.n_numbers, self.weights, self.gamma = X, n_numbers, weights, gamma
        self.whole = self.centre(weights)
        squares = (X - self.whole)[:, :n_numbers] ** 2
        self.variances = np.nansum(weights[:, None] * squares, 0) / (weights @ ~np.isnan(squares))

    def centre(self, weights):
        centre = np.full(self.X.shape[1], np.nan)
        for at, column in enumerate(self.X.T):
            if (has := ~np.isnan(column) & (weights > 0)).any():
                if at < self.n_numbers:
                    centre[at] = np.average(column[has], weights=weights[has])
                else:
                    centre[at] = np.bincount(column[has].astype(int), weights[has]).argmax()
        return centre

    def filled(self, centre):
        return np.where(np.isnan(centre), self.whole, centre)

    def costs(self, centres):
        differences, split = self.X[:, None] - np.array(centres), self.n_numbers
        squares = np.nansum(differences[..., :split] ** 2 / self.variances, 2)
        return squares + self.gamma * (abs(differences[..., split:]) > 0).sum(2)

    def assign(self, centres):
        while True:
            costs = self.costs(centres)
            labels, least = costs.argmin(1), costs.min(1) * (self.weights > 0)
            if not (empty := sorted(set(range(len(centres))) - set(labels[self.weights > 0]))):
                return labels
            for cluster in empty:
                centres[cluster] = self.filled(self.X[least.argmax()])
                least = np.minimum(least, self.costs([centres[cluster]])[:, 0])

    def run(self, start, rounds):
        centres = [self.filled(row) for row in start]
        for _ in range(rounds):
            labels = self.assign(centres)
            shares = (self.weights * (labels == cluster) for cluster in range(len(centres)))
            centres = [self.filled(self.centre(weights)) for weights in shares]
        return self.assign(centres), centres


WEIGHTS = {
    "none": lambda rng, n: None,
    "whole": lambda rng, n: rng.integers(0, 4, n).astype(float),
    "real": lambda rng, n: rng.random(n),
    "far apart": lambda rng, n: 10.0 ** rng.uniform(-20, 20, n),
}
SHAPES = {
    "words": (0, [2, 3, 5, 4, 2, 6]),
    "many levels": (0, [3, 254, 255, 256, 257, 5000, 4]),
    "300 words": (0, [3] * 298 + [900, 900]),
    "numbers": (3, []),
    "mixed": (2, [2, 7, 600]),
    "wide mixed": (11, [4] * 260),
}


@pytest.mark.parametrize("weights", WEIGHTS.values(), ids=list(WEIGHTS))
@pytest.mark.parametrize("blanks", [0, 0.3])
@pytest.mark.parametrize(("n_numbers", "levels"), SHAPES.values(), ids=list(SHAPES))
def test_every_round_is_that_of_the_naive_algorithm(n_numbers, levels, blanks, weights):
    n_rows = 150 if len(levels) > 100 else 1500
    X, types = table(n_rows, n_numbers, levels, blanks)
    given = weights(np.random.default_rng(1), n_rows)
    if n_numbers and weights is WEIGHTS["far apart"]:
        given **= 0.25
    # A start with twins leaves clusters to repair.
    start, gamma = X[[0, 1, 1, 2, 3, 0, 4]], 0.7 if n_numbers else 1
    naive = Naive(X, n_numbers, np.ones(n_rows) if given is None else given, gamma)
    for rounds in (1, 4):
        model = KPrototypes(7, gamma=gamma, types=types, tol=0) if n_numbers else KModes(7)
        model.set_params(init=start, max_iter=rounds).fit(X, sample_weight=given)
        labels, centres = naive.run(start, rounds)
        assert_array_equal(model.labels_, labels)
        assert_allclose(model.cluster_centers_, centres, rtol=1e-9)
        costs = naive.costs(centres)
        assert_allclose(model.transform(X), costs, rtol=1e-7, atol=1e-12)
        assert model.inertia_ == pytest.approx(naive.weights @ costs.min(1))
        assert model.score(X, sample_weight=given) == -model.inertia_


def test_more_centres_than_a_byte_can_number():
    X = table(2000, 0, [9] * 8)[0]
    model = KModes(600, n_init=1).fit(X)
    assert_array_equal(model.labels_, (X[:, None] != model.cluster_centers_).sum(2).argmin(1))
    assert len(set(model.labels_)) == 600


def test_numbers_alone_give_scikit_learns_k_means():
    X = table(2000, 5, [])[0]
    model = KPrototypes(6, init=X[:6], standardize=False, tol=0, max_iter=300).fit(X)
    peer = SklearnKMeans(6, init=X[:6], n_init=1, tol=0).fit(X)
    assert_array_equal(model.labels_, peer.labels_)
    assert model.inertia_ == pytest.approx(peer.inertia_)


def test_cao_starts_from_dense_rows_that_are_far_apart():
    X = table(500, 0, [4] * 12)[0].astype(int)
    density = sum(np.bincount(column)[column] for column in X.T)
    chosen = [density.argmax()]
    for _ in range(5):
        chosen.append((density * (X[:, None] != X[chosen]).sum(2).min(1)).argmax())
    assert_same_fit(KModes(6, init="cao").fit(X), KModes(6, init=X[chosen]).fit(X))


@pytest.mark.parametrize("seed", range(5))
def test_the_default_start_is_never_worse_than_cao(seed):
    X = np.random.default_rng(seed).integers(5, size=(3000, 12))
    assert KModes(random_state=seed).fit(X).inertia_ <= KModes(init="cao").fit(X).inertia_


@each_rule
def test_seeding_heeds_weights(init):
    X = [["a", "x"], ["b", "y"], ["c", "z"]]
    for seed in range(20):
        model = KModes(2, init=init, n_init=1, random_state=seed).fit(X, sample_weight=[5, 5, 0])
        assert sorted(model.cluster_centers_.tolist()) == X[:2]


@each_method
def test_results_belong_to_the_best_restart(method):
    X = np.random.default_rng(0).integers(6, size=(2000, 6))
    fits = [method(init="random", n_init=n, random_state=0).fit(X) for n in (1, 3, 20)]
    assert fits[0].inertia_ >= fits[1].inertia_ >= fits[2].inertia_ < fits[0].inertia_
    costs = fits[2].transform(X)
    assert_array_equal(fits[2].labels_, costs.argmin(1))
    assert fits[2].inertia_ == pytest.approx(costs.min(1).sum())


@pytest.mark.parametrize("weighted", [False, True])
def test_a_large_mixed_table_has_the_same_bits_on_any_threads(weighted):
    X, types = table(60_000, 10, [3, 8, 300, 60_000] * 2, blanks=0.01)
    weights = np.random.default_rng(0).random(len(X)) if weighted else None
    one, *others = (
        KPrototypes(9, types=types, n_init=1, max_iter=8, random_state=0, n_jobs=n_jobs)
        for n_jobs in (1, 2, 7)
    )
    one.fit(X, sample_weight=weights)
    for model in others:
        assert_same_fit(model.fit(X, sample_weight=weights), one)


@each_rule
def test_it_starts_where_a_number_is_nearly_always_zero(init):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(list("abc"), (400, 3)), columns=list("xyz"))
    X["amount"] = np.where(np.arange(400) % 20, 0, rng.lognormal(size=400))
    for k in range(2, 31):
        labels = KPrototypes(k, init=init, n_init=1, random_state=k).fit_predict(X)
        assert np.unique(labels).tolist() == list(range(k))


@each_method
@pytest.mark.parametrize("init", [*RULES, [["a", 1]] * 5], ids=str)
def test_too_few_distinct_rows(method, init):
    X = [["a", 1]] * 50 + [["b", 1]] * 3 + [["a", 2]]
    with pytest.warns(UserWarning, match="only 3 distinct rows"):
        model = method(5, init=init).fit(X)
    assert sorted(np.bincount(model.labels_)) == [1, 3, 50]
    assert (model.inertia_, len(model.cluster_centers_)) == (0, 3)


def test_identifiers_take_linear_memory(monkeypatch):
    # A table of clusters by levels would take 320 MB.
    X = np.column_stack([np.arange(40_000), np.arange(40_000) % 1000])
    monkeypatch.setenv("COTERIE_MEMORY_LIMIT", str(20 * 10**6))
    model = KModes(1000, init="cao").fit(X)
    assert_same_partition(model.labels_, X[:, 1])
    assert model.inertia_ == 39_000


@each_method
def test_every_kind_of_blank_is_missing_and_none_is_a_mode(method):
    notes = pd.Series([None, np.nan, pd.NA, None, "x", None, None, "y"], dtype=object)
    X = pd.DataFrame({"kind": list("aaaaabbb"), "note": notes})
    model = method(2, random_state=0).fit(X)
    assert sorted(model.cluster_centers_.tolist()) == [["a", "x"], ["b", "y"]]
    assert model.inertia_ == 0


def test_shared_blanks_do_not_draw_a_row():
    X = [["a", None, None]] * 4 + [["b", "x", "y"]] * 4
    model = KModes(2, init=[X[0], X[-1]]).fit(X)
    assert model.cluster_centers_.tolist() == [["a", "x", "y"], ["b", "x", "y"]]
    assert model.transform([["b", None, None]]).tolist() == [[1, 0]]


@each_method
def test_blank_rows_are_counted_and_a_blank_column_is_ignored(method):
    X = pd.DataFrame({"n": [1, 1, None, 9, None], "w": ["a", "a", None, "b", None], "none": np.nan})
    with pytest.warns(UserWarning, match="2 rows of X are blank"):
        model = method(2, init="cao").fit(X)
    assert model.labels_.tolist() == [0, 0, 0, 1, 0]
    assert pd.isna(model.cluster_centers_[:, 2]).all()
    assert model.predict([[9, "b", 3.0]]).tolist() == [1]


@each_method
def test_a_pipeline_takes_unseen_levels_and_reordered_columns(method):
    X = pd.DataFrame({"colour": list("rrrggg"), "shape": list("oooxxx")})
    pipeline = make_pipeline(method(2, init="cao")).fit(X)
    new = pd.DataFrame({"shape": ["x", "?"], "colour": ["blue", "blue"]})
    assert pipeline.transform(new).tolist() == [[2, 1], [2, 2]]
    assert pipeline.predict(new).tolist() == [1, 0]


@pytest.mark.parametrize("dtype", ["i1", "u1", ">i2", "i4", "i8", "u8"])
@pytest.mark.parametrize("step", [1, 31, 101, 10**6 + 1, 2**59 + 1])
def test_arrays_of_integers_equal_the_same_values_as_objects(dtype, step):
    low = -3 if np.dtype(dtype).kind == "i" else 1
    codes = table(700, 0, [3, 6, 5, 4])[0].astype(int) + low
    X, new = (np.multiply(each, step).astype(dtype) for each in (codes, codes - 1))
    model, plain = (KModes(5, random_state=0).fit(rows) for rows in (X, X.astype(object)))
    assert_same_fit(model, plain)
    for rows in (new, new.astype(object)):
        assert_array_equal(model.transform(rows), plain.transform(new.astype(object)))


def customers():
    sizes = pd.Categorical(list("SSMLLL"), list("SML"), ordered=True)
    days = [dt.date(2020, 1, day) for day in (1, 2, 6)] + [dt.date(2024, 3, 1)] * 3
    seen = pd.to_datetime(["2024-01-01 10:00"] * 3 + ["2024-05-01 12:00"] * 3, utc=True)
    columns = {"plan": ["basic", None, "basic", "gold", "gold", "gold"], "joined": days}
    columns |= {"spend": [1, 10, 100, 1e5, None, 1e5], "size": sizes, "seen": seen}
    return pd.DataFrame(columns | {"active": [True] * 3 + [False] * 3, "zip": [7, 7, 1, 2, 2, 9]})


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_centres_are_in_the_users_own_values_and_can_start_a_fit(convert):
    X, types = convert(customers()), {"spend": "ratio", "zip": "nominal", "size": list("SML")}
    model = KPrototypes(2, types=types, random_state=0).fit(X)
    first, second = model.cluster_centers_[model.labels_[[0, -1]]].tolist()
    when = dt.datetime(2024, 1, 1, 10, tzinfo=dt.UTC)
    assert first == ["basic", dt.date(2020, 1, 3), pytest.approx(10), "S", when, True, 7]
    assert second[:4] == ["gold", dt.date(2024, 3, 1), pytest.approx(1e5), "L"]
    again = KPrototypes(2, types=types, init=model.cluster_centers_).fit(X)
    assert_array_equal(again.labels_, model.labels_)


@pytest.mark.parametrize("units", [[1e-200, 1, 1e90], [1e3, 1e-3, -1]])
def test_the_units_of_numbers_do_not_matter(units):
    X, types = table(1000, 3, [3, 4, 5], blanks=0.1)
    plain, model = (KPrototypes(6, types=types, random_state=0) for _ in range(2))
    assert_array_equal(model.fit_predict(X * [*units, 1, 1, 1]), plain.fit_predict(X))
    assert (model.gamma_, model.inertia_) == pytest.approx((plain.gamma_, plain.inertia_))


def test_gamma_balances_numbers_against_words():
    X = pd.DataFrame({"n": [0, 0, 10, 10] * 2, "w": list("abab") * 2, "same": "s", "zero": 0})
    assert KPrototypes(2).fit(X).gamma_ == 0.5 / 0.5
    assert KPrototypes(2, standardize=False).fit(X).gamma_ == 0.5 * 25 / 0.5
    for gamma, column in [(0, "n"), (0.1, "n"), (50, "w")]:
        labels = KPrototypes(2, gamma=gamma, random_state=0).fit_predict(X)
        assert_same_partition(labels, pd.factorize(X[column])[0])


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        *(({"gamma": gamma}, "gamma") for gamma in (-1, np.nan, np.inf, "half", None)),
        ({"standardize": "no"}, "standardize"),
        ({"types": {"age": "nominal"}}, "types.*'age'"),
        ({"init": [[1.0, "a"]]}, "init has 1 rows"),
        ({"init": [[1.0], [2.0]]}, "init.*1 features"),
        ({"standardize": False}, "rescale"),
    ],
    ids=str,
)
def test_a_refused_refit_names_its_cause_and_leaves_the_model(params, cause):
    X = pd.DataFrame({"n": [1e-200, 2e-200, 9e-200], "w": list("aab")})
    model = KPrototypes(2, init="cao").fit(X)
    with pytest.raises((TypeError, ValueError), match=cause):
        model.set_params(**params).fit(X)
    assert_same_fit(model, KPrototypes(2, init="cao").fit(X))
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("value", [np.inf, -1e200, "n/a"])
def test_a_bad_number_is_located(value):
    X = pd.DataFrame({"w": list("aab"), "n": [1, 2, 3]})
    for call in (KPrototypes(2).fit, KPrototypes(2).fit(X).predict):
        with pytest.raises(ValueError, match="row 1, column 'n'"):
            call(X.assign(n=[1, value, 3]))


def test_the_four_soybean_diseases_are_recovered():
    X = real_table("tables/soybean_small")
    for seed in range(10):
        model = KModes(4, random_state=seed).fit(X.drop(columns="label"))
        assert model.inertia_ == 199
        assert_same_partition(model.labels_, pd.factorize(X.label)[0])


@pytest.mark.parametrize(
    ("name", "method", "least"),
    [
        ("votes", KModes, 0.5),
        ("mushroom", KModes, 0.55),
        ("penguins", KPrototypes, 0.5),
        ("heart_cleveland", KPrototypes, 0.3),
    ],
)
def test_real_classes_are_found(name, method, least):
    X = real_table(f"tables/{name}")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        labels = method(X.label.nunique(), random_state=0).fit_predict(X.drop(columns="label"))
    assert ["1 row of X is blank" in str(each.message) for each in caught] == [True] * (
        name == "votes"
    )
    assert adjusted_rand_score(X.label, labels) > least
