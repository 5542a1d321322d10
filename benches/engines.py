"""A Dask cluster and a Spark session on loopback, for the benchmarks and the tests."""

import os
import sys
from typing import Any

_LOOPBACK = "127.0.0.1"


def dask_options(n_workers: int) -> dict[str, Any]:
    """What `Client` or `LocalCluster` takes to start processes of one thread each."""
    return {
        "n_workers": n_workers,
        "threads_per_worker": 1,
        "host": _LOOPBACK,
        "dashboard_address": None,
    }


def spark_session(n_cores: int | str, settings: dict[str, str]) -> Any:
    """A quiet local session whose workers run this interpreter."""
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP=_LOOPBACK, PYSPARK_PYTHON=sys.executable)
    shared = {
        "spark.driver.bindAddress": _LOOPBACK,
        "spark.driver.host": _LOOPBACK,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    builder = SparkSession.builder.master(f"local[{n_cores}]")
    return builder.config(map=shared | settings).getOrCreate()
