"""The two inequalities on which the spectral estimator's guarantees rest. Both are true bounds."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from typing import Any

from rankfill.theory.checks import check_number, check_shape

FAILURE = 0.01  # the default chance that a probabilistic bound is allowed to fail


@dataclass(frozen=True)
class Bound:
    """An upper bound on some error, or the rate of one. `float(bound)` is its value.

    Attributes:
        value: The right-hand side. It is infinite where a true bound's condition fails.
        explicit: True for a true bound. False for a rate: the error is at most `value` times an unknown constant.
        probability: The least probability with which a true bound holds. None for a rate.
        margin: What the problem has, over what the result's condition asks for. A true bound needs more than 1;
            a rate needs more than an unknown constant. None where there is no condition.
    """

    value: float
    explicit: bool = True
    probability: float | None = 1.0
    margin: float | None = None

    @classmethod
    def rate(cls, value: float, margin: float | None = None) -> Bound:
        """A value that holds only up to a constant."""
        return cls(value, explicit=False, probability=None, margin=margin)

    def __float__(self) -> float:
        return float(self.value)

    def __str__(self) -> str:
        if not self.explicit:
            kind = "a rate, up to an unknown constant"
        elif self.probability == 1:
            kind = "a true bound"
        else:
            kind = f"a true bound with probability {self.probability:.12g} or more"
        condition = "" if self.margin is None else f"; margin of its condition {self.margin:.3g}"
        return f"{self.value:.4g} ({kind}{condition})"

    def to_dict(self) -> dict[str, Any]:
        """The fields, by name."""
        return asdict(self)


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
