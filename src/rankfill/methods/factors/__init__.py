"""The view of factors: variational Bayes with learned priors and a learned noise shape."""
