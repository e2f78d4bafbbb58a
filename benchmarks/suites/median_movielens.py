"""Every method on MovieLens 100K, raw and with a fifth of the training fives turned into ones."""

from __future__ import annotations

from functools import partial
from itertools import product

from benchmarks import fits
from benchmarks.harness import Bench
from benchmarks.real import movielens_100k
from rankfill.methods.registry import METHODS


def run(bench: Bench) -> None:
    table = []
    for method in METHODS:
        fits.warm_up(method=method)
    for flip, split in product((0.0, 0.2), ("ua", "ub")):
        work = movielens_100k(bench.data, split, flip)
        for method in METHODS:
            seconds, fit = bench.time(partial(fits.fit, work, method=method, bounds=(1, 5)), repeats=1)
            predicted = fit.predict(work.test_rows, work.test_cols)
            errors = f"{work.error(predicted):.4f}", f"{work.absolute_error(predicted):.4f}"
            table.append(
                [f"{split}, {'flipped' if flip else 'raw'}", f"`{method}`", *errors, fit.rank, f"{seconds:.1f}"]
            )
    bench.publish("median-movielens", ["Data", "Method", "RMSE", "MAE", "Rank", "Seconds"], table)
