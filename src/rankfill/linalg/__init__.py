"""Compiled kernels and the linear algebra built on them."""
