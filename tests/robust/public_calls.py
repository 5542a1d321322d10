"""Odd input for every public call. Run it as ``python -m tests.robust.public_calls [NAME ...]``."""

import inspect
from contextlib import suppress
from itertools import islice

import numpy as np

import coterie
from coterie import constrained, datasets, distance, hierarchy, metrics, pattern
from tests.estimators import SUBJECTS, blobs
from tests.robust import driver, odd

#: What the manual says that bad input raises.
REFUSALS = (ValueError, TypeError, MemoryError)

FUNCTIONS = {
    name: function
    for module in (coterie, constrained, datasets, distance, hierarchy, metrics, pattern)
    for name in module.__all__
    if inspect.isfunction(function := getattr(module, name)) and name not in ("load", "save")
} | {"Dendrogram": coterie.Dendrogram}

#: A large value of one of these asks for as much work.
EFFORT = {"n_init", "max_iter", "n_samples", "max_neighbors", "n_references", "n_biclusters"}
EFFORT |= {"population_size", "n_iter_no_change", "hidden_layers", "shape", "beam_width", "arms"}

#: Methods that belong to scikit-learn's protocol, or write files.
LEFT_OUT = ("fit", "set_", "get_params", "get_metadata_routing", "save", "of")

TABLES = ("X", "Y", "data")


def is_large(value):
    if isinstance(value, list | tuple):
        return any(map(is_large, value))
    return isinstance(value, int) and value > 100


class Caller:
    """Makes calls about one table, of which some arguments are odd."""

    def __init__(self, case, oddness=1.0):
        self.case, self.rng = case, case.rng
        self.oddness = oddness
        is_odd = self.rng.random() < 0.65 * oddness
        self.shape = odd.shape(self.rng) if is_odd else (30, self.rng.choice([2, 4, 4]))
        story, self.rows = odd.rows(self.rng, self.shape) if is_odd else ("", blobs(*self.shape))
        self.container = self.rng.choice([*odd.CONTAINERS, *[None] * 12]) if oddness else None
        case.note(f"{story or self.shape} as {self.container}")

    def table(self, rows, given):
        is_square = isinstance(given.get("metric"), str) and given["metric"] == "precomputed"
        return odd.contained(self.container, odd.distances(rows) if is_square else rows)

    def usual(self, function):
        """Makers of the arguments that have no default, or none that does anything."""
        each = np.arange(self.shape[0])
        line = np.arange(max(len(each), 2.0))[:, None] ** 2
        makers = {
            "labels labels_true": lambda: each % 3,
            "labels_pred reference": lambda: each % 2,
            "i rank concept column": lambda: 0,
            "eps cut_distance": lambda: 0.5,
            "n_groups": lambda: 2,
            "n_rows cluster_size": lambda: 100,
            "share": lambda: 0.5,
            "obstacles": lambda: [[[2, 2], [2, 4], [4, 4], [4, 2]]],
            "x": lambda: self.rows.T[:1].ravel(),
            "y": lambda: self.rows if function is hierarchy.linkage else self.rows.T[-1:].ravel(),
            "S": lambda: 1 / (1 + odd.distances(self.rows)),
            "other": lambda: function.__self__,
            "linkage": lambda: hierarchy.linkage(self.rows if self.rng.random() < 0.5 else line),
        }
        return {name: make for names, make in makers.items() for name in names.split()}

    def oddities(self, owner, usual):
        """Odd values for up to two of the parameters in `usual`."""
        names = [name for name in usual if name not in (*TABLES, "y", "verbose", "n_jobs")]
        count = self.rng.choice([0, 1, 1, 2]) if self.oddness else 0
        given = {
            name: odd.value(self.rng, owner, name, usual[name], self.shape)
            for name in self.rng.sample(names, min(count, len(names)))
        }
        if any(is_large(given[name]) for name in EFFORT & given.keys()):
            self.case.expect_endless_work()
        return given

    def call(self, function, rows, params=None):
        parameters = inspect.signature(function).parameters.values()
        usual = {each.name: each.default for each in parameters if each.kind != each.VAR_KEYWORD}
        makers = self.usual(function)
        needed = [name for name in usual if usual[name] is inspect.Parameter.empty]
        usual |= {name: makers[name]() for name in needed if name in makers}
        if function.__name__ == "cut" and "height" in usual:
            needed, usual["n_clusters"] = ["n_clusters"] * (self.rng.random() < 0.6), 2
        if "random_state" in usual:
            needed, usual["random_state"] = [*needed, "random_state"], 0
        given = self.oddities(function, usual)
        shown = {name: " ".join(f"{value!r:.70}".split()) for name, value in given.items()}
        self.case.note(f"{params or ''} {function.__name__} {shown}"[-600:])
        given = {name: usual[name] for name in needed} | given
        tables = [
            name for name in usual if name in TABLES and (name != "Y" or self.rng.random() < 0.5)
        ]
        return function(
            **given | {name: self.table(rows, given | (params or {})) for name in tables}
        )

    def use(self, result, depth=2):
        """Reads the attributes of a result and calls its methods, and so on for what they give."""
        if inspect.isgenerator(result):
            result = list(islice(result, 3))
        if not depth or not type(result).__module__.startswith("coterie"):
            return
        repr(result)
        names = [name for name in dir(result) if name[0] != "_" and not name.startswith(LEFT_OUT)]
        for name in self.rng.sample(names, len(names)):
            with suppress(*REFUSALS):
                member = getattr(result, name, None)
                self.use(self.call_again(member) if inspect.ismethod(member) else member, depth - 1)

    def call_again(self, method):
        """Calls a method on the fitted rows, or on others as wide."""
        story, rows = "", self.rows
        if self.rng.random() < 0.5 * self.oddness:
            story, rows = odd.rows(
                self.rng, (self.rng.choice([1, 2, self.shape[0]]), self.shape[1])
            )
        try:
            result = self.call(method, rows, {"rows": story})
        except IndexError as error:
            # As a sequence would, and only then.
            if "there is no bicluster" not in str(error):
                raise
            return None
        if method.__name__ == "predict" and isinstance(result, np.ndarray):
            assert result.min(initial=0) >= -1, "labels out of range"
        elif method.__name__ in ("predict_proba", "score", "score_samples"):
            assert not isinstance(result, np.ndarray | float) or not np.isnan(result).any(), "NaN"
        return result


