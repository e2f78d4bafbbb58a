"""Time as people store it: dates, compact stamps, Unix seconds, and year, month, day and hour in separate columns."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rankfill.data import names
from rankfill.data.entries import Array
from rankfill.data.names import is_named
from rankfill.data.records import record

if TYPE_CHECKING:
    from rankfill.data.columns import TypedColumn

Named = tuple[Any, "TypedColumn"]

DAY = 86_400  # seconds
LEAST_STAMP, YEARS = 180_001, (1800, 2200)
_FEWEST_STAMPS = 5  # fewer different numbers may read as dates by chance
_GLANCE = 16  # first cells, on which most columns already fail
_UNIX = 3e8, 4e9  # seconds, from 1979 to 2096
_REGULAR = 0.5  # of the steps between unnamed Unix times: so many are the same
_SECONDS = {"hour": 3600, "minute": 60, "second": 1}
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]


@record
class Clock:
    """Some columns, and the moment that they give each row: NaN where one has a gap."""

    places: tuple[int, ...]
    moments: Array
    is_date: bool = True  # or else a count of years, days or visits

    @property
    def elapsed(self) -> Array | None:
        """Each row's distance from the first, if the rows are in rising or falling order. Only dates may repeat."""
        moments = self.moments
        if len(moments) < 2 or not np.isfinite(moments).all():
            return None
        times = (moments - moments[0]) * np.sign(moments[-1] - moments[0])
        steps = np.diff(times)
        return times if times[-1] > 0 and (steps >= 0 if self.is_date else steps > 0).all() else None


def clocks(columns: Mapping[int, Named]) -> Iterator[Clock]:
    """What may be the time of a table's rows, with the finer before the coarser."""
    parts = {part: place for place, (name, _) in reversed(list(columns.items())) if (part := _part(name))}
    hours = _leading(parts, list(_SECONDS))
    dates = [place for place, (name, column) in columns.items() if _is_date(name, column)]
    if len(dates) > 1:
        dates.sort(key=lambda place: -len(np.unique(columns[place][1].values)))
    for place in dates:
        is_beside = place + 1 in columns and columns[place + 1][1].holds == "times of day"
        if is_beside or hours:
            yield from _clock(columns, (place, place + 1) if is_beside else (place, *hours))
        yield from _clock(columns, (place,))
    for order in (
        ["year", "month", "day", *_SECONDS],
        ["year", "quarter"],
        ["month", "day", *_SECONDS],
        ["day", *_SECONDS],
    ):
        if len(places := _leading(parts, order)) > 1:
            yield from _clock(columns, places, is_date=False)
    for place, (name, column) in columns.items():
        if (
            place not in dates
            and is_named(name, names.TIME, names.VISIT, names.DATE)
            and (column.holds == "numbers" or column.levels)
        ):
            yield from _clock(columns, (place,), is_date=False)


def _clock(columns: Mapping[int, Named], places: tuple[int, ...], is_date: bool = True) -> Iterator[Clock]:
    if (found := moments([columns[place] for place in places])) is not None:
        yield Clock(places, found, is_date)


def _leading(parts: Mapping[str, int], order: Sequence[str]) -> tuple[int, ...]:
    """The places of these parts, up to the first that the table lacks."""
    return (parts[order[0]], *_leading(parts, order[1:])) if order and order[0] in parts else ()


def _part(name: Any) -> str | None:
    return next((part for part, pattern in names.CALENDAR.items() if is_named(name, pattern)), None)


def _is_date(name: Any, column: TypedColumn) -> bool:
    is_number = column.holds == "numbers" and column.unreadable is None
    return column.holds == "dates" or (is_number and (is_named(name, names.DATE) or are_stamps(name, column.values)))


def moments(columns: Sequence[Named]) -> Array | None:
    """The moments that one column gives, or several together. None if they are no time. Other rows read alike."""
    if any(column.unreadable is not None for _, column in columns):
        return None
    if len(columns) == 1:
        return _of_one(columns[0][1])
    parts = {_part(name): _of_one(column) for name, column in columns if column.holds in ("numbers", "labels")}
    parts.pop(None, None)
    rest = [column for name, column in columns if _part(name) not in parts]
    days = [_of_one(column) for column in rest if column.holds != "times of day"]
    known = {str(part): values for part, values in parts.items() if values is not None}
    if len(known) < len(parts) or len(days) > 1:
        return None
    day = days[0] if days else _of_calendar(known)
    if day is None or (days and (not known.keys() <= _SECONDS.keys() or (day % DAY > 0).any())):
        return None
    within = [known[part] * length for part, length in _SECONDS.items() if part in known]
    within += [column.values for column in rest if column.holds == "times of day"]
    return None if (sum(within, 0 * day) > DAY).any() else sum(within, day)


