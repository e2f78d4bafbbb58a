"""A stacked panel on real workers, against local threads."""

import numpy as np
import pandas as pd

import rankfill


def test_units_inform_their_rows_on_a_cluster(client):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"firm": np.repeat(np.arange(15), 6), "year": np.tile(np.arange(6), 15)})
    frame = frame.assign(sales=rng.normal(size=(15, 6)).cumsum(1).ravel(), founded=rng.random(15)[frame.firm])
    given = frame.assign(sales=frame.sales.mask(frame.index % 5 == 0), founded=frame.founded.mask(frame.index % 4 == 0))
    there, here = rankfill.complete(given, client=client), rankfill.complete(given)
    assert (there.filled().founded == frame.founded).all()
    assert len(there.outliers()) == len(here.outliers())
    np.testing.assert_allclose(there.interval([0, 5], "sales"), here.interval([0, 5], "sales"), atol=1e-3)
