"""The Spark back end: order, caches, the input that users have, and lazy answers."""

import datetime as dt
import operator
import os
import signal
import threading
import time
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from coterie import GaussianMixture, KMeans, _parameters
from coterie.distributed import add_clusters
from coterie.distributed._open import open_partitions
from tests.distributed.splits import collected, in_spark
from tests.test_docs import SPARK_PAGE, run_page

X = np.random.default_rng(0).normal(size=(300, 2)) + np.arange(300)[:, None] % 3 * 9


def placed_rows(data):
    """The partition, start, first column and weights of each part, in the order of merging."""
    return data.reduce(
        lambda part: [(part.partition, part.start, part.rows[:, 0].tolist(), part.weights)],
        operator.add,
    )


def cached(spark):
    return spark.sparkContext._jsc.getPersistentRDDs().size()


def test_rows_keep_their_order_and_partition_through_a_merging_tree(spark, monkeypatch):
    monkeypatch.setattr("coterie.distributed._spark._FAN_IN", 2)
    ids = spark.range(40, numPartitions=4).where("id >= 10 and id not between 20 and 29")
    table = ids.union(spark.range(40, 50, numPartitions=2).coalesce(1))
    expected = [(1, 0, [*range(10, 20)]), (3, 0, [*range(30, 40)]), (4, 0, [*range(40, 50)])]
    data = open_partitions(table).numeric()
    assert [found[:3] for found in placed_rows(data)] == expected
    with data.kept() as rows:
        # These tasks each take several partitions, as the sizes are known.
        assert [found[:3] for found in placed_rows(rows)] == expected
        with rows.convert(lambda part: part.rows.repeat(1000, 1)).kept() as again:
            assert [found[:3] for found in placed_rows(again)] == expected
    assert data.offsets().tolist() == [0, 0, 10, 10, 20, 30]


def test_small_batches_are_joined_and_a_task_has_its_own_cores(spark):
    data = open_partitions(spark.range(600_000).repartition(1))
    sizes, threads = data.reduce(
        lambda part: ([part.size], [_parameters.threads(8)]),
        lambda left, right: tuple(map(operator.add, left, right)),
    )
    assert sizes == [530_000, 70_000]
    assert threads == [int(spark.conf.get("spark.task.cpus", "1"))] * 2


def test_a_weighted_fit_equals_the_one_in_memory_and_leaves_no_cache(spark):
    weights, before = np.arange(300) % 4, cached(spark)
    table = in_spark(spark, np.c_[X, weights], "whole").withColumnRenamed("x2", "w")
    settings = {"means_init": X[:3], "max_iter": 9, "random_state": 0}
    model = GaussianMixture(3, **settings).fit(table, sample_weight="w")
    expected = GaussianMixture(3, **settings).fit(X, sample_weight=weights)
    np.testing.assert_allclose(model.means_, expected.means_, atol=1e-6)
    assert cached(spark) == before
    assert model.labels_.dtypes == [*table.dtypes, ("cluster", "int")]
    probabilities = model.predict_proba(table)
    assert probabilities.dtypes[-1] == ("probability", "array<double>")
    np.testing.assert_allclose(collected(probabilities), model.predict_proba(X))
    assert model.score_samples(table).dtypes[-1] == ("log_density", "double")


def test_a_bad_value_is_named_and_leaves_no_cache(spark):
    table = spark.range(4, numPartitions=2).selectExpr("if(id = 3, double('inf'), id) as a")
    before = cached(spark)
    with pytest.raises(ValueError, match=r"partition 1, .*row 1.*'a'"):
        GaussianMixture(1).fit(table)
    assert cached(spark) == before


def test_an_empty_table_is_refused(spark):
    with pytest.raises(ValueError, match="no rows"):
        placed_rows(open_partitions(spark.range(3).where("false")).numeric())


def test_columns_of_every_kind_are_read_or_pass_through(spark):
    from pyspark.ml.linalg import Vectors

    vectors = Vectors.dense(1, 2), Vectors.sparse(2, {1: 50})
    numbers = [(at, Decimal("1.5"), at > 0, [at, 9], vectors[at]) for at in range(2)]
    others = [
        ("a", dt.date(2020, 1, 2), dt.datetime(2020, 1, 2, 3), [1.0], {"k": 1}, vectors[1]),
        (None, None, None, [1.0, 2.0], None, None),
    ]
    names = ["a.b", "c `d`", "é f", "list", "vector"]
    rows = [left + right for left, right in zip(numbers, others, strict=True)]
    table = spark.createDataFrame(rows, [*names, "text", "day", "time", "ragged", "map", "other"])
    data = open_partitions(table.drop(*table.columns[5:]))
    spread = [*names[:3], "list[0]", "list[1]", "vector[0]", "vector[1]"]
    assert data.columns()[1].tolist() == spread
    matrix = data.numeric().reduce(lambda part: part.rows.tolist(), operator.add)
    assert matrix == [[0, 1.5, 0, 0, 9, 1, 2], [1, 1.5, 1, 1, 9, 0, 50]]

    model = KMeans(2, init=matrix).fit(pd.DataFrame(matrix, columns=spread))
    labelled = add_clusters(model, table, "group")
    assert labelled.schema.fields[:-1] == table.schema.fields
    assert [tuple(row) for row in labelled.collect()] == [(*rows[at], at) for at in range(2)]
    assert labelled.select("vector").intersect(table.select("vector")).count() == 2


def test_a_stream_is_labelled_but_not_fitted(spark):
    stream = spark.readStream.format("rate").load().select("value")
    assert KMeans(1).fit([[0]]).predict(stream).isStreaming
    with pytest.raises(ValueError, match="streaming"):
        GaussianMixture(1).fit(stream)


def test_other_input_is_refused_with_the_cause(spark):
    table, model = spark.range(3), KMeans(1).fit([[0]])
    with pytest.raises(TypeError, match="toDF"):
        model.predict(spark.sparkContext.emptyRDD())
    with pytest.raises(ValueError, match="add_clusters"):
        model.predict(table.toDF("Cluster"))
    with pytest.raises(ValueError, match="several columns named 'id'"):
        model.predict(table.crossJoin(table))
    with pytest.raises(TypeError, match="must name a column"):
        GaussianMixture(1).fit(table, sample_weight=[1, 2, 3])
    with pytest.raises(ValueError, match="'w'"):
        GaussianMixture(1).fit(table, sample_weight="w")


def test_ctrl_c_cancels_the_job(spark, tmp_path):
    jobs, started = spark.sparkContext.statusTracker(), tmp_path / "started"

    def dawdle(part):
        started.touch()
        time.sleep(60)

    def interrupt():
        wait_for(started.exists)
        os.kill(os.getpid(), signal.SIGINT)

    # As in a notebook, where PySpark's own handler is gone.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Thread(target=interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            open_partitions(spark.range(1, numPartitions=1)).reduce(dawdle, max)
    finally:
        signal.signal(signal.SIGINT, handler)
    wait_for(lambda: not jobs.getActiveJobsIds())


def test_the_manual(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(SPARK_PAGE.read_text(encoding="utf-8"), str(SPARK_PAGE))


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
