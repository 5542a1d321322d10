"""A small notation for what the fields of a saved object must look like, and its checker.

A form is one of:

- ``None``, ``bool``, ``str``, ``float``, or ``int`` for a whole number that is not negative;
- a set of words, one of which the value is;
- a tuple of forms; or ``[form]`` for any number of items, and ``[form, "k"]`` for k of them;
- an array, as in ``"f8[k,d]"``. ``"i4[n] -1..k"`` also has values from -1 up to, but not, k, and
  ``"f8[k] tame"`` has no NaN and nothing larger than a row may hold;
- an instance of `Form`.

A letter stands for one size throughout an object, and ``_`` for any. Sizes can be sums of
products, such as ``2*k-1``.
"""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np

from coterie._types import Array

_ARRAY = re.compile(r"(\w+)\[(.*)\](?: (-?\d+)\.\.(\S+)| tame)?")
_SHIFTED_LETTER = re.compile(r"([a-z]+)([+-]\d+)?")

#: Rows reach 1e100, and the ends of a grid a little further.
_TAME = np.float64(1e102)

#: Names for several types of array. Any other name is NumPy's.
_TYPES = {
    "int": ("i4", "i8"),
    "real": ("f4", "f8"),
    "code": ("i1", "u1", "i4"),
    "cell": ("b1", "i8", "f4", "f8", "O"),
}

_SCALARS: dict[type, Any] = {
    bool: (bool, np.bool_),
    int: (int, np.integer),
    float: (float, int, np.floating),
    str: str,
}


class Mismatch(ValueError):
    """The rest of a sentence that begins with the name of a field."""


class Sizes:
    """What the letters of one object stand for, and the checks that wait until all are known."""

    def __init__(self, of_parts: Mapping[int, tuple[Any, dict[str, Any]]]) -> None:
        #: The objects checked so far, by ``id``, each with its letters.
        self.of_parts = of_parts
        self.known: dict[str, Any] = {}
        self.waiting: list[Callable[[], None]] = []

    def bind(self, letter: str, value: Any) -> None:
        if (known := self.known.setdefault(letter, value)) != value:
            raise Mismatch(f"has {letter} = {value!s:.60}, where other fields have {known!s:.60}")

    def match(self, size: str, found: int) -> None:
        if shifted := _SHIFTED_LETTER.fullmatch(size):
            self.bind(shifted[1], found - int(shifted[2] or 0))
        elif size.isdigit():
            self._expect(size, found)
        elif size != "_":
            self.waiting.append(lambda: self._expect(size, found))

    def value(self, size: str) -> int:
        terms = (re.findall(r"-|\w+", term) for term in re.findall(r"-?[\w*]+", size))
        return sum(math.prod(map(self._factor, term)) for term in terms)

    def _factor(self, word: str) -> int:
        return -1 if word == "-" else int(word if word.isdigit() else self.known[word])

    def _expect(self, size: str, found: int) -> None:
        if found != self.value(size):
            raise Mismatch(f"has a size of {found}, where {self.value(size)} is expected")


class Form:
    """A form that the plain notation cannot express."""

    def check(self, value: Any, sizes: Sizes) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class Where(Form):
    """Any value that passes a test."""

    expected: str
    test: Callable[[Any], Any]

    def check(self, value: Any, sizes: Sizes) -> None:
        if not self.test(value):
            raise _unexpected(value, self.expected)


@dataclass(frozen=True)
class Size(Form):
    """A whole number that is a size elsewhere."""

    size: str

    def check(self, value: Any, sizes: Sizes) -> None:
        check(int, value, sizes)
        sizes.match(self.size, int(value))


@dataclass(frozen=True)
class Same(Form):
    """A value that is equal wherever its `name` occurs."""

    name: str
    form: Any

    def check(self, value: Any, sizes: Sizes) -> None:
        check(self.form, value, sizes)
        # As text, NaN equals itself.
        sizes.bind(self.name, repr(value.tolist() if isinstance(value, np.ndarray) else value))


class Either(Form):
    """The first of several forms that fits."""

    def __init__(self, *forms: Any) -> None:
        self.forms = forms

    def check(self, value: Any, sizes: Sizes) -> None:
        problems = []
        for form in self.forms:
            known, n_waiting = dict(sizes.known), len(sizes.waiting)
            try:
                return check(form, value, sizes)
            except Mismatch as problem:
                problems.append(str(problem))
                sizes.known, sizes.waiting = known, sizes.waiting[:n_waiting]
        raise Mismatch("; and it ".join(problems))


@dataclass(frozen=True)
class Both(Form):
    """A value of one form, and then of another."""

    first: Any
    second: Any

    def check(self, value: Any, sizes: Sizes) -> None:
        check(self.first, value, sizes)
        check(self.second, value, sizes)


