"""Hide some observed cells, and see how well methods and baselines recover them."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterable
from typing import Any

from rankfill.api import complete
from rankfill.checks import probability, whole_number
from rankfill.dataset import Dataset
from rankfill.entries import COLS, ROWS, Entries
from rankfill.errors import InputError
from rankfill.evaluation.baselines import Baseline, baselines_for
from rankfill.evaluation.comparison import Comparison
from rankfill.evaluation.result import LEVEL, ColumnScores, Evaluation
from rankfill.evaluation.scores import Attempt, Score
from rankfill.evaluation.yardstick import Yardstick
from rankfill.execution.matrix import EVALUATION_SEED, Matrix
from rankfill.methods.base import Method
from rankfill.methods.registry import METHODS, resolve
from rankfill.observations import named
from rankfill.opening import open_dataset
from rankfill.wording import counted

__all__ = ["ColumnScores", "Comparison", "Evaluation", "Score", "evaluate"]

_MOST_HELD = 1_000_000  # cells; more would only take memory on the client of a cluster


def evaluate(
    data: Any,
    methods: str | Method | Iterable[str | Method] | None = None,
    *,
    holdout: float = 0.1,
    level: float = LEVEL,
    seed: int = 0,
    threads: int | None = None,
    client: Any = None,
    **options: Any,
) -> Evaluation:
    """Hide some observed cells, and score methods and baselines on them, side by side.

    The baselines are each column's median, row and column offsets alone, and for ordered rows linear interpolation.

    Args:
        data: Anything that `complete` takes.
        methods: One method or several, by name or by settings, or "all". By default, the default method.
        holdout: The share of the observed cells to hide, up to a million of them.
        level: Of the intervals whose coverage is reported.
        seed: Fixes the hidden cells and the fits.
        threads: As in `complete`.
        client: As in `complete`.
        options: Passed to `complete`: `ordered`, `bounds`, `row_features`, `col_features`, `progress`.
    """
    chosen, level = _by_name(methods), probability("level", level)
    holdout, seed = probability("holdout", holdout), whole_number("seed", seed, least=0)
    if "method" in options:
        raise InputError("evaluate compares several methods. Give `methods` in place of `method`.")
    dataset = open_dataset(data, threads, client)
    yardstick = Yardstick.of(dataset.matrix)
    matrix, cells = _split(dataset.matrix, holdout, seed, yardstick.is_table)
    has_features = any(options.get(name) is not None for name in ("row_features", "col_features"))
    training = Dataset(matrix, *(dataset.labels if has_features else (None, None)), dataset.container)
    fits = {name: _fit(method, training, cells, level, {"seed": seed, **options}) for name, method in chosen.items()}
    rivals = baselines_for(yardstick.is_table, dataset.times(options.get("ordered")))
    guesses = {name: _guess(baseline, matrix, cells) for name, baseline in rivals.items()}
    return Evaluation.of(cells, fits, guesses, yardstick, dataset.col_labels, level)


def _by_name(methods: str | Method | Iterable[str | Method] | None) -> dict[str, Method]:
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
    rest, cells = matrix.split(min(holdout, _MOST_HELD / matrix.size), seed + EVALUATION_SEED)
    cells = cells.measured()
    if is_table:
        cells = cells.take(rest.counts[COLS][cells.cols] > 0)
    if not len(cells) or not rest.size:
        raise InputError(
            f"With holdout={holdout:g}, {counted(matrix.size, 'observation')} left none to "
            f"{'score' if rest.size else 'fit'}. Give more data, or a share nearer to a half."
        )
    return rest, cells


def _fit(method: Method, training: Dataset, cells: Entries, level: float, options: dict[str, Any]) -> Attempt:
    rows, cols = named(cells.rows, training.labels[ROWS]), named(cells.cols, training.labels[COLS])
    start = time.perf_counter()
    fit = complete(training, method, **options)
    predicted = fit.predict(rows, cols)
    seconds = time.perf_counter() - start
    low, high = fit.interval(rows, cols, level)
    return Attempt(predicted, (low <= cells.values) & (cells.values <= high), seconds)


def _guess(baseline: Baseline, matrix: Matrix, cells: Entries) -> Attempt:
    start = time.perf_counter()
    return Attempt(baseline(matrix, cells), seconds=time.perf_counter() - start)
