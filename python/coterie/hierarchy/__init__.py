"""Methods that build a tree of clusters, and the tools to read one."""

from coterie._dendrogram import Dendrogram
from coterie.hierarchy._agglomerative import DIANA, AgglomerativeClustering
from coterie.hierarchy._birch import Birch
from coterie.hierarchy._cf_tree import CFTree, ClusterFeatures
from coterie.hierarchy._chameleon import Chameleon
from coterie.hierarchy._cure import CURE
from coterie.hierarchy._linkage import linkage, minimum_spanning_tree

__all__ = [
    "CURE",
    "DIANA",
    "AgglomerativeClustering",
    "Birch",
    "CFTree",
    "Chameleon",
    "ClusterFeatures",
    "Dendrogram",
    "linkage",
    "minimum_spanning_tree",
]
