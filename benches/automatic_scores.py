"""Prints how well `coterie.cluster` does with no parameters.

Run it as `python -m benches.automatic_scores [shapes] [tables] [generated] [structureless]`; the
first two read `$COTERIE_DATA`. Rows that a set calls noise are not scored, and each row that
`cluster` calls noise is scored as a cluster of its own.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import coterie
from coterie import datasets
from coterie.metrics import adjusted_rand_score

from .report import table


def real(folder):
    for path in sorted(Path(os.environ["COTERIE_DATA"], folder).glob("*.csv.gz")):
        if not path.name.startswith("birch"):
            frame = pd.read_csv(path)
            yield path.name.removesuffix(".csv.gz"), frame.iloc[:, :-1], frame.iloc[:, -1]


def blobs(rng, n_rows, width, count, apart=6.0):
    """Unit Gaussians of unequal sizes; the two closest centres are `apart`."""
    centres = rng.normal(size=(count, width))
    centres *= apart / coterie.distance.pdist(centres).min()
    truth = rng.choice(count, n_rows, p=rng.dirichlet(np.full(count, 8)))
    return centres[truth] + rng.normal(size=(n_rows, width)), truth


def words(rng, truth, width, loyalty):
    """Each cell is its group's word with the chance `loyalty`, and otherwise any of five."""
    own = rng.integers(5, size=(truth.max() + 1, width))[truth]
    codes = np.where(rng.random(own.shape) < loyalty, own, rng.integers(5, size=own.shape))
    return pd.DataFrame({f"word{at}": np.array(list("abcde"))[codes[:, at]] for at in range(width)})


def customers(rng, n_rows, count=4):
    """An identifier, unlike units, a skewed amount, a date, words, blanks and wild values."""
    X, truth = blobs(rng, n_rows, 4, count, apart=5.0)
    X /= X.std(axis=0)
    frame = words(rng, truth, 3, 0.7).assign(
        customer=np.char.add("c", np.arange(n_rows).astype(str)),
        age=np.where(rng.random(n_rows) < 0.05, np.nan, np.round(45 + 10 * X[:, 0])),
        spend=np.round(np.exp(5 + 1.2 * X[:, 1]), 2),
        height=np.where(rng.random(n_rows) < 0.002, 999, 1.7 + 0.1 * X[:, 2]),
        joined=np.datetime64("2020-01-01") + (300 * X[:, 3]).astype("m8[D]"),
        channel=rng.choice(["web", "shop"], n_rows),
    )
    return frame, truth


def generated(seed=0):
    rng = np.random.default_rng(seed)
    for shape in [
        (60, 2, 3),
        (300, 1, 3),
        (500, 5, 5),
        (3000, 3, 20),
        (2000, 16, 8),
        (200, 50, 4),
        (5000, 384, 30),
        (50_000, 8, 10),
    ]:
        yield "{} x {}, {} blobs".format(*shape), *blobs(rng, *shape, apart=6 + shape[1] / 50)
    yield "2000 x 4, 4 touching blobs", *blobs(rng, 2000, 4, 4, apart=3.5)
    X, truth = blobs(rng, 1500, 3, 4)
    yield "Sheared blobs", X @ rng.normal(size=(3, 3)), truth
    yield "Blobs in unlike units", X * [1, 1000, 0.001], truth
    yield "Blobs and 8 idle columns", np.c_[X, X.std() * rng.normal(size=(1500, 8))], truth
    yield "Blobs, a fifth blank", np.where(rng.random(X.shape) < 0.2, np.nan, X), truth
    for n_rows, noise in (200, 0.05), (1000, 0.1), (20_000, 0.1):
        yield f"{n_rows} in moons", *datasets.make_moons(n_rows, noise=noise, random_state=seed)
    for n_rows in 300, 3000:
        yield (
            f"{n_rows} in rings",
            *datasets.make_circles(n_rows, noise=0.05, factor=0.5, random_state=seed),
        )
    yield "2000 in spirals", *datasets.make_spirals(2000, random_state=seed)
    for n_rows in 300, 5000:
        yield f"{n_rows} customers", *customers(rng, n_rows)
        truth = rng.integers(4, size=n_rows)
        yield f"{n_rows} x 10 words", words(rng, truth, 10, 0.7), truth


def structureless(seed=0):
    rng = np.random.default_rng(seed)
    for n in 50, 200, 2000, 20_000:
        for width in 1, 2, 5, 40:
            shape = n, width
            yield f"uniform {shape}", rng.random(shape)
            yield f"correlated {shape}", rng.normal(size=shape) @ rng.normal(size=(width, width))
            yield f"skewed {shape}", rng.lognormal(size=shape) * rng.lognormal(size=(n, 1))
            yield f"heavy-tailed {shape}", rng.standard_t(3, shape)
            yield f"counts {shape}", rng.poisson(3, shape)
        frame = words(rng, np.zeros(n, int), 6, 0.3)
        yield f"words {n}", frame
        size = rng.normal(size=n)
        yield (
            f"mixed {n}",
            frame.assign(
                age=np.round(40 + 8 * size),
                spend=np.exp(size + rng.normal(size=n) / 2),
                claims=rng.exponential(size=n) * (rng.random(n) < 0.3),
                flag=rng.integers(2, size=n),
            ),
        )


def score(name, X, truth):
    start = time.perf_counter()
    labels = coterie.cluster(X).labels
    seconds, truth = time.perf_counter() - start, np.asarray(truth)
    scored, alone = truth != -1, np.where(labels < 0, len(labels) + np.arange(len(labels)), labels)
    index = adjusted_rand_score(truth[scored], alone[scored])
    return [name, len(set(truth[scored])), labels.max() + 1, index, seconds]


if __name__ == "__main__":
    for part in sys.argv[1:] or ["shapes", "tables", "generated", "structureless"]:
        if part == "structureless":
            found = {name: coterie.cluster(X).has_clusters for name, X in structureless()}
            wrong = [name for name, has_clusters in found.items() if has_clusters]
            print(f"Clusters in {len(wrong)} of {len(found)} tables without any: {wrong}")
            continue
        rows = [score(*each) for each in (generated() if part == "generated" else real(part))]
        cells = [[*map(str, row[:3]), f"{row[3]:z.2f}", f"{row[4]:.1f}"] for row in rows]
        cells.append(["Mean", "", "", f"{np.mean([row[3] for row in rows]):.3f}", ""])
        print(table("Set | Classes | Clusters | Adjusted Rand index | Seconds", cells))
