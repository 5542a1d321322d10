"""The result type, streaming and limits that the pattern methods share."""

import _thread
import itertools
import pickle
import signal
import threading

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from coterie import MaPle, NotFittedError

SMALL = np.random.default_rng(0).integers(4, size=(14, 6))
LARGE = np.random.default_rng(0).integers(4, size=(300, 10))
#: Its biclusters are more than any memory holds.
ENDLESS = np.random.default_rng(0).integers(2, size=(300, 100))


def pairs(found):
    return [(each.rows.tolist(), each.columns.tolist()) for each in found]


def canonical(pair):
    return -len(pair[0]) * len(pair[1]), pair[1], pair[0]


@pytest.fixture(scope="module")
def found():
    return MaPle(1).fit(SMALL).biclusters_


def test_the_order_is_canonical_and_streams_do_not_follow_threads():
    streamed = pairs(MaPle(0, 6, 3, n_jobs=1).iter_biclusters(LARGE))
    assert len(streamed) > 3000
    for n_jobs in (1, 2, 7):
        model = MaPle(0, 6, 3, n_jobs=n_jobs)
        assert pairs(model.iter_biclusters(LARGE)) == streamed
        assert not hasattr(model, "biclusters_")
        assert pairs(model.fit(LARGE).biclusters_) == sorted(streamed, key=canonical)


def test_it_is_a_sequence(found):
    every = pairs(found)
    assert pairs([found[-1], found[np.int64(2)]]) == [every[-1], every[2]]
    assert pairs(found[::-3]) == every[::-3]
    assert pairs(found[[4, 0]]) == [every[4], every[0]]
    assert pairs(found[found.shapes[:, 0] > 3]) == [pair for pair in every if len(pair[0]) > 3]
    assert pairs(found[:0]) == pairs(found[[]]) == []
    assert pairs(pickle.loads(pickle.dumps(found))) == every
    with pytest.raises(IndexError, match=f"among {len(every)}"):
        found[len(every)]


def test_records_are_equal_if_their_contents_are(found):
    assert found[3] in found[:4]
    assert found[3] not in found[:3]
    assert found.index(found[5]) == 5
    assert len({*found, *found}) == len(found)
    assert found == MaPle(1).fit(SMALL).biclusters_ != found[1:]


NAMED = {"gene": [f"g{at}" for at in range(14)]} | dict(zip("abcdef", SMALL.T.copy(), strict=True))
FRAMES = [frame(NAMED) for frame in (pd.DataFrame, pl.DataFrame, pa.table)]


@pytest.mark.parametrize("table", [*FRAMES, FRAMES[0].set_index("gene")], ids=type)
def test_names_are_kept(table, found):
    model = MaPle(1).fit(table)
    assert pairs(model.biclusters_) == pairs(found)
    for each in [*model.biclusters_.largest(3, by="rows"), next(model.iter_biclusters(table))]:
        assert each.row_names.tolist() == [f"g{at}" for at in each.rows]
        assert each.column_names.tolist() == ["abcdef"[at] for at in each.columns]
        assert f"'g{each.rows[0]}'" in repr(each)
    assert_array_equal(model.get_submatrix(0, table), model.get_submatrix(0, SMALL))
    assert found[0].row_names is found[0].column_names is None


def test_a_submatrix_follows_the_names_of_rows():
    table = FRAMES[0].set_index("gene")
    model = MaPle(1).fit(table)
    assert_array_equal(model.get_submatrix(0, table[::-1]), model.get_submatrix(0, SMALL))
    with pytest.raises(ValueError, match="matched by name"):
        model.get_submatrix(0, table.rename(index={"g0": "other"}))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_first_column_of_values_is_not_taken_for_names(frame):
    rest = {"b": [1, 2, 3], "c": [2, 3, 4]}
    with pytest.raises(ValueError, match=r"'a' of X holds numbers and the text '\?'"):
        MaPle().fit(frame({"a": ["1.5", "?", "3"], **rest}))
    with pytest.raises(ValueError, match="only blanks"):
        MaPle().fit(frame({"a": [None] * 3, **rest}))
    for names in (["7157", "672", "675"], ["0345", "0346X", "0347"], ["TP53", None, "MYC"]):
        assert MaPle().fit(frame({"a": names, **rest})).biclusters_[0].row_names.tolist() == names


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_a_row_without_a_name_is_exported(library):
    table = pd.DataFrame([[1, 2], [2, 3]], ["TP53", np.nan])
    for each in (table, table.reset_index()):
        exported = MaPle().fit(each).biclusters_.to_table(library)
        assert nw.from_native(exported).row(0)[2] == ["TP53", None]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_mask_from_the_table_selects(found, library):
    assert found[found.to_table(library)["n_rows"] > 3] == found[found.shapes[:, 0] > 3]


