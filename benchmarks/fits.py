"""rankfill on a workload: in this process, or alone in a new one, where its peak memory can be read."""

from __future__ import annotations

import pickle
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import rankfill
from benchmarks.workloads import Workload, simulation


def fit(work: Workload, **options) -> rankfill.Completion:
    return rankfill.complete(rankfill.Observations(work.rows, work.cols, work.values, shape=work.shape), **options)


def error(work: Workload, fitted: rankfill.Completion) -> float:
    return work.error(fitted.predict(work.test_rows, work.test_cols))


class Run(NamedTuple):
    error: float
    rank: int
    sweeps: int
    seconds: float
    gigabytes: float  # the process's peak, input included


def alone(work: Workload, **options) -> Run:
    """One fit in a new process, which is handed the workload ready made. Needs Linux's /proc."""
    with tempfile.NamedTemporaryFile() as file, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pickle.dump(work, file, protocol=5)
        file.flush()
        return pool.submit(_measure, Path(file.name), options).result()


def _measure(path: Path, options: dict) -> Run:
    fit(simulation("normal", 0, 50, 50), **options)  # imports are not timed
    with path.open("rb") as file:
        work = pickle.load(file)
    start = time.perf_counter()
    fitted = fit(work, **options)
    seconds, found = time.perf_counter() - start, error(work, fitted)
    return Run(found, fitted.rank, fitted.n_iter, seconds, peak_bytes() / 1e9)


def peak_bytes() -> int:
    """Of this process alone: `ru_maxrss` would start from its parent's."""
    (peak,) = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(peak) * 1024
