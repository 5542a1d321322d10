"""Printing, so that text from a file cannot steer the terminal."""

from __future__ import annotations

import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from coterie._text import harmless, width


def remark(message: str) -> None:
    """Prints a line on standard error."""
    print(f"coterie: {harmless(message)}", file=sys.stderr)


def counted(count: int, noun: str) -> str:
    """A number and its noun."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def paragraph(text: str) -> str:
    """A text, wrapped to the terminal."""
    return textwrap.fill(harmless(text), min(shutil.get_terminal_size((100, 24)).columns, 100))


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Rows of cells, in columns."""
    cells = [[harmless(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    padded = (
        (cell + " " * (full - width(cell)) for cell, full in zip(row, widths, strict=True))
        for row in cells
    )
    return "\n".join("  ".join(row).rstrip() for row in padded)


@contextmanager
def status(text: str, is_shown: bool) -> Iterator[None]:
    """Shows what is being done until it is done."""
    from tqdm import tqdm

    with tqdm(desc=harmless(text), bar_format="{desc}...", leave=False, disable=not is_shown):
        yield
