"""Real calls of `coterie._core`, with one or two arguments spoilt. Rust must refuse or answer.

Run it as ``python -m tests.robust.native_calls [NAME ...]``.
"""

import copy
import dataclasses
import inspect
import pickle
import sys
import warnings
from collections import defaultdict
from contextlib import ExitStack, suppress
from unittest.mock import patch

import numpy as np

from coterie import _core
from tests.robust import driver, odd, ordinary
from tests.saved.mutation import changed_array

CLASSES = {name: cls for name, cls in vars(_core).items() if inspect.isclass(cls)}

#: Every way into Rust, by name.
ENTRIES = {name: function for name, function in vars(_core).items() if inspect.isbuiltin(function)}
for _name, _cls in CLASSES.items():
    ENTRIES |= {_name: _cls} if "__new__" in vars(_cls) else {}
    ENTRIES |= {
        f"{_name}.{name}": getattr(_cls, name)
        for name in vars(_cls)
        if name[0] != "_" and callable(getattr(_cls, name))
    }

#: The arguments that each was called with.
CALLS = defaultdict(list)


def recording(name):
    def call(*arguments):
        CALLS[name].append(arguments)
        return ENTRIES[name](*arguments)

    class Recording(type):
        __call__ = staticmethod(call)

        def __getattr__(cls, attribute):
            return getattr(ENTRIES[name], attribute)

        def __instancecheck__(cls, instance):
            return isinstance(instance, ENTRIES[name])

    return Recording(name, (), {}) if name in CLASSES else call


def record():
    with ExitStack() as stack, warnings.catch_warnings(action="ignore"):
        for name in ENTRIES:
            owner, _, attribute = name.rpartition(".")
            stack.enter_context(patch.object(CLASSES.get(owner, _core), attribute, recording(name)))
        for model, X in ordinary.models():
            ordinary.use(model, X)
            ordinary.use(pickle.loads(pickle.dumps(model)), X)
        ordinary.functions()


def parts(value):
    """The keys and the parts of an argument that has parts."""
    if dataclasses.is_dataclass(value):
        return [(each.name, getattr(value, each.name)) for each in dataclasses.fields(value)]
    if isinstance(value, dict):
        return list(value.items())
    return list(enumerate(value))[:9] if isinstance(value, list | tuple) else []


def paths(value, path=()):
    if isinstance(value, np.ndarray):
        # Arrays hold most of what can be wrong.
        yield from [path] * 3
    elif isinstance(value, int | float | list):
        yield path
    for key, part in parts(value):
        yield from paths(part, (*path, key))


def spoilt(value, path, case):
    rng = case.rng
    if path:
        if path[0] not in (held := dict(parts(value))):
            return value
        part = spoilt(held[path[0]], path[1:], case)
        if dataclasses.is_dataclass(value):
            return dataclasses.replace(value, **{path[0]: part})
        new = list(value) if isinstance(value, tuple) else copy.copy(value)
        new[path[0]] = part
        return getattr(value, "_make", type(value))(new)
    if isinstance(value, np.ndarray):
        change, new, _ = changed_array(value, rng) if value.ndim else ("same", value, False)
        if value.dtype.kind == "f" and rng.random() < 0.3:
            name, extreme = rng.choice(["scaled", "constant"]), rng.choice(odd.FLOATS)
            change, new = f"{name} {extreme}", odd.CHANGES[name](rng, value, extreme)
    elif isinstance(value, list):
        change, new = rng.choice([("[]", []), ("shorter", value[:-1]), ("twice", value * 2)])
    elif isinstance(value, bool):
        change = new = not value
    elif isinstance(value, int):
        change = new = rng.choice([*odd.INTEGERS, 2**64 - 1, *[value - 1, value + 1] * 3])
        if new > 30:
            case.expect_endless_work()
    else:
        change = new = rng.choice(odd.FLOATS)
    case.note(f"to {change}")
    return new


def run(case):
    arguments = case.rng.choice(CALLS[case.name])
    # The job has the count of threads, which Python checks.
    found = [path for path in paths(arguments) if not is_job(arguments[path[0]])]
    chosen = case.rng.sample(found, min(len(found), case.rng.choice([1, 1, 2])))
    case.note(f"at {chosen}")
    with suppress(Exception), np.errstate(all="ignore"):
        for path in chosen:
            arguments = spoilt(arguments, path, case)
        result = ENTRIES[case.name](*arguments)
        # A handle that was let through must bear being used.
        for name in ENTRIES:
            if name.startswith(f"{type(result).__name__}.") and name in CALLS:
                with suppress(Exception):
                    case.note(f"then {name}")
                    ENTRIES[name](result, *case.rng.choice(CALLS[name])[1:])


def is_job(value):
    return (
        type(value) is tuple
        and len(value) == 3
        and value[1] is None
        and isinstance(value[0], int | None)
    )


if __name__ == "__main__":
    record()
    if unused := ENTRIES.keys() - CALLS.keys():
        print(f"not checked, since ordinary.py never reaches them: {unused}", file=sys.stderr)
    driver.main(run, list(CALLS), 25)