class Part(Form):
    """An object of a saved class. It shares some letters with its owner, perhaps renamed."""

    def __init__(self, cls: type, shared: str = "", **renamed: str) -> None:
        self.cls, self.letters = cls, {letter: letter for letter in shared.split()} | renamed

    def check(self, value: Any, sizes: Sizes) -> None:
        if not isinstance(value, self.cls) or id(value) not in sizes.of_parts:
            raise _unexpected(value, self.cls.__name__)
        own = sizes.of_parts[id(value)][1]
        for letter in self.letters.keys() & own.keys():
            if isinstance(own[letter], int):
                sizes.match(self.letters[letter], own[letter])
            else:
                sizes.bind(self.letters[letter], own[letter])


ANY = Where("anything", lambda value: True)


def are_ends(ends: Array, total: int) -> bool:
    """Whether these are the ends of runs that follow one another through `total` items."""
    return bool((ends[1:] >= ends[:-1]).all() and ends[:1].sum() >= 0 and ends[-1:].sum() == total)


def check(form: Any, value: Any, sizes: Sizes) -> None:
    """Raises `Mismatch` unless the value has the form."""
    if isinstance(form, Form):
        form.check(value, sizes)
    elif isinstance(form, str):
        _check_array(form, value, sizes)
    elif isinstance(form, tuple):
        if type(value) is not tuple or len(value) != len(form):
            raise _unexpected(value, f"a tuple of {len(form)}")
        for inner, item in zip(form, value, strict=True):
            check(inner, item, sizes)
    elif isinstance(form, list):
        if type(value) not in (tuple, list):
            raise _unexpected(value, "a list")
        sizes.match(form[1] if len(form) > 1 else "_", len(value))
        for item in value:
            check(form[0], item, sizes)
    elif isinstance(form, set):
        if not isinstance(value, str) or value not in form:
            raise _unexpected(value, f"one of {sorted(form)}")
    elif form is None:
        if value is not None:
            raise _unexpected(value, "None")
    elif not isinstance(value, _SCALARS[form]) or (type(value) is bool and form is not bool):
        raise _unexpected(value, form.__name__)
    elif (
        isinstance(value, int | np.integer)
        and not (-(2**63) if form is float else 0) <= value < 2**63
    ):
        raise Mismatch(f"is {value!s:.40}, which is out of range")


@functools.cache
def _parsed(form: str) -> tuple[list[np.dtype[Any]], list[str], str | None, str]:
    parts = _ARRAY.fullmatch(form)
    assert parts, form
    types = [np.dtype(name) for name in _TYPES.get(parts[1], (parts[1],))]
    return types, parts[2].split(","), parts[3], parts[4]


def _check_array(form: str, value: Any, sizes: Sizes) -> None:
    types, shape, low, high = _parsed(form)
    if type(value) is not np.ndarray or value.dtype not in types or value.ndim != len(shape):
        raise _unexpected(value, f"an array {form}")
    for size, found in zip(shape, value.shape, strict=True):
        sizes.match(size, found)
    if form.endswith("tame") and not (np.abs(value) <= _TAME).all():
        raise Mismatch("holds NaN, or a value too large for any row")
    if low is not None and value.size:
        sizes.waiting.append(lambda: _check_range(value, int(low), sizes.value(high)))


def _check_range(indexes: Array, low: int, high: int) -> None:
    for index in int(indexes.min()), int(indexes.max()):
        if not low <= index < high:
            raise Mismatch(f"holds the index {index}, outside {low} to {high - 1}")


def _unexpected(value: Any, expected: str) -> Mismatch:
    if isinstance(value, np.ndarray):
        found = f"an array {value.dtype.str[1:]}{list(value.shape)}"
    else:
        is_short = value is None or isinstance(value, int | float | str)
        found = f"{value!r:.40}" if is_short else f"a {type(value).__name__}"
    return Mismatch(f"has {found}, where {expected} is expected")


@dataclass(frozen=True)
class Saved:
    """How a class is saved."""

    cls: Any
    #: The form of each field. An estimator has these once it is fitted.
    fields: dict[str, Any]
    #: The fields that may be absent even so.
    optional: tuple[str, ...] = ()
    #: What forms cannot say: each sentence must be true, by its test of the fields.
    rules: dict[str, Callable[[Any], Any]] = field(default_factory=dict)
    #: Attributes that are not saved. They come back as ``None``, to be made anew on first use.
    caches: tuple[str, ...] = ()
    #: For a class around a native handle: its fields, and the object that has such fields.
    export: Callable[[Any], dict[str, Any]] | None = None
    restore: Callable[[dict[str, Any]], Any] | None = None

    def check(self, fields: dict[str, Any], sizes: Sizes) -> None:
        """Raises a ``ValueError`` that names the first field to break its form."""
        waiting = []
        try:
            for name, form in self.fields.items():
                if name in fields:
                    check(form, fields[name], sizes)
                    waiting += [(name, test) for test in sizes.waiting]
                    sizes.waiting = []
                elif name not in self.optional:
                    raise Mismatch("is missing")
            for name, test in waiting:  # noqa: B007
                test()
        except Mismatch as problem:
            raise ValueError(f"{name} {problem}") from None
        for sentence, holds in self.rules.items():
            if not holds(SimpleNamespace(**fields)):
                raise ValueError(f"it is not true that {sentence}")
