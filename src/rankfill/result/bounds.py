"""The `bounds` option, for all columns or by column."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from rankfill.data.checks import checked_bounds
from rankfill.data.declarations import finder
from rankfill.data.entries import COLS
from rankfill.data.labels import shown
from rankfill.data.limits import Limits
from rankfill.data.support import Support
from rankfill.errors import InputError
from rankfill.io.dataset import Dataset


def user_limits(bounds: Any, dataset: Dataset, support: Support | None) -> Limits | None:
    """With NaN where the user gave none. They leave codes alone, and are values that their column can hold."""
    container, width = dataset.container, dataset.matrix.shape[COLS]
    columns = [column for column in container.columns if column.role == "value"] if container else []
    coded = [col for col, column in enumerate(columns) if column.levels]
    ends = np.full((2, width + 1), np.nan)
    if isinstance(bounds, Mapping):
        labels = dataset.col_labels or (container.observations.col_labels if container else None)
        find = finder(labels or range(width))
        for name, pair in bounds.items():
            if container and str(name) in container.passed_through:
                raise InputError(f"bounds: the column {shown(name)} passes through, and has no fills. Leave it out.")
            cols, own = find(name, "bounds"), checked_bounds(pair, f"The bounds of the column {shown(name)}")
            if set(cols) & set(coded):
                raise InputError(f"bounds: the column {shown(name)} holds levels, not numbers. Leave it out.")
            ends[:, cols] = [own.low, own.high]
    elif bounds is None:
        return None
    else:
        limits = checked_bounds(bounds)
        if support is None and not coded:
            return limits
        ends[:] = limits.low, limits.high
        ends[:, coded] = np.nan
    if support is not None:
        every = np.arange(width + 1)
        inner = np.array([support.rounded(ends[0], every, up=True), support.rounded(ends[1], every, up=False)])
        holds = (ends[0] <= inner[0]) & (inner[0] <= inner[1]) & (inner[1] <= ends[1])
        ends = np.where(holds, inner, ends)
    return Limits(*ends)


def plain_bounds(bounds: Any) -> Any:
    """The option as a fit's settings hold it: pairs of floats, and names as text."""
    if isinstance(bounds, Mapping):
        return {str(name): plain_bounds(pair) for name, pair in bounds.items()}
    if bounds is None:
        return None
    limits = checked_bounds(bounds)
    return float(limits.low[0]), float(limits.high[0])
