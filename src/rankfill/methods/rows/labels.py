"""A column of labels: each level's probability, from the joint model, a forest and a kernel regression."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.records import record
from rankfill.methods.rows.encoding import INDICATOR
from rankfill.methods.rows.forest import PAYLOAD, Forest, feature_table, grow
from rankfill.methods.rows.joint import Conditioned
from rankfill.methods.rows.kernel import Kernel
from rankfill.methods.rows.numbers import FEATURES, LEAF
from rankfill.methods.validation import blend_weights

_TREES = 100
_PRIOR = np.array(
    [0.15, 0.0, 0.55, 0.3]
)  # the weights of the normal distribution, the shares, the forest and the kernel
_POWERS = 2.0 ** np.arange(-0.5, 1.6, 0.25)  # tried on the blend, which a mean of several models makes too flat
_FLOOR = 0.01  # of a level's share: the least probability that it has before that power
_SLIP = 0.02  # the prior probability that a label is wrong
_MOST_TREND = 2.0  # in log odds: a single step of Newton's method holds no further
_TILTS = 3  # rounds of matching the mean probabilities to the levels' shares


@record
class LabelModel:
    """A level's probability is proportional to `tilt * (blend + floor * share) ** power`."""

    place: int
    n_values: float  # that bear on the gaps
    shares: Array  # of the levels
    related: Array  # the slots that the forest sees
    forest: Forest
    kernel: Kernel
    weights: Array
    power: float
    tilts: Array
    reliability: float  # of the labels that their rows contradict, the share that is wrong and not just hard to tell
    trend: Array  # of the held-out residuals, in log odds

    @classmethod
    def fit(
        cls, evidence: Conditioned, place: int, values: Array, rng: np.random.Generator
    ) -> tuple[LabelModel, Array]:
        """The model of these labels, with NaN for gaps, and its held-out probabilities: (rows, levels)."""
        encoding, rows = evidence.joint.encoding, np.flatnonzero(~np.isnan(values))
        codes, n_levels = encoding.codes(values, place), len(encoding.levels[place - encoding.n_numbers])
        truth = (codes[rows, None] == np.arange(n_levels)).astype(np.float32)
        shares = (truth.sum(0, dtype=float) + 1 / n_levels) / (len(rows) + 1)
        unfitted: Any = None
        related = evidence.joint.related(place, FEATURES)
        filled, means = evidence.without(place, slice(None))
        described = place, evidence.joint.effective_size(filled, ~np.isnan(values)), shares, related
        model = cls(*described, unfitted, unfitted, unfitted, 1.0, np.ones(n_levels), 0.0, unfitted)

        linear, shown, features = model._inputs(evidence, filled.copy(), means, slice(None))
        table = feature_table(shown, features)
        forest, bags = grow(table, rows, np.repeat(codes[:, None], PAYLOAD, 1), n_levels, _TREES, LEAF, rng)
        importances = forest.importances(shown.shape[1] + len(related))[shown.shape[1] :]
        kernel, smooth = Kernel.fit(features, rows, truth - shares, importances, rng)
        views = model._views(linear, forest.predict(table, bags), smooth, evidence.trust(place, slice(None)))
        weights = blend_weights(np.array([(view[rows] - truth).ravel() for view in views]), _PRIOR)
        blend = _blend(weights, views)
        model = replace(model, forest=forest, kernel=kernel, weights=weights)._calibrated(blend[rows], codes[rows])

        found = model._probabilities(blend)
        held, slips = found[rows], model._slip_probability(found[rows, codes[rows]], codes[rows])
        skill = max(1 - np.square(held - truth).sum() / np.square(shares - truth).sum(), 0.0)
        reliability = skill * min(slips.sum() / (np.count_nonzero(held.argmax(1) != codes[rows]) + 1), 1.0)
        # One step of Newton's method, in which the levels share their rows' weights. A rare level takes less of it.
        variances, counts = held * (1 - held) + np.float32(1e-6), truth.sum(0)
        steps = (1 - 1 / n_levels) * variances.sum() / variances.sum(0) * counts / (counts + filled.shape[1] / 4)
        trend = evidence.joint.trend(filled[rows], (truth - held) * steps, variances.sum(1))
        return replace(model, reliability=float(reliability), trend=trend), found

    def predict(self, evidence: Conditioned, rows: Array | slice = slice(None)) -> Array:
        """For new rows: all of them, or some whose cell is a gap."""
        linear, shown, features = self._inputs(evidence, *evidence.without(self.place, rows), rows)
        is_observed = ~np.isnan(evidence.slots[rows, evidence.joint.encoding.edges[self.place]])
        votes = self.forest.predict(feature_table(shown, features), self.forest.skipping(is_observed))
        views = self._views(linear, votes, self.kernel.predict(features), evidence.trust(self.place, rows))
        return self._probabilities(_blend(self.weights, views))

    def draw(self, probabilities: Array, trends: Array, shifts: Array, rng: np.random.Generator) -> Array:
        """A level for each row. `shifts` are the errors of the probabilities, in deviations of each indicator."""
        shifts = shifts / np.sqrt(self.shares + np.mean(np.square(shifts), 0))  # a rare level is not thrown further
        probabilities = probabilities * np.exp(trends.clip(-_MOST_TREND, _MOST_TREND))
        odds = np.cumsum(probabilities * np.exp(shifts - np.mean(np.square(shifts), 0) / 2), 1)
        return (odds < rng.random((len(odds), 1)) * odds[:, -1:]).sum(1)

    def outlier_probability(self, probabilities: Array, codes: Array) -> Array:
        """That each label is wrong, from the probability that the rest of its row gave it."""
        return self.reliability * self._slip_probability(probabilities, codes)

    def _slip_probability(self, probabilities: Array, codes: Array) -> Array:
        """A slip gives each level as often as the column does, so rarity alone is no evidence of one.

        The probabilities were learned from labels that include the slips.
        """
        slip = _SLIP * self.shares[codes]
        return slip / np.hypot(slip, probabilities)

    def _views(self, linear: Array, votes: Array, smooth: Array, trust: Array) -> list[Array]:
        """The probabilities that are blended. The forest and the kernel take fills for values."""
        smooth = (smooth + self.shares).clip(1e-6).astype(np.float32)
        learned = (linear + trust[:, None] * (own - linear) for own in (votes, smooth / smooth.sum(1, keepdims=True)))
        return [linear, np.broadcast_to(self.shares.astype(np.float32), linear.shape), *learned]

    def _inputs(self, evidence: Conditioned, filled: Array, means: Array, rows: Array | slice) -> tuple[Array, ...]:
        """The probabilities by the normal distribution, those of them that the forest sees, and the related slots."""
        encoding = evidence.joint.encoding
        indicated, commonest = encoding.indicated[self.place - encoding.n_numbers], np.argmax(self.shares)
        others = self.shares.astype(np.float32)
        others[indicated] = 0
        linear = (1 - means.sum(1, keepdims=True, dtype=np.float32) / INDICATOR) * (others / others.sum())
        linear[:, indicated] = means / INDICATOR
        if len(self.shares) > 2:  # regression on indicators flattens several levels against each other
            linear = np.square(linear.clip(0))
        linear = linear.clip(1e-9) / linear.clip(1e-9).sum(1, keepdims=True)

        if evidence.joint.mixtures is not None:  # they have not seen any label, so their fills give none away
            is_gap = np.isnan(evidence.slots[rows, : encoding.n_numbers])
            np.copyto(filled[:, : encoding.n_numbers], evidence.local[rows], where=is_gap)
        shown = indicated if len(self.shares) == 2 else np.append(commonest, indicated)
        return linear, linear[:, shown], filled[:, self.related]

    def _calibrated(self, blend: Array, codes: Array) -> LabelModel:
        floored = np.log(blend + np.float32(_FLOOR) * self.shares.astype(np.float32))
        own = floored[np.arange(len(codes)), codes]
        likelihoods = [
            power * own.sum() - np.log(np.exp(np.float32(power) * floored).sum(1)).sum() for power in _POWERS
        ]
        model = replace(self, power=float(_POWERS[np.argmax(likelihoods - 2 * np.log2(_POWERS) ** 2)]))
        for _ in range(_TILTS):
            model = replace(model, tilts=model.tilts * self.shares / model._probabilities(blend).mean(0))
        return model

    def _probabilities(self, blend: Any) -> Array:
        floors, tilts = (_FLOOR * self.shares).astype(np.float32), self.tilts.astype(np.float32)
        odds = tilts * (blend + floors) ** np.float32(self.power)
        return odds / odds.sum(1, keepdims=True)


def _blend(weights: Array, views: list[Array]) -> Array:
    return np.tensordot(weights.astype(np.float32), views, 1)
