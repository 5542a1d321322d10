"""The report: one HTML page that loads nothing and runs nothing."""

from __future__ import annotations

import base64
import io
import warnings
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

import coterie.plot
from coterie import _text
from coterie._describing._description import Description
from coterie._types import Array
from coterie.cli import _summary, _terminal
from coterie.cli._reading import Table


def picture(rows: Any, labels: Array) -> bytes:
    """The clusters in two dimensions, as a PNG."""
    figure, png = Figure(figsize=(9, 5.2), layout="constrained"), io.BytesIO()
    with warnings.catch_warnings():
        # The page's own tables spell out any name that the font cannot.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        coterie.plot.clusters(rows, labels, ax=figure.add_subplot())
        figure.savefig(png, format="png", dpi=160, metadata={"Software": None})
    return png.getvalue()


def write(
    path: Path,
    table: Table,
    columns: list[list[str]],
    reason: str,
    description: Description,
    png: bytes,
) -> None:
    """Writes the page. It names the file, but not the folder that it was in."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["harmless"] = _text.harmless
    template = resources.files("coterie.cli").joinpath("report.html").read_text("utf-8")
    count = sum(each.label != -1 for each in description.clusters)
    page = environment.from_string(template).render(
        found=_terminal.counted(count, "cluster") if count > 1 else "No clusters",
        name=table.source.path.name,
        heading=_summary.heading(table),
        reason=reason,
        clusters=description._repr_html_(),
        picture=base64.b64encode(png).decode(),
        columns=columns,
        version=coterie.__version__,
    )
    path.write_text(page, "utf-8")
