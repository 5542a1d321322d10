"""Which cells there are."""

import itertools
from typing import NamedTuple

from .inputs import GENERATORS, real_sets
from .subjects import SAVING, subjects

ROWS = (100, 10_000, 1_000_000)
USUAL_ROWS = 10_000
#: In the quick plan. On more rows a slow fit hides what its interface costs.
INTERFACE_ROWS = 2000
QUICK_SETS = ("tables/pendigits", "shapes/chameleon_t7_10k")
QUICK_TABLE = "tables/adult"


class Cell(NamedTuple):
    name: str
    call: str
    interface: str
    data: str
    #: Both are 0 for a real set.
    rows: int
    columns: int

    def __str__(self):
        shape = f" {self.rows}x{self.columns}" if self.rows else ""
        return f"{self.name} {self.call} {self.interface} {self.data}{shape}"


def calls(subject):
    if not subject.is_estimator:
        return ["call"]
    methods = ("fit", "predict", "transform", "partial_fit")
    return [*(name for name in methods if hasattr(subject.target, name)), *SAVING]


def interfaces(subject, call):
    """All that could apply. A method that refuses one is recorded as refusing it."""
    found = ["float64"]
    if call not in SAVING and (
        subject.is_estimator or subject.takes("X") or subject.takes("metric")
    ):
        found += ["float32", "column-major", "pandas", "polars", "sparse"]
        found += ["precomputed"] * (subject.takes("metric") and call in ("fit", "call"))
        found += ["command"] * (call in ("fit", "predict"))
    return found


def usual_cell(name):
    subject = subjects()[name]
    return Cell(name, calls(subject)[0], "float64", "clusters", USUAL_ROWS, subject.settings.width)


def quick(name):
    """The usual cell with one axis varied at a time, and a million rows of two columns."""
    subject, usual = subjects()[name], usual_cell(name)
    widths, real = subject.settings.widths, usual._replace(rows=0, columns=0)
    yield from (usual._replace(rows=rows) for rows in ROWS[:2])
    yield from (usual._replace(columns=columns) for columns in widths)
    yield from (usual._replace(rows=ROWS[-1], columns=each) for each in (widths[0], usual.columns))
    yield from (usual._replace(data=kind) for kind in GENERATORS)
    if len(widths) > 1:
        yield from (real._replace(data=kind) for kind in QUICK_SETS if kind in real_sets())
    if subject.settings.takes_tables and QUICK_TABLE in real_sets():
        yield real._replace(data=QUICK_TABLE, interface="table")
    if not subject.is_variant:
        yield from (usual._replace(call=call) for call in calls(subject))
        few = usual._replace(rows=INTERFACE_ROWS)
        yield from (few._replace(interface=each) for each in interfaces(subject, usual.call))


def full(name):
    """Every combination, smaller shapes first."""
    subject = subjects()[name]
    shapes = list(itertools.product(GENERATORS, ROWS, subject.settings.widths))
    shapes += [(kind, 0, 0) for kind in real_sets()]
    for call, shape in itertools.product(calls(subject), shapes):
        is_table = subject.settings.takes_tables and not shape[1]
        for interface in interfaces(subject, call) + ["table"] * is_table:
            yield Cell(name, call, interface, *shape)


def plan(is_quick):
    cells = (cell for name in subjects() for cell in (quick if is_quick else full)(name))
    return list(dict.fromkeys(cells))
