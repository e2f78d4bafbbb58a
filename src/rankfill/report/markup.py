"""HTML and SVG from function calls. Text is escaped unless one of these calls made it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from rankfill.data.wording import plain_label

_VOID = ("meta",)  # elements with no closing tag
_LONGEST_LABEL = 60  # characters


class Markup(str):
    """Text that is already safe to put in a page."""


def joined(parts: Iterable[object]) -> Markup:
    """The parts one after another, with None left out."""
    return Markup(
        "".join(part if isinstance(part, Markup) else escape(str(part)) for part in parts if part is not None)
    )


def tag(element: str, *children: object, **attributes: object) -> Markup:
    """An element, named with its classes as in `"p.note"`. In an attribute's name, `_` stands for `-`."""
    name, *classes = element.split(".")
    attributes = {"class": " ".join(classes), **attributes} if classes else attributes
    written = "".join(
        f' {key.replace("_", "-")}="{escape(f"{value:.1f}" if isinstance(value, float) else str(value))}"'
        for key, value in attributes.items()
    )
    return Markup(f"<{name}{written}>" + ("" if name in _VOID else f"{joined(children)}</{name}>"))


def label_text(label: Any, longest: int = _LONGEST_LABEL) -> str:
    """A label on one line, with its middle cut out if it is long: labels often differ only at the end."""
    text = " ".join(str(plain_label(label)).split())
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[-((longest - 1) // 2) :]}"


def table(header: Sequence[str], lines: Iterable[Sequence[object]], text_columns: int = 1) -> Markup:
    """A table whose first columns are text and whose others are figures."""

    def line(element: str, cells: Sequence[object]) -> Markup:
        return tag("tr", *(tag(element + ".figure" * (i >= text_columns), cell) for i, cell in enumerate(cells)))

    head = tag("thead", line("th", header)) if header else None
    return tag("div.scroll", tag("table", head, tag("tbody", *(line("td", cells) for cells in lines))))


def figure(title: str, body: Markup, caption: str | None = None) -> Markup:
    """A picture under its title, with a note on how to read it."""
    return tag("figure", tag("h3", title), body, tag("figcaption", caption) if caption else None)


def section(name: str, title: str, *children: object) -> Markup:
    """One part of the page, which `#name` links to."""
    return tag("section", tag("h2", title), *children, id=name)


def bars(lines: Iterable[tuple[str, float, str, bool]]) -> Markup:
    """Horizontal bars. Each line is a name, a length from 0 to 1, the figure to print, and whether it stands out."""
    parts = []
    for name, length, text, stands_out in lines:
        bar = tag("i.strong" if stands_out else "i", style=f"width:{100 * length:.1f}%")
        parts += [tag("span", name), tag("span.track", bar), tag("span.figure", text)]
    return tag("div.bars", *parts)
