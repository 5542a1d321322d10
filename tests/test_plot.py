"""Each picture draws what the result holds, on the Axes that it is given."""

import io
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist

import coterie
from coterie import datasets, metrics, plot
from coterie.hierarchy import linkage
from coterie.plot._drawing import NOISE, colours
from tests.support import python

X, Y = datasets.make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
FORMULA = r"$\nonsense{$ 5$"


def drawn(picture, *arguments, **options):
    """The Axes, once the figure has been rendered."""
    ax = Figure(dpi=40).subplots()
    assert picture(*arguments, ax=ax, **options) is ax
    ax.figure.savefig(io.BytesIO())
    return ax


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_matplotlib_is_imported_on_first_use_and_makes_a_figure():
    code = """
import sys, coterie
assert "matplotlib" not in sys.modules
print(type(coterie.plot.clusters([[0, 1], [2, 3]], [0, 1])).__name__)
"""
    assert python("-c", code, MPLBACKEND="agg") == "Axes\n"


def test_clusters_differ_in_colour_and_none_is_grey():
    found = [tuple(colour) for colour in colours(np.arange(-1, 200))]
    assert found[0] == to_rgba(NOISE)
    assert len(set(found)) == 201


def test_two_columns_are_drawn_as_they_are_in_their_colours():
    labels = np.where(np.arange(300) < 7, -1, Y)
    ax = drawn(plot.clusters, X, labels)
    points = ax.collections[0]
    rows = cdist(points.get_offsets(), X).argmin(axis=1)
    assert_array_equal(points.get_offsets(), X[rows])
    assert sorted(rows) == list(range(300))
    assert_allclose(points.get_facecolors(), colours(labels[rows]))
    assert ax.get_legend().get_texts()[-1].get_text() == "noise (7)"


def test_a_sample_keeps_a_rare_cluster():
    labels = (np.arange(100_000) < 3) * 1
    rows = np.random.default_rng(0).random((100_000, 2)) + 5 * labels[:, None]
    points = drawn(plot.clusters, rows, labels, max_rows=500).collections[0].get_offsets()
    assert 400 < len(points) < 600
    assert (points[:, 0] > 4).sum() == 3


@pytest.mark.parametrize("form", ["mixed", "sparse"])
def test_a_projection_keeps_clear_groups_apart(form):
    table = pd.DataFrame(X * [1, 1e6], columns=["a", "b"])
    table = table.assign(word=np.array(["x", "y", "z"])[Y], name=[f"r{at}" for at in range(300)])
    table.loc[0, "a"], table["same"], table["blank"] = np.nan, 1, np.nan
    rows = table if form == "mixed" else scipy.sparse.csr_array(np.tile(X, 3))
    points = drawn(plot.clusters, rows, Y).collections[0]
    labels = np.unique(points.get_facecolors(), axis=0, return_inverse=True)[1].ravel()
    assert metrics.silhouette_score(np.asarray(points.get_offsets()), labels) > 0.6


@pytest.mark.parametrize("columns", [[FORMULA], ["day", FORMULA], ["day", "day", "day"]])
def test_words_and_dates_label_their_axes_as_text(columns):
    table = pd.DataFrame({FORMULA: [FORMULA, "b", None], "day": pd.date_range("2020", periods=3)})
    ax = drawn(plot.clusters, table, [FORMULA, "b", "b"], columns=columns)
    assert ("Jan-02" in ticks(ax.xaxis)) == (len(columns) == 2)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_dates_are_marked_at_round_local_times(zone):
    days = pd.date_range("2020-01-01", "2020-06-01", freq="MS", tz=zone)
    ax = drawn(plot.clusters, pd.DataFrame({"day": days}), [0] * 6)
    assert ticks(ax.xaxis) == ["2020", "Feb", "Mar", "Apr", "May", "Jun"]
    assert_allclose(np.sort(ax.collections[0].get_offsets()[:, 0]), ax.get_xticks(), rtol=1e-9)


def test_dates_that_stand_for_never_are_drawn():
    table = pd.DataFrame({"day": np.array(["0001-01-01", "2020-01-01", "9999-12-31"], "M8[s]")})
    assert len(drawn(plot.clusters, table, [0, 0, 1]).collections[0].get_offsets()) == 3


def test_rows_with_blanks_are_drawn_or_counted():
    table = pd.DataFrame({"word": ["a", "b", None, None], "size": [np.nan, 1, 2, 3]})
    ax = drawn(plot.clusters, table, [0, 0, 1, 1])
    assert ticks(ax.xaxis) == ["a", "b", "blank"]
    assert sorted(ax.collections[0].get_offsets()[:, 0].compressed().round()) == [1, 2, 2]
    assert ax.get_ylabel() == "size (blank in 25% of rows, not drawn)"


