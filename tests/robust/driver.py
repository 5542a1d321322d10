"""Runs numbered cases in forked children, so that a panic, an abort or a hang is only a finding."""

import json
import mmap
import os
import random
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import pandas as pd

#: Seconds of processor time for a case. Unlike time on the clock, it does not depend on the load.
PATIENCE = 10
#: The same for a case that asks for endless work, and has only to heed the signal to stop.
GLIMPSE = 0.05
#: Bytes that a child may map on top of what it inherits.
HEADROOM = 1 << 30


class Overdue(BaseException):
    """The case has used up its time."""


def cap_memory(headroom, limit=resource.RLIMIT_AS):
    """Lets this process take `headroom` bytes more."""
    pages = Path("/proc/self/statm").read_text().split()[0 if limit == resource.RLIMIT_AS else 5]
    resource.setrlimit(limit, (int(pages) * mmap.PAGESIZE + headroom, resource.getrlimit(limit)[1]))


class Case:
    """The random choices of one case, and a record of them that outlives its process."""

    def __init__(self, name, number, journal):
        self.name, self.number, self.rng = name, number, random.Random(f"{name} {number}")
        self.is_endless, self._journal, self._notes = False, journal, []
        self.note("")

    def note(self, text):
        self._notes = [*self._notes[:2], text] if text else []
        self._journal.seek(0)
        self._journal.write(json.dumps([self.number, self._notes]).encode() + b"\n")

    def expect_endless_work(self, seconds=GLIMPSE):
        self.is_endless = True
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)


def _overdue(*_):
    raise Overdue


def _attempt(run, case):
    """What went wrong, if anything."""
    try:
        # Nothing handles the second signal, so it ends a process that is deaf to the first.
        signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
        signal.setitimer(signal.ITIMER_PROF, 1.5 * PATIENCE)
        try:
            run(case)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    # A panic is no `Exception`.
    except BaseException as error:
        if isinstance(error, Overdue) and case.is_endless:
            return None
        frames = traceback.extract_tb(error.__traceback__)
        last = ([frame for frame in frames if "/coterie/" in frame.filename] or frames)[-1]
        return f"{error!r:.160} at {Path(last.filename).name}:{last.lineno}"
    return None


def _work(run, name, numbers, journal, stderr):
    os.dup2(stderr.fileno(), 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    cap_memory(HEADROOM, resource.RLIMIT_DATA)
    signal.signal(signal.SIGVTALRM, _overdue)
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", UserWarning)
    for number in numbers:
        os.ftruncate(2, 0)
        if fault := _attempt(run, Case(name, number, journal)):
            print(f"\nfault: {fault}", file=sys.stderr, flush=True)
            return 1
    return 0


def faults(run, name, numbers):
    """A line for each of the cases `numbers`, a range, in which `run(case)` does not return."""
    journal = mmap.mmap(-1, 1 << 16)
    while numbers:
        with tempfile.TemporaryFile("a+", errors="replace") as stderr:
            with warnings.catch_warnings(action="ignore"):
                child = os.fork()
            if not child:
                try:
                    os._exit(_work(run, name, numbers, journal, stderr))
                finally:
                    os._exit(2)
            if not (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])):
                return
            stderr.seek(0)
            said = [line.strip() for line in stderr if line.startswith(("fault", "thread", "mem"))]
        journal.seek(0)
        number, notes = json.loads(journal.readline())
        ending = [signal.Signals(-status).name] if status < 0 else []
        yield f"{name} {number}: {' '.join(ending + said[-2:])} | {'; '.join(notes)}"
        numbers = range(number + 1, numbers.stop)


def main(run, names, usual_count):
    """Prints the faults of the names on the command line, or of all, and fails if there are any.

    ``COTERIE_CASES`` is the number of cases for each name, or a range such as ``17:18``.
    """
    numbers = range(*map(int, os.environ.get("COTERIE_CASES", str(usual_count)).split(":")))
    # Arrow maps a gigabyte for its first text, which must not come out of a child's headroom.
    pd.Series(["text"])
    names, count = sys.argv[1:] or names, 0
    for name in names:
        for fault in faults(run, name, numbers):
            print(fault, flush=True)
            count += 1
    print(f"{count} faults in {len(numbers) * len(names)} cases")
    sys.exit(count > 0)
