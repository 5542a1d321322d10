"""AutoClass against the same search with its passes in NumPy, and against AutoClass C.

A table is its numbers, then its codes, with NaN for blanks, and the true class last. An answer is
the labels.
"""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from . import data
from .harness import Peer

LEVELS = 6


def planted(n, n_numbers, n_words, groups, *, signal=1.0):
    rng = np.random.default_rng(0)
    truth = rng.choice(groups, n, p=rng.dirichlet(np.full(groups, 8.0)))
    centres = rng.normal(0, 2 * signal, (groups, n_numbers))
    typical = rng.integers(LEVELS, size=(groups, n_words))[truth]
    is_typical = rng.random((n, n_words)) < 0.6 * signal
    codes = np.where(is_typical, typical, rng.integers(LEVELS, size=(n, n_words)))
    X = np.hstack([rng.normal(centres[truth]), codes])
    X[rng.random(X.shape) < 0.03] = np.nan
    return np.column_stack([X, truth if signal else 0 * truth])


class NumpyRows:
    """The core's passes as two products with one matrix of moments and indicators."""

    def __init__(self, numbers, states, n_states, weights, job):
        values, self.width = np.nan_to_num(numbers), len(numbers)
        indicators = np.zeros((n_states, numbers.shape[1]))
        np.put_along_axis(indicators, states.astype(int), 1, axis=0)
        self.design = np.vstack([~np.isnan(numbers), values, values**2, indicators])

    def joint(self, model):
        means, sharpness, peaks = np.moveaxis(model[1], 2, 0)
        slopes = [peaks - sharpness * means**2, 2 * sharpness * means, -sharpness, model[2]]
        joint = np.hstack(slopes) @ self.design
        joint += model[0][:, None]
        return joint

    def classify(self, model, job):
        return self.joint(model).argmax(axis=0), None

    def expect(self, model, job):
        shares, means = self.joint(model), model[1][..., 0]
        shares -= (best := shares.max(axis=0))
        np.exp(shares.clip(-460, out=shares), out=shares)
        shares /= (total := shares.sum(axis=0))
        known, first, second, counts = np.hsplit(shares @ self.design.T, self.width * np.r_[1:4])
        about_means = [known, first - known * means, second - (2 * first - known * means) * means]
        moments = np.stack(about_means, axis=2).reshape(len(means), -1)
        fits = shares @ (best + np.log(total))
        return np.column_stack([shares.sum(axis=1), fits, moments, counts])


def coterie(X, n_numbers, predicts=False, **params):
    from coterie import AutoClass

    types = ["interval"] * n_numbers + ["nominal"] * (X.shape[1] - 1 - n_numbers)
    model, X = AutoClass(types=types, random_state=0, **params), np.asfortranarray(X[:, :-1])
    return partial(model.fit(X[:2000]).predict if predicts else model.fit_predict, X), np.array


def in_numpy(prepare, X, **params):
    from coterie import _core

    _core.ClassRows = NumpyRows
    return prepare(X, **params)


def autoclass_c(X, n_numbers):
    """Fifty tries at its defaults. The time includes reading the rows as text."""
    folder, width = tempfile.TemporaryDirectory(), X.shape[1] - 1
    kinds = ["real location {} error 0.001"] * n_numbers
    kinds += [f"discrete nominal {{}} range {LEVELS}"] * (width - n_numbers)
    header = ["num_db2_format_defs 2", f"number_of_attributes {width}", "separator_char ','"]
    normals = " ".join(map(str, range(n_numbers)))
    files = {
        "db2": [",".join(f"{value:g}" for value in row).replace("nan", "?") for row in X[:, :-1]],
        "hd2": header + [f"{at} " + kind.format(f'"c{at}"') for at, kind in enumerate(kinds)],
        "model": ["model_index 0 2", f"single_normal_cm {normals}", "single_multinomial default"],
        "s-params": ["max_n_tries = 50", "interactive_p = false", "break_on_warnings_p = false"],
        "r-params": [
            'report_mode = "data"',
            'report_type = "xref_case"',
            "break_on_warnings_p = false",
        ],
    }
    for suffix, lines in files.items():
        Path(folder.name, f"t.{suffix}").write_text("\n".join([*lines, ""]))

    def run(mode, *suffixes):
        command = ["autoclass", mode, *(f"./t.{suffix}" for suffix in suffixes)]
        subprocess.run(command, cwd=folder.name, input=b"y\n", capture_output=True, check=True)

    def search():
        # It will not start again over the results of an earlier search.
        for suffix in ("search", "results-bin", "log"):
            Path(folder.name, f"t.{suffix}").unlink(missing_ok=True)
        run("-search", "db2", "hd2", "model", "s-params")

    def labels(_):
        run("-reports", "results-bin", "search", "r-params")
        lines = Path(folder.name, "t.case-data-1").read_text().splitlines()
        return np.array([int(line.split()[1]) for line in lines if line.strip()[:1].isdigit()])

    return search, labels


def as_near_the_truth(X, answer, reference):
    from coterie.metrics import adjusted_rand_score

    gap = adjusted_rand_score(X[:, -1], answer) - adjusted_rand_score(X[:, -1], reference)
    return None if gap > -0.02 else f"adjusted Rand index {gap:+.2f}"


NUMPY = Peer("numpy", partial(in_numpy, coterie))
C = Peer("AutoClass C", autoclass_c, program="autoclass")

ROWS = {  # rows, numbers, words and classes; signal; peers; parameters
    "500 x (3 + 5), 4 classes": ((500, 3, 5, 4), 1, [NUMPY, C], {}),
    "3k x (6 + 8), 8 classes": ((3000, 6, 8, 8), 1, [NUMPY, C], {}),
    "30k x (6 + 8), 12 classes": ((30_000, 6, 8, 12), 1, [NUMPY], {}),
    "10k x (6 + 8), no structure": ((10_000, 6, 8, 2), 0, [NUMPY], {}),
    "2k x (100 + 100), 8 classes": ((2000, 100, 100, 8), 0.4, [NUMPY], {}),
    "500k x (6 + 8), k=12, one try of 10 + 10 rounds": (
        (500_000, 6, 8, 12),
        1,
        [NUMPY],
        {"n_clusters": 12, "n_init": 1, "max_iter": 10, "tol": 0},
    ),
    "`predict` 500k x (6 + 8), 12 classes": ((500_000, 6, 8, 12), 1, [NUMPY], {"predicts": True}),
}


@pytest.mark.parametrize("work", ROWS)
def test_autoclass(bench, work):
    shape, signal, peers, params = ROWS[work]
    X, params = planted(*shape, signal=signal), params | {"n_numbers": shape[1]}
    bench.race(f"AutoClass {work}", X, coterie, peers, as_near_the_truth, **params)


def coterie_on_frame(X):
    from coterie import AutoClass

    return partial(AutoClass(random_state=0).fit_predict, X), np.array


def test_autoclass_on_adult(bench):
    X = pytest.importorskip("pandas").read_csv(data.real_path("tables/adult")).iloc[:, :-1]
    work = "AutoClass on adult, 48,842 x (6 + 8), in pandas"
    bench.race(work, X, coterie_on_frame, [], as_near_the_truth, target="60 s")
