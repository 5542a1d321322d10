"""Clustering without parameters."""

from coterie.automatic._auto_cluster import AutoCluster, Clustering, cluster

__all__ = ["AutoCluster", "Clustering", "cluster"]
