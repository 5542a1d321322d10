"""Markdown tables of the results, worst first."""

import math
import statistics
from collections import Counter

from ..report import duration
from .plan import ROWS
from .run import OWN

#: A smaller difference between two of coterie's own times is not worth a row.
NOTABLE_SECONDS = 0.005


def seconds(result):
    return result["seconds"] if result and result["state"] == "done" else None


def shown(result):
    return "over " * (result["state"] == "stopped") + duration(result["seconds"])


def against_peers(results, own="coterie", comparable=True):
    """The fastest peer's time over coterie's. A stopped contender makes it a bound."""
    for cell, found in results.items():
        ours = found.get(own, {})
        peers = [
            (result["seconds"], name)
            for name, result in found.items()
            if name not in OWN and "seconds" in result
            if bool(result.get("difference")) != comparable
        ]
        if peers and "seconds" in ours:
            time, name = min(peers)
            if seconds(ours) or seconds(found[name]):
                note = found[name].get("difference")
                peer = f"{name} {shown(found[name])}" + (f", *{note}*" if note else "")
                yield time / ours["seconds"], cell, shown(ours), peer


def against_own(results, baseline_of):
    """The time of the cell that `baseline_of` names, if any, over this cell's."""
    for cell, found in results.items():
        ours, other = found["coterie"], baseline_of(cell)
        base = seconds(results.get(other, {}).get("coterie"))
        if base and ours.get("seconds", 0) > base + NOTABLE_SECONDS:
            yield base / ours["seconds"], cell, shown(ours), duration(base)


def growth(results):
    """The power of the rows by which the time grows from the next smaller cell."""
    for cell, found in results.items():
        ours = found["coterie"]
        if cell.rows in ROWS[1:] and "seconds" in ours and not any(against_peers({cell: found})):
            smaller = cell._replace(rows=ROWS[ROWS.index(cell.rows) - 1])
            if base := seconds(results.get(smaller, {}).get("coterie")):
                power = math.log(ours["seconds"] / base, cell.rows / smaller.rows)
                yield power, cell, shown(ours), duration(base)


def threads(results):
    for cell, found in results.items():
        one, every = seconds(found.get("one thread")), seconds(found["coterie"])
        if one and one > NOTABLE_SECONDS:
            yield one / every, cell, duration(every), duration(one)


def table(title, columns, rows, top, descending=False):
    rows = sorted(rows, reverse=descending)
    if not rows:
        return []
    median = statistics.median(row[0] for row in rows)
    return [
        f"\n### {title}\n\n{len(rows)} cells, median {median:.2f}.\n",
        f"| Cell | coterie | {' | '.join(columns)} |\n|---|---|---|---|",
        *(
            f"| {cell} | {ours} | {other} | {value:.2f} |"
            for value, cell, ours, other in rows[:top]
        ),
    ]


def markdown(results, top):
    states = Counter(found["coterie"]["state"] for found in results.values())
    peer, ratio = ("Fastest peer", "Ratio"), "Ratio"
    lines = [f"{len(results)} cells: " + ", ".join(f"{n} {state}" for state, n in states.items())]
    lines += table("Against peers", peer, against_peers(results), top)
    others = against_peers(results, comparable=False)
    lines += table("Against peers whose answer is worse or differs", peer, others, top)
    lines += table("At the AVX2 level", peer, against_peers(results, "avx2"), top)
    lines += table("Growth without a peer", ("1% of the rows", "Power"), growth(results), top, True)
    for title, column, baseline_of in (
        ("Interfaces", "float64", lambda cell: cell._replace(interface="float64")),
        ("Kinds of data", "With clusters", lambda cell: cell._replace(data="clusters")),
        ("Other calls", "`fit`", lambda cell: cell._replace(call="fit")),
    ):
        lines += table(title, (column, ratio), against_own(results, baseline_of), top)
    lines += table("Threads", ("One thread", "Gain"), threads(results), top)
    for state in ("stopped", "skipped", "failed"):
        cells = [str(cell) for cell, found in results.items() if found["coterie"]["state"] == state]
        lines += [f"\n### {state.title()}\n", *(f"- {cell}" for cell in cells)] if cells else []
    return "\n".join(lines)
