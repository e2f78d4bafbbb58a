"""From an earlier fit to the start of the next."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from rankfill.data.entries import COLS, ROWS, UNSEEN, Array
from rankfill.data.labels import Labels, shown
from rankfill.data.observations import AXIS_NAMES
from rankfill.errors import InputError
from rankfill.methods.base import Start
from rankfill.methods.default import RobustBayes
from rankfill.result.lists import Taste
from rankfill.result.result import Result
from rankfill.result.task import Task

_LEAST_SHARE = 0.25  # of the earlier fit's observations. With fewer, the data is only what has come in since


def started(task: Task, earlier: Any) -> tuple[Task, Taste | None]:
    """The task with its start, and the lists that go on from the earlier fit's."""
    if earlier is None:
        return task, None
    if not isinstance(earlier, Result):
        raise InputError(f"start is a {type(earlier).__name__}. Give the result of rankfill.complete or rankfill.load.")
    if other := {task.method.name, earlier.method} - {RobustBayes.name}:
        raise InputError(
            f"start goes from one fit of {RobustBayes.name} to another, and not {min(other)}. Leave it out."
        )
    dataset, size = task.dataset, earlier.dataset.as_given.size if earlier.dataset else earlier.summary().observed
    if (now := dataset.as_given.size) < _LEAST_SHARE * size:
        raise InputError(
            f"The data has {now:,} observations, and start was fitted to {size:,}. A model holds no "
            "values, so give the old observations together with the new. For new rows or columns alone, use fold_in."
        )
    rows, cols = (_places(dataset.labels[axis], dataset.matrix.shape[axis], earlier, axis) for axis in (ROWS, COLS))
    start = Start(
        earlier.model.base, (rows, cols), earlier.details.get("basis_entries", size * dataset.matrix.size // now)
    )
    context = replace(task.context, start=start)
    return replace(task, context=context), earlier.taste.continued(dataset, context.seed, cols)


def _places(own: Labels | None, length: int, earlier: Result, axis: int) -> Array:
    """Where each line lies in the earlier fit, or -1."""
    known, line = earlier.fitted.labels[axis], AXIS_NAMES[axis]
    if own is None and known is None:
        return np.where(np.arange(length) < earlier.shape[axis], np.arange(length), UNSEEN).astype(np.int32)
    if own is None or known is None:
        raise InputError(
            f"The {line}s have labels in only one of the data and start. Give the data as it was given then."
        )
    places = known.find(own.values)
    if axis == COLS and places.max() == UNSEEN:
        raise InputError(
            f"No column is known to start: the data has {shown(own[0])}, and start has {shown(known[0])}. "
            "Give the labels in the same type, or leave start out."
        )
    return places
