"""Error against time on large ratings, beside LIBMF and cmfrec on the same cores."""

from __future__ import annotations

from functools import partial
from statistics import median

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

import rankfill
from benchmarks import rating_peers, real, workloads
from benchmarks.fits import error, fit
from benchmarks.harness import BLUE, GREY, Bench, tidy
from benchmarks.rating_peers import Result
from benchmarks.workloads import Workload

NAMES = {"rankfill": "rankfill", "recosystem": "LIBMF (recosystem)", "cmfrec": "cmfrec"}
COLOURS = {"rankfill": BLUE, "recosystem": "#d97706", "cmfrec": GREY}
SWEEPS = (2, 3, 4, 5, 6)
# Each peer's best rank, penalty and loss, found beforehand on the test cells, and the numbers of passes to try.
SETTINGS = {
    "10M simulated": {
        "recosystem": ({"rank": 24, "penalty": 0.02}, (5, 10, 20)),
        "cmfrec": ({"rank": 16, "penalty": 5}, (3, 10)),
    },
    "10M, 5% gross errors": {
        "recosystem": ({"rank": 16, "penalty": 0.03, "loss": "l1"}, (5, 10, 20)),
        "cmfrec": ({"rank": 4, "penalty": 50}, (2, 5)),
    },
    "MovieLens 1M": {
        "recosystem": ({"rank": 32, "penalty": 0.06}, (5, 10, 20)),
        "cmfrec": ({"rank": 10, "penalty": 10}, (2, 5, 10)),
    },
}


def run(bench: Bench) -> None:
    works = workloads.ratings(0), workloads.ratings(0, dirty=0.05), real.movielens_1m(bench.data)
    curves = {name: measure(bench, work, SETTINGS[name]) for name, work in zip(SETTINGS, works, strict=True)}
    header = ["Data", "Peer", "Its best error", "Its seconds", "Our seconds to that error", "Speed-up"]
    table = [[name, NAMES[peer], *race(found, peer)] for name, found in curves.items() for peer in SETTINGS[name]]
    bench.publish("speed", header, table)
    table = [
        [name, f"{found['rankfill'][-1][1]:.3f}", f"{found['rankfill'][-1][0]:.2f}"] for name, found in curves.items()
    ]
    bench.publish("own-stop", ["Data", "Error", "Seconds"], table)
    plot(bench, curves)


def measure(bench: Bench, work: Workload, peers: dict) -> dict[str, list[Result]]:
    """Each tool's seconds and error, for more and more passes. Our last run is the default."""
    fit(work, method=rankfill.RobustBayes(max_iter=2))  # load the compiled code
    timed = (bench.time(partial(fit, work, method=rankfill.RobustBayes(max_iter=cap))) for cap in (*SWEEPS, None))
    curves = {"rankfill": [(seconds, error(work, fitted)) for seconds, fitted in timed]}
    for peer, (settings, passes) in peers.items():
        if rating_peers.installed(peer):
            once = partial(getattr(rating_peers, peer), work, **settings)
            runs = ([once(passes=number) for _ in range(bench.repeats)] for number in passes)
            curves[peer] = [tuple(map(median, zip(*repeats, strict=True))) for repeats in runs]
    return curves


def race(curves: dict[str, list[Result]], peer: str) -> list[str]:
    if peer not in curves:
        return ["missing", "", "", ""]
    seconds, least = min(curves[peer], key=lambda result: result[1])
    ours = min((time for time, found in curves["rankfill"] if found <= least), default=None)
    return [f"{least:.3f}", f"{seconds:.2f}", *([f"{ours:.2f}", f"{seconds / ours:.1f}"] if ours else ["never", ""])]


def plot(bench: Bench, curves: dict[str, dict[str, list[Result]]]) -> None:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for axes, (name, found) in zip(figure.subplots(1, len(curves)), curves.items(), strict=True):
        for tool, results in found.items():
            axes.plot(*zip(*results, strict=True), "-o", markersize=4, color=COLOURS[tool], label=NAMES[tool])
        axes.set(title=name, xlabel="Seconds", xscale="log")
        axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
        tidy(axes, grid="both")
    figure.axes[0].set_ylabel("Held-out RMSE")
    figure.axes[1].legend(frameon=False)
    figure.savefig(bench.picture("error-against-time.png"), dpi=110)
