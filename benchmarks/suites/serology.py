"""Fonville's titres, with a fifth of the measured cells hidden, beside peers on logged values."""

from __future__ import annotations

from collections import defaultdict

import numpy as np
from sklearn.impute import KNNImputer

import rankfill
from benchmarks import fits
from benchmarks.harness import Bench
from benchmarks.laboratory import titres
from benchmarks.workloads import rms

_SEEDS, _NAMES = 5, ("S3", "S1")


def run(bench: Bench) -> None:
    errors: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for name in _NAMES:
        values, censoring = titres(bench.data, name)
        for seed in range(_SEEDS):
            hidden = (np.random.default_rng(seed).random(values.shape) < 0.2) & (censoring == 0) & ~np.isnan(values)
            for method, logs in _fills(np.where(hidden, np.nan, values), censoring).items():
                errors[method][name].append(rms((logs - np.log2(values))[hidden]))
    lines = [[method, *(f"{np.mean(found[name]):.3f}" for name in _NAMES)] for method, found in errors.items()]
    bench.publish("serology", ["Method", *_NAMES], lines)


def _fills(seen: np.ndarray, censoring: np.ndarray) -> dict[str, np.ndarray]:
    """Each method's log2 fills. The peers take no bounds, so they are run with each usual substitute."""
    rows, cols = np.nonzero(~np.isnan(seen))
    data = rankfill.Observations(rows, cols, seen[rows, cols], seen.shape, censoring=censoring[rows, cols])
    everywhere = np.indices(seen.shape).reshape(2, -1)
    fills = {"rankfill": np.log2(rankfill.complete(data).predict(*everywhere)).reshape(seen.shape)}
    readings = {
        "`<10` as 5": np.log2(seen) + censoring.clip(max=0),
        "`<10` as 10": np.log2(seen),
        "bounds left out": np.where(censoring == 0, np.log2(seen), np.nan),
    }
    for reading, logs in readings.items():
        fills[f"KNNImputer, {reading}"] = KNNImputer(keep_empty_features=True).fit_transform(logs)
        fills[f"soft-impute, {reading}"] = fits.filled(logs, method="soft-impute")
    return fills
