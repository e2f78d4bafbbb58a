"""The main loop: sweep, learn the noise, and adjust the rank, until the predictions settle."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from rankfill.entries import COLS, ROWS, Array, Entries
from rankfill.execution.matrix import Matrix, PerLine
from rankfill.linalg.sweep import FARTHEST, LEVERAGE, PRECISION
from rankfill.methods.base import Context, Fit
from rankfill.methods.bayes import rank, steps
from rankfill.methods.bayes.knobs import K
from rankfill.methods.bayes.model import Factors, finish
from rankfill.methods.bayes.pattern import find_patterns
from rankfill.methods.bayes.priors import FIRST_RIDGE, Lines, learn_side
from rankfill.methods.bayes.side import Posterior, Prior, Side
from rankfill.methods.bayes.subspace import leading_vectors
from rankfill.methods.noise import Noise


class Solver:
    def __init__(self, matrix, context, column_noise, max_rank):
        self.matrix, self.context, self.column_noise = matrix, context, column_noise
        self.sample = matrix.sample(50_000, context.seed)
        values = self.sample.values.astype(float)
        self.centre = float(np.median(values))
        away = np.abs(values - self.centre)
        self.scale = 1.4826 * float(np.median(away[away > 0])) if away.any() else 1.0
        self.z = np.clip((values - self.centre) / self.scale, -FARTHEST, FARTHEST)
        self.dtype = np.float32
        self.lines = [
            Lines(
                c,
                np.column_stack(
                    [np.ones(len(c)), *([] if f is None else [(f - f.mean(0)) / np.maximum(f.std(0), 1e-12)])]
                ).astype(np.float32),
            )
            for c, f in zip(matrix.counts, context.features)
        ]
        self.max_rank = min(min(len(l.occupied) for l in self.lines) - 1, 255 if max_rank is None else max_rank)
        self.noise = Noise.fit(self.z**2 + 0.1)
        self.sides = []
        for l in self.lines:
            n, f = l.features.shape
            post = Posterior.of(np.zeros((n, 1)), np.zeros((n, 1)), np.tile([0.05, 1.0], (n, 1)), self.dtype)
            self.sides.append(
                Side(
                    post,
                    Prior(np.zeros((f, 1)), np.eye(1), np.r_[0, np.full(f - 1, FIRST_RIDGE)]),
                    np.zeros(1),
                    np.eye(1),
                    np.eye(1),
                )
            )
        self.order = (ROWS, COLS) if matrix.shape[COLS] <= matrix.shape[ROWS] else (COLS, ROWS)
        self.rng = np.random.default_rng(context.seed)
        self.predicted = np.zeros(len(self.z))
        self.full = False
        self.patterns = (None, None)
        self.n = 0

    def likelihood(self):
        return steps.Likelihood(self.centre, self.scale, self.noise.curve(self.dtype))

    def sweep(self, relax=1.0):
        likelihood = self.likelihood()
        for axis in self.order:
            own, lines = self.sides[axis], self.lines[axis]
            parts = self.matrix.map(
                axis,
                steps.solve,
                PerLine(own.posterior.means),
                PerLine(own.posterior.notes),
                PerLine(lines.features),
                own.prior.coefficients,
                np.linalg.inv(own.prior.covariance),
                self.sides[1 - axis].posterior,
                likelihood,
                self.full,
                relax,
            )
            self.sides[axis] = learn_side(own, parts, lines, self.full, self.column_noise and axis == COLS)
        r, c = (s.posterior for s in self.sides)
        u, v = r.means[self.sample.rows], c.means[self.sample.cols]
        predicted = u[:, 0] + v[:, 0] + np.einsum("ek,ek->e", u[:, 1:], v[:, 1:])
        a, b = r.notes[self.sample.rows], c.notes[self.sample.cols]
        prec, lev = a[:, 1] * b[:, 1], a[:, 0] + b[:, 0]
        self.noise = self.noise.refit(prec * (self.z - predicted) ** 2 + lev + 1e-12)
        change = np.mean(prec * (predicted - self.predicted) ** 2) / (np.mean(lev) + 1e-30)
        self.predicted = predicted
        if not self.full:
            self.sides = list(rank.align(self.sides))
        if self.noise.typical < 1e-3 and self.dtype == np.float32:
            self.dtype = np.float64
            self.sides = [s.transformed(np.eye(r.width), np.zeros(r.width), self.dtype) for s in self.sides]
        self.n += 1
        if K["verbose"]:
            print(
                self.n,
                r.width - 1,
                self.full,
                f"change {change:.2e} noise {self.noise.typical:.4g}",
                [round(s.noise_dof, 1) for s in self.sides],
                K["verbose"](finish(self)) if callable(K["verbose"]) else "",
                np.round(rank.support(self.sides, self.lines)[0][-5:], 1) if r.width > 1 else "",
            )
        return change

    def widen(self, number):
        likelihood = self.likelihood()

        def product(axis, basis):
            own = self.sides[axis].posterior
            return np.concatenate(
                self.matrix.map(
                    axis,
                    steps.project_residuals,
                    PerLine(own.means),
                    PerLine(own.notes),
                    self.sides[1 - axis].posterior,
                    likelihood,
                    basis,
                )
            )

        axis, vectors = leading_vectors(product, self.matrix.counts, number, K["rounds"], self.dtype, self.rng)
        vectors /= np.sqrt(np.mean(vectors[self.lines[axis].occupied] ** 2, 0))
        self.sides = list(rank.add_factors(self.sides, axis, vectors, self.noise.typical / (2 * number)))

    def add_patterns(self):
        found = find_patterns(self.matrix, self.rng)
        self.patterns = tuple(p for p, _ in found)
        for axis, (_, features) in enumerate(found):
            side, f = self.sides[axis], features.shape[1]
            self.lines[axis] = Lines(
                self.lines[axis].counts, np.column_stack([self.lines[axis].features, features]).astype(np.float32)
            )
            prior = Prior(
                np.vstack([side.prior.coefficients, np.zeros((f, side.posterior.width))]),
                side.prior.covariance,
                np.r_[side.prior.ridges, np.full(f, FIRST_RIDGE)],
            )
            self.sides[axis] = replace(side, prior=prior)


def fit_factors(
    matrix: Matrix,
    context: Context,
    *,
    column_noise: bool = False,
    max_rank: int | None = None,
    max_iter: int | None = None,
) -> Fit:
    s = Solver(matrix, context, column_noise, max_rank)
    max_iter = max_iter or 500
    if K["pattern"] and not column_noise and matrix.size < K.get("pmax", 5e6) and min(matrix.shape) > 50:
        s.add_patterns()
    s.sweep()
    grow, converged = min(K["start"], s.max_rank), False
    age, probed = 0, s.noise.typical
    while s.n < max_iter:
        if grow > 0:
            s.widen(grow)
            grow, age, pruned, probed = 0, 0, False, s.noise.typical
        change = s.sweep(K["relax"] if age > 1 else 1.0)
        age += 1
        width = s.sides[0].posterior.width
        if not s.full and width > 1 and age >= 4:
            snr, explained = rank.support(s.sides, s.lines)
            kept = snr > (K["prune"] if change < 10 * K["tol"] else min(1, K["prune"]))
            if not kept.all():
                s.sides = list(rank.keep_factors(s.sides, kept))
                if not pruned:
                    probed = s.noise.typical
                pruned = True
                continue
            if (
                K["widen"]
                and not pruned
                and width - 1 < s.max_rank
                and change < 0.1
                and snr.min() > K["prune"]
                and explained[-1] > s.noise.typical * (0.01 if matrix.size > 2e6 else 0.001)
            ):
                grow = min(max(K["step"], width // 16 * 8), s.max_rank - width + 1)
                continue
        if change < K["tol"] * (1 if s.full or not K["full"] else 3) and age >= 4:
            if not s.full and width - 1 < s.max_rank and s.noise.typical < probed / 2 and s.noise.typical > 1e-10:
                grow = min(4, s.max_rank - width + 1)
            elif not s.full and K["full"] and matrix.size * width**2 < 1.2e9:
                s.full, age = True, 2
            else:
                converged = True
                break
    return Fit(finish(s), converged, s.n, {})
