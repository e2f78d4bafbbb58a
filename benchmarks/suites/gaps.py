"""Gaps that are not at random, and gaps in ordered rows."""

from __future__ import annotations

from functools import partial

import numpy as np

from benchmarks import fits
from benchmarks.harness import Bench
from benchmarks.real import table_error, tables
from benchmarks.table_peers import PEERS, interpolated

_SEEDS, _DAY = 5, 24


def run(bench: Bench) -> None:
    found = tables(bench.data)
    _not_at_random(bench, found)
    _ordered(bench, found["air"])


def blocks(table: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Five blocks, each a tenth of the rows by a quarter of the columns."""
    hidden, (n_rows, n_cols) = np.zeros(table.shape, bool), table.shape
    for _ in range(5):
        top, left = rng.integers(n_rows - n_rows // 10), rng.integers(n_cols - n_cols // 4)
        hidden[top : top + n_rows // 10, left : left + n_cols // 4] = True
    return hidden


def series_ends(table: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The last quarter of the columns, in a fifth of the rows."""
    return (rng.random((len(table), 1)) < 0.2) & (np.arange(table.shape[1]) >= 0.75 * table.shape[1])


def largest(table: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The largest fifth of the values, in a third of the columns."""
    chosen = rng.permutation(table.shape[1]) < table.shape[1] / 3
    return (table > np.nanquantile(table, 0.8, axis=0)) & chosen


def _not_at_random(bench: Bench, found: dict[str, np.ndarray]) -> None:
    lines = []
    for title, hide, names in (
        ("Whole blocks", blocks, ("cancer", "wine", "diabetes", "air")),
        ("The end of a series", series_ends, ("life",)),
        ("The largest values", largest, ("cancer", "wine", "diabetes")),
    ):
        for name in names:
            table = found[name]
            seen = np.where(hide(table, np.random.default_rng(0)), np.nan, table)
            errors = (table_error(fill(seen), seen, table) for fill in (fits.filled, *PEERS.values()))
            lines.append([title, name, *(f"{error:.3f}" for error in errors)])
    bench.publish("gaps-not-at-random", ["Gaps", "Table", "rankfill", *PEERS], lines)


def outages(shape: tuple[int, int], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Twenty day-long gaps in each sensor, and 2% of the hours in all of them."""
    days, hours = np.zeros(shape, bool), np.broadcast_to(rng.random((shape[0], 1)) < 0.02, shape)
    for sensor in range(shape[1]):
        days[rng.integers(shape[0] - _DAY, size=(20, 1)) + np.arange(_DAY), sensor] = True
    return days & ~hours, hours


def _ordered(bench: Bench, air: np.ndarray) -> None:
    fills = {
        "rankfill, ordered": partial(fits.filled, ordered=True),
        "rankfill": fits.filled,
        "Linear interpolation": interpolated,
    }
    errors: dict[str, list[list[float]]] = {name: [] for name in fills}
    for seed in range(_SEEDS):
        days, hours = outages(air.shape, np.random.default_rng(seed))
        for name, fill in fills.items():
            filled = fill(np.where(days | hours, np.nan, air))
            errors[name].append(
                [table_error(filled, np.where(g, np.nan, air), air) for g in (days, hours, days | hours)]
            )
    lines = [[name, *(f"{error:.3f}" for error in np.mean(found, axis=0))] for name, found in errors.items()]
    bench.publish("gaps-ordered", ["Method", "A day of one sensor", "An hour of all sensors", "Both"], lines)
