"""How good top lists are, beside the list of the most liked columns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rankfill.data.entries import COLS, Array, Entries
from rankfill.data.wording import counted, text_table
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import Shard
from rankfill.execution.threads import serial_blas
from rankfill.methods.preference.judging import Judge
from rankfill.result.result import Result

_LENGTH = 10


@dataclass(frozen=True)
class ListScore:
    """Means over the rows. `recall` is the share of a row's liked held-out cells that its list holds."""

    ndcg: float
    recall: float


@dataclass(frozen=True)
class ListScores:
    """Lists of `n` columns for some `rows`. A hit is a held-out cell with a value of `liked_from` or more."""

    n: int
    rows: int
    liked_from: float
    scores: Mapping[str, ListScore]  # "top", "by value" and "popular"

    @classmethod
    def of(cls, fit: Result, rest: Matrix, held: Entries, seed: int) -> ListScores:
        """`fit` is of `rest`, and works by position. The upper half of the values counts as liked."""
        liked_from, n = float(np.quantile(held.values, 0.5, method="higher")), min(_LENGTH, rest.shape[COLS])
        judge = Judge.of(rest, held, (held.values >= liked_from).astype(float), seed)
        among, likes = np.arange(rest.shape[COLS]), np.concatenate(rest.map(COLS, _likes, liked_from))
        ways = {"top": "auto", "by value": "value"}
        lists = {name: fit.top(judge.rows, n, by=by, among=among).cols for name, by in ways.items()}
        with serial_blas():
            lists["popular"] = judge.lists(np.ones((len(judge.rows), 1)), likes[:, None], n)
        scores = {name: ListScore(*(float(each.mean()) for each in judge.scores(own))) for name, own in lists.items()}
        return cls(n, len(judge.rows), liked_from, scores)

    def __str__(self) -> str:
        lines = [[name, f"{score.ndcg:.3f}", f"{score.recall:.3f}"] for name, score in self.scores.items()]
        return (
            f"Top lists of {counted(self.rows, 'row')}, where a hit is a held-out value of {self.liked_from:g} or more:"
            f"\n{text_table([['', f'nDCG@{self.n}', f'Recall@{self.n}'], *lines])}"
        )


def _likes(shard: Shard, liked_from: float) -> Array:
    return shard.keep(shard.values >= liked_from).masses().astype(float)
