"""The scores against their definitions and against scikit-learn."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import sklearn.metrics
from numpy.testing import assert_allclose, assert_array_equal

from coterie import metrics
from coterie.distance import pairwise
from coterie.metrics import (
    adjusted_rand_score,
    calinski_harabasz_score,
    davies_bouldin_score,
    normalized_mutual_info_score,
    silhouette_samples,
    silhouette_score,
)
from tests import naive
from tests.support import python, real

ON_DATA = ["silhouette_score", "calinski_harabasz_score", "davies_bouldin_score"]
ON_LABELS = ["adjusted_rand_score", "normalized_mutual_info_score"]


def naive_silhouettes(D, labels):
    values = np.zeros(len(D))
    members = labels == np.unique(labels)[:, None]
    totals, sizes = np.where(np.eye(len(D), dtype=bool), 0, D) @ members.T, members.sum(axis=1)
    for row, is_own in enumerate(members.T):
        if sizes[is_own][0] > 1:
            a = totals[row, is_own][0] / (sizes[is_own][0] - 1)
            b = (totals[row] / sizes)[~is_own].min()
            values[row] = (b - a) / max(a, b) if a or b else 0
    return values


def labelled(n_rows, width, n_clusters, seed=0):
    """Overlapping clusters of uneven size, with some copies of rows."""
    rng = np.random.default_rng(seed)
    labels = (n_clusters * rng.random(n_rows) ** 2).astype(int)
    X = rng.normal(size=(n_clusters, width))[labels] + rng.normal(size=(n_rows, width))
    X[rng.integers(n_rows, size=n_rows // 20)] = X[0]
    return X, labels


def score(name, X, labels, library=metrics, **options):
    """Scores labels against the rows, or against labels made from the rows."""
    first = X if name in ON_DATA else np.floor(abs(X[:, 0])).astype(int)
    return getattr(library, name)(first, labels, **options)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "sqeuclidean", "cosine"])
@pytest.mark.parametrize(
    ("n_rows", "width", "n_clusters"),
    [(5, 2, 3), (64, 3, 2), (257, 8, 40), (512, 2, 3), (700, 19, 600), (1100, 40, 5)],
)
def test_silhouettes_follow_the_definition(metric, n_rows, width, n_clusters):
    X, labels = labelled(n_rows, width, n_clusters)
    expected = naive_silhouettes(naive.distances(X, X, metric), labels)
    # The reference leaves rounding errors where the cosine distance of copies is 0.
    sure = (X[0] != X).any(axis=1) | (metric != "cosine")
    assert_allclose(silhouette_samples(X, labels, metric=metric)[sure], expected[sure], atol=1e-11)


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        ("euclidean", {}),
        ("cityblock", {}),
        ("chebyshev", {}),
        ("correlation", {}),
        ("minkowski", {"p": 3}),
        ("minkowski", {"p": 1.5, "w": [1, 0, 2, 3]}),
        (lambda a, b, column: abs(a[column] - b[column]), {"column": 2}),
    ],
)
def test_silhouettes_are_scikit_learns(metric, options):
    X, labels = labelled(270, 4, 5)
    expected = sklearn.metrics.silhouette_samples(X, labels, metric=metric, **options)
    assert_allclose(silhouette_samples(X, labels, metric=metric, **options), expected, atol=1e-8)
    assert silhouette_score(X, labels, metric=metric, **options) == pytest.approx(expected.mean())


def test_silhouettes_of_places():
    X, labels = labelled(300, 2, 4)
    expected = naive_silhouettes(naive.distances(X, X, "great_circle"), labels)
    assert_allclose(silhouette_samples(X, labels, metric="great_circle"), expected, atol=1e-10)


def test_silhouettes_of_a_mixed_table_with_blanks():
    X, labels = labelled(600, 3, 6)
    table = pd.DataFrame({"size": X[:, 0], "sign": X[:, 1] > 0, "word": words(X[:, 2].round())})
    table.loc[::9, "size"] = table.loc[::7, "word"] = None
    expected = naive_silhouettes(pairwise(table, metric="gower"), labels)
    assert_allclose(silhouette_samples(table, labels, metric="gower"), expected, atol=1e-13)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_silhouettes_of_sparse_rows(metric):
    X, labels = labelled(600, 40, 6)
    X[X < 1] = 0
    found = silhouette_samples(scipy.sparse.csr_array(X), labels, metric=metric)
    assert_allclose(found, silhouette_samples(X, labels, metric=metric), atol=1e-10)


def test_a_precomputed_row_counts_its_own_entries():
    D = np.random.default_rng(0).random((300, 300)) * (1 - np.eye(300))
    labels = labelled(300, 1, 7)[1]
    found = silhouette_samples(D, labels, metric="precomputed")
    assert_allclose(found, naive_silhouettes(D, labels), atol=1e-13)


@pytest.mark.parametrize(
    ("D", "cause"),
    [
        (np.ones((4, 4)), "diagonal"),
        (np.zeros((4, 3)), "square"),
        (np.eye(4) - 1, "negative"),
        (scipy.sparse.csr_array(1 - np.eye(4)), "every distance"),
    ],
)
def test_the_wrong_kind_of_matrix_is_named(D, cause):
    with pytest.raises(ValueError, match=cause):
        silhouette_score(D, [0, 0, 1, 1], metric="precomputed")


@pytest.mark.parametrize("name", ON_DATA)
def test_distances_given_as_features_bring_a_warning(name):
    with pytest.warns(UserWarning, match="matrix of distances"):
        score(name, 1 - np.eye(4), [0, 0, 1, 1])


def test_tight_clusters_far_from_each_other_keep_their_digits():
    rng = np.random.default_rng(0)
    labels = rng.integers(12, size=900)
    X = rng.normal(size=(900, 16)) + 1e9 * rng.normal(size=(3, 16))[labels % 3]
    X[labels == 5] *= 1e-15
    expected = naive_silhouettes(naive.distances(X, X), labels)
    assert_allclose(silhouette_samples(X, labels), expected, atol=1e-12)


@pytest.mark.parametrize("name", ON_DATA)
@pytest.mark.parametrize("move", [lambda X: X + 1e9, lambda X: X * 1e-80, lambda X: X * 1e80])
def test_origin_and_unit_change_no_score(name, move):
    X, labels = labelled(400, 9, 4)
    assert score(name, move(X), labels) == pytest.approx(score(name, X, labels), rel=1e-6)


@pytest.mark.parametrize("name", ON_DATA)
@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_values_out_of_range_are_refused(name, scale):
    X, labels = labelled(15, 2, 3)
    with pytest.raises(ValueError, match="rescale"):
        score(name, X * scale, labels)


@pytest.mark.parametrize("name", ON_DATA + ON_LABELS)
@pytest.mark.parametrize(("n_rows", "n_clusters"), [(6, 3), (500, 2), (500, 150), (2000, 9)])
def test_scores_are_scikit_learns(name, n_rows, n_clusters):
    X, labels = labelled(n_rows, 5, n_clusters)
    expected = score(name, X, labels - 1, sklearn.metrics)
    assert score(name, X, labels - 1) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("name", ON_DATA[1:] + ON_LABELS)
def test_scores_summed_in_parts_are_scikit_learns_for_any_n_jobs(name):
    X, labels = labelled(300_000, 2, 5)
    (found,) = {score(name, X, labels, n_jobs=n_jobs) for n_jobs in (1, 2, 7)}
    assert found == pytest.approx(score(name, X, labels, sklearn.metrics), rel=1e-9)


@pytest.mark.parametrize("name", ON_DATA)
@pytest.mark.parametrize("X", [np.ones((6, 2)), np.arange(6.0)[:, None] // 2], ids=["one", "three"])
def test_clusters_of_copies_score_as_in_scikit_learn(name, X):
    labels = [0, 0, 1, 1, 2, 2]
    assert score(name, X, labels) == score(name, X, labels, sklearn.metrics)


@pytest.mark.parametrize("average", ["min", "geometric", "arithmetic", "max"])
def test_agreement_of_every_small_pair_is_scikit_learns(average):
    labellings = [[0, 0, 0, 0], [0, 1, 2, 3], [0, 0, 1, 1], [0, 1, 0, 1], [5, 5, 5, -1]]
    pairs = [(a, b) for a in labellings for b in labellings] + [([3], [4])]
    for a, b in pairs:
        assert adjusted_rand_score(a, b) == sklearn.metrics.adjusted_rand_score(a, b)
        expected = sklearn.metrics.normalized_mutual_info_score(a, b, average_method=average)
        found = normalized_mutual_info_score(a, b, average_method=average)
        assert found == pytest.approx(expected, abs=1e-14)


@pytest.mark.parametrize("name", ON_LABELS)
def test_equal_partitions_score_exactly_1_with_no_table_of_all_pairs_of_clusters(name, monkeypatch):
    monkeypatch.setenv("COTERIE_MEMORY_LIMIT", str(10**7))
    labels = np.random.default_rng(0).integers(200_000, size=400_000)
    assert getattr(metrics, name)(labels, 7 - 10**12 * labels) == 1
    assert getattr(metrics, name)([], []) == 1


def test_iris_has_its_well_known_scores():
    X, species = real("tables/iris", 4), np.repeat(["setosa", "versicolor", "virginica"], 50)
    assert silhouette_score(X, species) == pytest.approx(0.503477, abs=1e-6)
    assert calinski_harabasz_score(X, species) == pytest.approx(487.331, abs=1e-3)
    assert davies_bouldin_score(X, species) == pytest.approx(0.751371, abs=1e-6)


def words(labels):
    return [f"cluster {label}" for label in labels]


LABELS = {
    "list": np.ndarray.tolist,
    "bytes": lambda labels: labels.astype(np.uint8),
    "strided": lambda labels: labels.repeat(2)[::2],
    "huge": lambda labels: 2**64 - 1 - labels.astype(np.uint64),
    "floats": lambda labels: labels.astype(float),
    "fractions": lambda labels: labels / 3,
    "dates": lambda labels: labels.astype("datetime64[D]") - 1,
    "column": lambda labels: labels[:, None],
    "words": words,
    "numpy words": lambda labels: np.array(words(labels)),
    "mixed": lambda labels: [[1, "1", 2.5, "-1", b"1"][label] for label in labels],
    "pandas": lambda labels: pd.Series(words(labels)),
    "pandas tuples": lambda labels: pd.Series([(label, "a") for label in labels]),
    "nullable": lambda labels: pd.Series(labels, dtype="Int32"),
    "categorical": lambda labels: pd.Categorical(words(labels), words(range(9))),
    "polars": lambda labels: pl.Series(words(labels)),
    "arrow": lambda labels: pa.chunked_array([words(labels)]),
}


@pytest.mark.parametrize("convert", LABELS.values(), ids=list(LABELS))
def test_labels_of_any_kind_give_the_same_bits(convert):
    X, labels = labelled(100, 3, 5)
    for name in ON_DATA + ON_LABELS:
        assert score(name, X, convert(labels), noise="ignore") == score(name, X, labels)


@pytest.mark.parametrize("name", ON_DATA)
@pytest.mark.parametrize("convert", [np.asfortranarray, np.float32, pd.DataFrame, pl.DataFrame])
def test_any_container_gives_the_same_bits(name, convert):
    X, labels = labelled(300, 9, 5)
    X = X.astype(np.float32).astype(float)
    assert score(name, convert(X), labels) == score(name, X, labels)


@pytest.mark.parametrize("name", ON_DATA + ON_LABELS)
@pytest.mark.parametrize("kind", [int, float, object, "Int8"])
def test_noise_is_dropped_or_split_on_request(name, kind):
    X, labels = labelled(300, 3, 5)
    labels[::7] = -1
    kept, given = labels >= 0, pd.Series(labels, dtype=kind)
    assert score(name, X, given, noise="ignore") == pytest.approx(
        score(name, X[kept], labels[kept])
    )
    apart = np.where(kept, labels, 10 + np.arange(300))
    assert score(name, X, given, noise="singletons") == score(name, X, apart)


@pytest.mark.parametrize("name", ON_LABELS)
def test_nothing_but_noise_is_no_perfect_agreement(name):
    with pytest.raises(ValueError, match="every row is noise"):
        getattr(metrics, name)([0, 0, -1], [-1, -1, 0], noise="ignore")


def test_tuples_are_labels():
    assert adjusted_rand_score([("a", 1), ("a", 2), ("a", 1), ("b", 2)], [0, 1, 0, 2]) == 1


def test_ignored_noise_has_no_silhouette():
    X, labels = labelled(100, 2, 4)
    assert_array_equal(np.isnan(silhouette_samples(X, labels - 1, noise="ignore")), labels == 0)


@pytest.mark.parametrize("name", ON_DATA + ON_LABELS)
@pytest.mark.parametrize(
    ("labels", "options", "cause"),
    [
        ([0, 1, 1], {}, "3 values"),
        ([[0, 1]] * 4, {}, r"shape \(4, 2\)"),
        (None, {}, "one label for each row"),
        ([0, 1, np.nan, 1], {}, "row 2 .* blank"),
        (["a", "b", None, "b"], {}, "row 2 .* blank"),
        (pd.Series([0, 1, pd.NA, 1], dtype="Int64"), {}, "row 2 .* blank"),
        ([0, 0, 1, 1], {"noise": "drop"}, "noise"),
        ([0, 0, 1, 1], {"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_labels_are_named(name, labels, options, cause):
    with pytest.raises(ValueError, match=cause):
        score(name, np.arange(8.0).reshape(4, 2), labels, **options)


@pytest.mark.parametrize("name", ON_DATA)
@pytest.mark.parametrize("labels", [[0, 0, 0, 0], [0, 1, 2, 3], [0, 0, -1, -1], [-1] * 4])
def test_a_score_needs_two_clusters_and_more_rows(name, labels):
    with pytest.raises(ValueError, match="at least 2 clusters"):
        score(name, np.arange(8.0).reshape(4, 2), labels, noise="ignore")


@pytest.mark.parametrize("name", ON_DATA)
def test_a_bad_cell_is_located_by_name(name):
    with pytest.raises(ValueError, match="row 2, column 'b' is NaN"):
        score(name, pd.DataFrame({"a": [1, 2, 3], "b": [1, 2, np.nan]}), [0, 0, 1])


def test_a_sample_holds_the_rare_cluster_at_its_true_weight():
    X = np.random.default_rng(0).normal(size=(40_006, 2))
    X[-6:] = 0.01 * X[-6:] + 2
    labels = np.arange(len(X)) >= 40_000
    # Unweighted, six rows with a silhouette near 1 would add 0.04 to a sample of 100.
    found = [silhouette_score(X, labels, sample_size=100, random_state=seed) for seed in range(40)]
    assert np.mean(found) == pytest.approx(silhouette_score(X, labels), abs=0.015)
    assert len(set(found)) == 40
    assert found[3] == silhouette_score(X, labels, sample_size=100, random_state=3)


@pytest.mark.parametrize(("size", "rows"), [(1, 7), (20, 20), (57, 57), (500, 107)])
def test_a_sample_has_its_size_and_two_rows_of_each_cluster(size, rows):
    labels, met = np.repeat([0, 1, 2, 3], [80, 1, 2, 24]), set()

    def metric(a, b):
        met.add(int(a[0]))
        return abs(a[0] - b[0])

    silhouette_score(np.arange(107)[:, None], labels, metric=metric, sample_size=size)
    assert len(met) == rows
    assert (np.bincount(labels[list(met)]) >= [2, 1, 2, 2]).all()


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "precomputed"])
def test_a_sample_is_near_the_exact_score(metric):
    X, labels = labelled(1500, 8, 4)
    X = naive.distances(X, X) if metric == "precomputed" else X
    exact = silhouette_score(X, labels, metric=metric)
    assert silhouette_score(X, labels, metric=metric, sample_size=1500) == exact
    found = silhouette_score(X, labels, metric=metric, sample_size=600, random_state=0)
    assert found == pytest.approx(exact, abs=0.02)


def test_silhouettes_have_the_same_bits_for_any_threads_and_vector_level():
    code = """
