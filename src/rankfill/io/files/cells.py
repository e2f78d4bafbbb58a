"""What a cell says: a number, a bound, a gap, or something else."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.data.columns import BOUND_SIGNS
from rankfill.data.entries import MEASURED, Array
from rankfill.data.records import record
from rankfill.errors import InputError
from rankfill.io.files import arrow
from rankfill.io.files.arrow import Cells
from rankfill.io.files.options import Options, as_list

_MISSING_WORDS = (
    "na n/a n.a. n.a nan -nan +nan <na> null none nil missing nd n.d. n/d ? * : - -- --- \u2013 \u2014 . .. ... \\n"
)
_SPREADSHEET_ERRORS = "#n/a #na #div/0! #value! #ref! #name? #num! #null! #spill! #calc! #nv #wert!"
MISSING = frozenset(["", *_MISSING_WORDS.split(), *_SPREADSHEET_ERRORS.split()])

_CURRENCY = "(?:[A-Z]{0,2}[$]|[€£¥₹₩₽₪₺฿]|USD|EUR|GBP|CHF)"
_SIGN = "[-+\u2212]"
_GROUPING = " \u00a0\u202f\u2009'\u2019"  # between thousands, beside the point or comma that is not the decimal mark
_PLAIN = r"^[-+]?(\d+(MARK\d*)?|MARK\d+)([eE][-+]?\d+)?$"
_PROBE = 64  # cells tried before a whole column, because Arrow is slow to fail


class Kind(Enum):
    """The three things that a cell can be."""

    GAP, NUMBER, TEXT = range(3)


class Number(NamedTuple):
    """A cell's value, and how it was dressed."""

    value: float
    censoring: int
    prefix: str  # such as "$"
    suffix: str  # such as " %"
    grouping: str
    decimals: int
    has_exponent: bool


def _pattern(mark: str) -> re.Pattern[str]:
    grouping = _GROUPING + ("," if mark == "." else ".")
    return re.compile(
        rf"(?P<bound>{'|'.join(BOUND_SIGNS)})?\s*(?P<bracket>\()?(?P<sign>{_SIGN})?(?P<prefix>{_CURRENCY}\s?)?"
        rf"(?P<late_sign>(?(sign)|{_SIGN}?))(?=[{mark}]?\d)"
        rf"(?P<whole>[1-9]\d{{0,2}}(?P<grouping>[{grouping}])(?:\d{{3}}(?P=grouping))*\d{{3}}|\d*)"
        rf"(?:[{mark}](?P<fraction>\d*))?(?P<exponent>[eE][-+]?\d+)?(?P<suffix>\s?(?:%|{_CURRENCY}))?(?(bracket)\))"
    )


_PATTERNS = {mark: _pattern(mark) for mark in ".,"}


def read_number(cell: str, decimal: str) -> Number | None:
    """A stripped cell such as "1,200.5", "(€3)", "12%" or "<10". None if it is no number with this decimal mark."""
    found = _PATTERNS[decimal].fullmatch(cell)
    if not found:
        return None
    part = found.groupdict("")
    value = float(f"0{part['whole'].replace(part['grouping'], '')}.{part['fraction']}{part['exponent']}")
    is_negative = part["bracket"] or part["sign"] + part["late_sign"] not in ("", "+")
    dress = part["prefix"], part["suffix"], part["grouping"], len(part["fraction"]), bool(part["exponent"])
    return Number(-value if is_negative else value, BOUND_SIGNS.get(part["bound"], MEASURED), *dress)


@dataclass(frozen=True)
class Missing:
    """What marks a gap."""

    texts: frozenset[str] = MISSING  # in lower case
    numbers: tuple[float, ...] = ()
    all_real: bool = False  # the user has said that no other number is a code

    @staticmethod
    def of(options: Options) -> Missing:
        """The usual spellings, and the user's."""
        given = [part.strip() for item in as_list(options.missing) for part in _listed(str(item).strip())]
        read = {item: read_number(item, options.decimal or ".") or read_number(item, ",") for item in given}
        numbers = {item: found.value for item, found in read.items() if found and found.censoring == MEASURED}
        texts = {item.lower() for item in given if item not in numbers}
        return Missing(MISSING | texts, tuple(numbers.values()), "none" in texts)

    def kind(self, cell: str) -> Kind:
        """What a stripped cell is, with either decimal mark."""
        if cell.lower() in self.texts:
            return Kind.GAP
        return Kind.NUMBER if _readings(cell) != (None, None) else Kind.TEXT


