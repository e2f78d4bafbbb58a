import numpy as np
import pandas as pd
import pytest

import rankfill
from benchmarks import workloads


@pytest.fixture(scope="session")
def hostile():
    """A label that would run a script, if it were not escaped."""
    return '"><img src=x onerror=window.ran=1></svg>&amp;'


@pytest.fixture(scope="session")
def table_fit(hostile):
    """A table with mixed units, awkward labels, a thin row, an empty column and one wrong cell."""
    values = workloads.table(0, 200, 8, rank=2).dense() * np.geomspace(1e-3, 1e4, 8)
    values[0, 0], values[1], values[:, 7] = 7.25, np.nan, np.nan
    columns = [hostile, "pH", "温度", "x" * 500, "e", "f", "g", f"<b>{hostile}"]
    index = ["<script>alert(1)</script>", hostile, *(f"sample {i}" for i in range(198))]
    return rankfill.complete(pd.DataFrame(values, index, columns))
