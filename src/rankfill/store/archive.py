"""A tree of values in one file: a zip of named `.npy` arrays, one of which is a versioned JSON header. No pickle.

In the header an array is `{"array": name}`, a mapping `{"dict": ...}`, and a part `{"record": kind, "fields": ...}`.
"""

from __future__ import annotations

import json
import os
import zipfile
import zlib
from collections.abc import Callable, Mapping
from tokenize import TokenError
from typing import Any

import numpy as np

from rankfill._version import __version__
from rankfill.data.entries import Array
from rankfill.errors import InputError
from rankfill.io.atomic import replacing

FORMAT = "rankfill"
VERSION = 2  # once it is released, any change to `parts.PARTS` needs the next, and a migration
Describe = Callable[[Any], tuple[str, Mapping[str, Any]]]  # from an object to its kind and its fields
Build = Callable[[str, dict[str, Any]], Any]  # and back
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


def flatten(value: Any, describe: Describe, arrays: dict[str, Array], name: str = "") -> Any:
    """Describe `value` in JSON's types, and move its arrays into `arrays`, each named by its place in the tree."""

    def within(items: Mapping[Any, Any]) -> dict[Any, Any]:
        return {key: flatten(item, describe, arrays, f"{name}.{key}".lstrip(".")) for key, item in items.items()}

    if isinstance(value, np.ndarray):
        name = next((known for known, array in arrays.items() if array is value), name)
        arrays[name] = value
        return {"array": name}
    if value is None or isinstance(value, int | float | str | np.generic):
        return value.item() if isinstance(value, np.generic) else value
    if isinstance(value, tuple | list):
        return list(within(dict(enumerate(value))).values())
    if isinstance(value, Mapping):
        return {"dict": within(value)}
    kind, fields = describe(value)
    return {"record": kind, "fields": within(fields)}


def _restore(described: Any, build: Build, arrays: Mapping[str, Array]) -> Any:
    if isinstance(described, list):
        return tuple(_restore(item, build, arrays) for item in described)
    if not isinstance(described, dict):
        return described
    if "array" in described:
        return arrays[described["array"]]
    kind = described.get("record")
    items = {key: _restore(item, build, arrays) for key, item in described["fields" if kind else "dict"].items()}
    return build(kind, items) if kind else items


def write_archive(path: str | os.PathLike[str], value: Any, describe: Describe) -> None:
    """Write a tree, whole or not at all."""
    arrays: dict[str, Any] = {}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "value": flatten(value, describe, arrays),
    }
    header["arrays"] = {name: _outline(array) for name, array in arrays.items()}
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def read_archive(path: str | os.PathLike[str], builders: Mapping[int, Build]) -> Any:
    """The tree in a file, by its version's builder. A missing, damaged, foreign or newer file is an `InputError`."""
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
        return _restore(header["value"], builders[header["version"]], arrays)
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
