"""Run benchmark suites, and optionally write their tables and plots into the docs."""

import argparse
import importlib
import pkgutil
from pathlib import Path

from benchmarks import suites
from benchmarks.harness import Bench

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("suites", nargs="+", choices=[module.name for module in pkgutil.iter_modules(suites.__path__)])
parser.add_argument("--data", type=Path, default=Path("data"), help="the folder of public data sets")
parser.add_argument("--repeats", type=int, default=3, help="runs of each timing; the median is reported")
parser.add_argument("--replicates", type=int, default=20, help="seeds of each simulation")
parser.add_argument("--write", action="store_true", help="replace the tables and plots in docs/")

if __name__ == "__main__":
    options = parser.parse_args()
    bench = Bench(options.data, options.repeats, options.replicates, options.write)
    for name in options.suites:
        importlib.import_module(f"benchmarks.suites.{name}").run(bench)
