"""Shards on the workers of a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import pairwise, product
from typing import Any, TypeVar

from distributed import Future

from rankfill.data.entries import COLS, ROWS
from rankfill.execution.dask import tasks
from rankfill.execution.dask.attempt import Attempt
from rankfill.execution.dask.bundles import Bundles, bundle, place
from rankfill.execution.dask.session import Session
from rankfill.execution.local import LocalMatrix
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import Shard

R = TypeVar("R")


class DaskMatrix(Matrix):
    """A matrix on a cluster. It has the shards that a `LocalMatrix` would have, so it gives the same results."""

    def __init__(self, session: Session, sides: Sequence[Bundles], shape: tuple[int, int], threads: int) -> None:
        self.session, self.sides, self.shape, self.threads = session, sides, shape, threads

    @classmethod
    def of(cls, local: LocalMatrix, session: Session) -> DaskMatrix:
        """A copy of a local matrix. Shards are sent when first needed, and again if their worker is lost."""
        threads = session.run(lambda attempt: sum(attempt.threads.values()))

        def side(shards: list[Shard]) -> Bundles:
            runs = [shards[run[0] : run[-1]] for run in bundle(range(len(shards) + 1), local.size, threads)]

            def send(attempt: Attempt, homes: Mapping[int, str]) -> list[Future]:
                return attempt.send([(home, runs[index]) for index, home in homes.items()])

            return Bundles(session, [(run[0].start, run[-1].stop) for run in runs], send)

        matrix = cls(session, [side(shards) for shards in local.shards], local.shape, local.threads)
        matrix.counts = local.counts
        return matrix

    def released_on_error(self) -> AbstractContextManager[None]:
        return self.session.released_on_error()

    def map(self, axis: int, step: Callable[..., R], *args: Any) -> list[R]:
        side = self.sides[axis]
        every = range(len(side.spans))
        results = self.session.run(lambda attempt: attempt.gather(side.submit(attempt, step, args, every)))
        return [result for bundled in results for result in bundled]

    def derive(self, step: Callable[..., Shard], *args: Any) -> DaskMatrix:
        def derived(side: Bundles) -> Bundles:
            return Bundles(self.session, side.spans, lambda attempt, lost: side.submit(attempt, step, args, list(lost)))

        sides = [derived(side) for side in self.sides]
        for side in sides:
            self.session.run(side.measure)  # the step may have added lines
        shape = sides[ROWS].spans[-1][1], sides[COLS].spans[-1][1]
        return DaskMatrix(self.session, sides, shape, self.threads)

    def map_blocks(self, edges: tuple[Sequence[int], Sequence[int]], step: Callable[..., R], *args: Any) -> list[R]:
        blocks = list(product(pairwise(edges[ROWS]), pairwise(edges[COLS])))

        def work(attempt: Attempt) -> list[R]:
            located = self.sides[ROWS].locate(attempt)
            homes = place([()] * len(blocks), attempt.threads)
            calls, started = attempt.share((step, args), homes), []
            for home, (rows, cols) in zip(homes, blocks, strict=True):
                parts = [
                    attempt.submit(holder, tasks.part_of_block, [future], [rows], [cols])[0]
                    for (holder, future), (start, stop) in zip(located, self.sides[ROWS].spans, strict=True)
                    if start <= rows[1] and stop >= rows[0]
                ]
                started += attempt.submit(home, tasks.on_block, [calls[home]], [parts])
            return attempt.gather(started)

        return self.session.run(work)
