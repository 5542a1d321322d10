"""Every example in a docstring, the README, docs/ and examples/ runs."""

import doctest
import importlib
import pkgutil
import re

import pytest

import coterie
from tests.support import ROOT, python

MODULES = ["coterie"] + [
    module.name
    for module in pkgutil.walk_packages(coterie.__path__, "coterie.")
    if not module.name.endswith("__main__")
]
DOCSTRINGS = [
    test
    for name in MODULES
    for test in doctest.DocTestFinder().find(importlib.import_module(name))
    if test.examples
]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
SPARK_PAGE = ROOT / "docs/distributed.md"
BLOCK = re.compile(r"^( *)```(?:python|pycon)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def assert_prints_what_it_shows(test):
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(test, out=report.append, clear_globs=False).failed, "".join(report)


def run_page(text, name):
    """Runs the blocks in order, each with the names that the earlier ones left."""
    names = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        code = re.sub(f"(?m)^{block[1]}", "", block[2])
        line = text.count("\n", 0, block.start(2))
        if ">>>" in code:
            test = doctest.DocTestParser().get_doctest(code, names, name, name, line)
            assert_prints_what_it_shows(test)
            names = test.globs
        else:
            exec(compile("\n" * line + code, name, "exec"), names)


@pytest.mark.parametrize("test", DOCSTRINGS, ids=lambda test: test.name)
def test_docstring(test):
    assert_prints_what_it_shows(test)


def test_each_estimator_has_an_example_and_documents_its_parameters(subject):
    text = subject.cls.__doc__
    assert ">>>" in text
    for name in subject.make().get_params():
        assert re.search(rf"^ *(\w+, )*{name}\b", text, re.MULTILINE), name


# tests/distributed/test_spark.py runs the page that needs a Spark session.
@pytest.mark.parametrize("page", sorted({*PAGES} - {SPARK_PAGE}), ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(page.read_text(encoding="utf-8"), str(page))


def test_a_page_that_shows_a_wrong_result_fails():
    page = "```python\nx = 1\n```\n- Then:\n  ```python\n  >>> x + 1\n  {}\n  ```\n"
    run_page(page.format(2), "page")
    with pytest.raises(AssertionError, match="Expected"):
        run_page(page.format(3), "page")


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_script(script, tmp_path):
    assert python(str(script), cwd=tmp_path).strip()
