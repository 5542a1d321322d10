"""COBWEB, CLASSIT and category utility."""

import datetime as dt
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from coterie import CLASSIT, COBWEB
from coterie.metrics import adjusted_rand_score, category_utility
from coterie.model._concepts import Concepts
from tests.estimators import blobs
from tests.naive_cobweb import NaiveCobweb, moments
from tests.support import assert_same_partition, real_table

#: Quinlan's weather table (1986), by initials.
WEATHER = pd.DataFrame(
    {
        "outlook": list("ssorrrossrsoor"),
        "temperature": list("hhhmcccmcmmmhm"),
        "humidity": list("hhhhnnnhnnnhnh"),
        "windy": list("ftfffttffftt" + "ft"),
    }
)
PLAY = list("nnyyynynyyyyyn")


def table(seed, n_rows, levels, n_numeric=0, blanks=0.0):
    """Numbers and then words in three loose groups, with some repeated rows."""
    rng = np.random.default_rng(seed)
    group = rng.integers(3, size=n_rows)
    columns = [rng.normal(2.0 * group * (at + 1), 1 + at).tolist() for at in range(n_numeric)]
    for count in levels:
        codes = np.where(rng.random(n_rows) < 0.4, group, rng.integers(count, size=n_rows))
        columns.append([f"w{code}" for code in codes])
    X = np.array(columns, object).T
    X[rng.random(X.shape) < blanks] = None
    X[rng.integers(n_rows, size=n_rows // 8)] = X[rng.integers(n_rows, size=n_rows // 8)]
    return X


def assert_same_tree(found, expected):
    for name in ("parents", "sizes", "means", "deviations", "utilities"):
        assert_array_equal(getattr(found, name), getattr(expected, name))
    assert [found.concept(at) for at in range(len(found))] == [
        expected.concept(at) for at in range(len(expected))
    ]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (WEATHER.outlook, 247 / 980),
        (WEATHER.temperature, 565 / 1764),
        (WEATHER.humidity, 31 / 98),
        (WEATHER.windy, 299 / 1176),
        (PLAY, 493 / 4410),
        (range(14), 113 / 686),
        ([0] * 14, 0),
    ],
)
def test_the_exact_utilities_of_the_weather_table(labels, expected):
    assert category_utility(WEATHER, list(labels)) == pytest.approx(expected, abs=1e-15)


def test_the_utilities_of_two_rows():
    assert category_utility(WEATHER[:2], [0, 1]) == COBWEB().fit(WEATHER[:2]).tree_.utilities[0]
    assert category_utility(WEATHER[:2], [0, 1]) == 1 / 4
    assert CLASSIT(acuity=1).fit([[0], [10]]).tree_.utilities[0] == pytest.approx(0.112838, 1e-5)
    assert category_utility(pd.concat([WEATHER] * 2), [0] * 14 + [1] * 14) == 0


@pytest.mark.parametrize("noise", ["cluster", "ignore", "singletons"])
def test_category_utility_equals_the_naive_one(noise):
    X, labels = table(0, 300, [3, 500], 2, 0.2), np.arange(300) % 5 - 1
    parts = [X[labels == label].tolist() for label in range(4)]
    rest = X[labels == -1].tolist()
    parts += {"cluster": [rest], "ignore": [], "singletons": [[row] for row in rest]}[noise]
    found = category_utility(X, labels, acuity={0: 0.5, 1: 4}, noise=noise)
    assert found == pytest.approx(NaiveCobweb({0: 0.5, 1: 4}).utility(parts), 1e-10)
    with pytest.raises(ValueError, match="labels has 299"):
        category_utility(X, labels[1:])


CASES = {
    "words": ((70, [2, 3, 3, 4, 2]), {}),
    "blanks": ((70, [3, 3, 4, 5], 0, 0.2), {}),
    "many levels": ((130, [3, 150, 300, 10**6]), {}),
    "few children": ((60, [2, 10**6]), {"max_children": 3}),
    "numbers": ((60, [], 5), {}),
    "acuity": ((70, [], 2), {"acuity": 0.8}),
    "mixed": ((60, [3, 4], 2, 0.15), {}),
    "cutoff": ((90, [3, 3, 4], 1, 0.1), {"acuity": 0.5, "cutoff": 0.2}),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("shape", "params"), CASES.values(), ids=list(CASES))
