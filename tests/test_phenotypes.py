"""Phenotypes, against the quality computed from its definition."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from coterie import PhenotypeMiner
from tests.support import assert_same_fit, assert_same_partition

each_search = pytest.mark.parametrize("algorithm", ["mutual", "heuristic"])


@np.errstate(divide="ignore")
def quality(X, labels):
    groups = [X[labels == label] for label in np.unique(labels)]
    return 1 / sum(
        np.sqrt(a.var(axis=0, ddof=1).mean() + b.var(axis=0, ddof=1).mean() + 1e-12)
        / abs(a.mean(axis=0) - b.mean(axis=0)).mean()
        for a, b in itertools.combinations(groups, 2)
    )


def planted(sizes, n_genes=500, seed=0):
    """In the first 25 genes, the phenotypes lie three deviations apart, in any order."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(range(len(sizes)), sizes))
    X = rng.normal(size=(len(labels), n_genes))
    X[:, :25] += 3 * rng.random((len(sizes), 25)).argsort(axis=0)[labels]
    return X, labels


def test_the_worked_example():
    X = np.array([[1, 2, 3, 7, 8, 9], [9, 8, 7, 2, 3, 1], [5, 1, 9, 4, 8, 3]]).T
    for n_genes, expected in ((2, 4.242641), (3, 1.333333)):
        model = PhenotypeMiner(min_genes=n_genes, min_samples=3, standardize=False, random_state=0)
        assert_array_equal(model.fit_predict(X), [0, 0, 0, 1, 1, 1])
        assert model.quality_ == pytest.approx(expected)


@each_search
@pytest.mark.parametrize("seed", range(12))
def test_the_quality_is_as_recomputed_and_no_move_raises_it(algorithm, seed):
    """Moves are priced incrementally, so a wrong price would leave a better move untaken."""
    rng, k, least = np.random.default_rng(seed), 2 + seed % 3, 2 + seed % 4
    X = rng.normal(size=(24, 30)).round(1) * rng.uniform(0.1, 10, 30)
    X[1], X[:, 1] = X[0], X[:, 0]
    settings = {"min_genes": 3 + seed, "min_samples": least, "n_init": 1, "random_state": seed}
    model = PhenotypeMiner(k, algorithm=algorithm, **settings).fit(X)
    Z, labels, genes = X / X.std(axis=0), model.labels_, model.informative_genes_
    assert model.quality_ == pytest.approx(quality(Z[:, genes], labels), rel=1e-10)
    assert_allclose(
        model.gene_qualities_, [quality(Z[:, [gene]], labels) for gene in genes], atol=1e-9
    )
    assert (np.diff(model.gene_qualities_) <= 0).all()
    sizes, ceiling = np.bincount(labels), model.quality_ * (1 + 1e-9)
    assert (len(sizes), sizes.min() >= least, len(genes) >= model.min_genes) == (k, True, True)
    for gene in range(30):
        if len(moved := list({*genes} ^ {gene})) >= model.min_genes:
            assert quality(Z[:, moved], labels) <= ceiling
    for sample, group in itertools.product(np.flatnonzero(sizes[labels] > least), range(k)):
        assert quality(Z[:, genes], np.where(np.arange(24) == sample, group, labels)) <= ceiling


