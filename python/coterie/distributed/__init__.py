"""Data that does not fit in memory: batches, Dask and Spark.

Estimators take such data in ``fit`` and ``predict`` as it is. This module adds the two things
that they cannot tell by themselves.
"""

from coterie.distributed._batches import Batches
from coterie.distributed._open import add_clusters

__all__ = ["Batches", "add_clusters"]
