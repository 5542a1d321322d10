"""Fast, exact clustering behind one scikit-learn-style API."""

from coterie import datasets, distance, hierarchy, metrics, pattern, plot, preprocessing
from coterie._choose_k import ChosenK, choose_k
from coterie._core import __version__
from coterie._describe import describe
from coterie._description import ClusterSummary, Description, Trait
from coterie._matching import match_labels
from coterie._saving import load, save
from coterie._sklearn import NotFittedError
from coterie.automatic import AutoCluster, Clustering, cluster
from coterie.constrained import ConstrainedKMeans, ObstacleKMedoids
from coterie.density import DBSCAN, DENCLUE, HDBSCAN, OPTICS, ShrinkingClustering
from coterie.grid import CLIQUE, STING, WaveCluster
from coterie.hierarchy import CURE, DIANA, AgglomerativeClustering, Birch, Chameleon, Dendrogram
from coterie.model import CLASSIT, COBWEB, SOM, AutoClass, CompetitiveLearning, GaussianMixture
from coterie.partitioning import (
    CLARA,
    CLARANS,
    BisectingKMeans,
    GeneticClustering,
    KMeans,
    KMedoids,
    KModes,
    KPrototypes,
    MiniBatchKMeans,
    NearestNeighborClustering,
)
from coterie.pattern import (
    OPSM,
    ChengChurch,
    CoherentGeneClusters,
    ConstantBiclusters,
    MaPle,
    PhenotypeMiner,
)

__all__ = [
    "CLARA",
    "CLARANS",
    "CLASSIT",
    "CLIQUE",
    "COBWEB",
    "CURE",
    "DBSCAN",
    "DENCLUE",
    "DIANA",
    "HDBSCAN",
    "OPSM",
    "OPTICS",
    "SOM",
    "STING",
    "AgglomerativeClustering",
    "AutoClass",
    "AutoCluster",
    "Birch",
    "BisectingKMeans",
    "Chameleon",
    "ChengChurch",
    "ChosenK",
    "ClusterSummary",
    "Clustering",
    "CoherentGeneClusters",
    "CompetitiveLearning",
    "ConstantBiclusters",
    "ConstrainedKMeans",
    "Dendrogram",
    "Description",
    "GaussianMixture",
    "GeneticClustering",
    "KMeans",
    "KMedoids",
    "KModes",
    "KPrototypes",
    "MaPle",
    "MiniBatchKMeans",
    "NearestNeighborClustering",
    "NotFittedError",
    "ObstacleKMedoids",
    "PhenotypeMiner",
    "ShrinkingClustering",
    "Trait",
    "WaveCluster",
    "__version__",
    "choose_k",
    "cluster",
    "datasets",
    "describe",
    "distance",
    "hierarchy",
    "load",
    "match_labels",
    "metrics",
    "pattern",
    "plot",
    "preprocessing",
    "save",
]
