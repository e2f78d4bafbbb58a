"""Kalman's filter and de Jong's smoother, for many short series at uneven times.

A series is the sum of a constant, a smooth course (Matern 3/2, whose state is its height and slope), a rough one
(Ornstein-Uhlenbeck) and white noise. `model` holds their four variances, and the rates of the two courses.
`lags[i]` is the time since the row before: negative where a series starts, and infinite where it is unknown.
"""

from __future__ import annotations

import math

import numpy as np

from rankfill.data.entries import Array
from rankfill.linalg.compiled import kernel, part

Move = tuple[float, float, float, float, float]  # the smooth course's 2 x 2 transition by rows, and the rough one's
_FORGOTTEN = 50.0  # a lag times a rate, past which nothing is left of a state


@part
def _move(lag: float, model: Array) -> Move:
    smooth = min(lag * model[4], _FORGOTTEN)
    decay = math.exp(-smooth)
    return decay * (1 + smooth), decay * smooth, -decay * smooth, decay * (1 - smooth), math.exp(-lag * model[5])


@part
def _turn(vector: Array, matrix: Array, move: Move) -> None:
    """`A vector` and `A matrix A'`, in place."""
    a, b, c, d, e = move
    vector[1], vector[2], vector[3] = a * vector[1] + b * vector[2], c * vector[1] + d * vector[2], e * vector[3]
    for k in range(4):
        one, two = matrix[1, k], matrix[2, k]
        matrix[1, k], matrix[2, k], matrix[3, k] = a * one + b * two, c * one + d * two, e * matrix[3, k]
    for k in range(4):
        one, two = matrix[k, 1], matrix[k, 2]
        matrix[k, 1], matrix[k, 2], matrix[k, 3] = a * one + b * two, c * one + d * two, e * matrix[k, 3]


@kernel
def forward(lags: Array, values: Array, model: Array, are_shocks: bool) -> Array:
    """By row: the value's mean and variance given those before it, and its covariance with the state. A gap is NaN.

    If the values `are_shocks`, each stands for its mean plus so many deviations, and that takes the mean's place.
    """
    found, state, learned = (
        np.empty((len(lags), 6)),
        np.zeros(4),
        np.zeros((4, 4)),
    )  # the prior covariance, less the own
    lag, move = 0.0, _move(0.0, model)
    for row in range(len(lags)):
        if lags[row] < 0:
            state[:], learned[:] = 0, 0
        else:
            if lags[row] != lag:
                lag, move = lags[row], _move(lags[row], model)
            _turn(state, learned, move)
        with_state = (
            model[0] - (learned[0, 0] + learned[0, 1] + learned[0, 3]),
            model[1] - (learned[1, 0] + learned[1, 1] + learned[1, 3]),
            -(learned[2, 0] + learned[2, 1] + learned[2, 3]),
            model[2] - (learned[3, 0] + learned[3, 1] + learned[3, 3]),
        )
        mean, variance = (
            state[0] + state[1] + state[3],
            model[3] + max(with_state[0] + with_state[1] + with_state[3], 0),
        )
        miss = values[row] * math.sqrt(variance) if are_shocks else values[row] - mean
        found[row, 0], found[row, 1] = mean + miss if are_shocks else mean, variance
        for a in range(4):
            found[row, 2 + a] = with_state[a]
        if not math.isnan(miss):
            for a in range(4):
                gain = with_state[a] / variance
                state[a] += gain * miss
                for b in range(4):
                    learned[a, b] += gain * with_state[b]
    return found


@kernel
def backward(lags: Array, values: Array, model: Array, filtered: Array) -> tuple[Array, Array]:
    """Each row's mean and variance given all the other rows of its series."""
    means, variances = np.empty(len(lags)), np.empty(len(lags))
    score, information, pulled = np.zeros(4), np.zeros((4, 4)), np.zeros(4)  # of the later values, on the state
    lag, move = 0.0, _move(0.0, model)
    for row in range(len(lags) - 1, -1, -1):
        mean, variance, shift, known = filtered[row, 0], filtered[row, 1], 0.0, 0.0
        for a in range(4):
            total = 0.0
            for b in range(4):
                total += information[a, b] * filtered[row, 2 + b]
            pulled[a] = total
            shift += score[a] * filtered[row, 2 + a]
            known += total * filtered[row, 2 + a]
        if math.isnan(values[row]):
            means[row], variances[row] = mean + shift, max(variance - known, model[3])
        else:
            weighted, precision = (values[row] - mean - shift) / variance, (1 + max(known, 0) / variance) / variance
            means[row], variances[row] = values[row] - weighted / precision, 1 / precision
            for a in range(4):
                score[a] += weighted * (a != 2)
                for b in range(4):
                    crossed = (pulled[a] * (b != 2) + pulled[b] * (a != 2)) / variance
                    information[a, b] += precision * (a != 2) * (b != 2) - crossed
        if lags[row] < 0:
            score[:], information[:] = 0, 0
        else:
            if lags[row] != lag:
                lag, move = lags[row], _move(lags[row], model)
            _turn(score, information, (move[0], move[2], move[1], move[3], move[4]))
    return means, variances


@kernel
def deviance(lags: Array, values: Array, model: Array, filtered: Array, freedom: float) -> float:
    """Minus twice the log-likelihood. Each series has a scale of its own, known beforehand as from `freedom` values.

    A first value shows its series' level, which says nothing of that scale.
    """
    total, squares, count = 0.0, 0.0, -1
    for row in range(len(lags)):
        if not math.isnan(values[row]):
            square = (values[row] - filtered[row, 0]) ** 2 / filtered[row, 1]
            total += math.log(filtered[row, 1]) + square * (count < 0)
            squares, count = squares + square * (count >= 0), count + 1
        if row + 1 == len(lags) or lags[row + 1] < 0:
            total += (freedom + count) * math.log1p(squares / freedom)
            squares, count = 0.0, -1
    return total
