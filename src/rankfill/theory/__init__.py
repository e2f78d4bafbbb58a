"""What the published theory says about a completion problem.

Every inequality returns a `Bound`, which says whether it is a true bound or a rate with an unknown constant.
"""

from rankfill.theory.inequalities import Bound, bernstein, wedin
from rankfill.theory.measures import condition_number, incoherence, leverage, subspace_distance, two_infinity_norm
from rankfill.theory.median import MedianProblem
from rankfill.theory.spectral import SpectralProblem

__all__ = [
    "Bound",
    "MedianProblem",
    "SpectralProblem",
    "bernstein",
    "condition_number",
    "incoherence",
    "leverage",
    "subspace_distance",
    "two_infinity_norm",
    "wedin",
]
