"""match_labels, against SciPy's assignment."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment

from coterie import match_labels
from tests.support import assert_same_partition


@pytest.mark.parametrize("seed", range(12))
def test_keeps_as_many_rows_as_scipy(seed):
    rng = np.random.default_rng(seed)
    for _ in range(15):
        n, (k, m) = rng.choice([5, 60, 3000]), rng.integers(1, 40, 2)
        reference = rng.integers(-1, m, n)
        follows = rng.integers(-1, k, m + 1)[reference]
        labels = np.where(rng.random(n) < rng.random(), follows, rng.integers(-1, k, n))
        table = np.zeros((k + 1, m + 1))
        np.add.at(table, (labels + 1, reference + 1), 1)
        best = table[1:, 1:][linear_sum_assignment(table[1:, 1:], maximize=True)].sum()

        matched = match_labels(labels, reference)
        assert ((matched == reference) & (reference >= 0)).sum() == best
        assert_same_partition(matched, labels)


def test_beats_the_greedy_choice():
    labels, reference = np.repeat([[0, 0, 1], [0, 1, 0]], [5, 4, 4], axis=1)
    assert match_labels(labels, reference).tolist() == [1] * 9 + [0] * 4


def test_a_label_that_has_gone_is_not_used_again():
    assert match_labels([0, 0, 0, 1, 1], [3, 3, 7, -1, -1]).tolist() == [3, 3, 3, 8, 8]


def test_undoes_a_renumbering_of_many_clusters():
    reference = np.arange(15_000) // 3
    labels = np.random.default_rng(0).permutation(5000)[reference]
    np.testing.assert_array_equal(match_labels(labels, reference), reference)


def test_words():
    reference = pd.Series(["old", "old", "young", "young", "young"])
    assert match_labels([1, 1, 0, 0, 2], reference).tolist() == ["old", "old", "young", "young", 2]
    assert match_labels(["b", "a"], [0.0, 1.0]).tolist() == [0, 1]


def test_only_noise_and_no_rows():
    assert match_labels([-1, -1], [0, 1]).tolist() == [-1, -1]
    assert match_labels([4, 5], [-1, -1]).tolist() == [0, 1]
    assert match_labels([], []).tolist() == []


def test_bad_input():
    with pytest.raises(ValueError, match="labels has 2 values, but reference has 3"):
        match_labels([0, 1], [0, 1, 1])
    with pytest.raises(ValueError, match="row 1 of reference is blank"):
        match_labels([0, 1], [0, None])