def test_the_tree_equals_the_naive_one(shape, params, seed):
    X = table(seed, *shape)
    model = COBWEB(**params).fit(X)
    acuities = {at: acuity for at, acuity in enumerate(model.acuity_) if acuity > 0}
    naive = NaiveCobweb(acuities, "acuity" not in params, model.cutoff, model.max_children)
    for row in (rows := X.tolist()):
        naive.add(row)
    nodes, tree = naive.nodes(), model.tree_
    assert tree.parents[1:].tolist() == [at for at, n in enumerate(nodes) for _ in n.children]
    assert tree.sizes.tolist() == [len(node.rows) for node in nodes]
    leaves = {id(row): at for at, node in enumerate(nodes) for row in node.rows}
    assert model.leaves_.tolist() == [leaves[id(row)] for row in rows]
    assert model.apply(X[:20]).tolist() == [nodes.index(naive.reach(row)) for row in rows[:20]]
    for at, node in enumerate(nodes[:12]):
        parts = [child.rows for child in node.children]
        assert tree.utilities[at] == pytest.approx(naive.utility(parts) if parts else 0)
        for column, found in tree.concept(at).items():
            values = [row[column] for row in node.rows if row[column] is not None]
            shares = {level: count / len(values) for level, count in Counter(values).items()}
            assert found == pytest.approx(moments(values) if column in acuities else shares)
    if params.get("max_children") is None:
        assert {"insert", "create", "merge", "split"} <= set(naive.used)
    assert ("stop" in naive.used) == ("cutoff" in params)


def test_the_top_concepts_of_the_votes_are_the_parties():
    votes, shares = real_table("tables/votes"), []
    for seed in range(21):
        rows = votes.sample(frac=1, random_state=seed)
        model = COBWEB().fit(rows.drop(columns="label"))
        assert model.n_clusters_ <= 4
        shares.append(pd.crosstab(model.labels_, rows.label.to_numpy()).max(axis=1).sum() / 435)
    assert np.median(shares) >= 0.85


@pytest.mark.parametrize("size", [1, 37])
def test_batches_with_new_levels_and_pickling_give_the_tree_of_one_fit(size):
    X = table(3, 150, [3, 8, 200, 10**6], 1, 0.1)
    X[:40, :2] = None
    model = COBWEB(acuity={0: 0.5})
    for start in range(0, len(X), size):
        model.partial_fit(X[start : start + size])
        model = pickle.loads(pickle.dumps(model)) if start % 3 == 0 else model
    whole = COBWEB(acuity={0: 0.5}).fit(X)
    for name in ("parents", "sizes", "means", "deviations", "utilities"):
        assert_allclose(getattr(model.tree_, name), getattr(whole.tree_, name), atol=1e-12)
    assert model.tree_.concept(1)[3] == whole.tree_.concept(1)[3]
    assert_array_equal(model.labels_, model.predict(X[start:]))


@pytest.mark.parametrize("cutoff", [0, 0.05])
def test_a_saved_model_goes_on_as_if_never_saved(cutoff):
    X = table(1, 900, [3, 60, 10**6], 2, 0.1)
    model = COBWEB(5, cutoff=cutoff).partial_fit(X[:100]).partial_fit(X[100:300])
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.leaves_, model.leaves_)
    assert_array_equal(loaded.cut(9), model.cut(9))
    assert loaded.cluster_concepts_ == model.cluster_concepts_
    assert_same_tree(loaded.partial_fit(X[300:]).tree_, model.partial_fit(X[300:]).tree_)
    assert_array_equal(loaded.labels_, model.labels_)


def test_the_automatic_acuity_follows_a_stream_of_single_rows():
    X, model = blobs(300) * [1e-6, 1, 1e6, 1], CLASSIT(3)
    for row in X:
        model.partial_fit([row])
    assert_allclose(model.acuity_, X.std(axis=0) / 4, rtol=0.05)
    assert_same_partition(model.predict(X), CLASSIT(3).fit_predict(X))


def test_a_refused_batch_changes_nothing():
    model = COBWEB().fit([["a", 0.5], ["b", 1.5]])
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="row 1, column 1"):
        model.partial_fit([["c", 2.5], ["d", np.inf]])
    assert pickle.dumps(model) == before


