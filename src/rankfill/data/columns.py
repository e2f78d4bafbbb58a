"""What the columns of a table mean: from typed columns to their roles, the matrix, and the rows' times."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.records import record

DAY = 86_400  # seconds
_ID_NAME = re.compile(
    r"(?i:(?:.*[\W_])?(?:id|uid|identifier)|id[\W_].*|unnamed: 0|__index_level_\d+__)|.*[a-z](?:Id|ID)"
    r"|(?i:(?:subject|sample|patient|participant|case|record|row|serial|order|invoice|account|customer|employee)"
    r"[\W_]*(?:id|number|no\.?|nr\.?|#))"
    r"|(?i:zip|(?:zip|post|postal)[\W_]*code|(?:tele)?phone[\W_]*(?:number|no\.?))"
)
_TIME_NAME = re.compile(r"(?i)(?:year|quarter|month|week|day|hour|minute|second|period|time|t)s?(?:[\W_]*\(.*\))?")
_DATE_NAME = re.compile(r"(?i)date|datetime|timestamp")  # numbers under it are serial dates, which measure nothing
_INDEX = -2  # the place of an index, which is beside no column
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


@record
class TypedColumn:
    """A column's cells, in the one form that every file and frame gives them."""

    values: Array  # float64, with NaN for a gap: numbers, codes of levels, or seconds from a midnight. Text is all NaN
    holds: Literal["numbers", "levels", "dates", "times of day", "text"] = "numbers"
    censoring: Array | None = None  # where some numbers are bounds
    levels: tuple[Any, ...] = ()
    spellings: tuple[str, ...] = ()  # of the levels, where the source has them as text
    is_quoted: bool = False  # stored as text by a source that has other types
    unreadable: Array | None = None  # the rows whose cells are neither numbers nor gaps
    units: frozenset[str] = frozenset()  # its percent and currency signs, and "" if some numbers have none


@record
class TypedTable:
    """What a table's typed columns come to. Places count among all its columns."""

    columns: tuple[Column, ...]
    values: dict[int, TypedColumn]  # the matrix's columns by place, whose values are views of it
    matrix: Array
    censoring: Array | None
    times: Array | None  # each row's distance from the first, if the rows are in order
    timed: tuple[int, ...]  # the places that give those times

    @staticmethod
    def of(
        names: Sequence[Any],
        typed: Sequence[TypedColumn],
        declared: Mapping[int, Role],
        index: tuple[Any, TypedColumn] | None = None,
    ) -> TypedTable:
        """`declared` has the roles that the user or the format gave. An index, with its name, can only give times."""
        has_bounds = any(column.censoring is not None and column.unreadable is None for column in typed)
        roles = [declared.get(place) or _role(names[place], column, has_bounds) for place, column in enumerate(typed)]
        others = {place: (names[place], typed[place]) for place, role in enumerate(roles) if role != "value"}
        orders = _orders(others if index is None else {_INDEX: index, **others})
        times, timed = next((order for order in orders if order[0] is not None), (None, ()))
        columns = tuple(map(_column, names, typed, ("time" if at in timed else role for at, role in enumerate(roles))))
        places = [place for place, role in enumerate(roles) if role == "value"]
        empty = np.empty((len(typed[0].values) if typed else 0, 0)), None
        matrix, censoring = stacked([typed[place] for place in places]) if places else empty
        values = {place: replace(typed[place], values=view) for place, view in zip(places, matrix.T, strict=True)}
        return TypedTable(columns, values, matrix, censoring, times, timed)


def stacked(columns: Sequence[TypedColumn]) -> tuple[Array, Array | None]:
    """A new matrix of these columns, and which of its cells are bounds, if any is."""
    matrix = np.array([column.values for column in columns], float).T
    if all(column.censoring is None for column in columns):
        return matrix, None
    measured = np.zeros(len(matrix), np.int8)
    return matrix, np.array([measured if column.censoring is None else column.censoring for column in columns]).T


def needs_numbers(name: Any, declared: Role | None) -> bool:
    """Whether a column's numbers, if it has any, can be values or times. If not, it need not be read for them."""
    return declared == "value" or _is_named(name, _TIME_NAME) or not (declared or _is_named(name, _DATE_NAME))


def _role(name: Any, column: TypedColumn, has_bounds: bool) -> Role:
    """Numbers stored as text may be codes. They count only where bounds, such as "<10", show why they are text."""
    if column.holds in ("dates", "times of day") or _is_named(name, _DATE_NAME):
        return "time"
    if column.holds != "numbers":
        return "value" if column.holds == "levels" else "label"
    is_code = column.is_quoted and column.censoring is None and not has_bounds
    return "label" if is_code or is_id_column(name, column.values) else "value"


def _column(name: Any, column: TypedColumn, role: Role) -> Column:
    if role != "value" or column.holds != "levels":
        return Column(name, role)
    return Column(name, role, "binary" if len(column.levels) == 2 else "nominal", column.levels)


def is_id_column(name: Any, values: Array) -> bool:
    """Whether numbers (NaN for a gap) only name the rows: they are whole, and are called an id or count up by one."""
    may_count = len(values) >= _SHORTEST_COUNT and float(values[-1]) - float(values[0]) == len(values) - 1
    is_id = _is_named(name, _ID_NAME) or (may_count and np.array_equal(values[:-1] + 1, values[1:]))
    return is_id and np.array_equal(values, np.floor(values), equal_nan=True)


def _orders(others: Mapping[int, tuple[Any, TypedColumn]]) -> Iterator[tuple[Array | None, tuple[int, ...]]]:
    """What may order the rows, best first: days with the times beside them, dates, then numbers such as years."""
    for place, (_, column) in others.items():
        if column.holds == "dates":
            _, beside = others.get(place + 1, (None, column))
            if beside.holds == "times of day" and not (column.values % DAY).any():
                yield _elapsed(column.values + beside.values), (place, place + 1)
            yield _elapsed(column.values), (place,)
    for place, (name, column) in others.items():
        if column.holds == "numbers" and _is_named(name, _TIME_NAME):
            times = _elapsed(column.values)
            yield times if times is not None and np.diff(times).all() else None, (place,)


def _elapsed(moments: Array) -> Array | None:
    """Each row's distance from the first, if these moments are in rising or falling order. Neighbours may be equal."""
    if len(moments) < 2 or not np.isfinite(moments).all():
        return None
    times = (moments - moments[0]) * np.sign(moments[-1] - moments[0])
    return times if times[-1] > 0 and (np.diff(times) >= 0).all() else None


def _is_named(name: Any, pattern: re.Pattern[str]) -> bool:
    return isinstance(name, str) and pattern.fullmatch(name.strip()) is not None
