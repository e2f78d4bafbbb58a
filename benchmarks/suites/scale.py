"""The default method from a small array to Netflix's size, and on one thread against all."""

from __future__ import annotations

import numpy as np

import rankfill
from benchmarks.fits import alone
from benchmarks.harness import Bench
from benchmarks.workloads import ratings, table


def run(bench: Bench) -> None:
    small = table(0, 100, 10, rank=3).dense()
    seconds, _ = bench.time(lambda: rankfill.complete(small).filled(), repeats=21)
    lines = [["100 x 10 array, filled", "all", "", "", f"{seconds:.3f}", ""]]
    for name, size, threads in [
        ("10M ratings", {}, (1, None)),
        ("100M ratings", {"n1": 480_000, "n2": 18_000, "entries": 100_000_000}, (None,)),
    ]:
        work = ratings(0, **size)
        for count in threads:
            runs = [alone(work, threads=count) for _ in range(bench.repeats)]
            seconds, peak = np.median([one.seconds for one in runs]), max(one.gigabytes for one in runs)
            lines.append(
                [name, count or "all", f"{runs[0].error:.3f}", runs[0].sweeps, f"{seconds:.2f}", f"{peak:.2f}"]
            )
    bench.publish("scale", ["Data", "Threads", "Error", "Sweeps", "Seconds", "Peak GB, input included"], lines)
