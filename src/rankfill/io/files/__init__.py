"""Files to observations, and filled tables back to files."""

from rankfill.io.files.options import Options
from rankfill.io.files.reading import read
from rankfill.io.files.table import FilledTable

__all__ = ["FilledTable", "Options", "read"]
