"""What a fit did, in a few lines."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from rankfill.data.wording import counted, listed
from rankfill.methods.default import RobustBayes

_SCALES = {"shared": "all cells share one scale", "columns": "each column has its own scale"}


@dataclass(frozen=True)
class Summary:
    """The facts of a fit. `str` gives them as text, and `to_dict` for JSON."""

    method: str
    shape: tuple[int, int]
    observed: int
    censored: int  # observations that are bounds, such as "<10"
    gaps: int  # cells with no observation
    outliers: int  # observations that are more likely wrong than right
    rank: int
    converged: bool
    n_iter: int
    scale: str  # "shared" or "columns"
    log: bool  # whether any values were fitted as logarithms
    ordered: bool
    empty_rows: int  # rows with no observation, which get the prior prediction
    empty_cols: int  # the same for columns, apart from those left empty
    left_empty: tuple[str, ...]  # a table's columns with no observation, whose unit nobody knows
    passed_through: tuple[str, ...]  # columns that are not part of the matrix
    notes: tuple[str, ...]

    @property
    def remedy(self) -> str:
        """What to do if the fit stopped short. Only the default method lets its limit be set."""
        return "Raise max_iter." if self.method == RobustBayes.name else "Try other settings, or the default method."

    def to_dict(self) -> dict[str, Any]:
        """The same facts in JSON's types."""
        return asdict(self)

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        n_rows, n_cols = self.shape
        bounds = f", {self.censored:,} of them bounds" if self.censored else ""
        gaps = counted(self.gaps, "gap") if self.gaps else "no gap"
        yield f"{counted(n_rows, 'row')} x {counted(n_cols, 'column')}: {self.observed:,} observed{bounds}, {gaps}."
        yield from self.notes
        if self.passed_through:
            yield f"Passed through unchanged: {listed(self.passed_through)}."
        choices = [f"rank {self.rank}", _SCALES[self.scale]] + ["on logarithms"] * self.log
        yield f"Fitted by {self.method}: {', '.join(choices + ['rows in order'] * self.ordered)}."
        if not self.converged:
            yield f"The fit stopped after {counted(self.n_iter, 'iteration')} and did not converge. {self.remedy}"
        empty = [
            counted(n, f"empty {line}") for n, line in ((self.empty_rows, "row"), (self.empty_cols, "column")) if n
        ]
        if empty:
            yield f"No observation to go on for {' and '.join(empty)}: the model's prior prediction is used."
        if self.left_empty:
            yield f"Left empty, because no value tells their unit: {listed(self.left_empty)}."
        yield f"{counted(self.outliers, 'observed cell')} {'looks' if self.outliers == 1 else 'look'} wrong."
