"""Order and seasons: sensors, a counterfactual on a panel, and photographs."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import rankfill
from benchmarks import fits
from benchmarks.harness import Bench, installed

SENSORS = {"Metro": ("hangzhou-metro/inflow.csv.gz", 108), "Parking": ("birmingham-parking/occupancy.csv.gz", 18)}
PUBLISHED = {  # the best RMSE in the notebooks of Xinyu Chen's transdim, on its own masks of these kinds
    ("Metro", "cells", 0.3): 24.95,
    ("Metro", "cells", 0.7): 28.25,
    ("Metro", "cells", 0.9): 34.44,
    ("Metro", "days", 0.3): 47.38,
    ("Metro", "days", 0.7): 41.83,
    ("Metro", "hours", 0.3): 28.64,
    ("Parking", "cells", 0.4): 18.19,
    ("Parking", "cells", 0.6): 25.90,
    ("Parking", "days", 0.4): 69.53,
}
_LATE, _DRAWS = list(range(1989, 2001)), 100
_PICTURES, _SIDE = ("camera", "coins", "moon", "text", "brick", "hubble_deep_field"), 140


def run(bench: Bench) -> None:
    sensors(bench)
    placebos(bench)
    photographs(bench)


def sensors(bench: Bench) -> None:
    """A share of the cells, of each sensor's days, or of all sensors' hours is hidden. Zero is a gap."""
    lines, ratios = [], []
    for (name, gaps, share), record in PUBLISHED.items():
        path, day = SENSORS[name]
        truth = pd.read_csv(bench.data / path, header=None).to_numpy(float).T
        length, width = {"cells": 1, "days": day, "hours": 6}[gaps], 1 if gaps == "hours" else truth.shape[1]
        hidden = np.repeat(np.random.default_rng(bench.seed).random((len(truth) // length, width)) < share, length, 0)
        filled = fits.filled(np.where(hidden | (truth == 0), np.nan, truth), ordered=True)
        error = _rmse((filled - truth)[hidden & (truth > 0)])
        ratios.append(error / record)
        lines.append([name, f"{share:.0%} of {gaps}", f"{error:.1f}", f"{record:.1f}", f"{ratios[-1]:.2f}"])
    lines.append(["Geometric mean", "", "", "", f"{np.exp(np.log(ratios).mean()):.2f}"])
    bench.publish("series-sensors", ["Data", "Hidden", "rankfill", "Best published", "Ratio"], lines)


def placebos(bench: Bench) -> None:
    """Each untreated state in turn loses its years from 1989."""
    long = pd.read_csv(bench.data / "prop99" / "california_prop99.csv", sep=";")
    table, lines = long.pivot(index="State", columns="Year", values="PacksPerCapita"), []
    untreated = table.drop("California")
    for years_in_rows in (False, True):
        misses, covered, mean_covered = [], [], []
        for state in bench.some(list(untreated.index)):
            fit, cells = _counterfactual(untreated, state, years_in_rows)
            truth, (low, high) = table.loc[state, _LATE].to_numpy(), fit.interval(*cells)
            misses.append(fit.predict(*cells) - truth)
            covered.append((low <= truth) & (truth <= high))
            low, high = np.quantile([copy.loc[cells].mean() for copy in fit.sample(_DRAWS)], [0.025, 0.975])
            mean_covered.append(low <= truth.mean() <= high)
        fit, cells = _counterfactual(table, "California", years_in_rows)
        effect = np.mean(table.loc["California", _LATE] - fit.predict(*cells))
        shares = (f"{np.mean(each):.0%}" for each in (covered, mean_covered))
        lines.append(["rows" if years_in_rows else "columns", f"{_rmse(misses):.1f}", *shares, f"{effect:.1f}"])
    header = ["Years in", "RMSE", "90% intervals cover", "95% intervals of the mean cover", "California's effect"]
    bench.publish("series-placebos", header, lines)


def _counterfactual(table: pd.DataFrame, state: str, years_in_rows: bool) -> tuple[rankfill.Completion, tuple]:
    given = table.copy()
    given.loc[state, _LATE] = np.nan
    return rankfill.complete(given.T if years_in_rows else given), (_LATE, state) if years_in_rows else (state, _LATE)


def photographs(bench: Bench) -> None:
    lines = []
    for name, picture in pictures():
        for share in (0.5, 0.8):
            hidden = np.random.default_rng(bench.seed).random(picture.shape) < share
            given = np.where(hidden, np.nan, picture)
            found = [rankfill.complete(given, method) for method in (None, rankfill.SoftImpute())]
            ratios = (20 * np.log10(255 / _rmse((fit.filled(expected=True) - picture)[hidden])) for fit in found)
            flagged = len(found[0].outliers()) / np.count_nonzero(~hidden)
            lines.append([name, f"{share:.0%}", *(f"{ratio:.1f}" for ratio in ratios), f"{flagged:.1%}"])
    bench.publish("series-photographs", ["Picture", "Hidden", "Default", "`SoftImpute`", "Flagged"], lines)


def pictures() -> Iterator[tuple[str, np.ndarray]]:
    """The green of scikit-learn's two, and of some of scikit-image's, thinned to about 150 rows."""
    from PIL import Image
    from sklearn.datasets import load_sample_image

    found = {name: load_sample_image(f"{name}.jpg") for name in ("china", "flower")}
    if installed("skimage"):
        import skimage

        folder = Path(skimage.__file__).with_name("data")
        found |= {name: np.asarray(Image.open(next(folder.glob(f"{name}.*"))).convert("RGB")) for name in _PICTURES}
    for name, picture in found.items():
        step = max(1, len(picture) // _SIDE)
        yield name, picture[::step, ::step, 1].astype(float)


def _rmse(misses: np.ndarray | list) -> float:
    return float(np.sqrt(np.mean(np.square(misses))))
