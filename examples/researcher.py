"""Compare the published estimators as the noise grows heavy-tailed. Needs Matplotlib; writes heavy-tails.png."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import rankfill

SIZE, RANK, OBSERVED = 80, 2, 0.4
METHODS = {
    "spectral": rankfill.Spectral(rank=RANK, p=OBSERVED),
    "soft-impute": rankfill.SoftImpute(center=False),  # without offsets, as the papers state them
    "ladmc": rankfill.LADMC(center=False),
    "bladmc": rankfill.BLADMC(center=False),
    "dladmc": rankfill.DLADMC(center=False),
    "robust-bayes": rankfill.RobustBayes(),
}
TAILS = {"t(30): nearly normal": 30, "t(2)": 2, "t(1): Cauchy": 1}  # degrees of freedom

rng = np.random.default_rng(0)
truth = rng.standard_normal((SIZE, RANK)) @ rng.standard_normal((RANK, SIZE))
hidden = rng.random(truth.shape) > OBSERVED

errors = pd.DataFrame(index=list(TAILS), columns=list(METHODS), dtype=float)
for noise, freedom in TAILS.items():
    data = np.where(hidden, np.nan, truth + 0.5 * rng.standard_t(freedom, truth.shape))
    for name, method in METHODS.items():
        misses = rankfill.complete(data, method=method).filled() - truth
        errors.loc[noise, name] = np.sqrt(np.mean(misses[hidden] ** 2))
print(errors.T.round(3))

figure = Figure(figsize=(7, 4), layout="constrained")
axes = figure.subplots()
axes.semilogy(errors.index, errors, "-o", label=list(METHODS))
axes.set(xlabel="Noise", ylabel="RMSE on unobserved cells")
axes.legend(frameon=False)
figure.savefig("heavy-tails.png", dpi=120)
