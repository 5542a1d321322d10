"""Failures that end the command with one line and an exit code."""

from __future__ import annotations

import difflib
import shlex
from collections.abc import Collection


class CommandError(Exception):
    """A file, its data or the fit is at fault."""

    exit_code = 1


class UsageError(CommandError):
    """The arguments are at fault."""

    exit_code = 2


class MissingExtraError(CommandError):
    """A package of the ``cli`` extra is not installed."""

    exit_code = 3


def option(name: str, value: str) -> str:
    """An option as it must be typed into a shell."""
    return f"--{name}{'=' if value.startswith('-') else ' '}{shlex.quote(value)}"


def shown(text: str | None) -> str:
    """A cell or a line, quoted and cut short."""
    text = text or ""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def choices(wrong: str, known: Collection[str]) -> str:
    """The end of a message about an unknown name."""
    if close := difflib.get_close_matches(wrong, known, 1):
        return f"did you mean {close[0]!r}?"
    return f"there are {', '.join(list(known)[:50])}{' and more' * (len(known) > 50)}"
