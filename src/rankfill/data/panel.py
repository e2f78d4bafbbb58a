"""Which columns say whose a row is, and when: a table's unit and time."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rankfill.data import names
from rankfill.data.entries import UNSEEN, Array
from rankfill.data.labels import Labels, shown
from rankfill.data.names import is_named
from rankfill.data.records import record
from rankfill.data.times import Clock, Named, clocks, moments
from rankfill.errors import InputError

Ids = Callable[[int], tuple[Array, Array]]  # a column's cells by its place: codes, with -1 for a gap, and their texts

NO_NAME = "index"  # stands for that of a plain index
_REPEATED = 1.5  # rows a unit, at least
_MANY = 13  # units, from which a name such as "site" makes them plain with no time. Fewer do well as levels
_CROWD = 30  # and from which a column that is constant within them does so, whatever their name
_MEETINGS, _FEW_MEET = 8.0, 0.05  # rows that chance would put at one unit and time; the share of those that may be
_APART = 1e4  # spans of the times
_SAMPLE = 20_000  # rows, in which a constant column is looked for


@record
class Keys:
    """The names of a table's unit and time columns, and the units' own. New rows are read by them."""

    unit: tuple[str, ...]
    time: tuple[str, ...]
    labels: Labels


@record
class Panel:
    """Each row's unit and time."""

    keys: Keys
    units: Array  # int32: places among the labels, and -1 for a gap
    times: Array  # float64, with NaN for a gap, and throughout where there is no time
    unit_cols: tuple[int, ...] = ()  # those of the unit's columns that are in the matrix too, and where
    time_cols: tuple[int, ...] = ()

    def ordered(self, ordered: bool | None) -> Panel:
        """With no times if False. If True, rows that have none follow each other within their unit."""
        if ordered is None or (ordered and self.keys.time):
            return self
        if not ordered:
            return replace(self, keys=replace(self.keys, time=()), times=np.full(len(self.units), np.nan))
        order, times = np.argsort(self.units, kind="stable"), np.empty(len(self.units))
        times[order] = np.arange(len(order)) - np.searchsorted(self.units[order], self.units[order])
        return replace(self, times=times)

    def line(self) -> Array:
        """The times on one line, on which no unit is near another."""
        times = np.nan_to_num(self.times - np.fmin.reduce(self.times))
        return _APART * self.units + times / (times.max() or 1)


def with_keys(features: Array | None, new: Panel | None, fitted: Keys, n_rows: int, apart: bool) -> Array:
    """New rows' features and three more: their unit's place in the fit, that among themselves, and their time."""
    keys = np.tile([UNSEEN, UNSEEN, np.nan], (n_rows, 1))
    if new is not None:
        known = np.append(fitted.labels.find(new.keys.labels.values), UNSEEN)
        keys[:, 0], keys[:, 1], keys[:, 2] = known[new.units], UNSEEN if apart else new.units, new.times
    return keys if features is None else np.hstack([features, keys])


@dataclass(frozen=True)
class Asked:
    """The places of the unit and time columns. None is for those that are to be found, and () for none."""

    unit: tuple[int, ...] | None = None
    time: tuple[int, ...] | None = None
    is_fitted: bool = False  # they are those of an earlier fit


@record
class Layout:
    """What places a table's rows. An index's levels have negative places."""

    unit: tuple[int, ...] = ()
    time: tuple[int, ...] = ()
    timed_by: tuple[str, ...] = ()  # the names of the latter
    panel: Panel | None = None
    times: Array | None = None  # where there are no units: each row's distance from the first in time
    is_doubtful: bool = False  # the unit's columns group the rows, but may be variables too

    @staticmethod
    def of(
        columns: Mapping[int, Named], values: Collection[int], free: Collection[int], asked: Asked, ids: Ids
    ) -> Layout:
        """`values` would be filled if they placed no row. Only a `free` column may be taken for a unit."""
        if asked.time is None:
            found = list(clocks({place: own for place, own in columns.items() if place not in (asked.unit or ())}))
        else:
            found = [_declared_clock(columns, asked.time)] if asked.time else []
        in_order = (clock for clock in found if len(clock.places) > 1 or _may_order(columns, clock, values))
        series = next(((clock, times) for clock in in_order if (times := clock.elapsed) is not None), None)
        unit = _declared_unit(columns, asked, ids) if asked.unit else None
        if asked.unit is None and columns:
            unit = _plain_unit(columns, values, free, found, ids)
            if unit and series and np.diff(series[1]).all() and (unit.is_in_spells or not unit.is_named(columns)):
                unit = None  # the days, weekdays or batches of a single series
        if unit is None:
            if asked.is_fitted and found:
                unit = _Grouping((), np.full(len(found[0].moments), UNSEEN), np.empty(0, object))
            elif series := (found[0], _elapsed(columns, found[0])) if asked.time else series:
                return Layout((), series[0].places, _names(columns, series[0].places), None, series[1])
            else:
                return Layout()
        clock = unit.clock(columns, found) if asked.time is None else next(iter(found), None)
        time, times = (clock.places, clock.moments) if clock else ((), np.full(len(unit.codes), np.nan))
        keys = Keys(_names(columns, unit.places), _names(columns, time), Labels(unit.labels))
        panel = Panel(keys, unit.codes.astype(np.int32), np.where(np.isfinite(times), times, np.nan))
        is_plain = len(unit.places) == 1 and (unit.is_named(columns) or (clock and unit.is_crossed_with(clock)))
        return Layout(unit.places, time, keys.time, panel, is_doubtful=not is_plain)


