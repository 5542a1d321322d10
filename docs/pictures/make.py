"""Draws the README's picture and the gallery beside this file. It needs the `plot` extra."""

from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

import coterie
from coterie import datasets, metrics, plot

N_ROWS = 1500
RESTARTED = {"n_components": "k", "n_init": 10, "init_params": "k-means++"}

#: For each picture, its methods. One that must be told the number of clusters has ``k``.
GALLERY = {
    "partitioning": [
        ("KMeans", {"n_clusters": "k"}),
        ("MiniBatchKMeans", {"n_clusters": "k"}),
        ("BisectingKMeans", {"n_clusters": "k"}),
        ("KMedoids", {"n_clusters": "k"}),
        ("CLARA", {"n_clusters": "k"}),
        ("CLARANS", {"n_clusters": "k"}),
        ("GeneticClustering", {"n_clusters": "k"}),
        ("NearestNeighborClustering", {"threshold": 0.6}),
    ],
    "hierarchical": [
        ("AgglomerativeClustering", {"n_clusters": "k", "linkage": "ward"}),
        ("AgglomerativeClustering", {"n_clusters": "k", "linkage": "average"}),
        ("AgglomerativeClustering", {"n_clusters": "k", "linkage": "single"}),
        ("DIANA", {"n_clusters": "k"}),
        ("Birch", {"n_clusters": "k"}),
        ("CURE", {"n_clusters": "k"}),
        ("Chameleon", {"n_clusters": "k"}),
    ],
    "density": [
        ("DBSCAN", {"eps": "auto"}),
        ("OPTICS", {}),
        ("HDBSCAN", {"min_cluster_size": 25}),
        ("DENCLUE", {}),
        ("ShrinkingClustering", {}),
        ("STING", {}),
        ("WaveCluster", {}),
        ("CLIQUE", {}),
    ],
    "model": [
        ("GaussianMixture", {"n_components": "k"}),
        ("GaussianMixture", RESTARTED),
        ("AutoClass", {}),
        ("CLASSIT", {"n_clusters": "k"}),
        ("SOM", {"n_clusters": "k"}),
        ("CompetitiveLearning", {"n_clusters": "k"}),
        ("AutoCluster", {}),
    ],
}


def data_sets():
    """For each name: rows of overall deviation 1, their true labels, and the k to ask for."""
    n, rng = N_ROWS, np.random.default_rng(0)

    def blobs(shares, centers, spreads):
        sizes = [round(n * share) for share in shares]
        return datasets.make_blobs(sizes, centers=centers, cluster_std=spreads, random_state=0)

    bands, in_bands = blobs([1 / 3] * 3, [[0, 0], [0, 7], [0, 14]], 1.0)
    spots, in_spots = blobs([0.2] * 4, [[2, 2], [3, 7], [7, 3], [8, 8]], 0.45)
    background = rng.uniform(0, 10, (n - len(spots), 2))
    made = {
        "Touching": blobs([0.25] * 4, [[0, 0], [4.5, 0], [0, 4.5], [4.5, 4.5]], 1.0),
        "Uneven": blobs([0.7, 0.2, 0.1], [[0, 0], [8, 2], [7, -3]], [2.0, 0.5, 0.3]),
        "Stretched": (bands @ [[5, 4], [-0.6, 0.75]], in_bands),
        "In noise": (np.r_[spots, background], np.r_[in_spots, np.full(len(background), -1)]),
        "Moons": datasets.make_moons(n, noise=0.06, random_state=0),
        "Rings": datasets.make_circles(n, noise=0.05, factor=0.5, random_state=0),
        "Spirals": datasets.make_spirals(n, noise=0.015, random_state=0),
        "No clusters": (rng.uniform(size=(n, 2)), np.zeros(n, int)),
    }
    return {
        name: ((X - X.mean(axis=0)) / X.var(axis=0).mean() ** 0.5, truth, int(truth.max()) + 1)
        for name, (X, truth) in made.items()
    }


def fit(method, settings, X, k):
    model = getattr(coterie, method)(
        **{name: k if value == "k" else value for name, value in settings.items()}
    )
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    return model.fit_predict(X)


def draw(ax, X, labels):
    plot.clusters(X, labels, ax=ax)
    for points in ax.collections:
        points.set(sizes=[2], antialiased=False)
    for extra in filter(None, [ax.get_legend(), *ax.texts]):
        extra.remove()
    ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
    ax.set_aspect("equal", "datalim")
    ax.spines[:].set_color("#dddddd")


def score(truth, labels):
    """The adjusted Rand index without the true noise. A row that is called noise is alone."""
    alone = np.where(labels < 0, -1 - np.arange(len(labels)), labels)
    return metrics.adjusted_rand_score(truth[truth >= 0], alone[truth >= 0], noise="cluster")


def gallery(methods, sets):
    figure = Figure((1.05 * len(sets) + 1.9, 1.2 * len(methods) + 0.25), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.02, h_pad=0.02, wspace=0, hspace=0)
    grid = figure.subplots(len(methods), len(sets))
    for row, (method, settings) in zip(grid, methods, strict=True):
        for ax, (X, truth, k) in zip(row, sets.values(), strict=True):
            labels = fit(method, settings, X, k if k > 1 else 3)
            draw(ax, X, labels)
            found = f"{len(np.unique(labels[labels >= 0]))} found"
            index = f", {round(score(truth, labels), 2) + 0:.2f}" if k > 1 else ""
            ax.set_xlabel(found + index, fontsize=8, labelpad=2)
        shown = [f"{name}={'k' if at == 'k' else repr(at)}" for name, at in settings.items()]
        row[0].set_ylabel("\n".join([method, *shown]), rotation=0, ha="right", va="center", size=9)
    for ax, name in zip(grid[0], sets, strict=True):
        ax.set_title(name, fontsize=10)
    return figure


def overview(sets):
    shown = {
        "Touching": ("KMeans", {"n_clusters": "k"}),
        "Stretched": ("GaussianMixture", RESTARTED),
        "In noise": ("DBSCAN", {"eps": 0.12, "min_samples": 15}),
        "Moons": ("HDBSCAN", {"min_cluster_size": 25}),
        "Spirals": ("Chameleon", {"n_clusters": "k"}),
    }
    figure = Figure((8, 1.8), layout="constrained")
    for ax, (name, (method, settings)) in zip(figure.subplots(1, 5), shown.items(), strict=True):
        X, _, k = sets[name]
        draw(ax, X, fit(method, settings, X, k))
        ax.set_title(method, fontsize=10)
    return figure


def save(figure, name):
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    # A palette makes the file much smaller.
    image = image.quantize(64, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    image.save(Path(__file__).with_name(f"{name}.png"), optimize=True)


if __name__ == "__main__":
    sets = data_sets()
    save(overview(sets), "overview")
    for family, methods in GALLERY.items():
        save(gallery(methods, sets), family)
