"""Every exported estimator, and what the contract suite must know of each.

A class needs an entry in `PROFILES` only where the defaults of `Profile` do not suit it.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import coterie


def blobs(n_rows=150, width=4, seed=0):
    """Three tight groups, far apart. Values are multiples of 1/1024, so shifts are exact."""
    rng = np.random.default_rng(seed)
    centres = 4.0 * ((np.arange(3)[:, None] + np.arange(width)) % 3) + 1
    rows = centres[rng.permutation(n_rows) % 3] + rng.normal(0, 0.25 / width**0.5, (n_rows, width))
    return np.round(rows * 1024) / 1024


def categories(n_rows=150, width=4, seed=0):
    """Three groups of codes. With four columns or more, the first differs from row to row."""
    rows = (blobs(n_rows, width, seed) / 4).round()
    if width >= 4:
        rows[:, 0] = np.arange(n_rows)
    return rows


def cloud(n_rows, width, seed=0):
    """Rows without structure, whose clusters follow every rounding and every random draw."""
    return np.random.default_rng(seed).standard_normal((n_rows, width))


def touching(n_rows, width, seed=0):
    """Two clouds that touch, for a method that would rightly make nothing of one."""
    return cloud(n_rows, width, seed) + np.arange(n_rows)[:, None] % 2 * 4.5 / width**0.5


@dataclass(frozen=True)
class Profile:
    #: Parameters under which the method finds the three groups of `rows`.
    params: dict = field(default_factory=dict)
    #: Makes a table of three groups from (n_rows, width, seed).
    rows: Callable = blobs
    #: Makes a table without structure from (n_rows, width).
    cloud: Callable = cloud
    #: Further parameters, from the rows, that give a result that is sensitive to them.
    on_cloud: Callable = lambda X: {}
    #: Further parameters, from the rows, that leave nothing to chance.
    same_start: Callable = lambda X: {}
    #: Further parameters under which a fit of 400,000 x 64 takes many minutes.
    slow: dict = field(default_factory=dict)
    #: Processor seconds into that fit at which Ctrl-C comes; far less than the fit takes.
    interrupt_after: float = 0.3
    #: Further parameters that the cosine metric needs.
    with_cosine: dict = field(default_factory=dict)
    #: Whether a far-away row is noise.
    knows_noise: bool = False
    #: Parameters for which None has a meaning, though other estimators refuse it.
    takes_none: tuple = ()
    #: Numbers that a parameter takes here, though other estimators refuse them.
    takes_numbers: dict = field(default_factory=dict)
    #: Contract tests, or checks of scikit-learn, that make no sense here, each with the reason.
    exceptions: dict = field(default_factory=dict)


#: For the methods that take any table. tests/test_prototypes.py checks what they do refuse.
TAKES_TABLES = {
    "test_the_first_bad_value_is_located": "NaN is a blank",
    "test_a_cell_that_is_no_number_is_located": "words and blanks are data",
    "test_a_masked_value_is_a_blank": "blanks are data",
    "test_a_blank_in_a_frame_is_located_by_name": "blanks are data",
    "test_a_column_that_is_not_numeric_is_named": "words and dates are data",
    "test_an_array_of_dates_is_refused": "dates are data",
    "test_a_failed_refit_leaves_the_model_as_it_was": "NaN makes no fit fail",
    "test_columns_of_mixed_numeric_types": "centres keep the type of each column",
    "test_contiguous_floats_are_not_copied": "the table is encoded column by column",
}

_CONCEPTS = TAKES_TABLES | {
    "test_one_cluster_and_one_for_each_row": "a row need not reach its own leaf of the final tree"
}

#: For the methods whose result is `biclusters_`.
FINDS_BICLUSTERS = {
    name: "a blank is a missing cell"
    for name in (
        "test_the_first_bad_value_is_located",
        "test_a_cell_that_is_no_number_is_located",
        "test_a_masked_value_is_a_blank",
        "test_a_blank_in_a_frame_is_located_by_name",
        "test_a_failed_refit_leaves_the_model_as_it_was",
    )
} | dict.fromkeys(
    (
        "test_a_row_has_one_answer_in_any_batch",
        "test_many_threads_share_one_model",
        "test_the_wrong_width_is_refused",
        "test_columns_are_matched_by_name",
        "test_a_missing_column_is_named",
        "test_pandas_labels_that_are_not_text_are_matched_too",
        "test_a_pipeline_matches_columns_by_name",
    ),
    "biclusters belong to one matrix, so no new rows are taken",
)

_NO_GIVEN_START = "it takes no start; test_bisecting.py compares the best splits instead"
_RANDOM_SWAPS = "swaps are drawn among the rows, and repeats are more rows"

PROFILES = {
    "CLARA": Profile(
        on_cloud=lambda X: {"n_clusters": 12, "sample_size": 100, "n_samples": 3},
        same_start=lambda X: {"n_clusters": 9, "method": "pam", "sample_size": 10**6},
        slow={"sample_size": 300_000},
    ),
    "CLARANS": Profile(
        on_cloud=lambda X: {"n_clusters": 8, "max_neighbors": 30},
        slow={"n_clusters": 100},
        exceptions={
            "test_integer_weights_are_repeated_rows": _RANDOM_SWAPS,
            "test_zero_weight_is_a_dropped_row": _RANDOM_SWAPS,
        },
    ),
    "CLIQUE": Profile(
        params={"n_intervals": 5, "density_threshold": 0.05, "max_dimensions": 2},
        on_cloud=lambda X: {"n_intervals": "auto", "density_threshold": "auto"},
        slow={"density_threshold": 1e-4, "max_dimensions": None, "max_candidates": 10**8},
        knows_noise=True,
    ),
    "CLASSIT": Profile(
        on_cloud=lambda X: {"n_clusters": 12},
        takes_none=("n_clusters",),
        exceptions=_CONCEPTS
        | {"test_any_real_dtype_is_read_as_its_values": "booleans are words, and not numbers"},
    ),
    "COBWEB": Profile(
        cloud=lambda n_rows, width: (2 * cloud(n_rows, width)).round(),
        on_cloud=lambda X: {"n_clusters": 8},
        takes_none=("n_clusters",),
        exceptions=_CONCEPTS,
    ),
    "CURE": Profile(
        on_cloud=lambda X: {"n_clusters": 12, "sample_size": 300, "n_partitions": 2},
        same_start=lambda X: {"n_clusters": 9},
        slow={"sample_size": None},
    ),
    "Chameleon": Profile(on_cloud=lambda X: {"n_clusters": 12, "n_neighbors": 8}),
    "ChengChurch": Profile(
        params={"n_biclusters": 3},
        slow={"n_biclusters": 10_000},
        exceptions=FINDS_BICLUSTERS
        | {"test_contiguous_floats_are_not_copied": "it masks cells in a working copy"},
    ),
    "CoherentGeneClusters": Profile(
        params={"n_times": 2, "min_samples": 2},
        cloud=lambda n_rows, width: cloud(n_rows, 4 if width == 4 else 4 * min(width + 1, 7)),
        on_cloud=lambda X: {"n_times": min(4, X.shape[1] // 2), "delta": 0.5},
        slow={"min_genes": 5, "min_samples": 20},
        exceptions=FINDS_BICLUSTERS
        | dict.fromkeys(
            ("test_check_estimator", "test_columns_of_mixed_numeric_types"),
            "n_times does not divide the width of its tables",
        ),
    ),
    "CompetitiveLearning": Profile(
        on_cloud=lambda X: {"n_clusters": 20, "max_iter": 2},
        same_start=lambda X: {"init": X[:3], "shuffle": False, "learning_rate": "mean"},
        slow={"n_clusters": 1000, "init": "random", "max_iter": 1000},
    ),
    "ConstantBiclusters": Profile(
        params={"delta": 2.0, "min_rows": 45, "constant": "columns"},
        on_cloud=lambda X: {"delta": 0.01, "min_rows": 2 + len(X) // 1500, "constant": "values"},
        slow={"delta": 0.02, "min_rows": 30, "min_columns": 20},
        exceptions=FINDS_BICLUSTERS,
    ),
    "MaPle": Profile(
        params={"delta": 2.0, "min_rows": 45},
        on_cloud=lambda X: {"delta": 1e-3 / X.shape[1], "min_rows": 2 + len(X) // 1000},
        slow={"delta": 0.02, "min_rows": 30, "min_columns": 20},
        exceptions=FINDS_BICLUSTERS,
    ),
    "KMedoids": Profile(
        on_cloud=lambda X: {"n_clusters": 25, "max_iter": 1},
        same_start=lambda X: {"n_clusters": 9, "method": "pam"},
    ),
    "DBSCAN": Profile(
        on_cloud=lambda X: {"eps": "auto"},
        slow={"metric": "manhattan", "eps": 35.0},
        knows_noise=True,
        exceptions={
            "test_zero_weight_is_a_dropped_row": "a weightless row can be a core, as in sklearn",
        },
    ),
    "DENCLUE": Profile(
        on_cloud=lambda X: {"bandwidth": 0.11 * X.shape[1] ** 0.5, "shape": "centred"},
        knows_noise=True,
    ),
    "OPSM": Profile(
        params={"method": "beam", "beam_width": 3},
        on_cloud=lambda X: (
            {"method": "exact", "min_columns": 2}
            | {"min_rows": len(X) // (5 if X.shape[1] > 5 else 100)}
        ),
        slow={"method": "exact", "min_rows": 1000, "min_columns": 7},
        exceptions=FINDS_BICLUSTERS,
    ),
    "OPTICS": Profile(
        params={"min_cluster_size": 0.25, "xi": 0.5},
        on_cloud=lambda X: {"min_samples": 5, "min_cluster_size": None, "xi": 0.02},
        same_start=lambda X: {"cluster_method": "dbscan", "eps": 0.4},
        takes_none=("eps", "min_samples"),
        takes_numbers={"eps": (0, np.inf)},
        slow={"metric": "manhattan"},
        knows_noise=True,
        exceptions={
            "test_zero_weight_is_a_dropped_row": "a weightless row can be a core, as in DBSCAN",
        },
    ),
    "AgglomerativeClustering": Profile(
        on_cloud=lambda X: {"n_clusters": 40},
        with_cosine={"linkage": "average"},
        exceptions={
            f"check_sample_weight_equivalence_on_{kind}_data": "it shuffles, which renumbers"
            for kind in ("dense", "sparse")
        },
    ),
    "HDBSCAN": Profile(
        params={"min_cluster_size": 10, "min_samples": 5},
        on_cloud=lambda X: {"min_cluster_size": 3, "min_samples": 2},
        slow={"metric": "manhattan"},
        knows_noise=True,
        takes_none=("min_samples",),
        exceptions={
            "test_identical_rows_are_one_cluster": "one cluster must be asked for, as in sklearn",
        },
    ),
    "DIANA": Profile(on_cloud=lambda X: {"n_clusters": 40}),
    "AutoClass": Profile(
        params={"n_init": 6, "tol": 1e-3},
        on_cloud=lambda X: {"n_clusters": 10, "n_init": 2, "max_iter": 4},
        slow={"n_clusters": 100, "n_init": 1000},
        exceptions=TAKES_TABLES
        | {"test_one_cluster_and_one_for_each_row": "the prior leaves needless classes empty"},
    ),
    "AutoCluster": Profile(
        interrupt_after=0.1,  # it works on samples, so no fit takes long
        cloud=touching,
        knows_noise=True,
        exceptions=TAKES_TABLES
        | {
            "test_the_seed_decides_the_result": "significant clusters do not hang on the seed",
            "test_any_container_gives_the_same_bits": "names bear on the scaling; "
            "test_automatic.py runs every container under names that do not",
        },
    ),
    "BisectingKMeans": Profile(
        on_cloud=lambda X: {"n_clusters": 40, "n_init": 2},
        slow={"n_clusters": 1000, "n_init": 1000},
        exceptions={
            "test_integer_weights_are_repeated_rows": _NO_GIVEN_START,
            "test_zero_weight_is_a_dropped_row": _NO_GIVEN_START,
        },
    ),
    "Birch": Profile(
        on_cloud=lambda X: {"n_clusters": 12, "max_subclusters": 150, "branching_factor": 10},
        same_start=lambda X: {"n_clusters": 12, "max_subclusters": None},
        slow={"threshold": 0, "branching_factor": 100_000},
        takes_none=("n_clusters",),
        exceptions={
            f"check_sample_weight_equivalence_on_{kind}_data": "it shuffles the subclusters"
            for kind in ("dense", "sparse")
        },
    ),
    "MiniBatchKMeans": Profile(
        on_cloud=lambda X: {"n_clusters": 40, "n_init": 2, "max_iter": 2},
        same_start=lambda X: {"init": X[:3]},
        slow={"n_clusters": 1000, "max_iter": 10_000, "max_no_improvement": None},
    ),
    "GaussianMixture": Profile(
        params={"n_components": 3},
        on_cloud=lambda X: {"n_components": 5, "tol": 0.02},
        same_start=lambda X: {
            "weights_init": [0.2, 0.3, 0.5],
            "means_init": X[:3],
            "precisions_init": [np.eye(X.shape[1])] * 3,
        },
        slow={"n_components": 50, "init_params": "random", "tol": 0, "max_iter": 10_000},
        takes_numbers={"max_iter": (0,)},
        exceptions={
            "test_the_first_bad_value_is_located": "NaN is a blank",
            "test_a_cell_that_is_no_number_is_located": "None is a blank",
            "test_a_masked_value_is_a_blank": "blanks are data",
            "test_a_blank_in_a_frame_is_located_by_name": "blanks are data",
            "test_a_failed_refit_leaves_the_model_as_it_was": "NaN makes no fit fail",
            "test_contiguous_floats_are_not_copied": "its matrices outweigh so few rows",
            "test_same_bits_at_every_vector_level": "x86-64's baseline has no fused multiply-add",
        },
    ),
    "GeneticClustering": Profile(
        params={"population_size": 4, "n_iter_no_change": 2},
        on_cloud=lambda X: {"n_clusters": 12, "max_iter": 3},
        same_start=lambda X: {"init": X[:3], "mutation_rate": 0},
        slow={"n_clusters": 1000, "population_size": 20, "n_iter_no_change": 100},
    ),
    "NearestNeighborClustering": Profile(
        params={"threshold": 1.0},
        on_cloud=lambda X: {"threshold": 0.02 * X.shape[1] ** 1.4},
        slow={"metric": "manhattan", "threshold": 35.0},
        knows_noise=True,
    ),
    "KMeans": Profile(
        on_cloud=lambda X: {"n_clusters": 40, "n_init": 2, "max_iter": 15},
        same_start=lambda X: {"init": X[:3]},
        slow={"n_clusters": 1000, "n_init": 1000},
    ),
    "ConstrainedKMeans": Profile(
        params={"min_size": 1, "n_init": 2},
        on_cloud=lambda X: {"n_clusters": 12, "max_size": len(X) // 11, "max_iter": 8},
        same_start=lambda X: {"init": X[:3]},
        slow={"n_clusters": 20, "min_size": 20_000, "n_init": 1000},
        exceptions={
            "test_predict_gives_the_fitted_rows_their_labels": "limits keep rows from the nearest",
            "test_identical_rows_are_one_cluster": "min_size asks for rows in every cluster",
        },
    ),
    "KModes": Profile(
        rows=categories,
        cloud=lambda n_rows, width: (3 * cloud(n_rows, width)).round(),
        on_cloud=lambda X: {"n_clusters": 10, "init": "k-means++", "n_init": 2},
        same_start=lambda X: {"init": X[:3]},
        slow={"n_clusters": 1000, "n_init": 1000},
        exceptions=TAKES_TABLES
        | {
            "test_text_in_a_list_is_located": "any value is a level",
            "check_clustering": "its blobs are measurements, in which no value repeats",
        },
    ),
    "KPrototypes": Profile(
        on_cloud=lambda X: {"n_clusters": 20, "n_init": 2, "max_iter": 15},
        same_start=lambda X: {"init": X[:3]},
        slow={"n_clusters": 1000, "n_init": 1000},
        exceptions=TAKES_TABLES
        | {"test_any_real_dtype_is_read_as_its_values": "booleans are words, and not numbers"},
    ),
    "PhenotypeMiner": Profile(
        on_cloud=lambda X: {"n_init": 2, "min_genes": 3},
        slow={"n_init": 1000},
        exceptions={name: why for name, why in FINDS_BICLUSTERS.items() if name in TAKES_TABLES}
        | {
            "test_one_cluster_and_one_for_each_row": "a phenotype of one sample has no variance",
            "test_contiguous_floats_are_not_copied": "the informative genes are copied, to scale",
            "check_estimators_pickle": "it puts a blank in every gene",
        },
    ),
    "SOM": Profile(
        params={"shape": (4, 5), "max_iter": 8},
        on_cloud=lambda X: {"shape": (5, 6), "n_clusters": 12, "init": "random"},
        same_start=lambda X: {"init": X[:20], "n_clusters": None},
        slow={"shape": (40, 40), "max_iter": 100_000},
        takes_none=("n_clusters",),
        exceptions={
            "test_one_cluster_and_one_for_each_row": "clusters are groups of units, not of rows",
        },
    ),
    "ObstacleKMedoids": Profile(
        on_cloud=lambda X: {"n_clusters": 12, "sample_size": 150, "n_init": 1},
        same_start=lambda X: {"n_clusters": 2, "sample_size": 10**6, "n_init": 20},
        slow={"n_init": 10**6},
    ),
    "STING": Profile(
        params={"depth": 4, "density": 0.1},
        on_cloud=lambda X: {"depth": None, "density": "auto"},
        knows_noise=True,
        exceptions={"test_the_gil_is_released_and_ctrl_c_ends_a_fit": "a fit is over too soon"},
    ),
    "Shrinking": Profile(slow={"n_cells": 4, "tol": 0, "max_iter": 1000}),
    "ShrinkingClustering": Profile(
        on_cloud=lambda X: {"n_cells": [10, 20], "max_iter": 3}, knows_noise=True
    ),
    "WaveCluster": Profile(
        params={"n_cells": 16, "threshold": 0},
        on_cloud=lambda X: (
            ({"wavelet": "cdf22", "n_cells": "auto"} if X.shape[1] < 6 else {"n_cells": 6})
            | {"min_cluster_size": 0, "threshold": "auto"}
        ),
        slow={"n_cells": 2**20, "n_levels": 10},
        knows_noise=True,
    ),
    "Standardizer": Profile(
        exceptions={
            name: reason for name, reason in TAKES_TABLES.items() if "not_copied" not in name
        }
        | {
            "test_columns_of_mixed_numeric_types": "booleans pass through unscaled",
            "test_work_past_the_memory_limit_is_refused_with_its_size": "a fit allocates nothing",
            "test_the_gil_is_released_and_ctrl_c_ends_a_fit": "a fit is over too soon",
        },
    ),
}


@dataclass(frozen=True)
class Subject:
    """An estimator class under test."""

    cls: type
    profile: Profile

    def takes(self, parameter):
        return parameter in inspect.signature(self.cls).parameters

    @property
    def takes_weights(self):
        return "sample_weight" in inspect.signature(self.cls.fit).parameters

    def make(self, **params):
        usual = {"n_clusters": 3, "random_state": 0}
        usual = {name: value for name, value in usual.items() if self.takes(name)}
        return self.cls(**usual | self.profile.params | params)

    def rows(self, n_rows=150, width=4, seed=0):
        return self.profile.rows(n_rows, width, seed)

    def on_cloud(self, n_rows, width, **params):
        X = self.profile.cloud(n_rows, width)
        return self.make(**self.profile.on_cloud(X) | params), X


SUBJECTS = {
    name: Subject(cls, PROFILES.get(name, Profile()))
    for module in (coterie, coterie.preprocessing)
    for name in module.__all__
    if inspect.isclass(cls := getattr(module, name)) and hasattr(cls, "fit")
}
