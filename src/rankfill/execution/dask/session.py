"""A Dask client as a fit uses it: its workers are checked, and work that loses one is tried again."""

from __future__ import annotations

import pkgutil
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, contextmanager
from typing import Any, Protocol, TypeVar

import dask
from dask.utils import parse_timedelta
from distributed import Client, KilledWorker

from rankfill.errors import InputError
from rankfill.execution.dask import tasks
from rankfill.execution.dask.attempt import Attempt, Lost, release
from rankfill.execution.dask.workers import Workers

R = TypeVar("R")

_ATTEMPTS = 8  # at one piece of work; so many losses in a row mean that the work itself kills workers
_PAUSE_SECONDS = 0.2  # lets the scheduler notice a loss, or a new worker
_VERSION_NAME = f"{tasks.__name__}:VERSION"
_TOO_LITTLE_MEMORY = "The usual cause is too little memory: read the workers' logs, and add workers or memory."


class Holder(Protocol):
    """Something that keeps results on the cluster, and can make them again."""

    def release(self) -> None:
        """Drop the results."""


class Session:
    """All the work of one matrix, and of those derived from it."""

    def __init__(self, client: Any) -> None:
        if not isinstance(client, Client) or client.asynchronous:
            raise InputError(
                f"client must be a blocking dask.distributed.Client, not {client!r}. "
                'Make one with Client("tcp://HOST:8786").'
            )
        self.client, self._workers = client, Workers(client)
        self.holders: weakref.WeakSet[Holder] = weakref.WeakSet()
        self._checked: set[str] = set()
        self._direct = client.direct_to_workers is not False  # data goes round the scheduler while it can
        self.run(self._check_scheduler)

    def run(self, work: Callable[[Attempt], R]) -> R:
        """The result of `work`, which is started again whenever Dask loses its data or a worker stalls."""
        for _ in range(_ATTEMPTS):
            try:
                with self._new_attempt() as attempt:
                    return work(attempt)
            except CancelledError as loss:
                cause = str(loss)
                time.sleep(_PAUSE_SECONDS)
            except KilledWorker as error:
                raise InputError(f"Workers keep dying at the task {error.task}. {_TOO_LITTLE_MEMORY}") from error
            except OSError:
                self._check_connected()
                raise
        raise InputError(
            f"A step failed {_ATTEMPTS} times on the cluster, most recently with: {cause}. {_TOO_LITTLE_MEMORY}"
        )

    def release(self) -> None:
        """Drop every shard from the cluster. One that is needed again is made again."""
        for holder in list(self.holders):
            holder.release()

    @contextmanager
    def released_on_error(self) -> Iterator[None]:
        """Drop every shard if the block fails. A notebook's last traceback would keep them."""
        try:
            yield
        except BaseException:
            self.release()
            raise

    @contextmanager
    def _new_attempt(self) -> Iterator[Attempt]:
        with ExitStack() as stack:
            threads = self._threads(stack)
            if new := sorted(threads.keys() - self._checked):
                self._check_workers(Attempt(self.client, self._workers, threads, self._direct), new)
            yield stack.enter_context(closing(Attempt(self.client, self._workers, threads, self._direct)))

    def _threads(self, attempt: ExitStack) -> dict[str, int]:
        """The threads of each usable worker. If there is none, one may be starting, so wait a while.

        An adaptive cluster grows only for a task, and keeps a worker only for a result. So a task is given, whose
        result is held to the end of the attempt.
        """
        patience = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        deadline, demand = time.monotonic() + patience, list[Any]()
        attempt.callback(release, demand)
        while time.monotonic() < deadline:
            self._check_connected()
            threads = self._workers.poll()[0]
            if not demand and not (threads.keys() & self._checked):
                demand.append(self.client.submit(int, pure=False))
            if threads:
                return threads
            time.sleep(_PAUSE_SECONDS)
        raise InputError(
            f"The scheduler at {self.client.scheduler.address} has had no worker for {patience:g} seconds, or only "
            "paused ones. Start some with `dask worker`, give them more memory, or wait longer by raising Dask's "
            "setting distributed.comm.timeouts.connect."
        )

    def _check_connected(self) -> None:
        if self.client.status != "running":
            raise InputError(
                "This call needs the observations, which are on a Dask cluster, but the client is closed or has lost "
                "its scheduler. Keep the cluster up until you are done with the fit, or save the fit first."
            )

    def _check_scheduler(self, attempt: Attempt) -> None:
        """The scheduler unpickles our tasks, so it needs rankfill too."""
        try:
            answer = self.client.run_on_scheduler(pkgutil.resolve_name, _VERSION_NAME)
        except (ImportError, AttributeError) as error:
            answer = error
        _check_version(f"The scheduler at {self.client.scheduler.address}", answer)

    def _check_workers(self, attempt: Attempt, workers: list[str]) -> None:
        answers = attempt.wait(
            lambda: self.client.run(pkgutil.resolve_name, _VERSION_NAME, workers=workers, on_error="return")
        )
        for worker, answer in answers.items():
            if isinstance(answer, OSError):
                raise Lost(f"{worker} could not be reached ({answer})")
            _check_version(f"The worker at {worker}", answer)
        self._direct = self._direct and all(map(self._workers.is_reachable, workers))
        self._checked.update(workers)


def _check_version(who: str, answer: object) -> None:
    remedy = f'Install rankfill {tasks.VERSION} with its "dask" extra there, and restart it.'
    if isinstance(answer, Exception):
        raise InputError(f"{who} cannot import rankfill ({answer}). {remedy}")
    if answer != tasks.VERSION:
        raise InputError(f"{who} has rankfill {answer}, which is not the client's version. {remedy}")