@each_search
@pytest.mark.parametrize("sizes", [(15, 15), (22, 8), (15, 15, 15)], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_planted_phenotypes_are_recovered_at_defaults(algorithm, sizes, seed):
    X, truth = planted(sizes, seed=seed)
    model = PhenotypeMiner(len(sizes), algorithm=algorithm, random_state=seed).fit(X)
    assert_same_partition(model.labels_, truth)
    assert model.informative_genes_.max() < 25


@each_search
def test_threads_change_no_bit(algorithm):
    X = np.random.default_rng(0).normal(size=(20, 200))
    fits = [
        PhenotypeMiner(algorithm=algorithm, n_init=70, random_state=0, n_jobs=n).fit(X)
        for n in (1, 3)
    ]
    assert_same_fit(*fits)
    model = fits[0]
    assert len(np.unique(model.partitions_, axis=0)) == 5
    assert_array_equal(model.partitions_[0], model.labels_)
    assert model.partition_qualities_[0] == model.quality_
    assert (np.diff(model.partition_qualities_) <= 0).all()


def test_biclusters_hold_each_phenotype_with_its_names():
    X, _ = planted((20, 10))
    table = pd.DataFrame(X).add_prefix("g").add_prefix("s", axis=0)
    model = PhenotypeMiner(random_state=0).fit(table)
    assert model.biclusters_.shapes.tolist() == [[20, 20], [10, 20]]
    for label, bicluster in enumerate(model.biclusters_):
        assert_array_equal(bicluster.row_names, table.index[model.labels_ == label])
        assert_array_equal(bicluster.column_names, table.columns[np.sort(model.informative_genes_)])
    assert_array_equal(model.predict(table.reset_index()), model.labels_)


def test_a_sample_with_blanks_is_compared_on_the_genes_that_it_has():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 40)) + 6 * (np.arange(30) % 2)[:, None]
    model = PhenotypeMiner(2, standardize=False, random_state=0).fit(X)
    new = np.where(rng.random((500, 40)) < 0.3, np.nan, rng.normal(3, 3, (500, 40)))
    new[0] = np.nan
    gaps = (new[:, None] - X)[..., model.informative_genes_]
    expected = model.labels_[np.nansum(gaps**2, axis=2).argmin(axis=1)]
    expected[np.isnan(gaps).all(axis=(1, 2))] = -1
    assert model.predict(new).tolist() == expected.tolist()


def test_blank_and_constant_genes_are_left_out():
    X, _ = planted((15, 15))
    padded = np.column_stack([np.full(30, 0.1), X[:, 0], X])
    padded[7, 1] = np.nan
    plain, model = (PhenotypeMiner(random_state=0).fit(table) for table in (X, padded))
    assert_array_equal(model.informative_genes_, plain.informative_genes_ + 2)
    with pytest.raises(ValueError, match=r"every gene.*blank"):
        model.fit(padded[:, :2])


def test_new_samples_are_compared_on_the_genes_that_they_have():
    X, truth = planted((30, 30))
    model = PhenotypeMiner(random_state=0).fit(X[:30])
    X[30:, 25:] = X[40:, :25:2] = np.nan
    assert_same_partition(model.predict(X), truth)
    assert model.predict(np.full((1, 500), np.nan)).tolist() == [-1]
    X[2, model.informative_genes_[3]] = np.inf
    with pytest.raises(ValueError, match=f"row 2, column {model.informative_genes_[3]} is inf"):
        model.predict(X)


@each_search
def test_units_and_a_wild_sample_change_nothing(algorithm):
    X, truth = planted((15, 15))
    X[:, 25:100][0] = 1e6
    X *= np.logspace(-200, 90, 500)
    assert_same_partition(PhenotypeMiner(algorithm=algorithm, random_state=0).fit_predict(X), truth)


@pytest.mark.parametrize("unit", [1e-200, 1e-9, 1e90])
def test_one_unit_for_all_genes_changes_nothing_without_standardizing(unit):
    X, truth = planted((15, 15), n_genes=100)
    model = PhenotypeMiner(standardize=False, random_state=0).fit(X * unit)
    assert_same_partition(model.predict(X * unit), truth)
    assert model.quality_ == pytest.approx(quality(X[:, model.informative_genes_], truth))


@each_search
def test_few_distinct_samples(algorithm):
    X = np.repeat([[0.0, 1], [3, 5]], [7, 5], axis=0)
    with pytest.warns(UserWarning, match="distinct"):
        model = PhenotypeMiner(3, algorithm=algorithm, random_state=0).fit(X)
    assert model.labels_.tolist() == [0] * 7 + [1] * 5


@each_search
@pytest.mark.parametrize("k", [1, 9, 20])
def test_one_phenotype_and_as_many_as_fit(algorithm, k):
    X = np.random.default_rng(0).normal(size=(40, 30))
    model = PhenotypeMiner(k, algorithm=algorithm, n_init=2, random_state=0).fit(X)
    assert np.bincount(model.labels_, minlength=k).min() >= 2
    assert_array_equal(model.predict(X), model.labels_)
    with pytest.raises(ValueError, match=r"n_clusters is 21.*min_samples=2"):
        PhenotypeMiner(21).fit(X)
