"""Tables of numbers and labels: accuracy beside missForest, mice and miceforest, wrong cells, and size."""

from __future__ import annotations

import time
from collections.abc import Callable
from subprocess import CalledProcessError

import numpy as np
import pandas as pd

import rankfill
from benchmarks import fits
from benchmarks.harness import Bench, installed
from benchmarks.mixed_peers import PEERS, Filled
from benchmarks.mixed_tables import cases, geometric_mean, named_figures, score, typed

_MEASURES = ["numbers", "labels"]
_FLOORS = [0.0, 0.02]  # added before a ratio is taken, since some tables have no wrong label
_CONTINUOUS = 20  # distinct values, above which a column can hold a tenfold error


def run(bench: Bench) -> None:
    accuracy(bench)
    dirty(bench)
    flags(bench)
    scale(bench)


def accuracy(bench: Bench) -> None:
    ours, lines = _scores(bench, _ours), []
    peers = {name: _scores(bench, fill) for name, fill in PEERS.items() if installed(name)}
    recorded = bench.data / "tables" / "missforest.csv"
    if "missForest" not in peers and recorded.exists() and bench.seed == 0:
        peers["missForest, an earlier run"] = pd.read_csv(recorded, index_col=0).loc[ours.index].assign(seconds=np.nan)
    for name, theirs in peers.items():
        ratios = (ours[_MEASURES] + _FLOORS) / (theirs[_MEASURES] + _FLOORS)
        bench.detail(ratios.assign(seconds=ours.seconds))
        seconds = f"{ours.seconds.sum():.1f} / " + f"{theirs.seconds.sum(skipna=False):.0f}".replace("nan", "not timed")
        for measure, found in ratios.items():
            lost = found[found > 1].sort_values(ascending=False)
            wins = f"{len(lost)} of {found.count()}"
            lines.append([name, measure, f"{geometric_mean(found):.3f}", wins, named_figures(lost), seconds])
            name = seconds = ""
    lines += [[name, "not installed", "", "", "", ""] for name in PEERS if name not in peers]
    header = ["Peer", "Of", "Our error over its", "It wins", "Most clearly on", "Seconds, ours / its"]
    bench.publish("mixed-accuracy", header, lines)


def _ours(given: pd.DataFrame) -> Filled:
    start = time.process_time()
    return fits.filled(given, threads=1), time.process_time() - start


def _scores(bench: Bench, fill: Callable[[pd.DataFrame], Filled]) -> pd.DataFrame:
    found = {}
    for name, table, given in cases(bench):
        if not found:
            fill(given)  # load the compiled code
        try:
            filled, seconds = fill(given)
        except CalledProcessError:  # a peer in R gave up, and is compared on the other tables
            found[name] = np.nan, np.nan, 0.0
            continue
        found[name] = *score(filled, given, table), seconds
    return pd.DataFrame(found, [*_MEASURES, "seconds"]).T


def dirty(bench: Bench) -> None:
    found = {}
    for name, table, given in cases(bench):
        spoiled = given.select_dtypes("number").loc[:, lambda numbers: numbers.nunique() > _CONTINUOUS]
        if spoiled.size:
            wrong = np.random.default_rng(bench.seed + 1).random(spoiled.shape) < 0.02
            both = given, given.assign(**spoiled.mask(wrong, 10 * spoiled))
            clean, errors = (np.add(score(_ours(each)[0], given, table), _FLOORS) for each in both)
            found[name] = errors / clean
    ratios = pd.DataFrame(found, _MEASURES).T
    bench.detail(ratios)
    lines = [
        [name, own.count(), f"{geometric_mean(own):.3f}", named_figures(own.nlargest(3))]
        for name, own in ratios.items()
    ]
    bench.publish("mixed-dirty", ["Of", "Tables", "Error over the clean error", "Worst"], lines)


def flags(bench: Bench) -> None:
    rng, found = np.random.default_rng(bench.seed), []
    for _, _, given in cases(bench, most_rows=1000):
        numbers = given.select_dtypes("number").loc[:, lambda numbers: numbers.nunique() > _CONTINUOUS]
        if not numbers.size:
            continue
        values, (least, greatest, deviation) = numbers.to_numpy(), numbers.agg(["min", "max", "std"]).to_numpy()
        shifted = values + deviation * rng.choice([-1, 1], values.shape) * rng.uniform(3, 8, values.shape)
        anywhere = least + (greatest - least) * rng.uniform(-0.5, 2, values.shape)
        for errors in (10 * values, shifted, anywhere):
            wrong = numbers.notna() & (rng.random(values.shape) < rng.choice([0.005, 0.02, 0.05]))
            cells = rankfill.complete(given.assign(**numbers.mask(wrong, errors))).outliers(0.1).to_frame()
            cells = cells[cells.col.isin(numbers.columns)]
            found += [(cell.probability, wrong.at[cell.row, cell.col]) for cell in cells.itertuples()]
    probability, is_planted = pd.DataFrame(found, dtype=float).T.to_numpy()
    bands = pd.Series(is_planted).groupby(pd.cut(probability, [0, 0.5, 0.7, 0.85, 0.95, 0.99, 1]), observed=True)
    lines = [
        [f"{max(band.left, 0.1):g} to {band.right:g}", f"{len(own):,}", f"{own.mean():.0%}"] for band, own in bands
    ]
    bench.publish("mixed-flags", ["Probability given", "Cells", "Planted errors among them"], lines)


def scale(bench: Bench) -> None:
    shapes = [(round(rows * bench.share), cols) for rows, cols in ((200_000, 30), (2_000, 300))]
    header = ["Table", "RMSE, standard deviations", "Wrong labels", "Seconds", "Peak GB, input included"]
    bench.publish("mixed-scale", header, [fits.apart(_measure, *shape, bench.seed) for shape in shapes])


def _measure(n_rows: int, n_cols: int, seed: int) -> list[str]:
    fits.filled(_simulated(300, 10, seed)[1])  # load the compiled code
    table, given = _simulated(n_rows, n_cols, seed)
    start = time.perf_counter()
    filled = fits.filled(given)
    seconds, peak = time.perf_counter() - start, fits.peak_bytes()
    numbers, labels = score(filled, given, table)
    return [f"{n_rows:,} x {n_cols}", f"{numbers:.3f}", f"{labels:.1%}", f"{seconds:.1f}", f"{peak / 1e9:.2f}"]


def _simulated(n_rows: int, n_cols: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Columns of six sorts in turn, from five factors and a product of two. Then the same with a fifth emptied."""
    rng = np.random.default_rng(seed)
    factors = rng.standard_normal((n_rows, 5))
    factors = np.column_stack([factors, factors[:, 0] * factors[:, 1]])

    def latent(width: int = 1) -> np.ndarray:
        signal = factors @ rng.standard_normal((6, width)) / 6**0.5
        return np.squeeze(signal + 0.4 * rng.standard_normal((n_rows, width)))

    makers = [
        lambda: 50 + 10 * latent(),
        lambda: np.exp(latent() / 2),
        lambda: rng.poisson(np.exp(2 + latent().clip(max=4) / 2)),
        lambda: np.round(3 + latent()).clip(1, 5),
        lambda: pd.Categorical.from_codes((latent() > 0.5).astype(int), ["no", "yes"]),
        lambda: pd.Categorical.from_codes(latent(6).argmax(1), list("abcdef")),
    ]
    table = typed(pd.DataFrame({f"column {col}": makers[col % len(makers)]() for col in range(n_cols)}))
    return table, table.mask(rng.random(table.shape) < 0.2)
