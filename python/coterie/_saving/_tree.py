"""A model as a JSON tree with arrays beside it, and back.

A node is a JSON scalar or list, ``{"array": place}``, ``{"class": name, "fields": {...}}``, or
``{tag: parts}`` for a value of `_values`.
"""

from __future__ import annotations

import functools
import json
import math
from typing import Any

import numpy as np

from coterie._base import Estimator
from coterie._dendrogram import Dendrogram
from coterie._saving import _migrations, _values
from coterie._saving._archive import PLAIN_KINDS, Contents
from coterie._saving._forms import Saved, Sizes
from coterie._saving._registry import REGISTRY
from coterie._types import Array

_AS_THEY_ARE = {type(None), bool, int, str}

#: ``set_output`` keeps its choice here, fitted or not.
_OUTPUT = "_sklearn_output_config"

#: The command notes here how it read the columns, and checks the note when it uses it.
_READ_AS = "_read_as"

#: An object of scikit-learn, which means something only within one of its pipelines.
_ROUTING = "_metadata_request"

#: The partitions of a fit, which stay with their engine.
_FITTED_ON = "_fitted_on"

# What a constructor raises on parts of the wrong kind, and Python on a tree that is too deep.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError)


def take_apart(model: Any) -> Contents:
    """What to write. It has passed the checks of loading, so no file is written in vain."""
    name = type(model).__name__
    if not isinstance(model, Estimator | Dendrogram):
        raise TypeError(f"model is a {name}; save(model, path) takes an estimator of coterie")
    writer = _Writer()
    try:
        tree = json.dumps(writer.node(model, name), separators=(",", ":"), allow_nan=False)
        contents = Contents(_migrations.current_format(), tree.encode(), writer.arrays)
        put_together(contents)
    except RecursionError:
        raise ValueError(f"this {name} cannot be saved: it contains itself") from None
    except ValueError as error:
        raise ValueError(f"this {name} cannot be saved: {error}") from error
    return contents


def put_together(contents: Contents) -> Any:
    """The model, or a ``ValueError``."""
    try:
        model = _Reader(contents).value(json.loads(contents.tree))
    except _MALFORMED as error:
        raise ValueError(f"{type(error).__name__}: {error}") from error
    if not isinstance(model, Estimator | Dendrogram):
        raise ValueError(f"it holds a {type(model).__name__}")
    return model


def parameters(saved: Saved) -> list[str]:
    """The fields that an estimator has before it is fitted."""
    return list(saved.cls._defaults()) if issubclass(saved.cls, Estimator) else []


class _Writer:
    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._places: dict[int, int] = {}
        self._names = {saved.cls: name for name, saved in REGISTRY.items()}

    def node(self, value: Any, where: str) -> Any:
        kind = type(value)
        if kind in _AS_THEY_ARE or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            is_plain = set(map(type, value)) <= _AS_THEY_ARE
            return value if is_plain else [self.node(item, where) for item in value]
        if kind in (np.ndarray, np.memmap, np.matrix) and value.dtype.kind in PLAIN_KINDS:
            if self._places.setdefault(id(value), len(self.arrays)) == len(self.arrays):
                self.arrays.append(np.asarray(value))
            return {"array": self._places[id(value)]}
        if name := self._names.get(kind):
            fields = _fields(REGISTRY[name], value, where)
            nodes = {key: self.node(field, f"{where}.{key}") for key, field in fields.items()}
            return {"class": name, "fields": nodes}
        if parts := _values.split(value):
            return {parts[0]: self.node(parts[1], where)}
        if callable(value):
            called = getattr(value, "__name__", kind.__name__)
            raise TypeError(
                f"{where} holds the function {called}, and a saved model holds no code; "
                "fit with a name or an array in its place"
            )
        raise TypeError(
            f"{where} holds a {kind.__module__}.{kind.__qualname__}, which cannot be saved; a file "
            "takes only coterie's own classes and plain values, such as text, numbers and times"
        )


def _fields(saved: Saved, value: Any, where: str) -> dict[str, Any]:
    if saved.export:
        return saved.export(value)
    if tiled := getattr(value, "_tiled", None):
        raise TypeError(tiled.refusal)
    held = value._asdict() if issubclass(saved.cls, tuple) else vars(value)
    names = [*parameters(saved), _OUTPUT, _READ_AS, *saved.fields]
    for name in held.keys() - {*names, *saved.caches, _ROUTING, _FITTED_ON}:
        if not isinstance(getattr(saved.cls, name, None), functools.cached_property):
            raise TypeError(f"{where}.{name} is no part of a saved model; delete that attribute")
    return {name: held[name] for name in names if name in held}


class _Reader:
    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._objects: dict[int, tuple[Any, dict[str, Any]]] = {}
        # A range or an empty array takes no room, but may be no longer than the data behind it.
        self._most = 256 + len(contents.tree) + sum(array.nbytes for array in contents.arrays)

    def value(self, node: Any) -> Any:
        if type(node) is list:
            return list(map(self.value, node)) if {list, dict} & set(map(type, node)) else node
        if type(node) is not dict:
            return node
        if node.keys() == {"class", "fields"}:
            return self._object(node["class"], node["fields"])
        [(tag, parts)] = node.items()
        if tag == "array" and type(parts) is int and 0 <= parts < len(self._contents.arrays):
            value = self._contents.arrays[parts]
        elif tag in _values.JOIN and type(parts) is list:
            value = _values.JOIN[tag](*self.value(parts))
        else:
            raise ValueError(f"{node!r:.60} stands for no value; a later release may know it")
        if isinstance(value, np.ndarray | range):
            shape = value.shape if isinstance(value, np.ndarray) else (len(value),)
            if math.prod(filter(None, shape)) > self._most:
                raise ValueError(f"it declares a size of {shape}, which is more than it holds")
        return value

    def _object(self, name: str, nodes: dict[str, Any]) -> Any:
        if (saved := REGISTRY.get(name)) is None:
            raise ValueError(f"there is no class {name!r:.60} in this release; upgrade coterie")
        fields = {key: self.value(node) for key, node in nodes.items()}
        _migrations.migrate(name, fields, self._contents.format)
        sizes = Sizes(self._objects)
        try:
            made = _restored(saved, fields, sizes)
        except ValueError as error:
            raise ValueError(f"in {name}, {error}") from error
        self._objects[id(made)] = made, sizes.known
        return made


def _restored(saved: Saved, fields: dict[str, Any], sizes: Sizes) -> Any:
    given = set(parameters(saved))
    if missing := given - fields.keys():
        raise ValueError(f"{min(missing)} is missing")
    if given and fields.get(_OUTPUT) in [
        {"transform": to} for to in ("default", "pandas", "polars")
    ]:
        given.add(_OUTPUT)
    if given and type(fields.get(_READ_AS)) is dict:
        given.add(_READ_AS)
    if unknown := fields.keys() - given - saved.fields.keys():
        raise ValueError(f"{min(unknown)!r:.60} is unexpected")
    if not given or fields.keys() - given:
        saved.check(fields, sizes)
        fields |= dict.fromkeys(saved.caches)
    if saved.restore:
        return saved.restore(fields)
    if issubclass(saved.cls, tuple):
        return saved.cls(**fields)
    made = object.__new__(saved.cls)
    vars(made).update(fields)
    return made
