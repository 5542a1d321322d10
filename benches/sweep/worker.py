"""Long-lived processes that time one call after another, and end when one passes its limit."""

import multiprocessing
import os
import signal
import time
import warnings
from contextlib import suppress
from functools import cache

from .calls import own_call, peer_call, rows_of
from .plan import Cell
from .subjects import subjects

#: A call is repeated until this much time has gone, and a short one is always repeated once.
ENOUGH_SECONDS, SHORT_SECONDS = 0.01, 0.06
#: Making the input, fitting the model for `predict`, and comparing answers may take this much more.
UNTIMED_SECONDS = 3

CONTEXT = multiprocessing.get_context("forkserver")


def end_after(seconds):
    """The alarm has no handler, so it also ends native code."""
    signal.setitimer(signal.ITIMER_REAL, seconds)


def best_time(call, limit):
    times = []
    while sum(times) < (SHORT_SECONDS if len(times) < 2 else times[0] + ENOUGH_SECONDS):
        output = None
        end_after(limit)
        started = time.perf_counter()
        output = call()
        times.append(time.perf_counter() - started)
    end_after(limit + UNTIMED_SECONDS)
    return min(times), output


@cache
def warm_up(name, call, folder, peer):
    """A peer's first call in a process may take longer than its limit, to set itself up."""
    with suppress(Exception):
        peer_call(Cell(name, call, "float64", "clusters", 40, 2), folder, peer)[0]()


def measure(pipe, cell, folder, limit, threads=None, peer=None, reference=None):
    """The result, and coterie's answer where peers will be compared with it."""
    end_after(limit + UNTIMED_SECONDS)
    settings, X = subjects()[cell.name].settings, rows_of(cell.name, cell[3:], folder)
    if peer is None:
        call, read = own_call(cell, folder, threads), None
    else:
        warm_up(cell.name, cell.call, folder, peer)
        call, read = peer_call(cell, folder, peer)
    pipe.send("ready")
    seconds, output = best_time(call, limit)
    result = {"state": "done", "seconds": seconds}
    if read and reference is not None:
        result["difference"] = settings.compare(X, read(output), reference)
    is_compared = settings.compare and cell.interface == "float64" and cell.call in ("fit", "call")
    return result, settings.answer(X, output) if is_compared and peer is None else None


def serve(pipe, variables):
    os.environ.update(variables, MPLBACKEND="agg")
    warnings.simplefilter("ignore")
    # Peers and the command print, and an error is in the results.
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    while True:
        job = pipe.recv()
        try:
            reply = measure(pipe, **job)
        except Exception as error:
            state = (
                "refused" if isinstance(error, ValueError | TypeError | MemoryError) else "failed"
            )
            reply = {"state": state, "why": f"{type(error).__name__}: {error}"[:200]}, None
        end_after(0)
        pipe.send(reply)


class Worker:
    """It is suspended between jobs, so that its spinning threads cost the others nothing."""

    def __init__(self, **variables):
        self.variables, self.process = variables, None

    def run(self, **job):
        if self.process is None:
            # coterie reads its variables at import, which a forked worker has behind it.
            context = multiprocessing.get_context("spawn") if self.variables else CONTEXT
            self.pipe, other_end = context.Pipe()
            self.process = context.Process(target=serve, args=(other_end, self.variables))
            self.process.start()
            other_end.close()
        os.kill(self.process.pid, signal.SIGCONT)
        self.pipe.send(job)
        is_ready = False
        try:
            while (reply := self.pipe.recv()) == "ready":
                is_ready = True
        except EOFError:
            self.process.join()
            status, self.process = self.process.exitcode, None
            if status != -signal.SIGALRM:
                return {"state": "failed", "why": f"exit status {status}"}, None
            if is_ready:
                return {"state": "stopped", "seconds": job["limit"]}, None
            return {"state": "skipped", "why": "its preparation passed the limit"}, None
        os.kill(self.process.pid, signal.SIGSTOP)
        return reply

    def close(self):
        if self.process:
            self.process.kill()
            self.process.join()
