"""The default method from a small array to Netflix's size, and on one thread against all."""

from __future__ import annotations

from functools import partial

import numpy as np

import rankfill
from benchmarks.fits import alone
from benchmarks.harness import Bench
from benchmarks.workloads import Workload, ratings, table


def thin(seed: int, n1: int = 1_000_000, n2: int = 1_000, each: int = 3, held: int = 100_000) -> Workload:
    """Rank 3 with biases and noise 0.5, seen in a few random cells of each row."""
    rng = np.random.default_rng(seed)
    rows = np.append(rng.integers(0, n1, held), np.repeat(np.arange(n1), each)).astype(np.int32)
    cols = rng.integers(0, n2, len(rows), np.int32)
    left, right = rng.standard_normal((n1, 4)) / 2, rng.standard_normal((n2, 4))
    truth = 3.5 + left[rows, 0] + right[cols, 0] / 2 + np.einsum("ek,ek->e", left[rows, 1:], right[cols, 1:])
    values = truth[held:] + rng.standard_normal(n1 * each) / 2
    clean = np.zeros(len(values), bool)
    return Workload((n1, n2), rows[held:], cols[held:], values, clean, rows[:held], cols[:held], truth[:held])


def run(bench: Bench) -> None:
    small = table(0, 100, 10, rank=3).dense()
    seconds, _ = bench.time(lambda: rankfill.complete(small).filled(), repeats=21)
    lines = [["100 x 10 array, filled", "all", "", "", f"{seconds:.3f}", ""]]
    for name, make, threads in [
        ("1M rows of three entries", thin, (None,)),
        ("10M ratings", ratings, (1, None)),
        ("100M ratings", partial(ratings, n1=480_000, n2=18_000, entries=100_000_000), (None,)),
    ]:
        work = make(0)
        for count in threads:
            runs = [alone(work, threads=count) for _ in range(bench.repeats)]
            seconds, peak = np.median([one.seconds for one in runs]), max(one.gigabytes for one in runs)
            lines.append(
                [name, count or "all", f"{runs[0].error:.3f}", runs[0].sweeps, f"{seconds:.2f}", f"{peak:.2f}"]
            )
    bench.publish("scale", ["Data", "Threads", "Error", "Sweeps", "Seconds", "Peak GB, input included"], lines)
