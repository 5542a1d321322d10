"""Dask arrays and frames, on worker processes."""

import os
import signal
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from coterie import GaussianMixture, KMeans, _job, _parameters
from coterie.distributed import add_clusters
from coterie.distributed._open import open_partitions
from coterie.preprocessing import Standardizer
from tests.distributed.splits import in_dask
from tests.estimators import cloud
from tests.support import assert_same_fit

X = cloud(600, 3)
TABLE = pd.DataFrame(X, columns=list("abc"), index=np.arange(600) * 2)


def kmeans():
    return KMeans(4, init=X[:4], max_iter=4)


EXPECTED = kmeans().fit(TABLE)


def test_an_array_may_be_cut_along_its_columns_or_have_unknown_sizes():
    rows = da.from_array(X, (250, 2))
    assert_array_equal(kmeans().fit_predict(rows).compute(), EXPECTED.labels_)
    found = kmeans().fit_predict(rows[rows[:, 0] > 0]).compute()
    assert_array_equal(found, kmeans().fit_predict(X[X[:, 0] > 0]))


def test_answers_for_a_frame_keep_its_index_and_partitions():
    frame = dd.from_pandas(TABLE, 3)
    labels = kmeans().fit_predict(frame)
    assert labels.divisions == frame.divisions
    expected = pd.Series(EXPECTED.labels_, TABLE.index, name="cluster")
    pd.testing.assert_series_equal(labels.compute(), expected)
    pd.testing.assert_frame_equal(add_clusters(EXPECTED, frame).compute(), TABLE.join(expected))
    scaler = Standardizer().fit(TABLE).set_output(transform="pandas")
    pd.testing.assert_frame_equal(scaler.transform(frame).compute(), scaler.transform(TABLE))


def test_predict_reads_nothing_until_it_is_computed():
    rows = da.from_delayed(dask.delayed(np.load)("no such file"), (9, 3), np.float32)
    assert EXPECTED.transform(rows).dtype == np.float32
    labels = EXPECTED.predict(rows)
    with pytest.raises(FileNotFoundError):
        labels.compute()


def test_weights_come_from_a_column_a_collection_or_an_array():
    weights = np.arange(600.0) % 3
    expected = kmeans().fit(X, sample_weight=weights).cluster_centers_
    frame = in_dask(TABLE.assign(w=weights), "empty and skewed")
    for rows, given in [
        (frame, "w"),
        (frame[list("abc")], frame["w"]),
        (in_dask(X), weights),
        (in_dask(X), da.from_array(weights, 111)),
    ]:
        assert_allclose(kmeans().fit(rows, sample_weight=given).cluster_centers_, expected)
    with pytest.raises(ValueError, match="must name a column"):
        kmeans().fit(frame, sample_weight=weights)


def test_a_bad_value_is_located_in_its_partition(cluster):
    broken = TABLE.copy()
    broken.iloc[[310, 500], 1] = np.nan
    with pytest.raises(ValueError, match=r"^in partition 2, row 10, column 'b'"):
        kmeans().fit(in_dask(broken))


def test_a_cluster_keeps_the_parts_during_a_fit_only(cluster, tmp_path):
    def read(block):
        with open(tmp_path / "reads", "a") as log:
            log.write("x")
        return block

    kmeans().fit(in_dask(X).map_blocks(read, meta=X[:0]))
    assert (tmp_path / "reads").read_text() == "xxxx"
    cluster.sync(lambda: _until(lambda: not cluster.cluster.scheduler.tasks))


def test_dask_knows_the_size_of_the_parts_that_it_keeps(cluster):
    with open_partitions(in_dask(cloud(100_000, 3))).numeric().kept() as rows:
        rows.offsets()
        assert sum(cluster.nbytes().values()) > 100_000 * 3 * 8


async def _until(is_done):
    import asyncio

    async with asyncio.timeout(30):
        while not is_done():
            await asyncio.sleep(0.01)


class Threads:
    """A model that answers with the threads that a call of the core would get."""

    def predict(self, rows):
        return np.full(len(rows), _job.run(lambda job: job[0], (), n_jobs=64))


def test_a_task_uses_one_thread_whatever_n_jobs_says():
    assert add_clusters(Threads(), in_dask(TABLE))["cluster"].compute().unique().tolist() == [1]
    threads = open_partitions(in_dask(X), n_jobs=8).reduce(lambda _: _parameters.threads(8), max)
    assert threads == 1
    assert _parameters.threads(8) == 8


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_a_worker_that_dies_in_a_fit_changes_no_bit(cluster, monkeypatch):
    def fit():
        rows = da.random.default_rng(0).normal(size=(4000, 3), chunks=(500, 3))
        return GaussianMixture(3, max_iter=20, tol=0.01, random_state=0).fit(rows)

    expected, fold, killed = fit(), type(open_partitions(in_dask(X))).fold, []

    def fold_and_kill(data, absorb, *rest):
        if data.ledger.passes == 3:
            absorb = partial(_die_once, killed[0], absorb)
        return fold(data, absorb, *rest)

    before = cluster.run(os.getpid)
    killed.append(min(before.values()))
    monkeypatch.setattr("coterie.distributed._partitions.Partitions.fold", fold_and_kill)
    assert_same_fit(fit(), expected)
    assert killed[0] not in cluster.run(os.getpid).values()


def _die_once(victim, absorb, state, part):
    if os.getpid() == victim:
        os.kill(victim, signal.SIGKILL)
    return absorb(state, part)
