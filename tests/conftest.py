import numpy as np
import pytest

pytest.register_assert_rewrite("tests.support", "tests.command")

from tests.estimators import SUBJECTS  # noqa: E402

#: PySpark says this of itself; coterie gives it only Arrow batches.
_SPARK_ON_PANDAS = "ignore:PySpark does not yet fully support pandas:FutureWarning"


def pytest_generate_tests(metafunc):
    """Runs a test that takes `subject` on each estimator that has what its `needs` mark names."""
    if "subject" not in metafunc.fixturenames:
        return
    needs = [name for mark in metafunc.definition.iter_markers("needs") for name in mark.args]
    cases = []
    for name, subject in SUBJECTS.items():
        if all(has(subject, need) for need in needs):
            reason = subject.profile.exceptions.get(metafunc.function.__name__)
            marks = [pytest.mark.skip(reason=f"{name}: {reason}")] if reason else []
            cases.append(pytest.param(subject, id=name, marks=marks))
    metafunc.parametrize("subject", cases)


def has(subject, need):
    if need == "sample_weight":
        return subject.takes_weights
    return hasattr(subject.cls, need) or subject.takes(need)


def pytest_runtest_setup():
    """A fit without `random_state` draws from NumPy's generator, and no test may pass by luck."""
    np.random.seed(0)  # noqa: NPY002


def pytest_itemcollected(item):
    """A warning that no test expects is a failure. The benchmarks' peers are free to warn."""
    item.add_marker(pytest.mark.filterwarnings("error", _SPARK_ON_PANDAS), append=False)
