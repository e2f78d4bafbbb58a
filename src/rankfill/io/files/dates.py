"""Whether a column of dates puts the rows in order."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.data.columns import elapsed
from rankfill.data.entries import Array
from rankfill.io.files import arrow
from rankfill.io.files.arrow import Cells

_CLOCK = r"(?P<hours>\d{1,2})[:.](?P<minutes>\d\d)(?:[:.](?P<seconds>\d\d(?:\.\d+)?))?\s*(?P<half>[AaPp][Mm])?"
_MOMENT = rf"^(?P<date>\w+(?:[-/. ]+\w+,?){{1,2}}?)(?:[T ]{_CLOCK}\s*(?:Z|UTC|[-+]\d\d:?\d\d)?)?$"
_FORMATS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%b %d %Y", "%d %m %y", "%m %d %y", "%Y %m", "%b %Y")
_EARLIEST = -2e10  # seconds from 1970. An earlier date is a two-digit year read as a whole one


def is_clock(cells: Cells) -> bool:
    """Whether a column starts with a time of day."""
    return re.fullmatch(_CLOCK, _first(cells)) is not None


def _first(cells: Cells) -> str:
    return str(arrow.as_text(cells.slice(0, 1))[0].as_py()).strip()


def read_times(cells: Cells, beside: Cells | None = None) -> Array | None:
    """Seconds from the first row, if these are dates in rising or falling order. `beside` may hold times of day."""
    if len(cells) < 2 or not re.match(_MOMENT, _first(cells)):
        return None
    parts = _extract(cells, _MOMENT)
    if parts is None:
        return None
    clocks = None if beside is None else _extract(beside, rf"^{_CLOCK}$")
    clock = _seconds(parts if clocks is None else clocks)
    dates = pc.replace_substring_regex(parts.field("date"), r"\W+", " ").dictionary_encode()
    readings = (_ordered(dates, clock, form) for form in _FORMATS)
    ordered = [times for times in readings if times is not None]
    return min(ordered, key=lambda times: times[-1], default=None)  # 1/2, 1/3, 1/4 are days sooner than months


def _extract(cells: Cells, pattern: str) -> Cells | None:
    parts = arrow.whole(pc.extract_regex(pc.utf8_trim_whitespace(arrow.as_text(cells)), pattern))
    return None if parts.null_count else parts


def _seconds(parts: Cells) -> Array:
    hours, minutes, seconds = (
        arrow.to_numpy(pc.cast(pc.utf8_lpad(parts.field(name), 1, "0"), pa.float64()))
        for name in ("hours", "minutes", "seconds")
    )
    is_morning, is_later = (
        arrow.to_numpy(pc.starts_with(parts.field("half"), half, ignore_case=True)) for half in "ap"
    )
    return 3600 * np.where(is_morning | is_later, hours % 12 + 12 * is_later, hours) + 60 * minutes + seconds


def _ordered(dates: Cells, clock: Array, form: str) -> Array | None:
    days = pc.strptime(dates.dictionary, form, "s", error_is_null=True)
    if days.null_count:
        return None
    moments = arrow.to_numpy(pc.cast(days, pa.int64()))[arrow.to_numpy(dates.indices)] + clock
    return elapsed(moments) if moments.min() > _EARLIEST else None
