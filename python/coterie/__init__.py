"""Fast, exact clustering behind one scikit-learn-style API."""

from coterie import datasets, distance
from coterie._core import __version__
from coterie._sklearn import NotFittedError
from coterie.density import DBSCAN
from coterie.partitioning import BisectingKMeans, KMeans, MiniBatchKMeans

__all__ = [
    "DBSCAN",
    "BisectingKMeans",
    "KMeans",
    "MiniBatchKMeans",
    "NotFittedError",
    "__version__",
    "datasets",
    "distance",
]
