"""Cells that are added to a matrix reach its shards on a cluster."""

import numpy as np
import pytest

import rankfill


@pytest.mark.parametrize("option", [{"symmetric": True}, {"gaps": "low"}], ids=str)
def test_a_cluster_gives_the_local_fills(client, option):
    rng = np.random.default_rng(0)
    levels = rng.normal(size=20)
    values = np.add.outer(levels, levels) + rng.normal(0, 0.3, (20, 20))
    given, method = np.where(values < -1, np.nan, values), rankfill.RobustBayes(max_rank=0, refine=False)
    here, there = (rankfill.complete(given, method, client=each, **option).filled() for each in (None, client))
    np.testing.assert_allclose(there, here, rtol=1e-6)
