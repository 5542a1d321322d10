"""KModes, KPrototypes and CLARA on partitions against the same in memory.

Run ``python -m benches.distributed_tables``; it prints a Markdown table.
"""

import timeit
from functools import partial

import dask.dataframe as dd
from distributed import Client, wait

from coterie import CLARA, KModes, KPrototypes
from coterie.distributed import Batches
from coterie.distributed._open import open_partitions

from .engines import dask_options
from .harness import THREADS
from .test_prototypes import categories, contain, mixed

ROWS = 1_000_000
PARTITIONS = 8


def main() -> None:
    numbers = mixed(ROWS, 6, 6, 8)
    table = contain(numbers, "pandas", 6)
    cases = [
        ("KModes, 12 columns of text", KModes(8), contain(categories(ROWS, 12, 8), "pandas")),
        ("KPrototypes, 6 numbers and 6 of text", KPrototypes(8), table),
        ("CLARA, the same under Gower", CLARA(8, metric="gower"), table),
        ("CLARA, 12 numbers", CLARA(8), contain(numbers, "pandas", 12)),
    ]
    print("| Method | In memory | Batches | Dask | Passes | Cost against in memory |")
    print("|---|---|---|---|---|---|")
    with Client(**dask_options(THREADS), silence_logs=40) as client:
        for name, model, X in cases:
            batches = Batches(X, size=ROWS // PARTITIONS)
            held = client.scatter(list(batches))
            wait(lazy := dd.from_delayed(held, meta=X.iloc[:0]).persist())
            model.set_params(random_state=0)
            fits = [partial(model.fit, rows) for rows in (X, batches, lazy)]
            times = [min(timeit.repeat(fit, number=1, repeat=2)) for fit in fits]
            model._fit_parts(data := open_partitions(batches))
            cost = model.inertia_ / model.fit(X).inertia_
            cells = " | ".join(f"{time:.2f} s" for time in times)
            print(f"| {name} | {cells} | {data.ledger.passes} | {cost:.3f} |", flush=True)


if __name__ == "__main__":
    main()
