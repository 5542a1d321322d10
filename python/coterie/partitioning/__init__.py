"""Methods that split the rows into a given number of clusters."""

from coterie.partitioning._kmeans import KMeans

__all__ = ["KMeans"]