def test_sparse_ratings_are_not_advised_into_zeros():
    sparse = pytest.importorskip("scipy.sparse")
    with pytest.raises(TypeError, match="missing to NaN"):
        MaPle().fit(sparse.csr_array(SMALL))


def test_the_accessors_of_scikit_learn():
    model = MaPle(1)
    with pytest.raises(NotFittedError):
        model.get_indices(0)
    in_rows, in_columns = model.fit(SMALL).rows_, model.columns_
    assert in_rows.shape == (len(model.biclusters_), 14)
    for at, (rows, columns) in enumerate(pairs(model.biclusters_)):
        assert np.flatnonzero(in_rows[at]).tolist() == model.get_indices(at)[0].tolist() == rows
        assert np.flatnonzero(in_columns[at]).tolist() == columns
        assert model.get_shape(at) == (len(rows), len(columns))
        assert_array_equal(model.get_submatrix(at, SMALL), SMALL[rows][:, columns])
    with pytest.raises(ValueError, match="shape"):
        model.get_submatrix(0, SMALL[1:])


def test_largest(found):
    for by, side in (("rows", 0), ("columns", 1)):
        expected = sorted(pairs(found), key=lambda pair, side=side: -len(pair[side]))
        assert pairs(found.largest(7, by=by)) == expected[:7]
    assert [each.size for each in found[::-1].largest()] == [each.size for each in found]
    with pytest.raises(ValueError, match="by"):
        found.largest(by="area")


@pytest.mark.parametrize("share", [0, 0.25, 0.5, 0.9, 1])
def test_without_overlap_equals_a_naive_filter(found, share):
    for ordered in (found, found[::-1]):
        kept = []
        for pair in pairs(ordered):
            cells = set(itertools.product(*pair))
            if all(len(cells & old) <= share * min(len(cells), len(old)) for _, old in kept):
                kept.append((pair, cells))
        assert pairs(ordered.without_overlap(share)) == [pair for pair, _ in kept]
    with pytest.raises(ValueError, match="max_overlap"):
        found.without_overlap(share + 1.5)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_to_table(found, library):
    table = nw.from_native(found.to_table(library))
    assert table.columns == ["n_rows", "n_columns", "rows", "columns"]
    assert table.rows() == [(len(rows), len(cs), rows, cs) for rows, cs in pairs(found)]
    named = MaPle(1).fit(FRAMES[1]).biclusters_
    assert nw.from_native(named.to_table(library)).row(0)[2] == named[0].row_names.tolist()


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_no_biclusters(library):
    model = MaPle(0, 14, 6).fit(SMALL)
    assert model.rows_.shape == (0, 14)
    assert len(model.biclusters_.largest(3).without_overlap().to_table(library)) == 0
    assert repr(model.biclusters_) == "0 biclusters"
    assert list(model.iter_biclusters(SMALL)) == []


def test_a_result_cut_short_never_passes_for_complete(found):
    assert MaPle(1, max_biclusters=len(found)).fit(SMALL).biclusters_.complete
    with pytest.warns(UserWarning, match="incomplete"):
        cut = MaPle(1, max_biclusters=len(found) - 1).fit(SMALL).biclusters_
    assert len(cut) == len(found) - 1
    assert set(cut) < set(found)
    for derived in (cut, cut[:3], cut.largest(2), cut.without_overlap()):
        assert not derived.complete
        assert "INCOMPLETE" in repr(derived)
        assert not derived.to_table()["complete"].any()


def test_an_endless_answer_can_be_limited_or_streamed():
    first = pairs(itertools.islice(MaPle().iter_biclusters(ENDLESS), 500))
    for n_jobs in (1, 3):
        with pytest.warns(UserWarning, match="max_biclusters=500"):
            model = MaPle(max_biclusters=500, n_jobs=n_jobs).fit(ENDLESS)
        assert pairs(model.biclusters_) == sorted(first, key=canonical)


def test_what_memory_cannot_hold_is_refused(monkeypatch):
    model = MaPle(0, 6, 3).fit(LARGE)
    monkeypatch.setenv("COTERIE_MEMORY_LIMIT", "600000")
    with pytest.raises(MemoryError, match="iter_biclusters"):
        MaPle(max_biclusters=None).fit(ENDLESS)
    with pytest.raises(MemoryError, match="get_indices"):
        _ = model.rows_
    assert next(MaPle().iter_biclusters(ENDLESS)).size >= 4


def test_ctrl_c_ends_a_stream_that_finds_nothing():
    # A shell starts its background jobs with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    stream = MaPle(0, 20, 30).iter_biclusters(ENDLESS)
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        next(stream)
