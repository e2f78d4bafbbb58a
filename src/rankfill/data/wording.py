"""Numbers and tables as people read them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

TEXT_WIDTH = 100  # characters in a line of prose

_PLAIN_SIZES = (1e-4, 1e15)  # outside these, a number is written with an exponent
_MAX_DIGITS = 15
_NAMED = 8  # names in a list, before "and 5 more"


def number(value: float | None, digits: int = 3) -> str:
    """To `digits` significant figures, but never with whole units rounded away. None and NaN are a dash."""
    if value is None or math.isnan(value):
        return "-"
    if value == 0:
        return "0"
    if not _PLAIN_SIZES[0] <= abs(value) < _PLAIN_SIZES[1]:
        return f"{value:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    return f"{value:,.{decimals}f}"


def distinct_numbers(values: Sequence[float], digits: int = 3) -> list[str]:
    """With as many figures as it takes to tell neighbours apart, and no trailing zeros."""
    with np.errstate(over="ignore"):
        steps = np.abs(np.diff(values))
    if (steps > 0).any():
        hidden = math.log10(np.abs(values).max()) - math.log10(min(steps[steps > 0].min(), np.finfo(float).max))
        digits = min(max(digits, math.ceil(hidden) + 2), _MAX_DIGITS)
    texts = (number(value, digits) for value in values)
    return [text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text for text in texts]


def percent(share: float | None) -> str:
    """A share that is not quite all, or not quite none, never reads as 100% or 0%."""
    if share is None or math.isnan(share):
        return "-"
    if 0.9995 <= share < 1:
        return "over 99.9%"
    if 0 < abs(share) < 0.1:
        return number(100 * share, 2) + "%"
    return f"{share:.1%}" if 0.99 < share < 1 else f"{share:.0%}"


def counted(number: int, noun: str) -> str:
    """Such as "1 row" or "2,000 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    """The first few names in quotes, and how many more there are."""
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(f'"{name}"' for name in names[:_NAMED]) + more


def text_table(lines: Sequence[Sequence[str]]) -> str:
    """Aligned columns: the first to the left, and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip() for name, *cells in lines)


def plain_label(label: Any) -> int | float | str:
    """A label in one of JSON's types."""
    if isinstance(label, np.datetime64):
        return str(np.datetime_as_string(label, "auto")).replace("T", " ")
    label = label.item() if isinstance(label, np.number) else label
    return label if isinstance(label, int) or (isinstance(label, float) and math.isfinite(label)) else str(label)
