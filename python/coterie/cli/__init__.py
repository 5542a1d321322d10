"""The command ``coterie``. It needs the ``cli`` extra."""

from __future__ import annotations

import importlib.util
import io
import os
import sys
import warnings
from collections.abc import Sequence

from coterie.cli import _arguments, _terminal
from coterie.cli._errors import CommandError, MissingExtraError

__all__ = ["main"]

_INTERRUPTED, _BROKEN_PIPE = 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command with these arguments, or else the program's, and returns its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: _terminal.remark(f"warning: {message}")
            _run(arguments)
        sys.stdout.flush()
    except SystemExit as done:  # After --help or --version.
        return int(done.code or 0)
    except KeyboardInterrupt:
        _terminal.remark("interrupted")
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except (CommandError, OSError, MemoryError) as error:
        _terminal.remark(f"error: {_cause(error)}")
        return error.exit_code if isinstance(error, CommandError) else 1
    return 0


def _run(arguments: Sequence[str] | None) -> None:
    given = _arguments.parser().parse_args(arguments)
    needed = ["duckdb", "pyarrow"]
    if getattr(given, "report", None):
        needed += ["jinja2", "matplotlib"]
    if missing := [name for name in needed if importlib.util.find_spec(name) is None]:
        raise MissingExtraError(f"{missing[0]} is not installed; run: pip install 'coterie[cli]'")

    from coterie.cli import _commands

    _commands.run(given)


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or "out of memory"
