"""A Dask cluster and a Spark session, both on loopback, and each started once."""

import os
import sys

import pytest

from tests.support import ROOT


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keeps the tests of an engine in one process, so that it starts once."""
    for item in items:
        for engine in {"spark", "cluster"} & set(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.xdist_group(engine))


@pytest.fixture(scope="package")
def _workers():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as workers:
        yield workers


@pytest.fixture
def cluster(_workers):
    """A client of two worker processes, which Dask uses until the test ends."""
    from distributed import Client

    with Client(_workers) as client:
        yield client


@pytest.fixture(scope="package")
def spark():
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "4",
        "spark.python.daemon.module": "tests.distributed.spark_daemon",
        "spark.executorEnv.PYTHONPATH": str(ROOT),
        # Over TCP each task waits 40 ms for an acknowledgement.
        "spark.python.unix.domain.socket.enabled": "true",
        # Short runs are over before the slower compiler pays.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()
