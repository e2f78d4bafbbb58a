"""The factor solver of the default method: variational Bayes with learned priors and a learned noise shape."""

from rankfill.methods.bayes.model import Factors
from rankfill.methods.bayes.solver import fit_factors

__all__ = ["Factors", "fit_factors"]
