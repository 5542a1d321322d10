"""Pictures of results. Each draws on the matplotlib Axes `ax`, or on a new one, and returns it.

They need the ``plot`` extra, and import matplotlib only when they are called.
"""

from coterie.plot._biclusters import bicluster_heat_map, bicluster_profiles
from coterie.plot._concepts import concept_tree
from coterie.plot._curves import elbow, k_distance, reachability, silhouette
from coterie.plot._maps import regions, u_matrix
from coterie.plot._scatter import clusters
from coterie.plot._trees import dendrogram, tanglegram

__all__ = [
    "bicluster_heat_map",
    "bicluster_profiles",
    "clusters",
    "concept_tree",
    "dendrogram",
    "elbow",
    "k_distance",
    "reachability",
    "regions",
    "silhouette",
    "tanglegram",
    "u_matrix",
]
