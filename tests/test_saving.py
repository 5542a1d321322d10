"""What a saved model can hold, how it is written, and the files that are refused."""

import copy
import datetime as dt
import enum
import io
import json
import os
import pickle
import tracemalloc
import zipfile
import zlib

import dateutil.tz
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn.cluster
from numpy.testing import assert_array_equal, assert_equal

import coterie
from coterie._saving import _archive, _tree
from coterie.distance import Gower
from coterie.preprocessing import Standardizer
from tests.estimators import blobs, cloud
from tests.saved import models, mutation
from tests.saved.values import LABELS, PARIS, VALUES, shown
from tests.support import assert_same_fit, python

X = blobs(30)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.coterie"


@pytest.fixture
def saved(path):
    coterie.save(coterie.KMeans(3, random_state=0).fit(X), path)
    return path


def reloaded(model, path):
    coterie.save(model, path)
    return coterie.load(path)


def rezip(path, changes, renews_checksums=True, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | changes
    header = json.loads(members.pop("coterie.json"))
    if renews_checksums:
        header["checksums"] = list(map(zlib.crc32, members.values()))
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in (members | {"coterie.json": json.dumps(header)}).items():
            archive.writestr(name, data)


def edit_fields(path, **nodes):
    tree = json.loads(_archive.read(str(path)).tree)
    tree["fields"] |= nodes
    rezip(path, {"model.json": json.dumps(tree).encode()})


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize("name", VALUES)
def test_a_value_comes_back_equal_and_of_its_type(name, path):
    assert shown(reloaded(coterie.KMeans(init=VALUES[name]), path).init) == shown(VALUES[name])


@pytest.mark.parametrize("name", LABELS)
def test_any_label_can_be_a_level_and_name_a_column(name, path):
    table = pd.DataFrame(np.array([["a", "b"]] * 4, object), dtype=object)
    table.iloc[:2, 0] = np.fromiter([LABELS[name]] * 2, object)
    table.columns = pd.Index(np.fromiter([LABELS[name], "other"], object), object)
    model = coterie.KModes(2, random_state=0).fit(table)
    loaded = reloaded(model, path)
    assert_array_equal(loaded.predict(table.iloc[:, ::-1]), model.labels_)
    assert len(set(model.labels_)) == 2
    assert repr(loaded.cluster_centers_) == repr(model.cluster_centers_)


@pytest.mark.parametrize(
    "zone", ["UTC", "Asia/Kolkata", dateutil.tz.gettz("Europe/Paris"), dateutil.tz.tzoffset("", 60)]
)
def test_times_keep_their_zone(zone, path):
    table = pd.DataFrame({"at": pd.date_range("2024-03-20", periods=20, tz=zone)})
    model = coterie.KMedoids(2, metric="gower", random_state=0).fit(table)
    loaded = reloaded(model, path)
    assert_array_equal(loaded.transform(table), model.transform(table))
    found, expected = ([at.isoformat() for at in m.cluster_centers_.flat] for m in (loaded, model))
    assert found == expected


def test_every_kind_of_column_is_saved(path):
    step = np.arange(30)
    table = pl.DataFrame(
        {
            "ratio": 2.0**step,
            "rank": step**2,
            "size": ["S", "M", "L"] * 10,
            "test": ["+", "-"] * 15,
            "tag": ["a", "b", None] * 10,
            "price": pl.Series(step).cast(pl.Decimal(9, 2)),
            "day": [dt.date(1960, 1, 1 + day) for day in range(30)],
            "hour": [dt.time(day % 24) for day in range(30)],
            "stay": [dt.timedelta(day) for day in range(30)],
            "seen": [dt.datetime(2024, 1, 1 + day % 2, tzinfo=PARIS) for day in range(30)],
            "blank": pl.Series([None] * 30, dtype=pl.Float64),
        }
    )
    types = {"ratio": "ratio", "rank": "ratio_rank", "size": ["S", "M", "L"], "seen": "nominal"}
    types |= {"test": ("asymmetric_binary", "+"), "tag": "nominal_indicators"}
    for model in (
        coterie.KMedoids(3, metric=Gower(types, pd.Series({"size": 2.0}))),
        coterie.KPrototypes(3, types=types | {"test": "nominal", "tag": None}, init=table[:3]),
        coterie.AutoClass(2, types=types, n_init=1),
        coterie.CLASSIT(types=types),
        coterie.AutoCluster(types=types),
        Standardizer(),
    ):
        loaded = reloaded(model.fit(table), path)
        assert_equal(models.results(loaded), models.results(model))
        use = "predict" if hasattr(model, "predict") else "transform"
        assert_equal(*(np.asarray(getattr(m, use)(table)).tolist() for m in (loaded, model)))


@pytest.mark.parametrize("bits", ["MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"])
@pytest.mark.parametrize("holder", [np.random.RandomState, np.random.Generator])
def test_random_numbers_go_on_where_they_were(holder, bits, path):
    model = coterie.KMeans(3, random_state=holder(getattr(np.random, bits)(1))).fit(X)
    model.random_state.standard_normal()
    loaded = reloaded(model, path).random_state
    assert_array_equal(loaded.standard_normal(700), model.random_state.standard_normal(700))


OTHER_STATES = [
    coterie.Birch(coterie.GaussianMixture(3), noise_radii=2, outlier_ratio=0.5, max_subclusters=20),
    coterie.Birch(coterie.DBSCAN(0.2), compute_labels=False),
    coterie.Birch(None, threshold=1e-9, branching_factor=2),
    coterie.Birch(3, threshold=0, condense_to=10),
    coterie.AgglomerativeClustering(3, connectivity=scipy.sparse.eye(60, k=1)),
    coterie.CompetitiveLearning(2, hidden_layers=[[3, 4], [2, 2]], max_iter=2),
    coterie.ChengChurch(2, delta=0.5, inverted_rows=True),
    coterie.CURE(3, sample_size=30, n_partitions=2),
    coterie.DBSCAN(1e-9),
    coterie.DBSCAN(metric="jaccard"),
    coterie.HDBSCAN(store_centers="both"),
    coterie.HDBSCAN(50, store_centers="both"),
    coterie.HDBSCAN(store_centers="medoid", metric="gower"),
    coterie.OPTICS(cluster_method="dbscan", eps=1),
    coterie.KMeans(3, metric="cosine"),
    coterie.MiniBatchKMeans(3, compute_labels=False),
    coterie.SOM((2, 3), method="online", topology="hexagonal"),
    coterie.STING(position=[2], distributions="normal", bounds=[(-20, 20)]),
    coterie.WaveCluster(16, n_levels=2, wavelet="cdf22"),
    *(coterie.GaussianMixture(2, covariance_type=form) for form in ("tied", "diag", "spherical")),
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("model", OTHER_STATES, ids=lambda model: type(model).__name__)
def test_options_that_leave_another_state(model, dtype, path):
    rows = blobs(60).astype(dtype)
    model = copy.deepcopy(model).fit(rows)
    loaded = reloaded(model, path)
    assert_equal(models.results(loaded), models.results(model))
    assert_equal(models.answers(loaded, rows), models.answers(model, rows))
    assert not list(mutation.faults(model, rows, 5, dtype.__name__))


def spirals():
    turns, sides = 3 + np.sqrt(np.arange(600) // 2) * 0.6, np.arange(600) % 2 * 2 - 1
    return (sides * turns)[:, None] * np.c_[np.cos(turns), np.sin(turns)] + 0.1 * cloud(600, 2)


@pytest.mark.parametrize(
    ("table", "part"),
    [
        (spirals(), "LabelledRows"),
        (models.TABLES["places"](blobs(90)), "AutoGlobe"),
        (blobs(90, 30), "AutoProjection"),
        (scipy.sparse.csr_array(blobs(90, 30)), "AutoProjection"),
        (cloud(90, 2), '"rule":null'),
        (np.ones((9, 2)), '"columns":{"tuple":[]}'),
    ],
    ids=["shapes", "places", "wide", "sparse", "no clusters", "no columns"],
)
def test_every_way_of_cluster(table, part, path):
    model = coterie.cluster(table).model
    assert_array_equal(reloaded(model, path).predict(table), model.labels_)
    assert part.encode() in path.read_bytes()
    assert not list(mutation.faults(model, table, 20, part))


def test_an_index_is_saved_between_changes(path):
    rows = cloud(200, 3)
    model = coterie.STING().fit(rows).delete(rows[:50])
    assert_equal(models.results(reloaded(model, path).query()), models.results(model.query()))
    assert len(reloaded(model.delete(rows[50:]), path).cells()) == 0


def test_a_deep_dendrogram_is_saved_alone(path):
    rows = np.arange(20_000.0)[:, None] ** 1.5
    tree = coterie.Dendrogram(coterie.hierarchy.linkage(rows), names=map(str, range(len(rows))))
    assert reloaded(tree, path).to_newick() == tree.to_newick()


def test_the_choice_of_output_is_kept_and_routing_is_not_in_the_way(path):
    model = coterie.KMeans(3).set_output(transform="polars").set_fit_request(sample_weight=True)
    assert isinstance(reloaded(model, path).fit_transform(X), pl.DataFrame)


def test_loading_a_model_of_arrays_needs_only_numpy(saved):
    code = "import sys, coterie; coterie.load(sys.argv[1]).predict([[1] * 4]); print(*sys.modules)"
    loaded = set(python("-c", code, str(saved)).split())
    assert not loaded & {"sklearn", "scipy", "pandas", "polars", "narwhals"}


def test_equal_models_give_equal_files_that_numpy_opens(saved, tmp_path):
    coterie.save(model := coterie.load(saved), tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()
    with np.load(saved) as archive:
        place = json.loads(archive["model.json"])["fields"]["cluster_centers_"]["array"]
        assert_array_equal(archive[f"arrays/{place}"], model.cluster_centers_)


class Subclass(coterie.KMeans):
    pass


def with_attribute(name, value):
    model = coterie.KMeans(3).fit(X)
    setattr(model, name, model if value is ... else value)
    return model


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        ("model.coterie", TypeError, r"model is a str; save\(model, path\)"),
        (sklearn.cluster.KMeans(), TypeError, "takes an estimator of coterie"),
        (Subclass(), TypeError, "Subclass, which cannot be saved"),
        (coterie.Birch(sklearn.cluster.KMeans()), TypeError, r"Birch\.n_clusters holds a sklearn"),
        (coterie.KMeans(init=len), TypeError, r"KMeans\.init holds the function"),
        (coterie.KModes(1).fit([[enum.Enum("Suit", "a").a]]), TypeError, "Suit, which cannot"),
        (coterie.DBSCAN(metric=np.dot).fit(X[:0:-9]).set_params(metric="l1"), TypeError, "no code"),
        (with_attribute("note", "mine"), TypeError, r"KMeans\.note is no part"),
        (with_attribute("init", ...), ValueError, "contains itself"),
        (with_attribute("labels_", np.arange(30)), ValueError, "labels_ holds the index 29"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_saved_is_named_and_the_old_file_stays(model, error, message, saved):
    before = saved.read_bytes()
    with pytest.raises(error, match=message):
        coterie.save(model, saved)
    assert (saved.read_bytes(), os.listdir(saved.parent)) == (before, [saved.name])


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_write_that_stops_half_way_leaves_the_old_file(error, saved, monkeypatch):
    def fail(file, *arguments, **options):
        file.write(b"half")
        raise error

    before = saved.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises(type(error)):
        coterie.save(coterie.DBSCAN().fit(X), saved)
    assert (saved.read_bytes(), os.listdir(saved.parent)) == (before, [saved.name])


@pytest.mark.skipif(os.name != "posix", reason="links and modes differ on Windows")
def test_replacing_a_file_keeps_its_links_and_its_mode(saved):
    saved.chmod(0o600)
    (link := saved.with_name("link")).symlink_to(saved)
    coterie.save(coterie.DBSCAN(), link)
    assert isinstance(coterie.load(saved), coterie.DBSCAN)
    assert (link.is_symlink(), saved.stat().st_mode & 0o777) == (True, 0o600)


def test_a_wrong_path_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere.+model'"):
        coterie.save(coterie.DBSCAN(), tmp_path / "nowhere" / "model")
    with pytest.raises(ValueError, match="is a folder"):
        coterie.save(coterie.DBSCAN(), tmp_path)
    with pytest.raises(FileNotFoundError, match="nowhere"):
        coterie.load(tmp_path / "nowhere")


def test_a_file_that_is_no_model_is_refused(path):
    np.savez(arrays := io.BytesIO(), X)
    for data in b"", b"a,b\n1,2\n", pickle.dumps(coterie.KMeans()), arrays.getvalue():
        path.write_bytes(data)
        with pytest.raises(ValueError, match=r"model\.coterie' is .*not .*that coterie.save wrote"):
            coterie.load(path)


def test_a_file_cut_anywhere_is_refused(saved):
    data = saved.read_bytes()
    for size in range(2, len(data), 29):
        saved.write_bytes(data[:size])
        with pytest.raises(ValueError, match="cut short"):
            coterie.load(saved)


def test_no_changed_byte_changes_the_model(saved):
    data, expected, n_refused = saved.read_bytes(), coterie.load(saved), 0
    for at, bit in np.random.default_rng(0).integers([len(data), 8], size=(400, 2)).tolist():
        saved.write_bytes(data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :])
        try:
            # Zip keeps some things that do not matter, such as dates.
            loaded = coterie.load(saved)
        except ValueError:
            n_refused += 1
        else:
            assert_same_fit(loaded, expected)
            assert repr(loaded) == repr(expected)
    assert n_refused > 300


def test_a_member_edited_with_a_zip_tool_is_refused(saved):
    rezip(saved, {"arrays/0.npy": npy(np.zeros(30, np.int32))}, renews_checksums=False)
    with pytest.raises(ValueError, match=r"altered: arrays/0\.npy is not what was saved"):
        coterie.load(saved)


def test_a_newer_format_says_to_upgrade(saved):
    rezip(saved, {"coterie.json": json.dumps({"format": 999, "release": "99.0"})}, False)
    with pytest.raises(ValueError, match=r"format 999, from coterie 99\.0.*upgrade"):
        coterie.load(saved)


def test_arrays_of_the_other_byte_order_open(saved):
    expected = coterie.load(saved)
    arrays = enumerate(_archive.read(str(saved)).arrays)
    swapped = {f"arrays/{at}.npy": npy(x.astype(x.dtype.newbyteorder())) for at, x in arrays}
    rezip(saved, swapped)
    assert_same_fit(coterie.load(saved), expected)


def declaring(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return lambda path: rezip(path, {"arrays/1.npy": file.getvalue()})


def overstating(path):
    data = bytearray(path.read_bytes())
    at = data.index(b"PK\1\2") + 20
    data[at : at + 8] = (2**31).to_bytes(4, "little") * 2
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (declaring((10**9, 4)), "does not hold an array of shape"),
        (declaring((10**9, 0)), "more than it holds"),
        (overstating, "more bytes than it holds"),
        (lambda path: edit_fields(path, init={"range": [0, 10**9, 1]}), "more than it holds"),
        (lambda path: rezip(path, {}, compression=zipfile.ZIP_DEFLATED), "is compressed"),
    ],
)
def test_declared_sizes_allocate_nothing(change, message, saved):
    change(saved)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            coterie.load(saved)
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ({"init": {"class": "pathlib.Path", "fields": {}}}, "no class 'pathlib.Path'"),
        ({"init": {"print": ["hello"]}}, "stands for no value"),
        ({"init": {"array": -1}}, "stands for no value"),
        ({"init": {"zone": ["Nowhere/Else"]}}, "time zone 'Nowhere/Else' is unknown"),
        ({"predict": 1}, "in KMeans, 'predict' is unexpected"),
        ({"n_features_in_": 5}, "cluster_centers_ has d = 4, where other fields have 5"),
        ({"inertia_": "0"}, "inertia_ has '0', where float is expected"),
    ],
)
def test_what_is_wrong_in_a_model_is_named(nodes, message, saved):
    edit_fields(saved, **nodes)
    with pytest.raises(ValueError, match=f"model.coterie' does not hold a valid model.*{message}"):
        coterie.load(saved)


@pytest.mark.parametrize(
    ("member", "data", "message"),
    [
        ("arrays/0.npy", npy(np.array([1], object)), "is an array of object"),
        ("model.json", b"[" * 100_000, "RecursionError"),
        ("model.json", b"[]", "it holds a list"),
    ],
    ids=["pickle", "deep", "list"],
)
def test_a_member_of_another_kind_is_refused(member, data, message, saved):
    rezip(saved, {member: data})
    with pytest.raises(ValueError, match=message):
        coterie.load(saved)


@pytest.mark.parametrize(
    ("model", "rows", "find", "value"),
    [
        (coterie.KMedoids(3), scipy.sparse.csr_array(X), lambda m: m.cluster_centers_.indptr, -9),
        (coterie.MiniBatchKMeans(3), X, lambda m: m._stream[0], np.nan),
        (coterie.MiniBatchKMeans(3), X, lambda m: m._stream[1], np.nan),
        (coterie.CLIQUE(), X, lambda m: m.edges_, np.inf),
    ],
)
def test_a_value_that_native_code_takes_on_trust_is_refused(model, rows, find, value):
    contents = _tree.take_apart(model.fit(rows))
    # The contents hold the model's own arrays.
    find(model)[-1] = value
    with pytest.raises(ValueError, match=r"do not follow|NaN|have weights"):
        _tree.put_together(contents)


def test_an_impossible_place_among_random_numbers_is_refused():
    contents = _tree.take_apart(coterie.KMeans(random_state=np.random.RandomState(0)))
    with pytest.raises(ValueError, match="random numbers is impossible"):
        _tree.put_together(contents._replace(tree=contents.tree.replace(b"624", b"9999")))
