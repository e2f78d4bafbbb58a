"""Judge a fit, and the data that it was made of: `evaluate` and `diagnose`."""
