"""Races coterie against MLlib in one local session: ``python -m benches.spark_mllib [PATTERN]``."""

import re
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from pyspark.ml import clustering
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions

import coterie

from .engines import spark_session


class Work(NamedTuple):
    method: str
    rows: int
    width: int
    k: int
    #: From random rows, and with no tolerance; ``None`` leaves each library its defaults.
    rounds: int | None
    has_clusters: bool = True
    #: Whether the table has plain columns, which MLlib must first assemble.
    is_plain: bool = False

    def __str__(self) -> str:
        name = f"{self.method} {self.rows:,} x {self.width}, k={self.k}"
        name += ("" if self.rounds else ", defaults") + ("" if self.has_clusters else ", uniform")
        return name + (", columns" if self.is_plain else "")


WARM_UPS = [Work("k-means", 100_000, 16, 16, None), Work("EM", 20_000, 8, 4, 5, is_plain=True)]
WORKS = [
    Work("k-means", 2_000_000, 16, 64, 10),
    Work("k-means", 1_000_000, 16, 64, None),
    Work("k-means", 2_000_000, 2, 16, 10),
    Work("k-means", 200_000, 128, 32, 10),
    Work("k-means", 500_000, 16, 64, 20, has_clusters=False),
    Work("k-means", 10_000, 8, 8, 10),
    Work("EM", 200_000, 16, 16, 10),
    Work("EM", 100_000, 8, 8, None),
    Work("k-means", 2_000_000, 16, 64, 10, is_plain=True),
    Work("k-means", 1_000_000, 16, 64, None, is_plain=True),
    Work("EM", 200_000, 16, 16, 10, is_plain=True),
]


def table_for(spark: Any, work: Work) -> Any:
    """A cached table: plain columns, or one of vectors, which is what MLlib takes."""
    cluster = functions.col("id") % work.k

    def column(at: int) -> Any:
        centre = functions.hash(cluster, functions.lit(at)) * (4 / 2**31)
        return centre + functions.randn(at) if work.has_clusters else functions.rand(at)

    # Spark adds the partition to a seed, so neighbouring seeds would repeat values.
    columns = [column(1000 * at).alias(f"x{at}") for at in range(work.width)]
    if not work.is_plain:
        columns = [array_to_vector(functions.array(*columns)).alias("features")]
    table = spark.range(work.rows).select(*columns).cache()
    table.count()
    return table


def ours(work: Work, table: Any) -> tuple[float, int]:
    """The cost or log-likelihood of a mean row, and the rounds."""
    fixed: dict[str, Any] = {"max_iter": work.rounds, "tol": 0} if work.rounds else {}
    if work.method == "EM":
        fixed |= {"init_params": "random_from_data"} if work.rounds else {}
        mixture = coterie.GaussianMixture(work.k, random_state=0, **fixed).fit(table)
        return mixture.lower_bound_, mixture.n_iter_
    fixed |= {"init": "random", "n_init": 1} if work.rounds else {}
    model = coterie.KMeans(work.k, random_state=0, **fixed).fit(table)
    return model.inertia_ / work.rows, model.n_iter_


def mllib(work: Work, table: Any) -> tuple[float, int]:
    if work.is_plain:
        table = VectorAssembler(inputCols=table.columns, outputCol="features").transform(table)
    fixed: dict[str, Any] = {"maxIter": work.rounds, "tol": 0.0} if work.rounds else {}
    if work.method == "EM":
        summary = clustering.GaussianMixture(k=work.k, seed=0, **fixed).fit(table).summary
        return summary.logLikelihood / work.rows, summary.numIter
    fixed |= {"initMode": "random"} if work.rounds else {}
    summary = clustering.KMeans(k=work.k, seed=0, **fixed).fit(table).summary
    return summary.trainingCost / work.rows, summary.numIter


def timed(fit: Callable[..., tuple[float, int]], work: Work, table: Any) -> tuple[float, str]:
    start = time.perf_counter()
    quality, rounds = fit(work, table)
    seconds = time.perf_counter() - start
    return seconds, f"{seconds:.1f} s | {quality:.4g} ({rounds})"


def race(spark: Any, works: Iterable[Work]) -> Iterable[str]:
    for work in works:
        table = table_for(spark, work)
        (own, own_cells), (peer, peer_cells) = (timed(fit, work, table) for fit in (ours, mllib))
        table.unpersist(blocking=True)
        yield f"| {work} | {own_cells} | {peer_cells} | {peer / own:.1f}x |"


def main(pattern: str = "") -> None:
    spark = spark_session("*", {"spark.driver.memory": "5g"})
    list(race(spark, WARM_UPS))
    print("| Work | coterie | Result (rounds) | MLlib | Result (rounds) | Ratio |")
    print("|---|--:|--:|--:|--:|--:|")
    for line in race(spark, (work for work in WORKS if re.search(pattern, str(work)))):
        print(line, flush=True)
    spark.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
