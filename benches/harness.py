"""Runs contenders, each in a fresh process, and compares their answers."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

import pytest

from .data import Array

# Takes (X, **params) and, untimed, imports and converts. Returns the call to time, and a function
# that turns the call's output into an answer made of plain arrays.
Prepare = Callable[..., tuple[Callable[[], Any], Callable[[Any], Any]]]
# Takes (X, answer, reference answer). Returns how they differ, or None if they agree.
Compare = Callable[[Array, Any, Any], str | None]

PEER_TIMEOUT_SECONDS = 300
THREADS = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()


@dataclass(frozen=True)
class Peer:
    package: str  # the name on PyPI
    prepare: Prepare
    caveat: str | None = None  # why it never counts as giving the same answer
    program: str | None = None  # what must be on the path, if it is no Python package

    def version(self) -> str | None:
        """Its version, empty for a program, or None if it is not installed."""
        if self.program:
            return "" if shutil.which(self.program) else None
        return next((found.version for found in metadata.distributions(name=self.package)), None)


@dataclass
class Result:
    name: str
    times: list[float]
    memory: int | None
    answer: Any = field(repr=False)
    vector_level: str | None
    difference: str | None = None

    @property
    def best(self) -> float:
        return min(self.times)


@dataclass
class Race:
    work: str
    target: str
    coterie: Result
    avx2: Result | None
    peers: list[Result] = field(default_factory=list)
    absent: dict[str, str] = field(default_factory=dict)  # package: reason
    versions: dict[str, str] = field(default_factory=dict)
    checked: bool = False


@dataclass
class Growth:
    work: str
    rows: int
    small: Result
    large: Result


def measure(
    name: str,
    prepare: Prepare,
    X: Array,
    params: dict[str, Any],
    *,
    timeout: float | None = None,
    **variables: str,
) -> Result:
    """Time one contender in a process of its own, with extra environment `variables`."""
    # The two OpenBLAS overrides would hold the peers below the processor's speed.
    env = {
        k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    }
    for pool in ("OMP", "OPENBLAS", "MKL", "RAYON", "PARLAY", "NUMBA"):
        env[f"{pool}_NUM_THREADS"] = str(THREADS)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job").write_bytes(pickle.dumps((prepare, X, params)))
        subprocess.run(
            [sys.executable, "-m", "benches.worker", folder],
            cwd=Path(__file__).parent.parent,
            env=env | variables,
            timeout=timeout,
            check=True,
        )
        return Result(name, *pickle.loads(Path(folder, "result").read_bytes()))


def run_race(
    work: str,
    X: Array,
    coterie: Prepare,
    peers: Sequence[Peer],
    compare: Compare,
    target: str,
    params: dict[str, Any],
) -> Race:
    """Race coterie against `peers`. The first peer's answer is the reference."""
    native = measure("coterie", coterie, X, params)
    avx2 = None
    if native.vector_level and "512" in native.vector_level:
        avx2 = measure("coterie at AVX2", coterie, X, params, COTERIE_SIMD="avx2")
    race = Race(work, target, native, avx2)

    for peer in peers:
        try:
            if (version := peer.version()) is None:
                raise metadata.PackageNotFoundError(peer.package)
            race.versions[peer.package] = version
            result = measure(peer.package, peer.prepare, X, params, timeout=PEER_TIMEOUT_SECONDS)
        except metadata.PackageNotFoundError:
            race.absent[peer.package] = "not installed"
        except subprocess.TimeoutExpired:
            race.absent[peer.package] = f"stopped after {PEER_TIMEOUT_SECONDS} s"
        except subprocess.CalledProcessError as error:
            race.absent[peer.package] = f"failed with exit status {error.returncode}"
        else:
            result.difference = peer.caveat
            race.peers.append(result)
        if not race.peers:
            pytest.skip(f"the reference, {peer.package}: {race.absent[peer.package]}")

    results = [native, *([avx2] if avx2 else []), *race.peers]
    if race.peers:
        race.checked = True
        for result in results:
            result.difference = result.difference or compare(X, result.answer, race.peers[0].answer)
    for result in results:
        result.answer = None  # races are kept until the session ends
    return race
