"""What surrounds a command's work: its cluster, and what it says on standard error."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from numba.core import event

from rankfill.cli.flags import Running
from rankfill.execution.progress import Progress, reporting


@dataclass(frozen=True)
class Run:
    """One command's run."""

    client: Any  # of a Dask cluster, or None
    quiet: bool

    def say(self, *lines: object) -> None:
        """Tell the user, on standard error."""
        for line in () if self.quiet else lines:
            print(line, file=sys.stderr)

    def progress(self) -> AbstractContextManager[Progress]:
        """A bar, if a person is watching."""
        return reporting(sys.stderr.isatty() and not self.quiet)


class _CompileNotice(event.Listener):
    """Numba announces a compilation only where its cache has no code."""

    def __init__(self, run: Run) -> None:
        self._run, self._said = run, False

    def on_start(self, event: event.Event) -> None:
        if not self._said:
            self._said = True
            clear_bar = "\r\x1b[K" if sys.stderr.isatty() else ""
            self._run.say(f"{clear_bar}Compiling for this machine. This takes some seconds, on the first run only.")

    def on_end(self, event: event.Event) -> None:
        return None


@contextmanager
def started(running: Running) -> Iterator[Run]:
    """A run, with its cluster connected or started if one was asked for."""
    with ExitStack() as stack:
        client = None
        if running.scheduler is not None or running.workers is not None:
            from rankfill.cluster import connect

            client = stack.enter_context(connect(running.scheduler, running.workers))
        run = Run(client, running.quiet)
        stack.enter_context(event.install_listener("numba:compile", _CompileNotice(run)))
        yield run
