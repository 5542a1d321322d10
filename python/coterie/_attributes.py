"""A table as category utility reads it: which columns are categories, and how numbers score."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from coterie import _parameters, _wild
from coterie._spaces import _stream
from coterie._tables import _cells, _table
from coterie._tables._table import BLANK, UNSEEN, Column, Schema, Types
from coterie._types import Array, ConceptColumns, ConceptRows

#: "auto", one number for every numeric column, or one for each by name or in turn.
Acuity: TypeAlias = Any

#: The automatic acuity, in standard deviations.
_SHARE = 0.25

#: Rows whose deviation is within this share of the automatic acuity share a leaf. That bounds the
#: tree of a rising column, which otherwise deepens with its length.
_NEGLIGIBLE = 0.01

#: The values of a column that are kept, at most, to follow its spread through a stream.
_SAMPLE = 3000

#: Whole numbers with more distinct values than this are measurements, such as ages, and not codes.
_MOST_CODES = 20

#: Sums of squares of values up to this cannot overflow.
_LARGEST = 1e120


@dataclass(frozen=True, eq=False)
class Gauge:
    """What is known of a numeric column. The core sees ``(value - origin) / unit``."""

    origin: float = 0.0
    unit: float = 1.0
    #: The standard deviation without wild values; 0 as long as all values are equal.
    spread: float = 0.0
    #: Every `stride`-th of the `count` values so far.
    sample: Array = field(default_factory=lambda: np.empty(0))
    stride: int = 1
    count: int = 0
    #: The count when the spread was last measured.
    measured_at: int = 0

    def having_read(self, values: Array) -> Gauge:
        """With a further batch. The spread is measured anew each time that the values double."""
        if len(values := values[~np.isnan(values)]) == 0:
            return self
        sample = np.concatenate([self.sample, values[-self.count % self.stride :: self.stride]])
        stride, count = self.stride, self.count + len(values)
        while len(sample) > _SAMPLE:
            sample, stride = sample[::3].copy(), 3 * stride
        gauge = replace(self, sample=sample, stride=stride, count=count)
        if self.spread:
            if count < 2 * self.measured_at:
                return gauge
            return replace(gauge, spread=_spread(sample) or self.spread, measured_at=count)
        # The tree holds only zeros so far, so the unit is still free.
        middle = len(values) // 2
        origin = self.origin if self.count else float(np.partition(values, middle)[middle])
        spread = _spread(np.append(values, origin) if self.count else values)
        unit = 2.0 ** math.frexp(spread)[1]
        return replace(gauge, origin=origin, unit=unit, spread=spread, measured_at=count)

    def scale(self, acuity: float | None) -> tuple[float, float, float]:
        """The weight, the blur and the floor of the column's score."""
        if acuity is not None:
            return 0.5 / math.sqrt(math.pi) / self.unit, 0.0, acuity / self.unit
        blur = _SHARE * self.spread / self.unit
        return blur, blur, _NEGLIGIBLE * blur or 1.0


