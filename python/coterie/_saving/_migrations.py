"""The steps that bring the fields in an old file up to date. See docs/saving.md."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

#: Changes, in place, the fields of one object from those of a format to those of the next.
Migration = Callable[[dict[str, Any]], None]

#: The first item leads from format 1 to format 2, and so on. Each has steps by stable class name.
MIGRATIONS: list[dict[str, Migration]] = []


def current_format() -> int:
    """The format that this release writes."""
    return len(MIGRATIONS) + 1


def migrate(name: str, fields: dict[str, Any], written_in: int) -> None:
    """Updates the fields of an object. The objects within them are up to date already."""
    for steps in MIGRATIONS[written_in - 1 :]:
        if name in steps:
            steps[name](fields)