def _declared_unit(columns: Mapping[int, Named], asked: Asked, ids: Ids) -> _Grouping:
    unit = _Grouping.of(asked.unit or (), ids)
    if not asked.is_fitted and unit.size == np.count_nonzero(unit.codes >= 0):
        raise InputError(
            f"unit: no two rows have the same {_titles(columns, unit.places)}, so none can inform another. "
            "Give the column whose ids repeat, or leave it out."
        )
    return unit


def _may_order(columns: Mapping[int, Named], clock: Clock, values: Collection[int]) -> bool:
    """A table may be sorted by a time that it measures, such as that of survival, but hardly by a measured year."""
    name, column = columns[clock.places[0]]
    is_year = is_named(name, names.CALENDAR["year"])
    return clock.is_date or (column.holds == "numbers" and (is_year or clock.places[0] not in values))


def _declared_clock(columns: Mapping[int, Named], places: tuple[int, ...]) -> Clock:
    own = [columns[place] for place in places]
    found = (
        own[0][1].values
        if all(np.isnan(column.values).all() and column.holds != "numbers" for _, column in own)
        else moments(own)
    )
    if found is None:
        raise InputError(
            f"time: {_titles(columns, places)} cannot be read as a time. Give a column of dates, of numbers or of "
            'ordered categories, or several that are named for parts of a date, such as "year", "month" and "day".'
        )
    return Clock(places, found)


def _elapsed(columns: Mapping[int, Named], clock: Clock) -> Array:
    if len(gaps := np.flatnonzero(~np.isfinite(clock.moments))):
        raise InputError(
            f"time: the row at position {gaps[0]} (from 0) has no {_titles(columns, clock.places)}, and so no place in "
            "the order. Give every row its time, or drop those that have none."
        )
    times = clock.elapsed
    return clock.moments - clock.moments.min() if times is None else times


def _names(columns: Mapping[int, Named], places: Sequence[int]) -> tuple[str, ...]:
    return tuple(str(columns[place][0]) for place in places)


def _titles(columns: Mapping[int, Named], places: Sequence[int]) -> str:
    return " and ".join(shown(columns[place][0]) for place in places)


