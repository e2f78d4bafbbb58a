"""Settings for the whole suite."""

from hypothesis import settings

# The same examples on every run, no files left behind, and no deadline, because the first call compiles kernels.
settings.register_profile("rankfill", derandomize=True, database=None, deadline=None)
settings.load_profile("rankfill")
