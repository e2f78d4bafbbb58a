"""Whether a table that was given as wide looks long, with one line a cell."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations

import numpy as np
import pyarrow as pa

from rankfill.data.columns import TypedColumn
from rankfill.data.entries import Array
from rankfill.io import arrow
from rankfill.io.arrow import Cells

_LONG_WIDTH = 10  # a table with more columns is not taken for a long one
_REPEATING = 2 / 3  # at most so many distinct ids a line, in a long table's id columns
_DISTINCT_PAIRS, _NAMED_PAIRS = 0.98, 0.5  # of its lines: where ids are numbers, and where both are text
_SHORT_TABLE = 300  # lines
_LONG_NAME = re.compile(r"(?i)^([ij]|rows?|cols?|columns?|values?)$|user|item|movie|product|customer|rating")


def long_columns(
    cols: Sequence[int], values: Mapping[int, TypedColumn], cells: Callable[[int], Cells], names: Sequence[str] | None
) -> tuple[int, int, int] | None:
    """The row, column and value columns of a narrow table in which two columns of repeating ids pick out each line."""
    if not 3 <= len(cols) <= _LONG_WIDTH:
        return None
    measured = {col: column.values for col, column in values.items() if not column.levels}
    if not 0 < len(measured) <= 4:  # two ids, and two values at most
        return None
    height, has_gaps = len(next(iter(measured.values()))), {col for col, own in measured.items() if np.isnan(own).any()}
    candidates = (col for col in cols if col not in measured or (measured[col] == np.floor(measured[col])).all())
    coded = {col: arrow.encoded(own) for col in candidates if not pa.types.is_nested((own := cells(col)).type)}
    codes, counts = {col: own[0] for col, own in coded.items()}, {col: len(own[1]) for col, own in coded.items()}
    found = []
    for pair in combinations([col for col in coded if 1 < counts[col] <= _REPEATING * height], 2):
        others, size = [col for col in measured if col not in pair], counts[pair[0]] * counts[pair[1]]
        least = _NAMED_PAIRS if len(measured) == 1 else _DISTINCT_PAIRS
        if not others or len(others) > 2 or len(others) == len(has_gaps) == 2 or size < least * height:
            continue
        keys = np.sort(codes[pair[0]].astype(np.int64) * height + codes[pair[1]])
        share = (1 + np.count_nonzero(np.diff(keys))) / height
        is_chance = set(pair) <= set(measured) and _are_measurements([codes[col] for col in pair], names)
        if share >= least and not is_chance:  # a whole measurement also pairs up with an id, but far more thinly
            value = max(others, key=lambda col: counts.get(col, height))
            found.append((share < _DISTINCT_PAIRS, size, (*pair, value)))
    return min(found)[2] if found else None


def _are_measurements(pair: list[Array], names: Sequence[str] | None) -> bool:
    """In a short table, heights and weights pair up distinctly by chance. Ids come in runs, or are named as such."""
    if not names or len(pair[0]) > _SHORT_TABLE or any(_LONG_NAME.search(name) for name in names):
        return False
    return all(np.count_nonzero(np.diff(codes)) > codes.max() for codes in pair)
