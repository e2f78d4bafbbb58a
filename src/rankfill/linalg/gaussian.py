"""Each cell of a row given the row's other cells, under a multivariate normal distribution."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rankfill.entries import Array
from rankfill.linalg.compiled import kernel


class Conditionals(NamedTuple):
    """One line for each pair of a row and a distribution. A gap is given the row's values; a value, the others."""

    means: Array  # (pairs, cols)
    variances: Array  # (pairs, cols)
    distances: Array  # (pairs,): the squared Mahalanobis distance of the row's values
    log_determinants: Array  # (pairs,): of the covariance of the row's values, less that of the whole covariance
    gap_covariances: Array  # (distributions, cols, cols): the weighted sum of the gaps' covariances


def condition(
    table: Array, rows: Array, centres: Array, precisions: Array, which: Array, weights: Array | None = None
) -> Conditionals:
    """Condition `N(centres[which[i]], inv(precisions[which[i]]))` on `table[rows[i]]`, whose gaps are NaN.

    A row with m gaps among p columns costs p^2 + m^2 p. Without `weights`, `gap_covariances` is empty.
    """
    pairs, width = len(rows), table.shape[1]
    sums = np.zeros((0 if weights is None else len(centres), width, width))
    found = Conditionals(np.empty((pairs, width)), np.empty((pairs, width)), np.empty(pairs), np.empty(pairs), sums)
    inputs = (np.require(part, np.float64, "CW") for part in (table, centres, precisions))
    indices = (np.require(part, np.int64, "CW") for part in (rows, which))
    scratch = np.empty((2, width, width)), np.empty((3, width)), np.empty(width, np.int64)
    _condition(*inputs, *indices, np.empty(0) if weights is None else weights, *scratch, *found)
    sums += np.tril(sums, -1).transpose(0, 2, 1)
    return found


@kernel
def _condition(
    table: Array,
    centres: Array,
    precisions: Array,
    rows: Array,
    which: Array,
    weights: Array,
    squares: Array,
    vectors: Array,
    gaps: Array,
    means: Array,
    variances: Array,
    distances: Array,
    log_determinants: Array,
    sums: Array,
) -> None:
    # With P the precision, m the gaps and P[m, m] = L L': `reduced` is inv(L) P[m], so that the precision of the
    # row's values alone is P - reduced' reduced. `pull` is that times the centred row, and `diagonal` its diagonal.
    width = table.shape[1]
    reduced, inverse, pull, diagonal, solved = squares[0], squares[1], vectors[0], vectors[1], vectors[2]
    for pair in range(len(rows)):
        row, centre, precision = table[rows[pair]], centres[which[pair]], precisions[which[pair]]
        n_gaps = 0
        for j in range(width):
            pull[j], diagonal[j] = 0.0, precision[j, j]
        for j in range(width):
            offset = row[j] - centre[j]
            if np.isnan(offset):
                gaps[n_gaps] = j
                n_gaps += 1
            else:
                for k in range(width):
                    pull[k] += offset * precision[j, k]

        log_determinant = 0.0
        for t in range(n_gaps):  # line t of `reduced`, and column t of `inverse`, which is inv(L)'
            gap, line = gaps[t], reduced[t]
            for k in range(width):
                line[k] = precision[gap, k]
            for s in range(t):
                step = reduced[s, gap]
                for k in range(width):
                    line[k] -= step * reduced[s, k]
            log_determinant += np.log(line[gap])
            shrink = 1.0 / np.sqrt(line[gap])
            step = solved[t] = pull[gap] * shrink
            for k in range(width):
                line[k] *= shrink
                pull[k] -= step * line[k]
                diagonal[k] -= line[k] * line[k]
            inverse[t, t] = shrink
            for a in range(t):
                total = 0.0
                for s in range(a, t):
                    total += inverse[a, s] * reduced[s, gap]
                inverse[a, t], inverse[t, a] = -total * shrink, 0.0

        distance = 0.0
        for j in range(width):
            if not np.isnan(row[j]):
                means[pair, j], variances[pair, j] = row[j] - pull[j] / diagonal[j], 1.0 / diagonal[j]
                distance += pull[j] * (row[j] - centre[j])
        distances[pair], log_determinants[pair] = distance, log_determinant

        for a in range(n_gaps):
            shift, variance = 0.0, 0.0
            for t in range(n_gaps):
                shift += inverse[a, t] * solved[t]
                variance += inverse[a, t] * inverse[a, t]
            means[pair, gaps[a]], variances[pair, gaps[a]] = centre[gaps[a]] - shift, variance
            for b in range(a + 1 if len(weights) else 0):
                total = 0.0
                for t in range(a, n_gaps):
                    total += inverse[a, t] * inverse[b, t]
                sums[which[pair], gaps[a], gaps[b]] += weights[pair] * total
