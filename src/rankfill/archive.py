"""A record in one file: a zip of `.npy` arrays, one of which is a versioned JSON header. It holds no pickle."""

from __future__ import annotations

import json
import os
import zipfile
import zlib
from tokenize import TokenError
from typing import Any

import numpy as np

from rankfill.atomic import replacing
from rankfill.entries import Array
from rankfill.errors import InputError
from rankfill.records import flatten, restore
from rankfill.version import __version__

FORMAT = "rankfill"
VERSION = 1  # raise it with any change to a record's name or fields, and keep the older versions readable
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    TypeError,
    ValueError,
    AttributeError,
    RuntimeError,
    OSError,
)


def write_record(path: str | os.PathLike[str], value: Any) -> None:
    """Write a record, whole or not at all."""
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__, "value": flatten(value, arrays)}
    header["arrays"] = {name: _outline(array) for name, array in arrays.items()}
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def read_record(path: str | os.PathLike[str]) -> Any:
    """The record in a file. A missing, damaged, foreign or newer file is an `InputError`."""
    try:
        file = open(path, "rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}. Check the name.") from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            header = _header(archive, path)
            arrays = {name: _member(archive, name) for name in header["arrays"]}
        if {name: _outline(array) for name, array in arrays.items()} != header["arrays"]:
            raise ValueError("its arrays are not those that its header lists")
        return restore(header["value"], arrays)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged, or is not a rankfill model ({error}). Save the model again.") from None


def _header(archive: zipfile.ZipFile, path: str | os.PathLike[str]) -> dict[str, Any]:
    header = json.loads(_member(archive, "header").tobytes()) if "header.npy" in archive.namelist() else {}
    if header.get("format") != FORMAT:
        raise InputError(f"{path} is not a rankfill model. Give a file that save() or --model wrote.")
    if header["version"] > VERSION:
        raise InputError(
            f"{path} is in format version {header['version']}, from a newer rankfill ({header.get('written_by')}). "
            f"This one reads up to version {VERSION}: upgrade it."
        )
    return dict(header)


def _member(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(f"{name}.npy") as member:
        try:
            array = np.lib.format.read_array(member, allow_pickle=False)
        except (MemoryError, TokenError, SyntaxError, OverflowError) as error:
            raise ValueError(f"{name} has an impossible header") from error
        if member.read(1):  # reaching the end is also what makes zipfile test the checksum
            raise ValueError(f"{name} is longer than it says")
    return array


def _outline(array: Array) -> list[Any]:
    return [array.dtype.str, *array.shape]
