"""Files to observations, and filled tables back to files."""

from rankfill.files.options import Options
from rankfill.files.reading import read
from rankfill.files.table import Table

__all__ = ["Options", "Table", "read"]
