"""Phenotypes. An answer is the quality that was reached.

No package offers the method, so the baseline is the same search with NumPy. To suit NumPy, its
sweeps move the samples first and then price all the genes at once, against the sums as they stood
before; and scikit-learn's k-means forms its groups.
"""

import itertools
from functools import partial

import numpy as np
import pytest

from .harness import Peer

MIN_GENES, RUNS, SWEEPS = 20, 20, 100


def planted(n_samples, n_genes, k=2, informative=25, seed=0):
    """Noise and labels. In the first genes, phenotypes lie three deviations apart, in any order."""
    rng = np.random.default_rng(seed)
    X, labels = rng.normal(size=(n_samples, n_genes)), rng.permutation(n_samples) % k
    X[:, :informative] += 3 * rng.random((k, informative)).argsort(axis=0)[labels]
    return X, labels


def coterie_fit(X, algorithm):
    from coterie import PhenotypeMiner

    model = PhenotypeMiner(algorithm=algorithm, random_state=0)
    return partial(model.fit, X), lambda fit: fit.quality_


def omega(variance, gap, count):
    return gap / np.sqrt(variance * count)


def gene_terms(a, b):
    """Each gene's variances within two groups of samples, added, and the gap between its means."""
    return a.var(axis=0, ddof=1) + b.var(axis=0, ddof=1), abs(a.mean(axis=0) - b.mean(axis=0))


def move_samples(Z, side, samples, thresholds, share):
    """Moves each sample that multiplies the quality by more than its threshold."""
    total, squares, least = Z.sum(axis=0), np.vdot(Z, Z), max(2, int(share * len(Z)))

    def quality(sums, size, own_squares):
        rest, others = total - sums, len(Z) - size
        variance = (own_squares - sums @ sums / size) / (size - 1)
        variance += (squares - own_squares - rest @ rest / others) / (others - 1)
        return omega(variance, abs(sums / size - rest / others).sum(), Z.shape[1])

    norms = np.einsum("sg,sg->s", Z, Z)
    state = side @ Z, int(side.sum()), side @ norms
    current = quality(*state)
    for sample, threshold in zip(samples, thresholds, strict=True):
        sign = -1 if side[sample] else 1
        moved = state[0] + sign * Z[sample], state[1] + sign, state[2] + sign * norms[sample]
        is_allowed = (moved[1] if side[sample] else len(Z) - moved[1]) >= least
        if is_allowed and (tried := quality(*moved)) > current * threshold:
            state, current, side[sample] = moved, tried, not side[sample]


def sweep(Z, side, chosen, rng, temperature, share):
    def thresholds(count):
        return 1 + 1e-12 + temperature * np.log(rng.random(count))

    move_samples(Z[:, chosen], side, rng.permutation(len(Z)), thresholds(len(Z)), share)
    variance, gap = gene_terms(Z[side], Z[~side])
    sums, sign = (variance @ chosen, gap @ chosen, chosen.sum()), np.where(chosen, -1, 1)
    tried = omega(sums[0] + sign * variance, sums[1] + sign * gap, sums[2] + sign)
    chosen ^= tried > omega(*sums) * thresholds(len(chosen))
    if chosen.sum() < MIN_GENES or not temperature:
        chosen[np.argpartition(-omega(variance, gap, 1), MIN_GENES)[:MIN_GENES]] = True
    return omega(variance @ chosen, gap @ chosen, chosen.sum())


def anneal(Z, rng):
    side, chosen = (rng.permutation(length) % 2 == 0 for length in Z.shape)
    best, share = (0, side, chosen), rng.uniform(0.6, 0.95) / 2
    for at in range(SWEEPS):
        if (quality := sweep(Z, side, chosen, rng, 1 / (1 + at), share)) > best[0]:
            best = quality, side.copy(), chosen.copy()
    climb(Z, *best[1:], rng, share)
    return best[1:]


def climb(Z, side, chosen, rng, share):
    best = 0
    while (quality := sweep(Z, side, chosen, rng, 0, share)) > best:
        best = quality
    return best


