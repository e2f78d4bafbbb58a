"""Whether drawn copies give valid inference, and look like the true table."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist, pdist
from scipy.special import expit, logit

import rankfill
from benchmarks.harness import DOCS, Bench, installed
from benchmarks.mixed_peers import mice
from benchmarks.mixed_tables import cases, geometric_mean, load, named_figures, typed

ROWS, COPIES = 300, 10
_NHANES = "Sex Age Race1 Education Poverty Weight Height BPSysAve TotChol Diabetes HealthGen UrineVol1 UrineFlow1"


class Study(NamedTuple):
    """A population, the columns that are analysed, and the one on which their gaps depend."""

    population: pd.DataFrame
    outcome: str
    group: tuple[str, str]  # a column, and the level that is set against its others
    rare: tuple[str, str]
    skewed: str
    driver: str

    def analyse(self, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The group effect, the rare share's log odds and the skewed mean, and then their variances."""
        member, is_rare = ((table[name] == level).to_numpy() for name, level in (self.group, self.rare))
        outcome, skewed = table[self.outcome].to_numpy(), table[self.skewed].to_numpy()
        inside, outside, share = outcome[member], outcome[~member], is_rare.mean()
        first, second, third = (values.var(ddof=1) / len(values) for values in (inside, outside, skewed))
        estimates = inside.mean() - outside.mean(), logit(share), skewed.mean()
        return np.array(estimates), np.array([first + second, 1 / (len(table) * share * (1 - share)), third])

    def draw(self, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A sample, and the same with gaps. High values of the driver lose most."""
        table = self.population.sample(ROWS, replace=True, random_state=rng, ignore_index=True)
        chances = pd.DataFrame(0.1, table.index, table.columns).assign(**{self.driver: 0.0})
        for name in (self.outcome, self.group[0], self.rare[0], self.skewed):
            chances[name] = expit(4 * table[self.driver].rank(pct=True) - 3.1)
        return table, table.mask(rng.random(table.shape) < chances)


def run(bench: Bench) -> None:
    coverage(bench)
    energy(bench)


def coverage(bench: Bench) -> None:
    header = ["Population", "Estimate", "95% intervals that cover", "The same with no gap", "Bias, in standard errors"]
    lines = [line for name, study in _studies(bench) for line in _covered(bench, name, study)]
    bench.publish("pooled-coverage", [*header, "Width over that with no gap"], lines)


def _studies(bench: Bench) -> Iterator[tuple[str, Study]]:
    yield "Simulated", Study(_simulated(), "outcome", ("arm", "treated"), ("event", "yes"), "cost", "age")
    penguins = typed(load(bench.data, "penguins").dropna())
    analysed = "body_mass_g", ("sex", "male"), ("island", "Torgersen"), "flipper_length_mm"
    yield "Penguins", Study(penguins, *analysed, "bill_length_mm")
    nhanes = typed(load(bench.data, "nhanes")[_NHANES.split()].dropna())
    yield "NHANES", Study(nhanes, "Height", ("Sex", "male"), ("Diabetes", "Yes"), "UrineFlow1", "Age")


def _simulated(size: int = 200_000) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    age, frailty, *noise = rng.standard_normal((6, size))
    treated = rng.random(size) < expit(age / 2)
    table = {
        "age": 50 + 10 * age,
        "arm": np.where(treated, "treated", "control"),
        "outcome": treated + 0.6 * age + 0.5 * frailty + 0.2 * age**2 + 0.7 * noise[0],
        "event": np.where(rng.random(size) < expit(-2.8 + 0.8 * age + 0.6 * frailty), "yes", "no"),
        "cost": np.exp(6 + 0.4 * age + 0.4 * frailty + 0.4 * noise[1]),
        "grade": np.round(3 + frailty + 0.5 * noise[2]).clip(1, 5),
        "visits": rng.poisson(np.exp(1 + frailty / 2)),
        "site": np.array(["east", "north", "west"])[np.digitize(frailty + noise[3], [-0.5, 0.8])],
    }
    return typed(pd.DataFrame(table))


def _covered(bench: Bench, name: str, study: Study) -> Iterator[list[str]]:
    truth, runs = study.analyse(study.population)[0], []
    for seed in bench.seeds(150):
        table, given = study.draw(np.random.default_rng(seed))
        copies = rankfill.complete(given, seed=seed, threads=1).sample(COPIES, seed=seed)
        analyses = [study.analyse(copy) for copy in copies], [study.analyse(table)] * 2
        pooled, whole = (rankfill.pool(each, df=ROWS - 2) for each in analyses)
        covers = ((each.low <= truth) & (truth <= each.high) for each in (pooled, whole))
        width = (pooled.high - pooled.low) / (whole.high - whole.low)
        runs.append([*covers, pooled.estimate - whole.estimate, pooled.std_error, width])
    estimates = f"Effect of {study.group[0]}", "Share of {} = {}".format(*study.rare), f"Mean of {study.skewed}"
    for estimate, (covered, ideal, bias, error, width) in zip(estimates, np.mean(runs, axis=0).T, strict=True):
        yield [name, estimate, f"{covered:.1%}", f"{ideal:.1%}", f"{bias / error:+.2f}", f"{width:.2f}"]


def energy(bench: Bench) -> None:
    peer, found = joblib.Memory(DOCS.parent / ".cache", verbose=0).cache(mice), {}  # it takes minutes, and is not timed
    has_peer = installed("mice")
    for name, table, given in cases(bench, most_rows=1000):
        ours = _distance(rankfill.complete(given, threads=1).sample(1, seed=bench.seed)[0], table)
        found[name] = ours, _distance(peer(given, "cart", 1)[0], table) if has_peer else np.nan
    distances = pd.DataFrame(found, ["ours", "theirs"]).T.eval("ratio = ours / theirs")
    bench.detail(1000 * distances[["ours", "theirs"]])
    lost = distances.ratio[distances.ratio > 1].sort_values(ascending=False)
    beside = [f"{geometric_mean(distances.ratio):.2f}", f"{len(lost)} of {len(found)}", named_figures(lost)]
    line = [f"{geometric_mean(distances.ours):.4f}", *(beside if has_peer else ["not installed", "", ""])]
    bench.publish("energy", ["Our distance, geometric mean", "Over mice's", "mice wins", "Most clearly on"], [line])


def _distance(copy: pd.DataFrame, table: pd.DataFrame) -> float:
    """2 E|X - Y| - E|X - X'| - E|Y - Y'|. A cell that the true table lacks counts in neither."""
    both = pd.concat([copy.astype(table.dtypes).mask(table.isna()), table])
    numbers = table.select_dtypes("number")
    both[numbers.columns] = (both[numbers.columns] - numbers.mean()) / numbers.std()
    drawn, true = np.split(pd.get_dummies(both).astype(float).fillna(0).to_numpy(), 2)
    return 2 * (cdist(drawn, true).sum() - pdist(drawn).sum() - pdist(true).sum()) / len(table) ** 2
