"""Methods that split the rows into a given number of clusters."""

from coterie.partitioning._bisecting import BisectingKMeans
from coterie.partitioning._clara import CLARA
from coterie.partitioning._clarans import CLARANS
from coterie.partitioning._genetic import GeneticClustering
from coterie.partitioning._kmeans import KMeans
from coterie.partitioning._kmedoids import KMedoids
from coterie.partitioning._mini_batch import MiniBatchKMeans
from coterie.partitioning._nearest_neighbor import NearestNeighborClustering
from coterie.partitioning._prototypes import KModes, KPrototypes

__all__ = [
    "CLARA",
    "CLARANS",
    "BisectingKMeans",
    "GeneticClustering",
    "KMeans",
    "KMedoids",
    "KModes",
    "KPrototypes",
    "MiniBatchKMeans",
    "NearestNeighborClustering",
]
