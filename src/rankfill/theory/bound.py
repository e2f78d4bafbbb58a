"""The right-hand side of an inequality, with how far it can be taken at its word."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any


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