def _listed(item: str) -> list[str]:
    """The numbers in a list such as "-999,-99". "-200,0" is one number, with a decimal comma."""
    parts = item.split(",")
    is_list = _readings(item) == (None, None) and all(read_number(part.strip(), ".") for part in parts)
    return parts if is_list else [item]


@lru_cache(maxsize=2**14)
def _readings(cell: str) -> tuple[Number | None, Number | None]:
    point = read_number(cell, ".")
    return point, point if "." not in cell and "," not in cell else read_number(cell, ",")


def decimal_mark(cells: Iterable[str], usual: str, name: str) -> str:
    """The mark that more of these cells need. "1,234" needs neither: it is settled by `usual`, if that fits it."""
    votes, doubtful = 0, ""
    for cell in cells:
        point, comma = _readings(cell)
        votes += (comma is None) - (point is None)
        if point and comma and point.value != comma.value and not set(cell) & set(usual):
            doubtful = cell
    if votes == 0 and doubtful:
        values = " or ".join(f"{number.value:.15g}" for number in filter(None, _readings(doubtful)))
        raise InputError(f'{name}: "{doubtful}" may be {values}. Name the decimal mark: --decimal . or --decimal ,')
    return "," if votes < 0 else "."


@record
class Parsed:
    """A column read as numbers."""

    values: Array  # NaN for a gap, and for a cell that is no number
    censoring: Array | None = None
    unreadable: Array | None = None  # the rows whose cells are neither numbers nor gaps
    units: frozenset[str] = frozenset()  # its percent and currency signs, and "" if some numbers have none


def parse_column(cells: Cells, decimal: str, missing: Missing) -> Parsed:
    """Read every cell. Arrow takes the plain numbers, and Python each distinct cell that is left."""
    if not arrow.is_text(cells):
        values = arrow.to_numpy(pc.cast(cells, pa.float64(), safe=False))
        values[np.isin(values, [float(cell) for cell in ("inf", "-inf") if cell in missing.texts])] = np.nan
        return Parsed(values)
    cells = arrow.as_text(cells)
    if decimal == "." and _as_floats(cells.slice(0, _PROBE)) is not None and (quick := _as_floats(cells)) is not None:
        return Parsed(quick)
    cells = pc.utf8_trim_whitespace(cells)
    is_plain = pc.match_substring_regex(cells, _PLAIN.replace("MARK", f"[{decimal}]"))
    plain, rest = cells.filter(is_plain), np.flatnonzero(~arrow.to_numpy(is_plain))
    values = np.empty(len(cells))
    plain = plain if decimal == "." else pc.replace_substring(plain, ",", ".")
    values[arrow.to_numpy(is_plain)] = arrow.to_numpy(pc.cast(plain, pa.float64()))
    others = arrow.whole(arrow.take(cells, rest)).dictionary_encode()
    return _with_others(values, rest, others.dictionary.to_pylist(), arrow.to_numpy(others.indices), decimal, missing)


def _as_floats(cells: Cells) -> Array | None:
    """The values, if every cell is a plain number or is empty."""
    lengths = pc.binary_length(cells)
    if len(cells) and pc.min(lengths).as_py() == 0:
        cells = pc.if_else(pc.cast(lengths, pa.bool_()), cells, arrow.text("nan"))
    try:
        values = arrow.to_numpy(pc.cast(cells, pa.float64()))
    except pa.ArrowInvalid:
        return None
    return None if np.isinf(values).any() else values


def _with_others(values: Array, rows: Array, texts: list[str], codes: Array, decimal: str, missing: Missing) -> Parsed:
    """Add the cells that are not plain numbers: `rows[i]` holds `texts[codes[i]]`."""
    is_gap = [cell.lower() in missing.texts for cell in texts]
    numbers = [None if gap else read_number(cell, decimal) for cell, gap in zip(texts, is_gap, strict=True)]
    values[rows] = np.array([number.value if number else np.nan for number in numbers])[codes]
    censoring = np.zeros(len(values), np.int8)
    censoring[rows] = np.array([number.censoring if number else MEASURED for number in numbers], np.int8)[codes]
    unreadable = rows[np.isnan(values[rows]) & ~np.array(is_gap, bool)[codes]]
    units = {(number.prefix + number.suffix).strip() for number in numbers if number and not number.censoring}
    if np.delete(values, rows).any():
        units.add("")
    return Parsed(
        values, censoring if censoring.any() else None, unreadable if len(unreadable) else None, frozenset(units)
    )
