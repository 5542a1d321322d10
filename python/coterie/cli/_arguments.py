"""The command's arguments."""

from __future__ import annotations

import argparse
import ast
import io
from pathlib import Path
from typing import Any, NoReturn

from coterie import __version__
from coterie._tables._column import CODED_KINDS, NUMERIC_KINDS
from coterie.cli._errors import UsageError, choices

_KINDS = NUMERIC_KINDS + CODED_KINDS
_CONSTANTS = {"true": True, "false": False, "none": None, "inf": float("inf")}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def parser() -> argparse.ArgumentParser:
    """The parser of both commands."""
    top = _Parser(prog="coterie", description="Find the clusters in a table.", allow_abbrev=False)
    top.add_argument("--version", action="version", version=f"coterie {__version__}")
    commands = top.add_subparsers(dest="command", required=True)

    def command(name: str, usage: str, about: str) -> argparse.ArgumentParser:
        usage = f"coterie {name} {usage} [options]"
        return commands.add_parser(
            name, usage=usage, help=about, description=about, allow_abbrev=False
        )

    table = "a CSV, TSV or Parquet file"
    fit = command("fit", "FILE", "Cluster the rows of a file and describe the clusters.")
    fit.add_argument("file", metavar="FILE", type=Path, help=table)
    _add_method(fit)
    _add_columns(fit)
    _add_outputs(fit, fits=True)
    _add_reader(fit)

    predict = command("predict", "MODEL FILE", "Label new rows with a saved model.")
    predict.add_argument("model", metavar="MODEL", type=Path, help="from fit --model")
    predict.add_argument("file", metavar="FILE", type=Path, help=table)
    _add_outputs(predict, fits=False)
    _add_reader(predict)

    for each in (fit, predict):
        each.add_argument("--jobs", type=_positive, metavar="N", help="threads (default: all)")
        each.add_argument("-q", "--quiet", action="store_true", help="print only faults")
    return top


def _add_method(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("method").add_argument
    add("-m", "--method", metavar="NAME", help="such as KPrototypes (default: chosen for you)")
    add("-k", "--clusters", type=_positive, metavar="K", help="the method's number of clusters")
    add(
        "-p",
        "--param",
        type=_parameter,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a parameter of the method, such as metric=gower; repeatable",
    )
    add("--seed", type=_count, default=0, metavar="N", help="for random choices (default: 0)")


def _add_columns(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("columns (each option is repeatable)")

    def add(name: str, metavar: str, about: str, **more: Any) -> None:
        group.add_argument(name, action="append", default=[], metavar=metavar, help=about, **more)

    add("--columns", "A,B", "use only these")
    add("--ignore", "A,B", "leave these out")
    add("--kind", "COLUMN=KIND", f"one of {', '.join(_KINDS)}", type=_kind)
    add("--order", "COLUMN=LOW,HIGH", "words from lowest to highest", type=_order, dest="kind")


def _add_outputs(command: argparse.ArgumentParser, fits: bool) -> None:
    add = command.add_argument_group("outputs").add_argument
    rows = "the rows with their labels, as .csv, .tsv or .parquet"
    rows += "" if fits else " (default: CSV on standard output)"
    add("-o", "--output", type=Path, metavar="FILE", help=rows)
    if fits:
        add("--model", type=Path, metavar="FILE", help="the model, for predict or coterie.load")
        add("--report", type=Path, metavar="FILE", help="a self-contained HTML page")
    add("--label-column", default="cluster", metavar="NAME", help="(default: cluster)")
    add("--keep-formulas", action="store_true", help="put no ' before cells such as =A1")


def _add_reader(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("reader").add_argument
    add("--blank", action="append", metavar="TEXT", help="a blank, such as n/a; repeatable")
    add("--decimal", choices=".,", metavar="MARK", help=". or , (default: .)")
    add("--thousands", choices=[*",.' _"], metavar="MARK", help="such as , or . or a space")
    add("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    add("--timestamp-format", metavar="FORMAT", help="such as '%%d/%%m/%%Y %%H:%%M'")
    add("--skip", type=_count, metavar="N", help="lines above the header")
    add("--skip-last", type=_count, metavar="N", help="lines below the rows, such as totals")
    add("--header-rows", type=_count, metavar="N", help="0 for no header, 2 for names and units")
    add("--delimiter", type=_delimiter, metavar="MARK", help="a mark, or tab (default: detected)")
    add("--quote", type=_mark, metavar="MARK", help="(default: \"; '' for none)")
    add("--escape", type=_mark, metavar="MARK", help="before a quote in a cell (default: a quote)")
    add("--comment", type=_mark, metavar="MARK", help="begins a comment (default: none)")
    add("--pad", action="store_true", default=None, help="fill short rows with blanks")
    add("--encoding", type=_encoding, metavar="NAME", help="such as cp1252 (default: utf-8)")


def _count(text: str, least: int = 0) -> int:
    if not text.isdecimal() or not least <= int(text) < 2**32:
        raise argparse.ArgumentTypeError(f"{text!r} is no whole number from {least} to {2**32 - 1}")
    return int(text)


def _positive(text: str) -> int:
    return _count(text, 1)


def _mark(text: str) -> str:
    if len(text) > 1 or not text.isascii():
        raise argparse.ArgumentTypeError(f"{text!r} is not one ASCII character")
    return text


def _delimiter(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text


def _encoding(text: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is no known encoding") from None
    return text


def _pair(text: str, from_right: bool = False) -> tuple[str, str]:
    name, sign, value = text.rpartition("=") if from_right else text.partition("=")
    if not (name and sign):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return name, value


def _parameter(text: str) -> tuple[str, Any]:
    name, value = _pair(text)
    if value.lower() in _CONSTANTS:
        return name, _CONSTANTS[value.lower()]
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError, TypeError):
        return name, value


def _kind(text: str) -> tuple[str, Any]:
    name, kind = _pair(text, from_right=True)
    if kind.startswith("asymmetric_binary:"):
        return name, tuple(kind.split(":", 1))
    if kind not in _KINDS:
        raise argparse.ArgumentTypeError(f"{kind!r} is no kind; {choices(kind, _KINDS)}")
    return name, kind


def _order(text: str) -> tuple[str, list[str]]:
    name, levels = _pair(text)
    return name, [level.strip() for level in levels.split(",")]
