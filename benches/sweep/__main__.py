"""Time every estimator and function, and rank the results."""

import argparse
import os
import re
from pathlib import Path

from .plan import plan
from .ranking import markdown
from .run import read, run
from .worker import CONTEXT


def main():
    parser = argparse.ArgumentParser(prog="python -m benches.sweep", description=__doc__)
    option = parser.add_argument
    option("--quick", action="store_true", help="vary one axis at a time")
    option("-k", default="", metavar="REGEX", help="only the cells that match; see --list")
    option("--list", action="store_true", help="print the cells and run nothing")
    option("--results", type=Path, default=Path("sweep.jsonl"), help="appended to, and resumed")
    option("--again", action="store_true", help="also run the cells that have results")
    option("--limit", type=float, default=10, help="seconds for one call (default: 10)")
    option("--budget", type=float, default=float("inf"), help="start no cell after these seconds")
    option("--coterie-only", action="store_true", help="run no peer")
    option("--top", type=int, default=15, help="rows of each table (default: 15)")
    options = parser.parse_args()

    cells = [cell for cell in plan(options.quick) if re.search(options.k, str(cell))]
    if options.list:
        print(*cells, sep="\n")
        return
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)  # they would hold the peers below the processor's speed
    CONTEXT.set_forkserver_preload(["benches.sweep.preloaded"])
    done = {} if options.again else read(options.results)
    pending = [cell for cell in cells if cell not in done]
    left = run(pending, options.results, options.limit, options.budget, not options.coterie_only)
    results = read(options.results)
    print(markdown({cell: results[cell] for cell in cells if cell in results}, options.top))
    print(f"\n{left} cells are left to run.")


if __name__ == "__main__":
    main()
