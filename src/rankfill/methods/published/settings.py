"""Checks on the settings of the published methods. None always passes: it leaves the choice to the fit."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from rankfill.data.checks import is_count
from rankfill.errors import InputError


def refuse(method: Any, name: str, cause: str) -> NoReturn:
    """Raise the error for one setting."""
    raise InputError(f"{type(method).__name__}({name}={getattr(method, name)!r}): {cause}")


def check_positive(method: Any, *names: str) -> None:
    """Each named setting is a finite number above zero."""
    for name in names:
        value = getattr(method, name)
        if value is not None and not _is_positive(value):
            refuse(method, name, f"{name} must be a finite number above 0. Give one, or leave it unset.")


def check_schedule(method: Any, *names: str) -> None:
    """Each named setting is a finite number above zero, or a list of them."""
    for name in names:
        value = getattr(method, name)
        if not (isinstance(value, tuple | list) and value and all(map(_is_positive, value))):
            check_positive(method, name)


def _is_positive(value: Any) -> bool:
    return isinstance(value, Real) and 0 < float(value) < math.inf


def check_count(method: Any, name: str) -> None:
    """The named setting is a whole number from 1."""
    value = getattr(method, name)
    if value is not None and not is_count(value):
        refuse(method, name, f"{name} must be a whole number from 1. Give one, or leave it unset.")


def check_center(method: Any) -> None:
    """`center` is true, false or unset."""
    if not isinstance(method.center, bool | np.bool_ | None):
        refuse(method, "center", "center must be True or False. Leave it unset for held-out cells to decide.")


def settled(method: Any, details: Mapping[str, Any]) -> Any:
    """The method with each setting that it left to the fit as the fit chose it."""
    unset = [name for name in ("penalty", "center") if getattr(method, name, False) is None and name in details]
    return replace(method, **{name: details[name] for name in unset})
