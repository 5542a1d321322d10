"""Short runs of the checks that long.sh runs at length, and the faults that those have found."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import coterie
from coterie.distributed import Batches
from tests.estimators import SUBJECTS, blobs
from tests.support import answer, assert_same_fit, python

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, rlimits and /proc")

#: Cases take their time limits from the processor, on which idle threads of a BLAS spin.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}


@linux_only
@pytest.mark.parametrize(
    "check",
    ["public_calls", "native_calls", "memory_caps CLARA CURE DBSCAN KMeans MaPle WaveCluster"],
    ids=lambda check: check.split()[0],
)
def test_no_case_is_a_fault(check):
    assert python("-m", *f"tests.robust.{check}".split(), **ONE_THREAD).startswith("0 faults")


@linux_only
def test_the_driver_sees_an_error_an_abort_and_a_hang():
    code = """if True:
        import os, signal
        from tests.robust import driver

        def hang():
            while True: pass

        def deaf():
            signal.signal(signal.SIGVTALRM, signal.SIG_IGN)
            hang()

        driver.PATIENCE = 0.2
        steps = [int, [].pop, os.abort, hang, deaf, int]
        print(*driver.faults(lambda case: steps[case.number](), "", range(6)), sep="\\n")
    """
    causes = ["IndexError", "SIGABRT", "Overdue", "SIGPROF"]
    for line, cause in zip(python("-c", code).splitlines(), causes, strict=True):
        assert cause in line


def test_eight_threads_fit_and_answer_with_different_methods_at_once():
    def work(subject):
        model, X = subject.on_cloud(400, 4)
        return model.fit(X), answer(model, X)

    expected = list(map(work, SUBJECTS.values()))
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(work, SUBJECTS.values())
        for (model, answers), (alone, its_answers) in zip(found, expected, strict=True):
            assert_same_fit(model, alone)
            assert_array_equal(answers, its_answers)


def test_cheng_church_ends_under_a_limit_that_overflows():
    model = coterie.ChengChurch(1, delta=1.7e308, random_state=0).fit(blobs(30))
    assert model.get_shape(0) == (30, 4)


@pytest.mark.parametrize("method", [coterie.KMeans, coterie.KMedoids, coterie.ObstacleKMedoids])
def test_distances_beyond_float32_come_as_float64(method):
    X = np.float32([[-3e38, 0], [3e38, 0]])
    assert method(2, random_state=0).fit_transform(X).max() == pytest.approx(6e38)


def test_batches_without_columns_are_refused():
    with pytest.raises(ValueError, match="no columns"):
        coterie.GaussianMixture().fit(Batches([np.empty((2, 0))]))


@pytest.mark.parametrize(("part", "value"), [(0, np.nan), (0, 1e300), (1, np.inf), (1, -1)])
def test_a_damaged_stream_of_mini_batches_is_refused(part, value):
    model = coterie.MiniBatchKMeans(3, random_state=0).partial_fit(blobs())
    model._stream[part][0] = value
    with pytest.raises(ValueError, match="a mean or a total"):
        model.partial_fit(blobs())
