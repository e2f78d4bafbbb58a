"""Hide some observed cells, and see how well methods and baselines recover them."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from rankfill.assess.baselines import Baseline, baselines_for
from rankfill.assess.evaluation import Evaluation
from rankfill.assess.scores import Predictions, Yardstick
from rankfill.data.entries import COLS, ROWS, Entries
from rankfill.data.observations import named
from rankfill.data.wording import counted
from rankfill.errors import InputError
from rankfill.execution.matrix import Matrix
from rankfill.io.dataset import Dataset
from rankfill.methods.base import Context
from rankfill.methods.pipeline import Method
from rankfill.methods.registry import METHODS, resolve
from rankfill.methods.validation import Purpose, hold_out
from rankfill.result.result import Result

_MOST_HELD = 1_000_000  # cells; more would only take memory on the client of a cluster


def evaluate(
    dataset: Dataset,
    methods: Mapping[str, Method],
    complete: Callable[..., Result],
    share: float,
    level: float,
    options: Mapping[str, Any],
) -> Evaluation:
    """Score `complete(rest, method, **options)` and the baselines on a share of the cells."""
    yardstick = Yardstick.of(dataset.schema)
    matrix, cells = _split(dataset.matrix, share, options["seed"], yardstick.is_table)
    has_features = any(options.get(name) is not None for name in ("row_features", "col_features"))
    rest = Dataset(matrix, *(dataset.labels if has_features else (None, None)), dataset.container)
    fits = {
        name: _fit(partial(complete, rest, method, **options), rest, cells, level) for name, method in methods.items()
    }
    rivals = baselines_for(yardstick.is_table, dataset.times(options.get("ordered")))
    guesses = {name: _guess(baseline, matrix, cells) for name, baseline in rivals.items()}
    return Evaluation.of(cells, fits, guesses, yardstick, dataset.col_labels, level)


def by_name(methods: str | Method | Iterable[str | Method] | None) -> dict[str, Method]:
    """Each method under its name. One whose name is taken by another also gets its place in the list."""
    if isinstance(methods, str) or not isinstance(methods, Iterable):
        methods = list(METHODS) if methods == "all" else [methods or "robust-bayes"]
    found: dict[str, Method] = {}
    for method in map(resolve, methods):
        name = _name(method)
        found[name if found.get(name, method) == method else f"{name} #{len(found) + 1}"] = method
    if not found:
        raise InputError("methods is empty. Name at least one, or leave it out for the default.")
    return found


def _name(method: Any) -> str:
    """The method's name, followed by the settings that were changed. One that is a whole fit is not spelled out."""
    changed = [
        f"{field.name}={value if field.repr else '...'}"
        for field in dataclasses.fields(method)
        if (value := getattr(method, field.name)) != field.default
    ]
    return f"{method.name}({', '.join(changed)})" if changed else method.name


def _split(matrix: Matrix, holdout: float, seed: int, is_table: bool) -> tuple[Matrix, Entries]:
    """The rest, and the held-out cells that can be scored: no bounds, and none that took a table's column with it."""
    split = hold_out(matrix, Context(seed), Purpose.EVALUATION, min(holdout, _MOST_HELD / matrix.size))
    rest, cells = split.train, split.held
    if is_table:
        cells = cells.take(rest.counts[COLS][cells.cols] > 0)
    if not len(cells):
        raise InputError(
            f"With holdout={holdout:g}, {counted(matrix.size, 'observation')} left none to "
            f"{'fit' if holdout > 0.5 else 'score'}. Give more data, or a share nearer to a half."
        )
    return rest, cells


def _fit(complete: Callable[[], Result], training: Dataset, cells: Entries, level: float) -> Predictions:
    rows, cols = named(cells.rows, training.labels[ROWS]), named(cells.cols, training.labels[COLS])
    start = time.perf_counter()
    fit = complete()
    predicted = fit.predict(rows, cols)
    seconds = time.perf_counter() - start
    low, high = fit.interval(rows, cols, level)
    return Predictions(predicted, (low <= cells.values) & (cells.values <= high), seconds)


def _guess(baseline: Baseline, matrix: Matrix, cells: Entries) -> Predictions:
    start = time.perf_counter()
    return Predictions(baseline(matrix, cells), seconds=time.perf_counter() - start)
