"""One try at a piece of work, on the workers that are there when it starts."""

from __future__ import annotations

import asyncio
import concurrent.futures
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from distributed import Client, Future, as_completed

from rankfill.execution.dask import tasks
from rankfill.execution.dask.parcel import Parcel
from rankfill.execution.dask.workers import Workers

R = TypeVar("R")

_WATCH_SECONDS = 0.5  # how often a wait looks for stalled workers
_FAN_OUT = 2  # the copies of a shared value that the client sends, and that each worker passes on


class Lost(concurrent.futures.CancelledError):
    """Something that an attempt relied on is gone. Dask raises the base class for the data that it has lost."""


class Attempt:
    """A task prefers the worker that holds its shards, but Dask may run it on any, and cancels it if its input is lost.

    Dask leaves a task on a worker that pauses after it was given, so every wait watches for that. Closing the attempt
    removes from the cluster all that it made, except what was kept.
    """

    def __init__(self, client: Client, workers: Workers, threads: Mapping[str, int], direct: bool) -> None:
        self._workers = workers
        self.client, self.threads, self._direct = client, threads, direct
        self._owned: list[Future] = []
        self._closed = False

    def send(self, values: Sequence[tuple[str, Any]]) -> list[Future]:
        """Put each value, in a parcel, on the worker named beside it."""
        workers = {worker for worker, _ in values}

        async def send_to(worker: str) -> tuple[str, Any]:
            parcels = [Parcel(value) for home, value in values if home == worker]
            try:
                futures = await self.client.scatter(parcels, [worker], direct=self._direct, hash=False)
            except (OSError, KeyError) as error:  # the scheduler's KeyError: the worker left just as the data arrived
                raise Lost(f"{worker} could not be reached ({error})") from error
            return worker, iter(self._own(futures))

        sent = dict(self.wait(lambda: asyncio.gather(*map(send_to, workers))))
        return [next(sent[worker]) for worker, _ in values]

    def share(self, value: Any, workers: Collection[str]) -> dict[str, Future]:
        """Put one copy of a value on each worker. Copies spread as a tree, so no link carries more than a few."""
        order = sorted(set(workers))
        copies = self.send([(worker, value) for worker in order[:_FAN_OUT]])
        for index in range(_FAN_OUT, len(order)):
            copies += self.submit(order[index], tasks.relay, [copies[index // _FAN_OUT - 1]])
        return dict(zip(order, copies, strict=True))

    def submit(self, worker: str, task: Callable[..., Parcel], *columns: Sequence[Any]) -> list[Future]:
        """Start a task for each line of these columns of arguments, by preference on this worker."""
        return self._own(self.client.map(task, *columns, workers=worker, allow_other_workers=True, pure=False))

    def compute(self, graph: Mapping[Any, Any], keys: Sequence[Any]) -> list[Future]:
        """Start some tasks of a graph, on any workers. Dask recomputes what it loses of them."""
        return self._own(self.client.get(graph, list(keys), sync=False))

    def finish(self, futures: Sequence[Future]) -> None:
        """Wait until the results are on the workers, or raise the first error."""

        async def settle() -> None:  # `distributed.wait` would need this client to be the default one
            async for future in as_completed(futures, loop=self.client.loop):
                if future.status in ("error", "cancelled"):
                    await self.client.gather(future)

        self.wait(settle)

    def gather(self, futures: Sequence[Future]) -> list[Any]:
        """Wait for the results, and bring their values here."""
        parcels = self.wait(lambda: self.client.gather(list(futures), direct=self._direct))
        return [parcel.value for parcel in parcels]

    def wait(self, start: Callable[[], Awaitable[R]]) -> R:
        """Run a request on the client's event loop, while this thread watches the workers."""

        # Never cancelled: a send that is cut short would leave data on a worker with nobody to release it.
        job = self._workers.started(start)
        while not concurrent.futures.wait([job], _WATCH_SECONDS).done:
            usable, stalled = self._workers.poll()
            if not stalled.isdisjoint(self.threads):
                raise Lost("a worker stays paused")
            if not usable:
                raise Lost("every worker has left")
        return job.result()

    def keep(self, futures: Collection[Future]) -> None:
        """Let these results outlive the attempt."""
        kept = set(map(id, futures))
        self._owned = [future for future in self._owned if id(future) not in kept]

    def close(self) -> None:
        """Drop the attempt's data, and its tasks that are still to run."""
        self._closed = True
        release(self._owned)

    def _own(self, futures: list[Future]) -> list[Future]:
        self._owned += futures
        if self._closed:
            release(futures)
        return futures


def release(futures: Iterable[Future]) -> None:
    """Let the cluster forget these results now, though a traceback may still refer to them."""
    for future in list(futures):
        future.release()
