"""Ordinary use, on small tables, that reaches every function of `coterie._core`."""

from contextlib import suppress
from unittest.mock import patch

import numpy as np

import coterie
from coterie import _core, constrained, distance, hierarchy, metrics
from tests.estimators import SUBJECTS, blobs, cloud, touching
from tests.robust.odd import Batches
from tests.saved import models as saved
from tests.saved.mutation import uses

JOB = None, None, None
WALLS = [[[2, 2], [2, 4], [4, 4], [4, 2]]]

#: Parameters that lead to other native calls, or to other forms of their arguments.
OPTIONS = {
    "AgglomerativeClustering": [{"linkage": "single"}, {"connectivity": np.eye(60, k=1)}],
    "Birch": [{"noise_radii": 2.0, "outlier_ratio": 0.25, "condense_to": 10}],
    "CompetitiveLearning": [{"hidden_layers": [[4, 3]]}],
    "GaussianMixture": [{"covariance_type": "diag", "init_params": "random"}],
    "GeneticClustering": [{"method": "bitmap", "refine": False}],
    "KMeans": [{"metric": "cosine"}, {"init": blobs(3)}],
    "KMedoids": [{"method": "pam", "init": [0, 1, 2]}],
    "OPSM": [{"method": "exact", "min_rows": 5, "min_columns": 2}],
    "SOM": [{"method": "online", "topology": "hexagonal"}],
}


def models():
    """Fitted models of every kind, each with its table."""
    X, weights = blobs(60), np.arange(60) % 3 + 0.5
    for name, subject in SUBJECTS.items():
        for case, params, table in saved.cases(subject):
            if case != "named":
                yield saved.fit(subject, params, table), table
        for params in OPTIONS.get(name, []):
            yield saved.fit(subject, params, X), X
        if subject.takes_weights:
            yield saved.fit(subject, {}, X, sample_weight=weights), X
        if hasattr(subject.cls, "_fit_parts") and name != "DBSCAN":
            yield saved.fit(subject, {}, Batches(X)), X


def use(model, X):
    saved.answers(model, X)
    for call in uses(model, X):
        with suppress(ValueError):
            call()


def functions():
    X, labels = blobs(60), np.arange(60) % 3
    plane = X[:, :2]
    _core.vector_level()
    _core.thread_count(-1)
    _core.core_distances((X, "euclidean"), 3, JOB)
    coterie.KMeans(3, init=np.zeros((3, 40))).fit(Batches(blobs(60, 40)))
    coterie.STING().fit(Batches(X))
    coterie.STING(depth=1).fit(Batches(cloud(900, 3)))
    # Batches are one partition, so nothing is merged without Dask or Spark.
    with patch.object(_core, "birch_summarise", wraps=_core.birch_summarise) as summarise:
        coterie.Birch().fit(X)
    state, settings = summarise(*summarise.call_args.args)[0], summarise.call_args.args[1]
    _core.birch_merge(state, state, settings, JOB)
    _core.KMeansNotes()
    coterie.cluster(touching(600, 2))
    coterie.cluster(cloud(200, 2))
    distance.pairwise(X, X[:9])
    distance.pdist(X)
    hierarchy.minimum_spanning_tree(X)
    tree = coterie.Dendrogram(hierarchy.linkage(X, optimal_ordering=True))
    tree.to_newick()
    tree.truncate(3)
    tree.cophenetic()
    tree.cophenetic_correlation(X)
    tree.cophenetic_correlation(tree)
    tree.fowlkes_mallows(tree)
    for name in metrics.__all__:
        takes_labels = name in ("adjusted_rand_score", "normalized_mutual_info_score")
        getattr(metrics, name)(labels // 2 if takes_labels else X, labels)
    metrics.silhouette_score(X, labels, sample_size=20, random_state=0)
    model = coterie.ConstrainedKMeans(3, random_state=0)
    model.fit(X, must_link=[[0, 1]], cannot_link=[[1, 2]]).predict(X, max_size=25)
    model = coterie.ObstacleKMedoids(3, obstacles=WALLS, max_size=25, random_state=0)
    model.fit(plane).paths(plane)
    constrained.obstructed_distances(plane, obstacles=WALLS)
    coterie.STING().fit(X).merge(coterie.STING().fit(X)).delete(X[:9])
    model = coterie.MaPle(delta=2.0, min_rows=15)
    model.fit(X).biclusters_.without_overlap()
    assert model.rows_.any()
    list(model.iter_biclusters(X))