def _of_one(column: TypedColumn) -> Array | None:
    if column.holds in ("dates", "times of day"):
        return column.values + column.origin
    if column.holds == "numbers":
        stamps = _of_stamps(column.values)
        return column.values if stamps is None else stamps
    found = _of_levels(column.levels, column.is_ordered) if column.levels else None
    return None if found is None else np.append(found, np.nan)[np.nan_to_num(column.values, nan=-1).astype(int)]


def _of_levels(levels: tuple[Any, ...], is_ordered: bool) -> Array | None:
    """Names of months, quarters such as "2020Q1", one wording about a number such as "week 12", or any in order."""
    texts = [str(level).lower() for level in levels]
    if all(text[:3] in _MONTHS and text.isalpha() for text in texts):
        return np.array([_MONTHS.index(text[:3]) + 1.0 for text in texts])
    if len(quarters := [found for text in texts if (found := re.fullmatch(r"(\d{4})\W?q([1-4])", text))]) == len(texts):
        return np.array([int(found[1]) + (int(found[2]) - 1) / 4 for found in quarters])
    pieces = [re.split(r"((?:^-)?\d+(?:\.\d+)?)", text) for text in texts]
    if all(len(own) == 3 and own[::2] == pieces[0][::2] for own in pieces):
        return np.array([float(own[1]) for own in pieces])
    return np.arange(len(levels), dtype=float) if is_ordered else None


def _of_calendar(parts: Mapping[str, Array]) -> Array | None:
    """The seconds from 1970 to each midnight, if all are days of the calendar. With no month, days are counted."""
    if not parts.keys() & {"year", "quarter", "month"}:
        return parts.get("day", np.zeros(1)) * DAY
    month = parts["month"] if "month" in parts else 3 * parts.get("quarter", np.ones(1)) - 2
    day = parts.get("day", np.ones(1))
    year = parts.get("year", np.array([1972 if ((month == 2) & (day == 29)).any() else 1970]))
    table = np.array(np.broadcast_arrays(year + 1900 * (year < 100), month, day), float)
    is_known = ~np.isnan(table).any(0)
    table = table[:, is_known]
    if (table != table.clip(1, [[9999], [12], [31]]).round()).any():
        return None
    months = (12 * (table[0] - 1970) + table[1] - 1).astype(int).astype("M8[M]")
    days, found = months.astype("M8[D]") + (table[2] - 1).astype(int), np.full(len(is_known), np.nan)
    found[is_known] = days.astype(float) * DAY
    return found if (days.astype("M8[M]") == months).all() else None


def _of_stamps(values: Array) -> Array | None:
    """Numbers from 202305 to 20230501030000 in seconds from 1970, if all are such stamps, and of one length."""
    least, greatest = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    pairs = next((n for n in range(1, 6) if YEARS[0] * 100**n <= least <= greatest < YEARS[1] * 100**n), 0)
    if not pairs or (values % 1 > 0).any():
        return None
    parts = {"year": values // 100**pairs}
    for at, part in enumerate(["month", "day", *_SECONDS][:pairs], 1):
        parts[part] = values // 100 ** (pairs - at) % 100
    within = [(parts[part], length) for part, length in _SECONDS.items() if part in parts]
    if (day := _of_calendar(parts)) is None or any((own > (24 if size == 3600 else 60)).any() for own, size in within):
        return None
    return sum((own * length for own, length in within), day)


def are_stamps(name: Any, values: Array) -> bool:
    """Whether numbers are plainly compact stamps, or Unix times in seconds or in their thousandths, down to 1e-9."""
    first = values[:_GLANCE]
    if not np.fmin.reduce(first, initial=np.inf) >= LEAST_STAMP:
        return False
    if _of_stamps(first) is not None and _of_stamps(values) is not None:
        return len(np.unique(values)) >= _FEWEST_STAMPS
    values = values[~np.isnan(values)]
    if len(values) < _FEWEST_STAMPS or not any(
        _UNIX[0] * ticks <= values.min() and values.max() < _UNIX[1] * ticks for ticks in (1, 1e3, 1e6, 1e9)
    ):
        return False
    if is_named(name, names.EPOCH):
        return True
    steps = np.diff(values)
    usual = np.median(steps)
    return bool(
        abs(usual) > 1 and np.mean(steps == usual) > _REGULAR and (usual % 5 == 0 or not is_named(name, names.ID))
    )