def test_an_interrupted_batch_leaves_a_whole_tree_of_the_rows_read(monkeypatch):
    def interrupt(stage, done, total):
        if done:
            raise KeyboardInterrupt

    X, grow = table(0, 4000, [3, 4, 5, 6, 7]), Concepts.grow
    model = COBWEB().fit(X[:50])
    monkeypatch.setattr(Concepts, "grow", lambda *given: grow(*given[:-1], (1, interrupt, None)))
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(X[50:])
    assert 50 < model.tree_.sizes[0] == 50 + len(model.labels_) < 4000
    assert_same_tree(pickle.loads(pickle.dumps(model)).tree_, model.tree_)


@pytest.mark.parametrize(("array", "at"), [(0, 2), (1, 1), (2, 0), (3, 0), (3, 1), (3, 3)])
@pytest.mark.parametrize("value", [-5, 10**6])
def test_damaged_arrays_are_refused(array, at, value):
    state = COBWEB().fit(table(0, 30, [3], 1))._concepts.__getstate__()
    state["arrays"][array][at] = value
    with pytest.raises(ValueError, match="damaged"):
        Concepts.__new__(Concepts).__setstate__(state)


def test_cuts_need_no_new_fit_and_are_nested():
    X = table(0, 400, [3, 4, 5], 2)
    model = COBWEB().fit(X)
    assert model.cluster_concepts_ == [[child] for child in model.tree_.children(0)]
    for k in range(1, 25):
        labels = model.cut(k)
        assert np.unique(labels).tolist() == list(range(k))
        assert_array_equal(labels, model.predict(X, n_clusters=k))
        assert len(set(zip(labels, model.cut(k + 1), strict=True))) == k + 1
    assert_array_equal(model.cut(7), COBWEB(7).fit_predict(X))
    for depth in range(5):
        above = model.apply(X)
        while (is_deep := model.tree_.depths[above] > depth).any():
            above[is_deep] = model.tree_.parents[above[is_deep]]
        assert_same_partition(model.cut(depth=depth), above)
        assert_array_equal(model.cut(depth=depth), COBWEB(depth=depth).fit_predict(X))


@pytest.mark.parametrize("library", [pd, pl])
def test_missing_attributes_are_predicted(library):
    days = [dt.date(2020, 1, 1), dt.date(2024, 1, 1)] * 3
    columns = {"kind": ["a", "b"] * 3, "size": [1.5, 8.0, 2.5, 9.0, 2.0, 10.0], "day": days}
    model = COBWEB().fit(library.DataFrame(columns))
    rows = library.DataFrame({"day": days[:2], "size": [1.6, 9.9]})
    assert model.predict_column(rows, "kind").tolist() == ["a", "b"]
    rows = library.DataFrame({"day": days[:2], "size": [9.0, 1.0], "kind": ["a", "b"]})
    assert_allclose(model.predict_column(rows, "size", min_count=3), [2, 9])
    assert_allclose(model.predict_column(rows, "size", min_count=99), [5.5, 5.5])
    filled = model.impute([["new", 0.1, None], [None, None, days[1]]], min_count=3).tolist()
    assert filled == [["new", 0.1, days[0]], ["b", pytest.approx(9), days[1]]]
    with pytest.raises(ValueError, match="'colour'"):
        model.predict_column(rows, "colour")


def test_the_print_of_a_tree():
    X = pd.DataFrame({"hue": ["red", "blue", "red", "pink"], "size": [1.5, 9.0, 2.5, None]})
    assert COBWEB().fit(X).tree_.to_text(0, max_levels=2).splitlines() == [
        "concept 0: 4 rows (100%)",
        "  hue: red 0.50, blue 0.25, ...",
        "  size: 4.33333 ± 3.32",
    ]
    tree = COBWEB().fit(WEATHER).tree_
    assert tree.to_text(None).count("concept") == len(tree)
    assert tree.levels[3] == ["f", "t"]


@pytest.mark.parametrize("as_table", [pd.DataFrame, list])
def test_a_stream_that_starts_with_whole_numbers_measures_them_after_a_fraction(as_table):
    sizes = [3, 3, 10, None, 4, 3.5, 9.5, 11]
    rows = [
        [size, word, code] for size, word, code in zip(sizes, "aabbaabb", [1, 2] * 4, strict=True)
    ]
    model = COBWEB().partial_fit(as_table(rows[:5]))
    assert model.tree_.numeric_columns.tolist() == []
    model = pickle.loads(pickle.dumps(model)).partial_fit(as_table(rows[5:]))
    tree, values = model.tree_, np.array(sizes, float)
    assert tree.numeric_columns.tolist() == [0]
    assert_allclose(tree.concept(0)[0], (np.nanmean(values), np.nanstd(values)))
    assert tree.concept(0)[2] == {1: 0.5, 2: 0.5}
    assert_allclose(np.nansum((tree.means * tree.n_values)[tree.children(0)]), np.nansum(values))
    named = COBWEB(types="nominal").partial_fit(rows[:5]).partial_fit(rows[5:])
    assert named.tree_.numeric_columns.tolist() == []


