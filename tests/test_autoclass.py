"""AutoClass against naive formulas, exact sums, and tables whose classes are known."""

import itertools
import math
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import gammaln, logsumexp

from coterie import AutoClass, _core
from coterie.metrics import adjusted_rand_score
from coterie.model._classes import Classes, Prior, Sums
from tests.support import assert_same_partition, real_table

JOB = (None, None, None)


def planted(seed, count, n_rows=500, n_numbers=3, n_words=5, blank=0.05):
    """A table of uneven classes, in columns of unlike units, and the class of each row."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(count, n_rows, p=rng.dirichlet(np.full(count, 8.0)))
    table = {}
    for at in range(n_numbers):
        noise = rng.normal(0, rng.uniform(0.6, 1.4, count)[truth])
        table[f"x{at}"] = (rng.normal(0, 3, count)[truth] + noise) * 10.0**at
    for at in range(n_words):
        typical, other = rng.integers(5, size=count)[truth], rng.integers(5, size=n_rows)
        table[f"w{at}"] = np.array([*"abcde"])[np.where(rng.random(n_rows) < 0.7, typical, other)]
    return pd.DataFrame(table).mask(rng.random((n_rows, len(table))) < blank), truth


def fit(X, sample_weight=None, **params):
    return AutoClass(**{"n_init": 16, "random_state": 0} | params).fit(X, None, sample_weight)


@pytest.mark.parametrize("seed", range(20))
def test_the_passes_equal_plain_numpy(seed):
    rng = np.random.default_rng(seed)
    n, k = rng.choice([1, 63, 65, 2500]), rng.choice([1, 3, 8, 9, 21])
    width, height = rng.integers(4, size=2)
    numbers = rng.normal(size=(width, n)).round(1)
    numbers[:2][rng.random(numbers[:2].shape) < 0.2] = np.nan
    states, weights = rng.integers(7, size=(height, n), dtype=np.uint32), rng.integers(3, size=n)
    weights = np.append(1.5, weights[1:])
    means, variances = rng.normal(size=(k, width)), rng.uniform(0.1, 2, (k, width))
    classes = Classes(rng.dirichlet(np.ones(k)), means, variances, rng.random((k, 7)))
    rows, model = _core.ClassRows(numbers, states, 7, weights, JOB), classes.native(None)

    cells = stats.norm.logpdf(numbers, means[..., None], variances[..., None] ** 0.5)
    joint = np.nansum(cells, axis=1) + np.log(classes.chances)[:, states].sum(axis=1)
    joint += np.log(classes.weights)[:, None]
    densities = logsumexp(joint, axis=0)
    shares = np.exp(joint - densities)
    assert_allclose(rows.memberships(model, JOB), shares.T, atol=1e-12)
    assert_array_equal(rows.classify(model, JOB)[0], joint.argmax(axis=0))
    assert_allclose(rows.classify(model, JOB)[1], densities, atol=1e-11)

    sums, weighed = Sums.of(rows.expect(model, JOB), classes, None), shares * weights
    assert_allclose(sums.sizes, weighed.sum(axis=1))
    assert_allclose(sums.counts, weighed @ (states[..., None] == np.arange(7)).sum(axis=0))
    assert_allclose(sums.known, weighed @ ~np.isnan(numbers.T))
    assert_allclose(sums.means * sums.known, weighed @ np.nan_to_num(numbers.T), atol=1e-9)
    squares = np.nansum(weighed[:, None] * (numbers - sums.means[..., None]) ** 2, axis=2)
    assert_allclose(sums.squares, squares, atol=1e-9)
    assert_allclose(sums.entropies(classes), (weighed * (densities - joint)).sum(axis=1), atol=1e-8)


def test_the_core_checks_states_and_shapes():
    numbers, states = np.zeros((1, 3)), np.array([[0, 1, 2]], np.uint32)
    with pytest.raises(ValueError, match="do not make 3 rows"):
        _core.ClassRows(numbers, states, 2, None, JOB)
    model = np.zeros(2), np.zeros((2, 1, 3)), np.zeros((2, 2))
    with pytest.raises(ValueError, match="do not match"):
        _core.ClassRows(numbers, states, 3, None, JOB).expect(model, JOB)


def test_the_score_of_one_class_is_a_worked_example():
    prior = Prior(np.array([2.0]), np.zeros(1), np.zeros(0, int), strength=1, shape=1, rate=1.5)
    rows = _core.ClassRows(np.array([[1, 2.5, 4]]), np.empty((0, 3), np.uint32), 1, None, JOB)
    classes = Classes(*(np.ones(shape) for shape in (1, (1, 1), (1, 1), (1, 1))))
    sums = Sums.of(rows.expect(classes.native(None), JOB), classes, None)
    assert prior.log_evidence(sums, classes) == pytest.approx(-6.125936, abs=1e-6)


def chained_evidence(numbers, words, all_numbers, n_levels):
    """Of one class, as the product of each row's prediction from those before it."""
    mean, strength, shape, rate = all_numbers.mean(), 0.01, 1.0, 0.1 * all_numbers.var()
    total = 0.0
    for at, (number, word) in enumerate(zip(numbers, words, strict=True)):
        width = 2 * rate * (strength + 1) / strength
        total += gammaln(shape + 0.5) - gammaln(shape) - math.log(math.pi * width) / 2
        total -= (shape + 0.5) * math.log1p((number - mean) ** 2 / width)
        total += math.log(((words[:at] == word).sum() + 1 / n_levels) / (at + 1))
        rate += strength * (number - mean) ** 2 / (2 * strength + 2)
        mean, strength, shape = mean + (number - mean) / (strength + 1), strength + 1, shape + 0.5
    return total


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_score_is_near_the_sum_over_all_assignments(count):
    groups = np.arange(8) % max(count, 2)
    numbers = 100.0 * groups + np.random.default_rng(0).normal(size=8)
    words = np.array([*"abc"])[groups]
    of_subset = {
        subset: chained_evidence(
            numbers[list(subset)], words[list(subset)], numbers, groups.max() + 1
        )
        + gammaln(sum(subset) + 1 / count)
        - gammaln(1 / count)
        for subset in itertools.product([False, True], repeat=8)
    }
    terms = [
        sum(of_subset[tuple(label == each for label in labels)] for each in range(count))
        for labels in itertools.product(range(count), repeat=8)
    ]
    exact = logsumexp(terms) - gammaln(9)
    score = fit(pd.DataFrame({"x": numbers, "w": words}), n_clusters=count, error=0).log_evidence_
    assert score == pytest.approx(exact, abs=[1e-9, 0.1, 1][count - 1])


