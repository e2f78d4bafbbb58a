"""A file's bytes, its format and its encoding, within the limits on size."""

from __future__ import annotations

import codecs
import gzip
import io
import math
import os
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rankfill.data.records import record
from rankfill.errors import InputError

MAX_BYTES = 8 * 2**30  # once unpacked. Netflix's 100 million ratings are 2 GB of text
MAX_EXPANSION = 250  # times the packed size. Tables expand 3 to 30 times, and a run of one byte 1,000 times
FREE_BYTES = 256 * 2**20  # any file may expand to this size, however well it packs

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
MATRICES = (".mtx", ".npy", ".npz")
ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
_MARKS = {"\ufeff".encode(codec): codec for codec in ("utf_8", "utf_32_le", "utf_32_be", "utf_16_le", "utf_16_be")}

_BLOCK = 2**24
_GZIP = b"\x1f\x8b"
_SIGNATURES = {b"PAR1": ".parquet", b"\x93NUMPY": ".npy", b"%%MatrixMarket": ".mtx", b"\xd0\xcf\x11\xe0": ".xls"}


@record
class FileBytes:
    """The unpacked bytes of a file, or of standard input."""

    name: str  # for messages
    ending: str  # of its format, such as ".csv"
    data: bytes


def ending_of(path: str | os.PathLike[str]) -> str:
    """The ending that gives a file's format: ".csv" for "Table.CSV.gz"."""
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


def load(path: str | os.PathLike[str]) -> FileBytes:
    """Read a file, or standard input for "-"."""
    is_piped = os.fspath(path) == "-"
    name = "standard input" if is_piped else os.fspath(path)
    try:
        if not is_piped and os.path.getsize(path) > MAX_BYTES:
            raise _too_large(name, MAX_BYTES)
        data = sys.stdin.buffer.read(MAX_BYTES) if is_piped else Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}. Check the name of the file.") from None
    if len(data) >= MAX_BYTES:
        raise _too_large(name, MAX_BYTES)
    if data.startswith(_GZIP):
        data = _unpacked(data, name)
    if not data or data.isspace():
        raise InputError(f"{name} is empty. Export the table again.")
    signed = (ending for signature, ending in _SIGNATURES.items() if data.startswith(signature))
    return FileBytes(name, next(signed, ending_of(path)), data)


def decoded(source: FileBytes, encoding: str | None) -> tuple[bytes, str, bytes]:
    """The text as UTF-8, the codec that writes it back, and its byte-order mark."""
    is_ascii = source.data.isascii()
    marked = next((codec for mark, codec in _MARKS.items() if source.data.startswith(mark)), None)
    encoding = encoding or marked or ("utf_8" if is_ascii else _detected_encoding(source.data))
    try:
        encoding = codecs.lookup(encoding).name.replace("-", "_").removesuffix("_sig")
        mark = next((mark for mark, codec in _MARKS.items() if source.data.startswith(mark) and encoding in codec), b"")
        encoding, data = _MARKS.get(mark, encoding), source.data[len(mark) :]
        if encoding in ("utf_16", "utf_32"):  # these would put a mark before each piece that is written
            encoding += "_be" if data[: 2**10 : 2].count(0) > data[1 : 2**10 : 2].count(0) else "_le"
        data = data if is_ascii and encoding == "utf_8" else data.decode(encoding).encode()
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{source.name} cannot be decoded: {error}. Name its encoding with --encoding.") from None
    if b"\0" in data[:4]:
        raise InputError(
            f"{source.name} is not text, or lacks a byte-order mark. Name its --encoding, such as utf-16le."
        )
    if not data or data.isspace():
        raise InputError(f"{source.name} is empty. Export the table again.")
    return data, encoding, mark


def _detected_encoding(data: bytes) -> str:
    from charset_normalizer import from_bytes

    # Tables are not prose, so how tidy the text looks says nothing: the strictest encoding that decodes it wins.
    matches = from_bytes(data, cp_isolation=list(ENCODINGS), threshold=math.inf, preemptive_behaviour=False)
    possible = {name for match in matches for name in match.could_be_from_charset}
    return next((name for name in ENCODINGS if name in possible), "utf_8")


@contextmanager
def parsing(name: str, kind: str) -> Iterator[None]:
    """Report a format library's failure as bad input. Each library raises many types for a damaged file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).strip().rstrip(".")
        raise InputError(f"{name} is damaged, cut short or not {kind}: {cause}. Export it again.") from None


def check_unpacked_size(name: str, size: int, packed: int) -> None:
    """Refuse a file that would expand past the limit."""
    limit = min(MAX_BYTES, max(FREE_BYTES, MAX_EXPANSION * packed))
    if size > limit:
        raise _too_large(name, limit)


def open_archive(source: FileBytes) -> zipfile.ZipFile:
    """The zip archive that a workbook or an .npz file is, once its declared size has been checked."""
    archive = zipfile.ZipFile(io.BytesIO(source.data))
    check_unpacked_size(source.name, sum(member.file_size for member in archive.infolist()), len(source.data))
    return archive


def _unpacked(data: bytes, name: str) -> bytes:
    """The limit applies to the packed bytes consumed so far, so a huge file is refused before it is expanded."""
    packed, unpacked = io.BytesIO(data), io.BytesIO()
    try:
        with gzip.open(packed) as stream:
            while unpacked.write(stream.read(_BLOCK)):
                check_unpacked_size(name, unpacked.tell(), packed.tell())
    except (EOFError, OSError, zlib.error) as error:
        raise InputError(f"{name} is truncated or damaged: {error}. Copy or compress it again.") from None
    return unpacked.getvalue()


def _too_large(name: str, limit: int) -> InputError:
    return InputError(
        f"{name} is past the limit of {limit / 2**20:,.0f} MB unpacked (the most is {MAX_BYTES // 2**30} GB, and "
        f"{MAX_EXPANSION} times the packed size). Unpack it first, or give a folder of Parquet files with --workers."
    )
