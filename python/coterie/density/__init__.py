"""Methods that find dense regions of any shape, and call the rest noise."""

from coterie.density._dbscan import DBSCAN
from coterie.density._denclue import DENCLUE
from coterie.density._hdbscan import HDBSCAN
from coterie.density._optics import OPTICS
from coterie.density._shrinking_clustering import ShrinkingClustering

__all__ = [
    "DBSCAN",
    "DENCLUE",
    "HDBSCAN",
    "OPTICS",
    "ShrinkingClustering",
]
