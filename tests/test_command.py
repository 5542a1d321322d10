"""The command's methods, outputs, failures and manual."""

import base64
import os
import re
import shlex
import shutil
import sys
import tomllib
from html.parser import HTMLParser
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import coterie
from tests import command
from tests.command import CUSTOMERS, QUICK, cells, labels, write
from tests.support import ROOT, python

run = command.run

SMALL = "x,y\n0,0\n0,1\n9,9\n9,8\n"


def customers():
    options = pyarrow.csv.ConvertOptions(true_values=["yes"], false_values=["no"])
    return pyarrow.csv.read_csv(CUSTOMERS, convert_options=options)


def test_fit_gives_the_labels_of_cluster_and_predict_repeats_them(run):
    out = run("fit", CUSTOMERS, "-o", "fit.csv", "--model", "m").out
    found = coterie.cluster(customers())
    assert labels("fit.csv") == list(map(str, found.labels))
    assert found.labels.max() == 2
    assert "customer_id" in found.left_out
    assert found.reason in " ".join(out.split())
    assert str(coterie.describe(customers().drop_columns("customer_id"), found.labels)) in out
    assert run("predict", "m", CUSTOMERS).out == Path("fit.csv").read_text()
    assert (coterie.load("m").predict(customers()) == found.labels).all()


def test_a_named_method_gets_its_parameters_columns_and_kinds(run):
    arguments = "-m k-medoids -k 3 -p metric=gower -p n_init=2 --seed 5 --columns visits,plan"
    kinds = "--columns monthly_spend --kind monthly_spend=ratio --order plan=basic,plus,premium"
    run("fit", CUSTOMERS, *arguments.split(), *kinds.split(), "--model", "m")
    metric = coterie.distance.Gower(
        {"monthly_spend": "ratio", "plan": ["basic", "plus", "premium"]}
    )
    model = coterie.KMedoids(3, metric=metric, n_init=2, random_state=5)
    model.fit(customers().select(["visits", "plan", "monthly_spend"]))
    saved = coterie.load("m")
    assert repr(saved) == repr(model)
    assert saved.inertia_ == model.inertia_


def test_a_table_without_clusters_is_a_result(run):
    write("t.csv", "a,b\n" + "x,1\n" * 3)
    assert "no clusters" in run("fit", "t.csv", "--model", "m", "--report", "r.html").out
    assert "No clusters in t.csv" in Page("r.html").text
    assert run("predict", "m", "t.csv").out == "a,b,cluster\n" + "x,1,0\n" * 3


def test_a_named_method_warns_of_an_identifier(run):
    assert "--ignore customer_id" in run("fit", CUSTOMERS, *QUICK).err
    assert not run("fit", CUSTOMERS, *QUICK, "--ignore", "customer_id").err


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("", 2, "required: command"),
        ("fit none.csv", 1, "none.csv: No such file"),
        ("fit .", 1, "folder"),
        ("fit t.csv -m KMean", 2, "did you mean 'KMeans'"),
        ("fit t.csv -m MaPle", 2, "no labels"),
        ("fit t.csv -k 2", 2, "need a method"),
        ("fit t.csv -m DBSCAN -k 2", 2, "no number of clusters"),
        ("fit t.csv -m DBSCAN -p esp=1", 2, "did you mean 'eps'"),
        ("fit t.csv -m DBSCAN -p eps", 2, "NAME=VALUE"),
        ("fit t.csv -m DBSCAN -p eps=-1", 1, "eps"),
        ("fit t.csv -m NearestNeighborClustering", 2, "--param threshold="),
        ("fit t.csv -m KMeans -k 9", 1, "n_clusters"),
        ("fit t.csv -m KMeans --kind x=ratio", 2, "would not heed"),
        ("fit t.csv --kind x=nominl", 2, "did you mean 'nominal'"),
        ("fit t.csv --ignore z", 2, "no column 'z'; there are x, y"),
        ("fit t.csv --ignore x,y", 1, "no column with values"),
        ("fit t.csv --encoding none", 2, "no known encoding"),
        ("fit t.csv --thousands .", 2, "must differ"),
        ("fit t.csv -o out.xlsx", 2, "must end in"),
        ("fit t.csv -o out.csv --label-column X", 2, "--label-column"),
        ("fit t.csv -o none/out.csv", 1, "cannot be written"),
        ("fit t.csv --report .", 2, "folder"),
        ("fit t.csv --model same --report ./same", 2, "would overwrite --model"),
        ("predict t.csv t.csv", 1, "not a model"),
        ("predict none t.csv", 1, "none: No such file"),
    ],
)
def test_a_mistake_gets_one_line_and_an_exit_code(run, arguments, code, message):
    write("t.csv", SMALL)
    failed = run(*arguments.split(), code=code)
    assert message in failed.err
    assert failed.err.count("\n") == 1
    assert os.listdir() == ["t.csv"]


