"""What the user, or an earlier fit, says of the columns. It overrides every guess."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import numpy as np

from rankfill.data.checks import as_list
from rankfill.data.columns import Column, Kind
from rankfill.data.entries import UNSEEN
from rankfill.data.labels import Labels, shown
from rankfill.data.panel import Asked, Keys
from rankfill.errors import InputError

Find = Callable[[Any, str], list[int]]  # the places of the columns that an item of an option names
_KINDS = get_args(Kind)
_SHOWN = 12  # names in a message


@dataclass(frozen=True)
class Declarations:
    """The options of a call that bear on how its data is read."""

    kinds: Mapping[Any, Any] = field(default_factory=dict)  # by column: a kind, or an ordinal column's levels in order
    keep: tuple[Any, ...] = ()
    not_applicable: tuple[Any, ...] = ()
    models_labels: bool = True  # if the method does not, text and categories pass through
    known: Labels | None = None  # for new rows: the labels of the fit's columns,
    fitted: tuple[Column, ...] = ()  # all the columns of its source,
    gap_words: tuple[str, ...] = ()  # and the words that marked gaps in its text
    keys: Keys | None = None  # with its unit and time, if it had units
    unit: tuple[Any, ...] | None = None  # columns; None to find them
    time: tuple[Any, ...] | None = None

    @staticmethod
    def of(
        kinds: Any = None, keep: Any = None, not_applicable: Any = None, unit: Any = None, time: Any = None
    ) -> Declarations:
        """The user's options, checked as far as they can be without the data."""
        if not isinstance(kinds, Mapping | None):
            raise InputError(f'kinds must give a kind by column, such as {{"site": "nominal"}}, not {kinds!r}.')
        checked = {name: _checked_kind(name, kind) for name, kind in (kinds or {}).items()}
        unit, time = _checked_key("unit", unit), _checked_key("time", time)
        return Declarations(checked, tuple(as_list(keep)), tuple(as_list(not_applicable)), unit=unit, time=time)

    @property
    def given(self) -> list[str]:
        """The names of the options that the user has set."""
        keys = [name for name in ("unit", "time") if getattr(self, name) is not None]
        return [name for name in ("kinds", "keep", "not_applicable") if getattr(self, name)] + keys

    @property
    def rules(self) -> dict[str, Any]:
        """As `TypedTable.of` takes them."""
        return {"models_labels": self.models_labels, "is_fitted": bool(self.fitted)}

    def after(self, earlier: Declarations) -> Declarations:
        """These, together with those made when a file was read."""
        kinds, marks = {**earlier.kinds, **self.kinds}, earlier.not_applicable + self.not_applicable
        unit, time = earlier.unit if self.unit is None else self.unit, earlier.time if self.time is None else self.time
        return replace(self, kinds=kinds, keep=earlier.keep + self.keep, not_applicable=marks, unit=unit, time=time)

    def asked(self, names: Mapping[int, Any], find: Find) -> Asked:
        """Where the unit and time are said to be, among these names by place. New rows may lack the fit's."""
        if self.keys is not None:
            place_of = {str(name): place for place, name in names.items()}
            known, timed = (
                tuple(map(place_of.__getitem__, own)) if place_of.keys() >= set(own) else ()
                for own in (self.keys.unit, self.keys.time)
            )
            return Asked(known, timed, is_fitted=True)
        unit, time = (
            None if own is None else tuple(dict.fromkeys(place for name in own for place in find(name, option)))
            for option, own in (("unit", self.unit), ("time", self.time))
        )
        if both := set(unit or ()) & set(time or ()):
            raise InputError(f"The column {shown(names[min(both)])} is given as both unit and time. Give it as one.")
        may_find = self.models_labels and self.known is None and not self.fitted
        return Asked(unit if may_find else unit or (), time)

    def by_place(self, names: Labels | None, width: int, find: Find, asked: Asked) -> dict[int, Column]:
        """What is declared of each column of a source. New rows match by label, or without any by place."""
        found: dict[int, Column] = {}
        if self.known is not None and names is not None:
            values = [column for column in self.fitted if column.role == "value"]
            places = np.arange(width) if names.same_as(self.known) else self.known.positions(names.values)
            kept, plain = Column(None, "kept"), Column(None)
            for place, at in enumerate(places.tolist()):
                found[place] = kept if at == UNSEEN else values[at] if at < len(values) else plain
        elif len(self.fitted) == width:
            found = dict(enumerate(self.fitted))
        for name, kind in self.kinds.items():
            column = Column(name, "value", "ordinal", kind) if isinstance(kind, tuple) else Column(name, "value", kind)
            found |= dict.fromkeys(find(name, "kinds"), column)
        found |= {place: Column(name, "kept") for name in self.keep for place in find(name, "keep")}
        keys = dict.fromkeys(asked.unit or (), Column(None, "unit"))
        for place, key in (keys | dict.fromkeys(asked.time or (), Column(None, "time"))).items():
            if place >= 0 and not (asked.is_fitted and found.get(place, key).role == "value"):
                found[place] = key
        return found


UNDECLARED = Declarations()


def finder(names: Iterable[Any]) -> Find:
    """Finds the columns of a frame by their names, or those of an array by position. A mapping has the places."""

    def find(name: Any, option: str) -> list[int]:
        by_place = names if isinstance(names, Mapping) else dict(enumerate(names))
        known = list(by_place.values())
        if places := [place for place, own in by_place.items() if np.array_equal(own, name)]:
            return places
        listed = ", ".join(map(shown, known[:_SHOWN])) + ", ..." * (len(known) > _SHOWN)
        raise InputError(f"{option}: there is no column {shown(name)}. Give one of {listed}.")

    return find


def _checked_key(option: str, given: Any) -> tuple[Any, ...] | None:
    if given is True or getattr(given, "shape", None):
        raise InputError(f"{option} must name a column of the data, or list several. False says that there is none.")
    if given is None or given is False:
        return None if given is None else ()
    return tuple(given) if isinstance(given, list) else (given,)


def _checked_kind(name: Any, kind: Any) -> Any:
    if isinstance(kind, str) and kind in _KINDS:
        return kind
    levels = () if isinstance(kind, set | Mapping) else tuple(as_list(kind))
    levels = tuple(level.item() if isinstance(level, np.generic) else level for level in levels)
    are_alike = any(all(isinstance(level, sort) for level in levels) for sort in (str, int | float))
    if not are_alike or not 1 < len(set(levels)) == len(levels):
        raise InputError(
            f"kinds: {kind!r} is no kind for the column {shown(name)}. Give one of {', '.join(_KINDS)}, or list its "
            "levels in order, each once."
        )
    return levels
