"""Racing a peer that is written for R."""

import atexit
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from .data import Array


def r_runner(X: Array, library: str, expression: str) -> Callable[[], str]:
    """A call that evaluates `expression` on the rows `x`, and returns its numbers as a line.

    R is started and given the rows before the clock, and then asked for one run at a time.
    """
    folder = tempfile.TemporaryDirectory()
    np.savetxt(Path(folder.name, "rows"), X)
    script = f"""x <- as.matrix(read.table("rows")); library({library}, warn.conflicts = FALSE)
    asked <- file("stdin", "r"); writeLines("ready"); flush(stdout())
    while (length(readLines(asked, 1))) {{
      writeLines(paste(format({expression}, digits = 17), collapse = " ")); flush(stdout())
    }}"""
    pipe = subprocess.PIPE
    r = subprocess.Popen(
        ["Rscript", "-e", script], cwd=folder.name, stdin=pipe, stdout=pipe, text=True
    )
    atexit.register(lambda: (r.communicate(), folder.cleanup()))
    assert r.stdout is not None
    answer: Callable[[], str] = r.stdout.readline
    answer()

    def run() -> str:
        print(file=r.stdin, flush=True)
        return answer()

    return run
