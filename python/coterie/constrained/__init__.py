"""Clustering under constraints."""

from coterie.constrained._obstacles import ObstacleKMedoids
from coterie.constrained._terrain import obstructed_distances

__all__ = ["ObstacleKMedoids", "obstructed_distances"]
