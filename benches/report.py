"""Markdown tables of the results."""

import platform
from collections.abc import Sequence

from .harness import THREADS, Growth, Race, Result
from .worker import MAX_RUNS


def duration(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:.3g} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 0.9995e-3 else f"{seconds * 1e6:.3g} µs"


def cost(result: Result) -> str:
    memory = "" if result.memory is None else f", +{result.memory / 1e6:.0f} MB"
    return duration(result.best) + memory


def ratio(slow: Result, fast: Result) -> str:
    return f"{slow.best / fast.best:.1f}x"


def own_cell(result: Result | None) -> str:
    if result is None:
        return ""
    return cost(result) + (f" **wrong: {result.difference}**" if result.difference else "")


def race_cells(race: Race) -> list[str]:
    peers = sorted(race.peers, key=lambda peer: peer.best)
    fastest = next((peer for peer in peers if not peer.difference), None)
    others = [
        f"{peer.name} {duration(peer.best)} ({ratio(peer, race.coterie)}"
        + (f", *{peer.difference}*)" if peer.difference else ")")
        for peer in peers
        if peer is not fastest
    ]
    others += [f"{package} ({reason})" for package, reason in race.absent.items()]
    return [
        race.work,
        own_cell(race.coterie),
        own_cell(race.avx2),
        f"{fastest.name} {cost(fastest)}" if fastest else "",
        f"**{ratio(fastest, race.coterie)}**" if fastest and not race.coterie.difference else "",
        race.target,
        "; ".join(others),
    ]


def growth_cells(growth: Growth) -> list[str]:
    small, large = growth.small, growth.large
    memory = f"{large.memory / small.memory:.1f}x" if large.memory and small.memory else ""
    return [growth.work, f"{growth.rows:,}", cost(small), cost(large), ratio(large, small), memory]


def table(header: str, rows: Sequence[list[str]]) -> str:
    columns = header.split(" | ")
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def markdown(races: Sequence[Race], growths: Sequence[Growth]) -> str:
    parts = []
    if races:
        header = "Work | coterie | At AVX2 | Fastest peer, same answer | Ratio | Target | Others"
        parts.append(table(header, [race_cells(race) for race in races]))
    if growths:
        header = "Growth | n | At n | At 10n | Time | Memory"
        parts.append(table(header, [growth_cells(growth) for growth in growths]))

    level = (races[0].coterie if races else growths[0].small).vector_level
    method = (
        f"Best of up to {MAX_RUNS} runs after a warm-up, with peak extra memory, on {THREADS} "
        f"threads ({platform.machine()}, vector level {level})."
    )
    if found := {f"{name} {at}".strip() for race in races for name, at in race.versions.items()}:
        versions = ", ".join(sorted(found))
        method += f" Italics mark a different answer. Peers: {versions}."
    if not all(race.checked for race in races):
        method += " Rows without peers have unchecked answers."
    return "\n\n".join([*parts, method]) + "\n"
