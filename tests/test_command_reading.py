"""A file gives the clean file's result, or a message whose advice leads to that result."""

import datetime as dt
import decimal
import gzip
import re
import shlex
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import coterie
from tests import command
from tests.command import QUICK, cells, labels, write

run = command.run

HEADER = "town,size,price,day\n"
BODY = """\
Orléans,1,1010.5,2024-01-02
Orléans,2,1011.25,2024-01-03
Orléans,,1012.5,2024-02-01
Ely,8,2020.5,2024-11-05
Ely,9,2021.75,2024-12-06
Ely,9,2022.5,2024-10-07
"""
CLEAN = HEADER + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def dates(form):
    return re.sub(r"\d{4}-\d\d-\d\d", lambda d: f"{dt.date.fromisoformat(d[0]):{form}}", CLEAN)


def assert_is_clean(run, name, *options):
    run("fit", name, *QUICK, "--model", "m", *options)
    model = coterie.load("m")
    centres = sorted(model.cluster_centers_.tolist(), key=lambda row: row[1])
    assert len(model.labels_) == 6
    assert [row[:2] for row in centres] == [["Orléans", 1.5], ["Ely", pytest.approx(26 / 3)]]
    assert [row[2] for row in centres] == pytest.approx([3034.25 / 3, 6064.75 / 3])
    assert [row[3] for row in centres] == [dt.date(2024, 1, 12), dt.date(2024, 11, 6)]


SAME = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "empty lines": "\n\n" + CLEAN.replace("Ely,8", "\nEly,8") + "\n",
    "empty rows": CLEAN + ",,,\n,,,\n",
    "empty column": CLEAN.replace("\n", ",\n"),
    "year first": dates("%Y/%m/%d"),
}


@pytest.mark.parametrize("name", SAME)
def test_a_plain_variation_needs_no_option(run, name):
    assert_is_clean(run, write("t.csv", SAME[name]))


# The file, what the message must name, and the option that it must offer.
STOPS = {
    "decimal commas": (EUROPEAN, "row 1, column 'price' is '1010,5'", "--decimal ,"),
    "grouped": (
        re.sub(r";(\d)(\d{3},)", r";\1.\2", EUROPEAN),
        "'1.010,5'",
        "--decimal , --thousands .",
    ),
    "thousands": (
        re.sub(r",(\d)(\d{3}\.\d+)", r',"\1,\2"', CLEAN),
        "'1,010.5'",
        "--decimal . --thousands ,",
    ),
    "n/a": (CLEAN.replace(",,", ",n/a,"), "row 3, column 'size' is 'n/a'", "--blank n/a"),
    "dash": (CLEAN.replace(",,", ",-,"), "row 3, column 'size' is '-'", "--blank=-"),
    "units": (HEADER + ",m,EUR,\n" + BODY, "row 1, column 'size' is 'm'", "--header-rows 2"),
    "title": ("Sales\n\n" + CLEAN, "line 1, 'Sales'", "--skip 2"),
    "padded title": ("Sales,,,\n,,,\n" + CLEAN, "line 1, 'Sales,,,'", "--skip 2"),
    "full title": ("a,b,c,d\n" + CLEAN, "row 1, column 'b' is 'size'", "--skip 1"),
    "no header": (BODY, "'1'", "--header-rows 0"),
    "totals": (CLEAN + "Total,29,9099,\n", "row 7, column 'town' is 'Total'", "--skip-last 1"),
    "day first": (dates("%d/%m/%Y"), "'02/01/2024'", "--date-format %d/%m/%Y"),
    "month first": (dates("%m/%d/%Y"), "'01/02/2024'", "--date-format %m/%d/%Y"),
    "short year": (dates("%d-%m-%y"), "'02-01-24'", "--date-format %d-%m-%y"),
    "month names": (dates("%d %b %Y"), "'02 Jan 2024'", "--date-format '%d %b %Y'"),
}


