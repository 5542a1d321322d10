"""Expectation-maximisation, for any model that supplies the two steps."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

P = TypeVar("P")
S = TypeVar("S")


@dataclass(frozen=True)
class Run(Generic[P, S]):
    """Where a run ended."""

    #: The result of the last maximisation, and the statistics that it was made from.
    parameters: P
    statistics: S
    #: The likelihood at the start of each round.
    history: list[float]
    converged: bool


def run(
    start: P,
    expect: Callable[[P], tuple[S, float]],
    maximise: Callable[[S], P],
    *,
    max_iter: int,
    tol: float,
    patience: int = 1,
    before: float = float("-inf"),
    advance: Callable[[], object] | None = None,
) -> Run[P, S]:
    """Alternates the steps until the likelihood moves by under `tol`, `patience` times in a row.

    `expect` gives sufficient statistics and the mean log-likelihood, and `maximise` new
    parameters; neither is looked into, so classes may be dropped on the way. `before` is the
    likelihood that a resumed run had reached. `advance` is called after each of the rounds, of
    which there is at least one; `_job.steps` makes a progress bar of it. Ctrl-C is heard between
    the steps and inside the core.
    """
    parameters, calm = start, 0
    history: list[float] = []
    while True:
        statistics, likelihood = expect(parameters)
        parameters = maximise(statistics)
        history.append(likelihood)
        calm = calm + 1 if abs(likelihood - before) < tol else 0
        before = likelihood
        if advance is not None:
            advance()
        if calm >= patience or len(history) >= max_iter:
            return Run(parameters, statistics, history, calm >= patience)
