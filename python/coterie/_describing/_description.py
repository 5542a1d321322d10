"""What `describe` returns, and how it prints."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from coterie import _parameters, _text

#: A printed table keeps to these. The characters are a terminal's, the columns a notebook's.
_MOST_CLUSTERS, _MOST_CHARACTERS, _MOST_COLUMNS = 30, 100, 12

_APART = "what sets it apart"


@dataclass(frozen=True)
class Trait:
    """A condition on one column that sets a cluster apart.

    Attributes
    ----------
    column : object
        The column's name, or its place in a table without names.
    text : str
        As in "age at least 52 (94%, others 3%)".
    strength : float
        The share of the cluster that meets it, less the share of the other rows; at most 1.
    """

    column: Any
    text: str
    strength: float


@dataclass(frozen=True)
class ClusterSummary:
    """One cluster, or the noise.

    Attributes
    ----------
    label : object
        As it was given.
    size : int
        Its rows.
    share : float
        Of all rows, noise included.
    typical : dict
        The median or the commonest level by column; ``None`` where the cluster has only blanks.
        For a sparse matrix, only the columns where it is not 0.
    traits : list of Trait
        The strongest first.
    """

    label: Any
    size: int
    share: float
    typical: dict[Any, Any]
    traits: list[Trait]


@dataclass(frozen=True)
class Layout:
    """How a column's typical values print."""

    #: How far the values of a cluster usually spread; ``None`` for levels.
    spread: float | None = None
    #: For levels: by cluster, the share of the commonest, or ``None`` if none comes twice.
    shares: list[float | None] | None = None


