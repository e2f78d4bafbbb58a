"""One axis of a matrix on a cluster. Neighbouring shards form a bundle, which is one task's work."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from distributed import Future

from rankfill.execution.cluster import tasks
from rankfill.execution.cluster.attempt import Attempt, release
from rankfill.execution.cluster.placement import place
from rankfill.execution.cluster.session import Session
from rankfill.execution.matrix import PerLine

Recipe = Callable[[Attempt, Mapping[int, str]], list[Future]]  # starts to make some bundles, each with a suggested home


class Bundles:
    """The bundles of one axis, with the recipe by which any that no worker holds is made again."""

    def __init__(self, session: Session, spans: Sequence[tuple[int, int]], recipe: Recipe) -> None:
        self.spans, self._recipe = spans, recipe
        self._futures: dict[int, Future] = {}
        session.holders.add(self)

    def locate(self, attempt: Attempt) -> list[tuple[str, Future]]:
        """Each bundle, after the worker that is to work on it."""
        holders = self._holders(attempt)
        attempt.rely_on(worker for found in holders for worker in found)  # a bundle may have to move from its holder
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
