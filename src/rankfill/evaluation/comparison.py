"""Is a method really better than the baselines, or could chance explain the difference?"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rankfill.entries import Array, Entries
from rankfill.evaluation.yardstick import Yardstick
from rankfill.wording import percent

_WILD = 5.0  # spreads; a cell this far from every prediction is probably wrong, and would drown the comparison
_FEWEST = 20  # cells; with fewer, a standard error means little
_CONVINCING = 2.0  # standard errors
_WORTHWHILE = 0.01  # a smaller share of the baseline's error is no gain, however sure
_EXACT = 1e-6  # spreads; a smaller error is rounding
_POWERS = {"MAE": 1, "RMSE": 2}  # on 0/1 data only RMSE rewards a good probability; under heavy tails only MAE is sure


@dataclass(frozen=True)
class Comparison:
    """One method against the best baseline, on the same cells.

    Attributes:
        outcome: "better", "no better", or "unknown" where too few cells were held out.
        baseline: The name of the best baseline.
        measure: "MAE", or "RMSE" if the method is better by that alone.
        gain: The share of the baseline's error that the method removes. Negative if it adds to it.
    """

    outcome: Literal["better", "no better", "unknown"]
    baseline: str
    measure: str
    gain: float

    def __str__(self) -> str:
        if self.outcome == "unknown":
            return "cannot be judged: too few cells were held out"
        side = "lower" if self.gain > 0 else "higher"
        change = f"{percent(abs(self.gain))} {side}" if abs(self.gain) >= _WORTHWHILE / 10 else "the same"
        doubt = ", which could be chance" if self.outcome != "better" and self.gain >= _WORTHWHILE else ""
        return f'is {self.outcome} than the best baseline, "{self.baseline}": its {self.measure} is {change}{doubt}'


def misses(cells: Entries, predicted: Array, yardstick: Yardstick) -> Array:
    """The absolute errors, in spreads."""
    return np.abs(yardstick.standardise(cells.values, cells.cols) - yardstick.standardise(predicted, cells.cols))


def within_reach(all_misses: Iterable[Array]) -> Array:
    """The cells that some prediction comes near. The rule favours no method."""
    return np.min(list(all_misses), axis=0) <= _WILD


def compare(own: Array, baselines: Mapping[str, Array]) -> Comparison:
    """Judge a method's absolute errors against the baselines', cell by cell."""
    by_measure = [_compare_by(measure, own, baselines) for measure in _POWERS]
    return next((found for found in by_measure if found.outcome == "better"), by_measure[0])


def _compare_by(measure: str, own: Array, baselines: Mapping[str, Array]) -> Comparison:
    power = _POWERS[measure]
    name = min(baselines, key=lambda name: np.sum(baselines[name] ** power))
    if len(own) < _FEWEST:
        return Comparison("unknown", name, measure, 0.0)
    ours, theirs = (np.maximum(errors, _EXACT) ** power for errors in (own, baselines[name]))
    gain = float(1 - (ours.mean() / theirs.mean()) ** (1 / power))
    saved = theirs - ours
    is_sure = saved.mean() > _CONVINCING * saved.std(ddof=1) / np.sqrt(len(saved))
    return Comparison("better" if is_sure and gain >= _WORTHWHILE else "no better", name, measure, gain)
