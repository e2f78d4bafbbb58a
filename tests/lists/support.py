"""Users who choose films mostly from their own genre, and rate those higher."""

import numpy as np

import rankfill

GENRES, FILMS = 4, 120


def choices(seed=0, users=300):
    """Users, films and stars. Both the user's and the film's genre are their number modulo `GENRES`."""
    rng = np.random.default_rng(seed)
    is_own = np.arange(users)[:, None] % GENRES == np.arange(FILMS) % GENRES
    rows, cols = np.nonzero(rng.random(is_own.shape) < np.where(is_own, 0.3, 0.02) * np.linspace(1.5, 0.5, FILMS))
    return rows, cols, (2.7 + 1.3 * is_own[rows, cols] + 0.7 * rng.standard_normal(len(rows))).round().clip(1, 5)


def labelled(rows, cols, values, **options):
    users, films = [f"u{row}" for row in rows], [f"f{col}" for col in cols]
    return rankfill.Observations.from_labels(users, films, values, **options)


def genres(labels):
    return np.vectorize(lambda label: int(label[1:]) % GENRES)(labels)


def at_random(seed=0, shape=(150, 60), share=0.15, noise=0.2):
    """Rows, columns and values of cells that a lottery chose, and the whole truth."""
    rng = np.random.default_rng(seed)
    truth = 3 + rng.standard_normal((shape[0], 2)) @ rng.standard_normal((2, shape[1]))
    rows, cols = np.nonzero(rng.random(shape) < share)
    return rows, cols, truth[rows, cols] + noise * rng.standard_normal(len(rows)), truth
