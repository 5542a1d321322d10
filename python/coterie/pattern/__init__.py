"""Groups of rows that agree on some columns only."""

from coterie.pattern._biclusters import Bicluster, Biclusters
from coterie.pattern._cheng_church import ChengChurch
from coterie.pattern._coherent import CoherentGeneClusters
from coterie.pattern._maple import ConstantBiclusters, MaPle, maximal_dimension_sets, p_score
from coterie.pattern._opsm import OPSM
from coterie.pattern._phenotypes import PhenotypeMiner

__all__ = [
    "OPSM",
    "Bicluster",
    "Biclusters",
    "ChengChurch",
    "CoherentGeneClusters",
    "ConstantBiclusters",
    "MaPle",
    "PhenotypeMiner",
    "maximal_dimension_sets",
    "p_score",
]
