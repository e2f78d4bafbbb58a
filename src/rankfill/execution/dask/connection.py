"""Reach a scheduler, or start a cluster on this machine."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import ModuleType
from typing import TYPE_CHECKING, Any

from rankfill.errors import InputError, MissingExtraError

if TYPE_CHECKING:
    from rankfill.execution.dask.session import Session

_LOOPBACK = "127.0.0.1"
_CONNECT_SECONDS = 4  # a scheduler that is up answers at once


@contextmanager
def connect(scheduler: str | None = None, workers: int | None = None, *, memory: float | str = "auto") -> Iterator[Any]:
    """A client of the scheduler at an address, or of a new local cluster of one-thread workers; None for neither.

    A local cluster listens on loopback only, has no dashboard, and stops when the block ends. `memory` limits each
    of its workers, in bytes or as in "3GB"; by default they share the machine's.
    """
    if scheduler is not None and workers is not None:
        raise InputError("--scheduler joins a cluster and --workers starts one. Give one of them, not both.")
    if scheduler is not None:
        with _join(scheduler) as client:
            yield client
    elif workers is not None:
        with _start(workers, memory) as cluster, _distributed().Client(cluster, set_as_default=False) as client:
            yield client
    else:
        yield None


def open_session(client: Any) -> Session:
    """A session with this client, or with the current one."""
    distributed = _distributed()
    from rankfill.execution.dask.session import Session

    try:
        chosen = distributed.default_client() if client is None else client
    except ValueError:
        raise InputError(
            "A Dask DataFrame or a folder of Parquet files is read by the workers of a cluster, and none is given. "
            "Pass client=dask.distributed.Client(...), or on the command line --scheduler ADDRESS or --workers N."
        ) from None
    return Session(chosen)


def _distributed() -> ModuleType:
    try:
        import distributed
    except ImportError as error:
        raise MissingExtraError("Running on a cluster", "dask") from error
    return distributed


def _join(address: str) -> Any:
    """A `Client` alone would wait for ever on a port that accepts the connection and then says nothing."""
    distributed = _distributed()

    async def identify() -> Any:
        arguments = distributed.Security().get_connection_args("client")
        async with asyncio.timeout(_CONNECT_SECONDS), distributed.rpc(address, connection_args=arguments) as peer:
            return (await peer.identity())["type"]

    remedy = "Check that `dask scheduler` is running, and give the address that it prints: tcp://HOST:PORT."
    try:
        with ThreadPoolExecutor(1) as pool:  # this thread may have an event loop already, as in a notebook
            kind = pool.submit(asyncio.run, identify()).result()
    except (OSError, ValueError, MemoryError) as error:
        cause = str(error) or f"no reply in {_CONNECT_SECONDS} seconds"
        raise InputError(f"No Dask scheduler answers at {address} ({cause}). {remedy}") from None
    if kind != "Scheduler":
        raise InputError(f"{address} is the address of a Dask {kind.lower()}, not of a scheduler. {remedy}")
    return distributed.Client(address, set_as_default=False)


def _start(workers: int, memory: float | str) -> Any:
    if workers < 1:
        raise InputError(f"A cluster needs at least 1 worker, not {workers}.")
    # Even with no dashboard the scheduler serves health checks over HTTP, by default on every interface.
    return _distributed().LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=memory,
        host=_LOOPBACK,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
        silence_logs=logging.CRITICAL,
    )
