"""``fit`` and ``predict``."""

from __future__ import annotations

import dataclasses
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb

import coterie
from coterie._base import Clusterer
from coterie._tables._column import NUMERIC_KINDS
from coterie._text import harmless
from coterie.cli import _method, _outputs, _reading, _recall, _rows, _source, _summary, _terminal
from coterie.cli._errors import CommandError, UsageError, choices
from coterie.cli._reading import MEASURES, Table
from coterie.cli._source import NUMBERS, WORDS, Options, Source

_FOR_PARQUET = ("blank",)


def run(given: Namespace) -> None:
    """Checks what can be checked at once, and then runs the command."""
    options = Options(**{f.name: getattr(given, f.name) for f in dataclasses.fields(Options)})
    if _reading.is_parquet(given.file):
        for name, value in vars(options).items():
            if value is not None and name not in _FOR_PARQUET:
                raise UsageError(f"--{name.replace('_', '-')} has no meaning for a Parquet file")
    if options.thousands == (options.decimal or "."):
        raise UsageError("--thousands must differ from --decimal, which is . by default")
    outputs, inputs = {"--output": given.output}, [given.file]
    if given.command == "fit":
        outputs |= {"--model": given.model, "--report": given.report}
    else:
        inputs.append(given.model)
    _outputs.check(outputs, inputs)
    if given.output:
        _rows.format_of(given.output)
    command = _fit if given.command == "fit" else _predict
    with tempfile.TemporaryDirectory() as scratch, _source.connect(given.jobs) as database:
        command(given, options, database, Path(scratch))


def _fit(
    given: Namespace, options: Options, database: duckdb.DuckDBPyConnection, scratch: Path
) -> None:
    shows_progress = _shows_progress(given)
    model = _method.build(given, shows_progress)
    with _terminal.status(f"Reading {given.file}", shows_progress):
        source = _reading.load(database, given.file, options, scratch)
        if given.output:
            _rows.check_label_column(source, given.label_column)
        wanted, kinds, left_out = _chosen(source, given)
        _method.set_kinds(model, kinds)
        table = _reading.read(source, wanted, is_fitted=False)
    if not given.quiet:
        print(_account(table, kinds, left_out), end="\n\n", flush=True)
    _summary.warn_of_respellings(table)
    if not isinstance(model, coterie.AutoCluster):
        _method.warn_of_identifiers(table, kinds)

    with _method.blaming(table):
        labels = model.fit_predict(table.values)
        dropped = getattr(model, "left_out_", {})
        used = [name for name in wanted if name not in dropped]
        rows = table.values.select(used or list(wanted))
        kinds = {name: kind for name, kind in kinds.items() if name in used}
        with _terminal.status("Describing", shows_progress):
            description = coterie.describe(rows, labels, types=kinds)
    reason = getattr(model, "reason_", None) or _method.shown(model)
    _recall.remember(model, table, used)
    model.set_params(verbose=0, n_jobs=None)

    writers: dict[Path, Callable[[Path], object]] = {}
    if given.output:
        writers[given.output] = lambda path: _write_rows(table, labels, path, given)
    if given.model:
        writers[given.model] = lambda path: coterie.save(model, path)
    if given.report:
        from coterie.cli import _report

        columns = _summary.columns(table, kinds, left_out | dropped)
        writers[given.report] = lambda path: _report.write(
            path, table, columns, reason, description, _report.picture(rows, labels)
        )
    with _terminal.status("Writing", shows_progress and bool(writers)):
        _outputs.write(writers)
    if not given.quiet:
        print(_terminal.paragraph(reason), end="\n\n")
        print(description)
        if writers:
            print("\nWrote", harmless(", ".join(map(str, writers))))


def _chosen(
    source: Source, given: Namespace
) -> tuple[dict[str, str | None], dict[str, Any], dict[str, str]]:
    """How to read each column to use, the kinds that were given, and why others are left out."""
    fields = {column.name: column for column in source.fields}
    names = _reading.names_in(source, given.columns) or list(fields)
    left_out = dict.fromkeys(fields.keys() - names, "not in --columns")
    left_out |= dict.fromkeys(_reading.names_in(source, given.ignore), "--ignore")
    for name in names:
        if name not in left_out and _reading.is_empty(source, fields[name]):
            left_out[name] = "blank throughout"
    kinds = {name: kind for each, kind in given.kind for name in _reading.names_in(source, [each])}
    wanted = {name: _type_for(kinds.get(name)) for name in names if name not in left_out}
    if not wanted:
        raise source.fault("no column with values is left to cluster")
    return wanted, {name: kinds[name] for name in kinds if name in wanted}, left_out


def _type_for(kind: Any) -> str | None:
    if kind in (None, "symmetric_binary", "asymmetric_binary"):
        return None
    return MEASURES if kind in NUMERIC_KINDS else WORDS


def _predict(
    given: Namespace, options: Options, database: duckdb.DuckDBPyConnection, scratch: Path
) -> None:
    shows_progress = _shows_progress(given)
    model = _loaded(given.model).set_params(n_jobs=given.jobs)
    with _terminal.status(f"Reading {given.file}", shows_progress):
        source = _reading.load(database, given.file, _recall.options(model, options), scratch)
        _rows.check_label_column(source, given.label_column)
        names = [column.name for column in source.fields]
        types = _recall.types(model)
        wanted = dict.fromkeys(names, NUMBERS) if types is None else types
        if missing := [name for name in wanted if name not in names]:
            raise source.fault(
                f"the model needs a column {missing[0]!r}; {choices(missing[0], names)}"
            )
        table = _reading.read(source, wanted, is_fitted=True)
    if not given.quiet:
        unused = dict.fromkeys(names - wanted.keys(), "not used by the model")
        print(_account(table, {}, unused), file=sys.stdout if given.output else sys.stderr)
    _recall.warn_of_new_words(model, table)

    with _method.blaming(table), _terminal.status("Labelling", shows_progress):
        labels = model.predict(table.values)
    if given.output:
        _outputs.write({given.output: lambda path: _write_rows(table, labels, path, given)})
        if not given.quiet:
            print("\nWrote", harmless(str(given.output)))
    else:
        _write_rows(table, labels, scratch / "rows.csv", given)
        _print_file(scratch / "rows.csv")


def _loaded(path: Path) -> Any:
    try:
        model = coterie.load(path)
    except ValueError as error:
        raise CommandError(str(error)) from None
    if not isinstance(model, Clusterer) or not model.__sklearn_is_fitted__():
        raise CommandError(f"{path}: this {type(model).__name__} cannot label rows")
    return model


def _shows_progress(given: Namespace) -> bool:
    return not given.quiet and sys.stderr.isatty()


def _account(table: Table, kinds: dict[str, Any], left_out: dict[str, str]) -> str:
    heading = harmless(f"{table.source.path}: {_summary.heading(table)}")
    return f"{heading}\n\n{_terminal.aligned(_summary.columns(table, kinds, left_out))}"


def _write_rows(table: Table, labels: Any, path: Path, given: Namespace) -> None:
    _rows.write(table, labels, path, given.label_column, given.keep_formulas)


def _print_file(path: Path) -> None:
    if sys.stdout.isatty():
        with path.open(encoding="utf-8") as lines:
            sys.stdout.writelines(harmless(line.removesuffix("\n")) + "\n" for line in lines)
    else:
        with path.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
