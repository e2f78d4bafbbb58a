"""LADMC on the blocks of a grid, each on its own (Liu, Mao and Wong 2020)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from rankfill.data.checks import is_count
from rankfill.data.entries import COLS, ROWS
from rankfill.execution.matrix import Matrix
from rankfill.methods.base import Context
from rankfill.methods.pipeline import Fit, Pipeline
from rankfill.methods.published.losses import ABSOLUTE
from rankfill.methods.published.nuclear.blocks import BlockGrid, BlockSettings, compact
from rankfill.methods.published.nuclear.ladmc import check_box
from rankfill.methods.published.nuclear.solver import PRECISE, ROUGH
from rankfill.methods.published.point_model import PointModel
from rankfill.methods.published.scaling import rescale
from rankfill.methods.published.settings import check_center, check_positive, refuse, settled

_BLOCKS = 2  # each way, as in the paper


@dataclass(frozen=True)
class BLADMC:
    """`LADMC` on each block of a grid, in parallel. It is quick and rough: `DLADMC` refines it.

    blocks: how many there are down and across, or one number for both. 2 x 2 if unset.
    penalty: of every block. If unset, each block chooses its own on held-out cells.
    max_abs: a bound on the size of every cell of the fit, for matrices of up to 4 million cells.
    center: whether the blocks fit row and column offsets too. If unset, held-out cells decide.
    """

    name: ClassVar[str] = "bladmc"

    blocks: int | tuple[int, int] | None = None
    penalty: float | None = None
    max_abs: float | None = None
    center: bool | None = None

    def __post_init__(self) -> None:
        check_blocks(self)
        check_positive(self, "penalty", "max_abs")
        check_center(self)

    def fit(self, matrix: Matrix, context: Context) -> Fit:
        """Fit the matrix. `details` has "center", and under "blocks" the place, penalty and rank of each."""
        counts = block_counts(self, matrix.shape)
        check_box(self, matrix.shape)
        scaled, scale = rescale(matrix, context.seed, robust=True)
        grid = self._fit_grid(scaled, counts, self.max_abs and self.max_abs / scale, context)
        blocks = [block for _, block in grid.blocks]
        rule = max(blocks, key=lambda block: block.counts[ROWS].sum()).rule  # a new row belongs to no block
        model = PointModel.of(compact(grid.assemble()), scale, rule, scaled, grid.held(), self.max_abs)
        details = {"center": rule.offset_ridge is not None, "blocks": _describe(grid)}
        details["rank_limited"] = any(block.rank_limited for block in blocks)
        converged, sweeps = all(block.converged for block in blocks), max(block.sweeps for block in blocks)
        return Fit(Pipeline.plain(model, context), converged, sweeps, details, settled(self, details))

    def _fit_grid(self, matrix: Matrix, counts: tuple[int, int], max_abs: float | None, context: Context) -> BlockGrid:
        """All the blocks have offsets or none has, so that a line missing from one block can borrow them."""

        def fit(center: bool, tolerance: float) -> BlockGrid:
            settings = BlockSettings(self.penalty, center, max_abs, tolerance, judged=self.center is None)
            return BlockGrid.fit(matrix, counts, settings, context)

        if self.center is not None:
            return fit(bool(self.center), PRECISE)
        centred, plain = fit(True, PRECISE), fit(False, ROUGH)
        return fit(False, PRECISE) if ABSOLUTE.error(plain.held()[1]) < ABSOLUTE.error(centred.held()[1]) else centred


def _describe(grid: BlockGrid) -> tuple[dict[str, Any], ...]:
    return tuple(
        {
            "rows": (rows.start, rows.stop),
            "cols": (cols.start, cols.stop),
            "penalty": block.rule.penalty,
            "rank": block.linear.rank,
        }
        for (rows, cols), block in grid.blocks
    )


def check_blocks(method: Any) -> None:
    """`blocks` is unset, a count, or a pair of counts."""
    blocks = method.blocks
    pair = isinstance(blocks, tuple | list) and len(blocks) == 2 and all(map(is_count, blocks))
    if not (blocks is None or is_count(blocks) or pair):
        refuse(method, "blocks", "give the number of blocks down and across, such as (2, 3), or one number for both.")


def block_counts(method: Any, shape: tuple[int, int]) -> tuple[int, int]:
    """The number of blocks down and across a matrix of this shape."""
    if method.blocks is None:
        return min(_BLOCKS, shape[ROWS]), min(_BLOCKS, shape[COLS])
    down, across = (method.blocks, method.blocks) if is_count(method.blocks) else method.blocks
    if down > shape[ROWS] or across > shape[COLS]:
        refuse(method, "blocks", f"that is more blocks than rows or columns in shape {shape}. Ask for fewer.")
    return int(down), int(across)
