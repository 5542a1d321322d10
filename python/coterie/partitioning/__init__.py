"""Methods that split the rows into a given number of clusters."""

from coterie.partitioning._bisecting import BisectingKMeans
from coterie.partitioning._kmeans import KMeans
from coterie.partitioning._mini_batch import MiniBatchKMeans

__all__ = ["BisectingKMeans", "KMeans", "MiniBatchKMeans"]
