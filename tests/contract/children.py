"""What tests do in another process. It reads lines of `JOB ARGUMENT`, and ends each with `done`."""

import functools
import hashlib
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np

from coterie import _core
from tests.estimators import SUBJECTS
from tests.support import PATIENCE, answer, assert_same_fit, fitted_bits


def digest(name, n_rows=20_000, width=3, dtype=float, **params):
    model, X = SUBJECTS[name].on_cloud(n_rows, width, **params)
    X = X.astype(dtype)
    results = [fitted_bits(model.fit(X)), answer(model, X[:5] / 2), answer(model, X / 2)]
    if hasattr(model, "transform"):
        results.append(model.transform(X))
    return hashlib.sha256(pickle.dumps(results)).hexdigest()


def fork(name):
    expected = digest(name)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        found = pool.map_async(digest, [name] * 2).get(PATIENCE / 2)
    assert found == [expected] * 2
    assert digest(name) == expected


def digests(name):
    print(_core.vector_level())
    cosine = {"metric": "cosine"} | SUBJECTS[name].profile.with_cosine
    metrics = [{}, cosine] if SUBJECTS[name].takes("metric") else [{}]
    for n_rows, width in [(6000, 2), (1500, 5), (1000, 19), (1000, 45)]:
        for dtype in ("float32", "float64"):
            for params in metrics:
                print(width, dtype, params, digest(name, n_rows, width, dtype, **params))


def unpickle(path):
    print(answer(*pickle.loads(Path(path).read_bytes())).tolist())


@functools.cache
def many_rows():
    return np.random.default_rng(0).standard_normal((400_000, 64), np.float32)


def interrupt(name):
    def press_ctrl_c(due):
        # This thread runs only if the fit has released the GIL.
        while not is_over.wait(0.01):
            if time.process_time() > due:
                return os.kill(os.getpid(), signal.SIGINT)

    # A shell starts its background jobs with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    subject = SUBJECTS[name]
    model, expected = subject.make().fit(subject.rows()), subject.make().fit(subject.rows())
    X = many_rows()
    is_over, due = threading.Event(), time.process_time() + subject.profile.interrupt_after
    threading.Thread(target=press_ctrl_c, args=[due], daemon=True).start()
    try:
        model.set_params(**subject.profile.slow).fit(X)
    except KeyboardInterrupt:
        assert_same_fit(model, expected)
        assert_same_fit(subject.make().fit(subject.rows()), expected)
        print("interrupted")
    finally:
        is_over.set()


if __name__ == "__main__":
    for line in sys.stdin:
        job, argument = line.rstrip("\n").split(" ", 1)
        globals()[job](argument)
        print("done", flush=True)
