"""Write a model in the current version of the format, and read one in any."""

from __future__ import annotations

import os

from rankfill.errors import InputError
from rankfill.result.fitted import Saved
from rankfill.store import parts, version1
from rankfill.store.archive import VERSION, read_archive, write_archive


def write(path: str | os.PathLike[str], saved: Saved) -> None:
    """Write a model, whole or not at all."""
    write_archive(path, saved, parts.describe)


def read(path: str | os.PathLike[str]) -> Saved:
    """The model in a file. A missing, damaged, foreign or newer file is an `InputError`."""
    saved = read_archive(path, {1: version1.build, VERSION: parts.build})
    if not isinstance(saved, Saved):
        raise InputError(f"{path} is a rankfill file, but not a model. Give a file that save() or --model wrote.")
    return saved