@record
class _Grouping:
    """The rows, by their cells in some columns."""

    places: tuple[int, ...]
    codes: Array
    labels: Array

    @classmethod
    def of(cls, places: tuple[int, ...], ids: Ids) -> _Grouping:
        codes, labels = ids(places[0])
        for more, texts in map(ids, places[1:]):
            known = (codes >= 0) & (more >= 0)
            pairs, own = np.unique((codes * len(texts) + more)[known], return_inverse=True)
            codes, labels = np.full(len(codes), UNSEEN), labels[pairs // len(texts)] + ", " + texts[pairs % len(texts)]
            codes[known] = own
        return cls(places, codes, labels)

    @property
    def size(self) -> int:
        return len(self.labels)

    @property
    def repeats(self) -> bool:
        known = np.count_nonzero(self.codes >= 0)
        return bool(self.size > 1 and known >= _REPEATED * self.size and 2 * known > len(self.codes))

    @property
    def is_in_spells(self) -> bool:
        """Whether each unit's rows are adjacent."""
        return bool(np.count_nonzero(np.diff(self.codes[self.codes >= 0])) < self.size)

    def is_named(self, columns: Mapping[int, Named]) -> bool:
        """Whether it is an index, or has the name of an id or of a unit."""
        return all(_is_named_unit(columns, place) for place in self.places)

    def rises(self, values: Array) -> bool:
        """Whether a column rises from row to row within the units, nearly always."""
        order = np.argsort(self.codes, kind="stable")
        steps = np.diff(values[order])[(np.diff(self.codes[order]) == 0) & (self.codes[order][1:] >= 0)]
        return bool(np.count_nonzero(steps <= 0) <= _FEW_MEET * np.count_nonzero(steps > 0))

    def meetings(self, times: Array) -> tuple[float, float, float]:
        """Pairs of rows of one unit: those at the same time, those that chance would have so, and all."""
        known = (self.codes >= 0) & ~np.isnan(times)
        units, (distinct, when) = self.codes[known], np.unique(times[known], return_inverse=True)
        together = np.unique(units * len(distinct) + when, return_counts=True)[1]
        met, by_unit, by_time = (
            float(own @ (own - 1.0)) / 2 for own in (together, np.bincount(units), np.bincount(when))
        )
        return met, by_unit * by_time / max(len(units) * (len(units) - 1) / 2, 1), by_unit

    def is_crossed_with(self, clock: Clock) -> bool:
        """Whether units have one row a time, as they would not by chance."""
        met, by_chance, _ = self.meetings(clock.moments)
        return by_chance >= _MEETINGS and met <= _FEW_MEET * by_chance

    def determines(self, values: Array) -> bool:
        """Whether a column is constant within the units, and yet is no other name for them."""
        rows = np.flatnonzero((self.codes >= 0) & ~np.isnan(values))
        rows = rows[self.codes[rows] <= self.size * _SAMPLE / max(len(rows), 1)]
        met, by_chance, pairs = replace(self, codes=self.codes[rows]).meetings(values[rows])
        return (
            met == pairs
            and pairs - by_chance >= _MEETINGS
            and len(np.unique(values[rows])) < len(np.unique(self.codes[rows]))
        )

    def clock(self, columns: Mapping[int, Named], found: Sequence[Clock]) -> Clock | None:
        """The clock that best tells a unit's rows apart. Where there is none, an age or the index's other level may."""
        spare = (
            Clock((place,), column.values)
            for place, (name, column) in columns.items()
            if column.holds == "numbers"
            and (max(place, *self.places) < 0 or (is_named(name, names.AGE) and self.rises(column.values)))
        )
        best, least = None, 0.5  # of the pairs of a unit's rows: a time may repeat, but mostly differs
        for clock in (*found, *spare):
            if set(clock.places).isdisjoint(self.places) and np.isnan(clock.moments).mean() < 0.5:
                met, _, pairs = self.meetings(clock.moments)
                if met < least * pairs:
                    best, least = clock, met / pairs - _FEW_MEET
        return best


def _is_named_unit(columns: Mapping[int, Named], place: int) -> bool:
    """An index is one, unless it is the row numbers that repeat where frames were joined."""
    name, column = columns[place]
    return (name != NO_NAME or column.holds != "numbers") if place < 0 else is_named(name, names.ID, names.UNIT)


def _plain_unit(
    columns: Mapping[int, Named], values: Collection[int], free: Collection[int], found: Sequence[Clock], ids: Ids
) -> _Grouping | None:
    """Ids that have one row a time; or else, the finest of those that are plain by themselves."""
    timed = {place for clock in found for place in clock.places}
    named = {place for place in free if _is_named_unit(columns, place)}
    coded = {place for place in free if columns[place][1].holds in ("labels", "too many labels")}
    shared = [clock for clock in found if len(np.unique(clock.moments)) * _REPEATED <= len(clock.moments)]

    def groupings(places: Collection[int]) -> Iterator[_Grouping]:
        for place in sorted(set(places) - timed, key=lambda at: (at not in named, at not in coded, abs(at))):
            column = columns[place][1]
            is_id = place in coded or (column.holds == "text" and place in named)
            is_id = is_id or (column.holds == "numbers" and not (column.values[:_CROWD] % 1 > 0).any())
            if is_id and (own := _Grouping.of((place,), ids)).repeats:
                yield own

    for own in groupings(free) if shared else ():
        if any(map(own.is_crossed_with, shared)):
            return own

    def is_plain(own: _Grouping) -> bool:
        place = own.places[0]
        if place not in values and (place in named or columns[place][1].holds == "too many labels"):
            return own.size > 2
        if own.size < (_MANY if place in named else _CROWD):
            return False
        others = (columns[other][1].values for other in values if other != place)
        return (place in named and place in coded) or any(map(own.determines, others))

    labels = tuple(sorted((coded | named) - timed))
    if (
        shared
        and len(labels) > 1
        and (own := _Grouping.of(labels, ids)).repeats
        and any(map(own.is_crossed_with, shared))
    ):
        return own
    many = {place for place in coded if not 0 < len(columns[place][1].levels) < _CROWD}
    return max(filter(is_plain, groupings(named | many)), key=lambda own: own.size, default=None)


def ids_of_numbers(values: Array) -> tuple[Array, Array]:
    """As `Ids` gives them."""
    known, codes = ~np.isnan(values), np.full(len(values), UNSEEN)
    distinct, codes[known] = np.unique(values[known], return_inverse=True)
    return codes, np.array([str(int(own) if own.is_integer() else own) for own in distinct.tolist()], object)
