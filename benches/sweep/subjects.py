"""Every exported estimator and function, with its settings and its peers.

A name needs an entry in `SETTINGS` only to have peers, or where the defaults do not suit it.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from operator import attrgetter

import numpy as np

from .. import (
    data,
    test_birch,
    test_choose_k,
    test_clique,
    test_cobweb,
    test_competitive,
    test_constrained_kmeans,
    test_density,
    test_distances,
    test_hdbscan,
    test_linkage,
    test_medoids,
    test_metrics,
    test_nearest_neighbor,
    test_optics,
    test_partitioning,
    test_prototypes,
    test_som,
)
from ..harness import Compare, Peer
from .inputs import GROUPS, codes, labels_of, radius

#: Timed as calls of each estimator.
SAVING = ("save", "load")


@dataclass(frozen=True)
class Settings:
    #: Parameters for coterie, from the rows.
    params: Callable = lambda X: {}
    #: Contenders as in the races. They are given the rows and `theirs(rows, params)`.
    peers: Sequence[Peer] = ()
    theirs: Callable = lambda X, params: params
    #: Reads from (rows, coterie's output) the answer that the peers give.
    answer: Callable = lambda X, model: model.labels_
    #: None where every answer is as good as another.
    compare: Compare | None = None
    #: Peers for `predict` and `partial_fit`, which do the same work on a model of their own.
    twin: str | None = None
    #: Turns the numbers into what the method is for.
    view: Callable = lambda X: X
    #: The usual number of columns, and all that the method takes.
    width: int = 16
    widths: Sequence[int] = (2, 16, 128, 768)
    #: The least power of the rows by which the time grows, for skipping.
    power: float = 1
    #: Whether it takes words and blanks.
    takes_tables: bool = False
    #: Other settings of the same name, each swept over sizes and data.
    variants: dict = field(default_factory=dict)


def twin_fit(path, read, X, **params):
    """A peer with coterie's interface."""
    module, name = path.rsplit(".", 1)
    model = getattr(import_module(module), name)(**params)
    return partial(model.fit, X), partial(read, X)


def sklearn(path, read, compare, params, **more):
    peer = Peer("scikit-learn", partial(twin_fit, f"sklearn.{path}", read))
    return Settings(params, [peer], answer=read, compare=compare, twin=f"sklearn.{path}", **more)


def kmeans(name, **more):
    def no_worse(X, answer, reference):
        return test_medoids.cost_no_worse(X, answer, reference, test_partitioning.SEEDING_TOLERANCE)

    params = {"n_clusters": GROUPS, "random_state": 0}
    return sklearn(f"cluster.{name}", inertia, no_worse, lambda X: params, **more)


def inertia(X, model):
    return model.inertia_


def likelihood_no_worse(X, answer, reference):
    return None if answer >= reference - 0.01 * abs(reference) else "a lower likelihood"


def with_k(X, params):
    return {"k": GROUPS}


def start(X):
    return data.sample_rows(X, GROUPS)


def tree(method, peers, **more):
    return Settings(
        lambda X: {"method": method},
        peers,
        answer=lambda X, matrix: test_linkage.heights(matrix),
        # Ties, which real sets and copies are full of, move the heights a little.
        compare=lambda X, ours, theirs: test_metrics.same_score(X, ours.sum(), theirs.sum(), 0.01),
        **more,
    )


def score(name, *, power=1):
    return Settings(
        peers=[test_metrics.SKLEARN, test_metrics.RUSTCLUSTER],
        theirs=lambda X, _: {"score": name, "labels": labels_of(X)},
        answer=lambda X, value: value,
        compare=test_metrics.same_score,
        power=power,
    )


def agreement(name):
    def peer(X):
        return test_metrics.on_labels("sklearn.metrics", np.c_[labels_of(X), labels_of(X, 1)], name)

    return Settings(
        peers=[Peer("scikit-learn", peer)],
        answer=lambda X, value: value,
        compare=test_metrics.same_score,
        width=2,
        widths=(2,),
    )


def generator(name):
    def peer(X):
        return partial(getattr(import_module("sklearn.datasets"), name), len(X)), len

    return Settings(peers=[Peer("scikit-learn", peer)], width=2, widths=(2,))


def matrix(*peers):
    return Settings(
        lambda X: {"metric": "euclidean"},
        peers,
        answer=lambda X, values: test_distances.sampled(values),
        compare=partial(test_distances.same_cells, tolerance=1e-4),
        power=2,
    )


def concepts(n_numbers, **more):
    return Settings(
        peers=test_cobweb.PEERS,
        theirs=lambda X, _: {"n_numbers": n_numbers(X)},
        compare=lambda X, *answers: test_cobweb.as_useful(X, *answers, n_numbers(X)),
        takes_tables=True,
        **more,
    )


