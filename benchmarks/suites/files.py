"""Files and the command line: reading speed, peak memory, each format's time, and start-up."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import rankfill
from benchmarks import workloads
from benchmarks.harness import Bench
from rankfill.data.labels import encode
from rankfill.io.container import Changes

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "measurements.csv"
ENDINGS = (".csv", ".csv.gz", ".xlsx", ".parquet", ".npy", ".npz", ".mtx")

# A child's peak memory starts from its parent's, so a small process starts the command and reports it.
_PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def run(bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        start_up(bench, folder)
        long_csv(bench, folder, lines=10_000_000)
        long_command(bench, folder, lines=10_000_000)
        wide_csv(bench, folder, rows=100_000)
        formats(bench, folder, rows=5_000)


def python(*args: object, **environment: str) -> str:
    """Run Python as a user's shell would, with its bytecode cache on."""
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, *map(str, args)]
    return subprocess.run(command, check=True, capture_output=True, text=True, env=inherited | environment).stdout


def start_up(bench: Bench, folder: Path) -> None:
    caches = {"NUMBA_CACHE_DIR": str(folder / "numba"), "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    fill = ("-m", "rankfill", "complete", EXAMPLE, "-o", folder / "filled.csv")
    runs = {
        "`rankfill complete` on the example, first run ever": (fill, 1),
        "`rankfill complete` on the example": (fill, 5),
        "`rankfill --help`": (("-m", "rankfill", "--help"), 5),
        "`import rankfill`": (("-c", "import rankfill"), 5),
    }
    python("-c", "import rankfill.api, rankfill.io.files, rankfill.cli, clevercsv, scipy.linalg", **caches)
    table = [
        (name, f"{bench.time(partial(python, *args, **caches), repeats)[0]:.2f}")
        for name, (args, repeats) in runs.items()
    ]
    bench.publish("start-up", ["Command", "Seconds"], table)


def long_csv(bench: Bench, folder: Path, lines: int) -> None:
    rng, path, table = np.random.default_rng(0), folder / "long.csv", []
    users, items, stars = (rng.integers(1, top, lines) for top in (70_000, 10_000, 11))
    for kind, prefix in (("Numbers", ""), ("Text", "id")):
        names = pa.array([f"{prefix}{number}" for number in range(70_000)])
        columns = {"user": names.take(users), "item": names.take(items), "rating": stars / 2}
        pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))
        parsing, parsed = bench.time(partial(pyarrow.csv.read_csv, path))
        labelling, _ = bench.time(lambda parsed=parsed: [encode(parsed[side]) for side in ("user", "item")])
        ours, _ = bench.time(partial(rankfill.read, path, long=(1, 2, 3)))
        table.append(
            (kind, *(f"{seconds:.2f}" for seconds in (parsing, labelling, ours, ours / (parsing + labelling))))
        )
    header = [
        f"Ids, {lines:,} lines",
        "`pyarrow.csv` (s)",
        "Labelling (s)",
        "`rankfill.read` (s)",
        "Ratio to their sum",
    ]
    bench.publish("long-csv", header, table)


def command(bench: Bench, *args: object, repeats: int | None = None) -> tuple[float, float]:
    """The seconds and the peak gigabytes of a whole run of rankfill."""
    seconds, peak = bench.time(partial(python, "-c", _PEAK, sys.executable, "-m", "rankfill", *args), repeats)
    return seconds, int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e9


def long_command(bench: Bench, folder: Path, lines: int) -> None:
    work = workloads.ratings(0, entries=lines)
    values = work.values.astype(float).round(3)
    ratings = pa.table({"user": work.rows, "item": work.cols, "rating": values})
    wanted = pa.table({"user": work.test_rows, "item": work.test_cols})
    fit = partial(rankfill.complete, rankfill.Observations(work.rows, work.cols, values))
    fit()  # loads the compiled code
    in_memory, _ = bench.time(fit)
    table = [("The fit in memory", f"{in_memory:.2f}", "1", "")]
    for name, write in (("CSV", pyarrow.csv.write_csv), ("Parquet", pyarrow.parquet.write_table)):
        source, at, output = (folder / f"{stem}.{name.lower()}" for stem in ("ratings", "wanted", "predicted"))
        write(ratings, source)
        write(wanted, at)
        seconds, gigabytes = command(bench, "complete", source, "--long", "1,2,3", "--at", at, "-o", output)
        table.append((f"The command, on {name}", f"{seconds:.2f}", f"{seconds / in_memory:.1f}", f"{gigabytes:.2f}"))
    header = [f"{lines:,} ratings, {len(wanted):,} cells in `--at`", "Seconds", "Ratio", "Peak memory (GB)"]
    bench.publish("long-command", header, table)


def write_table(path: Path, rows: int) -> None:
    columns = {f"x{place}": column for place, column in enumerate(workloads.table(0, rows).dense().round(4).T)}
    pyarrow.csv.write_csv(pa.table({name: pa.array(cells, from_pandas=True) for name, cells in columns.items()}), path)


def wide_csv(bench: Bench, folder: Path, rows: int) -> None:
    write_table(path := folder / "wide.csv", rows)
    seconds, gigabytes = command(bench, "complete", path, "-o", folder / "filled.csv", repeats=1)
    line = (f"{rows:,} x 100 CSV, {path.stat().st_size / 1e6:.0f} MB", f"{seconds:.1f}", f"{gigabytes:.2f}")
    bench.publish("wide-csv", ["`rankfill complete` on", "Seconds", "Peak memory (GB)"], [line])


def formats(bench: Bench, folder: Path, rows: int) -> None:
    write_table(folder / "source.csv", rows)
    source, nothing = rankfill.read(folder / "source.csv"), np.arange(0)
    table, repeats = [], {".xlsx": 1}
    for ending in ENDINGS:
        source.rebuild(Changes(nothing, nothing, np.empty(0), np.empty(0))).write(folder / f"in{ending}")
        reading, data = bench.time(partial(rankfill.read, folder / f"in{ending}"), repeats.get(ending))
        fitting, filled = bench.time(lambda data=data: rankfill.complete(data).filled(), 1)
        writing, _ = bench.time(partial(filled.write, folder / f"out{ending}"), repeats.get(ending))
        table.append((f"`{ending}`", *(f"{seconds:.2f}" for seconds in (reading, fitting, writing))))
    bench.publish("file-formats", [f"Format, {rows:,} x 100", "Read (s)", "Fit and fill (s)", "Write (s)"], table)
