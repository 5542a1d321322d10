"""Methods that cluster the occupied cells of a grid."""

from coterie.grid._clique import CLIQUE
from coterie.grid._sting import STING
from coterie.grid._sting_results import Cells, Regions
from coterie.grid._subspace_cluster import SubspaceCluster
from coterie.grid._wavecluster import WaveCluster

__all__ = [
    "CLIQUE",
    "STING",
    "Cells",
    "Regions",
    "SubspaceCluster",
    "WaveCluster",
]
