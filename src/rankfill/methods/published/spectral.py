"""The spectral estimator: a truncated SVD of the observed matrix, weighted by the inverse of the sampling rate."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from rankfill.data.records import record
from rankfill.execution.matrix import Matrix
from rankfill.linalg.svd import SingularTriplets
from rankfill.methods.base import Context
from rankfill.methods.lowrank import LowRank
from rankfill.methods.pipeline import Fit, Pipeline
from rankfill.methods.published.folding import Projection
from rankfill.methods.published.losses import SQUARED
from rankfill.methods.published.point_model import PointModel
from rankfill.methods.published.products import average_repeats, matrix_svd
from rankfill.methods.published.scaling import rescale
from rankfill.methods.published.settings import check_count, check_positive, refuse
from rankfill.methods.published.tuning import Search, Tuner

_EXACT = 1e-10  # a residual at which the result is a dense SVD's, for all purposes
_FIRST_WIDTH = 8  # triplets computed for the first trial ranks; doubled as needed
_PATIENCE = 3


@dataclass(frozen=True)
class Spectral:
    """The best approximation of a given rank to `observed / p`, with zero in the unobserved cells and no centring.

    rank: chosen on held-out cells if unset.
    p: the probability that a cell is observed; the observed share if unset.

    Repeats of a cell are averaged, and a bound such as "<10" counts as its stated value.
    """

    name: ClassVar[str] = "spectral"

    rank: int | None = None
    p: float | None = None

    def __post_init__(self) -> None:
        check_count(self, "rank")
        check_positive(self, "p")
        if self.p is not None and self.p > 1:
            refuse(self, "p", "p is a probability, so it is at most 1. Leave it unset to use the observed share.")

    def fit(self, matrix: Matrix, context: Context) -> Fit:
        """Fit the matrix. `details` has "p" and, if the rank was chosen, the "path" of trials."""
        if self.rank is not None and self.rank > min(matrix.shape):
            refuse(self, "rank", f"a matrix of shape {matrix.shape} has rank {min(matrix.shape)} at most. Lower it.")
        scaled, scale = rescale(matrix, context.seed, robust=False)
        cells = scaled.derive(average_repeats)
        p = self.p or cells.size / math.prod(matrix.shape)
        details: dict[str, Any] = {"p": p}
        rank, held = self.rank, None
        if rank is None:
            tuner = Tuner.of(cells, SQUARED, context)
            holdout = tuner.holdout
            search = _choose_rank(tuner, p * holdout.train.size / cells.size, context)
            rank, held = int(search.chosen.setting), (holdout.held, holdout.residuals(search.best.linear))
            details["path"] = tuple({"rank": trial.rank, "error": trial.error * scale} for trial in search.trials)
        context.progress("decomposing", 0, None)
        triplets, restarts, converged = matrix_svd(cells, rank, seed=context.seed, tolerance=_EXACT)
        linear = _estimate(triplets, p)
        model = PointModel.of(linear, scale, Projection(np.full(linear.rank, 1 / p)), scaled, held)
        return Fit(
            Pipeline.plain(model, context),
            converged,
            restarts,
            details,
            replace(self, rank=self.rank or linear.rank or None),
        )


@record
class Truncation:
    """A trial rank, and the wider estimate that it is cut from."""

    whole: LowRank
    width: int  # the rank asked of `whole`
    rank: int

    @property
    def linear(self) -> LowRank:
        whole = self.whole
        factors = whole.row_factors[:, : self.rank], whole.col_factors[:, : self.rank]
        return LowRank(*factors, whole.row_offsets, whole.col_offsets)


def _choose_rank(tuner: Tuner, p: float, context: Context) -> Search:
    train, most = tuner.holdout.train, min(tuner.holdout.train.shape)

    def truncate(rank: float, last: Truncation | None) -> Truncation:
        if last is not None and rank <= last.width:
            return Truncation(last.whole, last.width, int(rank))
        width = min(most, _FIRST_WIDTH if last is None else 2 * last.width)
        return Truncation(_estimate(matrix_svd(train, width, seed=context.seed)[0], p), width, int(rank))

    return tuner.search(range(1, most + 1), truncate, None, context, "choosing the rank", _PATIENCE)


def _estimate(triplets: SingularTriplets, p: float) -> LowRank:
    """The weighted estimate, without the components that are only rounding. Its column factors are orthonormal."""
    left, singular, right = triplets
    kept = singular > 1e-13 * singular[0]
    rows, cols = (np.pad(side[:, kept], ((0, 1), (0, 0))) for side in (left * singular / p, right))
    return LowRank(rows, cols, np.zeros(len(rows)), np.zeros(len(cols)))
