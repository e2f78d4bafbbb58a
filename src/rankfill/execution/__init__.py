"""Run a step on every shard of a matrix: on a thread pool, or on a Dask cluster."""
