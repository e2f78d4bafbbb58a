"""One axis of a matrix on a cluster. Neighbouring shards form a bundle, which is one task's work."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any

from distributed import Future

from rankfill.execution.dask import tasks
from rankfill.execution.dask.attempt import Attempt, release
from rankfill.execution.dask.session import Session
from rankfill.execution.matrix import PerLine

Recipe = Callable[[Attempt, Mapping[int, str]], list[Future]]  # starts to make some bundles, each with a suggested home
_BUNDLES_A_THREAD = 4  # few enough to be cheap to schedule, and enough to share out when a worker comes or goes
_BUNDLE_ENTRIES = 8_000_000  # about 100 MB: the most that is sorted, moved or spilled in one piece


class Bundles:
    """The bundles of one axis, with the recipe by which any that no worker holds is made again."""

    def __init__(self, session: Session, spans: Sequence[tuple[int, int]], recipe: Recipe) -> None:
        self.spans, self._recipe = spans, recipe
        self._futures: dict[int, Future] = {}
        session.holders.add(self)

    def locate(self, attempt: Attempt) -> list[tuple[str, Future]]:
        """Each bundle, after the worker that is to work on it."""
        holders = self._holders(attempt)
        homes = place(holders, attempt.threads)
        if lost := {index: homes[index] for index, found in enumerate(holders) if not found}:
            made = self._recipe(attempt, lost)
            attempt.finish(made)
            attempt.keep(made)
            self._futures.update(zip(lost, made, strict=True))
            homes = place(self._holders(attempt), attempt.threads)
        return [(home, self._futures[index]) for index, home in enumerate(homes)]

    def submit(
        self, attempt: Attempt, step: Callable[..., Any], args: Sequence[Any], wanted: Sequence[int]
    ) -> list[Future]:
        """Start a step on the shards of some bundles. A worker is sent the shared arguments once."""
        located = self.locate(attempt)
        homes = {index: located[index][0] for index in wanted}
        shared = [tasks.OwnLines if isinstance(arg, PerLine) else arg for arg in args]
        calls = attempt.share((step, shared), homes.values())
        lines = attempt.send([(home, self._own_lines(args, index)) for index, home in homes.items()])
        own = dict(zip(wanted, lines, strict=True))
        started: dict[int, Future] = {}
        for worker, call in calls.items():
            mine = [index for index in wanted if homes[index] == worker]
            columns = [located[index][1] for index in mine], [call] * len(mine), [own[index] for index in mine]
            started.update(zip(mine, attempt.submit(worker, tasks.on_shards, *columns), strict=True))
        return [started[index] for index in wanted]

    def measure(self, attempt: Attempt) -> None:
        """Make the bundles now, and take their spans from their shards."""
        located = self.locate(attempt)
        self.spans = attempt.gather([attempt.submit(home, tasks.span, [future])[0] for home, future in located])

    def release(self) -> None:
        """Drop the bundles from the cluster."""
        futures, self._futures = self._futures, {}
        release(futures.values())

    def _holders(self, attempt: Attempt) -> list[list[str]]:
        known = {index: future for index, future in self._futures.items() if not future.cancelled()}
        found = attempt.client.who_has(list(known.values())) if known else {}
        return [found[known[index].key] if index in known else [] for index in range(len(self.spans))]

    def _own_lines(self, args: Sequence[Any], index: int) -> list[Any]:
        return [arg.array[slice(*self.spans[index])] for arg in args if isinstance(arg, PerLine)]


def bundle(edges: Sequence[int], entries: int, threads: int) -> list[list[int]]:
    """The edges of an axis's shards in runs of neighbours, the same number of runs for each thread."""
    shards = len(edges) - 1
    count = min(shards, threads * max(_BUNDLES_A_THREAD, math.ceil(entries / _BUNDLE_ENTRIES / threads)))
    firsts = [shards * index // count for index in range(count + 1)]
    return [list(edges[first : last + 1]) for first, last in pairwise(firsts)]


def place(holders: Sequence[Collection[str]], threads: Mapping[str, int]) -> list[str]:
    """A worker for each bundle: one that holds it already, unless that one has more than its threads' share."""
    fair = len(holders) / sum(threads.values())
    loads = dict.fromkeys(sorted(threads), 0)
    homes: dict[int, str] = {}

    def settle(index: int, choices: Collection[str]) -> None:
        homes[index] = min(choices, key=lambda worker: (loads[worker] + 1) / threads[worker])
        loads[homes[index]] += 1

    for index in sorted(range(len(holders)), key=lambda index: len(holders[index])):
        if with_room := [w for w in sorted(holders[index]) if w in loads and loads[w] < fair * threads[w]]:
            settle(index, with_room)
    for index in range(len(holders)):
        if index not in homes:
            settle(index, loads)
    return [homes[index] for index in range(len(holders))]
