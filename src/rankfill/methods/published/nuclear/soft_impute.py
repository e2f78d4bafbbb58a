"""Squared loss with a nuclear-norm penalty (Mazumder, Hastie and Tibshirani 2010)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from rankfill.execution.matrix import Matrix
from rankfill.methods.base import Context
from rankfill.methods.pipeline import Fit
from rankfill.methods.published.losses import SQUARED
from rankfill.methods.published.nuclear.path import PenalisedProblem
from rankfill.methods.published.nuclear.solver import LeastSquares
from rankfill.methods.published.products import most_repeats
from rankfill.methods.published.scaling import rescale
from rankfill.methods.published.settings import check_center, check_positive


@dataclass(frozen=True)
class SoftImpute:
    """Minimises `sum(residual^2) / 2 + penalty * nuclear norm`.

    penalty: R softImpute's lambda. If unset, it is chosen on held-out cells along a warm-started path.
    center: whether row and column offsets are fitted too. If unset, held-out cells decide.
    """

    name: ClassVar[str] = "soft-impute"

    penalty: float | None = None
    center: bool | None = None

    def __post_init__(self) -> None:
        check_positive(self, "penalty")
        check_center(self)

    def fit(self, matrix: Matrix, context: Context) -> Fit:
        """Fit the matrix. `details` has "penalty", "center" and, if the penalty was chosen, the "path" of trials."""
        scaled, scale = rescale(matrix, context.seed, robust=False)
        problem = PenalisedProblem(
            scaled, SQUARED, partial(LeastSquares, repeats=most_repeats(matrix), seed=context.seed)
        )
        solution = problem.solve(self.penalty and self.penalty / scale, self.center, context)
        return problem.finish(self, solution, scale, None, context)
