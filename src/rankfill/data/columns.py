"""What a column of a table holds, by rules that frames and files share."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from rankfill.data.entries import ABOVE, BELOW, Array

BOUND_SIGNS = {"<=": BELOW, ">=": ABOVE, "<": BELOW, ">": ABOVE, "≤": BELOW, "≥": ABOVE}
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_BOUND = re.compile(rf"\s*({'|'.join(BOUND_SIGNS)})\s*({NUMBER})\s*")
_ID_NAME = re.compile(
    r"(?i:(?:.*[\W_])?(?:id|uid|identifier)|id[\W_].*|unnamed: 0|__index_level_\d+__)|.*[a-z](?:Id|ID)"
    r"|(?i:(?:subject|sample|patient|participant|case|record|row|serial|order|invoice|account|customer|employee)"
    r"[\W_]*(?:id|number|no\.?|nr\.?|#))"
    r"|(?i:zip|(?:zip|post|postal)[\W_]*code|(?:tele)?phone[\W_]*(?:number|no\.?))"
)
_TIME_NAME = re.compile(r"(?i)(?:year|quarter|month|week|day|hour|minute|second|period|time|t)s?(?:[\W_]*\(.*\))?")
_SHORTEST_COUNT = 5  # fewer numbers in a row may count upward by chance

Role = Literal["value", "label", "time", "kept"]  # only values are filled
Kind = Literal["real", "count", "ordinal", "binary", "nominal"]


@dataclass(frozen=True)
class Column:
    """One column of a source, as its type, its name and the user's options declare it."""

    name: Any
    role: Role = "value"
    kind: Kind | None = None  # None for plain numbers, whose values decide
    levels: tuple[Any, ...] = ()  # what the codes 0, 1, ... in the matrix stand for, unless it holds plain numbers


def parse_bound(text: str) -> tuple[float, int] | None:
    """The number and the mark (`BELOW` or `ABOVE`) of a cell such as "<10" or ">=1280". None for any other text."""
    found = _BOUND.fullmatch(text)
    return (float(found[2]), BOUND_SIGNS[found[1]]) if found else None


def is_id_column(name: object, values: Array) -> bool:
    """Whether numbers (NaN for a gap) only name the rows: they are whole, and are called an id or count up by one."""
    return len(id_columns([name], np.asarray(values, float)[:, None])) > 0


def id_columns(names: list[object], table: Array) -> list[int]:
    """The positions of the columns of a table that only name the rows. See `is_id_column`."""
    called = [place for place, name in enumerate(names) if isinstance(name, str) and _ID_NAME.fullmatch(name.strip())]
    counting = []
    if len(table) >= _SHORTEST_COUNT:
        with np.errstate(invalid="ignore", over="ignore"):
            candidates = np.flatnonzero(table[-1] - table[0] == len(table) - 1).tolist()
            counting = [place for place in candidates if (np.diff(table[:, place]) == 1).all()]
    return sorted(place for place in {*called, *counting} if _is_whole(table[:, place]))


def elapsed(moments: Array) -> Array | None:
    """Each row's distance from the first, if these moments are in rising or falling order. Neighbours may be equal."""
    times = (moments - moments[0]) * np.sign(moments[-1] - moments[0])
    return times if times[-1] > 0 and (np.diff(times) >= 0).all() else None


def is_time_name(name: object) -> bool:
    """Whether numbers under this name, such as "year" or "Time (s)", are times."""
    return isinstance(name, str) and _TIME_NAME.fullmatch(name.strip()) is not None


def numbered_times(values: Array) -> Array | None:
    """Each row's distance from the first, if these times only rise or only fall."""
    if len(values) < 2 or not np.isfinite(values).all():
        return None
    return np.abs(values - values[0]) if abs(np.sign(np.diff(values)).sum()) == len(values) - 1 else None


def _is_whole(values: Array) -> bool:
    return bool(((values == np.floor(values)) | np.isnan(values)).all())