@pytest.mark.parametrize("name", STOPS)
def test_a_doubtful_file_stops_with_the_option_that_settles_it(run, name):
    text, cell, remedy = STOPS[name]
    stopped = run("fit", write("t.csv", text), *QUICK, "-o", "out.csv", code=1)
    assert cell in stopped.err
    assert remedy in stopped.err
    assert stopped.err.count("\n") == 1
    assert not Path("out.csv").exists()
    assert_is_clean(run, "t.csv", *shlex.split(remedy))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", "", "empty"),
        (HEADER, "", "no rows"),
        (CLEAN, "--skip 9", "only 7 lines"),
        (CLEAN.replace("Ely,8,", "Ely,"), "", "line 5, 'Ely,2020.5,2024-11-05', has 3 of 4"),
        (CLEAN.replace("Ely,8,", "Ely,8,8,"), "", "line 5, .* more than 4 cells"),
        (CLEAN.replace("Ely,8", '"Ely,8'), "", "quote"),
        (CLEAN + HEADER + BODY, "", "row 7; delete that row if it is a copy of the header"),
        (CLEAN.replace(",", " "), "", "one cell.*--delimiter"),
        ("red,S\nred,M\nblue,S\n", "", "'red' .*--header-rows 0"),
        ("a,b\n1,$5\n2,$6\n", "", r"'\$5'.*plain numbers"),
        ("a,b\n1,5kWh\n2,6kWh\n", "", "'5kWh'"),
        ("rent\n810,50\n790,00\n1420,25\n", "", "'810,50'.*--delimiter ';' --decimal ,"),
        ("a,b\n1,5 kg\n2,6 kg\n", "", "'5 kg'"),
        ("a\n" + "NA\n" * 9 + "1\n2\n3\n", "", "--blank NA"),
        ("a,b\n1,2024-01-01\n2,never\n3,2024-01-02\n", "", "'never', so a column of dates"),
        ("a;b\n1;1.250\n2;980\n", "", "'1.250'.*--decimal . or --decimal , --thousands ."),
        ('a,b\n1,"1,250"\n2,980\n', "", "--decimal , or --decimal . --thousands ,"),
        ("a;b\n1;1.250\n2;1.5\n", "--decimal , --thousands .", "row 2, .*'1.5'"),
        ("a,b\n1,01/02/2024 10:00:00\n2,01/03/2024 10:00:00\n", "", "--timestamp-format"),
        ("a,b\n,\n1,2.5\n2,inf\n", "", "row 3, column 'b' is .?inf"),
        ("a,b\n1,low\n2,high\n", "--kind b=ordinal", "--order b=LOW,HIGH"),
        ("a,b\n1,low\n2,top\n", "--order b=low,high", "row 2, column 'b' is 'top'"),
        ("PK\x03\x04", "", "save the table as CSV"),
        ("PAR1 cut short", "", "unreadable as Parquet"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(run, text, options, message):
    failed = run("fit", write("t.csv", text), *QUICK, *options.split(), code=1)
    assert re.search(message, failed.err), failed.err


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_by_the_user(run, encoding):
    write("t.csv", CLEAN, encoding)
    assert f"--encoding {encoding}" in run("fit", "t.csv", *QUICK, code=1).err
    assert_is_clean(run, "t.csv", "--encoding", encoding)


def test_the_other_options_of_the_reader(run):
    text = CLEAN.replace("Ely", "'Ely'").replace(",", "~").replace("day", "day~more") + "% note\n"
    options = ["--delimiter", "~", "--quote", "'", "--comment", "%", "--pad"]
    assert_is_clean(run, write("t.csv", text), *options)
    Path("t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert_is_clean(run, "t.csv.gz")


def test_one_day_past_the_twelfth_settles_the_order(run):
    out = run("fit", write("t.csv", "a,b\n1,01/02/2024\n2,01/13/2024\n"), *QUICK).out
    assert re.search(r"dates \(%m/%d/%Y\) +0 +2024-01-02 to 2024-01-13", out)


def test_types_come_from_every_row(run):
    write("t.csv", "a\n" + "1\n" * 30_000 + "1.4\n")
    assert "1 to 1.4" in run("fit", "t.csv", *QUICK).out


def test_a_column_that_is_left_out_or_given_a_kind_is_not_checked(run):
    write("t.csv", CLEAN.replace(",,", ",n/a,"))
    assert re.search("size +left out", run("fit", "t.csv", *QUICK, "--ignore", "size").out)
    assert "1, 2, n/a, 8" in run("fit", "t.csv", *QUICK, "--kind", "size=nominal").out


def test_padded_numbers_are_codes_unless_given_a_kind(run):
    write("t.csv", "a,b\n1,007\n2,120\n")
    assert "codes with leading zeros" in run("fit", "t.csv", *QUICK).out
    assert "7 to 120" in run("fit", "t.csv", *QUICK, "--kind", "b=interval").out


def test_words_that_look_alike_bring_a_warning(run):
    assert "'web' and 'WEB'" in run("fit", write("t.csv", "a,b\n1,web\n2,WEB\n"), *QUICK).err


@pytest.mark.parametrize("name", ["t[1].csv", "t*.csv", "t?.csv", "it's.csv", "~", "k=v/t.csv"])
def test_a_name_is_taken_literally(run, name):
    Path("k=v").mkdir()
    write("t1.csv", "other\n1\n2\n")
    assert_is_clean(run, write(name, CLEAN))


def test_an_address_is_only_a_path(run):
    assert "No such file" in run("fit", "scheme://t.csv", *QUICK, code=1).err
    Path("scheme:").mkdir()
    write("scheme:/t.csv", CLEAN)
    assert_is_clean(run, "scheme://t.csv")


def test_parquet_keeps_its_types_and_is_checked_too(run):
    table = pa.table(
        {
            "n": pa.array([1, 2, 8, 9], pa.uint8()),
            "x": pa.array(np.array([1, np.nan, 8, 9], np.float32)),
            "cost": [decimal.Decimal(each) for each in ("1.50", "1.25", "8.00", "9.75")],
            "at": pa.array([1, 2, 8000, 9000], pa.timestamp("ms", "UTC")),
            "text": ["1", "n/a", "8", "9"],
            "list": [[1], [], None, [2]],
        }
    )
    pq.write_table(table, "t.parquet")
    fit = ["fit", "t.parquet", *QUICK, "-o", "out.parquet"]
    assert "--blank n/a" in run(*fit, code=1).err
    assert "--kind text=interval" in run(*fit, "--blank", "n/a", code=1).err
    fit += ["--blank", "n/a", "--kind", "text=interval"]
    assert "--ignore list" in run(*fit, code=1).err
    assert "Parquet" in run(*fit, "--skip", "1", code=2).err
    run(*fit, "--ignore", "list")
    written = pq.read_table("out.parquet")
    for name in ("n", "cost", "text", "list"):
        assert written[name].to_pylist() == table[name].to_pylist()
    assert written["cluster"].to_pylist() in ([0, 0, 1, 1], [1, 1, 0, 0])


def test_predict_reads_columns_as_the_fit_did(run):
    text = (
        "code;price;day;member\nA;1,5;13/01/2024;yes\n7;2,5;14/01/2024;yes\nB;n/a;01/12/2024;no\n"
    )
    write("t.csv", text + "C;9,5;02/12/2024;no\n")
    run("fit", "t.csv", *QUICK, "--decimal", ",", "--blank", "n/a", "--model", "m", "-o", "o.csv")
    early, _, late, _ = labels("o.csv", ";")
    # On their own, these would be a number, an ambiguous date and a column of no type.
    write(
        "new.csv", "day;more;member;price;code\n02/01/2024;x; yes;1,5;7\n01/12/2024;y; no;n/a;7\n"
    )
    shown = run("predict", "m", "new.csv", "-o", "o.csv")
    assert labels("o.csv", ";") == [early, late]
    assert re.search(r"code +words", shown.out)
    assert "2024-01-02 to 2024-12-01" in shown.out
    assert not shown.err
    write("new.csv", "code,price,day,member\nZ,,2024-12-01,\n")
    assert "such as 'Z'" in run("predict", "m", "new.csv", "-o", "o.csv").err
    assert cells("o.csv")[1] == ["Z", "", "2024-12-01", "", late]

    for text, message in [
        ("code;price;day;member\nA;free;13/01/2024;no\n", "'free', where the model has numbers"),
        ("code;price;day;member\nA;1.5;13/01/2024;no\n", "'1.5', where .*--decimal \\."),
        ("code;price;day;member\nA;1;01/13/2024;no\n", "'01/13/2024', where .*--date-format"),
        ("code;price;day;member\nA;1;13/01/2024;maybe\n", "'maybe', where the model has yes or no"),
        ("code;Price;day;member\nA;1;13/01/2024;no\n", "column 'price'; did you mean 'Price'"),
    ]:
        failed = run("predict", "m", write("new.csv", text), code=1)
        assert re.search(message, failed.err), failed.err


def test_predict_does_not_round_where_the_fit_had_whole_numbers(run):
    run("fit", write("t.csv", "a\n0\n0\n1\n1\n"), "-m", "KMeans", "-k", 2, "--model", "m")
    assert "0.4 to 0.6" in run("predict", "m", write("new.csv", "a\n0.4\n0.6\n")).err


def test_predict_takes_a_model_from_python(run):
    model = coterie.KModes(2, random_state=0).fit(pa.table({"code": ["1", "1", "2", "2"]}))
    coterie.save(model, "m")
    run("predict", "m", write("t.csv", "code\n2\n1\n"), "-o", "o.csv")
    assert labels("o.csv") == [str(model.labels_[2]), str(model.labels_[0])]
    coterie.save(coterie.KMeans(2, init=[[0], [3]]).fit([[0], [3]]), "m")
    assert run("predict", "m", "t.csv").out == "code,cluster\n2,1\n1,0\n"


def test_a_refit_forgets_how_the_file_was_read_and_a_bad_record_is_refused(run):
    run("fit", write("t.csv", "a\n0\n1\n"), *QUICK, "--model", "m")
    model = coterie.load("m")
    model._read_as["types"]["a"] = "no type"
    coterie.save(model, "m")
    assert "not valid" in run("predict", "m", "t.csv", code=1).err
    coterie.save(model.fit(pa.table({"a": ["x", "y"]})), "m")
    run("predict", "m", write("t.csv", "a\nx\ny\n"))
