"""Runs the contenders of each cell, and appends the results to a file of JSON lines."""

import json
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack

from .calls import peers_of
from .plan import ROWS, Cell, usual_cell
from .subjects import subjects
from .worker import Worker

#: A peer is stopped once it has taken this many times as long as coterie, but not at once.
PEER_FACTOR, PEER_LEAST_SECONDS = 3, 0.1
#: A cell is skipped if a smaller one suggests this many times the limit.
SKIP_FACTOR = 3
OWN = ("coterie", "one thread", "avx2")


def read(path):
    """{cell: {contender: result}}. The last line for a cell counts."""
    lines = path.read_text().splitlines() if path.exists() else []
    return {Cell(*line["cell"]): line["results"] for line in map(json.loads, lines)}


def forecast(cell, contender, earlier):
    """The longest time that a cell with fewer rows or columns, or a plainer call, suggests."""
    power, longest = subjects()[cell.name].settings.power, 0.0
    for other, results in earlier.items():
        result = results.get(contender, {})
        is_alike = (other.call, other.data) == (cell.call, cell.data)
        is_alike &= other.interface in (cell.interface, "float64")
        is_smaller = (
            other.rows in ROWS and other.rows <= cell.rows and other.columns <= cell.columns
        )
        if is_alike and is_smaller and other != cell and "seconds" in result:
            if result["state"] == "stopped" and (contender in OWN or other.rows == ROWS[0]):
                return float("inf")
            # The smallest cells are all overhead, which does not grow.
            steps = cell.rows / other.rows if other.rows > ROWS[0] else 1
            longest = max(longest, result["seconds"] * steps**power)
    return longest


def run_cell(cell, workers, earlier, folder, limit, with_peers):
    results = {}

    def run(contender, worker, limit=limit, **job):
        if forecast(cell, contender, earlier) > SKIP_FACTOR * limit:
            results[contender] = {"state": "skipped", "why": "extrapolated"}
            return None
        results[contender], answer = workers[worker].run(
            cell=cell, folder=folder, limit=limit, **job
        )
        return answer

    reference = run("coterie", "native")
    own = results["coterie"]
    peers = peers_of(cell) if with_peers else {}
    is_usual = cell.rows in ROWS[1:] and cell == usual_cell(cell.name)._replace(rows=cell.rows)
    if own["state"] == "done" and is_usual:
        if subjects()[cell.name].takes("n_jobs"):
            run("one thread", "native", 2 * limit, threads=1)
        if peers:
            run("avx2", "avx2", 2 * limit)
    if own["state"] == "done":
        limit = max(PEER_LEAST_SECONDS, PEER_FACTOR * own["seconds"])
    for place, peer in peers.items():
        name = peer.package + "'" * (peer.package in results)
        run(name, peer.package, limit, peer=place, reference=reference)
    return results


def run(cells, path, limit, budget=float("inf"), with_peers=True):
    """Returns how many cells were left when the `budget` of seconds was spent."""
    deadline, by_name = time.monotonic() + budget, defaultdict(dict)
    for cell, results in read(path).items():
        by_name[cell.name][cell] = results
    workers = defaultdict(Worker, avx2=Worker(COTERIE_SIMD="avx2"))
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        file = stack.enter_context(path.open("a"))
        stack.callback(lambda: [worker.close() for worker in workers.values()])
        for at, cell in enumerate(cells):
            if time.monotonic() > deadline:
                return len(cells) - at
            earlier = by_name[cell.name]
            earlier[cell] = run_cell(cell, workers, earlier, folder, limit, with_peers)
            print(json.dumps({"cell": cell, "results": earlier[cell]}), file=file, flush=True)
    return 0