@dataclass(frozen=True, repr=False)
class Description:
    """The clusters of a table in its own terms. It prints as a table, in a notebook too.

    Attributes
    ----------
    clusters : list of ClusterSummary
        In the order of their labels, with any noise last.
    """

    clusters: list[ClusterSummary]
    #: The columns that have a typical value or a trait, in the table's order.
    _layouts: dict[Any, Layout] = field(compare=False)
    _width: int

    def to_table(self, library: str = "pandas") -> Any:
        """A ``"pandas"``, ``"polars"`` or ``"pyarrow"`` table with a row for each cluster.

        It has ``cluster``, ``size``, ``share``, every typical value, and ``traits`` as text. One
        of those four names gains an underscore if the described table uses it.
        """
        import narwhals as nw

        backend: Any = _parameters.choice("library", library, ("pandas", "polars", "pyarrow"))
        typical: dict[str, list[Any]] = {}
        for name in self._layouts:
            typical[_unused(str(name), typical)] = [c.typical.get(name, 0.0) for c in self.clusters]
        table = {
            _unused("cluster", typical): [each.label for each in self.clusters],
            _unused("size", typical): [each.size for each in self.clusters],
            _unused("share", typical): [each.share for each in self.clusters],
            **typical,
            _unused("traits", typical): [
                "; ".join(trait.text for trait in each.traits) for each in self.clusters
            ],
        }
        table = {name: _of_one_type(values) for name, values in table.items()}
        return nw.from_dict(table, backend=backend).to_native()

    def __repr__(self) -> str:
        listed = self._listed()
        columns = self._columns(listed, _MOST_CHARACTERS)
        lines = _aligned(columns, {0})
        apart = [("cluster", _APART)]
        for at, label in zip(listed, columns[0][1:], strict=True):
            apart += [
                ("" if rank else label, text) for rank, text in enumerate(self._trait_texts(at))
            ]
        if len(self.clusters) > 1:
            lines += ["", *_aligned([list(column) for column in zip(*apart, strict=True)], {0, 1})]
        note = self._note(len(listed), len(columns) - 3)
        return "\n".join([*lines, "", note] if note else lines)

    def _repr_html_(self) -> str:
        from html import escape

        listed = self._listed()
        columns = self._columns(listed, None)
        head, *rows = ([escape(cell) for cell in row] for row in zip(*columns, strict=True))
        left = ' style="text-align: left"'
        # Without these classes, a notebook takes what lies between two dollar signs for a formula.
        lines = ['<table class="coterie-description tex2jax_ignore mathjax_ignore">']
        if note := self._note(len(listed), len(columns) - 3):
            lines.append(f'<caption style="caption-side: bottom">{note}</caption>')
        titles = "".join(f'<th scope="col">{title}</th>' for title in head)
        lines.append(f'<thead><tr>{titles}<th scope="col"{left}>{_APART}</th></tr></thead>')
        lines.append("<tbody>")
        for at, (label, *cells) in zip(listed, rows, strict=True):
            values = "".join(f"<td>{cell}</td>" for cell in cells)
            traits = "<br>".join(map(escape, self._trait_texts(at)))
            lines.append(f'<tr><th scope="row">{label}</th>{values}<td{left}>{traits}</td></tr>')
        return "\n".join([*lines, "</tbody>", "</table>"])

    def _trait_texts(self, at: int) -> list[str]:
        return [trait.text for trait in self.clusters[at].traits] or ["nothing stands out"]

    def _listed(self) -> list[int]:
        """The places of the largest clusters, and of the noise."""
        real = len(self.clusters) - (self.clusters[-1].label == -1)
        largest = sorted(range(real), key=lambda at: -self.clusters[at].size)[:_MOST_CLUSTERS]
        return [*sorted(largest), *range(real, len(self.clusters))]

    def _columns(self, listed: list[int], room: int | None) -> list[list[str]]:
        """The title and the cells of each printed column. The most telling ones get the `room`."""
        clusters = [self.clusters[at] for at in listed]
        first = [
            ["cluster", *("noise" if c.label == -1 else _text.shown(c.label) for c in clusters)],
            ["size", *(f"{each.size:,}" for each in clusters)],
            ["share", *(_text.percent(each.share) for each in clusters)],
        ]
        worth = dict.fromkeys(self._layouts, 0.0)
        for each in clusters:
            for rank, trait in enumerate(each.traits):
                worth[trait.column] += trait.strength / (rank + 1)
        chosen: dict[Any, list[str]] = {}
        taken = sum(_width(column) + 2 for column in first)
        for name in sorted(worth, key=lambda name: -worth[name])[:_MOST_COLUMNS]:
            column = [title(name), *(self._cell(at, name) for at in listed)]
            if room is None or not chosen or taken + _width(column) <= room:
                chosen[name] = column
                taken += _width(column) + 2
        return first + [chosen[name] for name in self._layouts if name in chosen]

    def _cell(self, at: int, name: Any) -> str:
        layout, value = self._layouts[name], self.clusters[at].typical.get(name, 0.0)
        text = _text.shown(value, layout.spread)
        if layout.shares is None or value is None:
            return text
        share = layout.shares[at]
        return "all differ" if share is None else f"{text} ({_text.percent(share)})"

    def _note(self, n_listed: int, n_columns: int) -> str:
        counts = {
            "smaller cluster": len(self.clusters) - n_listed,
            "column": self._width - n_columns,
        }
        parts = [f"{n:,} {noun}{'s' * (n > 1)}" for noun, n in counts.items() if n]
        return f"Not shown: {' and '.join(parts)}." if parts else ""


def title(name: Any) -> str:
    """What a column is called in print."""
    return f"column {name}" if isinstance(name, int) else _text.shown(name)


def _width(column: list[str]) -> int:
    return max(map(_text.width, column))


def _aligned(columns: list[list[str]], to_the_left: set[int]) -> list[str]:
    padded = []
    for at, column in enumerate(columns):
        full = _width(column)
        gaps = ((cell, " " * (full - _text.width(cell))) for cell in column)
        padded.append([cell + gap if at in to_the_left else gap + cell for cell, gap in gaps])
    return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]


def _unused(name: str, taken: dict[str, Any]) -> str:
    while name in taken:
        name += "_"
    return name


def _of_one_type(values: list[Any]) -> list[Any]:
    """Only pandas can hold the label -1 beside words."""
    is_mixed = len({type(value) for value in values if value is not None}) > 1
    return [None if value is None else str(value) for value in values] if is_mixed else values
