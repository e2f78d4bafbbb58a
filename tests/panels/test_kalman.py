"""The filter and smoother, against the dense formulae of a Gaussian process."""

import numpy as np

from rankfill.methods.panel import kalman
from rankfill.methods.panel.visits import Visits

MODEL = np.array([2.0, 1.0, 0.3, 0.05, 0.4, 0.9])
RNG = np.random.default_rng(0)
VISITS = Visits.of(np.repeat([0, 1, 2], [9, 1, 6]), np.r_[RNG.uniform(0, 9, 13), 2, 2, np.nan])


def covariance():
    lags = np.abs(np.subtract.outer(*[VISITS.times.clip(max=1e6)] * 2))
    smooth, rough = lags * MODEL[4], lags * MODEL[5]
    within = MODEL[0] + MODEL[1] * (1 + smooth) * np.exp(-smooth) + MODEL[2] * np.exp(-rough)
    return within * np.equal.outer(VISITS.units, VISITS.units) + MODEL[3] * np.eye(len(lags))


def test_each_row_is_predicted_from_the_others():
    values, whole = np.where(RNG.random(16) < 0.3, np.nan, RNG.normal(size=16)), covariance()
    found = kalman.backward(VISITS.lags, values, MODEL, kalman.forward(VISITS.lags, values, MODEL, False))
    for row in range(16):
        others = ~np.isnan(values) & (np.arange(16) != row)
        weights = np.linalg.solve(whole[np.ix_(others, others)], whole[row, others])
        expected = weights @ values[others], whole[row, row] - weights @ whole[row, others]
        np.testing.assert_allclose([found[0][row], found[1][row]], expected, atol=1e-9)


def test_shocks_give_a_draw_of_the_process():
    shocks = RNG.normal(size=16)
    drawn = kalman.forward(VISITS.lags, shocks, MODEL, True)[:, 0]
    np.testing.assert_allclose(drawn, np.linalg.cholesky(covariance()) @ shocks, atol=1e-9)
