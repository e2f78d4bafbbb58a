"""Small SVG charts on a pair of axes. Their colours come from the page's style sheet."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.wording import distinct_numbers
from rankfill.report.markup import Markup, joined, tag

WIDTH, HEIGHT = 440, 290
_TOP, _RIGHT, _BOTTOM = 8, WIDTH - 14, HEIGHT - 42
_CHARACTER = 6.6  # the width of a tick's digit
_TICK_CHARACTERS = 40  # on one axis, with the spaces between


@dataclass(frozen=True)
class Axis:
    """A range, its title, and the places and texts of its ticks."""

    low: float
    high: float
    title: str
    ticks: dict[float, str]

    @classmethod
    def linear(cls, low: float, high: float, title: str, unit: str = "") -> Axis:
        """With ticks at round numbers: as many as have room."""
        if high - low <= 1e-12 * abs(high):
            low, high = low - (abs(low) or 1) / 2, high + (abs(high) or 1) / 2
        for most in (7, 4, 2):
            places = _round_numbers(low, high, most)
            texts = [text + unit for text in distinct_numbers(places)]
            if sum(len(text) + 1 for text in texts) <= _TICK_CHARACTERS:
                break
        return cls(low, high, title, dict(zip(places, texts, strict=True)))

    @classmethod
    def decades(cls, low: float, high: float, title: str) -> Axis:
        """For logarithms to base ten, with ticks that name the values themselves."""
        multiples = (1, 2, 5) if high - low < 2 else (1,)
        powers = range(math.floor(low), math.ceil(high) + 1, 1 + int(high - low) // 6)
        values = [m * 10.0**power for power in powers for m in multiples if low <= power + math.log10(m) <= high]
        return cls(low, max(high, low + 0.1), title, {math.log10(v): distinct_numbers([v])[0] for v in values})

    def shares(self, values: Array | float) -> Array:
        """How far along the axis each value lies, from 0 to 1. Values beyond it stop at its ends."""
        return (np.clip(values, self.low, self.high) - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Chart:
    """Its methods turn data into marks, and `draw` puts marks on the axes. `style` is a class of the style sheet."""

    x: Axis
    y: Axis

    def dots(self, xs: Array, ys: Array, style: str) -> Markup:
        """Each is an element of its own, so that crowds grow darker."""
        places = zip(self._across(xs).tolist(), self._down(ys).tolist(), strict=True)
        return tag(f"g.{style}", *(tag("circle", cx=x, cy=y, r=2) for x, y in places))

    def line(self, xs: Array, ys: Array, style: str) -> Markup:
        places = zip(self._across(xs), self._down(ys), strict=True)
        return tag(f"polyline.{style}", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in places))

    def columns(self, middles: Array, heights: Array, width: float, style: str) -> Markup:
        """Upright bars of one width."""
        edges = zip(
            self._across(middles - width / 2), self._across(middles + width / 2), self._down(heights), strict=True
        )
        path = "".join(f"M{left:.1f} {_BOTTOM}V{top:.1f}H{right:.1f}V{_BOTTOM}z" for left, right, top in edges)
        return tag(f"path.{style}", d=path)

    def draw(self, description: str, *marks: Markup | None) -> Markup:
        """The whole picture. `description` is for those who cannot see it."""
        return picture(description, HEIGHT, self._axes(), *marks)

    @property
    def _left(self) -> float:
        return 28 + _CHARACTER * max(map(len, self.y.ticks.values()), default=0)

    def _across(self, values: Array | float) -> Array:
        return self._left + (_RIGHT - self._left) * self.x.shares(values)

    def _down(self, values: Array | float) -> Array:
        return _BOTTOM - (_BOTTOM - _TOP) * self.y.shares(values)

    def _axes(self) -> Markup:
        parts = []
        for place, text in self.y.ticks.items():
            y = float(self._down(place))
            parts.append(tag("line.grid", x1=self._left, x2=_RIGHT, y1=y, y2=y))
            parts.append(tag("text", text, x=self._left - 6, y=y + 4, text_anchor="end"))
        for place, text in self.x.ticks.items():
            x = float(self._across(place))
            parts.append(tag("line.axis", x1=x, x2=x, y1=_BOTTOM, y2=_BOTTOM + 4))
            inside = min(x, WIDTH - _CHARACTER * len(text) / 2)
            parts.append(tag("text", text, x=inside, y=_BOTTOM + 17, text_anchor="middle"))
        parts.append(tag("line.axis", x1=self._left, x2=_RIGHT, y1=_BOTTOM, y2=_BOTTOM))
        parts.append(tag("text.title", self.x.title, x=(self._left + _RIGHT) / 2, y=HEIGHT - 5))
        parts.append(tag("text.title", self.y.title, transform=f"translate(11 {(_TOP + _BOTTOM) // 2}) rotate(-90)"))
        return joined(parts)


def picture(description: str, height: float, *marks: Markup | None) -> Markup:
    """An SVG element that takes the width of its place."""
    return tag("svg", *marks, viewBox=f"0 0 {WIDTH} {height:.0f}", role="img", aria_label=description)


def _round_numbers(low: float, high: float, most: int) -> list[float]:
    power = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(power * multiple for multiple in (1, 2, 5, 10, 20) if (high - low) / (power * multiple) <= most)
    return [step * index for index in range(math.ceil(low / step), math.floor(high / step) + 1)]
