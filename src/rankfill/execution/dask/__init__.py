"""Shards that live on the workers of a Dask cluster. Dask is imported by the modules here, not by the package."""
