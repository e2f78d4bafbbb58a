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

    @staticmethod
    def of(kinds: Any = None, keep: Any = None, not_applicable: Any = None) -> Declarations:
        """The user's options, checked as far as they can be without the data."""
        if not isinstance(kinds, Mapping | None):
            raise InputError(f'kinds must give a kind by column, such as {{"site": "nominal"}}, not {kinds!r}.')
        checked = {name: _checked_kind(name, kind) for name, kind in (kinds or {}).items()}
        return Declarations(checked, tuple(as_list(keep)), tuple(as_list(not_applicable)))

    @property
    def given(self) -> list[str]:
        """The names of the options that the user has set."""
        return [name for name in ("kinds", "keep", "not_applicable") if getattr(self, name)]

    @property
    def rules(self) -> dict[str, Any]:
        """As `TypedTable.of` takes them."""
        return {"models_labels": self.models_labels, "is_fitted": bool(self.fitted)}

    def after(self, earlier: Declarations) -> Declarations:
        """These, together with those made when a file was read."""
        kinds, marks = {**earlier.kinds, **self.kinds}, earlier.not_applicable + self.not_applicable
        return replace(self, kinds=kinds, keep=earlier.keep + self.keep, not_applicable=marks)

    def by_place(self, names: Labels | None, width: int, find: Find) -> dict[int, Column]:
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
        return found | {place: Column(name, "kept") for name in self.keep for place in find(name, "keep")}


UNDECLARED = Declarations()


def finder(names: Iterable[Any]) -> Find:
    """Finds the columns of a frame by their names, or those of an array by their positions."""

    def find(name: Any, option: str) -> list[int]:
        known = list(names)
        if places := [place for place, own in enumerate(known) if np.array_equal(own, name)]:
            return places
        listed = ", ".join(map(shown, known[:_SHOWN])) + ", ..." * (len(known) > _SHOWN)
        raise InputError(f"{option}: there is no column {shown(name)}. Give one of {listed}.")

    return find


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
