"""Fast, exact clustering behind one scikit-learn-style API."""

import importlib
from typing import TYPE_CHECKING

from coterie._core import __version__

if TYPE_CHECKING:
    from coterie import (
        datasets,
        distance,
        distributed,
        hierarchy,
        metrics,
        pattern,
        plot,
        preprocessing,
    )
    from coterie._choosing._choose_k import ChosenK, choose_k
    from coterie._describing._describe import describe
    from coterie._describing._description import ClusterSummary, Description, Trait
    from coterie._describing._matching import match_labels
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
    "distributed",
    "hierarchy",
    "load",
    "match_labels",
    "metrics",
    "pattern",
    "plot",
    "preprocessing",
    "save",
]

#: The names that each module gives. A module is imported on first use, so a start is quick.
_EXPORTS = {
    "_choosing._choose_k": "ChosenK choose_k",
    "_describing._describe": "describe",
    "_describing._description": "ClusterSummary Description Trait",
    "_describing._matching": "match_labels",
    "_saving": "load save",
    "_sklearn": "NotFittedError",
    "automatic": "AutoCluster Clustering cluster",
    "constrained": "ConstrainedKMeans ObstacleKMedoids",
    "density": "DBSCAN DENCLUE HDBSCAN OPTICS ShrinkingClustering",
    "grid": "CLIQUE STING WaveCluster",
    "hierarchy": "CURE DIANA AgglomerativeClustering Birch Chameleon Dendrogram",
    "model": "CLASSIT COBWEB SOM AutoClass CompetitiveLearning GaussianMixture",
    "partitioning": (
        "CLARA CLARANS BisectingKMeans GeneticClustering KMeans "
        "KMedoids KModes KPrototypes MiniBatchKMeans NearestNeighborClustering"
    ),
    "pattern": ("OPSM ChengChurch CoherentGeneClusters ConstantBiclusters MaPle PhenotypeMiner"),
}

# Type checkers would take any misspelt name for one of these.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        home = next((module for module, names in _EXPORTS.items() if name in names.split()), None)
        if home is None and name not in __all__ and name not in _EXPORTS:
            raise AttributeError(f"module 'coterie' has no attribute {name!r}")
        module = importlib.import_module(f"coterie.{home or name}")
        globals()[name] = value = getattr(module, name) if home else module
        return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
