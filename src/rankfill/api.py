"""`complete` and `load`: the two ways to get a `Completion`."""

from __future__ import annotations

import dataclasses
import os
from functools import partial
from typing import Any

from rankfill import storage
from rankfill.checkpoints import resumable
from rankfill.checks import checked_bounds, whole_number
from rankfill.cluster import released_on_error
from rankfill.completion import Completion
from rankfill.containers.features import Features, read_features
from rankfill.dataset import Dataset
from rankfill.entries import COLS, ROWS, Array
from rankfill.execution.threads import serial_blas
from rankfill.methods.base import Context, Method
from rankfill.methods.registry import RobustBayes, resolve
from rankfill.opening import open_dataset
from rankfill.progress import Progress, reporting
from rankfill.records import fields_of
from rankfill.results.fitted import Fitted
from rankfill.results.intervals import calibrate


def complete(
    data: Any,
    method: str | Method = "robust-bayes",
    *,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | Progress = False,
    bounds: tuple[float | None, float | None] | None = None,
    row_features: Any = None,
    col_features: Any = None,
    ordered: bool | None = None,
    client: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Completion:
    """Fit a model to the observed cells of a matrix. No option is needed.

    Args:
        data: An array with NaN, a masked array, a pandas or Polars frame, an Arrow table, a SciPy sparse matrix,
            `Observations`, or the result of `read`.
        method: A method's name, to have it tuned on held-out cells, or its settings, such as `SoftImpute(penalty=3)`.
        seed: Fixes every random choice.
        threads: How many to use. The default is one for each core that the process may run on.
        progress: True draws a bar on standard error. A function is called with the stage, the steps done, and the
            steps in all or None.
        bounds: The least and greatest value that a fill may take. Either may be None.
        row_features: Numeric or categorical facts about the rows: a frame with the labels in its index or first
            column, or an array with one line a row. A label that has features and no observation becomes a row.
        col_features: The same for columns.
        ordered: Whether neighbouring rows inform each other. By default they do if the data has sorted dates.
        client: A `dask.distributed.Client` to fit on.
        checkpoint: A file in which a long fit keeps its state, and from which it resumes.

    Raises:
        InputError: The data or an option is unusable. The message gives the cause, the place and the remedy.
    """
    method = resolve(method)
    context = Context(seed=whole_number("seed", seed, least=0), bounds=checked_bounds(bounds))
    dataset = open_dataset(data, threads, client)
    times = dataset.times(ordered)
    notes: tuple[str, ...] = ()
    if not isinstance(method, RobustBayes):
        if ordered or row_features is not None or col_features is not None:
            notes = (f"Features and the order of rows were not used: {method.name} has no place for them.",)
        times = None
    dataset, features = _with_features(dataset, (row_features, col_features), is_ordered=times is not None)
    context = dataclasses.replace(context, times=times, features=(_table(features[ROWS]), _table(features[COLS])))
    with (
        reporting(progress) as report,
        serial_blas(),
        released_on_error(dataset.matrix),
        resumable(checkpoint, dataset.matrix, method, dataclasses.replace(context, progress=report)) as running,
    ):
        fit = method.fit(dataset.matrix, running)
    container = dataset.container
    passed_through, read = (container.passed_through, container.notes) if container else ((), ())
    settings = _settings(method, context)
    fitted = Fitted(fit, method.name, settings, dataset.labels, features[ROWS], passed_through, read + notes)
    return Completion(fitted, dataset, partial(calibrate, fit, dataset.matrix, method, context))


def load(path: str | os.PathLike[str]) -> Completion:
    """Read a model that `Completion.save` wrote. No code from the file is run.

    It predicts, gives intervals, ranks and folds in as the saved one did. It has no data, so it cannot fill.
    """
    saved = storage.read(path)
    return Completion(saved.fitted, saved, saved.calibrated)


def _with_features(dataset: Dataset, given: tuple[Any, Any], is_ordered: bool) -> tuple[Dataset, list[Features | None]]:
    """The encoded features, and the dataset with a line for each label that only they have."""
    found: list[Features | None] = [None, None]
    for axis, option in enumerate(("row_features", "col_features")):
        if given[axis] is not None:
            extend = axis == COLS or not is_ordered  # a new row would have no place in the order
            features = read_features(given[axis], dataset.labels[axis], dataset.matrix.shape[axis], option, extend)
            dataset, found[axis] = dataset.lengthened(axis, len(features.table), features.labels), features
    return dataset, found


def _table(features: Features | None) -> Array | None:
    return features.table if features and features.encoders else None


def _settings(method: Method, context: Context) -> dict[str, Any]:
    """What was asked for, in plain values."""
    own = fields_of(method)
    plain = {name: value if storage.is_plain(value) else type(value).__name__ for name, value in own.items()}
    return {**plain, "seed": context.seed, "bounds": context.bounds, "ordered": context.times is not None}
