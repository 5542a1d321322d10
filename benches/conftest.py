"""The `bench` fixture, its options, and the tables printed at the end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from .data import Array
from .harness import Compare, Growth, Peer, Prepare, Race, Result, measure, run_race
from .report import markdown

RACES: list[Race] = []
GROWTHS: list[Growth] = []


class ReplayClock:
    """A timer that hands pytest-benchmark the durations measured in another process."""

    now = 0.0

    def read(self) -> float:
        return self.now

    def advance(self, seconds: float) -> None:
        self.now += seconds


CLOCK = ReplayClock()


@dataclass
class Bench:
    benchmark: BenchmarkFixture
    coterie_only: bool

    def race(
        self,
        work: str,
        X: Array,
        coterie: Prepare,
        peers: Sequence[Peer],
        compare: Compare,
        *,
        target: str = "",
        **params: Any,
    ) -> None:
        """Add a row to the ratio table. Fails if coterie's answer is not the first peer's."""
        race = run_race(
            work, X, coterie, () if self.coterie_only else peers, compare, target, params
        )
        RACES.append(race)
        self._record(race.coterie, [*filter(None, [race.avx2]), *race.peers])
        for own in filter(None, (race.coterie, race.avx2)):
            if own.difference:
                pytest.fail(f"{own.name} differs from {peers[0].package}: {own.difference}")

    def growth(
        self, work: str, make: Callable[[int], Array], n: int, coterie: Prepare, **params: Any
    ) -> None:
        """Add a row to the growth table: coterie on `make(n)` and on `make(10 * n)`."""
        small, large = (
            measure(f"{rows} rows", coterie, make(rows), params) for rows in (n, 10 * n)
        )
        small.answer = large.answer = None
        GROWTHS.append(Growth(work, n, small, large))
        self._record(large, [small])

    def _record(self, main: Result, others: Sequence[Result]) -> None:
        times = iter(main.times)
        self.benchmark.pedantic(  # type: ignore[no-untyped-call]
            lambda: CLOCK.advance(next(times)), rounds=len(main.times)
        )
        for result in (main, *others):
            self.benchmark.extra_info[result.name] = {
                "seconds": result.best,
                "extra_bytes": result.memory,
                "difference": result.difference,
            }


@pytest.fixture
def bench(benchmark: BenchmarkFixture, pytestconfig: pytest.Config) -> Bench:
    return Bench(benchmark, pytestconfig.getoption("--coterie-only"))


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("coterie benchmarks")
    group.addoption("--coterie-only", action="store_true", help="run no peer and check no answer")
    group.addoption("--table", type=Path, metavar="FILE", help="also write the tables to FILE")


def pytest_itemcollected(item: pytest.Item) -> None:
    item.add_marker(pytest.mark.benchmark(timer=CLOCK.read))


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(
    terminalreporter: pytest.TerminalReporter, config: pytest.Config
) -> None:
    if RACES or GROWTHS:
        tables = markdown(RACES, GROWTHS)
        terminalreporter.write(f"\n{tables}")
        if path := config.getoption("--table"):
            path.write_text(tables, encoding="utf-8")
