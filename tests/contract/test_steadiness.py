"""Rules for the default method on small clean tables of random kinds: units, single cells, limits and false alarms."""

import functools
from typing import NamedTuple

import numpy as np
import pytest

import rankfill
from benchmarks.hard_tables import small_table
from tests.contract.support import rms

ENDS = {"yes or no": (0, 1), "percent": (0, 100), "one to five": (1, 5), "real": (-np.inf, np.inf)}
SEEDS = range(12)


class Case(NamedTuple):
    table: np.ndarray
    kinds: list[str]
    given: np.ndarray
    gaps: tuple[np.ndarray, np.ndarray]
    fit: rankfill.Completion

    def distance(self, fills, others):
        """Between two sets of fills, in their columns' standard deviations."""
        return (fills - others) / self.table.std(0)[self.gaps[1]]


@functools.cache
def case(seed):
    """Of forty rows or more: among fewer, one cell is much of what its column shows."""
    rng = np.random.default_rng([5, seed])
    table, kinds = next(drawn for drawn in iter(lambda: small_table(rng), None) if len(drawn[0]) >= 40)
    given = np.where(rng.random(table.shape) < 0.2, np.nan, table)
    return Case(table, kinds, given, np.nonzero(np.isnan(given)), rankfill.complete(given))


@pytest.mark.parametrize("seed", SEEDS)
def test_scaling_a_column_scales_its_answers(seed):
    own = case(seed)
    has_unit = np.isin(own.kinds, ["real", "skewed", "mostly zero"])
    units = np.where(has_unit, np.pi * 10.0 ** np.random.default_rng(seed).integers(-8, 9, len(has_unit)), 1)
    scaled = rankfill.complete(own.given * units).predict(*own.gaps) / units[own.gaps[1]]
    assert rms(own.distance(scaled, own.fit.predict(*own.gaps))) < 0.02


@pytest.mark.parametrize("seed", SEEDS)
def test_hiding_one_cell_more_moves_the_other_rows_by_little(seed):
    own = case(seed)
    row, col = np.random.default_rng(seed).choice(np.argwhere(~np.isnan(own.given)))
    given = own.given.copy()
    given[row, col] = np.nan
    moves = own.distance(rankfill.complete(given).predict(*own.gaps), own.fit.predict(*own.gaps))
    assert rms(moves[own.gaps[0] != row]) < 0.25


@pytest.mark.parametrize("seed", SEEDS)
def test_fills_interval_ends_and_draws_are_values_that_their_column_can_hold(seed):
    own = case(seed)
    answers = np.array([own.fit.filled()[own.gaps], own.fit.sample(1)[0][own.gaps], *own.fit.interval(*own.gaps)])
    kinds = np.array(own.kinds)[own.gaps[1]]
    low, high = np.array([ENDS.get(kind, (0, np.inf)) for kind in kinds]).T
    assert ((low <= answers) & (answers <= high)).all()
    assert (answers[:, np.isin(kinds, ["count", "yes or no", "one to five"])] % 1 == 0).all()
    assert (answers <= (own.table.max(0) + 3 * np.ptp(own.table, axis=0))[own.gaps[1]]).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_clean_table_is_hardly_suspected_and_is_filled_no_worse_than_by_means(seed):
    own = case(seed)
    assert len(own.fit.outliers()) <= 0.05 * np.isfinite(own.given).sum()
    truth, means = own.table[own.gaps], np.nanmean(own.given, 0)[own.gaps[1]]
    assert rms(own.distance(own.fit.predict(*own.gaps), truth)) < 1.2 * rms(own.distance(means, truth))


def test_the_scale_does_not_turn_on_the_share_of_gaps():
    rng = np.random.default_rng(0)
    table, order = rng.standard_normal((200, 2)) @ rng.standard_normal((2, 8)), rng.permutation(1600).reshape(200, 8)
    method = rankfill.RobustBayes(refine=False)
    fits = [rankfill.complete(np.where(order < gaps, np.nan, table), method) for gaps in (799, 801, 1200)]
    assert {fit.details["scale"] for fit in fits} == {"columns"}
