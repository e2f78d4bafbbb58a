"""How well the fit's method recovered the cells that were held out to calibrate its intervals."""

from __future__ import annotations

from typing import Any

import numpy as np

from rankfill.assess.baselines import baselines_for
from rankfill.assess.evaluation import ColumnScores, Comparison, Evaluation, misses, within_reach
from rankfill.assess.scores import Predictions
from rankfill.data.entries import Array, Entries
from rankfill.data.records import record
from rankfill.methods.base import Context
from rankfill.methods.validation import Purpose, hold_out
from rankfill.report.subject import Subject

FILLS = "these fills"  # the fit's name among the baselines
JUDGED = 20  # held-out cells that a column needs for its gain to mean something
_PLENTY = 20_000  # held-out cells, which pin an average miss to about 1%
_NEXT_TO_NOTHING = 0.03  # of the best guess's error


@record
class Check:
    """Held-out cells and their predictions. The evaluation leaves out those that are far from every prediction."""

    cells: Entries
    predicted: Array
    scores: Array  # the residuals, in the model's standard deviations
    evaluation: Evaluation

    @classmethod
    def of(cls, subject: Subject) -> Check | None:
        """None if the fit could hold out no cell."""
        parts = [part for part in subject.fit.held_out() if len(part.entries)]
        if not parts:
            return None
        cells, yardstick = Entries.join([part.entries for part in parts]), subject.yardstick
        rivals = baselines_for(yardstick.is_table, subject.dataset.times(subject.summary.ordered))
        context, guesses = Context(subject.fit.settings["seed"]), []
        for part in parts:
            rest = hold_out(subject.dataset.matrix, context, Purpose.CALIBRATION, part.share, part.repeat).train
            guesses.append([part.predicted, *(baseline(rest, part.entries) for baseline in rivals.values())])
        kept = _kept(cells)
        cells, predicted = cells.take(kept), np.hstack(guesses)[:, kept]
        sound = within_reach(misses(cells, line, yardstick) for line in predicted)
        if not sound.any():
            return None
        own, *others = map(Predictions, predicted[:, sound])
        evaluation = Evaluation.of(
            cells.take(sound), {FILLS: own}, dict(zip(rivals, others, strict=True)), yardstick, subject.fit.col_labels
        )
        return cls(cells, predicted[0], np.concatenate([part.scores for part in parts])[kept], evaluation)

    @property
    def comparison(self) -> Comparison:
        return self.evaluation.comparisons[FILLS]

    def unhelped_columns(self) -> list[Any]:
        """The columns of a table in which the fills gain next to nothing."""
        judged = (column for column in self.evaluation.columns if column.cells >= JUDGED)
        return [column.column for column in judged if best_guess(column) > 0 and gain(column) < _NEXT_TO_NOTHING]

    @property
    def wild(self) -> int:
        """The number of cells left out of the evaluation."""
        return len(self.cells) - self.evaluation.cells


def best_guess(column: ColumnScores) -> float:
    """The least mean absolute error of a baseline."""
    return min(score.mae for name, score in column.scores.items() if name != FILLS)


def gain(column: ColumnScores) -> float:
    """The share of that error that the fills remove."""
    return 1 - column.scores[FILLS].mae / best_guess(column) if best_guess(column) else 0.0


def _kept(cells: Entries) -> Array:
    """Enough of the cells, each once: small data is refitted several times, and may hold a cell out twice."""
    firsts = np.unique(cells.cell_numbers(), return_index=True)[1]
    return np.random.default_rng(0).permutation(firsts)[:_PLENTY]
