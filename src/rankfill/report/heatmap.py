"""A grid of cells as a picture, with some of its rows and columns named."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rankfill.data.entries import COLS, ROWS, Array
from rankfill.data.labels import Labels
from rankfill.data.observations import named
from rankfill.report.chart import WIDTH, picture
from rankfill.report.markup import Markup, joined, label_text, tag
from rankfill.report.raster import LEVELS, image_uri

Writer = Callable[[float, int], str]  # from a value, and its column in the grid

_TALLEST, _TALLEST_CELL = 290, 28
_NAME_LENGTH, _NAME_SPACING, _CHARACTER = 19, 17, 6.2  # characters; the room that a name needs across and along it
_SLANT = 0.71  # column names that have no room stand at 45 degrees
_SMALLEST_RING = 6.0
_DARK = 0.55  # the level from which white text reads better


@dataclass(frozen=True)
class Heatmap:
    """The layout for grids whose rows and columns have these names."""

    row_names: Sequence[str]
    col_names: Sequence[str]

    @classmethod
    def of(cls, lines: tuple[Array, Array], labels: tuple[Labels | None, Labels | None]) -> Heatmap:
        """For the rows and columns at these positions."""
        rows, cols = ([label_text(name, _NAME_LENGTH) for name in named(lines[a], labels[a])] for a in (ROWS, COLS))
        return cls(rows, cols)

    def draw(self, description: str, levels: Array, ramp: Sequence[str], *marks: Markup | None) -> Markup:
        """`levels` run from 0 to 1 along the ramp of colours, and NaN leaves a cell blank."""
        height = self._height + 18 + (0 if self._is_upright else _SLANT * _length(self.col_names))
        frame = tag("rect.frame", **self._box)
        return picture(description, height, self._image(levels, ramp), *marks, frame, *self._names())

    def labels(self, codes: Array) -> Markup | None:
        """A colour for each level, over the cells whose code is not NaN."""
        return None if np.isnan(codes).all() else self._image(codes % len(LEVELS) / (len(LEVELS) - 1), LEVELS)

    def figures(self, values: Array, write: Writer, levels: Array, is_fill: Array) -> Markup | None:
        """Each cell's value, with the fills in bold. None unless every cell has room."""
        if values.shape[ROWS] * _NAME_SPACING > self._height or values.shape[COLS] * _NAME_SPACING > self._width:
            return None
        texts = {(i, j): write(values[i, j], j) for i, j in np.argwhere(~np.isnan(values))}
        if (_length([*texts.values(), ""]) + 4) * len(self.col_names) > self._width:
            return None
        marks = []
        for (i, j), text in texts.items():
            style = "text.cell" + ".light" * bool(levels[i, j] > _DARK) + ".fill" * bool(is_fill[i, j])
            marks.append(tag(style, text, x=self._x(j), y=self._y(i) + 4))
        return joined(marks)

    def rings(self, rows: Array, cols: Array) -> Markup:
        """A mark round each of these cells of the grid."""
        width = max(self._width / len(self.col_names), _SMALLEST_RING)
        height = max(self._height / len(self.row_names), _SMALLEST_RING)
        corners = ((self._x(j) - width / 2, self._y(i) - height / 2) for i, j in zip(rows, cols, strict=True))
        return tag("g.rings", *(tag("rect", x=x, y=y, width=width, height=height, rx=2) for x, y in corners))

    def _image(self, levels: Array, ramp: Sequence[str]) -> Markup:
        return tag("image", href=image_uri(levels, ramp), preserveAspectRatio="none", **self._box)

    @property
    def _box(self) -> dict[str, float]:
        return {"x": self._left, "y": 1, "width": self._width, "height": self._height}

    @property
    def _is_upright(self) -> bool:
        return (_length(self.col_names) + 4) * len(self.col_names) <= self._width

    @property
    def _left(self) -> float:
        return 8 + max(_length(self.row_names), _SLANT * _length(self.col_names[:1]))

    @property
    def _width(self) -> float:
        return WIDTH - 6 - self._left

    @property
    def _height(self) -> float:
        return min(_TALLEST, _TALLEST_CELL * len(self.row_names))

    def _x(self, col: int) -> float:
        return float(self._left + (col + 0.5) * self._width / len(self.col_names))

    def _y(self, row: int) -> float:
        return float(1 + (row + 0.5) * self._height / len(self.row_names))

    def _names(self) -> Iterator[Markup]:
        for row in _spaced(len(self.row_names), self._height):
            yield tag("text.name", self.row_names[row], x=self._left - 5, y=max(self._y(row) + 3.5, 9.0))
        if self._is_upright:
            yield from (
                tag("text.name.upright", name, x=self._x(j), y=self._height + 14.0)
                for j, name in enumerate(self.col_names)
            )
            return
        for col in _spaced(len(self.col_names), self._width):
            place = f"translate({self._x(col) + 3:.1f} {self._height + 11:.1f}) rotate(-45)"
            yield tag("text.name", self.col_names[col], transform=place)


def legend(ramp: Sequence[str] | None, ends: Sequence[str], *keys: tuple[str, str]) -> Markup:
    """The ramp between the words for its `ends`, then each key: a class of the style sheet, and its meaning."""
    strip = tag("i.ramp", style=f"background:linear-gradient(to right,{','.join(ramp or ())})")
    return tag(
        "p.legend",
        tag("span", ends[0], strip, ends[1]) if ramp else None,
        *(tag("span", tag(f"i.{style}"), text) for style, text in keys),
    )


def _length(names: Sequence[str]) -> float:
    return _CHARACTER * max(map(len, names))


def _spaced(count: int, room: float) -> range:
    return range(0, count, math.ceil(count * _NAME_SPACING / room))
