"""Rubin's rules: one answer from the analyses of several filled copies."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from rankfill.data.checks import probability
from rankfill.data.wording import listed
from rankfill.errors import InputError

_FORMS = "Give a result with .params and .bse for each copy, or (estimates, variances) with one line a copy."


def pool(results: Any, variances: Any = None, *, df: float | None = None, level: float = 0.95) -> pd.DataFrame:
    """Pool the analyses of the copies that `sample` drew, by Rubin's rules.

    Args:
        results: For each copy, a result with `.params` and `.bse`, as statsmodels gives, or a pair of its estimates and
            their variances. Or `(estimates, variances)`, each with one line a copy and one column a term.
        variances: The squared standard errors, if `results` holds only the estimates.
        df: The residual degrees of freedom of one analysis. By default the results' `.df_resid`, or else infinite.
        level: Of the intervals.

    Returns:
        A frame by term: `estimate`, `std_error`, the interval's `low` and `high`, `statistic`, Barnard and Rubin's
        `df`, `p_value`, the fraction of missing information `fmi`, and the variance `within` and `between` copies.
    """
    level = probability("level", level)
    if not isinstance(results, Iterable):
        raise InputError(f"pool needs the results of several copies, not one {type(results).__name__}. {_FORMS}")
    if variances is None:
        results = results if isinstance(results, tuple) else list(results)
        if df is None:
            df = min((float(known) for one in results if (known := getattr(one, "df_resid", None))), default=None)
        results, variances = _parted(results)
    if df is not None and not (isinstance(df, Real) and df > 0):
        raise InputError(f"df must be the residual degrees of freedom of one analysis, above 0, not {df!r}.")
    estimates, variances = _by_copy(results, "estimate"), _by_copy(variances, "variance")
    if len(estimates) != len(variances) or set(estimates) != set(variances):
        raise InputError(f"The estimates and the variances must have the same copies and terms. {_FORMS}")
    if (variances < 0).any(axis=None):
        raise InputError(f"A variance is below 0. {_FORMS}")
    return _pooled(estimates, variances[estimates.columns], np.inf if df is None else df, level)


def _parted(results: Sequence[Any]) -> tuple[Any, Any]:
    """Each copy's estimates, and each copy's variances."""
    if all(hasattr(one, "params") and hasattr(one, "bse") for one in results):
        return [one.params for one in results], [np.square(one.bse) for one in results]
    are_pairs = all(isinstance(one, tuple | list) and len(one) == 2 for one in results)
    # Two copies read either way, so there only a list of tuples is taken for pairs.
    if len(results) == 2 and not (are_pairs and isinstance(results, list) and isinstance(results[0], tuple)):
        return results[0], results[1]
    if not are_pairs:
        raise InputError(f"pool cannot read these results. {_FORMS}")
    return [one[0] for one in results], [one[1] for one in results]


def _by_copy(figures: Any, name: str) -> pd.DataFrame:
    """One row a copy, and one column a term. Terms that have names are matched by them."""
    try:
        if not isinstance(figures, pd.DataFrame):
            figures = pd.DataFrame([_by_term(copy) for copy in figures])
        found = figures.astype(float)
    except (TypeError, ValueError, pd.errors.InvalidIndexError) as error:
        raise InputError(f"Each {name} must be a number, under a name of its own. {_FORMS}") from error
    if len(found) < 2:
        raise InputError(f"pool needs at least 2 copies, and has {len(found)}. Analyse each of fit.sample(20).")
    copies, terms = np.nonzero(~np.isfinite(found.to_numpy()))
    if len(copies):
        term = listed([str(found.columns[terms[0]])])
        raise InputError(f"Copy {copies[0] + 1} has no finite {name} of {term}. Fit the same terms to every copy.")
    return found


def _by_term(figures: Any) -> pd.Series:
    if isinstance(figures, pd.DataFrame):  # a multinomial model has a column for each outcome
        return figures.unstack()
    return pd.Series(figures if isinstance(figures, pd.Series | dict) else np.ravel(figures))


def _pooled(estimates: pd.DataFrame, variances: pd.DataFrame, complete_df: float, level: float) -> pd.DataFrame:
    copies, estimate, within, between = len(estimates), estimates.mean(), variances.mean(), estimates.var()
    added = (1 + 1 / copies) * between
    error = (within + added) ** 0.5
    lost = (added / (within + added)).fillna(0.0)  # the share of the variance that the gaps cause
    # Barnard and Rubin (1999): 1 / df = lost^2 / (copies - 1) + 1 / (the degrees of freedom of the observed data).
    df = (copies - 1) / lost**2
    if np.isfinite(complete_df):
        df = 1 / (1 / df + (complete_df + 3) / ((1 - lost) * (complete_df + 1) * complete_df))
    margin, statistic = stats.t.ppf((1 + level) / 2, df) * error, estimate / error
    found = {
        "estimate": estimate,
        "std_error": error,
        "low": estimate - margin,
        "high": estimate + margin,
        "statistic": statistic,
        "df": df,
        "p_value": 2 * stats.t.sf(statistic.abs(), df),
        "fmi": lost + (1 - lost) * 2 / (df + 3),
        "within": within,
        "between": between,
    }
    return pd.DataFrame(found).rename_axis("term" if estimate.index.nlevels == 1 else estimate.index.names)
