"""A Dask cluster and a Spark session, both on loopback, and each started once."""

import pytest

from benches.engines import dask_options, spark_session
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

    with LocalCluster(**dask_options(2)) as workers:
        yield workers


@pytest.fixture
def cluster(_workers):
    """A client of two worker processes, which Dask uses until the test ends."""
    from distributed import Client

    with Client(_workers) as client:
        yield client


@pytest.fixture(scope="package")
def spark():
    settings = {
        "spark.sql.shuffle.partitions": "4",
        "spark.python.daemon.module": "tests.distributed.spark_daemon",
        "spark.executorEnv.PYTHONPATH": str(ROOT),
        # Over TCP each task waits 40 ms for an acknowledgement.
        "spark.python.unix.domain.socket.enabled": "true",
        # Short runs are over before the slower compiler pays.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    session = spark_session(2, settings)
    yield session
    session.stop()
