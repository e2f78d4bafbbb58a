"""How well the fit's method recovered the cells that were held out to calibrate its intervals."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rankfill.entries import Array, Entries
from rankfill.evaluation.baselines import baselines
from rankfill.evaluation.comparison import Comparison, misses, within_reach
from rankfill.evaluation.result import Evaluation
from rankfill.evaluation.scores import Attempt
from rankfill.report.subject import Subject

FILLS = "these fills"  # the fit's name among the baselines


@dataclass(frozen=True, eq=False)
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
        rivals = baselines(yardstick.is_table, subject.dataset.times(subject.summary.ordered))
        guesses = []
        for part in parts:
            rest = subject.dataset.matrix.split(part.share, part.seed)[0]
            guesses.append([part.predicted, *(baseline(rest, part.entries) for baseline in rivals.values())])
        predicted = np.hstack(guesses)
        sound = within_reach(misses(cells, line, yardstick) for line in predicted)
        if not sound.any():
            return None
        own, *others = map(Attempt, predicted[:, sound])
        evaluation = Evaluation.of(
            cells.take(sound), {FILLS: own}, dict(zip(rivals, others, strict=True)), yardstick, subject.fit.col_labels
        )
        return cls(cells, predicted[0], np.concatenate([part.scores for part in parts]), evaluation)

    @property
    def comparison(self) -> Comparison:
        return self.evaluation.comparisons[FILLS]

    @property
    def wild(self) -> int:
        """The number of cells left out of the evaluation."""
        return len(self.cells) - self.evaluation.cells
