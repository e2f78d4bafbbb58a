"""What a fit did, in a few lines."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from rankfill.data.wording import counted, listed
from rankfill.methods.default import RobustBayes

_SCALES = {"shared": "all cells share one scale", "columns": "each column has its own scale"}
_RANKINGS = {"preference": "preference: what each row is likely to choose and like", "value": "predicted value"}
RANK_LIMITED = (
    "Tuning stopped at its limit on the rank while the held-out error was still falling. "
    "Give a lower penalty, which needs more memory, or use the default method."
)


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
    empty_rows: int  # rows with no observation, which get the prior prediction unless their neighbours inform them
    empty_cols: int  # the same for columns, apart from those left empty
    left_empty: tuple[str, ...]  # a table's columns with no observation, whose unit nobody knows
    passed_through: tuple[str, ...]  # columns that are not part of the matrix
    notes: tuple[str, ...]
    skipped: int = 0  # cells that stay and inform nothing: not applicable, or of a level that the fit never saw
    gaps_left: tuple[tuple[str, int], ...] = ()  # each column in which gaps stay, with their number
    kinds: tuple[tuple[str, int], ...] = ()  # the number of a table's columns of each kind
    limits: tuple[tuple[str | None, float | None, float | None], ...] = ()  # guessed: the column or None, low, high
    unpredicted: tuple[str, ...] = ()  # mostly empty columns whose fills are little more than their average
    ranks_by: str | None = None  # what `top` goes by, "preference" or "value". Its first call finds out
    unit: tuple[str, ...] = ()  # the columns that say whose a row is
    units: int = 0
    time: tuple[str, ...] = ()  # and when
    constant: tuple[str, ...] = ()  # the columns that are constant within a unit
    neighbours: tuple[str, ...] = ()  # "row", "column" or both: the lines that inform those beside them
    rank_limited: bool = False  # whether tuning ended at the most factors that it allows, and not at the least error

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
        if self.unit:
            yield f"Rows of one unit inform each other: {counted(self.units, 'unit')}, by {listed(self.unit)}."
        if self.time:
            yield f"The time is given by {listed(self.time)}."
        if self.constant:
            yield f"Constant within a unit, and filled from it: {listed(self.constant)}."
        if self.kinds:
            yield f"Kinds of column: {', '.join(f'{count:,} {kind}' for kind, count in self.kinds)}."
        if self.skipped:
            yield f"Left as they are, and not used: {counted(self.skipped, 'cell')}."
        if self.passed_through:
            yield f"Passed through unchanged: {listed(self.passed_through)}."
        choices = [f"rank {self.rank}", _SCALES[self.scale]] + ["on logarithms"] * self.log
        choices += [f"{line}s in order" for line in self.neighbours or ["row"] * self.ordered]
        yield f"Fitted by {self.method}: {', '.join(choices)}."
        if self.ranks_by:
            yield f"Top lists go by {_RANKINGS[self.ranks_by]}."
        if not self.converged:
            yield f"The fit stopped after {counted(self.n_iter, 'iteration')} and did not converge. {self.remedy}"
        if self.rank_limited:
            yield RANK_LIMITED
        empty = []
        for count, line in ((self.empty_rows, "row"), (self.empty_cols, "column")):
            if count and line in self.neighbours:
                yield f"Filled from the {line}s before and after: {counted(count, f'empty {line}')}."
            elif count:
                empty.append(counted(count, f"empty {line}"))
        if empty:
            yield f"No observation to go on for {' and '.join(empty)}: the model's prior prediction is used."
        if self.left_empty:
            yield f"Left empty, because no value tells their unit: {listed(self.left_empty)}."
        if self.gaps_left:
            total, names = sum(count for _, count in self.gaps_left), [name for name, _ in self.gaps_left]
            yield f"{counted(total, 'gap')} {'stays' if total == 1 else 'stay'} empty, in {listed(names)}."
        if self.unpredicted:
            yield (
                f"Mostly empty, and no other column predicts them: {listed(self.unpredicted)}. "
                "If an empty cell there means that there is no value, keep the column as it is."
            )
        yield from self._limit_lines()
        yield f"{counted(self.outliers, 'observed cell')} {'looks' if self.outliers == 1 else 'look'} wrong."

    def _limit_lines(self) -> Iterator[str]:
        alike: dict[tuple[float | None, float | None], list[str]] = {}
        for name, low, high in self.limits:
            alike.setdefault((low, high), []).extend([] if name is None else [name])
        parts = []
        for (low, high), names in alike.items():
            ends = [f"{word} {end:g}" for word, end in (("at least", low), ("at most", high)) if end is not None]
            parts.append(" and ".join(ends) + (f" in {listed(names)}" if names else ""))
        if parts:
            yield f"Guessed limits of the fills: {'; '.join(parts)}."
