"""The sequential engine under competitive learning and the online map."""

import numpy as np
import pytest

from coterie import _core

JOB = (None, None, None)


def naive_pass(X, weights, units, wins, order, rate, rule):
    units, wins = units.astype(float), wins.copy()
    is_map = isinstance(rule[0], tuple)
    leak, frequency, binary = (0, False, False) if is_map else rule
    for step, row in enumerate(order):
        x, weight, done = X[row].astype(float), weights[row], step / len(order)
        if weight == 0 or (binary and not x.any()):
            continue
        distances = 1 - units @ x if binary else np.linalg.norm(units - x, axis=1)
        winner = np.argmin(distances * (wins + 1) if frequency else distances)
        wins[winner] += weight
        shares = np.full(len(units), float(leak))
        if is_map:
            shape, hexagonal, (first, last) = rule
            down, across = np.divmod(np.arange(len(units)), shape[1])
            places = across + 1j * down
            if hexagonal:
                places = across + down % 2 / 2 + 1j * down * 0.75**0.5
            radius = first * (last / first) ** done
            shares = np.exp(-(abs(places - places[winner]) ** 2) / (2 * radius**2))
        shares[winner] = 1
        if rate is None:
            shares *= weight / wins[winner]
        else:
            shares *= 1 - (1 - rate[0] * (rate[1] / rate[0]) ** done) ** weight
        units += shares[:, None] * ((x / x.sum() if binary else x) - units)
    return units, wins


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (7, 1), (3, 3), (4, 6), (13, 12)])
@pytest.mark.parametrize("width", [1, 3, 8, 21])
@pytest.mark.parametrize("rate", [(0.6, 0.05), None])
def test_a_pass_is_the_naive_one(shape, width, rate):
    rng, k = np.random.default_rng(width), shape[0] * shape[1]
    X = rng.normal(size=(40, width)).round(1)
    X = np.asfortranarray(X, "f4") if width == 3 else X
    weights = rng.choice([0, 0.5, 1, 1, 3], 40)
    # Repeated units tie until one of them has moved.
    state = rng.normal(size=(k, width))[rng.integers(k, size=k)], rng.integers(3, size=k) * 1.0
    order = rng.integers(40, size=60, dtype=np.uint32)
    rules = [(0.0, False, False), (0.05, False, False), (0.0, True, False)]
    for rule in [*rules, (shape, False, (4.0, 0.3)), (shape, True, (4.0, 0.3))]:
        units, wins = _core.online_pass((X, weights), state, order, rate, rule, JOB)
        expected = naive_pass(X, weights, *state, order, rate, rule)
        np.testing.assert_allclose(units, expected[0], atol=1e-7)
        np.testing.assert_array_equal(wins, expected[1])


@pytest.mark.parametrize("rule", [(0.0, False, True), (0.05, False, True), (0.0, True, True)])
def test_a_binary_pass_is_the_naive_one(rule):
    rng = np.random.default_rng(0)
    X, state = (rng.random((200, 14)) < 0.2) * 1.0, (rng.dirichlet([1] * 14, 11), np.zeros(11))
    units, wins = _core.online_pass((X, None), state, None, (0.5, 0.1), rule, JOB)
    expected = naive_pass(X, np.ones(200), *state, range(200), (0.5, 0.1), rule)
    np.testing.assert_allclose(units, expected[0], atol=1e-12)
    np.testing.assert_array_equal(wins, expected[1])
    assert wins.sum() == X.any(axis=1).sum() < 200


def test_a_seed_visits_every_row_once_in_its_own_order():
    def last_shares(seed):
        data, state = (np.eye(30), None), (np.zeros((1, 30)), np.zeros(1))
        return _core.online_pass(data, state, seed, (0.5, 0.5), (0.0, False, False), JOB)[0][0]

    np.testing.assert_array_equal(np.sort(last_shares(1)), 0.5 ** np.arange(30, 0, -1))
    assert (last_shares(1) == last_shares(1)).all()
    assert (last_shares(1) != last_shares(2)).any()


def test_a_shuffle_lists_rows_in_proportion_to_their_weights():
    data, state = (np.eye(4), np.array([6.0, 0, 1, 2])), (np.eye(4), np.zeros(4))
    wins = [
        _core.online_pass(data, state, seed, (0.5, 0.1), (0.0, False, False), JOB)[1]
        for seed in range(300)
    ]
    assert set(map(tuple, wins)) == {(6, 0, 3, 0), (6, 0, 0, 3)}
    np.testing.assert_allclose(np.mean(wins, axis=0), data[1], atol=0.25)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"order": np.array([3], np.uint32)}, "order names a row"),
        ({"state": (np.eye(2), np.zeros(2))}, "2 columns, not 3"),
        ({"state": (np.eye(3), np.zeros(2))}, "wins must be"),
        ({"rate": (0.5, 0.0)}, "learning_rate"),
        ({"rule": ((2, 2), False, (1.0, 1.0))}, "shape"),
        ({"rule": ((3, 1), False, (1.0, np.nan))}, "radius"),
    ],
)
def test_bad_arguments_are_refused(change, message):
    good = {"state": (np.eye(3), np.zeros(3)), "order": 0, "rate": None, "rule": (0, False, False)}
    with pytest.raises(ValueError, match=message):
        _core.online_pass((np.eye(3), None), job=JOB, **good | change)
