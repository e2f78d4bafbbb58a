"""`SoftImpute` against R's softImpute on the same objective. Needs `Rscript` on the path, with that package."""

from __future__ import annotations

import shutil
import subprocess
from dataclasses import replace
from functools import partial

import numpy as np

import rankfill
from benchmarks import fits
from benchmarks.harness import Bench
from benchmarks.real import movielens_1m, movielens_100k
from benchmarks.workloads import Workload

R_FIT = """
if (!suppressMessages(require(softImpute))) quit()
settings <- as.numeric(commandArgs(TRUE))
cells <- read.table(file("stdin"), colClasses = c("integer", "integer", "numeric"))
x <- Incomplete(cells$V1, cells$V2, cells$V3)
set.seed(1)
seconds <- system.time(fit <- softImpute(x, rank.max = settings[2], lambda = settings[1]))[["elapsed"]]
loss <- sum((impute(fit, cells$V1, cells$V2) - cells$V3)^2) / 2
cat(seconds, format(loss + settings[1] * sum(fit$d), digits = 12))
"""


def in_r(work: Workload, penalty: float, rank: int) -> tuple[float, float] | None:
    """R's seconds and objective, or None if it is missing."""
    if not shutil.which("Rscript"):
        return None
    lines = "".join(map("{} {} {}\n".format, work.rows + 1, work.cols + 1, work.values))
    command = ["Rscript", "-e", R_FIT.strip().replace("\n", "; "), str(penalty), str(rank)]
    printed = subprocess.run(command, input=lines, capture_output=True, text=True, check=True).stdout.split()
    return (float(printed[0]), float(printed[1])) if printed else None


def compare(bench: Bench, work: Workload, penalty: float) -> list[object]:
    work = replace(work, values=work.values - work.values.mean())
    seconds, fit = bench.time(partial(fits.fit, work, method=rankfill.SoftImpute(penalty, center=False)))
    objective = np.sum((work.values - fit.predict(work.rows, work.cols)) ** 2) / 2 + penalty * fit.svd()[1].sum()
    ours, theirs = [penalty, fit.rank, f"{objective:,.1f}", f"{seconds:.2f}"], in_r(work, penalty, fit.rank)
    if theirs is None:
        return [*ours, "missing", "missing", ""]
    return [*ours, f"{theirs[1]:,.1f}", f"{theirs[0]:.2f}", f"{theirs[0] / seconds:.1f}"]


def run(bench: Bench) -> None:
    fits.warm_up(method="soft-impute")
    cases = {"100K": (movielens_100k(bench.data, "ua"), (30, 15)), "1M": (movielens_1m(bench.data), (60, 45))}
    table = [
        [name, *compare(bench, work, penalty)] for name, (work, penalties) in cases.items() for penalty in penalties
    ]
    header = ["MovieLens", "Penalty", "Rank", "Objective", "Seconds", "R's objective", "R's seconds", "Speed-up"]
    bench.publish("soft-impute-speed", header, table)
