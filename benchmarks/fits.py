"""rankfill on a workload: in this process, or alone in a new one, where its peak memory can be read."""

from __future__ import annotations

import pickle
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import rankfill
from benchmarks.workloads import Workload, simulation


def observations(work: Workload, keep: np.ndarray | slice = slice(None)) -> rankfill.Observations:
    return rankfill.Observations(work.rows[keep], work.cols[keep], work.values[keep], work.shape)


def fit(work: Workload, **options) -> rankfill.Completion:
    return rankfill.complete(observations(work), **options)


def filled(table: Any, **options) -> Any:
    """With means in the numeric columns, which is what a squared error asks for."""
    return rankfill.complete(table, **options).filled(expected=True)


def warm_up(**options) -> None:
    """A small fit, so that imports and the loading of compiled code are not timed."""
    fit(simulation("normal", 0, 50, 50), **options)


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
    with tempfile.NamedTemporaryFile() as file:
        pickle.dump(work, file, protocol=5)
        file.flush()
        return apart(_measure, Path(file.name), options)


def apart(function: Callable[..., Any], *args: Any) -> Any:
    """Run in a new process, so that the peak of memory is the function's own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def _measure(path: Path, options: dict) -> Run:
    warm_up(**options)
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
