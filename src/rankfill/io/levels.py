"""Text and categories as codes of levels. The codes follow from the levels alone, whatever holds them."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.data.columns import MOST_CODES, TypedColumn, loosely
from rankfill.data.entries import Array
from rankfill.io import arrow
from rankfill.io.arrow import Cells
from rankfill.io.cells import Missing

_NUMBER = r"[$€£]?\s*(-?\d[\d,]*(?:\.\d+)?|-?inf)\s*(k\b)?[^\d<>+]{0,12}?"  # with any unit: "5 years", "$10k"
_RANGE = re.compile(rf"[\[(]?{_NUMBER}\s*(?:[-\u2013\u2014]|to|, |,(?=.*[\])]$))\s*{_NUMBER}")
_BELOW = re.compile(rf"(?:<=?|≤|under|below|less than|up to)\s*{_NUMBER}|{_NUMBER}(?:or less|or fewer|and under)")
_ABOVE = re.compile(
    rf"(?:>=?|≥|over|above|more than)\s*{_NUMBER}|{_NUMBER}(?:\+|or more|or older|and over|plus)\D{{0,12}}"
)
_POINT = re.compile(_NUMBER)
_CODE = 2  # letters
_NOTHING = ("none", "never")  # the band below all others


def read_levels(cells: Cells, missing: Missing, is_gap: Callable[[str], bool]) -> TypedColumn:
    """A column's levels, or "text" if it has too many. `is_gap` decides on the words that often mark a gap."""
    is_category = pa.types.is_dictionary(cells.type)
    is_ordered = is_category and cells.type.ordered
    if not is_category and not arrow.is_text(cells := arrow.plain(cells)):
        return _text(arrow.to_numpy(pc.is_valid(cells)))
    encoded = arrow.whole(cells if is_category else cells.dictionary_encode())
    distinct = arrow.plain(encoded.dictionary)
    places = np.nan_to_num(arrow.to_numpy(pc.cast(encoded.indices, pa.float64())), nan=len(distinct)).astype(int)
    counts = np.bincount(places, minlength=len(distinct) + 1)[:-1]
    is_level = arrow.to_numpy(pc.is_valid(distinct)) & (is_ordered | (counts > 0))
    texts = pc.utf8_trim_whitespace(arrow.as_text(distinct))
    doubtful = np.flatnonzero(is_level & ~arrow.to_numpy(missing.is_present(texts)))
    is_level[doubtful] = [not is_gap(word) for word in arrow.take(texts, doubtful).to_pylist()]
    used = np.flatnonzero(is_level)
    if len(used) > MOST_CODES:
        return _text(np.append(is_level, False)[places], has_too_many=3 * len(used) <= int(counts[used].sum()))
    is_typed = arrow.is_numeric(distinct) and not pa.types.is_decimal(distinct.type)
    if is_typed or pa.types.is_boolean(distinct.type):
        own = arrow.take(distinct, used).to_pylist()
    else:
        own = arrow.label_values(arrow.take(texts, used)).tolist()
        own = own if is_ordered else _merged(own, counts[used])
    levels = list(dict.fromkeys(own))
    bands = None if is_ordered else in_bands(levels)
    levels = levels if is_ordered else bands or sorted(levels)
    code_of, codes = {level: code for code, level in enumerate(levels)}, np.full(len(distinct) + 1, np.nan)
    codes[used] = [code_of[level] for level in own]
    spellings = _commonest(levels, own, arrow.as_text(arrow.take(distinct, used)).to_pylist(), counts[used])
    is_ordered = is_ordered or bands is not None
    return TypedColumn(codes[places], "labels", levels=tuple(levels), spellings=spellings, is_ordered=is_ordered)


def _text(is_present: Array, has_too_many: bool = False) -> TypedColumn:
    return TypedColumn(np.where(is_present, 0.0, np.nan), "too many labels" if has_too_many else "text")


def _merged(own: list[str], counts: Array) -> list[str]:
    """Words that are only typed differently take their commonest form. In codes such as Aa and aa, case counts."""
    keys = list(map(loosely, own))
    uses = Counter(keys)
    typed = [word for word, key in zip(own, keys, strict=True) if uses[key] > 1]
    is_plain = all(word in (word.upper(), word.lower(), word.title(), word.capitalize()) for word in typed)
    if not typed or max(map(len, keys)) <= _CODE or not is_plain:
        return own
    commonest = {key: word for _, word, key in sorted(zip(counts.tolist(), own, keys, strict=True))}
    return [commonest[key] for key in keys]


def _commonest(levels: list[Any], own: list[Any], spelled: list[str], counts: Array) -> tuple[str, ...]:
    """Each level as most of its cells have it. They may differ in their padding."""
    spellings = {own[at]: spelled[at] for at in np.argsort(counts, kind="stable").tolist()}
    return tuple(spellings[level] for level in levels)


def in_bands(levels: Sequence[Any]) -> list[str] | None:
    """Levels such as "<20", "20-40" and "40+" in their order, if all are bands or numbers, and no two overlap."""
    spans = {}
    for level in levels:
        if not isinstance(level, str) or (span := _span(level.lower())) is None:
            return None
        spans[level] = span
    ordered = sorted(spans, key=spans.__getitem__)
    are_apart = all(spans[one][1] <= spans[other][0] and spans[one] != spans[other] for one, other in pairwise(ordered))
    points = {low for low, high in spans.values() if low == high}
    ranges = [span for span in spans.values() if span[0] < span[1]]
    is_hedged = any(points.issuperset(span) for span in ranges)  # "3-4" among threes and fours is a slip
    return ordered if ranges and are_apart and not is_hedged else None


def has_bands(levels: Sequence[str], odd: int) -> bool:
    """Whether all are bands, or all but an answer or two in words. `odd` of them are no numbers or bounds."""
    spanned = [level for level in levels if _span(level.lower())]
    words = len(levels) - len(spanned)
    return (not words or words < min(odd, 3)) and in_bands(spanned) is not None


def _span(text: str) -> tuple[float, float] | None:
    if text in _NOTHING:
        return -math.inf, -math.inf
    for pattern in (_BELOW, _ABOVE, _RANGE, _POINT):
        if found := pattern.fullmatch(text):
            parts = [part for part in zip(found.groups()[::2], found.groups()[1::2], strict=True) if part[0]]
            ends = [float(digits.replace(",", "")) * (1000 if thousands else 1) for digits, thousands in parts]
            low, high = -math.inf if pattern is _BELOW else ends[0], math.inf if pattern is _ABOVE else ends[-1]
            return (low, high) if low <= high else None
    return None
