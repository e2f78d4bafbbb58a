"""What a user may say about a file. Each option overrides a guess."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from rankfill.data.checks import as_list
from rankfill.data.declarations import Declarations
from rankfill.errors import InputError
from rankfill.io.cells import Missing

Choice = str | int | Sequence[str | int] | None  # columns: names, positions from 1, or ranges such as "2-5"

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class Options:
    """How to read a file. On the command line `header_rows` is `--header-rows`, and so on.

    Attributes:
        long: The row, column and value columns of a long table. With no value column, each line is a click.
        weights: The column of a long table that says how many observations each line counts as.
        wide: Read the table as wide although it looks long.
        missing: Further numbers or texts that mark a gap. "none" says that every number is real.
        missing_in: The columns in which the numbers of `missing` mark a gap. By default, all.
        not_applicable: Texts or numbers that mark a cell with no answer to find. Such cells stay as they are.
        kinds: Kinds by column, as in `complete`.
        unit: The columns that say whose a row is, as in `complete`.
        time: Those that say when.
        keep: Columns to leave alone.
        columns: The only columns to use.
        labels: The column that names the rows. By default, the first that passes through.
        transpose: The variables are in the rows. The options that choose columns then choose rows.
        sheet: A workbook's sheet, by name or by position from 1.
        skip: The number of lines above the table.
        header_rows: The number of lines that name the columns.
        footer: The number of lines below the table, empty ones aside.
        delimiter: What separates the cells: one character, "::", "tab" or "space".
        decimal: "." or ",".
        encoding: The name of a text encoding.
    """

    long: Choice = None
    wide: bool = False
    missing: Any = None
    missing_in: Choice = None
    not_applicable: Any = None
    kinds: Any = None
    unit: Choice | bool = None
    time: Choice | bool = None
    keep: Choice = None
    columns: Choice = None
    labels: str | int | None = None
    transpose: bool = False
    sheet: str | int | None = None
    skip: int | None = None
    header_rows: int | None = None
    footer: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    weights: str | int | None = None

    def __post_init__(self) -> None:
        for name in ("skip", "header_rows", "footer"):
            count = getattr(self, name)
            if count is not None and (not isinstance(count, int) or count < 0):
                raise InputError(f"{flag(name)} is {count!r}. Give a number of lines, 0 or more.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f'--decimal is {self.decimal!r}. Give "." or ",".')
        separator = self.separator
        if separator not in (None, "::") and (len(str(separator).encode()) != 1 or str(separator) in '"\r\n'):
            raise InputError(f'--delimiter is {self.delimiter!r}. Give one ASCII character, "::", "tab" or "space".')
        if self.long is not None:
            wide_only = "wide", "keep", "columns", "labels", "transpose", "missing_in", "kinds", "not_applicable"
            self.refuse((*wide_only, "unit", "time"), "a table read with --long")
        else:
            self.refuse(["weights"], "a file read without --long")

    @property
    def separator(self) -> str | None:
        """The delimiter itself, where it was given by name."""
        return None if self.delimiter is None else _DELIMITER_NAMES.get(self.delimiter.lower(), self.delimiter)

    @property
    def declarations(self) -> Declarations:
        """What is said of the columns."""
        return Declarations.of(self.kinds, None, self.not_applicable, self.unit, self.time)

    @property
    def gap_marks(self) -> Missing:
        """What marks a gap."""
        return Missing.of(as_list(self.missing), self.decimal or ".")

    def refuse(self, names: Iterable[str], kind: str) -> None:
        """Stop if any of these options is set, because it would have no effect."""
        for name in names:
            if getattr(self, name) is not None and getattr(self, name) is not False:
                raise InputError(f"{flag(name)} does not apply to {kind}. Leave it out.")


def flag(name: str) -> str:
    """An option as it is typed on the command line."""
    return "--" + name.replace("_", "-")
