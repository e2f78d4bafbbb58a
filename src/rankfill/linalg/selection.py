"""The best few scores of each row, by a heap. Nearly every score fails one comparison, so this beats a partition."""

from __future__ import annotations

import numpy as np

from rankfill.data.entries import UNSEEN, Array
from rankfill.linalg.compiled import kernel, part

_SCORE, _TIE, _COLUMN = range(3)  # the parts of a heap's item
_BLOCK = 1 << 18  # scores at a time, which stay in the cache
_FEWEST_ROWS = 16  # at a time, however wide: each block reads every column's factors
_NO_TIES = np.empty((0, 0)), np.empty((0, 0))


def blocks(rows: int, cols: int) -> list[slice]:
    """The runs of rows whose scores are made together."""
    step = max(_FEWEST_ROWS, _BLOCK // cols)
    return [slice(start, start + step) for start in range(0, rows, step)]


def select_best(
    scores: Array, sides: tuple[Array, Array] | None, spans: tuple[Array, Array], skipped: Array, n: int
) -> Array:
    """Each row's `n` best columns, best first, ending in -1 if there are fewer.

    Row `i` leaves out NaN, and the columns `skipped[spans[0][i]:spans[1][i]]`, whose scores are overwritten.
    Equal scores are told apart by `sides[0] @ sides[1].T` if that is given, and then by position.
    """
    heaps = np.empty((len(scores), n, 3))
    heaps[:] = -np.inf, np.inf, UNSEEN
    left, right = sides or _NO_TIES
    _fill_heaps(scores, left, right, *spans, skipped, heaps)
    return heaps[..., _COLUMN].astype(np.int32)


@kernel
def _fill_heaps(
    scores: Array, left: Array, right: Array, starts: Array, stops: Array, skipped: Array, heaps: Array
) -> None:
    for row in range(len(scores)):
        line, heap = scores[row], heaps[row]
        for entry in range(starts[row], stops[row]):
            line[skipped[entry]] = np.nan
        least = heap[0, _SCORE]
        for col in range(len(line)):
            if line[col] >= least:
                tie = 0.0
                for slot in range(left.shape[1]):
                    tie += left[row, slot] * right[col, slot]
                if line[col] > least or tie > heap[0, _TIE]:
                    _replace_worst(heap, len(heap), (np.float64(line[col]), tie, float(col)))
                    least = heap[0, _SCORE]
        for size in range(len(heap) - 1, 0, -1):  # a heap sort: the worst go to the end, one by one
            last = _item(heap, size)
            _put(heap, size, _item(heap, 0))
            _replace_worst(heap, size, last)


@part
def _replace_worst(heap: Array, size: int, item: tuple[float, float, float]) -> None:
    """Put `item` at the root of `heap[:size]`, and let it sink below all that are worse."""
    place, child = 0, 1
    while child < size:
        if child + 1 < size and _is_worse(_item(heap, child + 1), _item(heap, child)):
            child += 1
        if not _is_worse(_item(heap, child), item):
            break
        _put(heap, place, _item(heap, child))
        place, child = child, 2 * child + 1
    _put(heap, place, item)


@part
def _is_worse(first: tuple[float, float, float], second: tuple[float, float, float]) -> bool:
    if first[_SCORE] != second[_SCORE]:
        return first[_SCORE] < second[_SCORE]
    return first[_TIE] < second[_TIE] if first[_TIE] != second[_TIE] else first[_COLUMN] > second[_COLUMN]


@part
def _item(heap: Array, place: int) -> tuple[float, float, float]:
    return heap[place, _SCORE], heap[place, _TIE], heap[place, _COLUMN]


@part
def _put(heap: Array, place: int, item: tuple[float, float, float]) -> None:
    heap[place, _SCORE], heap[place, _TIE], heap[place, _COLUMN] = item
