"""Settings for the whole suite."""

import signal

from hypothesis import Phase, settings

# A shell's background jobs ignore interrupts, and the tests that send one would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The same examples on every run, no files left behind, and no deadline, because the first call compiles kernels.
# A failing example is not shrunk: each trial is a fit, and shrinking would take minutes.
settings.register_profile(
    "rankfill", derandomize=True, database=None, deadline=None, phases=[Phase.explicit, Phase.generate]
)
settings.load_profile("rankfill")
