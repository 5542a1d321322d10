"""The same rows in many partitionings, and each engine's answers as plain arrays."""

import itertools

import numpy as np
import pandas as pd
import pytest

from coterie.distributed import Batches

#: Where to cut, as shares of the rows.
CUTS = {
    "whole": [],
    "even": [0.25, 0.5, 0.75],
    "empty and skewed": [0, 0, 0.002, 0.002, 0.01, 0.9, 1, 1],
    "many": np.linspace(0, 1, 37)[1:-1].tolist(),
}


def pieces(X, cuts):
    ends = [0, *(int(np.ceil(cut * len(X))) for cut in CUTS[cuts]), len(X)]
    rows = X.iloc if isinstance(X, pd.DataFrame) else X
    return [rows[start:stop] for start, stop in itertools.pairwise(ends)]


def in_batches(X, cuts="even"):
    return Batches(pieces(X, cuts))


def in_dask(X, cuts="even"):
    import dask
    import dask.array as da
    import dask.dataframe as dd

    parts = pieces(X, cuts)
    if isinstance(X, pd.DataFrame):
        return dd.from_delayed([dask.delayed(part) for part in parts], meta=X.iloc[:0])
    return da.from_array(X, chunks=(tuple(map(len, parts)), -1))


def in_spark(spark, X, cuts="even"):
    """A Spark table with exactly these partitions. An array's columns are x0, x1 and so on."""
    import pyarrow as pa
    from pyspark.sql.pandas.types import from_arrow_schema

    if not isinstance(X, pd.DataFrame):
        X = pd.DataFrame(X).add_prefix("x")
    schema = pa.Schema.from_pandas(X, preserve_index=False)
    parts = [pa.Table.from_pandas(part, schema, preserve_index=False) for part in pieces(X, cuts)]

    def emit(batches):
        for batch in batches:
            for at in batch["id"].to_pylist():
                yield from parts[at].to_batches()

    ids = spark.range(len(parts), numPartitions=len(parts))
    return ids.mapInArrow(emit, from_arrow_schema(schema))


def collected(answer):
    """A lazy answer as an array. Of a Spark table, that is its last column."""
    if hasattr(answer, "toArrow"):
        return np.array(answer.toArrow().columns[-1].to_pylist())
    return np.asarray(answer.compute() if hasattr(answer, "compute") else answer)


#: Gives a test `split`, a function from rows to partitioned rows. Dask needs no cluster for it.
any_split = pytest.mark.parametrize(
    "split",
    [
        pytest.param(lambda X, make=make, cuts=cuts: make(X, cuts), id=f"{make.__name__}-{cuts}")
        for make, cuts in [(in_batches, cuts) for cuts in CUTS] + [(in_dask, "empty and skewed")]
    ],
)