@pytest.mark.parametrize("labels", [["b", -1, "a"], [5, -1, -2]])
def test_a_label_keeps_its_colour_in_any_order_of_rows(labels):
    for order in (labels, labels[::-1]):
        legend = drawn(plot.clusters, X[:3], order, columns=0).get_legend()
        assert legend.get_texts()[0].get_text() == f"{labels[2]} (1)"
        assert_allclose([mark.get_color() for mark in legend.get_lines()], colours([0, 1, -1]))


@pytest.mark.parametrize("method", ["silhouette", "elbow", "gap", "bic", "rule_of_thumb"])
def test_the_elbow_shows_the_curve_and_the_choice(method):
    chosen = coterie.choose_k(X, method=method, candidates=range(2, 7))
    ax = drawn(plot.elbow, chosen)
    assert_array_equal(ax.lines[0].get_xydata().T, [chosen.candidates, chosen.scores])
    assert ax.lines[-1].get_xdata()[0] == chosen.k
    assert len(ax.collections) == (method == "gap")
    assert "_" not in ax.get_ylabel()


def test_a_dendrogram_has_scipys_lines():
    tree = linkage(X[:25], "average")
    expected = hierarchy.dendrogram(tree, no_plot=True)
    ax = drawn(plot.dendrogram, tree)
    assert ticks(ax.xaxis) == expected["ivl"]
    corners = {tuple(line[1].round(9)) for line in ax.collections[0].get_segments()}
    xs, ys = (np.array(expected[key])[:, 1:3].ravel() for key in ("icoord", "dcoord"))
    assert corners == {*zip((xs / 10 - 0.5).round(9), ys.round(9), strict=True)}


def test_a_chain_of_200_000_leaves_is_drawn_from_its_top():
    ax = drawn(plot.dendrogram, linkage(np.arange(200_000.0)[:, None] ** 1.1, "single"))
    assert len(ticks(ax.xaxis)) == 40
    assert "(199,961)" in ticks(ax.xaxis)


def test_a_models_clusters_are_coloured():
    ax = drawn(plot.dendrogram, coterie.AgglomerativeClustering(3).fit(X))
    assert len(np.unique(ax.collections[0].get_colors(), axis=0)) == 4


@pytest.mark.parametrize(
    ("model", "leaves"),
    [
        (coterie.HDBSCAN(), lambda model: np.arange(300)),
        (coterie.DIANA(4), lambda model: np.arange(300)),
        (coterie.BisectingKMeans(4, random_state=0), lambda model: model.labels_),
        (coterie.Chameleon(4), lambda model: model.parts_),
        (coterie.CURE(3, random_state=0), None),
        (coterie.Birch(n_clusters=3), None),
    ],
)
def test_leaves_have_the_colours_of_the_models_labels(model, leaves):
    tree = model.fit(X).dendrogram_
    expected = np.empty(tree.n_leaves, int)
    if leaves:
        expected[leaves(model)] = model.labels_
    elif isinstance(model, coterie.CURE):
        expected = model.labels_[model.sample_indices_]
    else:
        expected = model.subcluster_labels_
    lines = drawn(plot.dendrogram, model, max_leaves=None).collections[0]
    found = lines.get_colors()[tree.children.ravel().argsort()[: tree.n_leaves]]
    assert_allclose(found[expected >= 0], colours(expected[expected >= 0]))


@pytest.mark.parametrize("n_rows", [1, 2, 20, 300])
def test_a_tree_faces_its_own_rotation_without_a_crossing(n_rows):
    names = [f"{FORMULA}{at}" for at in range(n_rows)]
    tree = linkage(X[:n_rows]) if n_rows > 1 else np.empty((0, 4))
    other = linkage(X[:n_rows][::-1]) if n_rows > 1 else tree
    trees = coterie.Dendrogram(tree, names), coterie.Dendrogram(other, names[::-1])
    links = np.array(drawn(plot.tanglegram, *trees).collections[-1].get_segments())
    assert len(links) == n_rows
    assert_array_equal(links[:, 0, 1], links[:, 1, 1])


def test_reachability_has_a_bar_for_each_row():
    model = coterie.OPTICS(min_samples=5).fit(X)
    bars = drawn(plot.reachability, model).collections[0].get_paths()
    heights = [bar.vertices[:, 1].max() for bar in bars]
    assert_allclose(heights[1:], model.reachability_[model.ordering_][1:])
    assert heights[0] > max(heights[1:])


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "precomputed"])
def test_k_distances_count_the_row_itself(metric):
    distances = cdist(X, X, "euclidean" if metric == "precomputed" else metric)
    ax = drawn(
        plot.k_distance, distances if metric == "precomputed" else X, 4, metric=metric, eps=1
    )
    assert_allclose(ax.lines[0].get_ydata(), np.sort(np.sort(distances)[:, 3]))


