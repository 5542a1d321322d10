"""Prints the time of DBSCAN on Dask or Spark, beside coterie in memory and scikit-learn.

Run it as `python -m benches.distributed_dbscan dask` or `... spark`. Each engine gets two cores
and 8 partitions that it already holds. The labels are checked against the fit in memory.
"""

import sys
import time

import numpy as np

from coterie import DBSCAN

from .engines import dask_options, spark_session
from .report import table

N_PARTITIONS = 8


def tables():
    """A name, rows, options, and whether scikit-learn ends within a minute."""
    rng = np.random.default_rng(0)

    def towns(n, width):
        centres = rng.uniform(-50, 50, (200, width))
        return centres[rng.integers(200, size=n)] + rng.normal(size=(n, width))

    yield "200 blobs, 500,000 x 2", towns(500_000, 2), {"eps": 0.1}, True
    yield "200 blobs, 4,000,000 x 2", towns(4_000_000, 2), {"eps": 0.03}, False


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def on_dask():
    import dask.array as da
    from distributed import Client, wait

    client = Client(**dask_options(2))

    def hold(X):
        pieces = np.array_split(X, N_PARTITIONS)
        held = zip(client.scatter(pieces), pieces, strict=True)
        parted = da.concatenate([da.from_delayed(a, b.shape, b.dtype) for a, b in held]).persist()
        wait(parted)
        return parted

    return hold, lambda labels: labels.compute()


def on_spark():
    import pyarrow as pa

    settings = {
        "spark.driver.memory": "4g",
        "spark.sql.execution.arrow.localRelationThreshold": "0",
    }
    spark = spark_session(2, settings)

    def hold(X):
        spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", len(X) // N_PARTITIONS)
        parted = spark.createDataFrame(pa.table({f"x{at}": x for at, x in enumerate(X.T)}))
        spark.conf.unset("spark.sql.execution.arrow.maxRecordsPerBatch")
        return parted.localCheckpoint()

    return hold, lambda labelled: labelled.select("cluster").toArrow()[0].to_numpy()


def row(name, X, options, has_peer, hold, fetch):
    from sklearn import cluster

    parted = hold(X)
    expected, in_memory = timed(lambda: DBSCAN(**options).fit_predict(X))
    model, fit = timed(lambda: DBSCAN(**options).fit(parted))
    found, labels = timed(lambda: fetch(model.labels_))
    np.testing.assert_array_equal(found, expected)
    peer = timed(lambda: cluster.DBSCAN(**options, n_jobs=-1).fit(X))[1] if has_peer else None
    return [name, *(f"{took:.2f} s" if took else "" for took in (fit, labels, in_memory, peer))]


def main(engine):
    hold, fetch = {"dask": on_dask, "spark": on_spark}[engine]()
    # The first fit starts the workers' interpreters.
    fetch(DBSCAN(0.01).fit_predict(hold(np.random.default_rng(0).random((80_000, 2)))))
    rows = [row(*case, hold, fetch) for case in tables()]
    print(table("Data | `fit` | `labels_` | In memory | scikit-learn", rows))


if __name__ == "__main__":
    main(sys.argv[1])
