"""`SoftImpute` and `DLADMC`, tuning included, on 10 million ratings. Peak memory is read from Linux's /proc."""

from __future__ import annotations

import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import rankfill
from benchmarks.harness import Bench
from benchmarks.workloads import ratings


def measure(bench: Bench, method: str) -> list[object]:
    work = ratings(0)
    data = rankfill.Observations(work.rows, work.cols, work.values, shape=work.shape)
    seconds, fit = bench.time(lambda: rankfill.complete(data, method=method), repeats=1)
    error = work.error(fit.predict(work.test_rows, work.test_cols))
    (peak,) = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return [f"`{method}`", f"{error:.3f}", fit.rank, f"{seconds:.0f}", f"{int(peak) * 1024 / 1e9:.2f}"]


def run(bench: Bench) -> None:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:  # each has its own peak
        table = list(pool.map(measure, [bench] * 2, ["soft-impute", "dladmc"]))
    bench.publish("published-scale", ["Method", "RMSE", "Rank", "Seconds", "Peak GB, input included"], table)
