"""Time on tables, beside IterativeImputer. Its one run on the tall table takes most of the suite's time."""

from __future__ import annotations

from functools import partial

from benchmarks import fits, workloads
from benchmarks.harness import Bench
from benchmarks.real import spoil, tables
from benchmarks.table_peers import iterative


def run(bench: Bench) -> None:
    real = [spoil(table, 0.0) for table in tables(bench.data).values()]
    fits.filled(real[0])  # load the compiled code
    mine, _ = bench.time(lambda: [fits.filled(table) for table in real])
    theirs, _ = bench.time(lambda: [iterative(table) for table in real], repeats=1)
    lines = [["The seven real tables", f"{mine:.3f}", "", f"{theirs:.3f}", "", f"{theirs / mine:.1f}"]]
    for n_rows, n_cols, rank, with_peer in (
        (100, 10, 3, True),
        (20_000, 100, 10, True),
        (200_000, 100, 10, False),
        (100, 20_000, 10, False),
    ):
        workload = workloads.table(0, n_rows, n_cols, rank)
        mine, error = _measure(bench, fits.filled, workload, None if with_peer else 1)
        line = [f"`table`, {n_rows:,} x {n_cols:,}", f"{mine:.3f}", f"{error:.4f}", "not run", "", ""]
        if with_peer:
            theirs, error = _measure(bench, iterative, workload, 1)
            line[3:] = f"{theirs:.3f}", f"{error:.4f}", f"{theirs / mine:.1f}"
        lines.append(line)
    header = ["Work", "rankfill, s", "RMSE", "IterativeImputer, s", "RMSE", "Times faster"]
    bench.publish("table-speed", header, lines)


def _measure(bench: Bench, fill, workload: workloads.Workload, repeats: int | None) -> tuple[float, float]:
    seconds, filled = bench.time(partial(fill, workload.dense()), repeats)
    return seconds, workload.error(filled[workload.test_rows, workload.test_cols])