ONE_POPULATION = {
    "normal": lambda X, rare: X,
    "rounded coarsely": lambda X, rare: (0.4 * X).round(),
    "rounded": lambda X, rare: (1.5 * X).round() / 10,
    "mostly zero": lambda X, rare: rare * (X + 5),
    "zero in the middle": lambda X, rare: rare * (3 * X).round(),
    "amounts": lambda X, rare: rare * np.exp(X + 3).round(),
    "capped": lambda X, rare: np.where(rare, 99, X),
    "flags": lambda X, rare: rare * 1.0,
    "with names": lambda X, rare: pd.DataFrame(X).assign(name=np.arange(len(X)).astype(str)),
}


@pytest.mark.parametrize("make", ONE_POPULATION.values(), ids=list(ONE_POPULATION))
@pytest.mark.parametrize("n_rows", [100, 10_000])
def test_one_population_is_one_class(make, n_rows):
    rng = np.random.default_rng(0)
    X = make(rng.normal(size=(n_rows, 3)), rng.random((n_rows, 3)) < 0.3)
    assert fit(X, n_init=10, max_clusters=7).n_clusters_ == 1


def test_without_an_error_rounding_does_split_a_population():
    X = (0.6 * np.random.default_rng(0).normal(size=(2000, 2))).round()
    assert fit(X, error=0).n_clusters_ > 1
    assert fit(X, error={0: 1.0, 1: 1.0}).attributes_[0].std == pytest.approx([1.0])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("count", "n_numbers", "n_words"), [(2, 3, 5), (4, 0, 12), (6, 4, 5)])
