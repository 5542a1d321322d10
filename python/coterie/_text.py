"""Users' values as text that reads well and can do no harm in a terminal."""

from __future__ import annotations

import datetime as dt
import math
import unicodedata
from typing import Any

_LONGEST = 40

#: Persian, Indic scripts and emoji need these, though they do not count as printable.
_JOINERS = "\u200c\u200d"


def harmless(text: str) -> str:
    """With escapes for control characters, line breaks and marks that turn the text's direction."""
    if text.isprintable():
        return text
    return "".join(
        letter
        if letter.isprintable() or letter in _JOINERS or unicodedata.category(letter) == "Zs"
        else ascii(letter)[1:-1]
        for letter in text
    )


def shown(value: Any, spread: float | None = None) -> str:
    """A short text. Given the `spread` of its neighbours, a value loses its idle digits."""
    if value is None or value != value:
        return "blank"
    if isinstance(value, float):
        return _number(value, spread)
    if isinstance(value, dt.datetime | dt.time | dt.timedelta):
        return _time(value, bool(spread and spread > 10))
    text = str(value)
    if len(text) > _LONGEST:
        # Long names often differ only at one end.
        text = f"{text[: _LONGEST - 15]}...{text[-12:]}"
    return harmless(text) if text.strip() else repr(text)


def _number(value: float, spread: float | None) -> str:
    if spread is not None and value and math.isfinite(value):
        power = math.floor(math.log10(abs(value))) - 2
        power = math.floor(min(power, math.log10(spread) - 1)) if spread else power - 4
        value = round(value, max(-power, 0))
    # Years are written without a comma.
    return f"{value + 0.0:{',' if abs(value) >= 10_000 else ''}}".removesuffix(".0")


def _time(value: dt.datetime | dt.time | dt.timedelta, to_the_second: bool) -> str:
    if isinstance(value, dt.timedelta):
        length = abs(value)
        length -= dt.timedelta(microseconds=length.microseconds * to_the_second)
        return "-" * (value.days < 0) + str(length).removesuffix(", 0:00:00")
    return str(value.replace(microsecond=0) if to_the_second else value).removesuffix(" 00:00:00")


def percent(share: float) -> str:
    """A whole percentage; only none is 0%, and only all is 100%."""
    return "<1%" if 0 < share <= 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def width(text: str) -> int:
    """The cells of a terminal that a text takes."""
    if text.isascii():
        return len(text)
    seen = (letter for letter in text if unicodedata.category(letter) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in seen)
