"""The manual agrees with the code: its links, its table of methods, and the API reference."""

import importlib
import inspect
import pkgutil
import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import coterie
from tests.estimators import SUBJECTS
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "benches/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
METHODS = sorted(SUBJECTS.keys() & {*coterie.__all__})
PUBLIC_MODULES = ["coterie"] + [
    f"coterie.{module.name}"
    for module in pkgutil.iter_modules(coterie.__path__)
    if not module.name.startswith("_")
]


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """The names that GitHub gives to the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each relative link."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def broken_links(page):
    return [
        (path.name, anchor)
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    assert broken_links(page) == []


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# `A`, b\n[x](#a-b) [x](page.md#c) [x](other.md)\n```sh\n# c\n```\n")
    assert broken_links(page) == [("page.md", "c"), ("other.md", "")]


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert {path for path, _ in links(index)} >= {*ROOT.glob("docs/**/*.md")} - {index}


def comparison(title):
    """For each method, its cells by heading in one table of the page that compares them."""
    section = prose(ROOT / "docs/choosing.md").split(f"## {title}\n")[1].split("\n## ")[0]
    lines = [line for line in section.splitlines() if line.startswith("|")]
    head, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return {re.search(r"\w+", row[0])[0]: dict(zip(head, row, strict=True)) for row in rows}


TAKES, COSTS = comparison("What each finds and takes"), comparison("What each costs")


def test_every_method_is_compared():
    assert sorted(TAKES) == sorted(COSTS) == METHODS


@pytest.mark.parametrize("name", METHODS)
def test_the_comparison_says_what_a_method_has(name):
    subject, cells = SUBJECTS[name], TAKES[name] | COSTS[name]
    assert (cells["Weights"] == "yes") == subject.takes_weights
    assert (cells["Incremental"] == "yes") == hasattr(subject.cls, "partial_fit")
    assert cells["Partitions"].startswith("yes") == hasattr(subject.cls, "_fit_parts")
    # The contract suite holds each method to its profile.
    assert (cells["Noise"] in ("yes", "in `predict`")) == subject.profile.knows_noise
    assert all(map(subject.takes, re.findall(r"`(\w+)`", cells["Parameters that matter"])))


def fits(model, X):
    try:
        model.fit(X)
    except (TypeError, ValueError):
        return False
    return True


@pytest.mark.parametrize("name", METHODS)
def test_the_comparison_says_what_data_a_method_takes(name):
    subject = SUBJECTS[name]
    X = subject.rows()
    blank = X.copy()
    blank[0, 1] = np.nan
    words = pd.DataFrame(X, columns=list("abcd")).assign(b=np.where(X[:, 1] > 1.5, "high", "low"))
    tables = {"sparse": sparse.csr_array(X), "words": words, "blanks": blank}
    takes = ", ".join(kind for kind, table in tables.items() if fits(subject.make(), table))
    if takes == "sparse" and subject.takes("metric"):
        by_gower = subject.make(metric="gower", **subject.profile.with_cosine)
        takes = "any metric" if fits(by_gower, words) else takes
    assert TAKES[name]["Also takes"] == takes


@pytest.mark.parametrize("name", PUBLIC_MODULES)
def test_public_names_and_methods_have_docstrings(name):
    module = importlib.import_module(name)
    public = {each: getattr(module, each) for each in module.__all__ if each != "__version__"}
    for owner, cls in list(public.items()):
        for each, member in inspect.getmembers(cls) if inspect.isclass(cls) else ():
            if each[0] != "_" and (inspect.isroutine(member) or isinstance(member, property)):
                public[f"{owner}.{each}"] = member
    # A class inherits no docstring, but a dataclass without one is given its signature.
    texts = {
        each: value.__doc__ if inspect.isclass(value) else inspect.getdoc(value)
        for each, value in ({name: module} | public).items()
    }
    assert [each for each, text in texts.items() if not text or text.startswith(f"{each}(")] == []
    for each, cls in public.items():
        for field in getattr(cls, "__dataclass_fields__", ()):
            assert field[0] == "_" or re.search(rf"\b{field}\b", texts[each]), (each, field)
