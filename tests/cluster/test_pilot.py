"""The sample on which a large fit starts is taken on the workers."""

import numpy as np

import rankfill
from benchmarks import workloads
from rankfill.methods.factors import pilot


def test_a_cluster_gives_the_local_pilot(client, monkeypatch):
    monkeypatch.setattr(pilot, "_LEAST_WORK", 10_000)
    work = workloads.ratings(0, 3000, 60, 50_000, rank=2)
    again = np.append(np.arange(50_000), np.tile(np.flatnonzero(work.rows == 0), 2000))  # a row fills a shard
    data = rankfill.Observations(work.rows[again], work.cols[again], work.values[again], work.shape)
    method = rankfill.RobustBayes(max_iter=1, scale="shared", log=False, refine=False)
    here, there = (rankfill.complete(data, method, client=each) for each in (None, client))
    assert here.rank > 0
    cells = work.test_rows, work.test_cols
    np.testing.assert_allclose(there.predict(*cells), here.predict(*cells), rtol=1e-6)
