"""A fit whose data is at hand, and what several parts of its report need to know."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from rankfill.assess.scores import Yardstick
from rankfill.data.entries import Array
from rankfill.data.records import record
from rankfill.io.dataset import Dataset
from rankfill.result.result import Result
from rankfill.result.summary import Summary

_SPARSE = 0.2  # below this share observed, evenly spaced rows and columns would show little but gaps
_LARGEST = np.finfo(float).max / 4  # differences of values up to this size cannot overflow


@record
class Subject:
    """What the report is about."""

    fit: Result
    dataset: Dataset
    summary: Summary

    @cached_property
    def yardstick(self) -> Yardstick:
        """The default method says whether it saw a table. For any other, the observations decide."""
        schema, scale = self.dataset.schema, self.fit.details.get("scale")
        return Yardstick.of(schema if scale is None else replace(schema, is_table=scale == "columns"))

    @property
    def is_sparse(self) -> bool:
        return share_observed(self.summary) < _SPARSE

    @property
    def is_logged(self) -> bool:
        """Whether values are best shown on one logarithmic scale."""
        return self.summary.log and not self.yardstick.is_table

    def shown(self, values: Array, cols: Array) -> Array:
        """Values on the scale of the pictures: standardised in a table, as logarithms to base ten, or as they are."""
        if self.yardstick.is_table:
            return self.yardstick.standardise(values, cols)
        if self.is_logged:
            return np.log10(np.maximum(values, np.finfo(float).tiny))
        return np.clip(values.astype(float), -_LARGEST, _LARGEST)


def share_observed(summary: Summary) -> float:
    """Of all the cells."""
    return 1 - summary.gaps / (summary.shape[0] * summary.shape[1])


def bulk(values: Array) -> tuple[float, float]:
    """The range that holds nearly all the values, and that a few wild ones cannot stretch."""
    least, low, high, greatest = np.nanquantile(values, [0.002, 0.1, 0.9, 0.998], method="nearest").tolist()
    reach = 1.5 * (high - low) or np.inf
    return max(least, low - reach), min(greatest, high + reach)
