"""Schemas, k-modes, k-prototypes and CLARA on partitions, against the same in memory."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import coterie
from coterie import CLARA, CLARANS, KMedoids, KModes, KPrototypes
from coterie._engines import MOST_LEVELS
from coterie._tables._table import Schema
from coterie.distance import Gower, Minkowski
from coterie.distributed import Batches
from coterie.distributed._open import open_partitions
from coterie.distributed._schema import learn_schema

from .splits import any_split, collected, in_batches, in_dask, in_spark

SIZES = ["S", "M", "L", "XL"]


def customers(n=300):
    """Sorted by group, so that most levels and values are in only some parts."""
    rng = np.random.default_rng(0)
    group = np.sort(rng.integers(3, size=n))
    table = pd.DataFrame(
        {
            "far": 1e9 + 4 * group + rng.normal(size=n),
            "spend": np.exp(group + rng.normal(size=n)).astype(np.float32),
            "visits": rng.poisson(2 + 3 * group),
            "plan": np.array(list("fedcba"))[2 * group + rng.integers(2, size=n)],
            "size": pd.Categorical.from_codes(rng.integers(3, size=n), SIZES, ordered=True),
            "since": pd.Timestamp("2020")
            - pd.to_timedelta(group * 99 + rng.integers(50, size=n), "D"),
            "member": rng.random(n) < 0.1 + 0.4 * group,
            "constant": 0.1,
        }
    )
    table.loc[: n // 3, "spend"] = np.nan
    table.loc[rng.random(n) < 0.1, "plan"] = None
    return table


TABLE = customers()
WEIGHTS = np.random.default_rng(1).integers(4, size=len(TABLE)) * (np.arange(len(TABLE)) >= 75) / 2
POINTS = coterie.datasets.make_blobs(300, centers=[[5, 1], [1, 9], [9, 9]], random_state=0)[0]


def facts(schema):
    return [(c.name, c.kind, list(c.levels), c.clock, c.is_empty) for c in schema.columns]


def check_schema(parts, whole, types=None):
    learnt = learn_schema(open_partitions(parts), types)
    schema, numbers, _ = Schema.fit(whole, types)
    assert facts(learnt.schema) == facts(schema)
    assert_array_equal(learnt.extremes(), [np.fmin.reduce(numbers), np.fmax.reduce(numbers)])


def passes(model, X):
    model._fit_parts(data := open_partitions(X))
    return data.ledger.passes


def check_same(found, expected, X):
    assert_array_equal(collected(found.labels_), expected.labels_)
    assert found.n_iter_ == expected.n_iter_
    assert_allclose(found.inertia_, expected.inertia_, rtol=1e-6)
    assert_allclose(found.transform(X), expected.transform(X), rtol=1e-5, atol=1e-9)


@any_split
def test_the_schema_is_that_of_the_whole(split):
    check_schema(split(TABLE), TABLE)


@pytest.mark.parametrize(
    "types",
    [
        "nominal",
        {"far": "ratio_rank", "spend": "ratio", "visits": "ordinal", "since": "ordinal"},
        {"plan": list("badcfe"), "size": "nominal", "member": "asymmetric_binary"},
        {"plan": "nominal_indicators", "size": SIZES[::-1], "constant": "symmetric_binary"},
    ],
)
def test_the_schema_follows_types(types):
    check_schema(in_batches(TABLE, "empty and skewed"), TABLE, types)


@pytest.mark.parametrize("types", [None, "nominal"])
@pytest.mark.parametrize(
    "pieces",
    [
        [[1, 2], [2.5, None], [7]],
        [[None], ["b", "a"], [np.nan], ["c"]],
        [[None], [True], [None, False]],
        [[None], [None]],
        [[2**60, None], [2**60 + 1]],
        [[None], [dt.date(2020, 1, 2)], [dt.date(2019, 1, 2), None], [dt.date(2019, 5, 5)]],
        [[dt.date(2020, 1, 2)], [dt.datetime(2019, 1, 2, 3)]],
        [[dt.timedelta(3)], [None], [dt.timedelta(1), dt.timedelta(2)]],
    ],
    ids=str,
)
def test_parts_may_differ_in_type(pieces, types):
    parts = [[[value] for value in piece] for piece in pieces]
    check_schema(Batches(parts), [row for part in parts for row in part], types)


def dictionaries(*pieces, ordered=False):
    arrays = (pa.DictionaryArray.from_arrays([0], levels, ordered=ordered) for levels in pieces)
    return [pa.table({"c": array}) for array in arrays]


def test_dictionaries_may_differ():
    parts = dictionaries([7, 3], [3, 9], [5])
    check_schema(Batches(parts), pa.concat_tables(parts))
    parts = dictionaries(["L"], ["M", "L"], ["S", "M"], ["S", "L"], ordered=True)
    column = learn_schema(open_partitions(Batches(parts)), None).schema.columns[0]
    assert (column.kind, column.levels) == ("ordinal", ["S", "M", "L"])


def test_unknown_categories_of_dask():
    table = TABLE[["plan", "visits"]]
    parts = in_dask(table).astype("category")
    assert not parts["plan"].cat.known
    check_schema(parts, table.astype("category"))


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (dictionaries(["S", "M"], ["M", "S"], ordered=True), "'c' is ordered, but"),
        (dictionaries(["S", "M"], ["S", "L"], ordered=True), "'c' is ordered, but"),
        ([*dictionaries([1]), pa.table({"c": [1, 2, 3]})], "'c' holds categories in some"),
        ([[[1], [2]], [["n/a"]]], "a cell of column 0 is 'n/a', in a column of numbers"),
        ([[[1], [2]], [[3], ["n/a"]]], "row 3, column 0 is 'n/a'"),
        ([[[1], [2]], [[3], [np.inf]]], "row 3, column 0 is infinity"),
        ([[[1], [2]], [[3, 4]]], "from row 2 has 2 columns"),
    ],
)
def test_bad_columns_are_named(parts, message):
    with pytest.raises(ValueError, match=message):
        KPrototypes(1).fit(Batches(parts))


def test_identifiers_are_refused_before_all_are_read():
    read = []

    def batches():
        for at in range(50):
            read.append(at)
            yield pd.DataFrame({"id": np.arange(MOST_LEVELS) + at * MOST_LEVELS})

    with pytest.raises(ValueError, match="column 'id' has over 100,000 distinct values"):
        KModes(2).fit(batches)
    assert max(read) == 1


def test_a_memory_map_past_the_limits_is_an_ordinary_array(tmp_path, monkeypatch):
    monkeypatch.setattr("coterie._engines.LEAST_MAPPED_BYTES", 1)
    monkeypatch.setattr("coterie.distributed._schema.MOST_LEVELS", 10)
    np.save(tmp_path / "X.npy", X := coterie.distance.pairwise(POINTS[:20]))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    for model in KPrototypes(2, types="ratio_rank"), CLARA(2, metric="precomputed"):
        assert model.set_params(random_state=0).fit(mapped).inertia_ == model.fit(X).inertia_


@any_split
@pytest.mark.parametrize("method", [KModes, KPrototypes])
def test_the_same_start_gives_the_same_centres(split, method):
    # Copies of a centre are empty, and so are repaired.
    init = TABLE.iloc[[200, 200, 210, 200]]
    found, expected = (method(4, init=init, max_iter=3).fit(X) for X in (split(TABLE), TABLE))
    check_same(found, expected, TABLE)
    assert_allclose(getattr(found, "gamma_", 1), getattr(expected, "gamma_", 1), rtol=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        *(KModes(3, init=init) for init in ("auto", "cao", "random")),
        KPrototypes(3, n_init=17),
        KPrototypes(3, gamma=2, standardize=False, tol=0, types={"visits": "nominal"}),
        CLARA(3, metric="gower"),
        CLARA(3, metric=Gower({"spend": "ratio"}, {"plan": 3}), sample_size=60),
        CLARA(3, metric="hamming", method="pam"),
    ],
    ids=repr,
)
def test_weighted_rows_that_all_fit_in_the_sample(model):
    expected = pickle.loads(
        pickle.dumps(model.set_params(random_state=0).fit(TABLE, None, WEIGHTS))
    )
    model.fit(parts := in_batches(TABLE), sample_weight=WEIGHTS)
    check_same(model, expected, TABLE)
    assert_allclose(model.score(parts, sample_weight=WEIGHTS), -expected.inertia_, rtol=1e-6)


def test_arrays_of_integers():
    X = np.random.default_rng(0).choice([-3, 0, 4, 5], (400, 6))
    found, expected = (KModes(4, random_state=0).fit(rows) for rows in (in_batches(X), X))
    assert_array_equal(found.cluster_centers_, expected.cluster_centers_)
    assert facts(found._schema) == facts(expected._schema)


@pytest.mark.parametrize("model", [KModes(), KPrototypes(), CLARA(sample_size=9)], ids=repr)
def test_rare_rows_that_the_sample_misses_get_clusters(model):
    X = np.full((60_000, 1), 0.1)
    X[[5, 30_000, 59_999], 0] = 1, 2, 3
    with pytest.warns(UserWarning, match="only 4 distinct rows"):
        model.set_params(n_clusters=5, random_state=0).fit(in_batches(X))
    assert sorted(model.cluster_centers_[:, 0]) == [0.1, 1, 2, 3]
    assert model.inertia_ == 0


@any_split
def test_clara_judges_its_samples_on_all_rows(split):
    options = {"metric": "gower", "sample_size": 20, "n_samples": 3, "random_state": 0}
    model = CLARA(3, **options).fit(split(TABLE))
    distances = coterie.distance.pairwise(TABLE, metric="gower")[:, model.medoid_indices_]
    assert_allclose(model.inertia_, distances.min(axis=1).sum(), rtol=1e-6)
    assert_array_equal(collected(model.labels_), distances.argmin(axis=1))
    whole = CLARA(3, **options).fit(Batches([TABLE]))
    assert_array_equal(model.medoid_indices_, whole.medoid_indices_)


def test_clara_is_as_good_as_in_memory():
    X = coterie.datasets.make_blobs(3000, n_features=5, centers=12, random_state=0)[0]
    found, expected = (
        sum(CLARA(12, sample_size=64, random_state=seed).fit(rows).inertia_ for seed in range(10))
        for rows in (in_batches(X), X)
    )
    assert found < 1.03 * expected


@pytest.mark.parametrize(
    ("metric", "form"),
    [
        ("euclidean", np.float32),
        ("cosine", sparse.csr_matrix),
        ("jaccard", lambda X: X > 4),
        (Minkowski(3, [1, 2]), np.asarray),
        (lambda a, b: abs(a[0] - b[0]), np.asarray),
    ],
)
def test_clara_takes_any_metric(metric, form):
    X, options = form(POINTS[:60]), {"metric": metric, "sample_size": 12, "random_state": 0}
    found = CLARA(2, **options).fit(Batches([X[:1], X[1:40], X[40:]]))
    expected = CLARA(2, **options).fit(X)
    assert_array_equal(found.medoid_indices_, expected.medoid_indices_)
    check_same(found, expected, X)


def test_passes_are_as_documented():
    assert passes(CLARA(3, sample_size=20), in_batches(POINTS)) == 3
    assert passes(CLARA(3, metric="gower"), in_batches(TABLE)) == 3
    model = KPrototypes(3, n_init=5, max_iter=2, tol=0, init="random", random_state=0)
    assert passes(model, in_batches(TABLE)) == 3 + 2


@pytest.mark.parametrize("model", [KModes(3), KPrototypes(3), CLARA(3, metric="gower")], ids=repr)
def test_a_model_outlives_its_partitions(model, tmp_path):
    labels = model.set_params(random_state=0).fit(TABLE[:9]).fit_predict(in_batches(TABLE))
    coterie.save(model, tmp_path / "model")
    for copy in (coterie.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(TABLE), labels)
        assert not hasattr(copy, "labels_")
    with pytest.warns(UserWarning, match="2 rows .* blank in every column"):
        model.fit(Batches([[[None], [1], [2]], [[None]], [[3]]]))
    with pytest.raises(ValueError, match="n_clusters is 3, more than the rows"):
        model.fit(Batches([[[1]], [[2]]]))
    with pytest.raises(ValueError, match="sample_weight of row 2 is -1"):
        model.fit(Batches([[[1]], [[2], [3]]]), sample_weight=[1, 1, -1])
    with pytest.raises(ValueError, match="can be read only once"):
        model.fit(iter([TABLE]))


def test_what_cannot_work_is_refused():
    with pytest.raises(ValueError, match="'precomputed', but X is in partitions"):
        CLARA(2, metric="precomputed").fit(in_batches(POINTS))
    with pytest.raises(ValueError, match="row 3, column 0 is NaN"):
        CLARA(1).fit(Batches([[[1], [2]], [[3], [np.nan]]]))
    for method in (KMedoids, CLARANS):
        for metric in ("euclidean", "gower", "precomputed"):
            with pytest.raises(TypeError, match="fits on partitions"):
                method(2, metric=metric).fit(in_batches(POINTS))


ON_ENGINES = pytest.mark.parametrize(
    "model",
    [KModes(3, max_iter=1), KPrototypes(3, max_iter=1), CLARA(3, metric="gower")],
    ids=repr,
)


def check_engine(model, split):
    table = TABLE.drop(columns=["size", "since"])
    expected = model.set_params(random_state=0).fit(table).transform(table)
    assert_allclose(model.fit(split(table)).transform(table), expected, rtol=1e-5, atol=1e-9)


@ON_ENGINES
def test_on_a_cluster(cluster, model):
    check_engine(model, in_dask)


@ON_ENGINES
def test_on_spark(spark, model):
    check_engine(model, lambda table: in_spark(spark, table).coalesce(2))
