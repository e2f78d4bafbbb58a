"""Top lists beside implicit's ALS and EASE, and the cost of serving and updating a model."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from threadpoolctl import threadpool_limits

import rankfill
from benchmarks.harness import Bench, installed
from benchmarks.workloads import ratings
from rankfill.data.entries import ROWS
from rankfill.execution.threads import usable_cores
from rankfill.io.dataset import open_dataset
from rankfill.methods.preference.als import ImplicitLoss, first_columns
from rankfill.methods.preference.liking import Liking

# The peers get the best of these on the test cells, which came from a wider search on the same cells.
ALS = {  # factors, penalty, weight
    "MovieLens 100K": [(64, 25, 3), (64, 22, 3), (32, 20, 3), (64, 35, 5)],
    "MovieLens 1M": [(64, 70, 5)],
    "FilmTrust": [(32, 30, 3), (32, 40, 3), (32, 70, 10)],
    "Last.fm": [(64, 30, 10), (64, 50, 15)],
}
EASE = (100, 300, 1000)
PASSES = 15  # implicit's default


@dataclass(frozen=True)
class Split:
    """A random fifth of the lines is hidden, and a hit is a hidden item that the user liked."""

    train: rankfill.Observations
    liked: sparse.csr_matrix  # in the training lines
    hits: np.ndarray

    @classmethod
    def of(cls, lines: np.ndarray, liked_from: float, seed: int) -> Split:
        users, items = (np.unique(lines[:, side], return_inverse=True)[1] for side in (0, 1))
        values, shape = lines[:, 2].astype(float), (users.max() + 1, items.max() + 1)
        hidden, hits = np.random.default_rng(seed).random(len(values)) < 0.2, np.zeros(shape, bool)
        hits[users[hidden], items[hidden]] = values[hidden] >= liked_from
        own = ~hidden & (values >= liked_from)
        liked = sparse.csr_matrix((np.ones(own.sum(), np.float32), (users[own], items[own])), shape)
        return cls(rankfill.Observations(users[~hidden], items[~hidden], values[~hidden], shape), liked, hits)

    def ndcg(self, lists: np.ndarray) -> float:
        """At 10, over the users who have a hit to find."""
        judged, discounts = self.hits.any(1), 1 / np.log2(np.arange(2, 12))
        found = np.take_along_axis(self.hits, lists, 1)[judged] @ discounts
        return float(np.mean(found / np.cumsum(discounts)[self.hits[judged].sum(1).clip(max=10) - 1]))

    def of_scores(self, scores: np.ndarray) -> float:
        costs = -np.broadcast_to(scores, self.hits.shape)
        costs[self.train.rows, self.train.cols] = np.inf
        best = np.argpartition(costs, 10, axis=1)[:, :10]
        return self.ndcg(np.take_along_axis(best, np.take_along_axis(costs, best, 1).argsort(1), 1))


def splits(bench: Bench) -> dict[str, Callable[[], Split]]:
    def read(name: str, **options: object) -> np.ndarray:
        return pd.read_csv(bench.data / name, **options).iloc[:, :3].to_numpy()

    def filmtrust() -> np.ndarray:
        return pd.DataFrame(read("filmtrust/ratings.txt", sep=" ", header=None)).drop_duplicates([0, 1]).to_numpy()

    def small() -> np.ndarray:
        return np.vstack([read(f"ml-100k/ua.{part}", sep="\t", header=None) for part in ("base", "test")])

    return {
        "MovieLens 100K": lambda: Split.of(small(), 4, bench.seed),
        "MovieLens 1M": lambda: Split.of(read("ml-1m/ratings.csv.gz"), 4, bench.seed),
        "FilmTrust": lambda: Split.of(filmtrust(), 3, bench.seed),
        "Last.fm": lambda: Split.of(read("lastfm/plays.csv.gz"), 0, bench.seed),
    }


def run(bench: Bench) -> None:
    accuracy(bench)
    speed(bench)


def accuracy(bench: Bench) -> None:
    found = {name: dict(_scores(name, split())) for name, split in splits(bench).items()}
    lines = ([way, *(f"{own[way]:.3f}" for own in found.values())] for way in found["Last.fm"])
    bench.publish("ranking", ["nDCG@10", *found], lines)


def _scores(name: str, split: Split) -> Iterator[tuple[str, float]]:
    train = split.train
    fit, clicks = rankfill.complete(train), rankfill.Observations(train.rows, train.cols, shape=train.shape)
    yield "`top`", split.ndcg(fit.top().cols)
    yield "`top`, given only which cells were observed", split.ndcg(rankfill.complete(clicks).top().cols)
    if installed("implicit"):
        fits = (implicit_als(split.liked, *settings) for settings in ALS[name])
        yield "implicit's ALS, tuned on the test cells", max(split.of_scores(rows @ cols.T) for rows, cols in fits)
    yield "EASE, tuned on the test cells", max(split.of_scores(ease(split.liked, penalty)) for penalty in EASE)
    yield "The most liked items", split.of_scores(np.asarray(split.liked.sum(0)))
    yield '`top(by="value")`', split.ndcg(fit.top(by="value").cols)


def implicit_als(
    liked: sparse.csr_matrix, factors: int, penalty: float, weight: float, passes: int = PASSES
) -> tuple[np.ndarray, np.ndarray]:
    from implicit.cpu.als import AlternatingLeastSquares

    with threadpool_limits(1, "blas"):  # as implicit asks
        model = AlternatingLeastSquares(
            factors, penalty, weight, iterations=passes, num_threads=usable_cores(), random_state=0
        )
        model.fit(liked, show_progress=False)
    return model.user_factors, model.item_factors


def ease(liked: sparse.csr_matrix, penalty: float) -> np.ndarray:
    """Steck's scores, `X - X P / diag(P)` with `P = (X'X + penalty)^-1`, through the smaller Gram matrix."""
    table, is_wide = liked.toarray(), liked.shape[0] < liked.shape[1]
    short = liked if is_wide else liked.T.tocsr()
    gram = (short @ short.T).toarray() + penalty * np.eye(short.shape[0], dtype=np.float32)
    product = short.T @ linalg.inv(gram)
    product = product.T if is_wide else product
    return table - product * penalty / (1 - (table * product).sum(0))


def given_settings(train: rankfill.Observations, sweeps: int) -> tuple[np.ndarray, np.ndarray]:
    """The preference view with the usual penalty and no trial, from the unsorted lines."""
    with threadpool_limits(1, "blas"):
        matrix = open_dataset(train).matrix
        cells = matrix.derive(Liking.of(matrix, 0).cells)
        loss = ImplicitLoss.of(cells)
        cols = loss.improved(cells, first_columns(cells, 0), sweeps)
        return loss.side(cells, ROWS, cols), cols


def speed(bench: Bench) -> None:
    split, work = splits(bench)["MovieLens 1M"](), ratings(0)
    large = rankfill.Observations(work.rows, work.cols, work.values, work.shape)
    rankfill.complete(rankfill.Observations(work.rows[:5000] % 99, work.cols[:5000] % 99)).top()  # loads the kernels
    lines = []

    def beside(name: str, ours: float, other: str, theirs: float) -> None:
        lines.append([name, f"{ours:.2f} s", other, f"{theirs:.2f} s", f"{ours / theirs:.2f}"])

    if installed("implicit"):
        peer = partial(implicit_als, split.liked, *ALS["MovieLens 1M"][0])
        whole, (rows, cols) = bench.time(peer)
        goal = split.of_scores(rows @ cols.T) - 0.001
        ours = _until(bench, split, partial(given_settings, split.train), goal, 1)
        name = f"MovieLens 1M, to an nDCG of {goal:.3f} with settings given"
        beside(name, ours, "implicit, stopped there", _until(bench, split, peer, goal, 10))
        name = "the first `top`, of every row"
        beside(f"MovieLens 1M, {name}", _first_top(bench, split.train), "One fit of implicit", whole)
        clicks = sparse.csr_matrix((np.ones(len(large), np.float32), (work.rows, work.cols)), work.shape)
        whole = bench.time(partial(implicit_als, clicks, *ALS["MovieLens 1M"][0]), 1)[0]
        beside(f"10M ratings, {name}", _first_top(bench, large), "One fit of implicit", whole)

    earlier = (side[: len(large) * 100 // 101] for side in (work.rows, work.cols, work.values))
    starts = rankfill.complete(rankfill.Observations(*earlier, work.shape)), None
    (ours, warm), (theirs, cold) = (bench.time(partial(rankfill.complete, large, start=start)) for start in starts)
    errors = [work.error(fit.predict(work.test_rows, work.test_cols)) for fit in (warm, cold)]
    beside(f"10M ratings, `start` after 1% more: error {errors[0]:.4f}", ours, f"No start: {errors[1]:.4f}", theirs)
    bench.publish("ranking speed", ["Work", "Time", "Beside", "Its time", "Ratio"], lines)
    bench.publish("requests", ["From a loaded model of MovieLens 1M", "Time"], _requests(bench, split.train))


def _until(bench: Bench, split: Split, fit: Callable[[int], tuple], goal: float, fewest: int) -> float:
    """The seconds of the shortest fit that reaches the goal."""
    for passes in range(fewest, PASSES + 1):
        rows, cols = fit(passes)
        if split.of_scores(rows @ cols.T) >= goal:
            return bench.time(partial(fit, passes))[0]
    return np.inf


def _first_top(bench: Bench, data: rankfill.Observations) -> float:
    return bench.time(rankfill.complete(data).top, 1)[0]


def _requests(bench: Bench, data: rankfill.Observations) -> Iterator[list[str]]:
    with TemporaryDirectory() as folder:
        rankfill.complete(rankfill.Observations.from_labels(data.rows, data.cols, data.values)).save(
            path := Path(folder) / "model.npz"
        )
        model = rankfill.load(path)
    films = model.col_labels[[0, 100, 500]].tolist()
    calls = {
        "`top` of one user": partial(model.top, 17),
        "`similar` of one film": partial(model.similar, films[0]),
        "`fold_in` of a new user, and their `top`": lambda: model.fold_in(dict.fromkeys(films, 5)).top(0),
    }
    for name, call in calls.items():
        yield [name, f"{bench.time(call, 300)[0] * 1000:.2f} ms"]
