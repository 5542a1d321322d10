"""Running a native call with its threads and its progress bar."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from coterie import _parameters
from coterie._types import Array

T = TypeVar("T")


def run(
    call: Callable[..., T],
    arguments: tuple[Any, ...],
    n_jobs: object,
    names: Array | None = None,
    title: str | None = None,
) -> T:
    """Calls the core. `names` label the columns in errors; a `title` asks for a progress bar."""
    threads = _parameters.threads(n_jobs)
    if title is None:
        return call(*arguments, (threads, None, names))

    from tqdm.auto import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(desc=title, total=1, bar_format=layout) as bar:

        def show(stage: str, done: int, total: int) -> None:
            bar.n = done / max(total, 1)
            bar.set_description_str(f"{title}, {stage}" if stage else title)

        result = call(*arguments, (threads, show, names))
        show("", 1, 1)
    return result


@contextmanager
def steps(
    title: str, verbose: object, unit: str = "rounds", total: int | None = None
) -> Iterator[Callable[[], object]]:
    """For a loop in Python: a call that counts one step, on a progress bar if `verbose`."""
    if not (verbose and _parameters.switch("verbose", verbose)):
        yield lambda: None
        return

    from tqdm.auto import tqdm

    with tqdm(desc=title, total=total, unit=f" {unit}") as bar:
        yield bar.update
        bar.total = bar.n = max(bar.n, 1)


def side_by_side(tasks: Iterable[Iterator[None]], threads: int, step: Callable[[], object]) -> None:
    """Runs generators on threads, with a `step` for each yield. An error or Ctrl-C ends all."""
    is_stopped = False

    def drain(task: Iterator[None]) -> None:
        for _ in task:
            if is_stopped:
                return
            step()

    if threads == 1:
        for task in tasks:
            drain(task)
        return

    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        try:
            list(pool.map(drain, tasks))
        finally:
            is_stopped = True
