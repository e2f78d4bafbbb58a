"""How a text file is written: its encoding and its delimiter."""

from __future__ import annotations

import codecs
import re

import numpy as np

from rankfill.errors import InputError
from rankfill.io.files.source import Source

_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
_MARKS = {codecs.BOM_UTF8: "utf_8", codecs.BOM_UTF16_LE: "utf_16_le", codecs.BOM_UTF16_BE: "utf_16_be"}
DOUBLE_COLON = "\x1f"  # stands in for "::", because the parsers take one character
_DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", DOUBLE_COLON: '"::"', "|": '"|"', " ": "spaces"}
_FEWEST_LINES = 3  # that hold a delimiter. In fewer, it is part of a title or of a name
_SAMPLE_BYTES, _SAMPLE_LINES = 2**15, 60  # shown to the dialect detector, which is slow


def decoded(source: Source, encoding: str | None) -> tuple[bytes, str, bytes]:
    """The text as UTF-8, the codec that writes it back, and its byte-order mark."""
    is_ascii = source.data.isascii()
    encoding = encoding or _detected_encoding(source.data[:_SAMPLE_BYTES] if is_ascii else source.data)
    try:
        encoding = codecs.lookup(encoding).name.replace("-", "_").removesuffix("_sig")
        mark = next((mark for mark, codec in _MARKS.items() if source.data.startswith(mark) and encoding in codec), b"")
        encoding, data = _MARKS.get(mark, encoding), source.data[len(mark) :]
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
    matches = from_bytes(data, cp_isolation=list(_ENCODINGS), threshold=np.inf, preemptive_behaviour=False)
    possible = {name for match in matches for name in match.could_be_from_charset}
    return next((name for name in _ENCODINGS if name in possible), "utf_8")


def detected_delimiter(lines: list[str]) -> str:
    """The detector chooses among the delimiters that several lines hold. Most files leave it no choice."""
    lines = [line.replace("::", DOUBLE_COLON).replace("\0", "") for line in lines]
    counts = {delimiter: sum(delimiter in line for line in lines) for delimiter in _DELIMITERS}
    if 2 * max(counts["\t"], counts[";"]) > len(lines):  # beside these, spaces only part words
        del counts[" "]
    common = [delimiter for delimiter, count in counts.items() if count >= min(_FEWEST_LINES, len(lines) / 2)]
    likeliest = max(common, key=counts.__getitem__, default=",")
    if len(common) < 2:
        return likeliest
    from clevercsv import Detector

    dialect = Detector().detect("\n".join(lines), delimiters=common)
    return (dialect and dialect.delimiter) or likeliest


def is_aligned(lines: list[str]) -> bool:
    """Whether a run of spaces is one delimiter. Where only single spaces give lines of one width, it marks gaps."""
    return len({len(line.split()) for line in lines}) == 1 or len({line.count(" ") for line in lines}) > 1


def sample_lines(data: bytes, titles: int) -> list[str]:
    """Some whole lines that are not empty: those after the first `titles`, as far as the file has enough."""
    lines = data[:_SAMPLE_BYTES].decode(errors="ignore").splitlines()[: titles + _SAMPLE_LINES]
    if len(data) > _SAMPLE_BYTES and len(lines) > 1:
        lines.pop()  # it may be cut short
    return [line for line in lines if line][-_SAMPLE_LINES:]


def described(encoding: str, delimiter: str) -> str:
    """Such as "UTF-8 text, separated by commas"."""
    name = _ENCODINGS.get(re.sub("_[lb]e$", "", encoding), encoding)
    separators = _DELIMITERS.get(delimiter, f'"{delimiter}"')
    return f"{name} text, separated by {separators}"
