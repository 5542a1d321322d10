"""Files from every format open, and no saved field changes without a migration."""

import json

import numpy as np
import pytest

import coterie
from coterie._saving import _archive, _migrations, _tree
from coterie._saving._registry import REGISTRY
from tests.estimators import SUBJECTS
from tests.saved import make
from tests.saved.values import VALUES, shown

FOLDERS = [make.HERE / f"v{at + 1}" for at in range(_migrations.current_format())]
SAMPLES = sorted(path for folder in FOLDERS for path in folder.glob("*.*.coterie"))
ADVICE = "see 'Changing what is saved' in docs/saving.md"


def assert_agrees(found, recorded, where):
    """Up to rounding, which differs between processors. A later release may show more."""
    if isinstance(recorded, dict):
        for name in recorded:
            assert_agrees(found[name], recorded[name], f"{where}.{name}")
    elif isinstance(recorded, list):
        for pair in zip(found, recorded, strict=True):
            assert_agrees(*pair, where)
    elif isinstance(recorded, float):
        assert found == pytest.approx(recorded, rel=1e-6, abs=1e-9, nan_ok=True), where
    else:
        assert found == recorded, where


def fields_in(folder):
    return json.loads((folder / "fields.json").read_text())


def unmigrated(before, after, steps):
    return [name for name in before if before[name] != after.get(name) and name not in steps]


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_sample_opens_whole_and_gives_its_recorded_answers(path):
    model, recorded = coterie.load(path), json.loads(path.with_suffix(".json").read_text())
    if path.parent == FOLDERS[-1]:
        written, again = _archive.read(str(path)), _tree.take_apart(model)
        assert json.loads(again.tree) == json.loads(written.tree)
        for pair in zip(again.arrays, written.arrays, strict=True):
            np.testing.assert_array_equal(*pair, strict=True)
    table = path.stem.partition(".")[2]
    assert_agrees(make.record(model, table, recorded.pop("rows")), recorded, path.name)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_every_kind_of_value_opens(folder):
    values = coterie.load(folder / "values.coterie").init
    assert len(values) > 40
    for name, value in values.items():
        assert shown(value) == shown(VALUES[name])


def test_every_estimator_has_a_sample():
    registered = {saved.cls for saved in REGISTRY.values()}
    for name, subject in SUBJECTS.items():
        assert subject.cls in registered, f"{name} cannot be saved; {ADVICE}"
        assert list(FOLDERS[-1].glob(f"{name}.*.coterie")), "run python -m tests.saved.make"


def test_every_saved_class_is_in_a_sample():
    trees = b"".join(_archive.read(str(path)).tree for path in FOLDERS[-1].glob("*.coterie"))
    assert not [name for name in REGISTRY if f'"class":"{name}"'.encode() not in trees]


def test_the_saved_fields_are_those_of_the_current_format():
    assert make.saved_fields() == fields_in(FOLDERS[-1]), ADVICE


def test_every_change_between_formats_has_a_migration():
    assert sorted(make.HERE.glob("v[0-9]*")) == sorted(FOLDERS)
    for at, steps in enumerate(_migrations.MIGRATIONS):
        assert not unmigrated(*map(fields_in, FOLDERS[at : at + 2]), steps), ADVICE
    before, after = {"A": ["x"], "B": ["x"], "C": ["x"]}, {"A": ["x"], "B": ["y"], "C": ["y"]}
    assert unmigrated(before, after, {"B": print}) == ["C"]


def test_migrations_run_in_turn_from_the_format_of_the_file(tmp_path, monkeypatch):
    def doubling(fields):
        fields["max_iter"] *= 2

    def adding(fields):
        fields["max_iter"] += 1

    monkeypatch.setattr(_migrations, "MIGRATIONS", [])
    for at, step in enumerate([doubling, adding]):
        coterie.save(coterie.Birch(coterie.KMeans(max_iter=10)), tmp_path / str(at))
        _migrations.MIGRATIONS.append({"KMeans": step})
    assert [coterie.load(tmp_path / name).n_clusters.max_iter for name in "01"] == [21, 11]


def test_the_script_overwrites_no_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(make, "SUBJECTS", {name: SUBJECTS[name] for name in ("KMeans", "CURE")})
    (tmp_path / "KMeans.named.coterie").write_text("kept")
    (tmp_path / "fields.json").write_text('{"KMeans": ["kept"]}')
    make.add_samples(tmp_path)
    assert (tmp_path / "KMeans.named.coterie").read_text() == "kept"
    assert fields_in(tmp_path) == make.saved_fields() | {"KMeans": ["kept"]}
    assert isinstance(coterie.load(tmp_path / "CURE.named.coterie"), coterie.CURE)
