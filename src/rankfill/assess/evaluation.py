"""An evaluation, as text and as JSON."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from rankfill.assess.scores import Predictions, Score, Yardstick, by_column, overall
from rankfill.data.entries import Array, Entries
from rankfill.data.labels import Labels
from rankfill.data.observations import named
from rankfill.data.wording import TEXT_WIDTH, counted, number, percent, plain_label, text_table
from rankfill.methods.validation import Gain

LEVEL = 0.9  # of the intervals, by default
_SHOWN = 40  # columns in the text
_WILD = 5.0  # spreads; a cell this far from every prediction is probably wrong, and would drown the comparison
_FEWEST = 20  # cells; with fewer, a standard error means little
_WORTHWHILE = 0.01  # a smaller share of the baseline's error is no gain, however sure
_EXACT = 1e-6  # spreads; a smaller error is rounding
_POWERS = {"MAE": 1, "RMSE": 2}  # on 0/1 data only RMSE rewards a good probability; under heavy tails only MAE is sure


@dataclass(frozen=True)
class ColumnScores:
    """One column of a table: its label or position, its held-out `cells`, and the scores in its own unit, by name."""

    column: Any
    cells: int
    scores: Mapping[str, Score]


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Methods and baselines on the same held-out cells. `print` it, or take `.to_dict()`.

    Attributes:
        cells: The number held out.
        level: The share of them that the intervals should cover.
        is_table: If so, overall errors are in each column's robust standard deviations, and not in the data's unit.
        scores: Of the methods and then the baselines, by name.
        comparisons: Each method against the best baseline, by name.
        wild: The cells that lie far from every prediction. They count in the scores, but not in the comparisons.
        columns: For a table, the scores of each column that had a cell held out.
    """

    cells: int
    level: float
    is_table: bool
    scores: Mapping[str, Score]
    comparisons: Mapping[str, Comparison]
    wild: int
    columns: tuple[ColumnScores, ...]

    @classmethod
    def of(
        cls,
        cells: Entries,
        methods: Mapping[str, Predictions],
        baselines: Mapping[str, Predictions],
        yardstick: Yardstick,
        col_labels: Labels | None,
        level: float = LEVEL,
    ) -> Evaluation:
        """Score predictions of the same cells."""
        guesses = {**methods, **baselines}
        errors = {name: misses(cells, guess.predicted, yardstick) for name, guess in guesses.items()}
        sound = within_reach(errors.values())
        rivals = {name: errors[name][sound] for name in baselines}
        return cls(
            cells=len(cells),
            level=level,
            is_table=yardstick.is_table,
            scores={name: overall(cells, guess, yardstick) for name, guess in guesses.items()},
            comparisons={name: compare(errors[name][sound], rivals) for name in methods},
            wild=int(np.count_nonzero(~sound)),
            columns=_columns(cells, guesses, col_labels) if yardstick.is_table else (),
        )

    @property
    def verdict(self) -> str:
        """For each method, a sentence on whether it beats the baselines."""
        return "\n".join(f"{name} {comparison}." for name, comparison in self.comparisons.items())

    def to_dict(self) -> dict[str, Any]:
        """The same facts in JSON's types."""
        return {
            "verdict": self.verdict,
            **vars(self),
            "scores": _plain(self.scores),
            "comparisons": _plain(self.comparisons),
            "columns": [
                {"column": plain_label(column.column), "cells": column.cells, "scores": _plain(column.scores)}
                for column in self.columns
            ],
        }

    def __str__(self) -> str:
        return "\n\n".join(self._paragraphs())

    __repr__ = __str__

    def _paragraphs(self) -> Iterator[str]:
        yield self.verdict
        unit = ", in each column's standard deviations" if self.is_table else ""
        yield f"Errors on {counted(self.cells, 'held-out cell')}{unit}:\n{self._overall_table()}"
        if self.wild:
            yield textwrap.fill(
                f"Far from every prediction, and so probably wrong: {counted(self.wild, 'held-out cell')}. Such cells "
                "inflate RMSE and MAE. The verdict leaves them out.",
                TEXT_WIDTH,
            )
        if self.columns:
            more = f"\n... and {counted(len(self.columns) - _SHOWN, 'more column')}, which the JSON holds."
            yield f"MAE by column, in its own unit:\n{self._column_table()}{more * (len(self.columns) > _SHOWN)}"

    def _overall_table(self) -> str:
        lines = [["", "RMSE", "MAE", "Median error", f"In {self.level * 100:g}% interval", "Seconds"]]
        for name, score in self.scores.items():
            errors = [number(error, 4) for error in (score.rmse, score.mae, score.median_error)]
            lines.append([name, *errors, percent(score.coverage), f"{score.seconds:.2f}"])
        return text_table(lines)

    def _column_table(self) -> str:
        lines = [["", "Cells", *self.scores]]
        for column in self.columns[:_SHOWN]:
            errors = (number(score.mae) for score in column.scores.values())
            lines.append([str(plain_label(column.column)), f"{column.cells:,}", *errors])
        return text_table(lines)


def _columns(cells: Entries, guesses: Mapping[str, Predictions], labels: Labels | None) -> tuple[ColumnScores, ...]:
    cols, counts = np.unique(cells.cols, return_counts=True)
    scores = zip(*(by_column(cells, guess) for guess in guesses.values()), strict=True)
    return tuple(
        ColumnScores(name, count, dict(zip(guesses, found, strict=True)))
        for name, count, found in zip(named(cols, labels), counts.tolist(), scores, strict=True)
    )


def _plain(records: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    return {name: asdict(record) for name, record in records.items()}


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
    is_sure = Gain.of(ours, theirs).is_clear()
    return Comparison("better" if is_sure and gain >= _WORTHWHILE else "no better", name, measure, gain)