@pytest.mark.parametrize(("max_rows", "tolerance"), [(300, 1e-12), (100, 0.05)])
def test_the_silhouettes_mean_is_the_score_without_noise(max_rows, tolerance):
    labels = np.where(np.arange(300) < 7, -1, Y)
    ax = drawn(plot.silhouette, X, labels, max_rows=max_rows)
    expected = metrics.silhouette_score(X, labels, noise="ignore")
    assert ax.lines[0].get_xdata()[0] == pytest.approx(expected, abs=tolerance)
    assert ticks(ax.yaxis) == ["0", "1", "2"]


@pytest.mark.parametrize(("topology", "sides"), [("rectangular", 4), ("hexagonal", 6)])
def test_the_u_matrix_tiles_the_map(topology, sides):
    model = coterie.SOM((3, 5), topology=topology).fit(X)
    cells = drawn(plot.u_matrix, model).collections[0]
    assert_array_equal(cells.get_array(), model.u_matrix_.ravel())
    first, second = (cell.vertices[:sides] for cell in cells.get_paths()[:2])
    assert (cdist(first, second) < 1e-9).sum() == 2


def test_concepts_are_named_by_what_sets_them_apart():
    table = pd.DataFrame({"size": X[:, 0], "word": np.array([FORMULA, "y", "z"])[Y]})
    texts = [box.get_text() for box in drawn(plot.concept_tree, coterie.COBWEB().fit(table)).texts]
    assert texts[0] == "concept 0: 300 rows"
    assert any("100 rows" in text and "word: y (100%)" in text for text in texts)


@pytest.mark.parametrize("width", [1, 2, 3])
def test_regions_are_drawn_leaf_by_leaf(width):
    model = coterie.STING(position=list(range(width))).fit(np.tile(X, 2)[:, :width])
    leaves = drawn(plot.regions, model).collections[1].get_paths()
    assert len(leaves) == len(model.regions_.leaves) > 0
    assert_allclose([leaf.vertices[0, 0] for leaf in leaves], model.regions_.leaves.low[:, 0])


def test_a_bicluster_is_framed_and_traced():
    values = np.random.default_rng(0).random((30, 8))
    values[5:15, 2:6] = np.arange(10)[:, None] + np.arange(4)
    table = pd.DataFrame(
        values, index=[f"{FORMULA}{at}" for at in range(30)], columns=[*"abcdefgh"]
    )
    model = coterie.MaPle(0, 10, 4).fit(table)
    ax = drawn(plot.bicluster_heat_map, model, table[::-1])
    assert_array_equal(ax.images[0].get_array()[:10, :4], values[14:4:-1, 2:6])
    assert ticks(ax.xaxis) == [*"cdefabgh"]
    lines = drawn(plot.bicluster_profiles, model, table).collections[0].get_segments()
    assert_array_equal(np.array(lines)[..., 1], values[5:15, 2:6])


@pytest.mark.parametrize("picture", [plot.bicluster_heat_map, plot.bicluster_profiles])
def test_series_of_genes_are_drawn_sample_by_sample(picture):
    cube = np.arange(5.0) + np.random.default_rng(0).normal(0, 0.01, (6, 4, 5))
    model = coterie.CoherentGeneClusters().fit(cube)
    assert drawn(picture, model, cube).get_title() == "6 rows x 4 columns x 5 times"


@pytest.mark.parametrize(
    ("picture", "arguments", "cause"),
    [
        (plot.clusters, (X, Y[:5]), "5 values.*300 rows"),
        (plot.reachability, (coterie.OPTICS(),), "not fitted"),
        (plot.u_matrix, (coterie.KMeans(),), "KMeans.*SOM"),
        (plot.dendrogram, (coterie.KMeans(),), "no dendrogram_"),
        (plot.dendrogram, (coterie.Birch(n_clusters=None).fit(X),), "no dendrogram_"),
        (plot.elbow, (X,), "ndarray.*ChosenK"),
        (partial(plot.silhouette, max_rows=None), (X, Y), "max_rows"),
        (partial(plot.clusters, columns=["a"]), (scipy.sparse.csr_array(X), Y), "choose among"),
        (plot.k_distance, (X, 301), "min_samples"),
        (plot.tanglegram, (linkage(X[:5]), linkage(X[:6])), "different leaves"),
    ],
)
def test_bad_input_is_named(picture, arguments, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        drawn(picture, *arguments)


def test_a_figure_is_not_taken_for_an_axes():
    with pytest.raises(TypeError, match="ax is of type Figure, not Axes"):
        plot.clusters(X, Y, ax=Figure())
