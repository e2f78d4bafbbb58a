"""Progress on standard error, for those who ask."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

Progress = Callable[[str, int, int | None], None]


def reporting(progress: bool | Progress) -> AbstractContextManager[Progress]:
    """The callback for a fit: the caller's own, one that draws a bar, or one that tells nobody."""
    if callable(progress):
        return nullcontext(progress)
    return _bars() if progress else nullcontext(no_progress)


@contextmanager
def _bars() -> Iterator[Progress]:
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


def no_progress(stage: str, done: int, total: int | None) -> None:
    """Tell nobody."""
