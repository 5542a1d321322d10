"""choose_k: planted clusters, and curves against separate fits."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import pdist, squareform
from sklearn import cluster, metrics, mixture
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import coterie
from coterie import KMeans, choose_k
from coterie.datasets import make_blobs
from coterie.distance import Gower

METHODS = ["silhouette", "elbow", "gap", "bic"]
FEW = range(2, 7)


def blobs(k=4, n=240, columns=6):
    return make_blobs(n, columns, centers=k, random_state=k)[0]


def mixed(n=240):
    rng, group = np.random.default_rng(0), np.arange(n) % 3
    days = pd.to_timedelta(rng.normal(300 * (group == 1), 20).round(), "D")
    table = {
        "income": np.where(rng.random(n) < 0.05, np.nan, rng.normal(3e4 * group, 3e3)),
        "joined": pd.Timestamp("2020-01-01") + days,
        "city": np.array(["Oslo", "Rome", "Lima"])[group],
    }
    return pd.DataFrame(table, index=rng.permutation(n))


def squares(X, labels):
    return sum(((X[labels == at] - X[labels == at].mean(0)) ** 2).sum() for at in set(labels))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("k", [2, 5, 12])
def test_finds_the_planted_k(method, k):
    chosen = choose_k(blobs(k, 40 * k, 10) + 1e9, method=method, n_references=4)
    assert (chosen.k, chosen.method) == (k, method)
    assert chosen.scores.shape == chosen.candidates.shape
    assert (chosen.errors is not None) == (method == "gap")


def test_looks_further_if_the_best_is_at_the_end():
    assert choose_k(blobs(27, 800, 10)).k == 27
    assert choose_k(blobs(27, 800, 10), method="elbow").k == 27
    with pytest.warns(UserWarning, match="the greatest that was tried"):
        choose_k(blobs(12, 36, 30))


@pytest.mark.parametrize(
    ("method", "draw"), [("gap", "normal"), ("gap", "uniform"), ("bic", "normal")]
)
@pytest.mark.parametrize("shear", [0, 3])
def test_can_answer_one(method, draw, shear):
    X = getattr(np.random.default_rng(0), draw)(size=(300, 2)) * [1, 1 + shear]
    X = X @ [[0.6, 0.8], [-0.8, 0.6]] if shear else X
    assert choose_k(X, method=method, candidates=range(1, 7)).k == 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, lambda t: t.to_numpy().tolist()])
def test_mixed_tables(method, convert):
    chosen = choose_k(convert(mixed()), method=method, candidates=range(1, 7), n_references=3)
    assert chosen.k == 3
    assert isinstance(chosen.estimator, coterie.KPrototypes)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "estimator",
    [
        coterie.KMedoids(metric=Gower(weights={"city": 0.5})),
        coterie.AgglomerativeClustering(metric="gower", linkage="average"),
        coterie.COBWEB(),
        coterie.AutoClass(n_init=3),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_other_methods_for_mixed_tables(method, estimator):
    assert (
        choose_k(mixed(), estimator, method=method, candidates=range(1, 7), n_references=3).k == 3
    )


def test_named_columns_in_unlike_units_are_scaled():
    table = pd.DataFrame(blobs(), columns=list("abcdef"))
    np.testing.assert_array_equal(choose_k(table).scores, choose_k(blobs()).scores)
    table["noise"] = np.random.default_rng(0).normal(0, 1e6, len(table))
    assert choose_k(table).k == 4


@pytest.mark.parametrize(
    "estimator",
    [
        coterie.AgglomerativeClustering(None, distance_threshold=1),
        coterie.AgglomerativeClustering(linkage="centroid"),
        coterie.DIANA(),
        coterie.Chameleon(),
        coterie.BisectingKMeans(random_state=1),
        coterie.Birch(),
        coterie.CURE(random_state=1),
        coterie.CLARA(random_state=1),
        coterie.KMedoids(metric="manhattan", random_state=1),
        coterie.MiniBatchKMeans(random_state=1),
        coterie.GaussianMixture(random_state=1),
        cluster.AgglomerativeClustering(linkage="average"),
        cluster.KMeans(random_state=1),
        mixture.GaussianMixture(random_state=1),
    ],
    ids=repr,
)
def test_curves_are_those_of_separate_fits(estimator):
    X, before = blobs().round(1), dict(vars(estimator))
    silhouettes = choose_k(X, estimator, method="silhouette", candidates=FEW)
    costs = choose_k(X, estimator, method="elbow", candidates=FEW)
    assert vars(estimator) == before
    model, metric = silhouettes.estimator, getattr(estimator, "metric", "euclidean")
    name = "n_clusters" if hasattr(model, "n_clusters") else "n_components"
    assert getattr(model, name) == silhouettes.k
    for k, silhouette, cost in zip(FEW, silhouettes.scores, costs.scores, strict=True):
        labels = model.set_params(**{name: k}).fit_predict(X)
        assert silhouette == pytest.approx(metrics.silhouette_score(X, labels, metric=metric))
        assert cost == pytest.approx(getattr(model, "inertia_", None) or squares(X, labels))


def test_a_tree_is_built_once(monkeypatch):
    calls, build = [], coterie._core.agglomerate
    monkeypatch.setattr(coterie._core, "agglomerate", lambda *a: calls.append(1) or build(*a))
    assert choose_k(blobs(), coterie.AgglomerativeClustering()).k == 4
    assert len(calls) == 1


def test_k_means_is_never_worse_than_a_separate_fit_and_sometimes_better():
    X, model = blobs(12, 600, 2), KMeans(init="random", n_init=1, random_state=0)
    chosen = choose_k(X, model, method="elbow", candidates=range(1, 21))
    alone = np.array([model.set_params(n_clusters=k).fit(X).inertia_ for k in range(1, 21)])
    assert (chosen.scores <= alone).all()
    assert (chosen.scores < 0.9 * alone).any()
    assert chosen.estimator.fit(X).inertia_ == chosen.scores[chosen.k - 1]


def test_the_bic_of_a_mixture_is_its_own():
    X, model = blobs(), mixture.GaussianMixture(random_state=0)
    chosen = choose_k(X, model, candidates=FEW)
    assert (chosen.k, chosen.method) == (4, "bic")
    own = [model.set_params(n_components=k).fit(X).bic(X) for k in FEW]
    np.testing.assert_allclose(chosen.scores, own)


def test_the_bic_of_a_partition():
    X = blobs()
    chosen = choose_k(X, coterie.DIANA(), method="bic", candidates=FEW)
    labels = chosen.estimator.fit_predict(X)
    groups = [X[labels == at] for at in range(4)]
    pooled, likelihood = sum(len(rows) * rows.var(0) for rows in groups) / len(X), 0
    for rows in groups:
        deviations = np.sqrt((len(rows) * rows.var(0) + pooled) / (len(rows) + 1))
        likelihood += stats.norm.logpdf(rows, rows.mean(0), deviations).sum()
        likelihood += len(rows) * np.log(len(rows) / len(X))
    assert chosen.scores.min() == pytest.approx((3 + 48) * np.log(len(X)) - 2 * likelihood)


def test_the_gap_of_one_cluster_is_the_log_ratio_of_the_variances():
    X = np.random.default_rng(0).normal(size=(2000, 1))
    gap = choose_k(X, method="gap", candidates=[1, 2]).scores[0]
    assert gap == pytest.approx(np.log(np.ptp(X) ** 2 / 12 / X.var()), abs=0.02)


def test_a_pipeline_is_scored_where_its_last_step_works():
    table = mixed().dropna()
    steps = make_column_transformer((StandardScaler(), ["income"]), (OneHotEncoder(), ["city"]))
    pipeline = make_pipeline(steps, PCA(n_components=2), make_pipeline(cluster.KMeans()))
    chosen = choose_k(table, pipeline, candidates=FEW)
    labels = chosen.estimator.fit_predict(table)
    assert (chosen.k, len(set(labels))) == (3, 3)
    own = metrics.silhouette_score(chosen.estimator[:-1].transform(table), labels)
    assert chosen.scores.max() == pytest.approx(own)
    assert not hasattr(steps, "transformers_")
    assert pipeline[-1][-1].n_clusters == 8


@pytest.mark.parametrize("method", ["silhouette", "elbow"])
def test_distances_and_sparse_rows_give_the_curve_of_dense_rows(method):
    def curve(X, metric="euclidean"):
        model = coterie.AgglomerativeClustering(linkage="average", metric=metric)
        return choose_k(X, model, method=method, candidates=FEW).scores

    X = blobs()
    np.testing.assert_allclose(curve(pdist(X), "precomputed"), curve(X))
    np.testing.assert_allclose(curve(squareform(pdist(X)), "precomputed"), curve(X))
    np.testing.assert_allclose(curve(sparse.csr_array(X)), curve(X))
    np.testing.assert_allclose(curve(np.c_[X, np.zeros((len(X), 300))]), curve(X))


def test_a_sample_keeps_a_rare_cluster():
    X = make_blobs([5000, 6], centers=[[0, 0], [200, 200]], random_state=0)[0]
    sampled, exact = (choose_k(X, candidates=[2, 3], sample_size=size) for size in (300, None))
    assert sampled.k == 2
    np.testing.assert_allclose(sampled.scores, exact.scores, atol=0.04)


@pytest.mark.parametrize("method", METHODS)
def test_a_wild_value_takes_one_cluster_and_hides_none(method):
    X = np.r_[blobs(), np.full((1, 6), 9999)]
    assert choose_k(X, KMeans(), method=method, candidates=range(1, 10), n_references=3).k == 5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("distinct", [1, 3])
def test_few_distinct_rows(method, distinct):
    X = np.repeat(np.eye(3)[:distinct] * 0.1, 40, axis=0)
    chosen = choose_k(X, method=method)
    assert chosen.k == chosen.candidates[-1] == distinct


@pytest.mark.parametrize("form", [None, "full", "tied", "diag", "spherical", "partition"])
def test_the_bic_gains_nothing_from_rounding(form):
    model = (
        KMeans() if form == "partition" else form and coterie.GaussianMixture(covariance_type=form)
    )
    plain = np.random.default_rng(0).normal(size=(400, 2)).round()
    assert choose_k(plain, model, method="bic", candidates=[1, 2, 3, 12, 25]).k == 1
    assert choose_k(blobs(4, 400, 4).round(), model, method="bic", candidates=range(1, 10)).k == 4


def test_the_elbow_of_a_map_follows_its_clusters():
    assert choose_k(blobs(), coterie.SOM(), method="elbow", candidates=range(1, 9)).k == 4


@pytest.mark.parametrize("method", ["gap", "bic"])
@pytest.mark.parametrize("X", [blobs(n=120), mixed(120)], ids=["numbers", "mixed"])
def test_copies_of_rows_are_no_evidence(method, X):
    settings = {"method": method, "candidates": range(1, 7), "n_references": 3}
    copied = X.take(np.repeat(np.arange(120), 5), axis=0)
    once, often = choose_k(X, **settings), choose_k(copied, **settings)
    np.testing.assert_allclose(often.scores, once.scores)


def test_rule_of_thumb():
    assert choose_k(mixed(200), method="rule_of_thumb").k == 10
    assert choose_k(blobs(n=200), method="rule_of_thumb", candidates=[2, 8, 30]).k == 8


@pytest.mark.parametrize("method", METHODS)
def test_the_threads_do_not_matter(method):
    settings = {"method": method, "candidates": FEW, "sample_size": 100, "n_references": 2}
    one, two = (choose_k(blobs(), n_jobs=n_jobs, **settings) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one.scores, two.scores)


def test_progress(capsys):
    choose_k(blobs(), candidates=FEW, verbose=1)
    assert "5/5" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"estimator": coterie.DBSCAN()}, "no k to choose"),
        ({"estimator": KMeans}, "give an instance"),
        ({"estimator": PCA()}, "fit_predict"),
        ({"method": "best"}, "method is 'best'"),
        ({"candidates": 10}, "give the values of k"),
        ({"candidates": []}, "candidates is empty"),
        ({"candidates": [0, 2]}, "a candidate is 0"),
        ({"candidates": [500]}, "X has 240 distinct rows"),
        ({"candidates": [2, 3], "method": "elbow"}, "needs 3 or more"),
        ({"X": sparse.eye(9), "method": "gap"}, "needs dense columns"),
        ({"X": sparse.eye(9), "method": "bic"}, "needs dense columns"),
        ({"X": [[1], [np.inf], [3]]}, "row 1"),
        ({"X": [1, 2, 3]}, "not rows and columns"),
    ],
)
def test_bad_input(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        choose_k(**{"X": blobs()} | settings)


def test_gaps_are_the_same_on_any_threads():
    X = np.random.default_rng(0).normal(size=(500, 3))
    one, many = (choose_k(X, method="gap", candidates=range(1, 6), n_jobs=n) for n in (1, 4))
    assert one.scores.tolist() == many.scores.tolist()
