"""Files that the command writes: checked before the work, and put in place after it."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

from coterie.cli._errors import CommandError, UsageError


def check(outputs: Mapping[str, Path | None], inputs: list[Path]) -> None:
    """Fails unless each output, by option, can be written without harm to an input or another."""
    taken = dict.fromkeys(inputs, "the input")
    for name, path in outputs.items():
        if path is None:
            continue
        target = _real(path)
        for other, role in taken.items():
            if target == _real(other) or (
                path.exists() and other.exists() and path.samefile(other)
            ):
                raise UsageError(f"{name} {path} would overwrite {role} {other}; give another name")
        taken[path] = name
        if os.path.lexists(target) and not target.is_file():
            raise UsageError(f"{name} {path} is a folder or a device; give a file's name")
        if target.exists() and not os.access(target, os.W_OK):
            raise CommandError(f"{name} {path} is read-only")
        try:
            with _beside(target) as folder:
                Path(folder, target.name).touch()
        except OSError as error:
            raise CommandError(f"{name} {path} cannot be written: {error.strerror}") from None


def write(writers: Mapping[Path, Callable[[Path], object]]) -> None:
    """Writes every file in full, and only then lets each take its name."""
    with ExitStack() as folders:
        drafts = {}
        for path, writer in writers.items():
            target = _real(path)
            draft = drafts[target] = Path(folders.enter_context(_beside(target)), path.name)
            writer(draft)
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
        for target, draft in drafts.items():
            draft.replace(target)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _beside(target: Path) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix=".coterie-", dir=target.parent)
