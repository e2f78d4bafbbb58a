"""Fit and predict on a Dask cluster. Dask itself is imported only once a cluster is used."""

from rankfill.execution.dask.connection import connect
from rankfill.execution.dask.sources import Parquet
from rankfill.result.predictions import Written, check_output, write_predictions

__all__ = ["Parquet", "Written", "check_output", "connect", "write_predictions"]
