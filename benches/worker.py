"""Times one contender in this process: `python -m benches.worker FOLDER`."""

import pickle
import re
import sys
import time
import timeit
from pathlib import Path

import numpy as np

MAX_RUNS = 5
BUDGET_SECONDS = 3.0  # no further run starts once the timed runs have taken this long
MIN_RUN_SECONDS = 0.1  # a shorter call is timed in a loop


def reset_peak_memory() -> int | None:
    """Lower the resident high-water mark to the current size and return it (Linux only)."""
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")
        return peak_memory()
    return None


def peak_memory() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def main(folder: Path) -> None:
    prepare, X, params = pickle.loads((folder / "job").read_bytes())
    # An unpickled array lies in the bytes that were read, and not as NumPy would allocate it.
    X = X.copy("K") if isinstance(X, np.ndarray) else X
    call, read_answer = prepare(X, **params)

    # Memory comes from the warm-up: later calls reuse what the allocator has kept.
    before = reset_peak_memory()
    started = time.perf_counter()
    output = call()
    warm_up = time.perf_counter() - started
    memory = None if before is None else peak_memory() - before
    answer = read_answer(output)
    del output

    timer, loops = timeit.Timer(call), 1
    if warm_up < MIN_RUN_SECONDS:
        while timer.timeit(loops) < MIN_RUN_SECONDS:
            loops *= 2
    runs: list[float] = []
    while len(runs) < MAX_RUNS and sum(runs) < BUDGET_SECONDS:
        runs.append(timer.timeit(loops))

    coterie = sys.modules.get("coterie")
    level = coterie._core.vector_level() if coterie else None
    result = ([run / loops for run in runs], memory, answer, level)
    (folder / "result").write_bytes(pickle.dumps(result))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
