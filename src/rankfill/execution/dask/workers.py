"""Which workers can be given work, and all that rankfill asks of Dask beyond its public interface."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from distributed import Client, get_worker

R = TypeVar("R")

_STALL_SECONDS = 5.0  # a shorter pause is a spill to disk, and costs less than moving the worker's shards
_ALL_STALL_SECONDS = 300.0  # where no other worker could take them
_PROBE_SECONDS = 2  # a worker that is slower to answer the client is taken to be behind a firewall


class Workers:
    """Dask pauses a worker that is short of memory, perhaps for good. It still serves its data, but runs no task."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._paused_since: dict[str, float] = {}

    def poll(self) -> tuple[dict[str, int], set[str]]:
        """The threads of each worker that can be given work, and the workers that have stalled."""
        if self._client.status != "running":
            return {}, set()
        threads, now = self._client.nthreads(), time.monotonic()
        running = self._client.sync(self._client.scheduler.ncores_running)
        self._paused_since = {worker: self._paused_since.get(worker, now) for worker in threads.keys() - running}
        patience = _STALL_SECONDS if running else _ALL_STALL_SECONDS
        stalled = {worker for worker, since in self._paused_since.items() if now - since > patience}
        return {worker: count for worker, count in threads.items() if worker not in stalled}, stalled

    def started(self, start: Callable[[], Awaitable[R]]) -> Future[R]:
        """A request that runs on the client's event loop. Dask's own calls would block this thread until it ends."""

        async def request() -> R:
            return await start()

        loop: Any = self._client.loop  # Tornado's, round one of asyncio's
        return asyncio.run_coroutine_threadsafe(request(), loop.asyncio_loop)

    def is_reachable(self, worker: str) -> bool:
        """Whether the client can talk to a worker without the scheduler."""
        try:
            self._client.sync(self._client.rpc(worker).identity, callback_timeout=_PROBE_SECONDS)
        except OSError:
            return False
        return True


def cancellation() -> Callable[[], bool]:
    """On a worker: a test of whether the current task has been cancelled. Dask cannot stop one that has started."""
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return lambda: task.state == "cancelled"
