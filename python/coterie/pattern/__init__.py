"""Groups of rows that agree on some columns only."""

from coterie.pattern._biclusters import Bicluster, Biclusters

__all__ = [
    "Bicluster",
    "Biclusters",
]
