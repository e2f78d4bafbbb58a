"""The migration from version 1 of the model file, which named its parts after release 0.1's classes."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from rankfill.data.entries import Array
from rankfill.methods.time.model import TimeView
from rankfill.methods.time.seasons import Seasons
from rankfill.methods.time.series import Series
from rankfill.store import parts

# Each kind of version 2 that differs only in its names, and in constants that release 0.1 kept in its code.
_RENAMED: dict[str, tuple[str, dict[str, str], dict[str, Any]]] = {
    "Saved": ("model", {"fitted": "fit", "seen": "observed"}, {"gaps": None, "errors": None}),
    "Summary": ("summary", {}, {"skipped": 0, "gaps_left": (), "kinds": (), "limits": (), "unpredicted": ()}),
    "Fitted": ("fit", {"fit": "solution"}, {"columns": (), "not_applicable": (), "gap_words": ()}),
    "Fit": ("solution", {"n_iter": "iterations"}, {}),
    "StoredLabels": ("labels", {}, {}),
    "Seen": ("observed cells", {}, {}),
    "Calibration": ("calibration", {}, {"line_prior": 10.0, "tail_freedom": 3, "few": 30}),
    "Numeric": ("numeric feature", {}, {"reach": 5.0}),
    "Categorical": ("categorical feature", {}, {}),
    "Pipeline": ("pipeline", {"core": "view"}, {"support": None}),
    "Units": ("units", {"floor": "log_floor"}, {"bend": None}),
    "Noise": ("noise", {"grain": "dead_zone"}, {}),
    "RowPriors": ("row priors", {"given": "standardiser"}, {}),
    "Given": ("standardiser", {}, {"reach": 50.0}),
    "Pattern": ("pattern features", {"given": "standardiser"}, {}),
    "RefinedTable": ("row view", {"inner": "factors"}, {}),
    "RowModel": ("row model", {}, {}),
    "SolvedRows": ("solved rows", {}, {}),
    "PointModel": ("point estimate", {"scaled": "low_rank"}, {}),
    "LowRank": ("low rank", {}, {}),
}
_STENCIL = 2.0 * 3.0 ** np.arange(6), np.array([-14, -6, -3, -2, -1, 1, 2, 3, 6, 14])
_PATH = re.compile(r"^Read .* as (?=a (wide table|long table|sparse matrix))", re.DOTALL)


def _posterior(table: Array, notes: Array, width: int, full: bool) -> Any:
    """The table held each line's means and then its covariances, from a multiple of 16."""
    covariances = table[:, -(-width // 16) * 16 :][:, : width * (width + 1) // 2 if full else width]
    fields = {"means": table[:, :width], "covariances": covariances, "leverage_and_precision": notes}
    return parts.build("posterior", fields)


_REBUILT: dict[str, Callable[..., Any]] = {
    "Posterior": _posterior,
    "Seasons": Seasons,
    "Series": lambda **fields: Series(**fields, stencil=_STENCIL),
    "OrderedRows": lambda **fields: TimeView(**fields, sharpness=2),
}


def build(kind: str, fields: dict[str, Any]) -> Any:
    """Today's object for a part of version 1."""
    if kind in _REBUILT:
        return _REBUILT[kind](**fields)
    if kind in ("Fitted", "Summary"):
        fields["notes"] = tuple(_PATH.sub("Read as ", note) for note in fields["notes"])
    kind, names, constants = _RENAMED.get(kind, (kind.lower(), {}, {}))
    return parts.build(kind, {names.get(name, name): value for name, value in fields.items()} | constants)
