"""Write a fill as its column's numbers are written."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import mode

import numpy as np

from rankfill.data.columns import BOUND_SIGNS
from rankfill.data.entries import Array
from rankfill.io.files.arrow import spaced
from rankfill.io.files.cells import read_number

_SAMPLE = 2000
_TELLING = 8  # the shortest cells show whether zeros are trimmed, and the longest how thousands are grouped
_STEPS = 10  # rounding steps in a column's spread, at least: rounding then adds under 3% of the spread
_MOST_DIGITS = 14  # significant ones; beyond them a column shows the noise of floating point
_MOST_DECIMALS, _LARGEST = 20, 1e16  # past either, a number needs an exponent


@dataclass(frozen=True)
class Style:
    """How to round and dress a column's fills. Rounding follows the values alone, so every format rounds alike."""

    decimals: int
    has_exponent: bool = False
    shown: int | None = None  # the decimals that every cell is padded to, if they all have as many
    prefix: str = ""
    suffix: str = ""
    grouping: str = ""
    mark: str = "."

    @staticmethod
    def of(values: Array) -> Style:
        """As precise as these values, and enough to tell them apart: a fill among whole ratings has decimals."""
        values = values[~np.isnan(values)]
        values = values[spaced(len(values), _SAMPLE)]
        if not values.any():
            return Style(0)
        size = float(np.median(np.abs(values[values != 0])))
        most = _MOST_DIGITS - 1 - math.floor(math.log10(size))
        if not 10.0**-_MOST_DECIMALS < size < _LARGEST:
            return Style(_MOST_DIGITS - 1, has_exponent=True)
        low, high = np.quantile(values, (0.16, 0.84))
        spread = (high - low) / 2 or float(np.std(np.clip(values, -_LARGEST, _LARGEST)))
        least = max(0, math.ceil(math.log10(_STEPS / spread))) if spread else 0
        values = values[np.abs(values) < _LARGEST]
        noise = 10.0**-_MOST_DIGITS * np.abs(values)
        fits = (places for places in range(least, most) if (np.abs(values.round(places) - values) <= noise).all())
        return Style(next(fits, max(most, 0)))

    def like(self, cells: Iterable[str], mark: str) -> Style:
        """With the signs, separators and padding of these typed cells."""
        cells = sorted({cell for cell in cells if cell[:1] not in BOUND_SIGNS}, key=lambda cell: (len(cell), cell))
        cells = cells[:_TELLING] + cells[_TELLING:][-_TELLING:]
        numbers = [number for cell in cells if (number := read_number(cell, mark))]
        if not numbers:
            return replace(self, mark=mark)
        prefix, suffix = mode((number.prefix, number.suffix) for number in numbers)
        grouping = max(number.grouping for number in numbers)
        places = {number.decimals for number in numbers}
        style = replace(self, prefix=prefix, suffix=suffix, grouping=grouping, mark=mark)
        if all(number.has_exponent for number in numbers):
            return replace(style, decimals=max(*places, 2), has_exponent=True)
        return replace(style, shown=max(*places, self.decimals) if len(places) == 1 and max(places) else None)

    def rounded(self, values: Array) -> Array:
        """The values as they will be written. Adding zero turns -0.0 into 0.0."""
        return values if self.has_exponent else values.round(self.decimals) + 0.0

    def texts(self, values: Array) -> list[str]:
        """The values as cells."""
        places = self.decimals if self.shown is None else self.shown
        form = f"{',' * bool(self.grouping)}.{places}{'e' if self.has_exponent else 'f'}"
        texts = [format(value, form) for value in self.rounded(values).tolist()]
        if self.shown is None and self.decimals and not self.has_exponent:
            texts = [text.rstrip("0").rstrip(".") for text in texts]
        if self.grouping or self.mark != ".":
            marks = str.maketrans({",": self.grouping, ".": self.mark})
            texts = [text.translate(marks) for text in texts]
        if self.prefix or self.suffix:
            texts = ["-" * (text[0] == "-") + self.prefix + text.lstrip("-") + self.suffix for text in texts]
        return texts
