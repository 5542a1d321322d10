"""Turns a cell into the call to time, for coterie or for a peer."""

import inspect
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path

import numpy as np

from .inputs import CONTAINERS, frame, labels_of, numbers, real_table
from .plan import INTERFACE_ROWS, USUAL_ROWS
from .subjects import SAVING, subjects

BATCHES = 10
#: The estimator whose fitted model a function takes, if it is not `KMeans`.
MODELS = {
    "bicluster_heat_map": "ChengChurch",
    "bicluster_profiles": "ChengChurch",
    "concept_tree": "CLASSIT",
    "reachability": "OPTICS",
    "regions": "STING",
    "u_matrix": "SOM",
}


@lru_cache(1)
def rows_of(name, shape, folder):
    return subjects()[name].settings.view(numbers(*shape, folder))


@lru_cache(1)
def fitted(name, shape, folder, most_rows):
    subject, X = subjects()[name], rows_of(name, shape, folder)[:most_rows]
    return subject.target(**subject.params(X)).fit(X)


def in_batches(make, X):
    step = -(-X.shape[0] // BATCHES)
    batches = [X[at : at + step] for at in range(0, X.shape[0], step)]

    def call():
        model = make()
        for batch in batches:
            model.partial_fit(batch)

    return call


def arguments(cell, X, given, folder):
    """The arguments of a function, known by their names."""
    import coterie

    def model():
        return fitted(MODELS.get(cell.name, "KMeans"), cell[3:], folder, None)

    def tree(method="ward"):
        return coterie.Dendrogram(coterie.hierarchy.linkage(X, method))

    def labels(seed=0):
        return np.resize(labels_of(X, seed), given.shape[0])

    makers = {
        "X": lambda: given,
        "x": lambda: X[:, 1].copy(),
        "y": lambda: given if cell.name.startswith("linkage") else X[:, 0].copy(),
        "S": lambda: 1 - (matrix := coterie.distance.pairwise(X)) / matrix.max(),
        "delta": lambda: 0.01,
        "n_samples": lambda: len(X),
        "chosen": lambda: coterie.choose_k(X, method="elbow"),
        "model": model,
        "tree": (lambda: model().tree_) if cell.name in MODELS else tree,
        "left": tree,
        "right": partial(tree, "single"),
        **dict.fromkeys(("labels", "labels_true"), labels),
        **dict.fromkeys(("labels_pred", "reference"), partial(labels, 1)),
    }
    parameters = inspect.signature(subjects()[cell.name].target).parameters.values()
    return {
        each.name: makers[each.name]()
        for each in parameters
        if each.name == "n_samples" or (each.default is each.empty and each.kind < each.VAR_KEYWORD)
    }


def drawn(plot, **arguments):
    import matplotlib.pyplot as plt

    plot(**arguments)
    plt.gcf().canvas.draw()
    plt.close("all")


def consumed(function, X, **arguments):
    from coterie.distributed import Batches

    table = frame("pandas", X).set_axis(range(X.shape[1]), axis=1) if type(X) is np.ndarray else X
    return list(function(X=Batches(table), **arguments))


#: By module, for the functions that leave their work for later.
WRAPPERS = {"plot": drawn, "distributed": consumed}


def command(cell, X, params, folder):
    """From a CSV file to a labelled one, in this process, and so without Python's start."""
    import duckdb  # noqa: F401

    import coterie
    from coterie.cli import main

    table, model = Path(folder, "rows.csv"), Path(folder, "model")
    frame("polars", X).write_csv(table)
    if cell.call == "predict":
        coterie.save(
            subjects()[cell.name].target(**params).fit(frame("polars", X[:USUAL_ROWS])), model
        )
        words = ["predict", str(model), str(table)]
    else:
        words = ["fit", str(table), "--method", cell.name]
        words += [f"-p{k}={v}" for k, v in params.items() if not isinstance(v, np.ndarray)]

    def call():
        if main([*words, "--quiet", "--output", str(Path(folder, "labelled.csv"))]):
            raise ValueError("the command refuses it")

    return call


def own_call(cell, folder, threads=None):
    import coterie

    subject, X = subjects()[cell.name], rows_of(cell.name, cell[3:], folder)
    params = subject.params(X, threads)
    if cell.interface == "command":
        return command(cell, X, params, folder)
    if cell.call in SAVING:
        model, path = fitted(cell.name, cell[3:], folder, None), Path(folder, "model")
        coterie.save(model, path)
        return partial(getattr(coterie, cell.call), *[model][: cell.call == "save"], path)

    given = real_table(cell.data) if cell.interface == "table" else CONTAINERS[cell.interface](X)
    if cell.interface == "table":
        params.pop("types", None)
    if cell.interface == "precomputed":
        params["metric"] = "precomputed"
    if cell.call == "call":
        wrapper = WRAPPERS.get(subject.target.__module__.split(".")[1])
        function = partial(wrapper, subject.target) if wrapper else subject.target
        return partial(function, **arguments(cell, X, given, folder), **params)
    make = partial(subject.target, **params)
    if cell.call == "fit":
        return lambda: make().fit(given)
    if cell.call == "partial_fit":
        return in_batches(make, given)
    if cell.interface == "table":
        return partial(getattr(make().fit(given), cell.call), given)
    return partial(getattr(fitted(cell.name, cell[3:], folder, USUAL_ROWS), cell.call), given)


def peers_of(cell):
    """The installed peers by their place in the settings. They are given float64 arrays only."""
    settings = subjects()[cell.name].settings
    if cell.interface != "float64" or cell.call in SAVING or cell.rows == INTERFACE_ROWS:
        return {}
    peers = settings.peers if cell.call in ("fit", "call") or settings.twin else ()
    return {at: peer for at, peer in enumerate(peers) if is_installed(peer)}


@lru_cache(None)
def is_installed(peer):
    return peer.version() is not None


def peer_call(cell, folder, place):
    """The call, and what reads its answer."""
    settings, X = subjects()[cell.name].settings, rows_of(cell.name, cell[3:], folder)
    params = settings.theirs(X, settings.params(X))
    if cell.call in ("fit", "call"):
        return settings.peers[place].prepare(X, **params)
    module, name = settings.twin.rsplit(".", 1)
    make = partial(getattr(import_module(module), name), **params)
    if cell.call == "partial_fit":
        return in_batches(make, X), None
    return partial(getattr(make().fit(X[:USUAL_ROWS]), cell.call), X), None
