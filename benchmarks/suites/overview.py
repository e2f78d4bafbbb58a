"""The README's picture: a made-up matrix with gaps and wrong cells, and what a default fit makes of it."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

import rankfill
from benchmarks.harness import Bench
from rankfill.report.raster import VALUES

SHAPE, EMPTY, WRONG, NOISE = (36, 44), 0.4, 0.025, 0.08
REACH = 2.2  # the colours span this far on either side of zero


def smooth_matrix() -> np.ndarray:
    """Rank 3. Its rows and columns are in an order that lets the eye see the pattern; the fit makes no use of it."""
    y, x = np.linspace(0, 1, SHAPE[0])[:, None], np.linspace(0, 1, SHAPE[1])
    return (
        1.2 * np.sin(5 * y + 0.4) * np.cos(7 * x)
        + 0.8 * np.cos(8 * y) * np.sin(4 * x + 1)
        + 2.4 * (y - 0.5) * (x - 0.3)
    )


def draw(axes: Axes, values: np.ndarray, title: str, note: str) -> None:
    colours = LinearSegmentedColormap.from_list("values", VALUES).with_extremes(bad="white")
    axes.pcolormesh(values, cmap=colours, vmin=-REACH, vmax=REACH, edgecolors="white", linewidth=0.1)
    axes.set(aspect="equal", xticks=[], yticks=[], ylim=(SHAPE[0], 0), frame_on=False)
    axes.set_title(title, loc="left", fontsize=12, fontweight="bold", color="#1c2430")
    axes.set_xlabel(note, loc="left", fontsize=10, color="#5d6877")


def run(bench: Bench) -> None:
    rng, truth = np.random.default_rng(0), smooth_matrix()
    empty = rng.random(SHAPE) < EMPTY
    wrong = (rng.random(SHAPE) < WRONG) & ~empty
    slips = -np.sign(truth) * rng.uniform(2.5, 5, SHAPE)
    data = np.where(empty, np.nan, truth + NOISE * rng.standard_normal(SHAPE) + wrong * slips)

    fit = rankfill.complete(data)
    flagged = fit.outliers()
    caught = int(wrong[flagged.rows, flagged.cols].sum())

    figure = Figure(figsize=(11, 3.7), layout="constrained")
    before, after, real = figure.subplots(1, 3, gridspec_kw={"wspace": 0.05})
    draw(
        before,
        data,
        "In: gaps and wrong cells",
        f"{empty.mean():.0%} of the cells are empty, and {wrong.sum()} are wrong",
    )
    draw(
        after,
        fit.filled(),
        "Out: filled and flagged",
        f"{caught} wrong cells flagged, and {len(flagged) - caught} sound ones",
    )
    draw(real, truth, "The truth, which the fit never saw", "")
    middles = flagged.cols + 0.5, flagged.rows + 0.5
    for colour, width in (("white", 3), ("#d1242f", 1.6)):  # a halo, so that a ring shows on any colour
        after.scatter(*middles, s=105, facecolors="none", clip_on=False, edgecolors=colour, lw=width)
    figure.savefig(bench.picture("overview.png"), dpi=130)
