"""`SoftImpute` and `DLADMC`, tuning included, on 10 million ratings."""

from __future__ import annotations

from benchmarks import fits
from benchmarks.harness import Bench
from benchmarks.workloads import ratings


def run(bench: Bench) -> None:
    work, table = ratings(0), []
    for method in ("soft-impute", "dladmc"):
        found = fits.alone(work, method=method)
        table.append(
            [f"`{method}`", f"{found.error:.3f}", found.rank, f"{found.seconds:.0f}", f"{found.gigabytes:.2f}"]
        )
    bench.publish("published-scale", ["Method", "RMSE", "Rank", "Seconds", "Peak GB, input included"], table)
