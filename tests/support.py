"""Comparing results, reading real data, and running code in a new process."""

import copy
import functools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from coterie.pattern import Biclusters
from coterie.pattern._family import Biclusterer

ROOT = Path(__file__).parent.parent

#: Seconds after which a child process counts as hung.
PATIENCE = 60


#: Kilometres between Bari, Florence, Milan, Naples, Rome and Turin, as a condensed matrix.
CITIES = [662, 877, 255, 412, 996, 295, 468, 268, 400, 754, 564, 138, 219, 869, 669]


def lehmer_table(seed, rows, columns, levels):
    """The table that reference/tables.R makes."""
    draws = [seed := seed * 48271 % 2147483647 for _ in range(rows * columns)]
    return np.reshape(draws, (rows, columns)) % levels


def by_first_row(labels):
    """Labels renumbered in order of appearance. Noise stays -1."""
    numbers = {-1: -1}
    return [numbers.setdefault(label, len(numbers) - 1) for label in np.asarray(labels).tolist()]


def assert_same_partition(found, expected):
    np.testing.assert_array_equal(by_first_row(found), by_first_row(expected))


def flat_biclusters(found):
    """One array that is equal only for equal biclusters."""
    lists = found._rows, found._columns
    return np.concatenate([part for each in lists for part in (each.ends, each.members)])


def answer(model, X):
    """What a fitted model says of rows. Biclusters belong to one matrix, so they are found anew."""
    if isinstance(model, Biclusterer) and not hasattr(model, "predict"):
        model._check_fitted()
        return flat_biclusters(copy.copy(model).fit(X).biclusters_)
    return model.predict(X) if hasattr(model, "predict") else np.asarray(model.transform(X))


def fitted_bits(model):
    """The public numeric results of a fit, in a form that is equal only if every bit is."""
    values = {
        name: flat_biclusters(value) if isinstance(value, Biclusters) else np.asarray(value)
        for name, value in vars(model).items()
        if name[-1] == "_"
    }
    bits = {
        name: (value.shape, value.dtype.str, value.tobytes())
        for name, value in values.items()
        if value.dtype != object
    }
    assert bits, "the model is not fitted"
    return bits


def assert_same_fit(found, expected):
    found, expected = fitted_bits(found), fitted_bits(expected)
    differing = [name for name in found | expected if found.get(name) != expected.get(name)]
    assert not differing


def real_path(name):
    """`$COTERIE_DATA/<name>.csv.gz`."""
    if not (folder := os.environ.get("COTERIE_DATA")):
        pytest.skip("set COTERIE_DATA to the folder of real data sets")
    return Path(folder, f"{name}.csv.gz")


def real_table(name):
    """A real data set as a pandas table."""
    import pandas as pd

    return pd.read_csv(real_path(name))


@functools.cache
def real(name, columns):
    """The first columns of a real data set."""
    rows = np.loadtxt(real_path(name), delimiter=",", skiprows=1, usecols=range(columns))
    rows.flags.writeable = False
    return rows


def python(*arguments, cwd=ROOT, **environment):
    """What a new interpreter prints. It must succeed."""
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
