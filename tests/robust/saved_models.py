"""Loads well-formed files with one thing wrong, and uses the model. See tests/saved/mutation.py.

Run it as ``python -m tests.robust.saved_models [NAME ...]``.
"""

import functools

from tests.estimators import SUBJECTS
from tests.robust import driver
from tests.saved import models, mutation


@functools.cache
def fitted(name):
    subject = SUBJECTS[name]
    return [(models.fit(subject, params, X), X) for _, params, X in models.cases(subject)]


def run(case):
    model, X = case.rng.choice(fitted(case.name))
    found = list(mutation.faults(model, X, 1, case.number))
    assert not found, found[0]


if __name__ == "__main__":
    driver.main(run, SUBJECTS, 10)
