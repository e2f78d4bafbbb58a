"""The spectral estimator's errors against p and n, beside the rates that its theorems predict."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

import rankfill
from benchmarks.harness import BLUE, GREY, Bench, tidy
from rankfill import theory

RANK = 3
FIXED_N, FIXED_P = 1000, 0.1
SHARES = (0.02, 0.04, 0.08, 0.16, 0.32)
SIZES = (250, 500, 1000, 2000, 4000)
ERRORS = ("Subspace distance", "Frobenius error / spectral norm")


def trial(n: int, p: float, seed: int) -> list[tuple[float, float, float]]:
    """For each of the two errors: what was measured, the theorem's rate and the true bound."""
    rng = np.random.default_rng(seed)
    left, right = (np.linalg.qr(rng.choice([-1.0, 1.0], (n, RANK)))[0] for _ in range(2))
    rows, cols = np.divmod(np.flatnonzero(rng.random(n * n, np.float32) < p), n)
    observed = rankfill.Observations(rows, cols, np.sum(left[rows] * right[cols], axis=1), shape=(n, n))
    found_left, singular, found_right = rankfill.complete(observed, method=rankfill.Spectral(rank=RANK, p=p)).svd()

    moved = max(theory.subspace_distance(found_left, left), theory.subspace_distance(found_right, right))
    overlap = np.trace((left.T @ found_left * singular) @ (found_right.T @ right))
    frobenius = np.sqrt(singular @ singular - 2 * overlap + RANK)
    problem = theory.SpectralProblem.of((left, np.ones(RANK), right), p)
    return [
        (moved, problem.subspace_rate().value, problem.subspace_bound().value),
        (frobenius, problem.matrix_rate().value, problem.matrix_bound().value),
    ]


def draw(axes: Axes, steps: tuple[float, ...], results: np.ndarray) -> None:
    """One panel. `results` is (steps, replicates, [measured, rate, bound])."""
    measured, rate, bound = results.mean(axis=1).T
    axes.loglog(steps, bound, ":^", color=GREY, label="True bound, at 99%")
    axes.loglog(steps, rate, "--", color="#d9730d", label="Predicted rate, with constant 1")
    axes.loglog(steps, measured, "-o", color=BLUE, label="Measured: mean and range")
    axes.fill_between(steps, results[..., 0].min(axis=1), results[..., 0].max(axis=1), color=BLUE, alpha=0.2, lw=0)
    axes.set_xticks(steps, [f"{step:g}" for step in steps])
    levels = [level for level in (0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10) if axes.get_ylim()[0] < level < axes.get_ylim()[1]]
    axes.set_yticks(levels, [f"{level:g}" for level in levels])
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_minor_locator(NullLocator())
    tidy(axes)


def run(bench: Bench) -> None:
    sweeps = {
        f"p, at n = {FIXED_N}": (SHARES, [(FIXED_N, p) for p in SHARES]),
        f"n, at p = {FIXED_P}": (SIZES, [(n, FIXED_P) for n in SIZES]),
    }
    figure = Figure(figsize=(9, 6.6), layout="constrained")
    panels, table = figure.subplots(len(ERRORS), len(sweeps)), []
    for column, (against, (steps, settings)) in zip(panels.T, sweeps.items(), strict=True):
        results = np.array([[trial(n, p, seed) for seed in range(bench.replicates)] for n, p in settings])
        for axes, error, found in zip(column, ERRORS, np.moveaxis(results, 2, 0), strict=True):
            draw(axes, steps, found)
            axes.set(xlabel=against, ylabel=error)
            slopes = np.polyfit(np.log(steps), np.log(found.mean(axis=1)[:, :2]), 1)[0]
            share = found[..., 0] / found[..., 1]
            table.append([error, against, *(f"{s:.2f}" for s in slopes), f"{share.min():.2f} to {share.max():.2f}"])
    figure.legend(
        *panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False, fontsize=9
    )
    figure.savefig(bench.picture("spectral-rates.png"), dpi=110)
    header = ["Error", "Against", "Measured slope", "Predicted slope", "Measured / rate"]
    bench.publish("spectral-rates", header, table)
