"""Large fits under a real cap on memory: each is done or refused, and none aborts.

Run it as ``python -m tests.robust.memory_caps [NAME ...]``.
"""

import functools
import resource
from contextlib import suppress

from tests.estimators import SUBJECTS, cloud
from tests.robust import driver
from tests.support import answer

#: Megabytes that are left for the fit, which the cases go through.
ROOMS = [4, 24, 60, 12, 40, 90, 130, 200]
SHAPES = [(1_000_000, 4), (100_000, 64), (2_000_000, 2)]
LIMITS = [resource.RLIMIT_AS, resource.RLIMIT_DATA]

rows = functools.cache(cloud)


def run(case):
    turn, at = divmod(case.number, len(ROOMS))
    shape, limit = SHAPES[turn % len(SHAPES)], LIMITS[(at + turn) % 2]
    case.note(f"{shape} with {ROOMS[at]} MB under limit {limit}")
    model, X, before = SUBJECTS[case.name].make(), rows(*shape), resource.getrlimit(limit)
    case.expect_endless_work(0.5)
    try:
        driver.cap_memory(ROOMS[at] << 20, limit)
        with suppress(MemoryError):
            answer(model.fit(X), X)
    finally:
        resource.setrlimit(limit, before)


if __name__ == "__main__":
    for shape in SHAPES:
        rows(*shape)
    driver.main(run, SUBJECTS, 1)