def test_the_planted_number_is_found(seed, count, n_numbers, n_words):
    X, truth = planted(seed, count, 600, n_numbers, n_words)
    model = fit(X, random_state=seed)
    assert model.n_clusters_ == count
    assert adjusted_rand_score(truth, model.labels_) > 0.9


def test_few_tries_do_not_cap_the_number_of_classes():
    X = np.random.default_rng(0).normal(size=(600, 3)) + 8 * np.eye(3)[np.arange(600) % 3]
    assert fit(X, n_init=1).n_clusters_ >= 3


def test_a_fixed_number_of_classes():
    X, truth = planted(0, 11, 2000, 6)
    assert adjusted_rand_score(truth, fit(X, n_clusters=11).labels_) > 0.97
    assert len(fit(X, n_clusters=4, n_init=2).weights_) == fit(X, max_clusters=4).n_clusters_ == 4


def test_a_wild_value_spoils_no_other_class():
    X, truth = planted(1, 4)
    X.loc[0, "x0"] = 1e12
    model = fit(X)
    assert np.bincount(model.labels_)[model.labels_[0]] < 10
    assert adjusted_rand_score(truth[1:], model.labels_[1:]) > 0.97


@pytest.mark.parametrize("unit", [1e-200, 1e80])
def test_units_change_only_the_score(unit):
    X = planted(0, 3, n_words=0, blank=0)[0]
    model, scaled = fit(X), fit(X * unit)
    assert_same_partition(scaled.labels_, model.labels_)
    assert scaled.log_evidence_ + X.size * math.log(unit) == pytest.approx(model.log_evidence_)


def test_weights_that_add_up_to_one_still_count_each_row():
    X = planted(0, 3)[0]
    assert fit(X, np.full(500, 1 / 500)).log_evidence_ == pytest.approx(fit(X).log_evidence_)


@pytest.fixture(scope="module")
def customers():
    rng = np.random.default_rng(0)
    gold = np.arange(900) < 300
    table = {
        "age": np.where(rng.random(900) < 0.4 * gold, np.nan, rng.normal(30 + 30 * gold, 4)),
        "plan": np.where(gold, "gold", rng.choice(["basic", "free"], 900, p=[0.75, 0.25])),
        "income": rng.lognormal(np.where(gold, 12, 10), 0.5),
        "spend": (rng.random(900) < np.where(gold, 0.9, 0.2)) * rng.lognormal(4, 1, 900),
        "joined": [date(2020, 1, 1) + timedelta(int(days)) for days in rng.normal(900 * gold, 30)],
        "noise": rng.normal(size=900),
        "country": "NL",
    }
    X = pd.DataFrame(table)
    return X, fit(X, types={"income": "ratio"})


def test_classes_are_in_the_users_units(customers):
    model = customers[1]
    age, plan, income, spend, joined, _, country = model.attributes_.values()
    assert_allclose(model.weights_, [2 / 3, 1 / 3], atol=0.01)
    assert_allclose([age.mean, age.std], [[30, 60], [4, 4]], atol=0.6)
    assert_allclose(age.blank, [0, customers[0]["age"][:300].isna().mean()], atol=0.005)
    assert plan.levels == ["basic", "free", "gold"]
    assert_allclose(plan.probabilities, [[0.75, 0.25, 0], [0, 0, 1]], atol=0.04)
    assert_allclose([np.log(income.mean), income.std], [[10, 12], [0.5, 0.5]], atol=0.08)
    assert (spend.levels, spend.is_logarithmic, income.is_logarithmic) == ([0], True, True)
    assert_allclose(spend.measured, [0.2, 0.9], atol=0.05)
    assert abs(joined.mean[0] - date(2020, 1, 1)) < timedelta(5)
    assert model.cluster_centers_[0, [1, 3, 6]].tolist() == ["basic", 0, "NL"]
    for each in (age, plan, spend, country):
        assert_allclose(each.probabilities.sum(axis=1) + each.measured + each.blank, 1)


