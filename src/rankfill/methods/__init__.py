"""The ways of fitting a matrix. Each is a frozen dataclass of settings whose `fit` returns a `Fit`."""
