"""Other processes for the tests that need one. Each is started once, and again after a failure."""

import os
import subprocess
import sys
import threading

import pytest

from tests.support import PATIENCE, ROOT


@pytest.fixture(scope="session")
def in_child():
    """Runs a job of `children` and returns its lines."""
    children = {}

    def run(job, argument, level="avx512"):
        child = children.pop(level, None) or subprocess.Popen(
            [sys.executable, "-m", "tests.contract.children"],
            cwd=ROOT,
            env=os.environ | {"COTERIE_SIMD": level},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        watchdog, lines = threading.Timer(PATIENCE, child.kill), []
        watchdog.start()
        try:
            print(job, argument, file=child.stdin, flush=True)
            while (line := child.stdout.readline()) != "done\n":
                assert line, f"the child ended after {lines}"
                lines.append(line.rstrip("\n"))
        except BaseException:
            child.kill()
            child.communicate()
            raise
        finally:
            watchdog.cancel()
        children[level] = child
        return lines

    yield run
    for child in children.values():
        child.communicate()
