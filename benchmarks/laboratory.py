"""Fonville's influenza titres, in which many cells are bounds such as "<10"."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

_LABEL_COLUMNS = {"S1": 1, "S3": 2}


def titres(data: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Table S1 or S3: the stated values with NaN in gaps, and each cell's censoring (-1 below, 1 above, 0 measured)."""
    text = pd.read_csv(data / "serology" / f"Fonville2014_Table{name}.csv", dtype=str).iloc[:, _LABEL_COLUMNS[name] :]
    values = text.apply(lambda column: pd.to_numeric(column.str.lstrip("<>="), errors="coerce")).to_numpy(float)
    first = text.fillna("*").to_numpy(str).astype("U1")
    return values, (first == ">").astype(np.int8) - (first == "<")
