"""A row that departs from its unit's course in one variable tends to do so in related ones."""

from __future__ import annotations

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.records import record

_PARTNERS = 6  # of a variable; every subset of them has a regression
_FACTORS = 16
_ROWS = 20_000  # that give the correlations
_LEADING, _FARTHEST = 4.0, 20.0  # deviations, up to which a shock counts: in the correlations, and in a prediction
_LEAST_DEVIATION = 0.1  # of the shocks of a partner: one that hardly moved in the fit must not get a steep slope
_SIGNIFICANT = 3.0  # times one over the number of rows: the share of a variance that a partner must explain
_FLOOR = 1e-4  # of the correlations' eigenvalues


@record
class Shocks:
    """Tables are (variables, rows), in deviations, with NaN for a gap."""

    partners: Array  # (variables, _PARTNERS)
    slopes: Array  # (variables, subsets, _PARTNERS), where bit k of a subset says that partner k is there
    left: Array  # (variables, subsets): the share of the variance that is not explained
    factors: Array  # (variables, few): the leading factors of the shocks' correlations

    @classmethod
    def fit(cls, shocks: Array, columns: Array) -> Shocks:
        """Variables of one column, as its levels are, say nothing of each other."""
        shocks = shocks[:, :: 1 + shocks.shape[1] // _ROWS]
        is_seen = (~np.isnan(shocks)).astype(float)
        shocks = np.nan_to_num(shocks).clip(-_FARTHEST, _FARTHEST)
        sizes = np.sqrt(np.square(shocks).sum(0) / is_seen.sum(0).clip(1))
        shocks = (shocks / np.maximum(sizes, 1)).clip(-_LEADING, _LEADING)
        counts, squares = is_seen @ is_seen.T, np.square(shocks) @ is_seen.T
        correlations = shocks @ shocks.T / np.sqrt(squares * squares.T + 1e-30) * counts / (counts + 1) * (counts > 5)
        np.fill_diagonal(correlations, 1)
        deviations = np.sqrt(squares.diagonal() / counts.diagonal().clip(1)).clip(_LEAST_DEVIATION)
        subsets = np.arange(2**_PARTNERS)[:, None] >> np.arange(_PARTNERS) & 1
        partners = np.zeros((len(shocks), _PARTNERS), np.int32)
        slopes, left = np.zeros((len(shocks), *subsets.shape)), np.ones((len(shocks), len(subsets)))
        for place in range(len(shocks)):
            own = _partners(correlations, counts[place] * (columns != columns[place]), place)
            block = _definite(correlations[np.ix_([*own, place], [*own, place])])
            there = subsets[:, : len(own)]
            systems = block[:-1, :-1] * there[:, None] * there[:, :, None] + (1 - there[:, None]) * np.eye(len(own))
            found = np.linalg.solve(systems, (there * block[-1, :-1])[..., None])[..., 0]
            partners[place, : len(own)], left[place] = own, 1 - found @ block[-1, :-1] / block[-1, -1]
            slopes[place, :, : len(own)] = found * deviations[place] / deviations[own]
        sizes, directions = np.linalg.eigh(correlations * (columns != columns[:, None]) + np.eye(len(columns)))
        factors = (directions * np.sqrt(sizes.clip(0)))[:, -_FACTORS:]
        return cls(partners, slopes, left, factors / np.linalg.norm(factors, axis=1, keepdims=True).clip(1))

    def draw(self, n_rows: int, rng: np.random.Generator) -> Array:
        """Standard normal shocks with these correlations."""
        rest = np.sqrt((1 - np.square(self.factors).sum(1, keepdims=True)).clip(0))
        shared = self.factors @ rng.standard_normal((self.factors.shape[1], n_rows))
        return shared + rest * rng.standard_normal(shared.shape)

    def given(self, shocks: Array, place: int) -> tuple[Array, Array]:
        """A variable's shock in each row as its partners' predict it, and the share of its variance that is left."""
        used = np.flatnonzero(self.slopes[place, -1])
        subsets, means = np.zeros(shocks.shape[1], np.intp), np.zeros(shocks.shape[1])
        for bit in used:
            subsets += ~np.isnan(shocks[self.partners[place, bit]]) << bit
        for bit in used:
            means += self.slopes[place, subsets, bit] * np.nan_to_num(shocks[self.partners[place, bit]]).clip(
                -_FARTHEST, _FARTHEST
            )
        return means, self.left[place, subsets]


def _partners(correlations: Array, counts: Array, place: int) -> list[int]:
    """Forward selection; then, for rows that lack those, the variables that would serve best alone."""
    chosen: list[int] = []
    root = np.zeros((0, len(counts)))
    with np.errstate(divide="ignore"):
        least = (_SIGNIFICANT + 2 * np.log(len(counts))) / counts
    while len(chosen) < _PARTNERS:
        variances, with_own = (1 - np.square(root).sum(0)).clip(_FLOOR), correlations[place] - root[:, place] @ root
        gains = with_own**2 / variances / variances[place] - least
        gains[chosen] = 0
        if gains[best := int(gains.argmax())] <= 0:
            break
        chosen.append(best)
        root = np.vstack([root, (correlations[best] - root[:, best] @ root) / np.sqrt(variances[best])])
    alone = correlations[place] ** 2 - least
    return (chosen + [other for other in np.argsort(-alone).tolist() if alone[other] > 0 and other not in chosen])[
        :_PARTNERS
    ]


def _definite(correlations: Array) -> Array:
    """Correlations of different rows need not fit together. How far they fail shows how little is sure."""
    least = np.linalg.eigvalsh(correlations)[0]
    return correlations + max(_FLOOR - 2 * least, 0) * np.eye(len(correlations))
