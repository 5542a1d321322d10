"""Methods that build a tree of clusters, and the tools to read one."""

from coterie.hierarchy._agglomerative import DIANA, AgglomerativeClustering
from coterie.hierarchy._dendrogram import Dendrogram
from coterie.hierarchy._linkage import linkage, minimum_spanning_tree

__all__ = [
    "DIANA",
    "AgglomerativeClustering",
    "Dendrogram",
    "linkage",
    "minimum_spanning_tree",
]
