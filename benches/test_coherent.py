"""Coherent gene clusters. An answer is the genes and samples of each cluster.

No package offers the method, so the baseline is the sample-gene search in NumPy: correlations by
batched matrix products, sets of genes as Python's integers, and the same pivot.
"""

from functools import partial

import numpy as np
import pytest

from .harness import Peer


def courses(n_genes, n_samples, n_times, count=10, seed=0):
    """Noise, in which `count` sets of 2% of the genes are coherent on a quarter of the samples."""
    rng = np.random.default_rng(seed)
    X, size = rng.normal(size=(n_genes, n_samples, n_times)), n_genes // 50
    for genes in rng.permutation(n_genes)[: count * size].reshape(count, size):
        samples = rng.choice(n_samples, n_samples // 4, replace=False)
        X[np.ix_(genes, samples)] += 5 * rng.normal(size=(size, 1, n_times))
    return X


def coterie_fit(X, rules, algorithm):
    from coterie import CoherentGeneClusters

    def answer(fit):
        return sorted((each.columns.tolist(), each.rows.tolist()) for each in fit.biclusters_)

    return partial(CoherentGeneClusters(*rules, algorithm=algorithm).fit, X), answer


def pair_sets(X, delta):
    """For each pair of samples, an integer with a bit for each gene."""
    parts = []
    for start in range(0, len(X), 256):
        Z = X[start : start + 256] - X[start : start + 256].mean(axis=2, keepdims=True)
        Z /= np.sqrt(np.einsum("gst,gst->gs", Z, Z))[..., None]
        coherent = (Z @ Z.transpose(0, 2, 1) >= delta).transpose(1, 2, 0)
        parts.append(np.packbits(coherent.copy(), axis=2, bitorder="little"))
    return [[int.from_bytes(bits, "little") for bits in row] for row in np.concatenate(parts, 2)]


def numpy_fit(X, rules, algorithm):
    delta, min_genes, min_samples = rules

    def run():
        pairs, found = pair_sets(X, delta), []

        def narrowed(others, added, genes):
            kept = ((t, own & genes & pairs[added][t]) for t, own in others.items())
            return {t: own for t, own in kept if own.bit_count() >= min_genes}

        def visit(samples, genes, earlier, later):
            others = earlier | later
            if len(samples) >= min_samples and genes not in others.values():
                found.append((sorted(samples), genes))
            if not later or len(samples) + len(later) < min_samples:
                return
            pivot = max(others, key=lambda t: others[t].bit_count())
            for t, own in list(later.items()):
                if t == pivot or own & others[pivot] & pairs[pivot][t] != own:
                    del later[t]
                    visit([*samples, t], own, narrowed(earlier, t, own), narrowed(later, t, own))
                    earlier[t] = own

        every = (1 << len(X)) - 1
        visit([], every, {}, dict.fromkeys(range(X.shape[1]), every))
        return found

    def members(genes):
        bits = np.frombuffer(genes.to_bytes(len(X) // 8 + 1, "little"), np.uint8)
        return np.flatnonzero(np.unpackbits(bits, bitorder="little")).tolist()

    return run, lambda found: sorted((samples, members(genes)) for samples, genes in found)


def same_clusters(X, answer, reference):
    return None if answer == reference else "other clusters"


CASES = {
    "small": ((500, 12, 8), 10, (0.8, 2, 3), "sample-gene"),
    "usual": ((5000, 30, 10), 10, (0.8, 10, 4), "sample-gene"),
    "by_genes": ((5000, 30, 10), 10, (0.8, 10, 4), "gene-sample"),
    "large": ((20_000, 40, 16), 10, (0.8, 20, 5), "sample-gene"),
    "wide": ((1000, 150, 24), 3, (0.7, 10, 10), "sample-gene"),
    "structureless": ((3000, 30, 5), 0, (0.8, 2, 3), "sample-gene"),
}


@pytest.mark.parametrize("case", CASES)
def test_coherent(bench, case):
    shape, count, rules, algorithm = CASES[case]
    work = f"{algorithm} {' x '.join(map(str, shape))}, {count} planted, {rules}"
    X, peers = courses(*shape, count), [Peer("numpy", numpy_fit)]
    bench.race(work, X, coterie_fit, peers, same_clusters, rules=rules, algorithm=algorithm)
