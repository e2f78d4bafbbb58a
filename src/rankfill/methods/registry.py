"""Every method by name."""

from __future__ import annotations

from typing import Any

from rankfill.errors import InputError
from rankfill.methods.default import RobustBayes
from rankfill.methods.pipeline import Method
from rankfill.methods.published.nuclear.bladmc import BLADMC
from rankfill.methods.published.nuclear.dladmc import DLADMC
from rankfill.methods.published.nuclear.ladmc import LADMC
from rankfill.methods.published.nuclear.soft_impute import SoftImpute
from rankfill.methods.published.spectral import Spectral

METHODS: dict[str, Any] = {kind.name: kind for kind in (RobustBayes, Spectral, SoftImpute, LADMC, BLADMC, DLADMC)}


def resolve(method: str | Method | None) -> Method:
    """The settings that a name stands for. Settings pass as they are, and None is the default method."""
    if method is None:
        return RobustBayes()
    if isinstance(method, str) and method in METHODS:
        return METHODS[method]()
    if isinstance(method, str | type) or not (hasattr(method, "fit") and hasattr(method, "name")):
        raise InputError(
            f"method={method!r} is not a method. Give one of {', '.join(METHODS)}, "
            "or settings such as rankfill.SoftImpute(penalty=3)."
        )
    return method
