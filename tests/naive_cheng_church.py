"""Cheng and Church's method in plain NumPy, with every mean found anew at every step."""

import numpy as np

TIE = 1e-10
WORD = 2**64


def uniforms(seed):
    """The core's random numbers: xoshiro256++, seeded by SplitMix64."""

    def split_mix(state, step):
        z = (state + step * 0x9E3779B97F4A7C15) % WORD
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % WORD
        z = (z ^ z >> 27) * 0x94D049BB133111EB % WORD
        return z ^ z >> 31

    def rotated(word, by):
        return (word << by | word >> 64 - by) % WORD

    a, b, c, d = (split_mix(split_mix(seed, 1), step) for step in range(1, 5))
    while True:
        yield ((rotated((a + d) % WORD, 23) + a) % WORD >> 11) / 2**53
        a, b, c, d = a ^ d ^ b, b ^ c ^ a, c ^ a ^ (b << 17) % WORD, rotated(d ^ b, 45)


def squares(block):
    centred = block - block.mean(axis=1, keepdims=True)
    return (centred - centred.mean(axis=0)) ** 2


def shrink(X, members, delta, alpha=1.2, least=(2, 2)):
    """Deletes from `members`, the rows and the columns. Returns whether it got within `delta`."""

    def scores():
        squared = squares(X[np.ix_(*members)])
        return squared.mean(), (squared.mean(axis=1), squared.mean(axis=0))

    def delete_many(side):
        score, own = scores()
        stays = own[side] <= alpha * (1 + TIE) * score
        is_allowed = stays.sum() >= least[side] and (side == 0 or len(stays) >= 100)
        if is_deleting := score > delta and is_allowed and not stays.all():
            members[side] = members[side][stays]
        return is_deleting

    while delete_many(0) | delete_many(1):
        pass
    while (found := scores())[0] > delta:
        own = found[1]
        if not (sides := [side for side in (0, 1) if len(members[side]) > least[side]]):
            return False
        side = max(sides, key=lambda side: own[side].max() * (1 - TIE * side))
        worst = np.argmax(own[side] >= own[side].max() * (1 - TIE))
        members[side] = np.delete(members[side], worst)
    return True


def drop_missing(X, members, least):
    while (holes := np.isnan(X[np.ix_(*members)])).any():
        if not (sides := [side for side in (0, 1) if len(members[side]) > least[side]]):
            return False
        side = max(sides, key=lambda side: holes.mean(axis=1 - side).max())
        counts, quota = holes.sum(axis=1 - side), -((least[side] - len(members[side])) // 16)
        members[side] = np.delete(members[side], np.flatnonzero(counts == counts.max())[:quota])
    return True


def grow(X, members, signs, inverted_rows, floor):
    def bar():
        return max(squares((signs[:, None] * X)[np.ix_(*members)]).mean(), floor) * (1 + TIE)

    size = None
    while size != (size := len(members[0]) + len(members[1])):
        rows = (signs[:, None] * X)[members[0]]
        centred = rows - rows[:, members[1]].mean(axis=1, keepdims=True)
        members[1] = np.union1d(members[1], np.flatnonzero(centred.var(axis=0) <= bar()))
        centred = X[:, members[1]] - X[:, members[1]].mean(axis=1, keepdims=True)
        effects, most = (signs[:, None] * centred)[members[0]].mean(axis=0), bar()
        for sign in (1, -1)[: 1 + inverted_rows]:
            fitting = np.flatnonzero(((sign * centred - effects) ** 2).mean(axis=1) <= most)
            signs[np.setdiff1d(fitting, members[0])] = sign
            members[0] = np.union1d(members[0], fitting)


def cheng_church(X, count, delta, draws, alpha=1.2, least=(2, 2), inverted_rows=False, fill=True):
    """The rows, columns, inverted marks and score of each. `draws(n)` gives n numbers below 1."""
    low, high = np.nanmin(X), np.nanmax(X)
    masked, is_covered, found, failures = X.copy(), np.zeros(X.shape, bool), [], 0
    masked.T[np.isnan(X.T)] = low + (high - low) * draws(np.isnan(X).sum())
    while len(found) < count and failures < 10:
        members, signs = [np.arange(n) for n in X.shape], np.ones(len(X))
        if is_found := (
            shrink(masked, members, delta, alpha, least)
            and drop_missing(X, members, least)
            and shrink(X, members, delta, alpha, least)
        ):
            for floor in (1e-24, delta)[: 1 + fill]:
                grow(X, members, signs, inverted_rows, floor)
        (rows, columns), cells = members, np.ix_(*members)
        noise = draws(len(rows) * len(columns)).reshape(len(columns), -1).T
        masked[cells] = low + (high - low) * noise
        failures += 1
        if is_found and not is_covered[cells].all():
            is_covered[cells], failures = True, 0
            score = squares(signs[rows, None] * X[cells]).mean()
            found.append((rows.tolist(), columns.tolist(), (signs[rows] < 0).tolist(), score))
    return sorted(found, key=lambda own: (-len(own[0]) * len(own[1]), own[1], own[0]))
