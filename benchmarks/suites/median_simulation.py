"""The simulation of Liu, Mao and Wong (2020): their tables beside ours, and DLADMC's error by round."""

from __future__ import annotations

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from matplotlib.figure import Figure

import rankfill
from benchmarks import fits
from benchmarks.harness import BLUE, Bench, tidy
from benchmarks.workloads import Workload, simulation
from rankfill.execution.threads import usable_cores

# The noise and the first seed. Student's t with one degree of freedom is Cauchy's distribution, so S4 is S2 redrawn.
SETTINGS = {
    "S1 normal": ("normal", 0),
    "S2 Cauchy": ("cauchy", 0),
    "S3 exponential": ("exponential", 0),
    "S4 t(1)": ("cauchy", 10_000),
}
METHODS = {
    "DLADMC": rankfill.DLADMC(center=False),
    "BLADMC": rankfill.BLADMC(center=False),
    "LADMC (ACL)": rankfill.LADMC(center=False),
    "SoftImpute (MHT)": rankfill.SoftImpute(center=False),
    "Default": rankfill.RobustBayes(),
}
PAPER = {  # for S1 to S4: the mean and deviation of RMSE, of MAE and of the rank
    "DLADMC": [
        (0.5920, 0.0091, 0.4273, 0.0063, 52.90, 2.51),
        (0.9395, 0.0544, 0.6735, 0.0339, 36.49, 7.94),
        (0.4868, 0.0092, 0.3418, 0.0058, 66.66, 1.98),
        (1.1374, 0.8945, 0.8317, 0.7370, 47.85, 13.22),
    ],
    "BLADMC": [
        (0.7660, 0.0086, 0.5615, None, 400, 0),
        (1.7421, 0.3767, 1.2061, 0.1570, 272.25, 111.84),
        (0.6319, 0.0090, 0.4484, 0.0057, 400, 0),
        (1.6453, 0.2639, 1.1708, 0.1307, 249.16, 111.25),
    ],
    "LADMC (ACL)": [
        (0.5518, 0.0081, 0.4031, 0.0056, 400, 0),
        (1.8236, 1.1486, 1.2434, 0.5828, 277.08, 170.99),
        (0.4164, 0.0074, 0.3121, 0.0054, 400, 0),
        (1.4968, 0.6141, 1.0792, 0.3803, 237.05, 182.68),
    ],
    "SoftImpute (MHT)": [
        (0.4607, 0.0070, 0.3375, 0.0047, 36.89, 1.79),
        (106.366, 918.579, 1.4666, 2.2963, 1.25, 0.50),
        (0.4928, 0.0083, 0.3649, 0.0058, 37.91, 1.95),
        (98.851, 445.450, 1.4502, None, 1.35, 0.71),
    ],
}
DIGITS = (3, 3, 1)


def scores(work: Workload, fit: rankfill.Completion) -> tuple[float, float, int]:
    predicted = fit.predict(work.test_rows, work.test_cols)
    return work.error(predicted), work.absolute_error(predicted), fit.rank


def replicate(noise: str, seed: int) -> tuple[list[tuple[float, float, int]], list[float]]:
    """Each method's scores, and DLADMC's held-out error after each round, as a change from its start's."""
    work = simulation(noise, seed)
    found = {name: fits.fit(work, method=method, threads=1) for name, method in METHODS.items()}
    details = found["DLADMC"].details
    changes = [0.0, *(step["error"] - details["start_error"] for step in details["rounds"])]
    return [scores(work, fit) for fit in found.values()], changes


def cell(mean: float, deviation: float | None, digits: int) -> str:
    return f"{mean:.{digits}f}" + ("" if deviation is None else f" ({deviation:.{digits}f})")


def table_row(method: str, setting: int, found: np.ndarray) -> list[str]:
    """`found` is (replicates, [RMSE, MAE, rank])."""
    ours = list(map(cell, found.mean(0), found.std(0, ddof=min(1, len(found) - 1)), DIGITS))
    if method not in PAPER:
        return [method, *ours, "", "", "", ""]
    paper = PAPER[method][setting]
    return [method, *ours, *map(cell, paper[::2], paper[1::2], DIGITS), f"{found[:, 0].mean() / paper[0]:.2f}"]


def plot(bench: Bench, changes: dict[str, np.ndarray]) -> None:
    figure = Figure(figsize=(9, 2.9), layout="constrained")
    for axes, (setting, found) in zip(figure.subplots(1, len(changes), sharey=True), changes.items(), strict=True):
        axes.plot(found.T, color=BLUE, alpha=0.2, lw=1)
        axes.plot(found.mean(0), "-o", color=BLUE)
        axes.set_xticks(range(found.shape[1]), ["start", *map(str, range(1, found.shape[1]))])
        axes.set(title=setting, xlabel="Round")
        tidy(axes)
    figure.axes[0].set_ylabel("Held-out MAE, less the start's")
    figure.savefig(bench.picture("dladmc-rounds.png"), dpi=110)


def refined(seen: rankfill.Observations, fit: rankfill.Completion, density: float, penalty: float):
    """One of the paper's rounds on every cell. At a fixed point it solves LADMC's problem with this penalty."""
    before = fit.predict(seen.rows, seen.cols)
    pseudo = rankfill.Observations(seen.rows, seen.cols, before - ((seen.values <= before) - 0.5) / density)
    return rankfill.complete(pseudo, rankfill.SoftImpute(penalty / (2 * density), center=False), threads=1)


def steps(bench: Bench) -> None:
    """Why DLADMC trails LADMC under Cauchy noise: its rounds, from LADMC's own optimum, with shorter steps."""
    found: dict[int, list[list[float]]] = {1: [], 4: [], 16: []}
    for seed in bench.seeds(3):
        work = simulation("cauchy", seed)
        seen, optimum = fits.observations(work), fits.fit(work, method=METHODS["LADMC (ACL)"], threads=1)
        for divisor, errors in found.items():
            rounds = [optimum]
            for _ in range(5):
                rounds.append(refined(seen, rounds[-1], divisor / np.pi, optimum.details["penalty"]))
            errors.append([fits.error(work, fit) for fit in rounds])
    table = [[f"π / {each}", *(f"{error:.3f}" for error in np.mean(errors, 0))] for each, errors in found.items()]
    bench.publish("median-steps", ["Step", "LADMC", *(f"Round {number}" for number in range(1, 6))], table)


def run(bench: Bench) -> None:
    table, changes = [], {}
    with ProcessPoolExecutor(usable_cores(), get_context("spawn")) as pool:
        for number, (setting, (noise, first)) in enumerate(SETTINGS.items()):
            results = list(pool.map(replicate, [noise] * bench.replicates, range(first, first + bench.replicates)))
            found, changes[setting] = (np.array(part) for part in zip(*results, strict=True))
            table += [[setting, *table_row(method, number, found[:, i])] for i, method in enumerate(METHODS)]
    header = ["Noise", "Method", "RMSE", "MAE", "Rank", "Paper's RMSE", "Paper's MAE", "Paper's rank", "RMSE ratio"]
    bench.publish("median-simulation", header, table)
    plot(bench, changes)
    steps(bench)
