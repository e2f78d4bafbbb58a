"""The default method's error, with no option: on simulations, and on real ratings beside tuned peers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from benchmarks import rating_peers, real, workloads
from benchmarks.fits import error, fit
from benchmarks.harness import Bench, installed
from benchmarks.workloads import Workload

SEEDS = range(10)
PEERS = ("myfm", "cmfrec", "recosystem")


def run(bench: Bench) -> None:
    bench.publish("simulations", ["Matrix", "Error", "True rank found"], simulations())
    data = bench.data
    ratings = {
        **{f"MovieLens 100K {split}": real.movielens_100k(data, split) for split in ("ua", "ub", "u1")},
        **{f"{split}, a fifth of the fives flipped": real.movielens_100k(data, split, 0.2) for split in ("ua", "ub")},
        "MovieLens 1M": real.movielens_1m(data),
        "Jester": real.jester(data),
        "FilmTrust": real.filmtrust(data),
    }
    table = [
        [name, f"{error(work, fit(work)):.3f}", *(best(peer, work) for peer in PEERS)] for name, work in ratings.items()
    ]
    bench.publish("ratings", ["RMSE", "rankfill", "myFM", "cmfrec", "LIBMF"], table)
    bench.publish("new-films", ["Features", "RMSE on films with no rating"], new_films(bench))


def simulations() -> Iterator[list[str]]:
    cases = {
        **{
            f"400 x 400, rank 3, {noise} noise": (3, [workloads.simulation(noise, seed) for seed in SEEDS])
            for noise in ("normal", "cauchy", "exponential", "gross")
        },
        "1,000 x 1,000, rank 40": (40, [workloads.simulation("normal", seed, 1000, 1000, 40, 0.4) for seed in SEEDS]),
        "1,000 x 1,000, rank 5, no noise": (5, [workloads.exact(seed, oversampling=3, kappa=10) for seed in SEEDS]),
    }
    for name, (rank, works) in cases.items():
        fits = [fit(work) for work in works]
        errors = np.array(list(map(error, works, fits)))
        if name.endswith("no noise"):
            errors /= [workloads.rms(work.truth) for work in works]
        yield [name, f"{errors.mean():.3g}", f"{sum(one.rank == rank for one in fits)} of {len(fits)}"]


def best(peer: str, work: Workload) -> str:
    """The peer's least error over a grid of settings, chosen on the test cells themselves."""
    if not installed(peer):
        return "missing"
    spread = work.values.std()  # the penalties that suit a peer grow with the scale of the ratings
    grids = {
        "myfm": [(16, 200)],
        "cmfrec": product((5, 10, 30), spread * np.array([10, 15, 25, 50]), [10]),
        "recosystem": product((8, 32), spread * np.array([0.05, 0.08, 0.12]), (10, 30)),
    }
    return f"{min(getattr(rating_peers, peer)(work, *settings)[1] for settings in grids[peer]):.3f}"


def new_films(bench: Bench) -> Iterator[list[str]]:
    """A tenth of the films lose all their ratings, over five seeds."""
    whole, genres = real.movielens_100k(bench.data, "ua"), real.genres(bench.data)
    useless = np.random.default_rng(0).standard_normal(genres.shape)
    for name, features in {"None": None, "19 genres": genres, "19 random numbers": useless}.items():
        errors = []
        for seed in range(5):
            new = (np.random.default_rng(seed).random(len(genres)) < 0.1)[whole.cols]
            work = replace(
                whole,
                **{part: getattr(whole, part)[~new] for part in ("rows", "cols", "values", "corrupted")},
                test_rows=whole.rows[new],
                test_cols=whole.cols[new],
                truth=whole.values[new],
            )
            errors.append(error(work, fit(work, col_features=features)))
        yield [name, f"{np.mean(errors):.3f}"]
