"""Arrow columns of lists are read as several columns."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from coterie import GaussianMixture, KMeans
from coterie.distributed import Batches

X = np.random.default_rng(0).normal(size=(40, 3)).astype(np.float32)


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float32()), pa.list_(pa.float32(), 3), pa.large_list(pa.float64())]
)
def test_embeddings_fit_like_their_matrix(kind, tmp_path):
    table = pa.table({"v": pa.array(X.tolist(), kind)})
    model, expected = (KMeans(2, init=X[:2]).fit(rows) for rows in (table[1:], X[1:]))
    assert model.feature_names_in_.tolist() == ["v[0]", "v[1]", "v[2]"]
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_, atol=1e-6)

    pq.write_table(table, path := tmp_path / "v.parquet", row_group_size=15)
    for source in Batches(path), pq.ParquetFile(path):
        assert np.array_equal(model.predict(source), expected.predict(X))
    means = GaussianMixture(1).fit(Batches(path)).means_
    np.testing.assert_allclose(means[0], X.mean(axis=0), atol=1e-6)


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ([[1, 2], [3]], "row 1, column 'v' of X has 1 values, not 2"),
        ([[1, 2, 3]], "row 0, column 'v' of X has 3 values, not 2"),
        ([[1, 2], None], "row 1, column 'v' of X is blank"),
        ([[1, 2], [3, None]], r"row 1.*'v\[1\]'"),
    ],
)
def test_a_bad_list_is_named(lists, message):
    model = KMeans(1).fit(pa.table({"v": [[1, 2]]}))
    with pytest.raises(ValueError, match=message):
        model.predict(pa.table({"v": lists}))


def test_long_sparse_vectors_are_refused():
    vector = {"type": 0, "size": 2**18, "indices": [1], "values": [1.0]}
    with pytest.raises(ValueError, match="sparse vectors of 262144 values"):
        KMeans(1).fit(pa.table({"v": [vector]}))
