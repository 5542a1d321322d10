"""Many fits and answers, of which a third fail, leave no memory and no references behind.

Run it as ``python -m tests.robust.leaks [FITS]``. It needs Linux with glibc.
"""

import ctypes
import gc
import sys
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np

from tests.estimators import SUBJECTS
from tests.saved import models
from tests.support import answer

#: What caches and free lists may still gain for one estimator, once they are warm.
SPARE = {"heap bytes": 32_000, "objects": 100, "references": 0}
SPARE_RESIDENT = 20 << 20
WARM_UP = 24


class Mallinfo(ctypes.Structure):
    _fields_ = [("figures", ctypes.c_size_t * 10)]


def heap_bytes():
    """What `malloc` has handed out, and so all that Rust and NumPy hold."""
    ask = ctypes.CDLL(None).mallinfo2
    ask.restype = Mallinfo
    figures = ask().figures
    return figures[4] + figures[7]  # hblkhd and uordblks


def resident_bytes():
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmRSS:")[2].split()[0])


def holdings(inputs):
    gc.collect()
    return {
        "heap bytes": heap_bytes(),
        "objects": sys.getallocatedblocks(),
        "references": sum(map(sys.getrefcount, inputs)),
    }


def work(subject, inputs, count):
    X, bad, weights = inputs
    for turn in range(count):
        # A new frame, since pandas lists an old one's dead views and clears them only now and then.
        table = models.named(X) if turn % 2 else X
        given = {"sample_weight": weights} if subject.takes_weights and turn % 4 < 2 else {}
        if turn % 3:
            model = subject.make().fit(table, **given)
            answer(model, table)
            with suppress(ValueError):
                answer(model, bad)
        else:
            with suppress(ValueError):
                subject.make().fit(bad, **given)


def growth(subject, count):
    """What `count` fits add to each holding: the lesser of two runs, since a leak is in both."""
    X = subject.rows(60)
    inputs = (
        X,
        np.where(np.arange(X.size).reshape(X.shape) == 200, np.inf, X),
        np.ones(len(X)),
    )
    work(subject, inputs, WARM_UP)
    marks = [holdings(inputs)]
    for _ in range(2):
        work(subject, inputs, count // 2)
        marks.append(holdings(inputs))
    first, second, third = marks
    return {name: min(second[name] - first[name], third[name] - second[name]) for name in SPARE}


def main(total):
    warnings.simplefilter("ignore")
    count, leaks = -(-total // len(SUBJECTS)), []
    for subject in SUBJECTS.values():
        growth(subject, 0)
    resident = resident_bytes()
    for name, subject in SUBJECTS.items():
        found = growth(subject, count)
        print(name, found, flush=True)
        leaks += [f"{name} leaks {kind}" for kind in SPARE if found[kind] > SPARE[kind]]
    gained = resident_bytes() - resident
    print(f"{count * len(SUBJECTS)} fits; resident memory grew by {gained / 1e6:.1f} MB")
    leaks += ["resident memory grows"] * (gained > SPARE_RESIDENT)
    sys.exit("\n".join(leaks) or 0)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
