"""Clustering under constraints."""

from coterie.constrained._kmeans import ConstrainedKMeans
from coterie.constrained._obstacles import ObstacleKMedoids
from coterie.constrained._terrain import obstructed_distances

__all__ = ["ConstrainedKMeans", "ObstacleKMedoids", "obstructed_distances"]
