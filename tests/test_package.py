"""Importing, the stub of the native module, and the progress bar."""

import re
import tomllib

import pytest

import coterie
from coterie import _core, _job
from tests.support import ROOT, python


def test_import_and_a_fit_on_arrays_load_nothing_heavy():
    code = """
import sys, numpy
before = set(sys.modules)
import coterie
X = numpy.arange(20.0).reshape(10, 2)
coterie.KMeans(2, random_state=0).fit(X).transform(X)
coterie.DBSCAN().fit(X).predict(X.tolist())
print(*set(sys.modules) - before)
"""
    loaded = set(python("-c", code).split())
    assert "coterie._core" in loaded
    assert not loaded & {"sklearn", "scipy", "pandas", "narwhals", "tqdm", "numpy.random"}


def test_each_public_name_can_be_the_first_that_is_used():
    code = """
import sys, coterie
core = coterie._core
assert [name for name in sys.modules if name.startswith("coterie.")] == ["coterie._core"]
for name in [*coterie.__all__, "density"]:
    for module in [module for module in sys.modules if module.startswith("coterie")]:
        del sys.modules[module]
    sys.modules["coterie._core"] = core
    import coterie
    assert getattr(coterie, name) is not None and name in dir(coterie)
assert not hasattr(coterie, "KMean")
"""
    python("-c", code)


def test_works_where_scikit_learn_is_blocked():
    code = """
import sys
sys.modules["sklearn"] = None
import coterie
model = coterie.KMeans(1)
try:
    model.predict([[1]])
except coterie.NotFittedError:
    print(model.fit_transform([[1], [3]]).tolist())
"""
    assert python("-c", code) == "[[1.0], [1.0]]\n"


def test_an_unknown_vector_level_is_named():
    with pytest.raises(AssertionError, match=r"COTERIE_SIMD.*avx2"):
        python("-c", "import coterie", COTERIE_SIMD="fastest")


def test_the_version_is_that_of_the_crates():
    manifest = tomllib.loads((ROOT / "Cargo.toml").read_text())
    assert coterie.__version__ == manifest["workspace"]["package"]["version"]


def test_the_stub_lists_what_the_native_module_has():
    stub = (ROOT / "python/coterie/_core.pyi").read_text()
    listed = set(re.findall(r"^(?:def|class) (\w+)", stub, re.MULTILINE))
    assert listed == {name for name in dir(_core) if not name.startswith("_")}


def test_the_bar_shows_each_stage_and_its_share(capsys):
    def work(job):
        _, show, _ = job
        show("counting", 1, 4)
        show("linking", 0, 0)

    _job.run(work, (), None, title="Method")
    stages = re.findall(r"(Method[\w, ]*): +(\d+)%", capsys.readouterr().err)
    assert stages[1:4] == [("Method, counting", "25"), ("Method, linking", "0"), ("Method", "100")]
