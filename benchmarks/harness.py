"""What every suite shares: its options, a stopwatch, and the way its tables reach the docs."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

DOCS = Path(__file__).resolve().parents[1] / "docs"
BLUE, GREY = "#2563eb", "#6b7280"  # in every plot: our own results, and what they are set beside


@dataclass(frozen=True)
class Bench:
    data: Path  # the folder of public data sets
    repeats: int  # of each timed run
    replicates: int  # of each simulation
    write: bool  # whether tables and plots replace those in docs/

    def time(self, work: Callable[[], Any], repeats: int | None = None) -> tuple[float, Any]:
        """The median seconds of several runs, and the last result."""
        seconds, result = [], None
        for _ in range(repeats or self.repeats):
            result = None  # free the last result first
            start = time.perf_counter()
            result = work()
            seconds.append(time.perf_counter() - start)
        return median(seconds), result

    def publish(self, name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Print a table, and write it between `<!-- name -->` and `<!-- end -->` in the page that has them."""
        lines = [header, ["---"] * len(header), *rows]
        table = "".join("| " + " | ".join(map(str, line)) + " |\n" for line in lines)
        print(f"\n{name}\n{table}", flush=True)
        if self.write:
            block = re.compile(rf"(<!-- {re.escape(name)} -->\n).*?(<!-- end -->)", re.DOTALL)
            (page,) = (page for page in DOCS.rglob("*.md") if block.search(page.read_text("utf-8")))
            page.write_text(block.sub(lambda found: found[1] + table + found[2], page.read_text("utf-8")), "utf-8")

    def picture(self, name: str) -> Path:
        """Where to save a plot."""
        folder = DOCS / "images" if self.write else Path.cwd()
        folder.mkdir(exist_ok=True)
        return folder / name


def tidy(axes: Any, grid: str = "major") -> None:
    """Give a panel the style that all the plots share."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25, which=grid)
