"""Dates, times and durations as seconds, and back."""

from __future__ import annotations

import datetime as dt
from typing import Any, NamedTuple

import numpy as np

from coterie._tables._cells import TimeForm, Times
from coterie._types import Array

_DAY = 86_400


class Clock(NamedTuple):
    """How a fitted column tells time."""

    form: TimeForm
    zone: dt.tzinfo | None
    #: Seconds from 1970 to the earliest date; counted from there, nanoseconds keep their digits.
    origin: int

    @classmethod
    def of(cls, times: Times) -> Clock:
        """The clock of a column."""
        earliest = np.fmin.reduce(times.values)
        is_dated = times.values.dtype.kind == "M" and not np.isnat(earliest)
        return cls(times.form, times.zone, int(earliest.astype("M8[s]").view("i8")) * is_dated)

    def __str__(self) -> str:
        if self.form in ("date", "datetime"):
            return "dates with a time zone" if self.zone else "dates without a time zone"
        return "times of day" if self.form == "time" else "durations"

    def seconds(self, times: Times) -> Array:
        """Equal times give equal bits, whatever their unit."""
        values = times.values
        unit, step = np.datetime_data(values.dtype)
        if unit not in ("s", "ms", "us", "ns") or step != 1 or not values.dtype.isnative:
            unit = "s" if np.can_cast(values.dtype, f"{values.dtype.kind}8[s]") else "ns"
            values = values.astype(f"{values.dtype.kind}8[{unit}]")
        per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[unit]
        ticks = values.view(np.int64)
        whole = ticks // per_second
        seconds: Array = (ticks - whole * per_second) / per_second
        seconds += whole - self.origin
        seconds[np.isnat(values)] = np.nan
        return seconds

    def times(self, seconds: Array) -> Times:
        """The times that some seconds stand for, to the microsecond, or to the day for dates."""
        is_blank, form = np.isnan(seconds), self.form
        seconds = np.where(is_blank, 0, seconds)
        if form == "date":
            values = np.rint((seconds + self.origin) / _DAY).astype(np.int64).view("M8[D]")
        else:
            ticks = np.rint(seconds * 1e6).astype(np.int64) + self.origin * 10**6
            values = ticks.view("M8[us]" if form == "datetime" else "m8[us]")
        values[is_blank] = "NaT"
        return Times(values, form, self.zone)

    def values(self, seconds: Array) -> list[Any]:
        """The same as Python's objects."""
        return self.times(seconds).objects()
