"""Adds what the current format's folder lacks: ``python -m tests.saved.make``.

A sample stands for the files that users have, so none is ever overwritten.
"""

import json
from pathlib import Path

import coterie
from coterie._saving._migrations import current_format
from coterie._saving._registry import REGISTRY
from coterie._saving._tree import parameters
from tests.estimators import SUBJECTS
from tests.saved import models
from tests.saved.values import VALUES

HERE = Path(__file__).parent


def saved_fields():
    return {name: sorted([*parameters(saved), *saved.fields]) for name, saved in REGISTRY.items()}


def abridged(value):
    """Results with only the ends of long lists, to keep the records small."""
    if isinstance(value, dict):
        return {name: abridged(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(abridged, value if len(value) < 6 else [*value[:3], len(value), value[-1]]))
    return value


def record(model, table, rows):
    found = models.answers(model, models.TABLES[table](rows))
    found = {name: abridged(x.tolist()) if x.ndim > 1 else x.tolist() for name, x in found.items()}
    return {"answers": found, "results": abridged(models.results(model))}


def add_samples(folder):
    folder.mkdir(exist_ok=True)
    for name, subject in SUBJECTS.items():
        params = models.mixed_params(subject)
        tables = {"array": {}, "mixed": params} if params is not None else {"named": {}}
        if subject.takes("metric_params"):
            tables["array"] = params | {"metric": coterie.distance.Minkowski(2, [0.01] * 4)}
        if subject.cls is coterie.AutoCluster:
            tables |= {"places": {}, "wide": {}}
        for table, params in tables.items():
            if (path := folder / f"{name}.{table}.coterie").exists():
                continue
            model = models.fit(subject, params, models.TABLES[table](subject.rows()))
            rows = subject.rows(9, seed=1).tolist()
            recorded = {"rows": rows} | record(model, table, rows)
            coterie.save(model, path)
            path.with_suffix(".json").write_text(json.dumps(recorded) + "\n")
            print("added", path.name)
    if not (path := folder / "values.coterie").exists():
        coterie.save(coterie.KMeans(init=VALUES), path)
    path = folder / "fields.json"
    fields = saved_fields() | (json.loads(path.read_text()) if path.exists() else {})
    lines = [f"  {json.dumps(name)}: {json.dumps(fields[name])}" for name in sorted(fields)]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    add_samples(HERE / f"v{current_format()}")