import hashlib, sys, numpy as np
from coterie.metrics import silhouette_samples
rng, digest = np.random.default_rng(0), hashlib.sha256()
for width, metric in [(3, "euclidean"), (21, "euclidean"), (9, "manhattan"), (9, "cosine")]:
    X, labels = rng.normal(size=(1500, width)), rng.integers(9, size=1500)
    digest.update(silhouette_samples(X, labels, metric=metric, n_jobs=int(sys.argv[1])))
print(digest.hexdigest())
"""
    runs = {"baseline": "1", "avx2": "2", "avx512": "7"}
    assert len({python("-c", code, jobs, COTERIE_SIMD=level) for level, jobs in runs.items()}) == 1


def test_ctrl_c_ends_a_silhouette():
    code = """
import _thread, signal, threading, numpy as np
from coterie.metrics import silhouette_score
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).random((2_000_000, 2))
threading.Timer(0.3, _thread.interrupt_main).start()
try:
    silhouette_score(X, X[:, 0] < 0.5)
except KeyboardInterrupt:
    print("interrupted")
"""
    assert python("-c", code) == "interrupted\n"


def test_verbose_shows_a_bar(capfd):
    assert silhouette_score([[0], [1], [5]], [0, 0, 1], verbose=1) > 0
    assert "Silhouette: 100%" in capfd.readouterr().err