def adjust(Z, rng):
    from sklearn.cluster import KMeans

    def cut(rows, k):
        kmeans = KMeans(k, init="random", n_init=1, max_iter=5, random_state=rng.integers(2**31))
        return kmeans.fit(rows).labels_

    def quality(terms):
        return omega(terms[0].sum(), terms[1].sum(), len(terms[0]))

    genes = np.arange(Z.shape[1])
    while True:
        labels = cut(own := Z[:, genes], 4)
        groups = [own[labels == at] for at in range(4) if (labels == at).sum() >= 2]
        groups = groups if len(groups) > 1 else [own[::2], own[1::2]]
        a, b = max(itertools.combinations(groups, 2), key=lambda pair: quality(gene_terms(*pair)))
        if len(genes) == MIN_GENES:
            gaps = [np.square(own - group.mean(axis=0)).sum(axis=1) for group in (a, b)]
            side = gaps[0] < gaps[1]
            order, least = np.argsort(gaps[0] - gaps[1]), max(2, len(Z) // 10)
            side[order[:least]], side[order[-least:]] = True, False
            return side, np.isin(np.arange(Z.shape[1]), genes)
        (variance, gap), kept = gene_terms(a, b), max(MIN_GENES, (len(genes) + 1) // 2)
        blocks = cut(own.T, int(len(genes) ** 0.5))
        sums = [np.bincount(blocks, terms) for terms in (variance, gap, None)]
        worst = np.argsort(omega(*sums))
        left = np.flatnonzero(~np.isin(blocks, worst[sums[2][worst].cumsum() <= len(genes) - kept]))
        genes = genes[left[np.argsort(-omega(variance, gap, 1)[left])[:kept]]]


def numpy_fit(X, algorithm):
    def search(Z, rng):
        side, chosen = (adjust if algorithm == "mutual" else anneal)(Z, rng)
        return climb(Z, side, chosen, rng, 0.1)

    def run():
        Z, rng = (X - X.mean(axis=0)) / X.std(axis=0), np.random.default_rng(0)
        return max(search(Z, rng) for _ in range(RUNS))

    return run, float


def as_good(X, answer, reference):
    return None if answer >= 0.95 * reference else f"quality {answer:.3f} against {reference:.3f}"


@pytest.mark.parametrize(
    ("algorithm", "n_samples", "n_genes", "informative"),
    [
        ("mutual", 30, 500, 25),
        ("mutual", 500, 1000, 50),
        ("mutual", 40, 10_000, 300),
        ("mutual", 40, 2000, 0),
        ("heuristic", 30, 500, 25),
        ("heuristic", 40, 3000, 50),
    ],
)
def test_phenotypes(bench, algorithm, n_samples, n_genes, informative):
    X, _ = planted(n_samples, n_genes, informative=informative)
    work = f"{algorithm} {n_samples} x {n_genes}, {informative} informative"
    bench.race(work, X, coterie_fit, [Peer("numpy", numpy_fit)], as_good, algorithm=algorithm)


def predicts(library, X):
    from coterie import PhenotypeMiner

    model = PhenotypeMiner(random_state=0).fit(X[:100])
    if library == "coterie":
        return partial(model.predict, X), np.ndarray.tolist
    genes = model.informative_genes_
    scales = X[:100, genes].std(axis=0)
    fitted = X[:100, genes] / scales

    def run():
        scores = np.square(fitted).sum(axis=1) / 2 - (X[:, genes] / scales) @ fitted.T
        return model.labels_[scores.argmin(axis=1)]

    return run, np.ndarray.tolist


def same_labels(X, answer, reference):
    return None if answer == reference else "other labels"


def test_phenotypes_predict(bench):
    X, peers = planted(20_000, 500)[0], [Peer("numpy", partial(predicts, "numpy"))]
    bench.race("`predict` 20000 x 500", X, partial(predicts, "coterie"), peers, same_labels)