def _spread(values: Array) -> float:
    middle = np.partition(values, len(values) // 2)[len(values) // 2]
    others = values[values != middle]
    # Beside a value that most rows repeat, such as 0, all the others would look wild.
    bulk = others if 0 < 2 * len(others) < len(values) else values
    below, above = _wild.fences(bulk, None, 0.05)
    below, above = min(below, middle), max(above, middle)
    if below < above:
        values = values[(below <= values) & (values <= above)]
    values = values - values.min()
    return float(width * (values / width).std()) if (width := values.max()) else 0.0


@dataclass(frozen=True, eq=False)
class Attributes:
    """The columns of the rows read so far. Each list has an item for every column."""

    schema: Schema
    #: What `types` says.
    wanted: list[Any]
    #: Whether a few whole numbers are categories, where it says nothing.
    has_codes: bool
    #: ``None`` where it is automatic.
    acuities: list[float | None]
    gauges: list[Gauge]

    @classmethod
    def fit(
        cls, X: Any, types: Types, acuity: Acuity, prefers_codes: bool
    ) -> tuple[Attributes, ConceptRows]:
        """The columns of a first batch, and its rows. A given acuity overrules `prefers_codes`."""
        source = _cells.read(X)
        labels = list(range(source.shape[1])) if source.names is None else source.names.tolist()
        wanted, acuities = _table.wanted_kinds(types, labels), _acuities(acuity, labels)
        columns, kinds = list(source.columns), list(wanted)
        for at, cells in enumerate(columns):
            if prefers_codes and kinds[at] is None and acuities[at] is None:
                kinds[at] = _kind_of_codes(cells)
        schema, numbers, codes = Schema.of_source(source._replace(columns=iter(columns)), kinds)
        attributes = cls(schema, wanted, prefers_codes, acuities, [Gauge()] * len(labels))
        return attributes._having_read(numbers, codes)

    def read_on(self, X: Any, owner: str) -> tuple[Attributes, ConceptRows]:
        """The columns once they have learnt from a further batch, and its rows."""
        schema, gauges = self.schema, list(self.gauges)
        numbers, codes = schema.encode(X, owner)
        if (codes == UNSEEN).any() or any(map(_is_blank, schema.columns)):
            schema = _stream.with_new_words(self._with_new_kinds(X), X)
            numbers, codes = schema.encode(X, owner)
            for at in self.places(False):
                if schema.columns[at].is_numeric:
                    gauges[at] = Gauge().having_read(
                        np.array(self.schema.columns[at].levels, float)
                    )
        return replace(self, schema=schema, gauges=gauges)._having_read(numbers, codes)

    def encode(self, X: Any, owner: str, without: int | None = None) -> ConceptRows:
        """New rows, from which nothing is learnt. The column at `without` is taken as blank."""
        schema = self.schema
        if without is None:
            return self._rows(*schema.encode(X, owner))
        columns = list(schema.columns)
        hidden = columns[without] = replace(columns[without], is_empty=True)
        names = _cells.read(X).names
        if schema.names is None or names is None or hidden.name in names.tolist():
            return self._rows(*Schema(tuple(columns), schema.names).encode(X, owner))
        del columns[without]
        numbers, codes = Schema(tuple(columns), np.delete(schema.names, without)).encode(X, owner)
        at = self.places(hidden.is_numeric).index(without)
        if hidden.is_numeric:
            return self._rows(np.insert(numbers, at, np.nan, axis=1), codes)
        return self._rows(numbers, np.insert(codes, at, BLANK, axis=1))

    def places(self, numeric: bool) -> list[int]:
        """Where in the table the numeric columns are, or the others."""
        return [at for at, column in enumerate(self.schema.columns) if column.is_numeric == numeric]

    def native(self) -> ConceptColumns:
        """The columns as the core takes them."""
        scales = [self.gauges[at].scale(self.acuities[at]) for at in self.places(True)]
        return [len(column.levels) for column in self.schema.coded], scales

    def acuity(self) -> Array:
        """The acuity of each column in its own units; NaN for one of categories."""
        acuity = np.full(self.schema.width, np.nan)
        for at in self.places(True):
            acuity[at] = self.acuities[at] or _SHARE * self.gauges[at].spread
        return acuity

    def frame(self) -> tuple[Array, Array]:
        """The origins and the units of the numeric columns."""
        gauges = [self.gauges[at] for at in self.places(True)]
        return np.array([g.origin for g in gauges]), np.array([g.unit for g in gauges])

    def _with_new_kinds(self, X: Any) -> Schema:
        """A blank column takes the kind of its first values, and codes may prove to be numbers."""
        columns = list(self.schema.columns)
        for at, cells in enumerate(_cells.read(X, self.schema.names).columns):
            kind, is_blank = self.wanted[at], _is_blank(columns[at])
            is_guessed = self.has_codes and kind is None and self.acuities[at] is None
            were_numbers = is_guessed and not is_blank and _were_numbers(columns[at], cells)
            if is_guessed:
                kind = _kind_of_codes(cells, columns[at].levels if were_numbers else ())
            if is_blank or (were_numbers and kind is None):
                alone = _cells.Source(iter([cells]), (len(cells[0]), 1), self.schema.labels[[at]])
                schema, numbers, codes = Schema.of_source(alone, [kind])
                if not (np.isnan(numbers).all() and (codes == BLANK).all()):
                    columns[at] = schema.columns[0]
        return replace(self.schema, columns=tuple(columns))

    def _having_read(self, numbers: Array, codes: Array) -> tuple[Attributes, ConceptRows]:
        gauges = list(self.gauges)
        for at, values in zip(self.places(True), numbers.T, strict=True):
            gauges[at] = gauges[at].having_read(values)
        attributes = replace(self, gauges=gauges)
        return attributes, attributes._rows(numbers, codes)

    def _rows(self, numbers: Array, codes: Array) -> ConceptRows:
        if numbers.size:
            origins, units = self.frame()
            numbers -= origins
            with np.errstate(over="ignore"):
                numbers /= units
            numbers.clip(-_LARGEST, _LARGEST, out=numbers)
        return numbers.T.ravel(), codes.T.ravel(), len(codes)


def _is_blank(column: Column) -> bool:
    return column.is_empty or not (column.is_numeric or len(column.levels))


def _were_numbers(column: Column, cells: _cells.Cells) -> bool:
    """Whether a column of categories has had only whole numbers, and the cells are numbers too."""
    if column.is_numeric or column.clock or isinstance(cells, _cells.Times):
        return False
    if isinstance(cells, _cells.Words) and not all(map(_cells.is_number, cells.levels)):
        return False
    return _are_codes(column.levels)


def _kind_of_codes(cells: _cells.Cells, known: Any = ()) -> str | None:
    """ "nominal" for ordered categories and few whole numbers; ``None`` leaves it open."""
    if isinstance(cells, _cells.Words):
        are_few = len({*known, *cells.levels}) <= _MOST_CODES
        is_nominal = cells.origin != "objects" or (are_few and _are_codes(cells.levels))
        return "nominal" if is_nominal else None
    if isinstance(cells, _cells.Times):
        return None
    values = cells.values
    if values.dtype.kind == "f":
        is_other = (np.floor(values) < values) | (np.abs(values) >= np.float64(2**64))
        if is_other.any():
            return None
        values = values[~np.isnan(values)]
    # Most codes lie close together, which shows without sorting.
    if not len(known) and len(values) and int(values.max()) - int(values.min()) < _MOST_CODES:
        return "nominal"
    found = np.unique(values)[: _MOST_CODES + 1].tolist()
    return "nominal" if len({*known, *found}) <= _MOST_CODES else None


def _are_codes(levels: Any) -> bool:
    return all(
        _cells.is_number(level) and -(2**64) < level < 2**64 and level == int(level)
        for level in levels
    )


def _acuities(acuity: Acuity, labels: list[Any]) -> list[float | None]:
    if isinstance(acuity, str) or not hasattr(acuity, "__len__"):
        return [_checked(acuity)] * len(labels)
    return [_checked(given) for given in _parameters.per_column("acuity", acuity, labels, "auto")]


def _checked(acuity: object) -> float | None:
    if isinstance(acuity, str):
        _parameters.choice("acuity", acuity, ("auto",))
        return None
    if not 0 < (number := _parameters.number("acuity", acuity)) < math.inf:
        raise ValueError(f"acuity is {number}; it must be positive and finite, or 'auto'")
    return number
