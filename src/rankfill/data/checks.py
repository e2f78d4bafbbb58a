"""Checks on the options of the public calls."""

from __future__ import annotations

import math
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from rankfill.data.limits import Limits
from rankfill.errors import InputError

_TOO_LARGE = 2**62  # leaves room in 64 bits for what is added to a seed


def as_list(given: Any) -> list[Any]:
    """An option that takes one item or several."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def is_count(value: Any, least: int = 1) -> bool:
    """Whether this is a whole number from `least`. True and False are not."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def whole_number(name: str, value: Any, least: int) -> int:
    """An option that counts something."""
    if not is_count(value, least) or value >= _TOO_LARGE:
        raise InputError(f"{name} must be a whole number, at least {least}, not {value!r}.")
    return int(value)


def probability(name: str, value: Any, closed: bool = False) -> float:
    """An option between 0 and 1, which only if `closed` may be either."""
    if not isinstance(value, int | float | np.number) or not (0 <= value <= 1 if closed else 0 < value < 1):
        raise InputError(f"{name} must be a probability between 0 and 1, such as 0.9, not {value!r}.")
    return float(value)


def checked_bounds(bounds: Any, name: str = "bounds") -> Limits:
    """The least and the greatest fill, with infinity for an end that is None."""
    try:
        low, high = bounds
        low, high = -math.inf if low is None else float(low), math.inf if high is None else float(high)
    except (TypeError, ValueError):
        low = high = math.nan
    if not low < high:
        raise InputError(f"{name} must be (low, high) with low below high, and None for no limit, not {bounds!r}.")
    return Limits.between(low, high)
