"""Methods that split the rows into a given number of clusters."""

from coterie.partitioning._bisecting import BisectingKMeans
from coterie.partitioning._genetic import GeneticClustering
from coterie.partitioning._kmeans import KMeans
from coterie.partitioning._mini_batch import MiniBatchKMeans
from coterie.partitioning._nearest_neighbor import NearestNeighborClustering
from coterie.partitioning._prototypes import KModes, KPrototypes

__all__ = [
    "BisectingKMeans",
    "GeneticClustering",
    "KMeans",
    "KModes",
    "KPrototypes",
    "MiniBatchKMeans",
    "NearestNeighborClustering",
]
