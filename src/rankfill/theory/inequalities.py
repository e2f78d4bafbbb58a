"""The two inequalities on which the spectral estimator's guarantees rest. Both are true bounds."""

from __future__ import annotations

import math

from rankfill.theory.bound import Bound
from rankfill.theory.checks import check_number, check_shape

FAILURE = 0.01  # the default chance that a probabilistic bound is allowed to fail


def bernstein(variance: float, term_norm: float, shape: tuple[int, int], failure: float = FAILURE) -> Bound:
    """Matrix Bernstein: a true bound on the spectral norm of a sum of independent zero-mean matrices X.

    The bound is `sqrt(2 v u) + 2 L u / 3`, with `u = log(2 n / failure)` and `n = max(shape)`. The form with
    `u = a log n` is `failure = 2 * n ** (1 - a)`.

    Args:
        variance: v, the larger of the norms of `sum E[X X']` and `sum E[X' X]`.
        term_norm: L, which the norm of no single term exceeds.
        shape: Of each term.
        failure: The probability with which the bound may fail.
    """
    check_number("variance", variance, 0)
    check_number("term_norm", term_norm, 0)
    check_number("failure", failure, 0, 1, above=True)
    check_shape(shape)
    exponent = math.log(2 * max(shape)) - math.log(failure)
    return Bound(math.sqrt(2 * variance * exponent) + 2 * term_norm * exponent / 3, probability=1 - failure)


def wedin(perturbation: float, gap: float, projected: float | None = None) -> Bound:
    """Wedin's sin-theta theorem: a true bound on how far adding E moves either leading singular subspace.

    The bound is `sqrt(2) * projected / (gap - perturbation)`, in `subspace_distance`. It is infinite unless the
    gap exceeds the perturbation.

    Args:
        perturbation: The spectral norm of E.
        gap: The r-th singular value of the unperturbed matrix, less the next one.
        projected: The larger of the norms of `E' U*` and `E V*`. By default `perturbation`, which bounds it.
    """
    projected = perturbation if projected is None else projected
    for name, value in (("perturbation", perturbation), ("gap", gap), ("projected", projected)):
        check_number(name, value, 0)
    if gap <= perturbation:
        return Bound(math.inf, margin=gap / perturbation if gap else 0.0)
    margin = gap / perturbation if perturbation else math.inf
    return Bound(math.sqrt(2) * projected / (gap - perturbation), margin=margin)
