"""Well-formed files with one thing wrong. tests/robust/saved_models.py makes long runs."""

import json
import random
import warnings

import numpy as np

from coterie._saving import _tree
from coterie._saving._registry import REGISTRY
from tests.saved import models

NODES = [None, True, -1, 0, 1, 2**31, 2**62, 2**70, 0.0, -1.5, 1e300, "", "cosine", [], [[]]]
NODES += [{"float": ["nan"]}, {"tuple": []}, {"array": 0}, {"range": [0, 10**12, 1]}, {}]

#: Further ways to use a model, each with its arguments from the rows.
CALLS = {
    "get_feature_names_out": lambda X: (),
    "get_submatrix": lambda X: (0, X),
    "alternative": lambda X: (0,),
    "reselect": lambda X: (),
    "dbscan_clustering": lambda X: (1.0,),
    "extract_dbscan": lambda X: (0.05,),
    "extract_xi": lambda X: (),
    "cut": lambda X: (2,),
    "impute": lambda X: (X,),
    "cells": lambda X: (),
    "query": lambda X: (),
    "sample": lambda X: (),
    "outputs": lambda X: (X,),
    "topographic_error": lambda X: (X,),
    "partial_fit": lambda X: (X,),
}


def places(node, path=()):
    """The holder, the key and the path of every node of the fitted state."""
    if isinstance(node, dict) and "class" in node:
        # Parameters are checked when they are used, as they are in a model that was never saved.
        given = _tree.parameters(REGISTRY[node["class"]])
        node = node["fields"]
        keys = [key for key in node if key not in given]
    else:
        keys = node if isinstance(node, dict) else range(min(len(node), 8))
    for key in keys:
        yield node, key, (*path, key)
        if isinstance(node[key], dict | list):
            yield from places(node[key], (*path, key))


def changed_array(array, rng):
    """The change, the new array, and whether no valid model could have it instead."""
    changes = {
        "shorter": lambda: array[:-1],
        "longer": lambda: np.concatenate([array, array[:1]]),
        "narrower": lambda: array[..., :-1].copy(),
        "empty": lambda: array[:0],
        "deeper": lambda: array[None],
        "transposed": lambda: array.T,
        "by column": lambda: np.asfortranarray(array),
        "text": lambda: array.astype("U3"),
        "booleans": lambda: array.astype(bool),
        "reversed": lambda: array[::-1].copy(),
        "zeros": lambda: np.zeros_like(array),
    }
    if array.size and array.dtype.kind in "iuf" and rng.random() < 0.5:
        if array.dtype.kind == "f":
            value = rng.choice([np.nan, np.inf, -1, 0, 1e30, 1e-30])
        else:
            ends = np.iinfo(array.dtype)
            value = rng.choice([ends.max, ends.min, 0, 1, max(-2, ends.min), array.max() + 1])
        new = array.copy("K")
        new.flat[rng.randrange(array.size)] = value
        return f"one {value}", new, False
    change = rng.choice(list(changes))
    is_invalid = change not in ("reversed", "zeros", "transposed")
    return change, changes[change](), is_invalid


def mutated(contents, rng):
    tree, arrays = json.loads(contents.tree), list(contents.arrays)
    found = list(places(tree))
    if rng.random() < 0.5:
        found = [each for each in found if each[1] == "array"] or found
    holder, key, path = rng.choice(found)
    node, is_invalid = holder[key], False
    if key == "array":
        change, array, is_invalid = changed_array(arrays[node], rng)
        holder[key] = len(arrays)
        # A tree of concepts without its counts of levels is that of a table of blanks.
        is_invalid &= path[:4] != ("_concepts", "arrays", "tuple", 3)
        arrays.append(array)
    elif rng.random() < 0.2:
        change = "deleted"
        del holder[key]
    else:
        is_near = type(node) is int and rng.random() < 0.5
        change = holder[key] = node + rng.choice([-1, 1]) if is_near else rng.choice(NODES)
    new = contents._replace(tree=json.dumps(tree).encode(), arrays=arrays)
    return f"{path}: {change}", new, is_invalid


def uses(model, X):
    yield lambda: models.results(model)
    for name, arguments in CALLS.items():
        if hasattr(model, name) and (name != "get_submatrix" or len(model.biclusters_)):
            yield lambda name=name, arguments=arguments: getattr(model, name)(*arguments(X))


def faults(model, X, count, seed):
    """The mutations that gave an error other than ``ValueError``, or silently wrong answers."""
    rng, contents, expected = random.Random(seed), _tree.take_apart(model), models.answers(model, X)
    for _ in range(count):
        with warnings.catch_warnings(action="ignore"):
            change, wrong, is_invalid = mutated(contents, rng)
            try:
                loaded = _tree.put_together(wrong)
                found = models.answers(loaded, X)
                if is_invalid and any((found[name] != expected[name]).any() for name in found):
                    yield f"{change}: silently gives other answers"
                for use in uses(loaded, X):
                    use()
            except ValueError:
                pass
            except KeyboardInterrupt:
                raise
            # A panic is no `Exception`.
            except BaseException as error:
                yield f"{change}: {error!r:.200}"
