"""`cluster`: what it finds, what it refuses to find, and how it reads columns."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

import coterie
from benches.automatic_scores import blobs, customers, real, score, words
from coterie import cluster, datasets
from coterie._tables._table import Schema
from coterie.automatic import _classes, _reading, _scaling, _valleys
from coterie.metrics import adjusted_rand_score
from tests.contract import test_containers
from tests.estimators import SUBJECTS
from tests.support import real_path


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def assert_finds(X, truth, least=0.95, **params):
    found = cluster(X, **params)
    assert found.has_clusters
    assert adjusted_rand_score(truth, found.labels) >= least, found.reason
    assert_array_equal(found.model.predict(X), found.labels)
    return found


@pytest.mark.parametrize("shape", [(60, 2, 3), (300, 1, 3), (1500, 3, 12), (400, 100, 4)], ids=str)
def test_blobs(rng, shape):
    found = assert_finds(*blobs(rng, *shape, apart=8))
    sizes = np.bincount(found.labels).tolist()
    assert len(sizes) == shape[2]
    assert sizes == sorted(sizes, reverse=True)


def test_blobs_that_touch_get_a_mixture(rng):
    found = assert_finds(*blobs(rng, 1500, 2, 2, apart=4), least=0.85)
    assert isinstance(found.model.estimator_, coterie.GaussianMixture)


def test_curved_shapes_are_kept_whole():
    assert_finds(*datasets.make_moons(800, noise=0.08, random_state=1))
    assert_finds(*datasets.make_circles(1000, noise=0.04, factor=0.5, random_state=1))


ONE_POPULATION = {
    "uniform": lambda rng, n: rng.random((n, 2)),
    "line": lambda rng, n: rng.random((n, 1)),
    "correlated": lambda rng, n: rng.normal(size=(n, 5)) @ rng.normal(size=(5, 5)),
    "skewed": lambda rng, n: rng.lognormal(size=(n, 3)) * rng.lognormal(size=(n, 1)),
    "ratings": lambda rng, n: rng.integers(1, 6, (n, 3)),
    "flags": lambda rng, n: rng.integers(2, size=(n, 6)),
    "zeros": lambda rng, n: rng.lognormal(size=(n, 3)) * (rng.random((n, 3)) < 0.4),
    "copies": lambda rng, n: rng.normal(size=(n // 5, 2)).repeat(5, axis=0),
    "wide": lambda rng, n: rng.normal(size=(n, 80)),
    "words": lambda rng, n: words(rng, np.zeros(n, int), 6, 0.3),
}


@pytest.mark.parametrize("n_rows", [200, 1500])
@pytest.mark.parametrize("kind", ONE_POPULATION)
def test_one_population_has_no_clusters(rng, kind, n_rows):
    found = cluster(ONE_POPULATION[kind](rng, n_rows))
    assert not found.has_clusters
    assert not found.labels.any()
    assert found.reason.startswith("Found no clusters")


def test_a_table_as_it_comes(rng):
    frame, truth = customers(rng, 800)
    frame = frame.assign(row=np.arange(800), store_id=truth, country="NZ", note=np.nan)
    found = assert_finds(frame, truth, least=0.9)
    assert set(found.left_out) == {"customer", "row", "store_id", "country", "note"}
    assert all(repr(name) in found.reason for name in [*found.left_out, "spend", "channel"])
    used = frame.drop(columns=list(found.left_out)).iloc[:, ::-1]
    assert_array_equal(found.model.predict(used), found.labels)
    assert found.model.predict(used.assign(word0="new")).max() == found.labels.max()


def test_the_units_of_named_columns_do_not_matter(rng):
    X, truth = blobs(rng, 500, 3, 3)
    frame = pd.DataFrame(X, columns=["age", "height", "income"])
    assert_array_equal(cluster(frame * [1, 1024, 1 / 64]).labels, assert_finds(frame, truth).labels)


def test_coordinates_keep_their_proportions(rng):
    X = rng.normal(size=(600, 2)) + np.c_[np.arange(600) % 3 * 9, np.zeros(600)]
    found = assert_finds(pl.DataFrame(X, ["x", "y"]), np.arange(600) % 3)
    assert "share a unit" in found.reason


def test_a_wild_value_is_noise_and_hides_nothing(rng):
    X, truth = blobs(rng, 600, 2, 3)
    X[5, 0], X[9] = 1e9, np.nan
    assert np.flatnonzero(assert_finds(X, truth).labels < 0).tolist() == [5, 9]


def test_a_town_on_the_date_line_is_one_cluster(rng):
    truth = np.arange(600) % 2
    lat, lon = (rng.normal(0, 0.05, (600, 2)) + np.array([[-17, 180], [-18, 178]])[truth]).T
    frame = pd.DataFrame({"Latitude": lat, "pickup_lng": (lon + 180) % 360 - 180})
    assert "globe" in assert_finds(frame, truth, least=1).reason


def test_the_map_is_true_to_great_circles_nearby(rng):
    degrees = rng.normal([60, 10], 0.5, (30, 2))
    columns = Schema.of_numbers(np.array(["lat", "lon"], object), 2).columns
    _scaling.Globe.find(list(columns), degrees).flatten(flat := degrees.copy())
    angles = coterie.distance.pdist(np.radians(degrees), metric="haversine")
    assert_allclose(coterie.distance.pdist(flat), np.degrees(angles), rtol=1e-3)


def test_sparse_documents(rng):
    truth = np.arange(600) % 3
    terms = np.where(rng.random((600, 30)) < 0.5, truth[:, None] * 50, 150)
    terms = terms + rng.integers(np.where(terms < 150, 50, 2000))
    places = np.arange(600).repeat(30), terms.ravel()
    X = scipy.sparse.csr_array((np.ones(terms.size), places), shape=(600, 2**20))
    assert "sparse" in assert_finds(X, truth).reason
    with pytest.raises(ValueError, match="ignore"):
        cluster(X, ignore=[0])


def test_a_large_table_is_sampled_and_read_in_blocks(rng, monkeypatch):
    monkeypatch.setattr(_reading, "_BLOCK", 5000)
    X, truth = blobs(rng, 12_000, 2, 3)
    order = np.argsort(truth)
    found = assert_finds(X[order], truth[order])
    assert "10,000 of the 12,000" in found.reason
    X[11_000, 1] = np.inf
    for call in (cluster, found.model.predict):
        with pytest.raises(ValueError, match="row 11000, column 1"):
            call(X)


def test_ignore_and_types(rng):
    X, truth = blobs(rng, 300, 1, 2)
    frame = pd.DataFrame({"sensor_id": X[:, 0], "junk": [1, "n/a", 2] * 100, "z": rng.random(300)})
    with pytest.raises(ValueError, match="row 1, column 'junk'"):
        cluster(frame)
    assert not cluster(frame, ignore="junk").has_clusters
    found = assert_finds(frame, truth, ignore=["junk"], types={"sensor_id": "interval"})
    assert found.left_out == {"junk": "ignored on request"}
    with pytest.raises(ValueError, match="'jnuk'"):
        cluster(frame, ignore=["jnuk"])
    with pytest.raises(ValueError, match="every column"):
        cluster(frame, ignore=frame.columns)


def test_sorted_whole_numbers_in_groups_are_no_serial_number():
    assert_finds(np.r_[0:40, 1000:1040][:, None], np.arange(80) // 40, least=1)


@pytest.mark.parametrize("n_rows", [1, 2, 5, 40])
def test_nothing_to_go_on(n_rows):
    frame = pl.DataFrame({"id": range(n_rows), "kind": ["a"] * n_rows})
    found = cluster(frame)
    assert (found.has_clusters, set(found.left_out)) == (False, {"id", "kind"})
    assert found.model.predict(frame).tolist() == found.labels.tolist() == [0] * n_rows


def test_the_reason_says_when_no_column_is_left():
    assert "no column is left" in cluster(np.ones((20, 2))).reason


def test_blanks_in_a_wide_table_make_no_clusters(rng):
    truth = np.arange(600) % 3
    X = rng.normal(size=(600, 40)) + rng.normal(0, 3, (3, 40))[truth]
    X[rng.random(X.shape) < 0.1] = np.nan
    assert_finds(X, truth, least=1)


def test_a_mostly_blank_column_hides_no_shapes(rng):
    X, truth = datasets.make_circles(600, noise=0.04, factor=0.4, random_state=0)
    X = np.c_[X, np.where(rng.random(600) < 0.05, rng.normal(size=600), np.nan)]
    assert assert_finds(X, truth).left_out == {2: "mostly blank"}


@pytest.mark.parametrize("has_words", [False, True])
def test_rows_of_later_years_are_labelled(rng, has_words):
    X, truth = blobs(rng, 400, 2, 2, apart=10)
    frame = pd.DataFrame(X, columns=["age", "spend"]).assign(
        plan=np.where(truth & has_words, "a", "b")
    )
    frame["seen"] = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(90, size=400), "D")
    found = assert_finds(frame, truth)
    assert_array_equal(found.model.predict(frame.assign(seen=pd.Timestamp("2022"))), found.labels)


@pytest.mark.parametrize("library", [pd, pl])
def test_numbers_held_as_text_are_refused(library):
    ages = [str(20 + at % 50) for at in range(200)]
    assert not cluster(library.DataFrame({"age": ages})).has_clusters
    with pytest.raises(ValueError, match="column 'age' holds numbers as text"):
        cluster(library.DataFrame({"age": [f"{age}.5" for age in ages]}))
    ages[7] = "?"
    with pytest.raises(ValueError, match=r"row 7, column 'age' is '\?', among numbers"):
        cluster(library.DataFrame({"age": ages}))
    assert not cluster(library.DataFrame({"age": ages}), types="nominal").left_out


def test_a_cell_that_is_a_list_is_named():
    with pytest.raises(TypeError, match="row 1, column 'tags'"):
        cluster(pd.DataFrame({"age": [1, 2], "tags": ["a", ["b"]]}))


def test_names_in_any_alphabet_tell_units_apart(rng):
    X, truth = blobs(rng, 300, 2, 2)
    assert "own spread" in assert_finds(pd.DataFrame(X, columns=["年齢", "収入"]), truth).reason


def test_minutes_on_the_phone_are_no_phone_number(rng):
    frame = pd.DataFrame(
        rng.integers([0, 10**9], [99, 10**10], (50, 2)), columns=["on_phone", "phone"]
    )
    assert list(cluster(frame).left_out) == ["phone"]


def test_a_valley_is_deep_only_between_two_modes(rng):
    values = rng.normal(size=4000)
    assert _valleys.depth(values[values < 0], values[values > 0]) < 1
    assert _valleys.depth(values[:2000], values[2000:] + 4) > 10


def test_the_discriminant_does_not_part_random_halves(rng):
    odds = _valleys.discriminant(rng.normal(size=(60, 30)), rng.normal(size=(60, 30)))
    assert abs(scipy.stats.ttest_ind(odds[:60], odds[60:]).statistic) < 3


def test_dependence_is_the_normal_score_of_chi_squared(rng):
    a = rng.integers(4, size=500)
    b = np.where(rng.random(500) < 0.1, a, rng.integers(4, size=500))
    chance = scipy.stats.chi2_contingency(pd.crosstab(a, b)).pvalue
    assert math.isclose(_classes._dependence(a, b), scipy.stats.norm.isf(chance), abs_tol=0.05)


def test_the_shape_sets():
    real_path("shapes")
    scores = [score(*each)[3] for each in real("shapes")]
    assert len(scores) == 24
    assert np.mean(scores) >= 0.8


def test_wild_values_are_mentioned_where_there_are_no_clusters(rng):
    X = rng.normal(size=(400, 2))
    X[:2] += 1000
    assert "in 0.50% of the rows" in cluster(X).reason


@pytest.mark.parametrize("container", test_containers.CONTAINERS)
def test_any_container_gives_the_same_bits_under_neutral_names(container, monkeypatch):
    monkeypatch.setattr(test_containers, "NAMES", ["x0", "x1", "x2", "x3"])
    convert = test_containers.CONTAINERS[container]
    test_containers.test_any_container_gives_the_same_bits(SUBJECTS["AutoCluster"], convert)
