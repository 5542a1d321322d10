"""The estimator that the arguments ask for."""

from __future__ import annotations

import inspect
import re
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import coterie
from coterie._base import Clusterer, Estimator
from coterie._tables import _cells
from coterie.automatic._reading import _why_useless
from coterie.cli import _terminal
from coterie.cli._errors import CommandError, UsageError, choices, option
from coterie.cli._reading import Table

_ROWS_TO_JUDGE = 10_000


def build(given: Namespace, shows_progress: bool) -> Any:
    """The named method with its parameters, or the automatic one."""
    if given.method is None and (given.clusters or given.param):
        raise UsageError("--clusters and --param need a method, such as --method KPrototypes")
    method = _named(given.method or "AutoCluster")
    known = method._defaults()
    shared = {"random_state": given.seed, "n_jobs": given.jobs, "verbose": int(shows_progress)}
    parameters = {name: value for name, value in shared.items() if name in known}
    if given.clusters:
        if not (names := [name for name in ("n_clusters", "n_components") if name in known]):
            raise UsageError(f"{method.__name__} takes no number of clusters; leave out --clusters")
        parameters[names[0]] = given.clusters
    for name, value in given.param:
        if name not in known:
            raise UsageError(f"{method.__name__} has no parameter {name!r}; {choices(name, known)}")
        parameters[name] = value
    for name, default in known.items():
        if default is inspect.Parameter.empty and name not in parameters:
            raise UsageError(f"{method.__name__} needs --param {name}=VALUE")
    if parameters.get("metric") == "precomputed":
        raise UsageError("the command reads rows of values; metric=precomputed needs Python")
    return method(**parameters)


def _named(name: str) -> type[Estimator]:
    exported = {each: getattr(coterie, each) for each in coterie.__all__}
    methods = {
        n: c for n, c in exported.items() if isinstance(c, type) and issubclass(c, Estimator)
    }
    labelling = [each for each, method in methods.items() if issubclass(method, Clusterer)]
    spelled = re.sub("[-_]", "", name).lower()
    found = next((each for each in methods if each.lower() == spelled), None)
    if found is None:
        raise UsageError(f"there is no method {name!r}; {choices(name, labelling)}")
    if found not in labelling:
        raise UsageError(
            f"{found} finds overlapping blocks and gives no labels; use it from Python"
        )
    return methods[found]


def set_kinds(model: Any, kinds: dict[str, Any]) -> None:
    """Hands the kinds of columns to a method, in the way that it takes them."""
    if not kinds:
        return
    parameters = model.get_params()
    if "types" in parameters:
        if parameters["types"] is not None:
            raise UsageError("give kinds either with --kind and --order or as --param types")
        model.set_params(types=kinds)
    elif parameters.get("metric") == "gower":
        model.set_params(metric=coterie.distance.Gower(kinds))
    elif others := [name for name, kind in kinds.items() if kind not in ("interval", "nominal")]:
        raise UsageError(
            f"{type(model).__name__} would not heed the kind of {others[0]!r}; use a method for "
            "mixed tables, such as KPrototypes, or KMedoids with --param metric=gower"
        )


def warn_of_identifiers(table: Table, kinds: dict[str, Any]) -> None:
    """A named method takes every column that it is given, even one that `cluster` would not."""
    rows = table.values[:_ROWS_TO_JUDGE]
    for name, cells in zip(rows.column_names, _cells.read(rows).columns, strict=True):
        why = _why_useless(name, cells, len(rows), name in kinds)
        if why and "identifier" in why:
            _terminal.remark(
                f"warning: column {name!r} looks like {why}; {option('ignore', name)} leaves it out"
            )


def shown(model: Any) -> str:
    """The method as Python would make it, without what has no bearing on the result."""
    return repr(type(model)(**model.get_params() | {"n_jobs": None, "verbose": 0}))


@contextmanager
def blaming(table: Table) -> Iterator[None]:
    """Turns a method's refusal into the command's, which counts the file's rows from 1."""
    try:
        yield
    except (ValueError, TypeError) as error:
        rows = np.flatnonzero(table.is_filled) + 1
        message = re.sub(r"^row (\d+)", lambda found: f"row {rows[int(found[1])]}", str(error))
        message = message.replace(" of X ", " ").replace("drop it,", "leave it out with --ignore,")
        message = message.replace('metric="gower"', "--param metric=gower")
        raise CommandError(f"{table.source.path}: {message}") from None
