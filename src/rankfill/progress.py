"""Progress on standard error, for those who ask."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rankfill.methods.base import no_progress

Progress = Callable[[str, int, int | None], None]


@contextmanager
def reporting(progress: bool | Progress) -> Iterator[Progress]:
    """The callback for a fit: the caller's own, one that draws a bar, or one that tells nobody."""
    if callable(progress) or not progress:
        yield progress if callable(progress) else no_progress
        return
    from rich import console
    from rich import progress as bars

    columns = (
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
    )
    screen = console.Console(stderr=True)
    with bars.Progress(*columns, console=screen, redirect_stdout=False, redirect_stderr=False) as bar:
        tasks: dict[str, bars.TaskID] = {}

        def show(stage: str, done: int, total: int | None) -> None:
            if stage not in tasks:
                tasks[stage] = bar.add_task(stage, total=total)
            bar.update(tasks[stage], completed=done, total=total)

        yield show
        for task in bar.tasks:
            bar.update(task.id, total=task.completed)
