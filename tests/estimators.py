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


def cloud(n_rows, width, seed=0):
    """Rows without structure, whose clusters follow every rounding and every random draw."""
    return np.random.default_rng(seed).standard_normal((n_rows, width))


@dataclass(frozen=True)
class Profile:
    #: Parameters under which the method finds the three groups of `rows`.
    params: dict = field(default_factory=dict)
    #: Makes a table of three groups from (n_rows, width, seed).
    rows: Callable = blobs
    #: Further parameters, from the rows, that give a result that is sensitive to them.
    on_cloud: Callable = lambda X: {}
    #: Further parameters, from the rows, that leave nothing to chance.
    same_start: Callable = lambda X: {}
    #: Further parameters under which a fit of 400,000 x 64 takes many minutes.
    slow: dict = field(default_factory=dict)
    #: Whether a far-away row is noise.
    knows_noise: bool = False
    #: Contract tests, or checks of scikit-learn, that make no sense here, each with the reason.
    exceptions: dict = field(default_factory=dict)


PROFILES = {
    "DBSCAN": Profile(
        on_cloud=lambda X: {"eps": "auto"},
        slow={"metric": "manhattan", "eps": 35.0},
        knows_noise=True,
        exceptions={
            "test_zero_weight_is_a_dropped_row": "a weightless row can be a core, as in sklearn",
        },
    ),
    "BisectingKMeans": Profile(
        on_cloud=lambda X: {"n_clusters": 40, "n_init": 2},
        slow={"n_clusters": 1000, "n_init": 1000},
    ),
    "MiniBatchKMeans": Profile(
        on_cloud=lambda X: {"n_clusters": 40, "n_init": 2, "max_iter": 2},
        same_start=lambda X: {"init": X[:3]},
        slow={"n_clusters": 1000, "max_iter": 10_000, "max_no_improvement": None},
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
        X = cloud(n_rows, width)
        return self.make(**self.profile.on_cloud(X) | params), X


SUBJECTS = {
    name: Subject(cls, PROFILES.get(name, Profile()))
    for name in coterie.__all__
    if inspect.isclass(cls := getattr(coterie, name)) and hasattr(cls, "fit")
}
