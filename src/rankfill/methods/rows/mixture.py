"""Several mixtures of normal distributions, averaged: each component is a local linear model of the table."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rankfill.data.entries import Array
from rankfill.data.records import record
from rankfill.methods.rows.gaussian import Conditionals, condition, invert
from rankfill.methods.rows.screen import ROW_TAILS, Screen, Screened, log_t_kernel, row_scale

_PRIOR_ROWS = 15  # a component's covariance is shrunk to a prior that weighs as much as this many rows
_WHOLE = 0.1  # that prior is the mixture's pooled covariance, moved this far to the whole table's
_NEAREST, _NEAR_ENOUGH = 3, 1.0  # a row meets each mixture's nearest components, and any this little further
_CLUSTER_STEPS = 2  # of k-means. Rough, differing clusters average better than converged ones


class _Pairs(NamedTuple):
    """The rows that each component is asked about, in order of component."""

    components: Array
    rows: Array


@record
class Mixtures:
    """Components `edges[m]` to `edges[m + 1]` form mixture m."""

    edges: Array
    anchors: Array  # (components, cols): the clusters' centres, which say which components a row is near
    centres: Array  # (components, cols)
    precisions: Array  # (components, cols, padded cols)
    log_heights: Array  # (components,): the log of the share, less half the covariance's log determinant

    def predict(self, table: Array) -> tuple[Array, Array]:
        """The mean and variance of each cell, given the other cells of its row."""
        pairs, counts = _nearby(table, self.anchors, self.edges), (~np.isnan(table)).sum(1)
        given = condition(table, pairs.rows, self.centres, self.precisions, pairs.components)
        shares = self._responsibilities(pairs, given, counts) / (len(self.edges) - 1)
        average = sparse.csc_array((shares, pairs.rows, np.arange(len(shares) + 1)), (len(table), len(shares)))
        means = average @ given.means
        spreads = given.variances * row_scale(given.distances, counts[pairs.rows], ROW_TAILS)[:, None]
        spreads += (given.means - means[pairs.rows]) ** 2
        return means, average @ spreads

    def _responsibilities(self, pairs: _Pairs, given: Conditionals, counts: Array) -> Array:
        """Each pair's posterior probability within its mixture, under the multivariate t density."""
        odds = np.full((len(self.centres), len(counts)), -np.inf)
        odds[pairs] = self.log_heights[pairs.components] + log_t_kernel(given, counts[pairs.rows])
        for start, stop in pairwise(self.edges):
            mixture = odds[start:stop]
            np.exp(mixture - mixture.max(0), out=mixture)
            mixture /= mixture.sum(0)
        return odds[pairs]


def fit_mixtures(
    rows: Screened, screen: Screen, gap_covariance: Array, sizes: list[int], steps: int, rng: np.random.Generator
) -> Mixtures:
    """A mixture of each size, by `steps` steps of EM from rough clusters of the rows as the screen fills them."""
    gaps, edges = np.isnan(rows.table), np.cumsum([0, *sizes])
    filled, counts = np.where(gaps, rows.means, rows.table), (~gaps).sum(1)
    anchors, members = (np.concatenate(part) for part in zip(*(_cluster(filled, n, rng) for n in sizes), strict=True))
    pairs = _nearby(rows.table, anchors, edges)
    weights, completed = members[pairs], filled[pairs.rows]
    hidden = np.multiply.outer(np.bincount(pairs.components, weights, len(anchors)), gap_covariance)
    mixtures = Mixtures(edges, anchors, *_components(pairs, weights, completed, hidden, edges, screen))
    for _ in range(steps):
        given = condition(rows.table, pairs.rows, mixtures.centres, mixtures.precisions, pairs.components, weights)
        before = np.bincount(pairs.components, weights, len(anchors))
        weights = mixtures._responsibilities(pairs, given, counts)
        # The gaps' covariances were summed under the last weights, which saves a second pass.
        growth = np.bincount(pairs.components, weights, len(anchors)) / before.clip(1.0)
        np.copyto(completed, given.means, where=gaps[pairs.rows])
        hidden = given.gap_covariances * growth[:, None, None]
        mixtures = Mixtures(edges, anchors, *_components(pairs, weights, completed, hidden, edges, screen))
    return mixtures


def _components(
    pairs: _Pairs, weights: Array, completed: Array, hidden: Array, edges: Array, screen: Screen
) -> tuple[Array, Array, Array]:
    """The M step: each component's centre, precision and log height. `hidden` is its summed covariance of gaps."""
    sizes = np.bincount(pairs.components, weights, len(hidden))
    centres, scatters = np.empty(hidden.shape[:2]), hidden.copy()
    for component, ends in enumerate(pairwise(np.searchsorted(pairs.components, np.arange(len(hidden) + 1)))):
        share, rows = weights[slice(*ends)], completed[slice(*ends)]
        centres[component] = (share @ rows + screen.centre) / (sizes[component] + 1)
        offsets = (rows - centres[component]) * np.sqrt(share)[:, None]
        scatters[component] += offsets.T @ offsets
    prior = np.empty_like(scatters)
    for start, stop in pairwise(edges):
        within = scatters[start:stop].sum(0) / sizes[start:stop].sum()
        prior[start:stop] = within + _WHOLE * (screen.covariance - within)
    covariances = (scatters + _PRIOR_ROWS * prior) / (sizes + _PRIOR_ROWS)[:, None, None]
    return centres, invert(covariances), np.log1p(sizes) - np.linalg.slogdet(covariances)[1] / 2


def _cluster(filled: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The centres of `size` clusters, and each one's members as 0 and 1: (size, rows)."""
    centres = filled[rng.choice(len(filled), size, replace=False)]
    for _ in range(_CLUSTER_STEPS):
        nearest = ((centres**2).sum(1) - 2 * filled @ centres.T).argmin(1)
        members = (nearest == np.arange(size)[:, None]).astype(float)
        centres = members @ filled / members.sum(1, keepdims=True).clip(1.0)
    return centres, members


def _nearby(table: Array, anchors: Array, edges: Array) -> _Pairs:
    """Pair each row with the components near its values. A row with few values is near to many."""
    seen = ~np.isnan(table)
    distances = anchors**2 @ seen.T - 2 * anchors @ np.where(seen, table, 0.0).T
    near = np.ones(distances.shape, bool)
    for start, stop in pairwise(edges):
        if stop - start > _NEAREST:
            last = np.partition(distances[start:stop], _NEAREST - 1, axis=0)[_NEAREST - 1]
            near[start:stop] = distances[start:stop] <= last + _NEAR_ENOUGH
    return _Pairs(*np.nonzero(near))
