"""Splitting rows of numbers for as long as there is evidence, and a rule that labels new rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from coterie._spaces._labelled import LabelledRows
from coterie._types import Array
from coterie.automatic import _mixtures
from coterie.automatic._trees import Tree
from coterie.model import AutoClass, GaussianMixture

GAPS = "empty gaps (by a minimum spanning tree)"
PEAKS = "valleys between density peaks (by HDBSCAN's hierarchy)"
MIXTURE = "valleys between the components of a Gaussian mixture (sized by BIC)"


@dataclass(frozen=True, eq=False)
class Rule:
    """Gives each row a part, by a model or by the nearest fitted row, and so a cluster."""

    parts: GaussianMixture | AutoClass | LabelledRows
    #: The cluster of each part.
    clusters: Array
    #: What was found to lie between the clusters.
    evidence: tuple[str, ...]

    def labels(self, rows: Array, apply: Callable[..., Any]) -> Array:
        """The cluster of each row. `apply` calls the core."""
        if isinstance(self.parts, LabelledRows):
            return self.clusters.take(self.parts.predict((rows, "euclidean"), apply))
        return self.clusters.take(self.parts.predict(rows))


def search(
    rows: Array, seed: int, n_jobs: int | None, advance: Callable[[], object]
) -> Rule | None:
    """The clusters of rows without blanks, or ``None`` if they are one population."""
    if len(rows) < 2:
        return None
    whole = Tree(rows, n_jobs)
    labels, count, evidence = np.zeros(len(rows), np.intp), 0, set()
    pending = [np.arange(len(rows))]
    while pending:
        members = pending.pop()
        tree = whole if len(members) == len(rows) else Tree(rows[members], n_jobs)
        found, why = _split(tree, len(rows), seed)
        if found is None:
            labels[members], count = count, count + 1
        else:
            evidence.add(why)
            pending += [members[found == part] for part in np.unique(found)]
        advance()
    if count == 1:
        return None
    parts = _as_mixture(whole, labels, seed) or LabelledRows((rows, "euclidean"), labels)
    return Rule(parts, np.arange(count), tuple(sorted(evidence)))


def _split(tree: Tree, n_total: int, seed: int) -> tuple[Array | None, str]:
    """The tests that assume least come first."""
    if (labels := tree.split_at_gaps(n_total)) is not None:
        return labels, GAPS
    if (labels := tree.split_at_valleys(n_total)) is not None:
        return labels, PEAKS
    return _mixtures.split(tree, n_total, seed), MIXTURE


def _as_mixture(tree: Tree, labels: Array, seed: int) -> GaussianMixture | None:
    """One Gaussian for each cluster, if that draws much the same borders through as few edges.

    It then places the borders better than single rows do.
    """
    rows, sizes = tree.rows, np.bincount(labels)
    members = [rows[labels == cluster] for cluster in range(len(sizes))]
    means = np.array([each.mean(axis=0) for each in members])
    variances = np.array([each.var(axis=0) for each in members]) + 1e-6 * rows.var(axis=0).max()
    starts = {
        "full": np.eye(rows.shape[1]) / variances[:, None],
        "tied": np.diag(1 / variances.mean(axis=0)),
        "diag": 1 / variances,
        "spherical": 1 / variances.mean(axis=1),
    }
    shared = {"means_init": means, "weights_init": sizes / len(rows)}
    models = [
        _mixtures.fit(
            rows, len(sizes), form, seed, tree.n_jobs, precisions_init=starts[form], **shared
        )
        for form in _mixtures.forms(rows)
    ]
    best = min(models, key=lambda model: model.bic(rows))
    kept = np.bincount(labels, best.labels_ == labels) / sizes
    is_alike = kept.min() > 0.5 and np.average(kept, weights=sizes) > 0.85
    return best if is_alike and tree.n_cut(best.labels_) <= 1.25 * tree.n_cut(labels) else None
