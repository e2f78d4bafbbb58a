"""Least absolute deviation matrix completion (Alquier, Cottet and Lecue 2019)."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar

from rankfill.execution.matrix import Matrix
from rankfill.methods.base import Context
from rankfill.methods.pipeline import Fit
from rankfill.methods.published.losses import ABSOLUTE, Loss
from rankfill.methods.published.nuclear.admm import MAX_BOX_CELLS, Admm
from rankfill.methods.published.nuclear.path import PenalisedProblem
from rankfill.methods.published.nuclear.quantiles import fit_quantile
from rankfill.methods.published.scaling import rescale
from rankfill.methods.published.settings import check_center, check_positive, refuse


@dataclass(frozen=True)
class LADMC:
    """Minimises `sum(|residual|) + penalty * nuclear norm` by ADMM, on one machine.

    penalty: if unset, it is chosen on held-out cells along a warm-started path.
    quantile: the one to estimate. The loss is twice its check loss, which for 0.5 is the absolute value.
    max_abs: a bound on the size of every cell of the fit, for matrices of up to 4 million cells.
    center: whether row and column offsets are fitted too. If unset, held-out cells decide.
    shift: added to every cell of the minimiser. If unset, it puts the share `quantile` of held-out values below
        the fit, which is then the median's unless the quantile's own is clearly better. It is 0 where the problem
        is stated in full: with a `penalty`, or for the median with `center=False`.
    """

    name: ClassVar[str] = "ladmc"

    penalty: float | None = None
    quantile: float = 0.5
    max_abs: float | None = None
    center: bool | None = None
    shift: float | None = None

    def __post_init__(self) -> None:
        check_positive(self, "penalty", "max_abs")
        check_center(self)
        if not (isinstance(self.quantile, Real) and 0 < self.quantile < 1):
            refuse(self, "quantile", "quantile must lie strictly between 0 and 1. The median is 0.5.")
        if self.shift is not None and not (isinstance(self.shift, Real) and math.isfinite(self.shift)):
            refuse(self, "shift", "shift must be a finite number. Give one, or leave it unset.")

    def fit(self, matrix: Matrix, context: Context) -> Fit:
        """Fit the matrix. `details` has the settings of the problem that was solved, and any "path" of trials."""
        check_box(self, matrix.shape)
        scaled, scale = rescale(matrix, context.seed, robust=True)
        max_abs = self.max_abs and self.max_abs / scale
        problem = admm_problem(scaled, Loss(float(self.quantile)), max_abs, context.seed)
        is_the_papers = problem.loss == ABSOLUTE and self.center is not None and not self.center
        if self.penalty is None and self.shift is None and not is_the_papers:
            median = admm_problem(scaled, ABSOLUTE, max_abs, context.seed)
            problem, solution = fit_quantile(problem, median, self.center, context)
        else:
            solution = replace(problem.solve(self.penalty, self.center, context), shift=(self.shift or 0.0) / scale)
        chosen: dict[str, Any] = {"quantile": problem.loss.quantile, "shift": solution.shift * scale}
        fit = problem.finish(replace(self, **chosen), solution, scale, self.max_abs, context)
        return replace(fit, details={**fit.details, **chosen})


def admm_problem(matrix: Matrix, loss: Loss, max_abs: float | None, seed: int) -> PenalisedProblem:
    """The problem whose solvers bring the entries to this machine."""
    slope = 0.0 if loss.quantile is None else 2 * min(loss.quantile, 1 - loss.quantile)
    return PenalisedProblem(matrix, loss, lambda part: Admm(part.entries(), loss, max_abs, part.threads, seed), slope)


def check_box(method: Any, shape: tuple[int, int]) -> None:
    """Refuse `max_abs` on a matrix that is too large for it."""
    if method.max_abs is not None and math.prod(shape) > MAX_BOX_CELLS:
        cause = f"the box is checked in every cell, and shape {shape} has more than {MAX_BOX_CELLS:,}."
        refuse(method, "max_abs", f"{cause} Leave it unset, and pass bounds=(low, high) to clip the predictions.")