def pattern(X):
    """Limits under which chance alone gives few biclusters."""
    return {
        "delta": 0.02 * float(X[:1000].std()),
        "min_rows": max(5, len(X) // 20),
        "min_columns": min(3, X.shape[1]),
    }


def sizes(X):
    return len(X) // (2 * GROUPS), -(-3 * len(X) // (2 * GROUPS))


def validity_index(X):
    from hdbscan.validity import validity_index

    return partial(validity_index, X, labels_of(X)), float


TABLES, PLANE = Settings(takes_tables=True), Settings(width=2, widths=(2,))
SAMPLED, SAMPLED_TABLES = Settings(power=0), Settings(power=0, takes_tables=True)
SAMPLED_COST = partial(test_medoids.cost_no_worse, tolerance=test_medoids.SAMPLING_TOLERANCE)
LINKAGE_PEERS = [test_linkage.VECTOR, test_linkage.MATRIX]
SETTINGS = {
    "KMeans": kmeans(
        "KMeans",
        variants={
            "20 rounds": Settings(
                lambda X: {"init": start(X), "n_init": 1, "max_iter": 20, "tol": 0},
                test_partitioning.LLOYD_PEERS,
                lambda X, _: {"start": start(X), "rounds": 20},
                lambda X, model: test_partitioning.fitted(model),
                partial(test_partitioning.same_inertia, tolerance=0.01),
            )
        },
    ),
    "MiniBatchKMeans": kmeans("MiniBatchKMeans", power=0.5),
    "BisectingKMeans": kmeans("BisectingKMeans"),
    "GaussianMixture": sklearn(
        "mixture.GaussianMixture",
        lambda X, model: model.score(X[:2000]),
        likelihood_no_worse,
        lambda X: {"n_components": GROUPS, "random_state": 0},
    ),
    "KMedoids": Settings(
        lambda X: {"init": list(range(GROUPS))},
        [test_medoids.KMEDOIDS, test_medoids.PYFUEL],
        with_k,
        inertia,
        SAMPLED_COST,
        power=2,
    ),
    "CLARA": Settings(
        peers=[Peer("kmedoids", test_medoids.stitched_clara)],
        theirs=with_k,
        answer=inertia,
        compare=SAMPLED_COST,
        power=0.5,
    ),
    "CLARANS": Settings(power=2),
    "KModes": Settings(
        peers=[test_prototypes.FUDGE, test_prototypes.FASTER, test_prototypes.KMODES],
        theirs=with_k,
        compare=test_prototypes.cost_no_worse,
        view=codes,
        takes_tables=True,
    ),
    "KPrototypes": TABLES,
    "ConstrainedKMeans": Settings(
        lambda X: dict(zip(("min_size", "max_size"), sizes(X), strict=True)),
        [Peer("k-means-constrained", partial(test_constrained_kmeans.fit, "k_means_constrained"))],
        lambda X, _: {"k": GROUPS, "sizes": sizes(X), "rounds": None},
        lambda X, model: test_constrained_kmeans.answer(X, model.labels_),
        lambda X, *answers: test_constrained_kmeans.no_worse(sizes(X), 0.01, X, *answers),
    ),
    "ObstacleKMedoids": Settings(width=2, widths=(2,), power=0.5),
    "NearestNeighborClustering": Settings(
        lambda X: {"threshold": radius(X)},
        [Peer("scipy", test_nearest_neighbor.scipy_fit)],
        compare=test_hdbscan.same_clusters,
    ),
    "DBSCAN": Settings(
        lambda X: {"eps": radius(X), "min_samples": 10},
        [
            test_density.SKLEARN,
            test_density.DBSCAN,
            test_density.PYFUEL,
            test_density.INTELEX,
            test_density.AOCLDA,
        ],
        answer=lambda X, model: test_distances.cores_of(model),
        compare=test_density.same_dbscan,
    ),
    "HDBSCAN": Settings(
        lambda X: {"min_cluster_size": 10, "min_samples": 10},
        [test_hdbscan.RUST],
        compare=test_hdbscan.same_clusters,
    ),
    "OPTICS": Settings(
        lambda X: {"min_samples": 10},
        [test_optics.SKLEARN],
        answer=lambda X, model: (model.core_distances_, model.reachability_),
        compare=test_optics.same_plot,
    ),
    "AgglomerativeClustering": Settings(
        peers=LINKAGE_PEERS,
        theirs=lambda X, _: {"method": "ward"},
        answer=lambda X, model: np.sort(model.distances_),
        compare=tree("ward", ()).compare,
    ),
    "DIANA": Settings(power=2),
    "Birch": Settings(
        peers=[Peer("betula-cluster", test_birch.betula)],
        theirs=with_k,
        compare=partial(test_birch.cost_no_worse, tolerance=0.01),
        power=0.5,
    ),
    "CURE": SAMPLED,
    "SOM": Settings(
        lambda X: {"init": test_som.start_of(X, 10), "max_iter": 10, "sigma": 2.5},
        [Peer("xpysom", test_som.xpysom_fit)],
        lambda X, params: {"start": params["init"], "epochs": 10, "method": "batch"},
    ),
    "CompetitiveLearning": Settings(
        variants={
            "one pass": Settings(
                lambda X: (
                    {"init": start(X), "max_iter": 1, "learning_rate": test_competitive.RATE}
                    | {"dead_units": "ignore", "shuffle": False}
                ),
                [Peer("minisom", test_competitive.minisom)],
                lambda X, _: {"start": start(X), "passes": 1},
                lambda X, model: test_partitioning.fitted(model),
                test_competitive.same_units,
            )
        },
        power=0.5,
    ),
    "COBWEB": concepts(
        lambda X: 0, view=codes, params=lambda X: {"n_clusters": None, "types": "nominal"}
    ),
    "CLASSIT": concepts(lambda X: X.shape[1], params=lambda X: {"n_clusters": None}),
    "AutoClass": Settings(lambda X: {"n_clusters": "auto"}, takes_tables=True),
    "AutoCluster": SAMPLED_TABLES,
    "CLIQUE": Settings(
        variants={
            "10 intervals": Settings(
                lambda X: {"n_intervals": 10, "density_threshold": 0.1},
                [Peer("numpy", test_clique.numpy_fit)],
                lambda X, _: {"intervals": 10, "threshold": 0.1},
                lambda X, model: [(each.columns, each.weight) for each in model.clusters_],
                test_clique.same_clusters,
            )
        }
    ),
    "STING": Settings(lambda X: {"position": [0, 1]}, width=2),
    "WaveCluster": Settings(width=2),
    "MaPle": Settings(pattern),
    "ConstantBiclusters": Settings(pattern),
    "CoherentGeneClusters": Settings(
        lambda X: {"n_times": X.shape[1] // 4, "min_genes": max(2, len(X) // 100)},
        widths=(16, 128, 768),
    ),
    "PhenotypeMiner": Settings(lambda X: {"n_clusters": 2, "min_genes": min(20, X.shape[1] // 2)}),
    "Standardizer": sklearn(
        "preprocessing.StandardScaler",
        lambda X, model: None,
        None,
        lambda X: {"method": "zscore"},
        theirs=lambda X, _: {},
        takes_tables=True,
    ),
    "cluster": SAMPLED_TABLES,
    "describe": TABLES,
    "category_utility": TABLES,
    "choose_k": Settings(
        lambda X: {"method": "silhouette", "candidates": range(2, 11)},
        [Peer("scikit-learn", partial(test_choose_k.sklearn_sweep, name="KMeans"))],
        lambda X, params: {"method": params["method"], "ks": params["candidates"]},
        power=0.5,
    ),
    "linkage": tree(
        "single",
        [test_linkage.QUITEFASTMST, *LINKAGE_PEERS],
        variants={
            "average": tree("average", [test_linkage.MATRIX], power=2),
            "centroid": tree("centroid", LINKAGE_PEERS),
        },
    ),
    "minimum_spanning_tree": Settings(
        peers=[test_linkage.QUITEFASTMST], theirs=lambda X, _: {"method": "single"}
    ),
    "silhouette_score": score("silhouette_score", power=2),
    "silhouette_samples": Settings(power=2),
    "calinski_harabasz_score": score("calinski_harabasz_score"),
    "davies_bouldin_score": score("davies_bouldin_score"),
    "dbcv_score": Settings(peers=[Peer("hdbscan", validity_index)], power=2),
    "adjusted_rand_score": agreement("adjusted_rand_score"),
    "normalized_mutual_info_score": agreement("normalized_mutual_info_score"),
    "pairwise": matrix(test_distances.SCIPY, test_distances.SKLEARN),
    "pdist": matrix(
        Peer("scipy", partial(test_distances.function, "scipy.spatial.distance", "pdist"))
    ),
    "from_similarities": Settings(width=2, widths=(2,), power=2),
    **{name: generator(name) for name in ("make_blobs", "make_circles", "make_moons")},
    **dict.fromkeys(("make_spirals", "match_labels", "maximal_dimension_sets"), PLANE),
    **dict.fromkeys(("dendrogram", "tanglegram", "elbow", "reachability", "regions"), PLANE),
    **dict.fromkeys(("u_matrix", "concept_tree"), PLANE),
    **dict.fromkeys(("clusters", "silhouette"), SAMPLED),
}


@dataclass(frozen=True)
class Subject:
    target: Callable
    settings: Settings
    is_variant: bool = False

    @property
    def is_estimator(self):
        return inspect.isclass(self.target)

    def takes(self, parameter):
        return parameter in inspect.signature(self.target).parameters

    def params(self, X, threads=None):
        usual = {"n_clusters": GROUPS, "random_state": 0} if self.is_estimator else {}
        usual |= {"n_jobs": threads} if threads else {}
        return {k: v for k, v in usual.items() if self.takes(k)} | self.settings.params(X)


@cache
def subjects():
    """By name: what the package and its public modules export, if it is a function or has `fit`."""
    import coterie

    members = attrgetter(*coterie.__all__)(coterie)
    found = {}
    for module in (coterie, *filter(inspect.ismodule, members)):
        for name in module.__all__:
            target, settings = getattr(module, name), SETTINGS.get(name, Settings())
            if name not in SAVING and (inspect.isfunction(target) or hasattr(target, "fit")):
                found[name] = Subject(target, settings)
                for variant, other in settings.variants.items():
                    found[f"{name}, {variant}"] = Subject(target, other, is_variant=True)
    return found
