"""Promises on saving: a loaded model is the saved one, and a wrong file is an error."""

import copy
import json

import numpy as np
import pytest
from numpy.testing import assert_equal

import coterie
from tests.estimators import SUBJECTS
from tests.saved import models, mutation
from tests.support import assert_same_fit, python

needs = pytest.mark.needs


@pytest.fixture
def reloaded(tmp_path):
    def through_a_file(model):
        coterie.save(model, tmp_path / "model")
        return coterie.load(tmp_path / "model")

    return through_a_file


def test_a_loaded_model_has_the_same_results_and_answers(subject, reloaded):
    for case, params, X in models.cases(subject):
        model = models.fit(subject, params, X)
        # Use fills the caches, which are not saved.
        expected = models.answers(model, X), models.results(model)
        loaded = reloaded(model)
        assert (type(loaded), repr(loaded)) == (type(model), repr(model))
        assert_equal((models.answers(loaded, X), models.results(loaded)), expected, case)
        assert_same_fit(loaded, model)


def test_the_smallest_fits_are_saved(subject, reloaded):
    few = {name: 1 for name in ("n_clusters", "n_components") if subject.takes(name)}
    for X in subject.rows()[:1], np.ones((30, 4)), subject.rows(6):
        try:
            model = models.fit(subject, few, X)
        except ValueError:
            continue
        assert_equal(models.answers(reloaded(model), X), models.answers(model, X))


def test_a_sensitive_fit_is_saved_to_the_last_bit(subject, reloaded):
    weights = {"sample_weight": np.arange(200) % 3} if subject.takes_weights else {}
    X = subject.profile.cloud(200, 4)
    model = models.fit(subject, subject.profile.on_cloud(X), X, **weights)
    assert_equal(models.answers(reloaded(model), X), models.answers(model, X))


def test_an_unfitted_model_is_saved_with_its_parameters(subject, reloaded):
    loaded = reloaded(subject.make())
    assert vars(loaded) == vars(subject.make())
    assert_same_fit(loaded.fit(subject.rows()), subject.make().fit(subject.rows()))


@needs("partial_fit")
def test_a_stream_goes_on_as_if_never_saved(subject, reloaded):
    tables = [({}, subject.profile.cloud(400, 4))]
    if (params := models.mixed_params(subject)) is not None:
        # Later batches bring new words.
        tables.append(
            (params, models.mixed(subject.rows(400)).assign(lot=[*"a" * 250, *"bc" * 75]))
        )
    for params, X in tables:
        seed = {"random_state": np.random.RandomState(1)} if subject.takes("random_state") else {}
        kept = subject.make(**subject.profile.on_cloud(np.ones((400, 4))) | params | seed)
        saved = copy.deepcopy(kept)
        for start in range(0, 400, 100):
            kept.partial_fit(X[start : start + 100])
            saved = reloaded(saved).partial_fit(X[start : start + 100])
            assert_same_fit(saved, kept)
        assert_equal(models.results(saved), models.results(kept))


def test_a_new_process_gives_the_same_answers(tmp_path):
    expected = {}
    for name, subject in SUBJECTS.items():
        params = models.mixed_params(subject)
        table = "named" if params is None else "mixed"
        X = models.TABLES[table](subject.rows())
        coterie.save(model := models.fit(subject, params or {}, X), tmp_path / f"{name}.{table}")
        expected[name] = models.results([model, models.answers(model, X)])
    code = """
import json, pathlib, pickle, sys
import coterie
from tests.estimators import SUBJECTS
from tests.saved import models
pickle.load = pickle.loads = pickle.Unpickler = None
found = {}
for path in pathlib.Path(sys.argv[1]).iterdir():
    model, X = coterie.load(path), models.TABLES[path.suffix[1:]](SUBJECTS[path.stem].rows())
    found[path.stem] = models.results([model, models.answers(model, X)])
print(json.dumps(found, sort_keys=True))
"""
    is_same = python("-c", code, str(tmp_path)) == json.dumps(expected, sort_keys=True) + "\n"
    assert is_same


def test_a_well_formed_file_with_wrong_contents_is_a_value_error(subject):
    for case, params, X in models.cases(subject):
        if case in ("array", "mixed"):
            assert not list(mutation.faults(models.fit(subject, params, X), X, 30, case))


@needs("metric_params")
def test_a_function_for_a_metric_is_refused_before_anything_is_written(subject, tmp_path):
    params = models.mixed_params(subject) | {"metric": lambda a, b: abs(a - b).sum()}
    model = models.fit(subject, params, subject.rows(30))
    with pytest.raises(TypeError, match=r"\.metric holds the function .*lambda.*no code"):
        coterie.save(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())