def test_influence_is_the_divergence_from_one_class(customers):
    X, model = customers
    whole = fit(X, types=model.types, n_clusters=1, n_init=1).attributes_
    plan, income = model.attributes_["plan"], model.attributes_["income"]
    words = stats.entropy(plan.probabilities, whole["plan"].probabilities, axis=1)
    assert_allclose(model.class_influence_[:, 1], words)
    own = stats.norm(np.log(income.mean[1]), income.std[1])
    other = stats.norm(np.log(whole["income"].mean[0]), whole["income"].std[0])
    assert model.class_influence_[1, 2] == pytest.approx(-own.entropy() - own.expect(other.logpdf))
    assert_allclose(model.influence_, model.weights_ @ model.class_influence_)
    assert model.influence_[6] == 0 < model.influence_[5] < 0.01 < model.influence_[:5].min()


def test_densities_follow_from_the_reported_classes(customers):
    X = customers[0][["age", "plan", "income", "spend"]]
    model = fit(X, types={"income": "ratio"})
    age, plan, income, spend = model.attributes_.values()
    cells = {name: X[name].to_numpy()[:, None] for name in X}
    amounts = spend.measured * stats.lognorm.pdf(cells["spend"], spend.std, scale=spend.mean)
    ages = age.measured * stats.norm.pdf(cells["age"], age.mean, age.std)
    joint = model.weights_ * np.where(np.isnan(cells["age"]), age.blank, ages)
    joint *= plan.probabilities.T[X["plan"].map(plan.levels.index)]
    joint *= stats.lognorm.pdf(cells["income"], income.std, scale=income.mean)
    joint *= np.where(cells["spend"] == 0, spend.probabilities[:, 0], amounts)
    assert_allclose(model.score_samples(X), np.log(joint.sum(axis=1)))
    assert_allclose(model.predict_proba(X), joint / joint.sum(axis=1)[:, None], atol=1e-12)
    assert model.score(X) == pytest.approx(np.log(joint.sum(axis=1)).mean())


def test_the_probabilities_of_rounded_values_and_rare_levels_add_up_to_one():
    rng = np.random.default_rng(0)
    numbers = (rng.random(3000) < 0.5) * rng.normal(0, 3, 3000).round()
    for column, grid in ((numbers, np.arange(-40.0, 41)), ([*"aaaabbcde"], [*"abcde"])):
        model = fit(pd.DataFrame({"x": column}), n_init=2)
        assert np.exp(model.score_samples(pd.DataFrame({"x": grid}))).sum() == pytest.approx(1)


def test_what_the_fit_did_not_see_says_nothing(customers):
    X, model = customers
    new = X.assign(plan="trial", country="BE").iloc[:, ::-1]
    assert_array_equal(model.predict(new), model.labels_)
    assert_array_equal(model.predict_proba(new), model.predict_proba(X.assign(plan=None)))
    assert np.isfinite(model.score_samples(X.assign(spend=-1.0, noise=1e100))).all()


def test_the_best_models_can_each_be_used(customers):
    X, model = customers
    scores = [each.log_evidence for each in model.models_]
    assert scores == sorted(scores, reverse=True)
    assert len({each.n_clusters for each in model.models_}) == 3
    second = model.alternative(1)
    assert (second.log_evidence_, model.log_evidence_) == (scores[1], scores[0])
    assert len(second.attributes_["age"].mean) == second.n_clusters_ != model.n_clusters_
    assert_array_equal(second.predict(X), model.models_[1].labels)
    with pytest.raises(ValueError, match="only 3 models"):
        model.alternative(3)


@pytest.mark.parametrize("X", [[[1.0]], [[None, "a"]] * 3, [[np.nan]] * 5, [[0.0], [5e-324]]])
def test_tables_with_nothing_to_learn(X):
    model = fit(X)
    assert model.n_clusters_ == 1
    assert np.isfinite([model.log_evidence_, *model.score_samples(X)]).all()


@pytest.mark.parametrize("error", [-1, np.nan, "small", None, {"plan": 1}, {"size": 1}, [1]])
def test_a_bad_error_is_named(customers, error):
    with pytest.raises((ValueError, TypeError), match=r"\berror\b"):
        fit(customers[0], error=error)


def test_the_four_diseases_of_soybeans():
    table = real_table("tables/soybean_small")
    assert_same_partition(fit(table.drop(columns="label"), n_init=50).labels_, table["label"])
