"""Predictions for a list of cells that is too long for one machine, written as Parquet by the workers."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rankfill.atomic import new_folder
from rankfill.cluster.connection import open_session
from rankfill.errors import InputError

if TYPE_CHECKING:
    from rankfill.completion import Completion


@dataclass(frozen=True)
class Written:
    """How many cells were predicted, and how many of them have a label that the fit never saw."""

    cells: int
    unseen: int


def write_predictions(fit: Completion, cells: Any, output: str | os.PathLike[str], client: Any = None) -> Written:
    """Have the workers predict some cells, and write them to a new folder of Parquet files.

    `cells` is a Dask DataFrame, a Parquet path or `Parquet`; its first two columns are the row and the column. The
    files hold those two and `prediction`, one line for each line asked for, and sort by name into the same order.
    The workers and the client must all see `output` at the same path. It appears whole or not at all.
    """
    check_output(output)
    session = open_session(client)
    from rankfill.cluster.predicting import predict_into

    with new_folder(Path(output)) as scratch:
        return Written(*predict_into(scratch, fit.fitted, cells, session))


def check_output(folder: str | os.PathLike[str]) -> None:
    """Refuse a place for predictions that holds something already, or that lies in no folder."""
    path = Path(folder).resolve()
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{folder} exists, and predictions go to a new or empty folder. Remove it, or choose another.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"{folder} cannot be made, as {path.parent} is no folder to write to. Choose another place.")