def three_groups():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=300)
    return rng.normal(size=(300, 3)) + 10 * np.eye(3)[truth], truth


@pytest.mark.parametrize("dtype", [int, float, object])
def test_measurements_in_whole_numbers_are_measured(dtype):
    X, truth = three_groups()
    grams = (X * 1000).astype(int).astype(dtype)
    assert_same_partition(COBWEB(3).fit_predict(grams), truth)
    assert category_utility(grams, truth) == pytest.approx(category_utility(X, truth), rel=1e-3)
    codes = np.arange(0, 42, 2).astype(dtype)[:, None]
    model = COBWEB().partial_fit(codes[:20]).partial_fit(codes[:20])
    assert model.tree_.numeric_columns.tolist() == []
    assert_allclose(model.partial_fit(codes[20:]).tree_.means[0], [(2 * 380 + 40) / 41])


def test_rows_beside_many_rows_of_zeros_are_not_wild():
    X, truth = three_groups()
    rows = np.concatenate([X, np.zeros((3000, 3))])
    model = CLASSIT(4).fit(rows)
    assert_allclose(model.acuity_, rows.std(axis=0) / 4)
    assert adjusted_rand_score(truth, model.labels_[:300]) > 0.9


def test_which_columns_are_categories():
    X = pd.DataFrame({"code": [1, 2, 7], "gap": [1, None, 3], "real": [0.5, 1, 2]})
    X["rank"] = pd.Categorical(["lo", "hi", "lo"], ["lo", "hi"], ordered=True)
    assert COBWEB().fit(X).tree_.numeric_columns.tolist() == [2]
    assert COBWEB(acuity={"gap": 1}).fit(X).tree_.numeric_columns.tolist() == [1, 2]
    assert COBWEB(types="nominal").fit(X).tree_.numeric_columns.tolist() == []
    assert CLASSIT().fit(X).tree_.numeric_columns.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("factor", [1e-200, 1e-4, 1e4, 1e90])
def test_units_change_nothing(factor):
    X = table(0, 300, [3], 2, 0.05)
    scaled = X.copy()
    scaled[:, 0] = [value and value * factor for value in X[:, 0]]
    model = CLASSIT().fit(scaled)
    assert_array_equal(model.tree_.parents, CLASSIT().fit(X).tree_.parents)


@pytest.mark.parametrize("at", [0, 150])
def test_a_wild_value_hides_no_group(at):
    X = blobs(300, 2)
    labels = CLASSIT(3).fit_predict(np.insert(X, at, 1e30, axis=0))
    assert adjusted_rand_score(np.delete(labels, at), CLASSIT(3).fit_predict(X)) > 0.99


ORDINALS = np.arange(20_000)
HARD = {
    "sorted": (COBWEB, ORDINALS[:, None] // [5000, 1000, 200, 40, 8] % 5),
    "runs of copies": (COBWEB, ORDINALS[:, None] // [5000, 1000] % 5),
    "identifier": (COBWEB, np.c_[ORDINALS, ORDINALS % 2, ORDINALS % 3]),
    "monotone": (CLASSIT, ORDINALS[:, None]),
    "monotone with noise": (CLASSIT, np.c_[ORDINALS, ORDINALS * 7919 % 1009]),
}


@pytest.mark.parametrize(("cls", "X"), HARD.values(), ids=list(HARD))
def test_hard_tables_give_shallow_narrow_trees(cls, X):
    tree = cls().fit(X).tree_
    assert tree.sizes[0] == len(X)
    assert tree.depths[-1] < 40
    assert 2 <= len(tree.children(0)) <= np.bincount(tree.parents[1:]).max() <= 64


@pytest.mark.parametrize(
    ("name", "value"),
    [("acuity", bad) for bad in (0, -1, np.nan, np.inf, "fine", None, [1], {"z": 1}, 1e-300)]
    + [("cutoff", bad) for bad in (-1, np.nan, "low")]
    + [("depth", -1), ("depth", 1.5), ("max_children", 1), ("types", "words")],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        CLASSIT(**{name: value}).fit(blobs())