@pytest.mark.parametrize("package", ["duckdb", "pyarrow", "jinja2", "matplotlib"])
def test_a_missing_extra_is_named(run, monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    failed = run("fit", "t.csv", "--report", "r.html", code=3)
    assert f"{package} is not installed; run: pip install 'coterie[cli]'" in failed.err
    assert "--decimal" in run("fit", "--help").out


def test_the_module_and_the_script_run_with_the_extra_alone(tmp_path):
    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    assert scripts == {"coterie": "coterie.cli:main"}
    code = """
import runpy, sys
class Absent:
    def find_spec(self, name, *_):
        if name in ("pandas", "polars", "scipy", "sklearn", "pytz"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
runpy.run_module("coterie", run_name="__main__")
"""
    out = python("-c", code, "fit", str(CUSTOMERS), "-o", str(tmp_path / "out.parquet"))
    assert "what sets it apart" in out


def test_written_rows_keep_their_cells_and_their_order(run):
    text = (
        ',zip,name,name,price\n0,00123,NA,"a,""b""",1.50\n#1,04567,\'x\', y ,1e0\n,,,,\n'
        '3,99999,"two\nlines",null,-90.00\n4,00001,NA,TRUE,n/a\n'
    )
    options = ["--ignore", "column1", "--blank", "n/a"]
    out = run("fit", write("t.csv", text), *QUICK, *options, "-o", "o.csv").out
    assert [row[:-1] for row in cells("o.csv")] == cells("t.csv")
    assert [label == "" for label in labels("o.csv")] == [False, False, True, False, False]
    assert "no label for 1 blank row" in out
    assert "NA, 'x'" in out
    run("fit", "t.csv", *QUICK, *options, "-o", "o.tsv")
    assert cells("o.tsv", "\t") == cells("o.csv")
    run("fit", "t.csv", *QUICK, *options, "-o", "o.parquet")
    assert pq.read_table("o.parquet")["zip"].to_pylist() == [
        "00123",
        "04567",
        None,
        "99999",
        "00001",
    ]


def test_many_rows_stay_in_order_on_many_threads(run):
    rows = 300_000
    write("t.csv", "n,x\n" + "".join(f"{at},{at % 3 // 2}\n" for at in range(rows)))
    run("fit", "t.csv", "-m", "KMeans", "-k", 2, "--ignore", "n", "--jobs", 4, "-o", "o.csv")
    written = pyarrow.csv.read_csv("o.csv")
    assert written["n"].to_pylist() == list(range(rows))
    assert len(set(written["x"].to_numpy() ^ written["cluster"].to_numpy())) == 1


def test_formulas_stay_text(run):
    risky = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1"]
    safe = ["-5", "+1.5e-3", "-", "a=b", "-12%"]
    rows = "".join(f"{at},{cell}\n" for at, cell in enumerate(risky + safe))
    fit = ["fit", write("t.csv", "x,=B1\n" + rows), *QUICK, "--columns", "x", "-o"]
    assert "6 cells" in run(*fit, "o.csv").err
    assert [row[1] for row in cells("o.csv")] == [f"'{cell}" for cell in ["=B1", *risky]] + safe
    run(*fit, "o.csv", "--keep-formulas")
    assert [row[:-1] for row in cells("o.csv")] == cells("t.csv")


@pytest.mark.parametrize("option", ["--output", "--model", "--report"])
def test_no_input_is_overwritten(run, option):
    write("t.csv", SMALL)
    os.symlink("t.csv", "soft.csv")
    os.link("t.csv", "hard.csv")
    os.symlink(".", "here")
    for name in ("t.csv", "soft.csv", "hard.csv", "here/t.csv"):
        assert "would overwrite the input" in run("fit", "t.csv", option, name, code=2).err
    assert "would overwrite the input" in run("fit", "soft.csv", option, "t.csv", code=2).err
    assert "would overwrite" in run("predict", "m.csv", "t.csv", "-o", "m.csv", code=2).err
    assert Path("t.csv").read_text() == SMALL


@pytest.mark.parametrize(("fault", "code"), [(OSError("disk full"), 1), (KeyboardInterrupt(), 130)])
def test_a_failure_while_writing_changes_no_file(run, monkeypatch, fault, code):
    def save(model, path):
        path.write_text("half")
        raise fault

    monkeypatch.setattr(coterie, "save", save)
    write("o.csv", "earlier")
    run("fit", write("t.csv", SMALL), *QUICK, "-o", "o.csv", "--model", "m", code=code)
    assert sorted(os.listdir()) == ["o.csv", "t.csv"]
    assert Path("o.csv").read_text() == "earlier"


def test_an_output_keeps_its_link_and_its_mode(run):
    os.chmod(write("private.csv", "earlier"), 0o600)
    os.symlink("private.csv", "o.csv")
    run("fit", write("t.csv", SMALL), *QUICK, "-o", "o.csv")
    assert len(cells("private.csv")) == 5
    assert os.stat("private.csv").st_mode & 0o777 == 0o600


def test_progress_shows_only_on_a_terminal(run, monkeypatch):
    fit = ["fit", write("t.csv", SMALL), *QUICK]
    assert not run(*fit).err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert re.search("Reading t.csv.*KPrototypes.*100%", run(*fit).err, re.DOTALL)
    assert run(*fit, "--quiet")[1:] == ("", "")


class Page(HTMLParser):
    def __init__(self, name):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(Path(name).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_text_stays_text_in_the_terminal_and_the_report(run):
    rows = "".join(f"{at},<script>{{{{7*7}}}}\n{at + 50},\x1b[2J\u202e\n" for at in range(8))
    write("<i>.csv", "$\\bad{$,<b>\x07\n" + rows)
    shown = run("fit", "<i>.csv", *QUICK, "--report", "r.html")
    assert r"\x1b[2J\u202e" in shown.out
    assert (shown.out + shown.err).replace("\n", "").isprintable()
    page = Page("r.html")
    assert not page.tags & {"script", "b", "i", "link"}
    for text in ("2 clusters in <i>.csv", "<script>{{7*7}}", r"<b>\x07", "what sets it apart"):
        assert text in page.text
    [picture] = page.links
    assert base64.b64decode(picture.removeprefix("data:image/png;base64,")).startswith(b"\x89PNG")


def test_the_example_table_is_what_its_script_makes(tmp_path):
    python(str(ROOT / "examples" / "make_customers.py"), cwd=tmp_path)
    assert cells(tmp_path / "customers.csv") == cells(CUSTOMERS)


def test_the_manual_runs_and_prints_what_it_shows(run):
    shutil.copytree(ROOT / "examples", "examples")
    page = (ROOT / "docs" / "command.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```console\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    steps = [step for block in blocks for step in re.split(r"(?m)^\$ ", block)[1:]]
    assert len(steps) >= 5
    for step in steps:
        line, _, expected = step.replace("\\\n", "").partition("\n")
        program, *arguments = shlex.split(line)
        if program == "printf":
            write(arguments[2], arguments[0].replace(r"\n", "\n"))
            continue
        result = run(*arguments, code=int("coterie: error" in expected))
        printed = " ".join((result.out + result.err).split())
        for part in expected.split("...\n"):
            assert " ".join(part.split()) in printed, line


def test_the_manual_has_every_option(run):
    page = (ROOT / "docs" / "command.md").read_text(encoding="utf-8")
    helps = run("fit", "--help").out + run("predict", "--help").out
    assert [name for name in re.findall(r"--[a-z-]+", helps) if name not in page] == []
