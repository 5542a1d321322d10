"""The benchmark sweep: what it plans, records and ranks."""

import sys

import pytest

import coterie
from benches.sweep import plan, ranking, run
from benches.sweep.plan import Cell

from .estimators import SUBJECTS


def test_the_plan_has_every_export():
    cells = plan.plan(is_quick=True)
    planned = {cell.name for cell in cells} | {cell.call for cell in cells}
    modules = [
        "datasets",
        "distance",
        "distributed",
        "hierarchy",
        "metrics",
        "pattern",
        "plot",
        "preprocessing",
    ]
    functions = {
        name
        for module in (coterie, *(getattr(coterie, name) for name in modules))
        for name in module.__all__
        if name.islower() and callable(getattr(module, name))
    }
    assert {"cluster", "save", "pdist"} <= functions
    assert functions | set(SUBJECTS) <= planned


@pytest.mark.skipif(sys.platform == "win32", reason="workers are stopped by POSIX signals")
def test_a_tiny_run_is_recorded_and_ranked(tmp_path):
    usual = Cell("KMeans", "fit", "float64", "clusters", 100, 2)
    cells = [usual, usual._replace(call="load"), usual._replace(interface="precomputed")]
    assert run.run(cells, tmp_path / "results", limit=600, with_peers=False) == 0
    results = run.read(tmp_path / "results")
    assert [results[cell]["coterie"]["state"] for cell in cells] == ["done", "done", "refused"]

    results[usual] = {
        "coterie": {"state": "done", "seconds": 2.0},
        "slow": {"state": "stopped", "seconds": 6.0},
        "wrong": {"state": "done", "seconds": 0.5, "difference": "other labels"},
        "quick": {"state": "done", "seconds": 1.0},
    }
    assert list(ranking.against_peers(results)) == [(0.5, usual, "2 s", "quick 1 s")]
    assert f"| {usual} | 2 s | quick 1 s | 0.50 |" in ranking.markdown(results, top=1)
