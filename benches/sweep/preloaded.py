"""Imported by the process that forks the workers, so that a stopped one is cheap to replace."""

import pkgutil
from contextlib import suppress
from importlib import import_module

import coterie

from . import worker

LIBRARIES = (
    "pandas scipy.spatial sklearn.cluster sklearn.datasets sklearn.mixture matplotlib.pyplot"
)

worker.subjects()
own = [found.name for found in pkgutil.walk_packages(coterie.__path__, "coterie.")]
for name in (*own, *LIBRARIES.split()):
    if not any(word in name for word in ("__main__", "spark", "dask")):
        with suppress(ImportError):
            import_module(name)
