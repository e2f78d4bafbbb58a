"""An evaluation, as text and as JSON."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from rankfill.entries import Entries
from rankfill.evaluation.comparison import Comparison, compare, misses, within_reach
from rankfill.evaluation.scores import Attempt, Score, by_column, overall
from rankfill.evaluation.yardstick import Yardstick
from rankfill.labels import Labels
from rankfill.observations import named
from rankfill.wording import TEXT_WIDTH, counted, number, percent, plain_label, text_table

LEVEL = 0.9  # of the intervals, by default
_SHOWN = 40  # columns in the text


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
        methods: Mapping[str, Attempt],
        baselines: Mapping[str, Attempt],
        yardstick: Yardstick,
        col_labels: Labels | None,
        level: float = LEVEL,
    ) -> Evaluation:
        """Score predictions of the same cells."""
        attempts = {**methods, **baselines}
        errors = {name: misses(cells, attempt.predicted, yardstick) for name, attempt in attempts.items()}
        sound = within_reach(errors.values())
        rivals = {name: errors[name][sound] for name in baselines}
        return cls(
            cells=len(cells),
            level=level,
            is_table=yardstick.is_table,
            scores={name: overall(cells, attempt, yardstick) for name, attempt in attempts.items()},
            comparisons={name: compare(errors[name][sound], rivals) for name in methods},
            wild=int(np.count_nonzero(~sound)),
            columns=_columns(cells, attempts, col_labels) if yardstick.is_table else (),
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


def _columns(cells: Entries, attempts: Mapping[str, Attempt], labels: Labels | None) -> tuple[ColumnScores, ...]:
    cols, counts = np.unique(cells.cols, return_counts=True)
    scores = zip(*(by_column(cells, attempt) for attempt in attempts.values()), strict=True)
    return tuple(
        ColumnScores(name, count, dict(zip(attempts, found, strict=True)))
        for name, count, found in zip(named(cols, labels), counts.tolist(), scores, strict=True)
    )


def _plain(records: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    return {name: asdict(record) for name, record in records.items()}
