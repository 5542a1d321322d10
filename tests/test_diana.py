import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import load_iris

from coterie import DIANA, Dendrogram, distance
from coterie.hierarchy import linkage
from tests.estimators import cloud
from tests.support import CITIES, ROOT, lehmer_table

FROM_R = pd.read_csv(ROOT / "tests/reference/diana.csv")


def naive_cophenetic(distances):
    """The diameter of the last cluster that each two rows share. Ties go to the lower row."""
    heights, pending = np.zeros_like(distances), [list(range(len(distances)))]
    while pending:
        if len(rest := pending.pop()) < 2:
            continue
        within = np.ix_(rest, rest)
        heights[within] = distances[within].max()
        splinter = [rest.pop(distances[within].sum(axis=1).argmax())]
        while len(rest) > 1:
            # Both means times both counts, so that ties are exact on whole numbers.
            gains = distances[np.ix_(rest, rest)].sum(axis=1) * len(splinter)
            gains -= distances[np.ix_(rest, splinter)].sum(axis=1) * (len(rest) - 1)
            if gains.max() <= 0:
                break
            splinter.append(rest.pop(gains.argmax()))
        pending += [rest, sorted(splinter)]
    return squareform(heights, checks=False)


@pytest.mark.parametrize("case", list(FROM_R.itertuples()), ids=lambda case: str(case.seed))
def test_equals_r(case):
    X = lehmer_table(case.seed, case.rows, case.columns, 10**9)
    model = DIANA(metric=case.metric).fit(X)
    heights = model.dendrogram_.cophenetic()
    assert heights @ np.sqrt(np.arange(len(heights)) + 1) == pytest.approx(case.checksum, rel=1e-12)
    assert model.divisive_coefficient_ == pytest.approx(case.divisive, rel=1e-12)
    agnes = Dendrogram(linkage(X, "average", case.metric))
    assert agnes.coefficient() == pytest.approx(case.agglomerative, rel=1e-12)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("width", "levels"), [(1, 30), (2, 6), (6, 3), (3, 10**6)])
def test_equals_the_naive_procedure_amid_ties(seed, width, levels):
    X = np.random.default_rng(seed).integers(0, levels, (200, width))
    expected = naive_cophenetic(squareform(pdist(X, "cityblock")))
    assert_allclose(DIANA(metric="manhattan").fit(X).dendrogram_.cophenetic(), expected)


def test_far_rows_leave_no_trace_in_the_sums():
    X = np.r_[cloud(150, 2), [[1e18, 0], [0, 1e9]]]
    assert_allclose(DIANA().fit(X).dendrogram_.cophenetic(), naive_cophenetic(squareform(pdist(X))))


def test_a_table_gives_the_tree_of_its_distances():
    table = pd.DataFrame(cloud(90, 2)).assign(word=list("abc") * 30)
    given = DIANA(metric="precomputed").fit(distance.pdist(table, "gower"))
    assert DIANA(metric="gower").fit(table).dendrogram_.equals(given.dendrogram_)


def test_the_cities():
    model = DIANA(metric="precomputed").fit(CITIES)
    assert model.distances_.tolist() == [138, 219, 400, 412, 996]
    assert model.labels_.tolist() == [0, 1, 1, 0, 0, 1]
    assert model.divisive_coefficient_ == pytest.approx(0.744645, abs=1e-6)


def test_iris():
    model = DIANA(3).fit(load_iris().data)
    assert model.divisive_coefficient_ == pytest.approx(0.953798, abs=1e-6)
    assert np.bincount(model.labels_).tolist() == [53, 60, 37]
