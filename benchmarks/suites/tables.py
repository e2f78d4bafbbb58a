"""Accuracy on real tables, clean and with gross errors, beside scikit-learn's imputers."""

from __future__ import annotations

from statistics import geometric_mean

import numpy as np
import pandas as pd
from sklearn import datasets

from benchmarks import fits
from benchmarks.harness import Bench
from benchmarks.real import spoil, table_error, tables
from benchmarks.table_peers import PEERS, iterative

_DIRTY = 0.02


def run(bench: Bench) -> None:
    _compare(bench, "tables-accuracy", tables(bench.data))
    _compare(bench, "tables-further", _further_tables(bench))


def _further_tables(bench: Bench) -> dict[str, np.ndarray]:
    digits = datasets.load_digits().data
    parking = pd.read_csv(bench.data / "birmingham-parking" / "occupancy.csv.gz", header=None).replace(0, np.nan)
    sales = pd.read_csv(bench.data / "prop99" / "california_prop99.csv", sep=";")
    return {
        "digits": digits[:, digits.std(0) > 1],
        "iris": datasets.load_iris().data,
        "parking": parking.T.dropna(how="all").to_numpy(),
        "prop99": sales.pivot(index="State", columns="Year", values="PacksPerCapita").to_numpy(),
    }


def _compare(bench: Bench, name: str, found: dict[str, np.ndarray]) -> None:
    lines, ratios = [], []
    for title, table in found.items():
        clean, *peers = _errors(table, 0.0, fits.filled, *PEERS.values())
        dirty, dirty_peer = _errors(table, _DIRTY, fits.filled, iterative)
        ratios.append(clean / min(peers))
        figures = clean, *peers, ratios[-1], dirty, dirty / clean, dirty_peer
        lines.append([title, "{:,} x {}".format(*table.shape), *(f"{figure:.3f}" for figure in figures)])
    lines.append(["geometric mean", *[""] * (2 + len(PEERS)), f"{geometric_mean(ratios):.3f}", "", "", ""])
    header = ["Table", "Shape", "rankfill", *PEERS, "Ours / best"]
    bench.publish(name, [*header, "rankfill, dirty", "Dirty / clean", "IterativeImputer, dirty"], lines)


def _errors(table: np.ndarray, dirty: float, *fills) -> list[float]:
    spoiled = spoil(table, dirty)
    return [table_error(fill(spoiled), spoiled, table) for fill in fills]
