"""Promises on running: threads, fork, Ctrl-C, vector levels and the progress bar."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal

from tests.support import answer, assert_same_fit

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")


def test_many_threads_fit_the_same_rows_at_once(subject):
    expected, X = subject.on_cloud(8000, 3)
    expected.fit(X)
    with ThreadPoolExecutor(8) as pool:
        for model in pool.map(lambda _: subject.on_cloud(8000, 3)[0].fit(X), range(8)):
            assert_same_fit(model, expected)


def test_many_threads_share_one_model(subject):
    model, X = subject.on_cloud(8000, 3)
    expected = answer(subject.on_cloud(8000, 3)[0].fit(X), X)
    model.fit(X)
    sizes = [8000, 1, 100] * 16
    with ThreadPoolExecutor(12) as pool:
        for found in pool.map(lambda size: answer(model, X[:size]), sizes):
            assert_array_equal(found, expected[: len(found)])


@posix_only
def test_forked_children_get_the_parents_result(subject, in_child):
    assert in_child("fork", subject.cls.__name__) == []


@posix_only
def test_the_gil_is_released_and_ctrl_c_ends_a_fit(subject, in_child):
    assert in_child("interrupt", subject.cls.__name__) == ["interrupted"]


def test_same_bits_at_every_vector_level(subject, in_child):
    levels = ["baseline", "avx2", "avx512"]
    runs = [in_child("digests", subject.cls.__name__, level) for level in levels]
    best = levels.index(runs[-1][0])
    assert [run[0] for run in runs] == [levels[min(at, best)] for at in range(3)]
    for run in runs[1:]:
        assert run[1:] == runs[0][1:]


@pytest.mark.needs("verbose")
def test_verbose_shows_a_bar_and_changes_nothing(subject, capfd):
    X = subject.rows()
    quiet = subject.make().fit(X)
    assert capfd.readouterr() == ("", "")
    model = subject.make(verbose=1).fit(X)
    printed = capfd.readouterr()
    assert printed.out == ""
    assert f"{subject.cls.__name__}: 100%" in printed.err
    assert_same_fit(model, quiet)
    model.get_shape(0) if hasattr(model, "biclusters_") else answer(model, X)
    assert capfd.readouterr() == ("", "")
