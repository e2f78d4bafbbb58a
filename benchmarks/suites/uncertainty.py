"""Whether intervals, outlier probabilities and folded-in rows can be trusted."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import stats

import rankfill
from benchmarks import fits, real
from benchmarks.harness import Bench
from benchmarks.workloads import Workload, ratings, rms, simulation, table


def run(bench: Bench) -> None:
    thirds = ["Thinnest third of rows", "Middle third", "Busiest third"]
    bench.publish("coverage", ["Data", "Covered", *thirds, "Mean width"], map(coverage, coverage_cases(bench)))
    flagged = {
        "`ratings`, 5% dirty": lambda: ratings(0, dirty=0.05),
        "`ratings`, clean": lambda: ratings(0),
        '`simulation("normal")`': lambda: simulation("normal", 0),
    }
    bench.publish("outliers", ["Data", "Flagged", "Precision", "Recall"], (flags(*case) for case in flagged.items()))
    folded = {
        "MovieLens 100K ua": real.movielens_100k(bench.data, "ua"),
        "`ratings`, 1M": ratings(0, 10_000, 2_000, 1_000_000),
        "`table`, 5,000 x 100": table(0, 5_000),
    }
    header = ["Data", "RMSE, fitted with the rest", "RMSE, folded in", "Ratio", "One row, ms"]
    bench.publish("folding", header, (folding(bench, *case) for case in folded.items()))


def coverage_cases(bench: Bench) -> Iterator[tuple[str, Workload]]:
    """Workloads whose `truth` is what the held-out cells show, noise included."""
    yield "MovieLens 100K u1", real.movielens_100k(bench.data, "u1")
    mice = real.tables(bench.data)["mice"]
    spoiled = real.spoil(mice, dirty=0)
    seen, hidden = np.nonzero(~np.isnan(spoiled)), np.nonzero(np.isnan(spoiled) & ~np.isnan(mice))
    yield "Mice proteins", Workload(mice.shape, *seen, mice[seen], np.zeros(0, bool), *hidden, mice[hidden])
    rng = np.random.default_rng(1)
    for noise, draw in (("normal", rng.standard_normal), ("cauchy", rng.standard_cauchy)):
        work = simulation(noise, 0)
        yield f'`simulation("{noise}")`', replace(work, truth=work.truth + draw(len(work.truth)))


def coverage(case: tuple[str, Workload]) -> list[str]:
    name, work = case
    low, high = fits.fit(work).interval(work.test_rows, work.test_cols)
    inside = (low <= work.truth) & (work.truth <= high)
    counts = np.bincount(work.rows, minlength=work.shape[0])
    third = (stats.rankdata(counts, "ordinal") - 1)[work.test_rows] * 3 // len(counts)
    shares = [inside.mean(), *(inside[third == part].mean() for part in range(3))]
    return [name, *(f"{share:.1%}" for share in shares), f"{np.mean(high - low):.3g}"]


def flags(name: str, make) -> list[str]:
    work = make()
    found = fits.fit(work).outliers()
    wrong = work.rows[work.corrupted].astype(np.int64) * work.shape[1] + work.cols[work.corrupted]
    hits = np.isin(found.rows * work.shape[1] + found.cols, wrong).sum()
    rates = [f"{hits / len(found):.3f}", f"{hits / len(wrong):.3f}"] if len(wrong) else ["-", "-"]
    return [name, f"{len(found) / len(work.values):.3%}", *rates]


def folding(bench: Bench, name: str, work: Workload) -> list[str]:
    """Every twentieth row is left out of the fit, and then folded in."""
    is_new, tested = work.rows % 20 == 0, work.test_rows % 20 == 0
    rest = rankfill.complete(fits.observations(work, ~is_new))
    both = fits.fit(work), rest.fold_in(fits.observations(work, is_new))
    cells, truth = (work.test_rows[tested], work.test_cols[tested]), work.truth[tested]
    joint, folded = (rms(fit.predict(*cells) - truth) for fit in both)
    first = work.rows == 0
    row = rankfill.Observations(work.rows[first], work.cols[first], work.values[first])
    seconds, _ = bench.time(lambda: rest.fold_in(row), repeats=101)
    return [name, f"{joint:.4f}", f"{folded:.4f}", f"{folded / joint:.3f}", f"{1000 * seconds:.2f}"]
