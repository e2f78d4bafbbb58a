"""The range that fills must keep to: the user's bounds, or what the observations make plain."""

from __future__ import annotations

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.records import record
from rankfill.data.statistics import MOST_LEVELS, ColumnStatistics

_BELIEVED = 20  # values, all of one sign: a one-in-a-million chance if either sign were as likely
_PER_LEVEL = 4  # observations of each level, on average, before the levels are taken for a scale
_STRAY = 0.002  # a value rarer than this is no level of a scale
_ON_SCALE = 0.8  # the share of the values that a scale's levels must hold; the rest may be errors
_EDGE, _EDGE_WIDTH = 0.01, 0.03  # a slider's ends: this share of the values within this share of the range of each
_FEWEST_STEPS, _STEP_TOLERANCE = 4, 0.1  # in a series of dilutions; how far its rounded steps may differ
_PAST_THE_END = 0.001  # this share of the values may lie beyond where the others crowd


@record
class Limits:
    """The least and greatest fill: one item for the whole matrix, or one a column and one for position -1."""

    low: Array
    high: Array

    @classmethod
    def between(cls, low: float, high: float) -> Limits:
        """The same limits in every column."""
        return cls(np.array([low], float), np.array([high], float))

    def over(self, guessed: Limits | None) -> Limits:
        """These limits, and where they are NaN the guessed ones."""
        guessed = guessed or Limits.between(-np.inf, np.inf)
        return Limits(
            *(
                np.where(np.isnan(own), other, own)
                for own, other in ((self.low, guessed.low), (self.high, guessed.high))
            )
        )

    def clip(self, values: Array, cols: Array) -> Array:
        """Clip in place."""
        at = 0 if len(self.low) == 1 else cols
        return values.clip(self.low[at], self.high[at], out=values)


def shared_limits(
    columns: ColumnStatistics, scale: tuple[float, float] | None, dilution: float | None
) -> Limits | None:
    """The ends of the rating scale if there is one, or else zero if nothing is negative.

    A bound such as "<10" opens its end of the scale. A series of dilutions shows nothing further out, so there the
    limit is half a step beyond the bound.
    """
    low, high = scale or (-np.inf, np.inf)
    if columns.open_below.any() or scale is None:
        floor = 0.0 if _never_negative(columns) else -np.inf
        low = low / np.sqrt(dilution) if dilution else floor
    if columns.open_above.any():
        high = high * np.sqrt(dilution) if dilution else np.inf
    return None if (low, high) == (-np.inf, np.inf) else Limits.between(low, high)


def has_levels(columns: ColumnStatistics) -> Array:
    """Whether each column plainly keeps to a few values."""
    recur = (columns.count >= np.maximum(_BELIEVED, _PER_LEVEL * columns.levels)) & (columns.levels <= MOST_LEVELS)
    return recur | ((columns.levels == 2) & (columns.least == 0) & (columns.greatest == 1))


def column_limits(columns: ColumnStatistics) -> Limits:
    """Each column's own limits, where it has enough observations to show them."""
    believed = columns.count >= _BELIEVED
    is_discrete = has_levels(columns)
    low = np.where((believed & (columns.least >= 0)) | _never_negative(columns), 0.0, -np.inf)
    low = np.where(is_discrete & ~columns.open_below, columns.least, low)
    high = np.where(is_discrete & ~columns.open_above, columns.greatest, np.inf)
    return Limits(np.append(low, -np.inf), np.append(high, np.inf))


def _never_negative(columns: ColumnStatistics) -> bool:
    return bool(columns.least.min() >= 0 and columns.count.sum() >= _BELIEVED)


def rating_scale(sample: Array, least: float, greatest: float) -> tuple[float, float] | None:
    """The ends of the scale, if the sorted sample keeps to a few levels or crowds against both of its ends."""
    levels, counts = np.unique(sample, return_counts=True)
    if len(levels) <= MOST_LEVELS and len(sample) >= _PER_LEVEL * len(levels):
        return _without_strays(levels, counts, least, greatest)
    common = counts >= max(_STRAY * len(sample), _PER_LEVEL)
    if common.sum() <= MOST_LEVELS and counts[common].sum() >= _ON_SCALE * len(sample) and common.sum() > 1:
        return _without_strays(levels[common], counts[common], least, greatest)
    return _slider_ends(sample, least, greatest)


def _slider_ends(sample: Array, least: float, greatest: float) -> tuple[float, float] | None:
    """The ends against which the values crowd, widened to an extreme that lies only a little further."""
    edge, strays = int(_EDGE * len(sample)), int(_PAST_THE_END * len(sample))
    if edge < _PER_LEVEL:
        return None
    low, high = sample[strays], sample[-1 - strays]
    width = _EDGE_WIDTH * high - _EDGE_WIDTH * low
    if sample[edge] > low + width or sample[-1 - edge] < high - width:
        return None
    return (least if least >= low - 2 * width else low), (greatest if greatest <= high + 2 * width else high)


def _without_strays(levels: Array, counts: Array, least: float, greatest: float) -> tuple[float, float]:
    """The range of the common levels, widened to an extreme that is just one more step along the scale."""
    common = levels[counts >= _STRAY * counts.sum()]
    step = 1.001 * np.diff(common).max(initial=0.0)
    low = least if least >= common[0] - step else common[0]
    high = greatest if greatest <= common[-1] + step else common[-1]
    return low, high


def dilution_step(sample: Array) -> float | None:
    """The ratio of successive levels, if the sorted sample belongs to one series of dilutions such as 10, 20, 40."""
    steps = np.diff(np.log(np.unique(sample))) if sample[0] > 0 else sample[:0]
    is_regular = len(steps) >= _FEWEST_STEPS and np.ptp(steps) < _STEP_TOLERANCE * steps.min()
    return float(np.exp(steps.mean())) if is_regular else None
