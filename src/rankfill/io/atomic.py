"""Write a file or a folder whole or not at all, and never over an input."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rankfill.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path with the same ending. It takes the place of `path` only if the block finishes."""
    target = Path(path).resolve()
    scratch = _scratch_beside(target)
    try:
        scratch.touch()
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder. It takes the place of `path` only if the block finishes."""
    target = path.resolve()
    scratch = _scratch_beside(target)
    scratch.mkdir()
    try:
        yield scratch
        if target.exists():
            target.rmdir()
        scratch.rename(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def refuse_input(path: str | os.PathLike[str], source: str) -> None:
    """Stop if `path` is the file that the data was read from, under any name."""
    if os.path.isfile(source) and os.path.exists(path) and os.path.samefile(path, source):
        raise InputError(f"{path} is the input, and is never written over. Choose another name.")


def check_target(path: str | os.PathLike[str], source: str | None) -> None:
    """Before any work is done, refuse a place that cannot be written to, or the file that the data came from."""
    if os.path.isdir(path) or not os.access(os.path.dirname(os.path.abspath(path)), os.W_OK):
        raise InputError(f"{path} cannot be written. Name a file in a folder that exists, and that you may write to.")
    if source:
        refuse_input(path, source)


def _scratch_beside(target: Path) -> Path:
    """In the same folder, because a rename is atomic only within one file system."""
    return target.with_name(f".{secrets.token_hex(4)}.{target.name}")
