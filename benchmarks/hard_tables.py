"""Seeded generators of data that tempts a robust fit to collapse, or to call sound cells wrong."""

from __future__ import annotations

import numpy as np


def _factors(rng, rows, cols, rank=3, noise=0.3):
    return rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, cols)) / rank**0.5 + noise * rng.normal(
        size=(rows, cols)
    )


def _rare_answers(rng):
    weight = rng.normal(75, 12, 1000)
    measured = [
        weight,
        weight + rng.normal(2, 6, 1000),
        90 + weight / 2 + rng.normal(0, 15, 1000),
        rng.normal(50, 12, 1000),
    ]
    return np.column_stack([*measured, rng.random((1000, 15)) < rng.uniform(0.02, 0.15, 15)])


def _lone_yes(rng):
    table = np.round(50 + 10 * _factors(rng, 30, 3, rank=1), 1)
    table[:, 0] = np.arange(30) == rng.integers(30)
    return table


def _on_off(rng):
    return (rng.random((400, 1)) < 0.3) * (100 + 10 * _factors(rng, 400, 8)) + 0.05 * np.abs(rng.normal(size=(400, 8)))


def _one_hot(rng):
    group = rng.integers(0, 6, 300)
    return np.c_[np.eye(6)[group], 2 * rng.normal(size=(6, 4))[group] + rng.normal(size=(300, 4))]


# No cell in these is wrong. Each is a table, and the share of it to hide.
CLEAN = {
    "rare answers": (_rare_answers, 0.2),
    "a lone yes": (_lone_yes, 0.2),
    "percentages": (lambda rng: np.round(100 / (1 + np.exp(-3 * _factors(rng, 200, 10, noise=0.5) - 4)), 1), 0.2),
    "sparse counts": (lambda rng: 1.0 + rng.poisson(np.exp(1.2 * _factors(rng, 600, 200))), 0.9),
    "skewed noise": (lambda rng: rng.lognormal(size=(100, 10)), 0.1),
    "skewed, with zeros": (lambda rng: np.round(np.exp(2 + 1.5 * _factors(rng, 200, 12))), 0.2),
    "on and off": (_on_off, 0.75),
    "indicators, half hidden": (_one_hot, 0.52),
    "parts of a hundred": (lambda rng: 100 * rng.dirichlet(np.full(6, 0.7), 200), 0.1),
    "heavy-tailed factors": (
        lambda rng: rng.standard_t(2, (300, 3)) @ rng.normal(size=(3, 12)) + 0.2 * rng.normal(size=(300, 12)),
        0.1,
    ),
    "repeated rows": (lambda rng: rng.normal(size=(20, 10))[rng.integers(0, 20, 200)], 0.1),
}


def small_table(rng) -> tuple[np.ndarray, list[str]]:
    """A clean table of 10 to 200 rows whose columns are of random kinds, and those kinds."""
    latent = _factors(
        rng, rng.choice([10, 20, 40, 80, 200]), rng.choice([3, 5, 8, 15]), 2, rng.choice([0.05, 0.3, 0.8])
    )
    makers = {
        "real": lambda z: np.round(50 + 10 * z, 1),
        "skewed": lambda z: np.round(np.exp(5 + 1.5 * z), 2),
        "count": lambda z: rng.poisson(np.exp(1 + z)),
        "yes or no": lambda z: z > 0.5,
        "percent": lambda z: np.round(100 / (1 + np.exp(-2 * z - 2)), 1),
        "mostly zero": lambda z: np.round(30 * z.clip(0) ** 2, 1),
        "one to five": lambda z: np.round(3 + z).clip(1, 5),
    }
    kinds = [str(kind) for kind in rng.choice(list(makers), latent.shape[1])]
    return np.array([makers[kind](z / z.std()) for kind, z in zip(kinds, latent.T, strict=True)], float).T, kinds


def _corrupted(rng, rank, share, errors):
    truth = _factors(rng, 200, 200, rank, noise=0)
    return truth, truth + (rng.random(truth.shape) < share) * errors(truth.shape)


def _near_pairs(rng):
    points = rng.random((150, 2))
    squares = ((points[:, None] - points) ** 2).sum(2)
    return squares, np.where(squares < np.quantile(squares, 0.8), squares, np.nan)


def _coherent(rng):
    decay = np.arange(1.0, 301)[:, None] ** -1.5
    truth = (decay * rng.normal(size=(300, 5))) @ (decay * rng.normal(size=(300, 5))).T
    return truth, np.where(rng.random(truth.shape) < 0.2, truth, np.nan)


# These are exactly of low rank. Each gives the truth, and what is observed.
EXACT = {
    "30% of cells 5 too high": lambda rng: _corrupted(rng, 5, 0.3, lambda shape: 5.0),
    "30% of cells off by 1": lambda rng: _corrupted(rng, 5, 0.3, lambda shape: rng.choice([-1, 1], shape)),
    "rank 20, 20% off by 1": lambda rng: _corrupted(rng, 20, 0.2, lambda shape: rng.choice([-1, 1], shape)),
    "distances of near pairs": _near_pairs,
    "coherent": _coherent,
}
