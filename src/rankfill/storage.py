"""What a model file holds."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from rankfill.archive import read_record, write_record
from rankfill.atomic import refuse_input
from rankfill.dataset import Dataset
from rankfill.entries import COLS, ROWS
from rankfill.errors import InputError
from rankfill.records import record
from rankfill.results.fitted import Fitted
from rankfill.results.intervals import Calibration
from rankfill.results.ranking import Seen
from rankfill.results.stored_labels import StoredLabels
from rankfill.results.summary import Summary


@record
@dataclass(frozen=True, eq=False)
class Saved:
    """All that a model file holds."""

    fitted: Fitted
    calibration: Calibration
    seen: Seen
    summary: Summary

    def calibrated(self) -> tuple[Calibration, tuple[()]]:
        """The calibration, without the cells that it was made on."""
        return self.calibration, ()


def is_plain(value: Any) -> bool:
    """Whether a value is a number, a text, None, or a sequence of such."""
    if isinstance(value, tuple | list):
        return all(map(is_plain, value))
    return value is None or isinstance(value, int | float | str | np.number | np.bool_)


def check_target(path: str | os.PathLike[str], source: Dataset | Saved) -> None:
    """Before any work is done, refuse a place that cannot be written to, or the file that the data came from."""
    if os.path.isdir(path) or not os.access(os.path.dirname(os.path.abspath(path)), os.W_OK):
        raise InputError(f"{path} cannot be written. Name a file in a folder that exists, and that you may write to.")
    if isinstance(source, Dataset) and source.container and source.container.path:
        refuse_input(path, source.container.path)


def write(path: str | os.PathLike[str], saved: Saved) -> None:
    """Write a model, whole or not at all."""
    write_record(path, _with_labels(saved, StoredLabels.of))


def read(path: str | os.PathLike[str]) -> Saved:
    """The model in a file. A missing, damaged, foreign or newer file is an `InputError`."""
    saved = read_record(path)
    if not isinstance(saved, Saved):
        raise InputError(f"{path} is a rankfill file, but not a model. Give a file that save() or --model wrote.")
    return _with_labels(saved, StoredLabels.labels)


def _with_labels(saved: Saved, convert: Callable[[Any], Any]) -> Saved:
    """The same model, with each set of labels in its other form."""
    converted = cache(lambda labels: None if labels is None else convert(labels))
    fitted, features = saved.fitted, saved.fitted.row_features
    features = features and replace(features, labels=converted(features.labels))
    labels = converted(fitted.labels[ROWS]), converted(fitted.labels[COLS])
    return replace(saved, fitted=replace(fitted, labels=labels, row_features=features))
