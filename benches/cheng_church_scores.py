"""Cheng and Church's experiment on the yeast matrix, beside ELKI.

`python -m benches.cheng_church_scores ELKI_JAR` needs Java and `COTERIE_DATA`. ELKI takes minutes,
so it runs once, on its own clock, which leaves out starting Java and reading the file. It does not
print the columns of a bicluster, so its scores are those that it reports.
"""

import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from . import data
from .data import Array

DELTA, ALPHA, COUNT = 300, 1.2, 100


def run_elki(X: Array, jar: str) -> tuple[float, Array, Array]:
    """Seconds, and the score and the cells of each bicluster."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(rows := Path(folder, "rows"), X)
        # Java 17 rejects the index in the jar of ELKI 0.7.1.
        command = ["java", "-Djdk.net.URLClassPath.enableJarIndex=false", "-cp", jar]
        command += ["de.lmu.ifi.dbs.elki.application.KDDCLIApplication", "-dbc.in", str(rows)]
        command += f"""-algorithm clustering.biclustering.ChengAndChurch -time -verbose
            -chengandchurch.delta {DELTA} -chengandchurch.alpha {ALPHA} -chengandchurch.n {COUNT}
            -distribution.min {X.min()} -distribution.max {X.max()} -distribution.random 0
            -evaluator NoAutomaticEvaluation -resulthandler DiscardResultHandler""".split()
        log = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)

    def numbers(label: str) -> Array:
        return np.array(re.findall(rf"{label}: (\S+)", log), float)

    cells = numbers("Number of rows") * numbers("Number of columns")
    return numbers("ChengAndChurch.runtime")[0] / 1000, numbers(r"Score of bicluster \d+"), cells


def run_coterie(X: Array, **settings: Any) -> tuple[float, Array, Array]:
    """The same, as the mean time and all the biclusters of five seeds."""
    from coterie import ChengChurch

    model = ChengChurch(COUNT, delta=DELTA, alpha=ALPHA, **settings)
    started = time.perf_counter()
    fits = [model.set_params(random_state=seed).fit(X).biclusters_ for seed in range(5)]
    seconds = (time.perf_counter() - started) / len(fits)
    found = [bicluster for fit in fits for bicluster in fit]
    return seconds, np.array([own.score for own in found]), np.array([own.size for own in found])


def show(name: str, seconds: float, scores: Array, cells: Array) -> None:
    figures = f"{scores.mean():.0f} | {np.median(scores):.0f} | {(scores <= DELTA).mean():.0%}"
    print(f"| {name} | {seconds:.3g} s | {figures} | {cells.mean():.0f} |", flush=True)


def main(jars: list[str]) -> None:
    X = data.real("genes/yeast_tavazoie", 17)
    print("| | Time | Mean score | Median score | Within delta | Mean cells |")
    print("|---|---|---|---|---|---|")
    show("coterie", *run_coterie(X))
    show("coterie, `inverted_rows=True`", *run_coterie(X, inverted_rows=True))
    show("coterie, `fill=False`", *run_coterie(X, fill=False))
    for jar in jars:
        show("ELKI", *run_elki(X, jar))
    if jars:
        print(f"\nJava used {resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime:.0f} s of CPU.")


if __name__ == "__main__":
    main(sys.argv[1:])