def check_fit(model, rows):
    state = vars(model)
    if isinstance(labels := state.get("labels_"), np.ndarray) and len(labels):
        assert labels.shape == (len(rows),), "a label for each row"
        assert labels.min() >= -1, "labels out of range"
        if isinstance(centres := state.get("cluster_centers_"), np.ndarray):
            assert labels.max() < len(centres), "a label without a centre"
    for name in ("cluster_centers_", "means_", "weights_", "covariances_", "inertia_"):
        values = np.asarray(state.get(name, 0))
        # A medoid is a row, and a prototype has no mean where its cluster has only blanks.
        may_be_blank = name == "cluster_centers_" and np.isnan(rows).any()
        if values.dtype.kind == "f" and not may_be_blank:
            assert not np.isnan(values).any(), f"NaN in {name}"


def fit(caller, subject):
    model = subject.make()
    params = caller.oddities(subject.cls, model.get_params())
    if subject.takes("metric") and caller.rng.random() < 0.3 * caller.oddness:
        params.setdefault("metric", caller.rng.choice(odd.METRICS))
    if subject.takes("max_biclusters"):
        # Rows without structure can hold millions.
        params.setdefault("max_biclusters", 100)
    for name in ("min_rows", "min_cluster_size", "min_genes"):
        if subject.takes(name) and caller.rng.random() < 0.7:
            params.setdefault(name, 2)
    model.set_params(**params)
    caller.call(model.fit, caller.rows, params)
    check_fit(model, caller.rows)
    return model


def run(case, oddness=1.0):
    caller = Caller(case, oddness)
    with suppress(*REFUSALS):
        if case.name in SUBJECTS:
            caller.use(fit(caller, SUBJECTS[case.name]))
        else:
            result = caller.call(FUNCTIONS[case.name], caller.rows)
            # The pScore of a block with a blank is NaN.
            if isinstance(result, float) and case.name != "p_score":
                assert not np.isnan(result), "NaN"
            caller.use(result)


if __name__ == "__main__":
    driver.main(run, [*SUBJECTS, *FUNCTIONS], 10)
