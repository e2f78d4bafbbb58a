"""A fit as a web page, and as a summary in a notebook."""

from __future__ import annotations

import os

from rankfill.errors import InputError
from rankfill.execution.threads import serial_blas
from rankfill.io.atomic import replacing
from rankfill.report.markup import tag
from rankfill.report.page import document
from rankfill.report.verdict import key_figures
from rankfill.result.result import Result

__all__ = ["notebook_html", "write_report"]


def write_report(result: Result, path: str | os.PathLike[str], title: str | None = None) -> None:
    """Write one self-contained web page on a fit, whole or not at all."""
    try:
        with replacing(path) as scratch, serial_blas():
            scratch.write_text(document(result, title), "utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"The report cannot be written to {path}: {error.strerror}. Give another path.") from error


def notebook_html(result: Result) -> str:
    """The key figures and the summary. It refits nothing, and takes its colours from the notebook's theme."""
    summary = result.summary()
    figures = (
        tag("div", tag("div", value, style="font-size:1.5em;font-weight:600"), tag("div", meaning, style="opacity:.7"))
        for value, meaning in key_figures(summary)
    )
    return tag(
        "div",
        tag("div", *figures, style="display:flex;flex-wrap:wrap;gap:.5em 2.5em;margin-bottom:.8em"),
        *(tag("div", line) for line in str(summary).split("\n")),
        style="display:inline-block;padding:1em 1.3em;border:1px solid #8886;border-radius:8px;line-height:1.5",
    )
