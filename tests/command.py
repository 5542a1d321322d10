"""Running the command in this process."""

import csv
from typing import NamedTuple

import pytest

from coterie.cli import main
from tests.support import ROOT

CUSTOMERS = ROOT / "examples" / "customers.csv"
QUICK = ["--method", "KPrototypes", "-k", "2"]


class Result(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs in an empty folder. A failure must be one line, and any other ending a success."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        result = Result(main(list(map(str, arguments))), *capsys.readouterr())
        assert result.code == code, result.err
        if code:
            assert result.err.splitlines()[-1].startswith("coterie: ")
            assert result.err.count("coterie: error") <= 1
        return result

    return run


def write(name, text, encoding="utf-8"):
    with open(name, "w", encoding=encoding, newline="") as file:
        file.write(text)
    return name


def cells(name, delimiter=","):
    with open(name, encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def labels(name, delimiter=","):
    return [row[-1] for row in cells(name, delimiter)[1:]]
